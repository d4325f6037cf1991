"""Compare an impression with a template stroke by stroke."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.gallery.table import Entry
from runtime.imaging.geometry import similarity
from runtime.imaging.ink import dark, stacked
from runtime.imaging.jit import kernel
from runtime.imaging.warp import dark_view, view
from runtime.register import hog
from runtime.register.refine import COARSE_STEPS, FINE_STEPS, refine
from runtime.register.search import search
from runtime.register.template import Template
from runtime.retrieve.align import Aligned
from runtime.verify.coverage import shares
from runtime.verify.legibility import legibility
from runtime.verify.patches import cut_pair, suspects

MOST_PATCHES, LEAST_SUSPICION = 5, -4.0
INSPECTORS_SAY = 0.8  # in a patch's logit; the verifier, which sees more of the seal, keeps the rest


class Hit(NamedTuple):
    """A template that the encoder finds similar, seen from one guess at the query's circle."""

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
    differs: np.ndarray  # the verifier's logit for each cell
    patches: np.ndarray  # its peaks (see `suspects`), inspected unless the pair is hopeless
    agreement: float  # the share of the visible seal on which the two agree
    visible: float  # the share of the seal that both show
    legible: float  # the share of the gaps between strokes that neither has flooded

    @property
    def marked(self) -> np.ndarray:
        """The cells in which strokes differ. Around a patch, its inspection decides."""
        marked, cell = self.differs > 0, len(self.registered) / len(self.differs)
        for x, y, _, logit in sorted(self.patches.tolist(), key=lambda patch: patch[3]):
            row, column = int(y / cell), int(x / cell)
            marked[max(0, row - 1) : row + 2, max(0, column - 1) : column + 2] &= logit > 0
            marked[row, column] = logit > 0
        return marked


def fit_roughly(query: Aligned, hit: Hit, template: Template, widely: bool) -> Fit:
    small = query.ink.small
    if widely:
        start = search(small, template, hit.pose @ similarity(1, hit.angle))
    else:
        angle = _corrected_angle(
            small, hit.pose, hit.angle, template.histograms, hog.layout_of(len(template.half))
        )
        start = hit.pose @ similarity(1, angle)
    return Fit(hit, template, *refine(small, template.coarse_cells, start, COARSE_STEPS))


@kernel
def _corrected_angle(
    small: np.ndarray, pose: np.ndarray, angle: float, template: np.ndarray, layout: np.ndarray
) -> float:
    return hog.correct_angle(hog.histograms(dark_view(small, pose, layout.shape[1]), layout), template, angle)


def fit_exactly(query: Aligned, rough: Fit) -> Fit:
    exact = refine(query.ink.full, rough.template.fine_cells, rough.transform, FINE_STEPS)
    return Fit(rough.hit, rough.template, *exact)


def compare(backend: Backend, bundle: Bundle, pairs: Sequence[tuple[Aligned, Fit]]) -> list[Comparison]:
    if not pairs:
        return []
    views = [view(query.ink.full, fit.transform, len(fit.template.plate)) for query, fit in pairs]
    (maps,) = backend.run("verifier", stacked(views), stacked([fit.template.plate for _, fit in pairs]))
    comparisons = [_weigh(fit, ink, logits) for (_, fit), ink, logits in zip(pairs, views, maps, strict=True)]
    plausible = [
        (query, one)
        for (query, _), one in zip(pairs, comparisons, strict=True)
        if len(one.patches) and one.agreement >= bundle.config.thresholds.agreement
    ]
    if plausible:
        _inspect(backend, bundle.networks["patch_verifier"].inputs[0].shape[0], plausible)
    return comparisons


def _weigh(fit: Fit, registered: np.ndarray, logits: np.ndarray) -> Comparison:
    cells = fit.template.fine_cells
    return Comparison(
        fit,
        registered,
        logits[0],
        *_findings(logits, registered, fit.template.full, cells.corners, cells.hessians),
    )


@kernel
def _findings(
    logits: np.ndarray,
    registered: np.ndarray,
    template: np.ndarray,
    corners: np.ndarray,
    hessians: np.ndarray,
) -> tuple[np.ndarray, float, float, float]:
    ink = dark(registered)
    agreement, visible = shares(logits, ink, template, corners, hessians)
    return (
        suspects(logits[0], template, MOST_PATCHES, LEAST_SUSPICION),
        agreement,
        visible,
        legibility(ink, template),
    )


def _inspect(backend: Backend, side: int, pairs: Sequence[tuple[Aligned, Comparison]]) -> None:
    """Revise the logit of every pair's patches, in one batch."""
    cuts = [
        cut_pair(query.ink.full, one.fit.transform, one.fit.template.plate, one.patches, side)
        for query, one in pairs
    ]
    (cells,) = backend.run(
        "patch_verifier", *(cuts[0] if len(cuts) == 1 else map(np.concatenate, zip(*cuts, strict=True)))
    )
    logits = iter(np.logaddexp.reduce(cells, axis=1).tolist())
    for patch in (patch for _, one in pairs for patch in one.patches):
        patch[3] += INSPECTORS_SAY * (next(logits) - patch[3])
