"""Register one crop with templates: the HOG angle or a wide search, then a rough and an exact fit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from runtime.config import Stages
from runtime.imaging.geometry import similarity
from runtime.imaging.jit import kernel
from runtime.imaging.warp import dark_view
from runtime.register import hog
from runtime.register.refine import COARSE_STEPS, FINE_STEPS, refine
from runtime.register.search import SIZES, Search
from runtime.register.template import Template
from runtime.retrieve.align import Aligned
from runtime.retrieve.hits import Hit

Templates = Callable[[int], Template | None]  # by impression; None if it has just been removed
CLOSE_CALL = 0.05  # between two rough fits' correlations
SAME_TURN = 3  # degrees, which refinement reaches
SAME_POSE = 0.015  # about one pixel of the half-size ink


class Fit(NamedTuple):
    hit: Hit
    template: Template
    transform: np.ndarray  # from the aligned template to the query's ink image
    correlation: float


@kernel
def _corrected_angle(
    small: np.ndarray, pose: np.ndarray, angle: float, template: np.ndarray, layout: np.ndarray
) -> float:
    return hog.correct_angle(hog.histograms(dark_view(small, pose, layout.shape[1]), layout), template, angle)


def _unsquashed(transform: np.ndarray, line: np.ndarray | None) -> np.ndarray:
    """With a line's height scaled as its length is. At half size, a fit cannot tell its height."""
    if line is None:
        return transform
    real, imaginary = (ratio := complex(*transform[:2, :2] @ line) / complex(*line)).real, ratio.imag
    return np.array([[real, -imaginary, transform[0, 2]], [imaginary, real, transform[1, 2]], transform[2]])


class Registration:
    """Remembers each template's best rough fit, so that none is made twice."""

    def __init__(self, query: Aligned, templates: Templates, stages: Stages) -> None:
        self._ink, self._templates, self._stages = query.ink, templates, stages
        self._rough: dict[int, Fit] = {}
        self._exact: dict[int, Fit] = {}
        self._search: tuple[Hit, Search] | None = None  # the last, whose votes serve other shapes too

    def correlation(self, hit: Hit) -> float:
        """Of the rough fit."""
        fit = self.rough(hit)
        return fit.correlation if fit else 0

    def rough(self, hit: Hit) -> Fit | None:
        key = hit.entry.impression
        if key not in self._rough and (template := self._templates(key)):
            starts = (hit.pose @ similarity(1, angle) for angle in self._angles(hit, template))
            fits = (self._roughly(hit, template, start) for start in starts)
            self._rough[key] = max(fits, key=lambda fit: fit.correlation)
        return self._rough.get(key)

    def _angles(self, hit: Hit, template: Template) -> list[float]:
        """Evenly spaced lettering gives HOG a peak at every letter, so a large correction must prove itself."""
        if not self._stages.hog:
            return [hit.angle]
        layout = hog.layout_of(len(template.half))
        corrected = _corrected_angle(self._ink.small, hit.pose, hit.angle, template.histograms, layout)
        change = abs((corrected - hit.angle + 180) % 360 - 180)
        return [corrected] if change < SAME_TURN else [corrected, hit.angle]

    def _roughly(self, hit: Hit, template: Template, start: np.ndarray) -> Fit:
        return Fit(hit, template, *refine(self._ink.small, template.coarse_cells, start, COARSE_STEPS))

    def search(self, hit: Hit, shapes: np.ndarray = SIZES) -> None:
        """Look for the template far from where the hit has it, and keep the better fit."""
        if not (self._stages.search and (known := self.rough(hit))):
            return
        key, small, template = hit.entry.impression, self._ink.small, known.template
        if not self._search or self._search[0] is not hit:
            self._search = hit, Search(small, template, hit.pose @ similarity(1, hit.angle))
        found = self._roughly(hit, template, self._search[1].best(shapes))
        gain, shift = found.correlation - known.correlation, found.transform - known.transform
        if gain > CLOSE_CALL:
            self._rough[key] = found
            self._exact.pop(key, None)
        elif gain > -CLOSE_CALL and np.abs(shift).max() > SAME_POSE:
            # Concentric rims fit as well one rim off. Only the lettering, at full size, shows which is right.
            exact, refined = self.exact(hit), self._refined(found)
            if exact and refined.correlation > exact.correlation:
                self._rough[key], self._exact[key] = found, refined

    def exact(self, hit: Hit) -> Fit | None:
        key = hit.entry.impression
        if key not in self._exact and (rough := self.rough(hit)):
            self._exact[key] = self._refined(rough)
        fit = self._exact.get(key)
        return fit and fit._replace(hit=hit)  # It may have been ranked again since.

    def _refined(self, rough: Fit) -> Fit:
        start = _unsquashed(rough.transform, rough.template.line)
        exact = refine(self._ink.full, rough.template.fine_cells, start, FINE_STEPS)
        return Fit(rough.hit, rough.template, *exact)
