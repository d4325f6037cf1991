"""Compare an impression with a template stroke by stroke."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from runtime import hog, register
from runtime.align import Aligned
from runtime.backends import Backend
from runtime.coverage import shares
from runtime.geometry import similarity
from runtime.legibility import legibility
from runtime.table import Entry
from runtime.templates import Template


class Hit(NamedTuple):
    """A template that the tower finds similar, seen from one guess at the query's circle."""

    entry: Entry
    similarity: float
    angle: float
    pose: np.ndarray


@dataclass(frozen=True)
class Fit:
    hit: Hit
    template: Template
    transform: np.ndarray  # from the template's plate to the query's canvas
    correlation: float


@dataclass(frozen=True)
class Comparison:
    fit: Fit
    registered: np.ndarray  # the query's ink, in the pose of the template's plate
    differs: np.ndarray  # a logit per cell
    agreement: float  # the share of the visible seal on which the two agree
    visible: float  # the share of the seal that both show
    legible: float  # the share of the gaps between strokes that neither has flooded


def fit_roughly(query: Aligned, hit: Hit, template: Template, search: bool) -> Fit:
    side = len(template.pyramid.half)
    if search:
        start = register.search(query.pyramid, template.pyramid, hit.pose @ similarity(1, hit.angle))
    else:
        histograms = hog.histograms(register.view(query.pyramid.half, hit.pose, side))
        start = hit.pose @ similarity(1, hog.correct_angle(histograms, template.histograms, hit.angle))
    return Fit(hit, template, *register.refine_coarsely(query.pyramid, template.pyramid, start))


def fit_exactly(query: Aligned, rough: Fit) -> Fit:
    return Fit(
        rough.hit,
        rough.template,
        *register.refine_finely(query.pyramid, rough.template.pyramid, rough.transform),
    )


def compare(backend: Backend, pairs: Sequence[tuple[Aligned, Fit]]) -> list[Comparison]:
    if not pairs:
        return []
    side = len(pairs[0][1].template.plate)
    views = [register.view(query.canvas.ink, fit.transform, side) for query, fit in pairs]
    (maps,) = backend.run("verifier", np.stack(views), np.stack([fit.template.plate for _, fit in pairs]))
    return [_weigh(fit, view, logits) for (_, fit), view, logits in zip(pairs, views, maps, strict=True)]


def _weigh(fit: Fit, registered: np.ndarray, logits: np.ndarray) -> Comparison:
    ink, template = cv2.extractChannel(registered, 0), fit.template.pyramid
    corners, _, hessians = template.fine_cells
    agreement, visible = shares(logits, ink, template.full, corners, hessians)
    return Comparison(fit, registered, logits[0], agreement, visible, legibility(ink, template.full))
