"""A template's plate, made ready for registration."""

import math

import cv2
import numpy as np

from runtime import hog
from runtime.cells import Cells, cells_of
from runtime.shrink import halve


class Template:
    def __init__(self, plate: bytes) -> None:
        side = math.isqrt(len(plate) // 2)
        self.plate = np.frombuffer(bytearray(plate), np.uint8).reshape(side, side, 2)
        self.full = cv2.extractChannel(self.plate, 0)  # all of its ink
        self.half = halve(self.full)
        self.histograms, self.coarse_cells = hog.histograms(self.half), cells_of(self.half)
        self._fine_cells: Cells | None = None

    @property
    def fine_cells(self) -> Cells:
        """Not a cached_property, which in Python 3.11 has one lock for all instances."""
        self._fine_cells = self._fine_cells or cells_of(self.full)
        return self._fine_cells
