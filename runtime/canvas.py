"""A crop as the networks see it: a square of ink, whatever the paper, colour and exposure.

Channel 0 is the darkness of the darkest colour, so it shows all ink. Channel 1 is that of the
lightest colour, so it shows black print but little of a red or blue seal.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from runtime.geometry import unit_to_pixels
from runtime.jit import kernel
from runtime.shrink import halve, shrink

SIDE = 256
FAINTEST_INK = 28  # Darkness out of 255. Stretching anything paler would only amplify paper.


@dataclass(frozen=True)
class Canvas:
    ink: np.ndarray  # SIDE x SIDE x 2, uint8
    to_source: np.ndarray  # from the canvas as a square from -1 to 1, to the crop's pixels
    contrast: float  # how dark the typical ink is against its paper, from 0 to 1

    @cached_property
    def small(self) -> np.ndarray:
        return halve(self.ink)

    @property
    def blank(self) -> bool:
        return self.contrast < 0.065 or cv2.mean(self.small)[0] < 0.2


def make_canvas(crop: np.ndarray) -> Canvas:
    """Centre a BGR or gray crop on a canvas."""
    scale = SIDE / max(crop.shape[:2])
    height, width = (max(1, round(length * scale)) for length in crop.shape[:2])
    colours = shrink(crop, width, height)
    left, top = (SIDE - width) // 2, (SIDE - height) // 2
    ink = np.zeros((SIDE, SIDE, 2), np.uint8)
    contrast = extract_ink(colours, ink, left, top)
    step_x, step_y = crop.shape[1] / width, crop.shape[0] / height
    to_source = np.array(
        [
            [step_x, 0, (0.5 - left) * step_x - 0.5],
            [0, step_y, (0.5 - top) * step_y - 0.5],
            [0, 0, 1],
        ]
    )
    return Canvas(ink, to_source @ unit_to_pixels(SIDE), contrast)


@kernel
def _quantile(histogram: np.ndarray, share: float) -> int:
    wanted, total = share * histogram.sum(), 0.0
    for level in range(256):
        total += histogram[level]
        if total >= wanted:
            return level
    return 255


@kernel
def _paper_colour(colours: np.ndarray) -> np.ndarray:
    height, width, channels = colours.shape
    counts = np.zeros((2, 256))  # the whole crop, and its middle
    sums = np.zeros((2, 256, channels))
    for y in range(0, height, 3):
        for x in range(0, width, 3):
            level = min(colours[y, x, 0], colours[y, x, channels // 2], colours[y, x, channels - 1])
            central = (2 * x / width - 1) ** 2 + (2 * y / height - 1) ** 2 < 0.5
            for region in range(2 if central else 1):
                counts[region, level] += 1
                for channel in range(channels):
                    sums[region, level, channel] += colours[y, x, channel]
    whole, middle = _quantile(counts[0], 0.95), _quantile(counts[1], 0.85)
    # The middle is safe from the white corners of a turned scan, but it may be a solid logo.
    if counts[1].sum() > 0 and middle > 0.4 * whole and _quantile(counts[1], 0.02) < 0.85 * middle:
        return np.maximum(sums[1, middle] / counts[1, middle], 1.0)
    return np.maximum(sums[0, whole] / counts[0, whole], 1.0)


@kernel
def extract_ink(colours: np.ndarray, ink: np.ndarray, left: int, top: int) -> float:
    """Write the two ink channels of `colours` into `ink` at an offset. Returns the contrast."""
    height, width, channels = colours.shape
    paper = _paper_colour(colours)
    second, third = channels // 2, channels - 1
    darkness = np.empty((channels, 256), np.uint8)
    for channel in range(channels):
        for level in range(256):
            darkness[channel, level] = max(0.0, 255 * (1 - level / paper[channel]))

    # The median by mass follows the seal's ink, where a maximum would follow the print over it.
    mass = np.zeros(256)
    for y in range(0, height, 2):
        for x in range(0, width, 2):
            dark = max(
                darkness[0, colours[y, x, 0]],
                darkness[second, colours[y, x, second]],
                darkness[third, colours[y, x, third]],
            )
            mass[dark] += max(0, np.int64(dark) - 10)
    typical = _quantile(mass, 0.45)
    stretch = 1.2 / max(typical, FAINTEST_INK)
    for channel in range(channels):
        for level in range(256):
            darkness[channel, level] = 255 * math.tanh(darkness[channel, level] * stretch)

    for y in range(height):
        source, target = colours[y], ink[top + y, left:]
        for x in range(width):
            a = darkness[0, source[x, 0]]
            b = darkness[second, source[x, second]]
            c = darkness[third, source[x, third]]
            target[x, 0] = max(a, b, c)
            target[x, 1] = min(a, b, c)
    return typical / 255 if paper.max() > 20 else 0.0  # All black shows nothing either.
