"""A crop as the networks see it: a square of ink, whatever the paper, colour and exposure.

Channel 0 is the darkness of the darkest colour, so it shows all ink. Channel 1 is that of the
lightest colour, so it shows black print but little of a red or blue seal.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runtime.imaging.jit import kernel
from runtime.imaging.shrink import halve, shrink

SIDE = 256
FAINTEST_INK = 28  # Darkness out of 255. Stretching anything paler would only amplify paper.


@dataclass(frozen=True)
class InkImage:
    full: np.ndarray  # SIDE x SIDE x 2, uint8
    small: np.ndarray  # the same at half size
    to_source: np.ndarray  # from the canvas as a square from -1 to 1, to the crop's pixels
    contrast: float  # how dark the typical ink is against its paper, from 0 to 1
    blank: bool


def make_ink_image(crop: np.ndarray) -> InkImage:
    """Centre a BGR or gray crop on a canvas."""
    scale = SIDE / max(crop.shape[:2])
    height, width = max(1, round(crop.shape[0] * scale)), max(1, round(crop.shape[1] * scale))
    left, top = (SIDE - width) // 2, (SIDE - height) // 2
    ink, small, contrast, mean = _inked(shrink(crop, width, height), left, top)
    step_x, step_y = crop.shape[1] / width, crop.shape[0] / height
    to_source = np.array(
        [
            [step_x * SIDE / 2, 0, (SIDE / 2 - left) * step_x - 0.5],
            [0, step_y * SIDE / 2, (SIDE / 2 - top) * step_y - 0.5],
            [0, 0, 1],
        ]
    )
    return InkImage(ink, small, to_source, contrast, contrast < 0.065 or mean < 0.2)


def stacked(inks: Sequence[np.ndarray]) -> np.ndarray:
    """As a network's batch. A lone one is not copied."""
    return inks[0][None] if len(inks) == 1 else np.array(inks)


@kernel
def _inked(colours: np.ndarray, left: int, top: int) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The ink at both sizes, its contrast, and the mean of channel 0."""
    ink = np.zeros((SIDE, SIDE, 2), np.uint8)
    contrast = extract_ink(colours, ink, left, top)
    small = halve(ink)
    return ink, small, contrast, dark(small).sum() / len(small) ** 2


@kernel
def dark(ink: np.ndarray) -> np.ndarray:
    """Channel 0 alone."""
    flat, levels = ink.reshape(-1), np.empty(ink.size // 2, np.uint8)
    for place in range(len(levels)):
        levels[place] = flat[2 * place]
    return levels.reshape(ink.shape[:2])


@kernel
def _quantile(histogram: np.ndarray, share: float) -> int:
    wanted, total = share * histogram.sum(), 0
    for level in range(256):
        total += histogram[level]
        if total >= wanted:
            return level
    return 255


@kernel
def _paper_colour(colours: np.ndarray) -> np.ndarray:
    height, width, channels = colours.shape
    second, third = channels // 2, channels - 1
    tally = np.zeros((2, 256, 4), np.uint32)  # outside the middle and in it; by level; count and colour
    for y in range(0, height, 3):
        row, reach = colours[y], math.sqrt(max(0.0, 0.5 - (2 * y / height - 1) ** 2)) * width / 2
        start, end = int(width / 2 - reach), int(width / 2 + reach)
        for x in range(0, width, 3):
            a, b, c = row[np.uint32(x), 0], row[np.uint32(x), second], row[np.uint32(x), third]
            sums = tally[np.uint32(start < x <= end), min(a, b, c)]
            sums[0], sums[1], sums[2], sums[3] = sums[0] + 1, sums[1] + a, sums[2] + b, sums[3] + c
    everywhere, central = tally[0] + tally[1], tally[1]
    whole, middle = _quantile(everywhere[:, 0], 0.95), _quantile(central[:, 0], 0.85)
    # The middle is safe from the white corners of a turned scan, but it may be a solid logo.
    safe = central[middle, 0] > 0 and middle > 0.4 * whole and _quantile(central[:, 0], 0.02) < 0.85 * middle
    sums = central[middle] if safe else everywhere[whole]
    return np.maximum(sums[1:] / sums[0], 1.0)


@kernel
def _darkness(row: np.ndarray, gains: np.ndarray, most: np.ndarray, least: np.ndarray) -> None:
    """Of each pixel's darkest and lightest colour. `row` is flat, which lets the loops vectorize."""
    a, b, c, white, zero = gains[0], gains[1], gains[2], np.float32(254.5), np.float32(0)
    if len(row) == len(most):
        for x in range(len(most)):
            most[x] = least[x] = max(zero, white - a * np.float32(row[x]))
        return
    for x in range(len(most)):
        blue, green, red = (
            a * np.float32(row[3 * x]),
            b * np.float32(row[3 * x + 1]),
            c * np.float32(row[3 * x + 2]),
        )
        most[x], least[x] = max(zero, white - min(blue, green, red)), max(zero, white - max(blue, green, red))


@kernel
def _squash(level: np.float32) -> np.int32:
    """255 tanh(level), by a Pade approximant, which vectorizes where a table would not."""
    level = min(level, np.float32(3.3))
    square = level * level
    above = (square + np.float32(105)) * square + np.float32(945)
    below = (np.float32(15) * square + np.float32(420)) * square + np.float32(945)
    return np.int32(np.float32(255) * level * above / below)


@kernel
def extract_ink(colours: np.ndarray, ink: np.ndarray, left: int, top: int) -> float:
    """Write the two ink channels of `colours` into `ink` at an offset. Returns the contrast."""
    height, width, channels = colours.shape
    paper, rows = _paper_colour(colours), colours.reshape(height, width * channels)
    gains, most, least = (
        (255 / paper).astype(np.float32),
        np.empty(width, np.float32),
        np.empty(width, np.float32),
    )
    # The median by mass follows the seal's ink, where a maximum would follow the print over it.
    counts = np.zeros(256, np.int64)
    for y in range(0, height, 3):
        _darkness(rows[y], gains, most, least)
        for x in range(0, width, 2):
            counts[np.uint8(most[np.uint32(x)] + np.float32(0.5))] += 1
    typical = _quantile(counts * np.maximum(np.arange(256) - 10, 0), 0.45)
    gain = np.float32(1.2 / max(typical, FAINTEST_INK))
    for y in range(height):
        _darkness(rows[y], gains, most, least)
        target = ink[top + y].reshape(-1)[2 * left :]
        for x in range(width):
            target[2 * x], target[2 * x + 1] = _squash(most[x] * gain), _squash(least[x] * gain)
    return typical / 255 if paper.max() > 20 else 0.0  # All black shows nothing either.
