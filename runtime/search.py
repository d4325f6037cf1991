"""A wide search for a template's place, size and turn, in which each of its cells votes."""

import math

import cv2
import numpy as np

from runtime.cells import CELL, FLAT
from runtime.geometry import similarity
from runtime.jit import kernel
from runtime.templates import Template
from runtime.warp import dark_view

REACH = 12  # pixels of the half-size plate
BINOMIAL = np.array([0.25, 0.5, 0.25], np.float32)


def search(small: np.ndarray, template: Template, transform: np.ndarray) -> np.ndarray:
    """Find the template although the locator was misled, as it is by a seal with a part missing."""
    side = len(template.half)
    wider = side + 2 * REACH
    around = dark_view(small, transform @ similarity(wider / side), wider)
    corners = template.coarse_cells.corners
    scale, turn, x, y = _best_pose(
        _shift_fits(_strokes(around), _strokes(template.half), corners), corners, side
    )
    return np.asarray(transform @ similarity(scale, turn, x * 2 / side, y * 2 / side))


def _strokes(ink: np.ndarray) -> np.ndarray:
    """The detail of the ink, at the same contrast everywhere."""
    detail = cv2.sepFilter2D(
        ink, cv2.CV_32F, BINOMIAL, BINOMIAL
    )  # GaussianBlur would start OpenCV's threads.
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
