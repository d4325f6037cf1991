"""Whether two impressions share their lettering, and not only a frame.

The verifier forgives faint ink, so a form with faint or other words can pass on its rules alone.
Along a rule the ink does not change. So each cell is compared in the direction in which the
template changes least, where only lettering and corners show.
"""

import cv2
import numpy as np

from runtime.config import Lettering
from runtime.register.cells import AREA, CELL
from runtime.register.search import BINOMIAL

SLOPE = np.array([-1, -2, 0, 2, 1], np.float32) / 8
NOISE = 2  # A gentler slope is the paper's.


def _slopes(ink: np.ndarray) -> np.ndarray:
    """Cells x (across, down) x pixels."""
    count, kernels = len(ink) // CELL, ((SLOPE, BINOMIAL), (BINOMIAL, SLOPE))
    slopes = np.array([cv2.sepFilter2D(ink, cv2.CV_32F, *pair) for pair in kernels])
    return slopes.reshape(2, count, CELL, count, CELL).transpose(1, 3, 0, 2, 4).reshape(-1, 2, AREA)


def only_frame_agrees(query: np.ndarray, template: np.ndarray, similarity: float, config: Lettering) -> bool:
    """Each image has one channel."""
    if similarity >= config.same_words:
        return False
    fit, share = _lettering(query, template)
    return fit < (config.sparse_fit if share < config.sparse else config.fit)


def _lettering(query: np.ndarray, template: np.ndarray) -> tuple[float, float]:
    """A correlation, in which the template's busiest cells count most; and the lettering's share of its slopes."""
    ours, theirs = _slopes(query), _slopes(template)
    (xx, xy), (_, yy) = np.einsum("cap,cbp->abc", theirs, theirs)
    turn = np.arctan2(2 * xy, xx - yy) / 2
    least_change = np.stack([-np.sin(turn), np.cos(turn)], 1)
    ours, theirs = (np.einsum("ca,cap->cp", least_change, slopes) for slopes in (ours, theirs))
    busy, shown = (theirs * theirs).sum(1), (ours * ours).sum(1) + AREA * NOISE**2
    fit = ((ours * theirs).sum(1) * np.sqrt(busy / shown)).sum() / (busy.sum() + 1)
    return float(fit), float(busy.sum() / ((xx + yy).sum() + 1))
