"""Lay an impression exactly over a template.

Both steps compare small cells by correlation, each with its own brightness and contrast, so
cells that are faint, flooded or written over lose their say instead of pulling the fit away.
Transforms here lead from the aligned template to the query's ink image, both from -1 to 1.
"""

import math

import numpy as np

from runtime.imaging.jit import kernel
from runtime.imaging.warp import dark_view
from runtime.register.cells import AREA, CELL, Cells, pair_sums

COARSE_STEPS, FINE_STEPS = 7, 4  # at most


def refine(ink: np.ndarray, cells: Cells, transform: np.ndarray, steps: int) -> tuple[np.ndarray, float]:
    """The improved transform, and the cells' mean correlation. It reaches about two of their pixels."""
    return _refine(ink, transform, steps, *cells)


@kernel
def _refine(
    ink: np.ndarray, transform: np.ndarray, steps: int, *cells: np.ndarray
) -> tuple[np.ndarray, float]:
    fit, side = 0.0, len(cells[0]) - 2
    for _ in range(steps):
        transform, moved, fit = _gauss_newton(dark_view(ink, transform, side), transform, *cells)
        if moved < 0.2:
            break
    return transform, fit


@kernel
def _gauss_newton(
    query: np.ndarray,
    transform: np.ndarray,
    padded: np.ndarray,
    corners: np.ndarray,
    means: np.ndarray,
    norms: np.ndarray,
    shares: np.ndarray,
    hessians: np.ndarray,
) -> tuple[np.ndarray, float, float]:
    """One step over the eight parameters of a perspective: the new transform, the step in pixels, the fit."""
    half, sums = len(query) / 2, pair_sums(query, padded)
    system = np.zeros((8, 9))
    fit = 0.0
    for cell in range(len(corners)):
        left, top = corners[cell]
        total, squares, with_ink, with_across, with_down = sums[top // CELL, left // CELL]
        scale = 1 / ((math.sqrt(max(0.0, squares - total * total / AREA)) + 2.0 * CELL) * norms[cell])
        correlation = (with_ink - total * means[cell, 0]) * scale
        if correlation <= 0:
            continue
        fit += float(correlation)
        weight = correlation**2
        pull_x = weight / 2 * (shares[cell, 0] * correlation - (with_across - total * means[cell, 1]) * scale)
        pull_y = weight / 2 * (shares[cell, 1] * correlation - (with_down - total * means[cell, 2]) * scale)
        weight *= correlation
        xx, xy, yy = hessians[cell, 0] * weight, hessians[cell, 1] * weight, hessians[cell, 2] * weight
        u, v = (left + CELL / 2) / half - 1, (top + CELL / 2) / half - 1
        # Shift, scale and turn, then stretch, shear and tilt.
        along_x = (1.0, 0.0, u, v, u, v, -u * u, -u * v)
        along_y = (0.0, 1.0, v, -u, -v, u, -u * v, -v * v)
        for i in range(8):
            a, b = along_x[i] * xx + along_y[i] * xy, along_x[i] * xy + along_y[i] * yy
            system[i, 8] += along_x[i] * pull_x + along_y[i] * pull_y
            for j in range(8):
                system[i, j] += a * along_x[j] + b * along_y[j]
    # Damping holds still what the ink does not settle, such as the height of a line of text.
    stiffness = system[0, 0] + system[1, 1] + 1e-3
    for i in range(8):
        system[i, i] += stiffness * (0.002 if i < 4 else 0.02)
    for i in range(8):
        for other in range(8):
            if other != i:
                factor = system[other, i] / system[i, i]
                for j in range(9):
                    system[other, j] -= factor * system[i, j]
    step = np.array([system[i, 8] / system[i, i] for i in range(8)])
    moved = math.sqrt((step * step).sum())
    p = step * (min(1.0, 1.5 / (moved + 1e-9)) / half)
    updated = np.empty((3, 3))
    for row in range(3):
        x, y, one = transform[row]
        updated[row] = (
            x * (1 + p[2] + p[4]) + y * (p[5] - p[3]) + one * p[6],
            x * (p[3] + p[5]) + y * (1 + p[2] - p[4]) + one * p[7],
            x * p[0] + y * p[1] + one,
        )
    return updated, moved, fit / max(1, len(corners))
