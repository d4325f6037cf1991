"""A crop as the networks see it: a square of ink, whatever the paper, colour and exposure.

Channel 0 shows all ink. Channel 1 shows what is not of the die's colour: black print, or a pen of
another hue. So a black die is in both.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from runtime.imaging.jit import kernel
from runtime.imaging.shrink import halve, shrink

SIDE = 256
FAINTEST_INK = 28  # Darkness out of 255. Stretching anything paler would only amplify paper.
DARK_COLOUR = (
    0.3  # A colour of which the paper reflects less than this share of its brightest shows only noise.
)
GRID = 12  # cells a side, in which the paper's shading is measured
HUE_TOLERANCE = 0.2  # The hue of one ink strays by this share of its chroma.


@dataclass(frozen=True)
class InkImage:
    full: np.ndarray  # a square of two channels, uint8
    small: np.ndarray  # the same at half size
    to_source: np.ndarray  # from the ink image as a square from -1 to 1, to the crop's pixels
    contrast: float  # how dark the typical ink is against its paper, from 0 to 1
    blank: bool


def make_ink_image(crop: np.ndarray, side: int = SIDE) -> InkImage:
    """Centre a BGR or gray crop on an ink image."""
    scale = side / max(crop.shape[:2])
    height, width = max(1, round(crop.shape[0] * scale)), max(1, round(crop.shape[1] * scale))
    left, top = (side - width) // 2, (side - height) // 2
    ink, small, contrast, mean = _inked(shrink(crop, width, height), side, left, top)
    step_x, step_y = crop.shape[1] / width, crop.shape[0] / height
    to_source = np.array(
        [
            [step_x * side / 2, 0, (side / 2 - left) * step_x - 0.5],
            [0, step_y * side / 2, (side / 2 - top) * step_y - 0.5],
            [0, 0, 1],
        ]
    )
    return InkImage(ink, small, to_source, contrast, contrast < 0.065 or mean < 0.2)


def spread_of(ink: np.ndarray) -> tuple[float, float, np.ndarray]:
    """Of one channel: its standard deviation across and along its longer axis, in pixels, and that axis."""
    moments = cv2.moments(np.ascontiguousarray(ink))
    squares, axes = np.linalg.eigh([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    across, along = np.sqrt(squares.clip(0) / (moments["m00"] + 1)).tolist()
    return across, along, axes[:, 1]


def stacked(inks: Sequence[np.ndarray]) -> np.ndarray:
    """As a network's batch. A lone one is not copied."""
    return inks[0][None] if len(inks) == 1 else np.array(inks)


@kernel
def _inked(
    colours: np.ndarray, side: int, left: int, top: int
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The ink at both sizes, its contrast, and the mean of channel 0."""
    ink = np.zeros((side, side, 2), np.uint8)
    contrast = _extract(colours, ink, left, top, np.bool_(True))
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
            sums = tally[np.uint32(start < x <= end), (a + 2 * b + c) >> 2]
            sums[0], sums[1], sums[2], sums[3] = sums[0] + 1, sums[1] + a, sums[2] + b, sums[3] + c
    everywhere, central = tally[0] + tally[1], tally[1]
    whole, middle = _quantile(everywhere[:, 0], 0.95), _quantile(central[:, 0], 0.85)
    # The middle is safe from the white corners of a turned scan, but it may be a solid logo.
    safe = central[middle, 0] > 0 and middle > 0.4 * whole and _quantile(central[:, 0], 0.02) < 0.85 * middle
    sums = central[middle] if safe else everywhere[whole]
    return np.maximum(sums[1:] / sums[0], 1.0)


@kernel
def _without_dark_colours(colours: np.ndarray, paper: np.ndarray) -> np.ndarray:
    """Yellow paper reflects no blue, inked or not. Such a colour takes the values of the next brighter one."""
    order, usable = np.argsort(paper), colours
    for rank in (1, 0):
        dark, brighter = order[rank], order[rank + 1]
        if paper[dark] < DARK_COLOUR * paper[order[2]]:
            usable, paper[dark] = usable.copy(), paper[brighter]
            for y in range(len(usable)):
                for x in range(usable.shape[1]):
                    usable[y, x, dark] = usable[y, x, brighter]
    return usable


@kernel
def _shading(colours: np.ndarray, paper: np.ndarray) -> tuple[float, float]:
    """By what share the paper brightens per pixel, across and down."""
    height, width, channels = colours.shape
    brightest = np.zeros((GRID, GRID), np.int32)
    for y in range(0, height, 4):
        row, cells = colours[y], brightest[y * GRID // height]
        for x in range(0, width, 4):
            cell = x * GRID // width
            cells[cell] = max(cells[cell], row[x, 0] + 2 * row[x, channels // 2] + row[x, channels - 1])
    # Medians of the steps between far cells, which solid ink and white corners cannot move.
    steps = np.empty((2, GRID * GRID // 2))
    for place in range(GRID * GRID // 2):
        line, start = divmod(place, GRID // 2)
        steps[0, place] = brightest[line, start + GRID // 2] - brightest[line, start]
        steps[1, place] = brightest[start + GRID // 2, line] - brightest[start, line]
    white = paper[0] + 2 * paper[1] + paper[2]
    across, down = _middle(steps[0]) / white, _middle(steps[1]) / white
    if abs(across) + abs(down) > 0.3:  # Light does not fall off so fast: that is ink.
        return 0.0, 0.0
    return 2 * across / width, 2 * down / height


@kernel
def _middle(values: np.ndarray) -> float:
    for value in values:
        below = above = 0
        for other in values:
            below, above = below + (other < value), above + (other > value)
        if 2 * max(below, above) <= len(values):
            return float(value)
    return 0.0


@kernel
def _hue(colours: np.ndarray, gains: np.ndarray) -> tuple[np.float32, np.float32]:
    """The direction, in the plane of `_chroma`, in which most of the coloured ink lies."""
    height, width, channels = colours.shape
    hue_x = hue_y = np.float32(0)
    for attempt in range(2 if channels == 3 else 0):  # The second leaves out other inks.
        sum_x = sum_y = np.float32(0)
        for y in range(attempt, height, 6):
            row = colours[y].reshape(-1)
            for x in range(width):
                p, q = _chroma(gains[0] * row[3 * x], gains[1] * row[3 * x + 1], gains[2] * row[3 * x + 2])
                size = np.sqrt(p * p + q * q)
                kept = (size > np.float32(12)) & (
                    (attempt == 0) | (p * hue_x + q * hue_y > np.float32(0.6) * size)
                )
                sum_x, sum_y = sum_x + p * np.float32(kept), sum_y + q * np.float32(kept)
        length = np.sqrt(sum_x * sum_x + sum_y * sum_y) + np.float32(1e-3)
        hue_x, hue_y = sum_x / length, sum_y / length
    return hue_x, hue_y


@kernel
def _chroma(blue: np.float32, green: np.float32, red: np.float32) -> tuple[np.float32, np.float32]:
    return (red - green) * np.float32(0.866), blue - (red + green) * np.float32(0.5)


@kernel
def _darkness(
    row: np.ndarray,
    gains: np.ndarray,
    light: tuple[np.float32, np.float32],
    hue: tuple[np.float32, np.float32],
    every: np.ndarray,
    other: np.ndarray,
) -> None:
    """Of all ink, and of ink that is not of `hue`. `row` is flat, which lets the loops vectorize.

    `light` is a further gain at the row's start, and its step per pixel.
    """
    a, b, c, white, zero = gains[0], gains[1], gains[2], np.float32(254.5), np.float32(0)
    if len(row) == len(every):
        for x in range(len(every)):
            every[x] = other[x] = max(
                zero, white - a * (light[0] + light[1] * np.float32(x)) * np.float32(row[x])
            )
        return
    (hue_x, hue_y), (start, step) = hue, light
    has_hue = np.float32(hue_x != 0 or hue_y != 0)
    for x in range(len(every)):
        gain = start + step * np.float32(np.int32(x))
        blue, green, red = (
            a * gain * np.float32(row[3 * x]),
            b * gain * np.float32(row[3 * x + 1]),
            c * gain * np.float32(row[3 * x + 2]),
        )
        p, q = _chroma(blue, green, red)
        along, across = p * hue_x + q * hue_y, abs(p * hue_y - q * hue_x)
        stray = max(zero, across - min(along, along * np.float32(HUE_TOLERANCE))) * has_hue
        every[x] = darkest = max(zero, white - min(blue, green, red))
        other[x] = min(darkest, max(zero, white - max(blue, green, red)) + stray)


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
    """Write a page's ink into `ink` at an offset. Channel 1 is black alone, since its dies have any colour."""
    return _extract(colours, ink, left, top, np.bool_(False))


@kernel
def _extract(colours: np.ndarray, ink: np.ndarray, left: int, top: int, one_die: np.bool_) -> float:
    """Returns the contrast."""
    height, width, channels = colours.shape
    paper = _paper_colour(colours)
    colours = _without_dark_colours(colours, paper)
    rows, gains = colours.reshape(height, width * channels), (255 / paper).astype(np.float32)
    every, other = np.empty(width, np.float32), np.empty(width, np.float32)
    hue = _hue(colours, gains) if one_die else (np.float32(0), np.float32(0))
    across, down = _shading(colours, paper) if one_die else (0.0, 0.0)
    # The paper's colour was taken towards its brighter side.
    corner = 1 + (across * width + down * height) / 2 + 0.2 * (abs(across) * width + abs(down) * height)
    # The median by mass follows the seal's ink, where a maximum would follow the print over it.
    counts = np.zeros(256, np.int64)
    for y in range(0, height, 3):
        _darkness(rows[y], gains, (np.float32(corner - down * y), np.float32(-across)), hue, every, other)
        for x in range(0, width, 2):
            counts[np.uint8(every[np.uint32(x)] + np.float32(0.5))] += 1
    typical = _quantile(counts * np.maximum(np.arange(256) - 10, 0), 0.45)
    gain = np.float32(1.2 / max(typical, FAINTEST_INK))
    for y in range(height):
        _darkness(rows[y], gains, (np.float32(corner - down * y), np.float32(-across)), hue, every, other)
        target = ink[top + y].reshape(-1)[2 * left :]
        for x in range(width):
            target[2 * x], target[2 * x + 1] = _squash(every[x] * gain), _squash(other[x] * gain)
    return typical / 255 if paper.max() > 20 else 0.0  # All black shows nothing either.
