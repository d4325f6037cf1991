"""The box classifier's close look at one box."""

import cv2
import numpy as np

from runtime.detect.config import DetectionConfig
from runtime.detect.light import flatten
from runtime.imaging.ink import extract_ink
from runtime.imaging.shrink import shrink

TILE = (80, 192)


def tile_of(pixels: np.ndarray, box: np.ndarray, sheet_scale: float, config: DetectionConfig) -> np.ndarray:
    """The ink in the middle of a box, as enlarged as its thickness allows. A tall box lies transposed."""
    (height, width), (left, top, right, bottom) = TILE, box.tolist()
    tall = bottom - top > 1.3 * (right - left)
    thickness = max(1, right - left if tall else bottom - top)
    scale = min(config.tile_zoom * sheet_scale, height / (1.15 * thickness))
    ink = np.zeros((width, height, 2) if tall else (height, width, 2), np.uint8)
    down, y, rows = _span((top + bottom) / 2, ink.shape[0], scale, pixels.shape[0])
    across, x, columns = _span((left + right) / 2, ink.shape[1], scale, pixels.shape[1])
    colours = shrink(pixels[down, across], columns, rows)
    extract_ink(flatten(colours, config.widest_ink) if config.flatten_light else colours, ink, x, y)
    return cv2.transpose(ink) if tall else ink


def _span(middle: float, length: int, scale: float, limit: int) -> tuple[slice, int, int]:
    """Along one axis of a tile: the page's pixels that it shows, and their place and length on the tile."""
    corner = middle - length / 2 / scale
    low = min(max(round(corner), 0), limit - 1)
    high = min(max(round(corner + length / scale), low + 1), limit)
    offset = min(max(round((low - corner) * scale), 0), length - 1)
    return slice(low, high), offset, min(max(round((high - low) * scale), 1), length - offset)
