"""What the verifier says of each 8 x 8 cell of a pair, and its sums over the seal."""

import math
from typing import NamedTuple

import numpy as np

from runtime.imaging.jit import kernel
from runtime.register.cells import CELL

BARE = 40  # No ink in an empty cell is darker than this.
INKED = 20  # the mean ink of a cell that has strokes


class Maps(NamedTuple):
    """Logits."""

    replaced: np.ndarray  # The dies have other strokes here.
    inked: np.ndarray  # A die has ink here.
    shown: np.ndarray  # Both impressions show it.
    added: np.ndarray  # One die has lettering or an emblem here, and the other nothing.
    reworded: np.ndarray  # As chances, these add up to the number of characters that differ.

    @property
    def suspicion(self) -> np.ndarray:
        return np.asarray(np.maximum(self.replaced, self.added))


@kernel
def _chances(logits: np.ndarray) -> np.ndarray:
    """The sigmoid, within 0.001. Its exponential is a repeated square, which vectorizes."""
    chances, flat = np.empty(logits.size, np.float32), logits.ravel()
    for place in range(len(flat)):
        x = min(max(flat[place], np.float32(-20)), np.float32(20)) * np.float32(-1 / 32)
        power = np.float32(1) + x + x * x * np.float32(0.5)
        for _ in range(5):
            power *= power
        chances[place] = np.float32(1) / (np.float32(1) + power)
    return chances.reshape(logits.shape)


@kernel
def _cell_inks(ink: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The darkest and the mean ink of each of count x count cells."""
    side = len(ink) // count
    darkest, means = np.empty((count, count), np.uint8), np.empty((count, count), np.float32)
    for row in range(count):
        most, sums = np.zeros(len(ink), np.uint8), np.zeros(len(ink), np.uint16)
        for y in range(row * side, (row + 1) * side):
            line = ink[y]
            for x in range(len(line)):
                most[x], sums[x] = max(most[x], line[x]), sums[x] + line[x]
        for column in range(count):
            peak = total = 0
            for x in range(column * side, (column + 1) * side):
                peak, total = max(peak, most[x]), total + sums[x]
            darkest[row, column], means[row, column] = peak, total / side**2
    return darkest, means


@kernel
def sums(
    logits: np.ndarray, query: np.ndarray, template: np.ndarray, corners: np.ndarray, hessians: np.ndarray
) -> tuple[float, float, float]:
    """The share of the seal that both show, and how many characters and cells differ.

    Many seals share a frame, so the share counts cells by their lettering: much where strokes run every
    way, and little along rims and rules. `corners` and `hessians` are the template's cells.
    """
    lettering = np.zeros((len(template) // CELL, len(template) // CELL))
    for cell in range(len(corners)):
        xx, xy, yy = hessians[cell]
        weakest = (xx + yy) / 2 - math.sqrt((xx - yy) ** 2 / 4 + xy * xy)
        lettering[corners[cell, 1] // CELL, corners[cell, 0] // CELL] = weakest
    lettering += 0.05 * lettering.max() + 1e-6
    count = logits.shape[1]
    side = len(template) // count
    chances, darkest, template_means = (
        _chances(logits),
        _cell_inks(query, count)[0],
        _cell_inks(template, count)[1],
    )
    whole, seen, characters, differing = 1e-9, 0.0, 0.0, 0.0
    for row in range(count):
        for column in range(count):
            top, left = row * side, column * side
            weight = lettering[(top + side // 2) // CELL, (left + side // 2) // CELL]
            inked = chances[1, row, column]
            if darkest[row, column] >= BARE:
                seen += weight * inked * chances[2, row, column]
            elif (2 * row + 1 - count) ** 2 + (2 * column + 1 - count) ** 2 < count**2:
                # Where the impression is bare, the network half takes the template's ink for overprint.
                inked = max(inked, 0.7 * (template_means[row, column] > INKED))
            whole += weight * inked
            characters += chances[4, row, column]
            differing += max(chances[0, row, column], chances[3, row, column])
    return seen / whole, characters, differing
