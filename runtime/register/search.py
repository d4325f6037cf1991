"""A wide search for a template's place, size and turn, in which each of its cells votes."""

import cv2
import numpy as np

from runtime.imaging.geometry import similarity, squashing
from runtime.imaging.jit import kernel
from runtime.imaging.warp import dark_view
from runtime.register.cells import AREA, CELL, FLAT
from runtime.register.template import Template

REACH = 12  # pixels of the half-size template
SPAN, WINDOW = 2 * REACH + 1, 2 * REACH + CELL  # the shifts a side, and the pixels that they cover
FULL_VOTE = 1000  # A template's votes add up within 16 bits.
BINOMIAL = np.array([0.25, 0.5, 0.25], np.float32)
# The shapes that are tried at every shift: for a wrong circle, and for a photo that foreshortens the seal.
SIZES = np.array([similarity(1.03**size, turn) for size in range(-8, 9) for turn in range(-6, 7, 2)])
TILTS = np.array(
    [
        similarity(1.03**size, turn) @ squashing(share, direction)
        for size in range(-3, 3)
        for turn in (-2.5, 0, 2.5)
        for share in (0.08, 0.16)
        for direction in range(0, 180, 30)
    ]
)


class Search:
    """Finds the template although the locator was misled, as it is by a seal with a part missing."""

    def __init__(self, small: np.ndarray, template: Template, start: np.ndarray) -> None:
        self._side, self._corners, self._start = len(template.half), template.coarse_cells.corners, start
        wider = self._side + 2 * REACH
        around = dark_view(small, start @ similarity(wider / self._side), wider)
        self._fits = _shift_fits(_strokes(around), _strokes(template.half), self._corners)

    def best(self, shapes: np.ndarray) -> np.ndarray:
        shape, x, y = _best_pose(self._fits, self._corners, self._side, shapes)
        return np.asarray(
            self._start @ similarity(1, 0, x * 2 / self._side, y * 2 / self._side) @ shapes[shape]
        )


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
def _best_pose(fits: np.ndarray, corners: np.ndarray, side: int, shapes: np.ndarray) -> tuple[int, int, int]:
    """The shape and shift on which most cells agree."""
    stride = fits.shape[2]
    flat = fits.reshape(len(fits), -1)
    votes = np.empty(SPAN * stride, np.uint16)
    best, pose = np.uint16(0), (len(shapes) // 2, 0, 0)
    for place in range(len(shapes)):
        shape = shapes[place]
        votes[:] = 0
        for cell in range(len(corners)):
            u, v = corners[cell, 0] + (CELL - side) / 2, corners[cell, 1] + (CELL - side) / 2
            dx, dy = (
                round(shape[0, 0] * u + shape[0, 1] * v - u),
                round(shape[1, 0] * u + shape[1, 1] * v - v),
            )
            if max(abs(dx), abs(dy)) <= REACH:
                shifted = flat[cell, (REACH + dy) * stride + REACH + dx :]
                for shift in range(len(votes)):
                    votes[shift] += shifted[shift]
        if _highest(votes) > best:
            for y in range(SPAN):
                for x in range(SPAN):
                    if votes[y * stride + x] > best:
                        best, pose = votes[y * stride + x], (place, x - REACH, y - REACH)
    return pose


@kernel
def _highest(votes: np.ndarray) -> np.uint16:
    """Unlike `max`, it vectorizes."""
    highest = np.uint16(0)
    for place in range(len(votes)):
        highest = max(highest, votes[place])
    return highest
