"""The arbiter's training set on disk: the places of fresh pairs that the other two verifiers leave in doubt."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from runtime.backends.cpu import CpuBackend
from runtime.bundle import load_bundle
from runtime.config import Arbitration, Thresholds
from runtime.gallery.table import Entry
from runtime.imaging.geometry import pixels_to_unit, scale_of, similarity
from runtime.imaging.ink import SIDE, make_ink_image
from runtime.imaging.warp import dark_view
from runtime.register.fit import Fit
from runtime.register.refine import FINE_STEPS, refine
from runtime.register.template import Template, pack
from runtime.retrieve.align import Aligned
from runtime.retrieve.hits import Hit
from runtime.verify.arbitrate import STEPS, Doubts, Zoom
from runtime.verify.compare import Comparer
from runtime.verify.pair import Pair
from runtime.verify.patches import cut_patches
from runtime.verify.score import is_readable
from train.datasets import seals
from train.datasets.blemishes import blemished
from train.datasets.labels import clearness, on_window, per_cell, visible_changes
from train.networks.verifier import CELL, TEMPLATE_SIDE

STORED = 56  # pixels a side, with room to turn
MOST_PLACES, OF_A_KIND = 24, 3  # in a record; and of a pair's altered places, or its harmless ones
PLACE = np.dtype(
    [
        ("ink", np.uint8, (2, len(STEPS), STORED, STORED, 2)),  # the query's and the template's
        ("differs", np.uint8, (2, STORED // 2, STORED // 2, 2)),  # in two views: visibly, and at all
        ("logit", np.float32),  # before the arbiter
        ("altered", bool),
        ("filled", bool),
    ]
)
RECORD = np.dtype([("places", PLACE, MOST_PLACES)])
WANTED = Arbitration(least=-3.5, most=5.5, places=14)
LABEL_SIDE = 336  # pixels of the template, with what lies beside it
PAIRS = (1, 0), (3, 2), (1, 2), (3, 0), (2, 0), (1, 3)
# Pairs that could pass: with a template that was made for the purpose, or with one that was cut from a document.
USES: list[seals.Shares] = [
    ((0, 7, 8, 10, 14, 55), (4, 9, 13, 60, 10, 0)),
    ((0, 26, 20, 22, 8, 6), (4, 26, 20, 32, 4, 0)),
]
# More of the changes that most often pass. A record has one added word where it has several replaced characters.
CHANGES = seals.CHANGES | {"added": 40, "typeface": 10, "spacing": 7, "tampered": 10}
LEAST_FIT, GOOD_FIT = 0.45, 0.8
SHOULDER = 20  # pixels, within which a lower peak is part of the same alarm
AROUND = np.ones((3, 3), np.uint8)
ATTEMPTS = 20
FIRST_DESIGN = 3_000_000  # The other verifiers have learnt from none of these.


@dataclass
class Scan:
    seal: Aligned
    from_die: np.ndarray  # to its ink image, from -1 to 1
    pen: np.ndarray | None  # a further signature, on that

    @cached_property
    def template(self) -> Template:
        return Template(pack(self.seal, TEMPLATE_SIDE))


class Place(NamedTuple):
    ink: np.ndarray
    differs: np.ndarray
    logit: float
    altered: bool


@cache
def _comparer(model: Path | None) -> Comparer:
    """It goes on to each of a record's many changes, where one would do."""
    bundle = load_bundle(model)
    config = replace(
        bundle.config,
        comparison=replace(bundle.config.comparison, hopeless=math.inf, patches=WANTED.places, suspect=-5.0),
        stages=replace(
            bundle.config.stages, arbiter=False, small_print=False, bold_marks=False, lone_glyphs=False
        ),
    )
    return Comparer(CpuBackend(bundle), replace(bundle, config=config))


def _scan(random: Random, record: np.ndarray, index: int, crop: np.ndarray) -> Scan:
    from_die = pixels_to_unit(SIDE) @ record["from_die"][index]
    seal = Aligned(crop, make_ink_image(crop), np.zeros(3), 0)
    sharp, to_sharp = seal.sharp_ink()
    ink, pen = blemished(random, sharp, int((record["face"][index // 2] > 235).sum()) > 40)
    if ink is not sharp:  # Back to a scan, in blue.
        crop, from_die = ~ink[..., [1, 0, 0]], to_sharp @ from_die
        seal = Aligned(crop, make_ink_image(crop), seal.circle, 0)
    pose = from_die @ record["circle"][index // 2]
    return Scan(replace(seal, circle=np.array([*pose[:2, 2], scale_of(pose)])), from_die, pen)


class Truth(NamedTuple):
    """Over the template and beside it."""

    altered: np.ndarray  # for each cell
    harmless: np.ndarray  # Cells that are neither teach nothing.
    differs: np.ndarray  # for each pixel


def _truth(record: np.ndarray, pair: tuple[int, int], scans: list[Scan], to_die: np.ndarray) -> Truth:
    to_die, cells = to_die @ similarity(LABEL_SIDE / TEMPLATE_SIDE), LABEL_SIDE // CELL
    maps = [record["face"][index // 2] for index in pair] + [record["printed"][index] for index in pair]
    faces, printed = np.split(per_cell(on_window(cv2.merge(maps), to_die, 2 * cells), cells), 2, 2)
    clear = per_cell(on_window(np.minimum(*record["clear"][list(pair)]), to_die, 2 * cells), cells)
    # A letter that the crop cut off looks just like one that the die lacks, so it must not teach forgiveness.
    cut_off = ((faces > 0.05) & (printed + 0.01 < 0.2 * (0.6 * faces + 0.01))).any(2) & (clear > 0.3)
    for scan in (scans[index] for index in pair):
        if scan.pen is not None:
            clear *= 1 - per_cell(
                dark_view(cv2.merge([scan.pen] * 2), scan.from_die @ to_die, LABEL_SIDE), cells
            )
    replaced, at_all, added = cv2.split(record["differs"] * (pair[0] // 2 != pair[1] // 2))
    differs = on_window(cv2.merge([cv2.max(replaced, added), at_all]), to_die, LABEL_SIDE)
    plainly, touched = cv2.split(per_cell(differs, cells))
    changes, strongest = visible_changes(plainly, clearness(clear), touched > 0.015)
    differs[..., 0] *= (changes > 0).repeat(CELL, 0).repeat(CELL, 1)
    harmless = (cv2.dilate(touched, AROUND) < 0.008) & (cv2.dilate(cut_off.view(np.uint8), AROUND) == 0)
    return Truth(cv2.dilate(strongest.view(np.uint8), AROUND) > 0, harmless, differs)


def _places(
    random: Random, comparer: Comparer, record: np.ndarray, pair: tuple[int, int], scans: list[Scan]
) -> list[Place]:
    """Of two of a record's impressions, registered and compared as the runtime does it."""
    ours, theirs = (scans[index] for index in pair)
    query, enrolled, template = ours.seal, theirs.seal, theirs.template
    to_die = np.linalg.solve(theirs.from_die, enrolled.pose)
    transform, correlation = refine(query.ink.full, template.fine_cells, ours.from_die @ to_die, FINE_STEPS)
    if correlation < LEAST_FIT:
        return []
    fit = Fit(Hit(Entry(0, "", None), 1, 0, query.pose), template, transform, correlation)
    (comparison,) = comparer.compare([Pair.of(query, fit)])
    places = Doubts.of(comparison, WANTED).places(TEMPLATE_SIDE)
    if not (len(places) and (correlation > GOOD_FIT or is_readable(comparison, Thresholds()))):
        return []
    truth, to_labels = (
        _truth(record, pair, scans, to_die),
        similarity(1, 0, *[(LABEL_SIDE - TEMPLATE_SIDE) / 2] * 2),
    )
    columns, rows = ((places[:, :2] + to_labels[:2, 2] + 0.5) // CELL).astype(int).T
    near = np.linalg.norm(places[:, None, :2] - places[:, :2], axis=2) < SHOULDER
    shoulder, open_ = (near & (places[:, 3] > places[:, 3:] + 1)).any(1), places[:, 3] < WANTED.most
    altered, harmless = (
        truth.altered[rows, columns] & open_ & ~shoulder,
        truth.harmless[rows, columns] & open_,
    )
    # Those that are nearest to being misjudged come first.
    order = np.argsort(np.where(altered, 0.3, -1) * places[:, 3] + [random.gauss(0, 1) for _ in places])
    kept = np.concatenate([order[kind[order]][:OF_A_KIND] for kind in (altered, harmless)])
    places, sides = places[kept], ((query, transform), (enrolled, enrolled.pose))
    if not len(places):
        return []
    inks = np.stack([Zoom(*side, template).views(places, STORED) for side in sides], 1)
    scaled = (places * [1, 1, 0, 0] + [0, 0, 2 * step, 0] for step in STEPS[:2])
    maps = np.stack([cut_patches(truth.differs, to_labels, one, STORED // 2) for one in scaled], 1)
    return list(map(Place, inks, maps, places[:, 3], altered[kept]))


def _drawn(number: int, icons: Path | None, model: Path | None) -> list[Place]:
    """The stored seals have lost the scans' own resolution, so these are drawn anew."""
    random, drawn = Random(f"doubts {number}"), np.zeros(1, seals.RECORD)[0]
    crops = seals.fill(drawn, number + FIRST_DESIGN, icons, random.choice(USES), CHANGES)
    scans = [_scan(random, drawn, index, crop) for index, crop in enumerate(crops)]
    return [one for pair in PAIRS for one in _places(random, _comparer(model), drawn, pair, scans)]


def fill(record: np.ndarray, number: int, icons: Path | None, model: Path | None) -> None:
    """From the first of several designs that leaves any doubt."""
    found = (_drawn(number + attempt * 10**12, icons, model) for attempt in range(ATTEMPTS))
    places = next(filter(None, found), [])[:MOST_PLACES]
    record["places"][: len(places)] = np.array([(*place, True) for place in places], PLACE)
