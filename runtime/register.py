"""Lay an impression exactly over a template.

Both steps compare small cells by correlation, each with its own brightness and contrast, so
cells that are faint, flooded or written over lose their say instead of pulling the fit away.
Transforms here lead from the template's plate to the query's canvas, both from -1 to 1.
"""

import math
from functools import cached_property

import cv2
import numpy as np

from runtime.geometry import by_plane, pixels_to_unit, similarity, unit_to_pixels
from runtime.jit import kernel
from runtime.shrink import halve

CELL = 12
AREA = CELL * CELL
REACH = 12  # of the search, in pixels of the half-size plate
FLAT = 5.0  # A cell whose ink varies less than this is paper.
BINOMIAL = np.array([0.25, 0.5, 0.25], np.float32)


def view(image: np.ndarray, transform: np.ndarray, side: int) -> np.ndarray:
    """The part of a square image that `transform` leads to, as `side` x `side` pixels."""
    to_image = unit_to_pixels(len(image)) @ transform @ pixels_to_unit(side)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return by_plane(image, lambda plane: cv2.warpPerspective(plane, to_image, (side, side), flags=flags))


def _smoothed(ink: np.ndarray) -> np.ndarray:
    return cv2.sepFilter2D(ink, -1, BINOMIAL, BINOMIAL)  # GaussianBlur would start OpenCV's threads.


class Pyramid:
    """All the ink of a canvas or plate, at full and at half size."""

    def __init__(self, ink: np.ndarray) -> None:
        self.full = cv2.extractChannel(ink, 0)
        self.half = halve(self.full)

    @cached_property
    def coarse_cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _cells(_smoothed(self.half))

    @cached_property
    def fine_cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _cells(_smoothed(self.full))


def refine_coarsely(query: Pyramid, template: Pyramid, transform: np.ndarray) -> tuple[np.ndarray, float]:
    """The improved transform, and the cells' mean correlation. Reaches about two pixels."""
    return _refine(query.half, template.coarse_cells, len(template.half), transform, 7)


def refine_finely(query: Pyramid, template: Pyramid, transform: np.ndarray) -> tuple[np.ndarray, float]:
    return _refine(query.full, template.fine_cells, len(template.full), transform, 4)


def _refine(
    query: np.ndarray,
    cells: tuple[np.ndarray, np.ndarray, np.ndarray],
    side: int,
    transform: np.ndarray,
    steps: int,
) -> tuple[np.ndarray, float]:
    fit = 0.0
    for _ in range(steps):
        update, moved, fit = _gauss_newton(view(query, transform, side), *cells)
        transform = transform @ update
        if moved < 0.2:
            break
    return transform, fit


@kernel
def _cells(ink: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each inked cell's corner; its ink and gradients, normalised; and its 2 x 2 Hessian."""
    count, last = len(ink) // CELL, len(ink) - 1
    corners = np.empty((count * count, 2), np.int64)
    terms = np.empty((count * count, 3, AREA), np.float32)
    hessians = np.empty((count * count, 3), np.float32)
    padded = np.empty((last + 3, last + 3), np.float32)
    for y in range(last + 3):
        row, source = padded[y], ink[min(max(y - 1, 0), last)]
        for x in range(last + 1):
            row[x + 1] = source[x]
        row[0], row[last + 2] = source[0], source[last]
    found = 0
    for top in range(0, count * CELL, CELL):
        for left in range(0, count * CELL, CELL):
            value, across, down = terms[found, 0], terms[found, 1], terms[found, 2]
            for y in range(CELL):
                above, row, below = (
                    padded[top + y, left:],
                    padded[top + y + 1, left:],
                    padded[top + y + 2, left:],
                )
                for x in range(CELL):
                    value[y * CELL + x] = row[x + 1]
                    across[y * CELL + x] = row[x + 2] - row[x]
                    down[y * CELL + x] = below[x + 1] - above[x + 1]
            norm = _centre(value)
            if norm < FLAT * CELL:
                continue
            _scale_and_remove(value, np.float32(1 / norm), value, np.float32(0))
            for gradient in (across, down):
                _centre(gradient)
                _scale_and_remove(gradient, np.float32(0.5 / norm), value, _dot(gradient, value))
            hessians[found] = _dot(across, across), _dot(across, down), _dot(down, down)
            corners[found] = left, top
            found += 1
    return corners[:found], terms[:found], hessians[:found]


@kernel
def _dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    total = np.float32(0)
    for place in range(len(first)):
        total += first[place] * second[place]
    return total


@kernel
def _centre(values: np.ndarray) -> float:
    """Subtract the mean, and return the length of what is left."""
    total = np.float32(0)
    for place in range(len(values)):
        total += values[place]
    mean = total / np.float32(len(values))
    for place in range(len(values)):
        values[place] -= mean
    return math.sqrt(_dot(values, values))


@kernel
def _scale_and_remove(values: np.ndarray, scale: np.float32, other: np.ndarray, share: np.float32) -> None:
    for place in range(len(values)):
        values[place] = (values[place] - share * other[place]) * scale


@kernel
def _gauss_newton(
    query: np.ndarray, corners: np.ndarray, terms: np.ndarray, hessians: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """One step over the eight parameters of a perspective: the update, its size in pixels, the fit."""
    half = len(query) / 2
    system = np.zeros((8, 9))
    patch = np.empty(AREA, np.float32)
    fit = 0.0
    for cell in range(len(corners)):
        left, top = corners[cell]
        for y in range(CELL):
            row = query[top + y, left:]
            for x in range(CELL):
                patch[y * CELL + x] = row[x]
        norm = _centre(patch) + 2.0 * CELL
        correlation = _dot(patch, terms[cell, 0]) / norm
        if correlation <= 0:
            continue
        fit += float(correlation)
        weight = correlation**2
        pull_x = -weight * _dot(patch, terms[cell, 1]) / norm
        pull_y = -weight * _dot(patch, terms[cell, 2]) / norm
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
    update = np.array(
        [[1 + p[2] + p[4], p[3] + p[5], p[0]], [p[5] - p[3], 1 + p[2] - p[4], p[1]], [p[6], p[7], 1.0]]
    )
    return update, moved, fit / max(1, len(corners))


def search(query: Pyramid, template: Pyramid, transform: np.ndarray) -> np.ndarray:
    """Find the template although the locator was misled, as it is by a seal with a part missing."""
    side = len(template.half)
    wider = side + 2 * REACH
    around = view(query.half, transform @ similarity(wider / side), wider)
    corners = template.coarse_cells[0]
    scale, turn, x, y = _best_pose(
        _shift_fits(_strokes(around), _strokes(template.half), corners), corners, side
    )
    return np.asarray(transform @ similarity(scale, turn, x * 2 / side, y * 2 / side))


def _strokes(ink: np.ndarray) -> np.ndarray:
    """The detail of the ink, at the same contrast everywhere."""
    detail = _smoothed(ink.astype(np.float32))
    detail = cv2.subtract(detail, cv2.blur(detail, (7, 7)))
    return np.asarray(detail / np.sqrt(cv2.blur(detail * detail, (CELL + 1, CELL + 1)) + 4 * FLAT**2))


@kernel
def _shift_fits(around: np.ndarray, template: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Each cell's correlation at every shift, inside a border of zeros as wide as the reach."""
    span, side = 2 * REACH + 1, len(template)
    fits = np.zeros((len(corners), 2 * span, 2 * span), np.float32)
    columns = np.empty(side, np.float32)
    first = 0
    while first < len(corners):  # a row of cells at a time, which makes long vector loops
        top, end = corners[first, 1], first
        while end < len(corners) and corners[end, 1] == top:
            end += 1
        for dy in range(span):
            for dx in range(span):
                columns[:] = 0
                for y in range(top, top + CELL):
                    ours, theirs = template[y], around[y + dy, dx:]
                    for x in range(side):
                        columns[x] += ours[x] * theirs[x]
                for cell in range(first, end):
                    total, ahead = np.float32(0), columns[corners[cell, 0] :]
                    for x in range(CELL):
                        total += ahead[x]
                    fits[cell, REACH + dy, REACH + dx] = total * abs(total) if total > 0 else 0
        first = end
    return fits


@kernel
def _best_pose(fits: np.ndarray, corners: np.ndarray, side: int) -> tuple[float, float, float, float]:
    """The scale, degrees and shift on which most cells agree."""
    span, stride = 2 * REACH + 1, fits.shape[2]
    flat = fits.reshape(len(fits), -1)
    votes = np.empty(span * stride, np.float32)
    best, pose = np.float32(0), (1.0, 0.0, 0.0, 0.0)
    for size in range(-8, 9):
        for turn in range(-3, 4):
            scale, degrees = 1.03**size, 2.0 * turn
            cos, sin = scale * math.cos(math.radians(degrees)) - 1, scale * math.sin(math.radians(degrees))
            votes[:] = 0
            for cell in range(len(corners)):
                u, v = corners[cell, 0] + (CELL - side) / 2, corners[cell, 1] + (CELL - side) / 2
                dx, dy = round(cos * u + sin * v), round(cos * v - sin * u)
                if max(abs(dx), abs(dy)) <= REACH:
                    shifted = flat[cell, (REACH + dy) * stride + REACH + dx :]
                    for place in range(len(votes)):
                        votes[place] += shifted[place]
            for y in range(span):
                for x in range(span):
                    if votes[y * stride + x] > best:
                        best, pose = (
                            votes[y * stride + x],
                            (scale, degrees, float(x - REACH), float(y - REACH)),
                        )
    return pose
