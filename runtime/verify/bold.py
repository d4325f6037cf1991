"""Further looks at bold marks. The verifier knows strokes, and takes a solid shape's other outline for wear."""

import cv2
import numpy as np

from runtime.config import BoldMarks
from runtime.imaging.ink import dark
from runtime.imaging.shrink import halve
from runtime.verify.glyphs import INKED
from runtime.verify.patches import stroke_width


def breadth(half: np.ndarray) -> float:
    """Of the strokes, in pixels, from one channel of ink at half size."""
    return 2 * stroke_width(half, 0, 0, len(half) - 1)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    ours, theirs = (ink.ravel() - ink.mean(dtype=np.float32) for ink in (first, second))
    return float((ours * theirs).sum() / (np.sqrt((ours * ours).sum() * (theirs * theirs).sum()) + 1))


def lone_pieces(query: np.ndarray, template: np.ndarray, cells: int, config: BoldMarks) -> np.ndarray:
    """Whether each cell has solid ink of the die where the other impression is bare. Wear fades, and a pen is thin."""
    shared = cv2.inRange(cv2.min(query, template), (INKED, 0), (255, 255))
    inks = [(ink, np.array(cv2.mean(ink, shared)[:2])) for ink in (query, template)]
    pieces, area = np.zeros(shared.shape, np.uint8), cv2.countNonZero(shared)
    for (ink, tone), (other, other_tone) in (inks, inks[::-1]):
        slack = config.tone * tone[0]
        bare = cv2.inRange(other, (0, 0), (config.tone * other_tone[0], 255))
        lone = cv2.bitwise_and(cv2.inRange(ink, tone - slack, tone + slack), bare)
        pieces[cv2.morphologyEx(lone, cv2.MORPH_OPEN, np.ones((config.piece,) * 2, np.uint8)) > 0] = 255
    found = cv2.countNonZero(pieces)
    crisp = found and _correlation(dark(query), dark(template)) > config.crisp
    plain = 0 < area * (config.crisp_area if crisp else config.area) < found
    return np.asarray(plain & (cv2.resize(pieces, (cells, cells), interpolation=cv2.INTER_AREA) > 0))


def reduced(ink: np.ndarray) -> np.ndarray:
    border = len(ink) // 4
    return np.pad(halve(ink), ((border, border), (border, border), (0, 0)))


def restored(cells: np.ndarray) -> np.ndarray:
    """A map of reduced inks, over the whole template."""
    border = len(cells) // 4
    return cells[border:-border, border:-border].repeat(2, 0).repeat(2, 1)
