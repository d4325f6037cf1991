"""An impression laid over a template, and what was found on comparing them."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from runtime.imaging.geometry import pixels_to_unit, unit_to_pixels
from runtime.register.fit import Fit
from runtime.register.template import WIDE, reaches_outside
from runtime.retrieve.align import Aligned

NO_SUSPICION = -20.0


class Pair(NamedTuple):
    """Ink at full and half size, and a template that is registered with it."""

    full: np.ndarray
    small: np.ndarray
    fit: Fit
    scan: Aligned | None = None  # that the ink is from, for looks at its own resolution

    @classmethod
    def of(cls, scan: Aligned, fit: Fit) -> "Pair":
        return cls(scan.ink.full, scan.ink.small, fit, scan)

    def reaches_outside(self) -> bool:
        return self.fit.template.reaches_outside or reaches_outside(self.small, self.fit.transform)


@dataclass(frozen=True)
class Comparison:
    fit: Fit
    suspicion: np.ndarray  # for each cell, the logit that the dies differ there
    beside: np.ndarray | None  # the same for the wide view's cells outside those, if there is ink there
    visible: float  # the share of the seal that both show
    legible: float  # the share of the gaps between strokes that neither has flooded
    characters: float  # how many differ; a Chinese one counts for one and a half
    differing: float  # how many cells do
    only_frame: bool  # The rules and rims agree, and the lettering does not.

    @property
    def worst(self) -> float:
        return float(max(self.suspicion.max(), NO_SUSPICION if self.beside is None else self.beside.max()))


def moved_cells(cells: np.ndarray, to_cells: np.ndarray, outside: float) -> np.ndarray:
    """A map as another square sees it. Each peak spreads to its neighbours, so that none slips between cells."""
    size = len(cells)
    to_pixels = unit_to_pixels(size) @ to_cells @ pixels_to_unit(size)
    spread, flags = cv2.dilate(cells, np.ones((3, 3), np.uint8)), cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(spread, to_pixels, (size, size), flags=flags, borderValue=outside)


def outside_template(cells: np.ndarray) -> np.ndarray:
    """A map of the wide view, less what the template's own map shows."""
    border = int(len(cells) * (1 - 1 / WIDE[0, 0]) / 2) + 1
    cells[border:-border, border:-border] = NO_SUSPICION
    return cells
