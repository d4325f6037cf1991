"""An image to crops: each seal on a page, or the whole of a close-up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.detect.boxes import find_boxes
from runtime.errors import InputError
from runtime.io.page import Page
from runtime.results import Box, Seal
from runtime.retrieve.align import Aligned, align

Mode = Literal["auto", "crop", "page"]
MARGIN = 0.07  # around a box, as a share of its longer side
LARGEST_SURE_CROP = 560  # pixels; a page this small would be illegible
LARGEST_USUAL_CROP = 1800
PAPER_SHAPES = (1.25, 1.68)  # length over width, from Letter to Legal
# A text stamp can pass for print. Boxes with this share of the confidence are tried on the gallery.
TENTATIVE = 0.35
MOST_TENTATIVE = 3


@dataclass(frozen=True)
class Crop:
    pixels: np.ndarray  # gray or BGR
    page: int
    dpi: float | None
    box: Box | None  # of the seal on its page; None if the crop is the whole image
    tentative: bool = False  # It counts as a seal only if it is likely to be an enrolled one.
    printed: bool = False  # a logo or other printed mark, which is tentative too
    aligned: Aligned | None = None  # if detection has already aligned these pixels


def find_crops(backend: Backend, bundle: Bundle, page: Page, mode: Mode) -> list[Crop]:
    """Each seal at the page's full resolution, or the whole image if it is a crop."""
    if mode not in get_args(Mode):
        raise InputError(f"the mode is auto, crop or page, not {mode!r}")
    longer = max(page.pixels.shape[:2])
    if mode == "crop" or (mode == "auto" and longer <= LARGEST_SURE_CROP):
        return [_whole(page, tentative=False)]
    found, close_up = find_boxes(backend, bundle, page)
    sure_page, likely_page, _, sure_close_up = limits = bundle.config.detection.close_up
    sure = [box for box, confidence in found if confidence >= bundle.config.detection.confidence]
    # A cutting with two seals side by side looks like a close-up too.
    large = [box for box in sure if min(box[2] - box[0], box[3] - box[1]) > longer / 5]
    if mode == "auto" and close_up > sure_close_up and len(large) < 2:
        return [_whole(page, tentative=False)]
    # In between, both readings go to the gallery, the less likely one as tentative.
    doubtful = mode == "auto" and close_up > (sure_page if longer <= LARGEST_USUAL_CROP else likely_page)
    one_seal = doubtful and (close_up > 0 or _is_one_seal(backend, page, sure, close_up, limits))
    likely = [
        box for box, confidence in found if confidence >= TENTATIVE * bundle.config.detection.confidence
    ]
    boxes = sure if one_seal else likely[: len(sure) + MOST_TENTATIVE]
    crops = [_cut(page, box, one_seal or box not in sure) for box in boxes]
    return [*crops, _whole(page, tentative=not one_seal)] if doubtful else crops


def template_crops(backend: Backend, bundle: Bundle, page: Page, mode: Mode) -> list[Crop]:
    """What may be enrolled from a page."""
    return [crop for crop in find_crops(backend, bundle, page, mode) if not crop.tentative]


def without_double_readings(readings: Sequence[tuple[Seal, bool]]) -> list[Seal]:
    """Each reading is a seal, and whether it is of a whole image. Of two for the same ink, the better stays."""
    seals = [seal for seal, _ in readings]
    for whole in (seal for seal, is_whole in readings if is_whole):
        parts = [
            s for s in seals if s is not whole and s.page == whole.page and _centred_in(s.box, whole.box)
        ]
        beaten = [whole] if any(part.score > whole.score for part in parts) else parts
        seals = [seal for seal in seals if not any(seal is loser for loser in beaten)]
    return seals


def _centred_in(inner: Box, outer: Box) -> bool:
    return all(2 * outer[axis] <= inner[axis] + inner[axis + 2] <= 2 * outer[axis + 2] for axis in (0, 1))


def _is_one_seal(
    backend: Backend, page: Page, boxes: list[Box], close_up: float, limits: Sequence[float]
) -> bool:
    """Up close, a form stamp or a line of text looks like part of a page, with small seals on it."""
    shorter, longer = sorted(page.pixels.shape[:2])
    _, likely_page, unclear, _ = limits
    if close_up < unclear and PAPER_SHAPES[0] < longer / shorter < PAPER_SHAPES[1]:
        if boxes:
            return False
        least_radius, most_doubt = 0.7, 0.06  # Only a clear outline makes this more than a page with no seal.
    elif close_up > likely_page:
        least_radius, most_doubt = 0.35, 1
    else:
        least_radius, most_doubt = 0.35, 0.06
    (seal,) = align(backend, [page.pixels])
    fills = 2 * seal.radius > least_radius * longer and seal.uncertainty < most_doubt
    return fills and all(_centred_in(box, seal.window(1.1)) for box in boxes)


def _whole(page: Page, tentative: bool) -> Crop:
    return Crop(page.cut(page.box), page.number, page.dpi, None, tentative)


def _cut(page: Page, box: Box, tentative: bool) -> Crop:
    left, top, right, bottom = box
    margin = round(MARGIN * max(right - left, bottom - top))
    pixels = page.cut((max(0, left - margin), max(0, top - margin), right + margin, bottom + margin))
    return Crop(pixels.copy(), page.number, page.dpi, box, tentative)  # A view would keep the page alive.
