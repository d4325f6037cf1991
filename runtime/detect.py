"""Page to boxes, at low resolution. A crop of one seal passes through."""

from dataclasses import dataclass
from typing import Literal, get_args

import cv2
import numpy as np

from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.canvas import extract_ink, make_canvas
from runtime.errors import InputError
from runtime.page import Page
from runtime.results import Box
from runtime.shrink import shrink

Mode = Literal["auto", "crop", "page"]
STRIDE = 16
MARGIN = 0.07  # around a box, as a share of its longer side
LARGEST_SURE_CROP = 560  # pixels; a page this small would be illegible
LARGEST_DOUBTFUL_CROP = 1300
PAPER_SHAPES = (1.25, 1.68)  # length over width, from Letter to Legal
# A text stamp can pass for print. Boxes with this share of the confidence are tried on the gallery.
TENTATIVE = 0.5
MOST_TENTATIVE = 3


@dataclass(frozen=True)
class Crop:
    pixels: np.ndarray  # gray or BGR
    page: int
    dpi: float | None
    box: Box | None  # of the seal on its page; None if the crop is the whole image
    tentative: bool = False  # It counts as a seal only if it resembles an enrolled one.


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
    """Each seal at the page's full resolution, or the whole image if it is a crop."""
    if mode not in get_args(Mode):
        raise InputError(f"the mode is auto, crop or page, not {mode!r}")
    height, width = page.pixels.shape[:2]
    if mode == "page" or (mode == "auto" and max(height, width) > LARGEST_SURE_CROP):
        found, close_up = _detect(backend, bundle, page)
        sure = [(box, confidence) for box, confidence in found if confidence >= bundle.thresholds.detect]
        if mode == "page" or not (close_up or _is_one_seal(backend, page, sure)):
            return [
                _cut(page, box, n >= len(sure))
                for n, (box, _) in enumerate(found[: len(sure) + MOST_TENTATIVE])
            ]
    return [Crop(page.cut(page.box), page.number, page.dpi, None)]


def _detect(backend: Backend, bundle: Bundle, page: Page) -> tuple[list[tuple[Box, float]], bool]:
    """Boxes with their confidence, best first, and whether the image looks like a close-up."""
    sheet = overview(page.pixels, *bundle.networks["detector"].inputs[0].shape[:2])
    maps, close_up = backend.run("detector", sheet.ink[None])
    found = []
    for box, confidence in merge_votes(maps[0], TENTATIVE * bundle.thresholds.detect):
        box = (box[[1, 0, 3, 2]] if sheet.transposed else box) / sheet.scale
        left, top, right, bottom = box.round().clip(0, page.box[2:] * 2).astype(int).tolist()
        if min(right - left, bottom - top) >= 4:
            found.append(((left, top, right, bottom), confidence))
    return found, bool(close_up[0, 0] > 0)


def _is_one_seal(backend: Backend, page: Page, found: list[tuple[Box, float]]) -> bool:
    """Up close, a form stamp or a line of text looks like part of a page. Its outline gives it away."""
    shorter, longer = sorted(page.pixels.shape[:2])
    if longer > LARGEST_DOUBTFUL_CROP:
        return False
    if len(found) == 1 and max(found[0][0][2] - found[0][0][0], found[0][0][3] - found[0][0][1]) > longer / 2:
        return True
    if not found and not PAPER_SHAPES[0] < longer / shorter < PAPER_SHAPES[1]:
        return True
    _, _, radius, doubt = backend.run("locator", make_canvas(page.pixels).small[None])[0][0]
    return bool(radius > 0.75 and doubt < 0.06) and all(confidence < 0.8 for _, confidence in found)


def _cut(page: Page, box: Box, tentative: bool) -> Crop:
    left, top, right, bottom = box
    margin = round(MARGIN * max(right - left, bottom - top))
    pixels = page.cut((max(0, left - margin), max(0, top - margin), right + margin, bottom + margin))
    return Crop(pixels.copy(), page.number, page.dpi, box, tentative)  # A view would keep the page alive.
