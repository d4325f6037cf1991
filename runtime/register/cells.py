"""Sums over the 12 x 12 cells of a template, from which registration gets each cell's correlation and pull.

Each sum runs down the columns of a whole row of cells first, since those loops are long enough to vectorize.
"""

import math
from typing import NamedTuple

import numpy as np

from runtime.imaging.jit import kernel

CELL = 12
AREA = CELL * CELL
FLAT = 5.0  # A cell whose ink varies less than this is paper.
ROW = 512  # The widest template. A fixed distance between sums shows the compiler that they do not overlap.


class Cells(NamedTuple):
    """A template's inked cells. Gradients are of its normalized ink, less what only changes the contrast."""

    padded: np.ndarray  # the ink, with its edge repeated
    corners: np.ndarray  # left and top
    means: np.ndarray  # of the ink, and of its differences across and down
    norms: np.ndarray  # of the ink about its mean
    shares: np.ndarray  # of the ink in either difference
    hessians: np.ndarray  # xx, xy and yy


@kernel
def _gather(columns: np.ndarray, sums: np.ndarray) -> None:
    """Add up each cell's columns, and clear them."""
    for cell in range(len(sums)):
        for kind in range(sums.shape[1]):
            total, start = np.float32(0), np.uint64(kind * ROW + cell * CELL)
            for x in range(CELL):
                total += columns[start + np.uint64(x)]
            sums[cell, kind] = total
    for kind in range(sums.shape[1]):
        columns[kind * ROW : kind * ROW + len(sums) * CELL] = 0


@kernel
def _own_sums(padded: np.ndarray) -> np.ndarray:
    side = min(len(padded) - 2, ROW)
    sums, columns = np.empty((side // CELL, side // CELL, 9)), np.zeros(9 * ROW, np.float32)
    for y in range(side):
        above, row, below = padded[y], padded[y + 1], padded[y + 2]
        for x in range(side):
            ink, across = np.float32(row[x + 1]), np.float32(row[x + 2]) - np.float32(row[x])
            down = np.float32(below[x + 1]) - np.float32(above[x + 1])
            columns[x] += ink
            columns[x + ROW] += across
            columns[x + 2 * ROW] += down
            columns[x + 3 * ROW] += ink * ink
            columns[x + 4 * ROW] += ink * across
            columns[x + 5 * ROW] += ink * down
            columns[x + 6 * ROW] += across * across
            columns[x + 7 * ROW] += across * down
            columns[x + 8 * ROW] += down * down
        if y % CELL == CELL - 1:
            _gather(columns, sums[y // CELL])
    return sums


@kernel
def inked_cells(ink: np.ndarray) -> tuple[np.ndarray, ...]:
    """The fields of `Cells`."""
    padded = _smoothed_and_padded(ink)
    sums = _own_sums(padded)
    most, found = len(sums) ** 2, 0
    corners, norms = np.empty((most, 2), np.int64), np.empty(most)
    means, shares, hessians = np.empty((most, 3)), np.empty((most, 2)), np.empty((most, 3))
    for row in range(len(sums)):
        for column in range(len(sums)):
            i, x, y, ii, ix, iy, xx, xy, yy = sums[row, column]
            energy = ii - i * i / AREA
            if energy < (FLAT * CELL) ** 2:
                continue
            along_x, along_y = (ix - i * x / AREA) / energy, (iy - i * y / AREA) / energy
            corners[found], norms[found] = (column * CELL, row * CELL), math.sqrt(energy)
            means[found], shares[found] = (i / AREA, x / AREA, y / AREA), (along_x, along_y)
            hessians[found] = (
                ((xx - x * x / AREA) / energy - along_x * along_x) / 4,
                ((xy - x * y / AREA) / energy - along_x * along_y) / 4,
                ((yy - y * y / AREA) / energy - along_y * along_y) / 4,
            )
            found += 1
    return padded, corners[:found], means[:found], norms[:found], shares[:found], hessians[:found]


@kernel
def pair_sums(query: np.ndarray, padded: np.ndarray) -> np.ndarray:
    """For each cell, the query's ink times 1, itself, the template's ink and its two differences."""
    side = min(len(query), ROW)
    sums, columns = np.empty((side // CELL, side // CELL, 5)), np.zeros(5 * ROW, np.float32)
    for y in range(side):
        ours, above, row, below = query[y], padded[y], padded[y + 1], padded[y + 2]
        for x in range(side):
            ink = np.float32(ours[x])
            columns[x] += ink
            columns[x + ROW] += ink * ink
            columns[x + 2 * ROW] += ink * np.float32(row[x + 1])
            columns[x + 3 * ROW] += ink * (np.float32(row[x + 2]) - np.float32(row[x]))
            columns[x + 4 * ROW] += ink * (np.float32(below[x + 1]) - np.float32(above[x + 1]))
        if y % CELL == CELL - 1:
            _gather(columns, sums[y // CELL])
    return sums


@kernel
def _smoothed_and_padded(ink: np.ndarray) -> np.ndarray:
    """A 3 x 3 binomial blur, inside a border that repeats its edge."""
    side = len(ink)
    padded, line = np.empty((side + 2, side + 2), np.uint8), np.empty(side + 2, np.uint16)
    for y in range(side):
        above, row, below, target = ink[abs(y - 1)], ink[y], ink[side - 1 - abs(side - 2 - y)], padded[y + 1]
        for x in range(side):
            line[x + 1] = above[x] + 2 * row[x] + below[x]
        line[0], line[side + 1] = line[2], line[side - 1]
        for x in range(side):
            target[x + 1] = np.uint16(line[x] + 2 * line[x + 1] + line[x + 2] + 8) >> 4
        target[0], target[side + 1] = target[1], target[side]
    for x in range(side + 2):
        padded[0, x], padded[side + 1, x] = padded[1, x], padded[side, x]
    return padded


def cells_of(ink: np.ndarray) -> Cells:
    return Cells(*inked_cells(ink))
