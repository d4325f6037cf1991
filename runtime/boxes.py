"""A page to boxes: the detector looks at all of it in low resolution, and the sifter closely at doubtful boxes."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.canvas import extract_ink
from runtime.page import Page
from runtime.results import Box
from runtime.shrink import shrink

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

    def on_page(self, box: np.ndarray) -> np.ndarray:
        return np.asarray((box[[1, 0, 3, 2]] if self.transposed else box) / self.scale)


def overview(pixels: np.ndarray, height: int, width: int) -> Overview:
    transposed = pixels.shape[1] > pixels.shape[0]
    if transposed:
        height, width = width, height
    scale = min(height / pixels.shape[0], width / pixels.shape[1])
    rows, columns = (max(1, round(length * scale)) for length in pixels.shape[:2])
    ink = np.zeros((height, width, 2), np.uint8)
    extract_ink(shrink(pixels, columns, rows), ink, 0, 0)
    return Overview(cv2.transpose(ink) if transposed else ink, scale, transposed)


def merge_votes(maps: np.ndarray, least: float) -> list[tuple[np.ndarray, float]]:
    """Boxes and confidences, best first. Cells that saw the same seal are averaged."""
    votes = maps.reshape(5, -1).T
    votes = votes[votes[:, 0] > least / 2]
    votes = votes[np.argsort(-votes[:, 0])]
    found = []
    while len(votes) and votes[0, 0] >= least:
        boxes = votes[:, 1:]
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        shared = (
            (np.minimum(boxes[:, 2:], boxes[0, 2:]) - np.maximum(boxes[:, :2], boxes[0, :2]))
            .clip(0)
            .prod(axis=1)
        )
        same = shared >= 0.5 * (areas + areas[0] - shared)
        found.append((np.average(boxes[same], axis=0, weights=votes[same, 0] ** 2), float(votes[0, 0])))
        votes = votes[~same & (shared < 0.6 * np.minimum(areas, areas[0]))]
    return found


def tile_of(pixels: np.ndarray, box: np.ndarray, sheet_scale: float, height: int, width: int) -> np.ndarray:
    """The ink in the middle of a box, as enlarged as its thickness allows. A tall box lies transposed."""
    centre, size = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
    tall = size[1] > 1.3 * size[0]
    shape = np.array([height, width] if tall else [width, height])
    scale = min(ZOOM * sheet_scale, height / (1.15 * max(1, size[0 if tall else 1])))
    corner, limits = centre - shape / 2 / scale, np.array(pixels.shape[1::-1])
    low = corner.round().clip(0, limits - 1).astype(int)
    high = (corner + shape / scale).round().clip(low + 1, limits).astype(int)
    offset = ((low - corner) * scale).round().clip(0, shape - 1).astype(int)
    columns, rows = ((high - low) * scale).round().clip(1, shape - offset).astype(int).tolist()
    ink = np.zeros((shape[1], shape[0], 2), np.uint8)
    extract_ink(shrink(pixels[low[1] : high[1], low[0] : high[0]], columns, rows), ink, *offset.tolist())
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
    for on_sheet, confidence in merge_votes(maps[0], DOUBTFUL[0]):
        left, top, right, bottom = (
            sheet.on_page(on_sheet).round().clip(0, page.box[2:] * 2).astype(int).tolist()
        )
        if min(right - left, bottom - top) >= 4:
            found[left, top, right, bottom] = confidence
    doubtful = [box for box, confidence in found.items() if confidence < DOUBTFUL[1]][:MOST_SIFTED]
    if doubtful and close_up[0, 0] <= bundle.thresholds.close_up[-1]:  # The sifter knows only pages.
        shape = bundle.networks["sifter"].inputs[0].shape[:2]
        tiles = np.array([tile_of(page.pixels, np.array(box), sheet.scale, *shape) for box in doubtful])
        for box, (logit,) in zip(doubtful, backend.run("sifter", tiles)[0].tolist(), strict=True):
            # A thick box gets no closer a look than the detector's, so that cannot count against it.
            thick = min(box[2] - box[0], box[3] - box[1]) * sheet.scale > 0.7 * shape[0]
            found[box] = max(_sifted(found[box], logit), found[box] * thick)
    return sorted(found.items(), key=lambda pair: -pair[1]), float(close_up[0, 0])
