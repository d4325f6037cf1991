"""The patch verifier's training set on disk: the patches of registered pairs that a verifier finds hardest."""

from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from runtime.backends.cpu import CpuBackend
from runtime.bundle import load_bundle
from runtime.imaging.geometry import pixels_to_unit, similarity
from runtime.imaging.ink import SIDE, dark
from runtime.imaging.warp import dark_view, view
from runtime.register.cells import cells_of
from runtime.register.refine import FINE_STEPS, refine
from runtime.retrieve.align import TEMPLATE_REACH
from runtime.verify.maps import Maps
from runtime.verify.patches import cut_pair, cut_patches, suspects
from train.datasets.blemishes import blemished
from train.datasets.labels import clearness, on_window, per_cell, visible_changes
from train.datasets.records import read_records
from train.networks.patch_verifier import PATCH
from train.networks.verifier import CELL, TEMPLATE_SIDE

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
NOWHERE = np.float32(-99)
_seals = cache(read_records)


class Patch(NamedTuple):
    ink: np.ndarray
    differs: np.ndarray
    logit: float
    altered: bool


@cache
def cpu_backend(model: Path | None) -> CpuBackend:
    return CpuBackend(load_bundle(model))


def _patches(random: Random, backend: CpuBackend, seal: np.ndarray, ours: int, theirs: int) -> list[Patch]:
    """Of two of a record's impressions, registered as the runtime does it."""
    side, cells = TEMPLATE_SIDE, TEMPLATE_SIDE // CELL
    to_die = seal["circle"][theirs // 2] @ similarity(TEMPLATE_REACH, random.uniform(0, 360))
    to_query, to_template = pixels_to_unit(SIDE) @ seal["from_die"][[ours, theirs]] @ to_die
    query, template = np.array(seal["ink"][ours]), view(np.array(seal["ink"][theirs]), to_template, side)
    broad = int((seal["face"][theirs // 2] > 235).sum()) > 40
    (query, our_pen), (template, their_pen) = (blemished(random, ink, broad) for ink in (query, template))
    full = dark(template)
    transform, _ = refine(query, cells_of(full), to_query, FINE_STEPS)
    logits = Maps(*backend.run("verifier", view(query, transform, side)[None], template[None])[0][0]).replaced
    differs = on_window(np.ascontiguousarray(seal["differs"][..., :2]), to_die, side) * (
        ours // 2 != theirs // 2
    )
    plainly, at_all = cv2.split(per_cell(differs, cells))
    untouched = cv2.dilate(at_all, np.ones((3, 3))) < 0.008
    harmless = suspects(np.where(untouched, logits, NOWHERE), full, 3, -5.0)
    clear = per_cell(on_window(np.minimum(*seal["clear"][[ours, theirs]]), to_die, 2 * cells), cells)
    for pen, to_pen in ((our_pen, transform), (their_pen, np.eye(3))):
        if pen is not None:
            clear *= 1 - per_cell(dark_view(cv2.merge([pen, pen]), to_pen, side), cells)
    changes, strongest = visible_changes(plainly, clearness(clear), at_all > 0.015)
    # Each change is judged by its best patch. Most are too plain to teach anything.
    masks = [
        np.where(strongest & (changes == number + 1), logits, NOWHERE) for number in range(changes.max())
    ]
    altered = np.concatenate([harmless[:0], *(suspects(mask, full, 1, -7.0) for mask in masks)])
    altered = altered[np.argsort(altered[:, 3] + [random.gauss(0, 4) for _ in altered])[:3]]
    patches = np.concatenate([harmless, altered])
    queries, templates = cut_pair(query, transform, template, patches, STORED)
    maps = cut_patches(differs, np.eye(3), patches * [1, 1, 2, 1], STORED // 2)
    return [
        Patch(np.stack([queries[n], templates[n]]), maps[n], patches[n, 3], n >= len(harmless))
        for n in range(len(patches))
    ]


def fill(record: np.ndarray, number: int, seals: Path, model: Path | None) -> None:
    random, source = Random(f"patches {number}"), _seals(seals)
    seal = source[number % 10**7 % len(source)]
    pairs = (1, 0), (3, 2), (1, 2), (3, 0), (2, 0), (1, 3)
    patches = [patch for pair in pairs for patch in _patches(random, cpu_backend(model), seal, *pair)]
    record["count"] = len(patches)
    for field, column in zip(Patch._fields, zip(*patches, strict=True), strict=False):
        record[field][: len(patches)] = column
