"""Slide lettering back to where the template has it.

One character more or less moves all the others of its line or ring, so that a near copy differs everywhere.
"""

from functools import cache

import cv2
import numpy as np

from runtime.config import Respacing
from runtime.imaging.geometry import pixels_to_unit, similarity, unit_to_pixels
from runtime.imaging.ink import dark
from runtime.imaging.shrink import halve
from runtime.register.template import Template

STROKES = 0.6, 2.5  # Detail between these blurs tells one character from another.
PAPER = 20  # the energy of that detail where there is no ink


@cache
def _moves(side: int, config: Respacing) -> np.ndarray:
    """Staying comes first. Then shifts for lines, and turns for rings, a pixel apart. All are from -1 to 1."""
    steps = range(-config.reach, config.reach + 1)
    shifts = sorted((x * x + y * y, x, y) for x in steps for y in steps)
    moves = [
        similarity(1, 0, 2 * x / side, 2 * y / side) for far, x, y in shifts if far <= config.reach**2 + 1
    ]
    turns = np.arange(1.25, config.turn, 1.25)
    return np.array(moves + [similarity(1, turn) for turn in (*turns, *-turns)])


def _around(values: np.ndarray, config: Respacing) -> np.ndarray:
    return cv2.blur(cv2.blur(values, (config.window,) * 2), (config.window // 2 | 1,) * 2)


def _strokes(half: np.ndarray, config: Respacing) -> np.ndarray:
    """Of even strength, so that their products are correlations."""
    levels = half.astype(np.float32)
    strokes = np.subtract(*(cv2.GaussianBlur(levels, (0, 0), blur) for blur in STROKES))
    return np.asarray(strokes / np.sqrt(_around(strokes**2, config) + PAPER))


def respaced(query: np.ndarray, template: Template, config: Respacing) -> np.ndarray:
    """Each part of the query, which has the template's pose, from wherever nearby it fits best."""
    ours, theirs = _strokes(dark(halve(query)), config), _strokes(template.half, config)
    side, half, flags = len(query), len(ours), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moves = _moves(half, config)
    best, chosen = _around(ours * theirs, config) + config.gain, np.zeros((half, half), np.uint8)
    for number, move in enumerate(unit_to_pixels(half) @ moves[1:] @ pixels_to_unit(half), 1):
        fit = _around(cv2.warpAffine(ours, move[:2], (half, half), flags=flags) * theirs, config)
        chosen[fit > best] = number
        np.maximum(best, fit, out=best)
    in_pixels = (unit_to_pixels(side) @ moves @ pixels_to_unit(side))[:, :2].astype(np.float32)
    own = in_pixels[chosen.repeat(2, 0).repeat(2, 1)]
    rows, columns = np.indices((side, side, 1), np.float32)[:2]
    x, y = np.moveaxis(own[..., 0] * columns + own[..., 1] * rows + own[..., 2], 2, 0)
    return cv2.remap(query, x, y, cv2.INTER_LINEAR)
