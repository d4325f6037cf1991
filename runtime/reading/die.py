"""A seal's own ink, without the print and the pen under or over it."""

from typing import NamedTuple

import cv2
import numpy as np

from runtime.retrieve.align import Aligned

SIDE = 448
REACH = 1.14  # radii from the centre to the square's edge
INKED = 0.15  # darkness
COLOURED = 0.07  # the spread of a pixel's three darknesses
COLOURED_SHARE = 0.2  # With less of its ink in colour, the seal is black, and any colour is a pen's.


class Inks(NamedTuple):
    """Squares around the seal, in which its ink is about 255 and paper 0."""

    die: np.ndarray
    plain: np.ndarray  # with the print left on, which keeps thin strokes sharper


def inks_of(seal: Aligned) -> Inks:
    darkness = _darkness(_square(seal))
    inside = cv2.circle(np.zeros((SIDE, SIDE), np.uint8), (SIDE // 2,) * 2, round(0.49 * SIDE), 1, -1) > 0
    most = np.maximum(np.maximum(darkness[..., 0], darkness[..., 1]), darkness[..., 2])
    inked = darkness[inside & (most > INKED)]
    coloured = inked[np.ptp(inked, axis=1) > np.maximum(COLOURED, 0.25 * inked.max(axis=1))]
    if len(coloured) > max(50, COLOURED_SHARE * len(inked)):
        colour = np.median(coloured, axis=0)
        die, plain = _in_colour(darkness, colour), darkness[..., colour.argmax()]
    else:
        die = plain = darkness.mean(axis=2)
    die = die * inside
    strong = die[die > die.max() / 5]
    level = max(INKED, float(np.percentile(strong, 75))) if len(strong) else 1
    return Inks(*(np.clip(ink * (260 / level) - 15, 0, 255).astype(np.uint8) for ink in (die, plain)))


def _square(seal: Aligned) -> np.ndarray:
    """What the crop lacks of it is white."""
    left, top, right, bottom = seal.window(REACH)
    x, y = seal.centre
    scale, part = SIDE / (2 * REACH * max(seal.radius, 4)), seal.crop[top:bottom, left:right]
    part = part if part.ndim == 3 else cv2.cvtColor(part, cv2.COLOR_GRAY2BGR)
    if scale < 0.7:
        part = cv2.GaussianBlur(part, (0, 0), 0.4 / scale)
    paper = np.percentile(part[::3, ::3].reshape(-1, 3), 70, axis=0).tolist()
    move = np.array([[scale, 0, SIDE / 2 - (x - left) * scale], [0, scale, SIDE / 2 - (y - top) * scale]])
    return cv2.warpAffine(part, move, (SIDE, SIDE), flags=cv2.INTER_CUBIC, borderValue=paper)


def _darkness(square: np.ndarray) -> np.ndarray:
    """Of each colour, against the paper nearby."""
    small = cv2.resize(square, (SIDE // 4,) * 2, interpolation=cv2.INTER_AREA)
    paper = cv2.blur(cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((21, 21), np.uint8)), (9, 9))
    return np.maximum(0, 1 - square / np.maximum(cv2.resize(paper, (SIDE, SIDE)).astype(np.float32), 1))


def _in_colour(darkness: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Print darkens all colours alike, so the ratio of two shows the die through it, if less sharply."""
    absorbed, passed = darkness[..., colour.argmax()], darkness[..., colour.argmin()]
    tint = 1 - (1 - colour.max()) / max(1 - colour.min(), 0.05)
    through = np.maximum(0, 1 - (1.03 - absorbed) / (1.03 - passed)) * (colour.max() / max(tint, 0.05))
    return np.minimum(absorbed, 1.25 * through).astype(np.float32)
