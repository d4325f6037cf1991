"""From a user's file to the one crop that is stored."""

import hashlib
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from runtime.backends import Backend
from runtime.detect.crops import Crop, Mode, template_crops
from runtime.errors import InputError
from runtime.gallery.crops import encode
from runtime.gallery.store import Impression
from runtime.imaging.shrink import shrink
from runtime.io.page import Page, check_size
from runtime.io.read import Source, name_of, read_pages
from runtime.results import Box
from runtime.retrieve.align import LOOSE, Aligned, align
from runtime.retrieve.model import Model

LARGEST_STORED = 1200  # pixels a side: more than any model looks at


@dataclass(frozen=True)
class Choice:
    """Which seal of a file to enroll."""

    mode: Mode = "auto"
    page: int | None = None
    box: Box | None = None
    ignore: tuple[Box, ...] = ()  # fields that change, in the page's pixels


@dataclass(frozen=True)
class Prepared:
    impression: Impression
    aligned: Aligned
    file: str | None = None


def aligned_crops(backend: Backend, crops: Sequence[Crop]) -> list[Aligned]:
    """Detection has aligned some of them already."""
    pending = [crop.pixels for crop in crops if crop.aligned is None]
    fresh = iter(align(backend, pending) if pending else ())
    return [crop.aligned or next(fresh) for crop in crops]


def prepare(
    model: Model, source: Source, choice: Choice, checkpoint: Callable[[], None] | None = None
) -> Prepared:
    try:
        return _prepare(model, source, choice, checkpoint)
    except InputError as error:
        raise InputError(f"{file}: {error}" if (file := name_of(source)) else str(error)) from None


def _prepare(model: Model, source: Source, choice: Choice, checkpoint: Callable[[], None] | None) -> Prepared:
    crop, digest = _only_seal(model, source, choice, checkpoint)
    (aligned,) = aligned_crops(model.backend, [crop])
    if aligned.ink.blank:
        raise InputError("the image is blank: there is no seal to enroll")
    if choice.ignore:
        digest = hashlib.sha256(f"{digest}{sorted(set(choice.ignore))}".encode()).hexdigest()
    return replace(prepare_crop(model, crop, aligned, digest, choice.ignore), file=name_of(source))


def prepare_crop(
    model: Model, crop: Crop, aligned: Aligned, digest: str, ignore: tuple[Box, ...] = ()
) -> Prepared:
    pixels, dpi, (x, y) = crop.pixels, crop.dpi, crop.origin
    if 2 * aligned.radius < LOOSE * max(pixels.shape):  # The gallery keeps no document text.
        left, top, right, bottom = aligned.close_up
        pixels, x, y = pixels[top:bottom, left:right], x + left, y + top
    kept = x, y, x + pixels.shape[1], y + pixels.shape[0]
    if (scale := min(1, LARGEST_STORED / max(pixels.shape))) < 1:
        pixels = shrink(pixels, *(max(1, round(n * scale)) for n in pixels.shape[1::-1]))
        dpi = dpi and dpi * scale
    if pixels is not crop.pixels:  # Features must be those that a rebuild from the stored crop gives.
        aligned = align(model.backend, [pixels])[0]
    aligned = replace(aligned, ignored=tuple(_within(box, kept, scale) for box in sorted(set(ignore))))
    png = encode(pixels, aligned.ignored)
    return Prepared(Impression(digest, png, dpi, model.describe([aligned])[0]), aligned)


def checked_box(box: object) -> Box:
    """As four plain integers, whatever sequence of whatever kind of them it came as."""
    try:
        left, top, right, bottom = map(operator.index, box)  # type: ignore[call-overload]
    except (TypeError, ValueError):
        raise InputError(f"a box is four whole numbers, left, top, right and bottom, not {box!r}") from None
    return left, top, right, bottom


def _within(box: Box, kept: Box, scale: float) -> Box:
    """A box on the page, in the pixels of the stored crop."""
    left, top = (max(box[axis], kept[axis]) - kept[axis] for axis in (0, 1))
    right, bottom = (min(box[axis + 2], kept[axis + 2]) - kept[axis] for axis in (0, 1))
    if left >= right or top >= bottom:
        raise InputError(
            "the box to ignore, {},{},{},{}, has no part in the seal at {},{},{},{}".format(*box, *kept)
        )
    return round(left * scale), round(top * scale), round(right * scale), round(bottom * scale)


def _only_seal(
    model: Model, source: Source, choice: Choice, checkpoint: Callable[[], None] | None
) -> tuple[Crop, str]:
    found: list[tuple[Crop, str]] = []
    for page in read_pages(source):
        if isinstance(page, InputError):
            raise page
        if choice.page in (None, page.number):
            stamps = (
                [_chosen(page, choice.box)]
                if choice.box
                else template_crops(model.backend, model.bundle, page, choice.mode)
            )
            found += [(crop, _digest(crop.pixels if choice.box else page.cut(page.box))) for crop in stamps]
        if len(found) > 1:
            places = "; ".join(
                f"page {c.page}" + (" box {},{},{},{}".format(*c.box) if c.box else "") for c, _ in found
            )
            raise InputError(f"several seals, so choose one by its page and box: {places}")
        if checkpoint:
            checkpoint()
    if not found:
        where = f" on page {choice.page}" if choice.page else ""
        raise InputError(
            f"no seal found{where}: give its box, or the mode crop if the whole image is the seal"
        )
    return found[0]


def _chosen(page: Page, box: Box) -> Crop:
    left, top, right, bottom = box
    _, _, width, height = page.box
    if not (0 <= left < right <= width and 0 <= top < bottom <= height):
        raise InputError(
            f"the box {left},{top},{right},{bottom} is not within the page's {width} x {height} pixels"
        )
    check_size(right - left, bottom - top)
    return Crop(page.cut(box), page.number, page.dpi, box, origin=(left, top))


def _digest(pixels: np.ndarray) -> str:
    """Of the pixels, so that neither the file's format nor the model changes it."""
    gray = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    return hashlib.sha256(f"{gray.shape}".encode() + gray.tobytes()).hexdigest()
