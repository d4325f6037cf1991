"""An image as the detector's sheets, at scales between which a seal of any size is in its range.

The first sheet holds the whole image, and below it a thumbnail, on which a seal that fills the image is small
enough to be seen. An image that is too long or too large for that, or whose page takes only a part of
it, is also cut into sheets at finer scales.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from runtime.detect.config import DetectionConfig
from runtime.detect.light import flatten, has_surroundings
from runtime.imaging.ink import extract_ink
from runtime.imaging.shrink import shrink

STRIDE = 16  # pixels of a sheet to one of the detector's cells
SHEET = (768, 448)
OVERVIEW_HEIGHT = 640  # A4 at 54 dpi
THUMBNAIL = 0.25  # of the overview
SWAPPED = [1, 0, 3, 2]  # a box's edges, transposed


@dataclass(frozen=True)
class View:
    """A part of the image, drawn on a sheet."""

    origin: tuple[float, float]  # the image's pixel at its top left
    scale: float
    transposed: bool
    place: tuple[int, int, int, int]  # its box on the sheet
    is_thumbnail: bool = False
    is_zoom: bool = False  # of a photo, in which print has a slant and a blur that pass for a stamp's

    def on_image(self, boxes: np.ndarray) -> np.ndarray:
        boxes = boxes[:, :4] - self.place[:2] * 2
        return np.asarray((boxes[:, SWAPPED] if self.transposed else boxes) / self.scale + self.origin * 2)

    def on_sheet(self, boxes: np.ndarray) -> np.ndarray:
        boxes = (boxes - self.origin * 2) * self.scale
        return np.asarray((boxes[:, SWAPPED] if self.transposed else boxes) + self.place[:2] * 2)


@dataclass(frozen=True)
class Sheet:
    ink: np.ndarray
    views: tuple[View, ...]


def sheets_of(pixels: np.ndarray, dpi: float | None, config: DetectionConfig) -> Iterator[Sheet]:
    """The finest scale first. Each is reduced from the one before, so the image is read only once."""
    colours, scales, whole = pixels, _finer_scales(pixels.shape, dpi, config), _overview_scale(pixels.shape)
    may_zoom = config.finer_scales and not (scales or dpi) and whole * config.least_step <= 1
    is_zoom = may_zoom and has_surroundings(pixels, config.most_shading)
    for scale in [min(1, whole * config.photo_zoom)] if is_zoom else scales:
        colours = _reduced(colours, pixels.shape, scale)
        yield from _cut_up(_lit(colours, config), scale, config.overlap, is_zoom)
    yield overview(colours, config, pixels.shape)


def overview(colours: np.ndarray, config: DetectionConfig, shape: tuple[int, ...] | None = None) -> Sheet:
    """The whole image and its thumbnail. `shape` is the image's, if `colours` is already reduced."""
    shape = shape or colours.shape
    ink, scale = np.zeros((*SHEET, 2), np.uint8), _overview_scale(shape)
    colours = _lit(_reduced(colours, shape, scale), config)
    views = [View((0, 0), scale, wide := shape[1] > shape[0], _draw(colours, ink, wide, 0, 0))]
    if config.thumbnail:
        small = _reduced(colours, shape, scale * THUMBNAIL)
        place = _draw(small, ink, not wide, (SHEET[1] - max(small.shape[:2])) // 2, OVERVIEW_HEIGHT + STRIDE)
        views.append(View((0, 0), scale * THUMBNAIL, not wide, place, is_thumbnail=True))
    return Sheet(ink, tuple(views))


def _overview_scale(shape: tuple[int, ...]) -> float:
    return min(1, OVERVIEW_HEIGHT / max(shape[:2]), SHEET[1] / min(shape[:2]))


def _finer_scales(shape: tuple[int, ...], dpi: float | None, config: DetectionConfig) -> list[float]:
    whole, breadth = _overview_scale(shape), min(shape[:2])
    needed = config.enough_dpi / dpi if dpi else 1 / config.most_reduction
    # A long image gets the scale of a page of its breadth, unless it is as narrow as a line of text.
    finest = max(needed, min(1, SHEET[1] / breadth) if breadth > config.overlap else 0)
    if not config.finer_scales or finest < config.least_step * whole:
        return []
    count = math.ceil(math.log(finest / whole, config.scale_step))
    return [whole * (finest / whole) ** (step / count) for step in range(count, 0, -1)]


def _reduced(colours: np.ndarray, shape: tuple[int, ...], scale: float) -> np.ndarray:
    return shrink(colours, max(1, round(shape[1] * scale)), max(1, round(shape[0] * scale)))


def _lit(colours: np.ndarray, config: DetectionConfig) -> np.ndarray:
    return flatten(colours, config.widest_ink) if config.flatten_light else colours


def _cut_up(colours: np.ndarray, scale: float, overlap: int, is_zoom: bool) -> Iterator[Sheet]:
    wide = colours.shape[1] > colours.shape[0]
    height, width = SHEET[::-1] if wide else SHEET
    for top, left in product(
        _starts(len(colours), height, overlap), _starts(colours.shape[1], width, overlap)
    ):
        ink = np.zeros((*SHEET, 2), np.uint8)
        part = np.ascontiguousarray(colours[top : top + height, left : left + width])
        place = _draw(part, ink, wide, 0, 0)
        yield Sheet(ink, (View((left / scale, top / scale), scale, wide, place, is_zoom=is_zoom),))


def _starts(length: int, side: int, overlap: int) -> list[int]:
    gaps = math.ceil(max(0, length - side) / (side - overlap))
    return [0] + [round((length - side) * gap / gaps) for gap in range(1, gaps + 1)]


def _draw(
    colours: np.ndarray, sheet: np.ndarray, transposed: bool, left: int, top: int
) -> tuple[int, int, int, int]:
    height, width = colours.shape[1::-1] if transposed else colours.shape[:2]
    if transposed:
        ink = np.empty((width, height, 2), np.uint8)
        extract_ink(colours, ink, 0, 0)
        sheet[top : top + height, left : left + width] = cv2.transpose(ink)
    else:
        extract_ink(colours, sheet, left, top)
    return left, top, left + width, top + height
