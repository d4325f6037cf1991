"""Take shadows, a lamp's colour, tinted paper and the desk out of a picture."""

import cv2
import numpy as np

from runtime.imaging.jit import kernel
from runtime.imaging.shrink import shrink

CELL = 4  # pixels that share one estimate of the paper
WHITE = 248  # Paper that is nowhere darker is left as it is.
BLOCKS = 12  # a side, in each of which the ground is sampled
FINEST_PAPER = 512  # pixels along a crop. The work grows with their cube.
DARKEST_PAPER = 64  # Lifting anything darker to white would turn a camera's noise into ink.


def flatten(colours: np.ndarray, widest_ink: int) -> np.ndarray:
    """Height x width x channels, as if on white paper in even light.

    Whatever is dark over a square of `widest_ink` pixels counts as paper. A closing finds that, and
    unlike a blur it keeps the edge of a hard shadow in its place.
    """
    reach = widest_ink // (2 * CELL)
    cells = _brightest(colours)
    # Padded, so that a thin strip of desk along the border is as wide as any.
    paper = cv2.copyMakeBorder(cells, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    paper = cv2.dilate(paper, np.ones((2 * reach + 1,) * 2, np.uint8))
    # One cell more, since a cell that straddles a shadow's edge would draw a line along it.
    paper = cv2.erode(paper, np.ones((2 * reach + 3,) * 2, np.uint8))[reach:-reach, reach:-reach]
    if paper.min() >= WHITE:
        return colours
    return _on_white(colours, np.ascontiguousarray(paper).reshape(*paper.shape[:2], -1))


def has_surroundings(pixels: np.ndarray, most_shading: float) -> bool:
    """Whether the ground is uneven, as with a desk or a window around the page. A scan's is all paper."""
    rows, columns = (np.arange(BLOCKS * 4) * length // (BLOCKS * 4) for length in pixels.shape[:2])
    grounds = np.sort(
        pixels[rows[:, None], columns].reshape(BLOCKS, 4, BLOCKS, -1).max(axis=(1, 3)), axis=None
    )
    return bool(grounds[BLOCKS] < (1 - most_shading) * grounds[-BLOCKS])


def in_even_light(crop: np.ndarray, most_shading: float) -> np.ndarray:
    """A seal's crop, flattened if a shadow's edge runs through it. Any other keeps its own pixels."""
    height, width = crop.shape[:2]
    rows, columns = max(1, height // 8), max(1, width // 8)
    step = max(1, min(rows, columns) // 6)
    corners = [
        int(crop[down, across][::step, ::step].max())
        for down in (slice(rows), slice(-rows, None))
        for across in (slice(columns), slice(-columns, None))
    ]
    if min(corners) >= (1 - most_shading) * max(corners):
        return crop
    # Pixel by pixel, since `flatten` would bleach a band of the seal along the edge.
    scale = min(1, FINEST_PAPER / max(height, width))
    paper = shrink(crop, max(1, round(width * scale)), max(1, round(height * scale))) if scale < 1 else crop
    reach = max(paper.shape[:2]) // 6 + 1
    paper = cv2.copyMakeBorder(cv2.blur(paper, (3, 3)), reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    paper = cv2.morphologyEx(paper, cv2.MORPH_CLOSE, np.ones((2 * reach + 1,) * 2, np.uint8))
    paper = cv2.resize(np.maximum(paper[reach:-reach, reach:-reach], DARKEST_PAPER), (width, height))
    return cv2.divide(crop, paper, scale=255)


@kernel
def _brightest(colours: np.ndarray) -> np.ndarray:
    height, width, channels = colours.shape
    rows = colours.reshape(height, width * channels)
    cells = np.empty((-(-height // CELL), -(-width // CELL), channels), np.uint8)
    line = np.empty(cells.shape[1] * CELL * channels, np.uint8)
    for y in range(len(cells)):
        line[:] = 0
        for row in rows[y * CELL : (y + 1) * CELL]:
            for place in range(len(row)):
                line[place] = max(line[place], row[place])
        for shift in (channels, 2 * channels):  # the greatest of two neighbours, then of four
            following = line[shift:].copy()
            for place in range(len(following)):
                line[place] = max(line[place], following[place])
        for x in range(cells.shape[1]):
            for channel in range(channels):
                cells[y, x, channel] = line[np.uint32(x * CELL * channels + channel)]
    return cells


@kernel
def _on_white(colours: np.ndarray, paper: np.ndarray) -> np.ndarray:
    height, width, channels = colours.shape
    rows, flat = colours.reshape(height, width * channels), np.empty((height, width * channels), np.uint8)
    papers = paper.reshape(len(paper), -1)
    cell_of = np.array(
        [n // channels // CELL * channels + n % channels for n in range(width * channels)], np.uint32
    )
    levels, gains = np.empty(len(cell_of), np.float32), np.empty(len(cell_of), np.float32)
    for y in range(height):
        if y % CELL == 0:
            cells = papers[y // CELL]
            for place in range(len(cell_of)):
                levels[place] = cells[cell_of[place]]
            for place in range(len(cell_of)):
                gains[place] = np.float32(255) / max(levels[place], np.float32(DARKEST_PAPER))
        row, target = rows[y], flat[y]
        for place in range(len(row)):
            darkness = max(np.float32(0), levels[place] - np.float32(row[place])) * gains[place]
            target[place] = np.int32(np.float32(255.5) - darkness)
    return flat.reshape(height, width, channels)
