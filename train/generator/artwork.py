"""Artwork is a list of glyphs and shapes inside the unit circle (y down). Cutting it gives a die."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from runtime.imaging.geometry import similarity
from train.generator import fonts

DIE_SIDE = 512
PIXELS_PER_UNIT = 220


@dataclass(frozen=True)
class Glyph:
    font: str
    character: str
    x: float
    y: float
    width: float  # of the em
    height: float
    degrees: float = 0
    bold: float = 0  # outline added to the strokes, in ems
    cut_out: bool = False


@dataclass(frozen=True)
class Shape:
    outlines: tuple[np.ndarray, ...]
    stroke: float = 0  # 0 fills the shape
    closed: bool = True
    cut_out: bool = False


Artwork = list[Glyph | Shape]


@dataclass(frozen=True)
class Die:
    face: np.ndarray  # DIE_SIDE x DIE_SIDE, 255 where it carries ink

    @cached_property
    def hull(self) -> np.ndarray:
        contours, _ = cv2.findContours(self.face // 128, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        points = np.concatenate(contours) if contours else np.array([[[0, 0]], [[9, 9]]], np.int32)
        return cv2.convexHull(points)[:, 0]

    @cached_property
    def circle(self) -> np.ndarray:
        """From the unit circle to the smallest circle around the face: what the locator finds."""
        (x, y), radius = cv2.minEnclosingCircle(self.hull)
        return similarity(radius, 0, x, y)


def cut(artwork: Artwork) -> Die:
    face = np.zeros((DIE_SIDE, DIE_SIDE), np.uint8)
    draw(artwork, face, PIXELS_PER_UNIT)
    return Die(face)


def draw(artwork: Artwork, image: np.ndarray, scale: float) -> None:
    """Draw with the origin in the middle of `image`, at `scale` pixels to the unit."""
    middle = (np.array(image.shape[::-1]) - 1) / 2
    for part in artwork:
        if isinstance(part, Glyph):
            _draw_glyph(part, image, scale, middle[0] + part.x * scale, middle[1] + part.y * scale)
            continue
        points = [((outline * scale + middle) * 16).astype(np.int32) for outline in part.outlines]
        colour = 0 if part.cut_out else 255
        if part.stroke:
            thickness = max(1, round(part.stroke * scale))
            cv2.polylines(image, points, part.closed, colour, thickness, cv2.LINE_AA, 4)
        else:
            cv2.fillPoly(image, points, colour, cv2.LINE_AA, 4)


def _draw_glyph(glyph: Glyph, image: np.ndarray, scale: float, x: float, y: float) -> None:
    em = max(glyph.width, glyph.height) * scale
    pixels = next((size for size in (20, 32, 56, 110) if size >= em * 0.9), 240)
    bitmap, middle_x, middle_y = fonts.bitmap(glyph.font, glyph.character, pixels, round(glyph.bold * pixels))
    cos, sin = math.cos(math.radians(glyph.degrees)), math.sin(math.radians(glyph.degrees))
    across, down = glyph.width * scale / pixels, glyph.height * scale / pixels
    reach = int(em * 0.85) + 2
    left, top = max(0, int(x) - reach), max(0, int(y) - reach)
    window = image[top : max(0, int(y) + reach), left : max(0, int(x) + reach)]
    if not window.size:
        return
    a, b, c, d = cos * across, sin * down, -sin * across, cos * down
    placing = np.array(
        [[a, b, x - left - a * middle_x - b * middle_y], [c, d, y - top - c * middle_x - d * middle_y]]
    )
    placed = cv2.warpAffine(bitmap, placing, window.shape[::-1])
    if glyph.cut_out:
        np.minimum(window, 255 - placed, out=window)
    else:
        np.maximum(window, placed, out=window)
