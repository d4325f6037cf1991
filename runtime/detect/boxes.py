"""A page to boxes: the detector looks at all of it in low resolution, and the box classifier closely at doubtful boxes."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.imaging.ink import extract_ink
from runtime.imaging.jit import kernel
from runtime.imaging.shrink import shrink
from runtime.io.page import Page
from runtime.results import Box

STRIDE = 16
ZOOM = 2.75  # from the sheet to a tile: 150 dpi on A4
DOUBTFUL = (0.15, 0.9)  # the detector's confidences that get a close look...
MOST_SIFTED = 24  # ...for the best so many
SIFTERS_SAY = 0.4  # in a box's logit


@dataclass(frozen=True)
class Overview:
    """A page's ink on the detector's upright sheet. A page that is wider than tall lies transposed."""

    ink: np.ndarray
    scale: float
    transposed: bool

    def on_page(self, boxes: np.ndarray) -> np.ndarray:
        return np.asarray(boxes[:, [1, 0, 3, 2] if self.transposed else [0, 1, 2, 3]] / self.scale)


def overview(pixels: np.ndarray, height: int, width: int) -> Overview:
    transposed = pixels.shape[1] > pixels.shape[0]
    if transposed:
        height, width = width, height
    scale = min(height / pixels.shape[0], width / pixels.shape[1])
    rows, columns = (max(1, round(length * scale)) for length in pixels.shape[:2])
    ink = np.zeros((height, width, 2), np.uint8)
    extract_ink(shrink(pixels, columns, rows), ink, 0, 0)
    return Overview(cv2.transpose(ink) if transposed else ink, scale, transposed)


@kernel
def merge_votes(maps: np.ndarray, least: float) -> np.ndarray:
    """Rows of a box and its confidence, best first. Cells that saw the same seal are averaged."""
    confidences, lefts, tops, rights, bottoms = maps.reshape(5, -1)
    open_votes, areas = confidences.copy(), (rights - lefts) * (bottoms - tops)
    found = np.zeros((len(areas), 5))
    for count in range(len(found)):
        best, total = np.argmax(open_votes), 0.0
        if open_votes[best] < least:
            return found[:count]
        for cell in range(len(areas)):
            if open_votes[cell] <= least / 2:
                continue
            across = min(rights[cell], rights[best]) - max(lefts[cell], lefts[best])
            down = min(bottoms[cell], bottoms[best]) - max(tops[cell], tops[best])
            shared = max(0.0, across) * max(0.0, down)
            same = shared >= 0.5 * (areas[cell] + areas[best] - shared)
            if same:
                total += confidences[cell] ** 2
                for edge, edges in enumerate((lefts, tops, rights, bottoms)):
                    found[count, edge] += edges[cell] * confidences[cell] ** 2
            if same or shared >= 0.6 * min(areas[cell], areas[best]):
                open_votes[cell] = 0
        for edge in range(4):
            found[count, edge] /= total
        found[count, 4] = confidences[best]
    return found


def _span(middle: float, length: int, scale: float, limit: int) -> tuple[slice, int, int]:
    """Along one axis of a tile: the page's pixels that it shows, and their place and length on the tile."""
    corner = middle - length / 2 / scale
    low = min(max(round(corner), 0), limit - 1)
    high = min(max(round(corner + length / scale), low + 1), limit)
    offset = min(max(round((low - corner) * scale), 0), length - 1)
    return slice(low, high), offset, min(max(round((high - low) * scale), 1), length - offset)


def tile_of(pixels: np.ndarray, box: np.ndarray, sheet_scale: float, height: int, width: int) -> np.ndarray:
    """The ink in the middle of a box, as enlarged as its thickness allows. A tall box lies transposed."""
    left, top, right, bottom = box.tolist()
    tall = bottom - top > 1.3 * (right - left)
    scale = min(ZOOM * sheet_scale, height / (1.15 * max(1, right - left if tall else bottom - top)))
    ink = np.zeros((width, height, 2) if tall else (height, width, 2), np.uint8)
    down, y, rows = _span((top + bottom) / 2, ink.shape[0], scale, pixels.shape[0])
    across, x, columns = _span((left + right) / 2, ink.shape[1], scale, pixels.shape[1])
    extract_ink(shrink(pixels[down, across], columns, rows), ink, x, y)
    return cv2.transpose(ink) if tall else ink


def _sifted(confidence: float, logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(
        ((1 - SIFTERS_SAY) * math.log(confidence / (1 - confidence)) + SIFTERS_SAY * logit) / 2
    )


def find_boxes(backend: Backend, bundle: Bundle, page: Page) -> tuple[list[tuple[Box, float]], float]:
    """Boxes with their confidence, best first, and the logit that the image is a close-up."""
    sheet = overview(page.pixels, *bundle.networks["detector"].inputs[0].shape[:2])
    maps, close_up = backend.run("detector", sheet.ink[None])
    found: dict[Box, float] = {}
    votes = merge_votes(maps[0], DOUBTFUL[0])
    boxes = sheet.on_page(votes).round().clip(0, page.box[2:] * 2).astype(int).tolist()
    for (left, top, right, bottom), confidence in zip(boxes, votes[:, 4].tolist(), strict=True):
        if min(right - left, bottom - top) >= 4:
            found[left, top, right, bottom] = confidence
    doubtful = [box for box, confidence in found.items() if confidence < DOUBTFUL[1]][:MOST_SIFTED]
    if (
        doubtful and close_up[0, 0] <= bundle.config.detection.close_up[-1]
    ):  # The box classifier knows only pages.
        shape = bundle.networks["box_classifier"].inputs[0].shape[:2]
        tiles = np.array([tile_of(page.pixels, np.array(box), sheet.scale, *shape) for box in doubtful])
        for box, (logit,) in zip(doubtful, backend.run("box_classifier", tiles)[0].tolist(), strict=True):
            # A thick box gets no closer a look than the detector's, so that cannot count against it.
            thick = min(box[2] - box[0], box[3] - box[1]) * sheet.scale > 0.7 * shape[0]
            found[box] = max(_sifted(found[box], logit), found[box] * thick)
    return sorted(found.items(), key=lambda pair: -pair[1]), float(close_up[0, 0])
