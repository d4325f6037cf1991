"""Page to boxes, at low resolution. A crop of one seal passes through."""

from dataclasses import dataclass
from typing import Literal, get_args

import cv2
import numpy as np

from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.canvas import extract_ink
from runtime.errors import InputError
from runtime.page import Page
from runtime.results import Box
from runtime.shrink import shrink

Mode = Literal["auto", "crop", "page"]
STRIDE = 16
MARGIN = 0.07  # around a box, as a share of its longer side
LARGEST_SURE_CROP = 560  # pixels; a page this small would be illegible


@dataclass(frozen=True)
class Crop:
    pixels: np.ndarray  # gray or BGR
    page: int
    dpi: float | None
    box: Box | None  # of the seal on its page; None if the crop is the whole image


@dataclass(frozen=True)
class Overview:
    """A page's ink on the detector's upright sheet. A page that is wider than tall lies transposed."""

    ink: np.ndarray
    scale: float
    transposed: bool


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


def find_crops(backend: Backend, bundle: Bundle, page: Page, mode: Mode) -> list[Crop]:
    """Each seal at the page's full resolution."""
    boxes = detect(backend, bundle, page, mode)
    if boxes is None:
        return [Crop(page.cut(page.box), page.number, page.dpi, None)]
    crops = []
    for left, top, right, bottom in boxes:
        margin = round(MARGIN * max(right - left, bottom - top))
        pixels = page.cut((max(0, left - margin), max(0, top - margin), right + margin, bottom + margin))
        crops.append(Crop(pixels.copy(), page.number, page.dpi, (left, top, right, bottom)))
    return crops


def detect(backend: Backend, bundle: Bundle, page: Page, mode: Mode) -> list[Box] | None:
    """The boxes of a page's seals, or None if the image is itself the crop of one."""
    height, width = page.pixels.shape[:2]
    if mode not in get_args(Mode):
        raise InputError(f"the mode is auto, crop or page, not {mode!r}")
    if "detector" not in bundle.networks:
        return None
    if mode == "crop" or (mode == "auto" and max(height, width) <= LARGEST_SURE_CROP):
        return None
    sheet = overview(page.pixels, *bundle.networks["detector"].inputs[0].shape[:2])
    maps, close_up = backend.run("detector", sheet.ink[None])
    boxes: list[Box] = []
    for box, _ in merge_votes(maps[0], bundle.thresholds.detect):
        box = (box[[1, 0, 3, 2]] if sheet.transposed else box) / sheet.scale
        left, top, right, bottom = box.round().clip(0, [width, height] * 2).astype(int).tolist()
        if min(right - left, bottom - top) >= 4:
            boxes.append((left, top, right, bottom))
    return None if mode == "auto" and close_up[0, 0] > 0 else boxes
