"""The patch verifier's training set on disk: the patches of registered pairs that a verifier finds hardest."""

from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from runtime.backends.cpu import CpuBackend
from runtime.bundle import load_bundle
from runtime.imaging.geometry import pixels_to_unit, sample, similarity
from runtime.imaging.ink import dark, make_ink_image
from runtime.imaging.warp import view
from runtime.register.cells import cells_of
from runtime.register.refine import FINE_STEPS, refine
from runtime.retrieve.align import PLATE_REACH
from runtime.verify.patches import cut_pair, cut_patches, suspects
from train.datasets.seals import SMALL_PRINT
from train.generator import siblings
from train.generator.artwork import Die, cut
from train.generator.attacks import attack
from train.generator.designs import Design, design
from train.generator.impression import CLEAN, HARSH, ROUGH, WORN, Conditions, press
from train.generator.layouts import FAMILIES
from train.networks.patch_verifier import PATCH

STORED = PATCH + 6  # with room to shift
MOST_PATCHES = 32
RECORD = np.dtype(
    [
        ("ink", np.uint8, (MOST_PATCHES, 2, STORED, STORED, 2)),  # the query's and the template's
        ("differs", np.uint8, (MOST_PATCHES, STORED // 2, STORED // 2, 2)),  # plainly, and at all
        ("logit", np.float32, MOST_PATCHES),  # the verifier's
        ("altered", bool, MOST_PATCHES),
        ("count", np.int32),
    ]
)
FIRST_DESIGN = 2_000_000
PLATE = 192


class Print(NamedTuple):
    ink: np.ndarray  # of its canvas
    from_die: np.ndarray
    fair: bool


@cache
def cpu_backend(model: Path | None) -> CpuBackend:
    return CpuBackend(load_bundle(model))


def _look_alike(original: Design) -> tuple[Die, int]:
    """And the pixels by which a stroke must stray to count. A re-cut picture is too like a squashed one."""
    random = original.random
    count = min(12, 1 + int(len(original.artwork) * random.uniform(0.08, 0.25)))
    changed = siblings.change_characters(random, original.artwork, count, random.choice([1, 2, 5]))
    if changed is None:
        return siblings.sibling(random, original.artwork, "mirror"), 8
    if random.random() < 0.88:
        return cut(changed), 1
    return siblings.sibling(
        random, original.artwork, random.choice(["typeface", "typeface", "spacing", "recut"])
    ), 4


def _print(original: Design, die: Die, conditions: Conditions) -> Print:
    random = original.random
    impression = press(random, die, conditions, original.colour if random.random() < 0.8 else None)
    canvas = make_ink_image(attack(random, impression.image) if random.random() < 0.04 else impression.image)
    return Print(
        canvas.full, np.linalg.inv(canvas.to_source) @ impression.from_die, conditions in (CLEAN, WORN)
    )


def _patches(
    random: Random,
    backend: CpuBackend,
    query: Print,
    template: Print,
    circle: np.ndarray,
    differs: np.ndarray,
) -> list[tuple[np.ndarray, np.ndarray, float, bool]]:
    to_die = circle @ similarity(PLATE_REACH, random.uniform(0, 360))
    plate = view(template.ink, template.from_die @ to_die, PLATE)
    full = dark(plate)
    transform, _ = refine(query.ink, cells_of(full), query.from_die @ to_die, FINE_STEPS)
    logits, _, shown = backend.run("verifier", view(query.ink, transform, PLATE)[None], plate[None])[0][0]
    labels = sample(differs, to_die @ pixels_to_unit(PLATE), PLATE)
    plainly, at_all = cv2.split(cv2.resize(labels, logits.shape, interpolation=cv2.INTER_AREA))
    changed = (plainly > 4) & (plainly > 0.3 * cv2.dilate(plainly, None)) & (shown > -0.5)  # type: ignore[call-overload]
    untouched = cv2.dilate(at_all, None) < 2  # type: ignore[call-overload]
    harmless = suspects(np.where(untouched, logits, np.float32(-99)), full, 3, -5.0)
    # Each change is judged by its best patch.
    count, changes = cv2.connectedComponents((at_all > 4).astype(np.uint8), connectivity=4)
    masks = [np.where(changed & (changes == number), logits, np.float32(-99)) for number in range(1, count)]
    altered = np.concatenate([harmless[:0], *(suspects(mask, full, 1, -7.0) for mask in masks[:14])])
    # On fair prints, most changes are too plain to teach anything. On poor ones, the hardest are lost.
    fair = query.fair and template.fair
    order = np.argsort(altered[:, 3] * fair + [random.gauss(0, 3) for _ in altered])
    altered = altered[order[: 4 if fair else 2]]
    patches = np.concatenate([harmless, altered])
    inks = cut_pair(query.ink, transform, plate, patches, STORED)
    maps = cut_patches(labels, np.eye(3), patches * [1, 1, 2, 1], STORED // 2)
    return [
        (np.stack([inks[0][n], inks[1][n]]), maps[n], patches[n, 3], n >= len(harmless))
        for n in range(len(patches))
    ]


def fill(record: np.ndarray, number: int, icons: Path | None, model: Path | None) -> None:
    families = SMALL_PRINT if number % 5 < 2 else tuple(FAMILIES)
    original = design(FIRST_DESIGN + number, held_out=False, families=families, icons=icons)
    random = original.random
    alike, tolerance = _look_alike(original)
    dies = original.die, alike
    differs = cv2.merge([cv2.blur(siblings.difference(*dies, reach), (5, 5)) for reach in (tolerance, 0)])
    templates, queries = (
        [_print(original, die, random.choices([CLEAN, WORN, HARSH, ROUGH], shares)[0]) for die in dies]
        for shares in ([56, 22, 8, 14], [4, 68, 10, 18])
    )
    pairs = [(queries[a], templates[b], a != b) for a in (0, 1) for b in (0, 1)]
    pairs += [(queries[0], queries[1], True), (templates[1], queries[1], False)]
    patches = [
        patch
        for query, template, other in pairs
        for patch in _patches(
            random, cpu_backend(model), query, template, original.die.circle, differs * other
        )
    ]
    record["count"] = len(patches)
    for field, column in zip(
        ("ink", "differs", "logit", "altered"), zip(*patches, strict=True), strict=False
    ):
        record[field][: len(patches)] = column
