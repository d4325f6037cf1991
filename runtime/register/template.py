"""A template's plate, made ready for registration."""

import math

import numpy as np

from runtime.imaging.ink import dark
from runtime.imaging.jit import kernel
from runtime.imaging.shrink import halve
from runtime.register import hog
from runtime.register.cells import Cells, cells_of, inked_cells


@kernel
def _prepared(
    plate: np.ndarray, layout: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[np.ndarray, ...]]:
    half = dark(halve(plate))
    return dark(plate), half, hog.histograms(half, layout), inked_cells(half)


class Template:
    def __init__(self, plate: bytes) -> None:
        side = math.isqrt(len(plate) // 2)
        self.plate = np.frombuffer(bytearray(plate), np.uint8).reshape(side, side, 2)
        self.full, self.half, self.histograms, cells = _prepared(self.plate, hog.layout_of(side // 2))
        self.coarse_cells = Cells(*cells)
        self._fine_cells: Cells | None = None

    @property
    def fine_cells(self) -> Cells:
        """Not a cached_property, which in Python 3.11 has one lock for all instances."""
        self._fine_cells = self._fine_cells or cells_of(self.full)
        return self._fine_cells
