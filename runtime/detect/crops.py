"""An image to crops, one for each mark on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, get_args

import numpy as np

from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.detect.boxes import Mark
from runtime.detect.config import DetectionConfig
from runtime.detect.light import in_even_light
from runtime.detect.marks import find_marks
from runtime.detect.outline import FAINTEST, accounts_for_ink, fills, has_large_lettering, is_sure_close_up
from runtime.detect.sheets import OVERVIEW_HEIGHT
from runtime.errors import InputError
from runtime.imaging.geometry import unit_to_pixels
from runtime.imaging.ink import make_ink_image
from runtime.io.page import Page
from runtime.results import Box
from runtime.retrieve.align import Aligned, align

Mode = Literal["auto", "crop", "page"]


@dataclass(frozen=True)
class Crop:
    pixels: np.ndarray  # gray or BGR
    page: int
    dpi: float | None
    box: Box | None  # of the seal on its page; None if the crop is the whole image
    tentative: bool = False  # It counts as a seal only if it is likely to be an enrolled one.
    printed: bool = False  # a logo or other printed mark, which is tentative too
    aligned: Aligned | None = None  # if detection has already aligned these pixels
    origin: tuple[int, int] = (0, 0)  # the page's pixel at its top left
    reduction: int = 1  # the page's pixels to one of these
    sharper: Callable[[], "Crop"] | None = None  # cuts a draft's crop from the original
    # Unless a template accounts for all of its ink, this finds the crops that take its place.
    search: Callable[[], list["Crop"]] | None = None


def find_crops(backend: Backend, bundle: Bundle, page: Page, mode: Mode, lazily: bool = False) -> list[Crop]:
    """A crop for each mark. No two crops are of the same ink. `lazily` leaves a likely close-up's search for later."""
    if mode not in get_args(Mode):
        raise InputError(f"the mode is auto, crop or page, not {mode!r}")
    config = bundle.config.detection
    if mode == "crop":
        return [_whole(page)]
    if mode == "page":
        return [_cut(page, mark, config) for mark in find_marks(backend, page, config)]
    # Aligning a larger image would cost as much as the search that it might save.
    height, width = page.pixels.shape[:2]
    small = _align_whole(backend, page) if max(height, width) <= OVERVIEW_HEIGHT else None
    if small and (small.ink.blank or (config.outline_shortcut and is_sure_close_up(small, config))):
        return [_whole(page, small)]
    if lazily and config.match_first and height * width <= OVERVIEW_HEIGHT**2:
        aligned = small or _align_whole(backend, page)
        if accounts_for_ink(aligned, config.good_outline, config):
            return [replace(_whole(page, aligned), search=partial(_searched, backend, page, small, config))]
    return _searched(backend, page, small, config)


def template_crops(backend: Backend, bundle: Bundle, page: Page, mode: Mode) -> list[Crop]:
    """What may be enrolled: a page's stamps, or else a mark of any kind that has the image to itself."""
    if mode != "auto":
        return [crop for crop in find_crops(backend, bundle, page, mode) if not crop.tentative]
    aligned, config = _align_whole(backend, page), bundle.config.detection
    if aligned.ink.blank or is_sure_close_up(aligned, config):
        return [_whole(page, aligned)]
    crops = _searched(backend, page, aligned, config)
    if stamps := [crop for crop in crops if not crop.tentative]:
        return stamps
    if accounts_for_ink(aligned, config.good_outline, config) or has_large_lettering(aligned, config):
        return [_whole(page, aligned)]
    return [crop for crop in crops if crop.box and _ink_share(page, [crop]) > config.lone_ink]


def _searched(backend: Backend, page: Page, aligned: Aligned | None, config: DetectionConfig) -> list[Crop]:
    """The detector's marks, or the whole image if they are all of one. `aligned` is that, if it is at hand."""
    marks = find_marks(backend, page, config)
    sure = [mark for mark in marks if mark.confidence >= config.confidence]
    breadth, length = sorted(page.pixels.shape[:2])
    longest = max((mark.length for mark in sure or marks), default=0) / length
    notable = sum(
        mark.confidence >= config.distinct or mark.length >= config.small * length for mark in marks
    )
    is_strip = (
        breadth <= OVERVIEW_HEIGHT
        and length > config.strip * breadth
        and not _lie_across(marks, page, config)
    )
    if sure and longest >= config.filling and notable == 1:
        aligned = aligned or _align_whole(backend, page)
        may_be_page = (
            not (is_strip or fills(aligned, config.good_outline, config))
            and sure[0].confidence - config.outline_doubt * aligned.uncertainty < config.confidence
        )
        return [_whole(page, aligned, tentative=may_be_page)]

    # Up close, the words and figures of one mark can pass for marks, and the whole for print.
    crops = [_cut(page, mark, config) for mark in marks]
    suspect = longest >= config.large or is_strip
    if suspect and not aligned:
        aligned = _align_whole(backend, page)
    if not (marks or aligned):  # The detector can overlook a sparse form that fills a large image.
        (outline,) = align(backend, [page.pixels])  # In any order of colours, which spares a copy.
        is_likely = length <= config.cutting or fills(outline, config.good_outline, config)
        return [_whole(page, tentative=True)] if is_likely else []
    if not aligned or (sure and longest < config.small and not suspect):
        return crops
    outlined = fills(aligned, config.likely_outline if suspect else config.good_outline, config)
    share = _ink_share(page, crops) if crops else 0
    alone = len(marks) == 1 and share > config.lone_ink
    if sure:
        if outlined or (share >= config.part_ink and not (alone and share > config.all_ink)):
            crops[: len(sure)] = _aligned(backend, crops[: len(sure)])
            if not _are_seals_of_their_own(sure, crops[: len(sure)], page, config):
                return [_whole(page, aligned)]
        return crops
    if marks and not (outlined or suspect or share >= config.part_ink):
        return crops
    likely = bool(marks) and marks[0].confidence >= config.likely and longest >= config.large
    borne_out = likely and (alone or (outlined and (longest >= config.filling or is_strip)))
    return [_whole(page, aligned, tentative=not borne_out)]


def _lie_across(marks: list[Mark], page: Page, config: DetectionConfig) -> bool:
    """As a receipt's lines do. The words of one long stamp lie along its image."""
    sizes = np.reshape([np.subtract(mark.box[2:], mark.box[:2]) for mark in marks], (-1, 2))
    across, along = sizes.T if page.pixels.shape[0] > page.pixels.shape[1] else sizes.T[::-1]
    return int((across > config.strip * along).sum()) > max(1, len(marks) / 2)


def _are_seals_of_their_own(
    marks: list[Mark], crops: list[Crop], page: Page, config: DetectionConfig
) -> bool:
    rimmed = [crop.aligned is not None and crop.aligned.uncertainty <= config.rim for crop in crops]
    if len(marks) == 1:
        return rimmed[0] and not _is_filling(marks[0], page, config)
    distinct = sum(mark.confidence >= config.distinct for mark in marks)
    return distinct > 1 or any(rimmed)


def _aligned(backend: Backend, crops: list[Crop]) -> list[Crop]:
    found = align(backend, [crop.pixels for crop in crops]) if crops else []
    return [replace(crop, aligned=one) for crop, one in zip(crops, found, strict=True)]


def _ink_share(page: Page, crops: list[Crop]) -> float:
    """Of all the page's ink, how much lies in these crops."""
    canvas = make_ink_image(page.pixels)
    ink, to_canvas = (
        canvas.full[..., 0] > FAINTEST,
        unit_to_pixels(len(canvas.full)) @ np.linalg.inv(canvas.to_source),
    )
    total = int(np.count_nonzero(ink))
    for crop in crops:
        (x, y), (height, width) = crop.origin, crop.pixels.shape[:2]
        (left, right), (top, bottom), _ = (
            (to_canvas @ [[x, x + width], [y, y + height], [1, 1]]).round().clip(0).astype(int)
        )
        ink[top : bottom + 1, left : right + 1] = False
    return float(1 - np.count_nonzero(ink) / max(1, total))


def _is_filling(mark: Mark, page: Page, config: DetectionConfig) -> bool:
    return mark.length >= config.filling * max(page.pixels.shape[:2])


def _align_whole(backend: Backend, page: Page) -> Aligned:
    return align(backend, [page.cut(page.box)])[0]


def _whole(page: Page, aligned: Aligned | None = None, tentative: bool = False) -> Crop:
    return Crop(
        aligned.crop if aligned else page.cut(page.box),
        page.number,
        page.dpi,
        None,
        tentative,
        aligned=aligned,
    )


def _cut(page: Page, mark: Mark, config: DetectionConfig) -> Crop:
    left, top, right, bottom = mark.box
    margin = round(max(config.margin * mark.length, config.least_margin / mark.scale))
    origin = max(0, left - margin), max(0, top - margin)
    pixels = page.cut((*origin, right + margin, bottom + margin)).copy()  # A view would keep the page alive.
    if config.flatten_crops:
        pixels = in_even_light(pixels, config.most_shading)
    sure = mark.confidence >= config.confidence
    printed = (
        sure and config.tell_print and mark.printed > config.printed and not _is_filling(mark, page, config)
    )
    return Crop(pixels, page.number, page.dpi, mark.box, printed or not sure, printed, origin=origin)
