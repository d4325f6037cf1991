"""A wide search for a template's place, size and turn, in which each of its cells votes."""

import math

import cv2
import numpy as np

from runtime.imaging.geometry import similarity
from runtime.imaging.jit import kernel
from runtime.imaging.warp import dark_view
from runtime.register.cells import AREA, CELL, FLAT
from runtime.register.template import Template

REACH = 12  # pixels of the half-size template
SPAN, WINDOW = 2 * REACH + 1, 2 * REACH + CELL  # the shifts a side, and the pixels that they cover
FULL_VOTE = 1000  # A template's votes add up within 16 bits.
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
    """Each cell's vote for every shift, inside a border of zeros as wide as the reach."""
    fits = np.zeros((len(corners), 2 * SPAN, 2 * SPAN), np.uint16)
    window, sums = np.zeros((WINDOW + 1) * WINDOW, np.float32), np.empty(SPAN * WINDOW, np.float32)
    for cell in range(len(corners)):
        left, top = corners[cell]
        for y in range(WINDOW):  # Row after row, so that one long vector loop covers every shift.
            row, target = around[top + y, left:], window[y * WINDOW :]
            for x in range(WINDOW):
                target[x] = row[x]
        sums[:] = 0
        for y in range(CELL):
            for x in range(0, CELL, 6):
                a, b, c, d, e, f = template[top + y, left + x : left + x + 6]
                ink = window[y * WINDOW + x :]
                for n in range(len(sums)):
                    sums[n] += (
                        a * ink[n]
                        + b * ink[n + 1]
                        + c * ink[n + 2]
                        + d * ink[n + 3]
                        + e * ink[n + 4]
                        + f * ink[n + 5]
                    )
        for n in range(len(sums)):
            correlation = min(max(sums[n] * np.float32(1 / AREA), np.float32(0)), np.float32(1))
            sums[n] = correlation * correlation * np.float32(FULL_VOTE)
        for y in range(SPAN):
            row, votes = sums[y * WINDOW :], fits[cell, REACH + y, REACH:]
            for x in range(SPAN):
                votes[x] = np.int32(row[x])
    return fits


@kernel
def _best_pose(fits: np.ndarray, corners: np.ndarray, side: int) -> tuple[float, float, float, float]:
    """The scale, degrees and shift on which most cells agree."""
    stride = fits.shape[2]
    flat = fits.reshape(len(fits), -1)
    votes = np.empty(SPAN * stride, np.uint16)
    best, pose = np.uint16(0), (1.0, 0.0, 0.0, 0.0)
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
            if _highest(votes) > best:
                for y in range(SPAN):
                    for x in range(SPAN):
                        if votes[y * stride + x] > best:
                            best, pose = (
                                votes[y * stride + x],
                                (scale, degrees, float(x - REACH), float(y - REACH)),
                            )
    return pose


@kernel
def _highest(votes: np.ndarray) -> np.uint16:
    """Unlike `max`, it vectorizes."""
    highest = np.uint16(0)
    for place in range(len(votes)):
        highest = max(highest, votes[place])
    return highest
