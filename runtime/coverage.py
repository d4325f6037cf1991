"""Sum the verifier's maps into how much of a seal shows, and how much of that agrees.

Many seals share a frame, so cells count by their lettering: much where strokes run every way, and
little along rims and rules.
"""

import math

import numpy as np

from runtime.jit import kernel
from runtime.register import CELL

BARE = 40  # No ink in an empty cell is darker than this.
INKED = 20  # the mean ink of a cell that has strokes


@kernel
def _chance(logit: float) -> float:
    return 1 / (1 + math.exp(-min(20.0, max(-20.0, logit))))


@kernel
def _has_ink(plate: np.ndarray, top: int, left: int, side: int) -> bool:
    for y in range(top, top + side):
        for x in range(left, left + side):
            if plate[y, x] >= BARE:
                return True
    return False


@kernel
def shares(
    logits: np.ndarray, query: np.ndarray, template: np.ndarray, corners: np.ndarray, hessians: np.ndarray
) -> tuple[float, float]:
    """The agreement and the visible share. `corners` and `hessians` are the template's cells."""
    lettering = np.zeros((len(template) // CELL, len(template) // CELL))
    for cell in range(len(corners)):
        xx, xy, yy = hessians[cell]
        weakest = (xx + yy) / 2 - math.hypot((xx - yy) / 2, xy)
        lettering[corners[cell, 1] // CELL, corners[cell, 0] // CELL] = weakest
    lettering += 0.05 * lettering.max() + 1e-6
    count = logits.shape[1]
    side = len(template) // count
    whole, seen, agreed = 1e-9, 0.0, 0.0
    for row in range(count):
        for column in range(count):
            top, left = row * side, column * side
            weight = lettering[(top + side // 2) // CELL, (left + side // 2) // CELL]
            inked = _chance(logits[1, row, column])
            if _has_ink(query, top, left, side):
                shown = weight * inked * _chance(logits[2, row, column])
                seen, agreed = seen + shown, agreed + shown * _chance(-logits[0, row, column])
            elif math.hypot(2 * row + 1 - count, 2 * column + 1 - count) < count:
                # Where the impression is bare, the network half takes the template's ink for overprint.
                inked = max(inked, 0.7 * (template[top : top + side, left : left + side].mean() > INKED))
            whole += weight * inked
    return agreed / (seen + 1e-9), seen / whole
