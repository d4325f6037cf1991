"""Registered pairs for the verifier to learn from: windows on two impressions, and what differs in them."""

from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from runtime.imaging.geometry import pixels_to_unit, scale_of, similarity, unit_to_pixels
from runtime.imaging.shrink import halve
from runtime.imaging.warp import view
from train.datasets.blemishes import blemished
from train.datasets.labels import clearness, on_window, per_cell, visible_changes
from train.datasets.seals import KINDS
from train.generator.artwork import DIE_SIDE
from train.networks.verifier import CELL, TEMPLATE_SIDE
from train.tasks.views import MIRROR, retoned

SEAL_RADIUS = (82, 100)  # pixels; the runtime's aligned template lies within this range...
WIDE_RADIUS = (48, 84)  # ...and its wide view within this one
UNCOUNTED = [KINDS.index(kind) for kind in ("tampered", "mirror")]  # Their characters have no count.
# The changes that are the slowest to learn are drawn more often than the set holds them.
EMPHASIS = {"added": 1.3, "spacing": 2, "removed": 1.2, "typeface": 1.6, "tampered": 1.6}


class Labels(NamedTuple):
    """Each has a value per cell."""

    changes: np.ndarray  # replaced, then added or removed: the number of each visible change, or 0
    strongest: np.ndarray  # those changes' plainest cells
    untouched: np.ndarray
    inked: np.ndarray
    shown: np.ndarray  # the least share of its die's ink that either impression has
    reworded: np.ndarray  # characters; negative if they cannot be counted


def _somewhere_on(random: Random, label: np.ndarray) -> np.ndarray:
    """A point of the die where a label map is set, however faintly."""
    points = cv2.findNonZero(cv2.compare(label, 40, cv2.CMP_GT))  # type: ignore[call-overload]
    point = (len(label) / 2,) * 2 if points is None else points[random.randrange(len(points))]
    return (np.ravel(point) + 0.5) * (DIE_SIDE / len(label))


def _window(random: Random, circle: np.ndarray, aim: np.ndarray, side: int, wide: bool) -> np.ndarray:
    """From a window with `aim` anywhere in it, to the die.

    Most lie within the runtime's view, and so share its borders. A network can tell how near a border is,
    and if changes kept to the middle it would overlook the end of a line.
    """
    step = scale_of(circle) / random.uniform(*(WIDE_RADIUS if wide else SEAL_RADIUS))
    degrees = random.choice([random.uniform(0, 360), 90 * random.randrange(4) + random.gauss(0, 4)])
    to_die = similarity(step, degrees, *circle[:2, 2]) @ (MIRROR if random.random() < 0.5 else np.eye(3))
    middle = np.linalg.solve(to_die, [*aim, 1])[:2] + [random.uniform(-0.42, 0.42) * side for _ in "xy"]
    if random.random() < 0.7:
        middle = middle.clip((side - TEMPLATE_SIDE) / 2, (TEMPLATE_SIDE - side) / 2)
    return np.asarray(to_die @ similarity(side / 2, 0, *middle))


def _seen(
    random: Random, record: np.ndarray, index: int, to_die: np.ndarray, side: int, wide: bool
) -> np.ndarray:
    slack = random.choice([0.08, 0.2, 0.2, 0.45]) * 2 / side  # what registration leaves
    off = similarity(
        1 + random.gauss(0, slack / 2), random.gauss(0, slack * 28), *(random.gauss(0, slack) for _ in "xy")
    )
    ink = record["ink"][index]
    transform = pixels_to_unit(len(ink)) @ record["from_die"][index] @ to_die @ off
    return retoned(random, view(halve(ink) if wide else np.array(ink), transform, side))


def _reworded(record: np.ndarray, to_die: np.ndarray, cells: int) -> np.ndarray:
    to_cells, glyphs = (
        unit_to_pixels(cells + 2) @ similarity(cells / (cells + 2)) @ np.linalg.inv(to_die),
        record["reworded"],
    )
    x, y = np.rint(to_cells[:2, :2] @ glyphs[:, :2].T + to_cells[:2, 2:]).astype(int)
    inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < cells + 2)
    counts = np.bincount((y * (cells + 2) + x)[inside], glyphs[inside, 2], (cells + 2) ** 2).astype(
        np.float32
    )
    return cv2.GaussianBlur(counts.reshape(cells + 2, -1), (3, 3), 0, borderType=cv2.BORDER_CONSTANT)[
        1:-1, 1:-1
    ]


def _record(random: Random, seals: np.ndarray) -> np.ndarray:
    while True:
        record: np.ndarray = seals[random.randrange(len(seals))]
        if random.uniform(0, max(EMPHASIS.values())) < EMPHASIS.get(KINDS[record["kind"]], 1):
            return record


def draw_pair(random: Random, seals: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray, Labels]:
    kind = random.choices(["genuine", "look-alike", "stranger"], [38, 60, 2])[0]
    record, first, cells = _record(random, seals), random.randrange(4), side // CELL
    other = seals[random.randrange(len(seals))] if kind == "stranger" else record
    pair = (record, first), (other, first ^ (1 if kind == "genuine" else random.choice([2, 3])))
    aim = cv2.extractChannel(record["differs"], 1) if kind == "look-alike" else record["face"][first // 2]
    wide = random.random() < (0.2 if KINDS[record["kind"]] in ("added", "removed") else 0.03)
    to_die = _window(random, record["circle"][first // 2], _somewhere_on(random, aim), side, wide)

    inks = [_seen(random, one, index, to_die, side, wide) for one, index in pair]
    ink = cv2.merge([r["face"][i // 2] for r, i in pair] + [r["printed"][i] for r, i in pair])
    ink = on_window(ink, to_die, 2 * cells)
    clear = per_cell(on_window(cv2.min(*(r["clear"][i] for r, i in pair)), to_die, 2 * cells), cells)
    broad, unsigned = int((ink[..., 0] > 235).sum()) > 24, clear
    for which in range(2):
        inks[which], pen = blemished(random, inks[which], broad)
        clear = clear if pen is None else clear * (1 - per_cell(pen, cells))
    ink, clear = per_cell(ink, cells), clearness(clear)
    faces, printed = ink[..., :2], ink[..., 2:]
    inked = np.maximum(faces[..., 0], faces[..., 1]) > 0.05
    shown = np.minimum(*((printed + 0.01) / (0.6 * faces + 0.01)).transpose(2, 0, 1)).clip(max=1)
    changes, reworded = np.zeros((2, cells, cells), np.int64), np.zeros((cells, cells), np.float32)
    strongest, untouched = changes > 0, np.ones((cells, cells), bool)
    if kind != "genuine":
        if kind == "stranger":
            differs = [abs(faces[..., 0] - faces[..., 1]) / 2, inked * np.float32(1), reworded]
        else:
            differs = list(cv2.split(per_cell(on_window(record["differs"], to_die, 4 * cells), cells)))
        untouched = cv2.dilate(differs[1], np.ones((3, 3))) < 0.01
        for place, strength in enumerate(differs[::2]):
            changes[place], strongest[place] = visible_changes(strength, clear, differs[1] > 0.015)
        counted = kind == "look-alike" and record["kind"] not in UNCOUNTED
        reworded = _reworded(record, to_die, cells) * np.sqrt(clear) if counted else reworded - 1
    # A letter that the crop cut off looks just like one that the die lacks, so it must not teach forgiveness.
    cut_off = inked & (shown < 0.2) & (unsigned > 0.3)
    untouched &= cv2.dilate(cut_off.view(np.uint8), np.ones((3, 3))) == 0
    return inks[0], inks[1], Labels(changes, strongest, untouched, inked, shown, reworded)
