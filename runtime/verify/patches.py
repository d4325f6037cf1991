"""The places where a pair may differ, cut out for the patch verifier to look at closely."""

import math

import numpy as np

from runtime.imaging.jit import kernel
from runtime.imaging.warp import in_pixels, warp

WINDOW = 24  # pixels of the template, over which strokes are measured
FINEST_STEP, COARSEST_STEP = 0.8, 1.8  # pixels of the template to one of a patch
STROKE = 4.4  # Broad strokes are reduced to this many pixels, so that more of their shape shows.
PAPER = 40  # Ink no darker than this is the paper's.


@kernel
def stroke_width(ink: np.ndarray, left: int, top: int, side: int) -> float:
    """In a square, which must not touch the right or the lower edge."""
    area = outline = np.float32(0)
    for row in range(top, top + side):
        ours, below = ink[row, left:], ink[row + 1, left:]
        for column in range(side):
            level = np.float32(ours[column])
            across, down = np.float32(ours[column + 1]) - level, np.float32(below[column]) - level
            area += max(level - np.float32(PAPER), np.float32(0))
            outline += np.sqrt(across * across + down * down)
    return float(2.4 * area / (outline + 100))


@kernel
def suspects(differs: np.ndarray, template: np.ndarray, most: int, least: float) -> np.ndarray:
    """The peaks of the verifier's logits, highest first: rows of x, y and step on the template, and logit."""
    cells = len(differs)
    cell, open_cells = len(template) / cells, differs.copy()
    patches = np.empty((most, 4))
    for found in range(most):
        row, column = divmod(int(np.argmax(open_cells)), cells)
        peak = open_cells[row, column]
        if peak < least:
            return patches[:found]
        x = y = total = 0.0
        for near_row in range(max(0, row - 1), min(cells, row + 2)):
            for near_column in range(max(0, column - 1), min(cells, column + 2)):
                weight = math.exp((open_cells[near_row, near_column] - peak) / 2)
                x, y, total = x + weight * near_column, y + weight * near_row, total + weight
                open_cells[near_row, near_column] = -99
        x, y = (x / total + 0.5) * cell - 0.5, (y / total + 0.5) * cell - 0.5
        left = min(max(int(x) - WINDOW // 2, 0), len(template) - WINDOW - 1)
        top = min(max(int(y) - WINDOW // 2, 0), len(template) - WINDOW - 1)
        step = min(max(stroke_width(template, left, top, WINDOW) / STROKE, FINEST_STEP), COARSEST_STEP)
        patches[found] = x, y, step, np.float64(peak)
    return patches


@kernel
def cut_patches(ink: np.ndarray, from_template: np.ndarray, patches: np.ndarray, side: int) -> np.ndarray:
    """A square of ink around each patch. `from_template` leads from pixels to pixels."""
    squares, to_ink = np.empty((len(patches), side, side, 2), np.uint8), np.empty((3, 3))
    for patch in range(len(patches)):
        x, y, step, _ = patches[patch]
        left, top = x - step * (side - 1) / 2, y - step * (side - 1) / 2
        for row in range(3):
            across, down, one = from_template[row]
            to_ink[row] = across * step, down * step, across * left + down * top + one
        flat, square = squares[patch].reshape(-1), warp(ink, to_ink, side, 2).reshape(-1)
        for place in range(len(flat)):
            flat[place] = square[place]
    return squares


@kernel
def cut_pair(
    query: np.ndarray, transform: np.ndarray, template: np.ndarray, patches: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    """The query's squares and the template's. The query's come from its ink image, which is sharper."""
    to_query = in_pixels(transform, len(template), len(query))
    return cut_patches(query, to_query, patches, side), cut_patches(template, np.eye(3), patches, side)


@kernel
def revise(differs: np.ndarray, patches: np.ndarray, logits: np.ndarray, weight: float, side: int) -> None:
    """Move the cells around each patch towards its own logit. The verifier, which sees more, keeps some say."""
    cells, before = len(differs), differs.copy()
    for patch in range(len(patches) - 1, -1, -1):
        x, y, _, peak = patches[patch]
        row, column = int((y + 0.5) * cells / side), int((x + 0.5) * cells / side)
        for near_row in range(max(0, row - 1), min(cells, row + 2)):
            for near_column in range(max(0, column - 1), min(cells, column + 2)):
                if before[near_row, near_column] <= peak:
                    differs[near_row, near_column] = before[near_row, near_column] + weight * (
                        logits[patch] - peak
                    )
