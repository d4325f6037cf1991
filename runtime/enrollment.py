"""From a user's file to the one crop that is stored, with warnings about poor templates."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from runtime.detect.crops import Crop, Mode, find_crops
from runtime.errors import InputError
from runtime.gallery.store import Impression
from runtime.gallery.table import Table
from runtime.imaging.shrink import shrink
from runtime.io.page import Page, check_size
from runtime.io.read import Source, name_of, read_pages
from runtime.results import Box
from runtime.retrieve.align import LOOSE, Aligned, align
from runtime.retrieve.model import Model
from runtime.verify.decide import likeness
from runtime.verify.match import Case, Matcher

LARGEST_STORED = 1200  # pixels a side: more than any model looks at
FAINT = 0.2  # contrast
SMALL = 90  # pixels across
ALIKE = 0.7  # likeness


@dataclass(frozen=True)
class Choice:
    """Which seal of a file to enroll."""

    mode: Mode = "auto"
    page: int | None = None
    box: Box | None = None


@dataclass(frozen=True)
class Prepared:
    impression: Impression
    aligned: Aligned


def prepare(model: Model, source: Source, choice: Choice) -> Prepared:
    try:
        crop, digest = _only_seal(model, source, choice)
        aligned = align(model.backend, [crop.pixels])[0]
        if aligned.ink.blank:
            raise InputError("the image is blank: there is no seal to enroll")
    except InputError as error:
        raise InputError(f"{file}: {error}" if (file := name_of(source)) else str(error)) from None
    pixels, dpi = crop.pixels, crop.dpi
    if 2 * aligned.radius < LOOSE * max(pixels.shape):  # The gallery keeps no document text.
        left, top, right, bottom = aligned.close_up
        pixels = pixels[top:bottom, left:right]
    if (scale := LARGEST_STORED / max(pixels.shape)) < 1:
        pixels, dpi = (
            shrink(pixels, *(max(1, round(n * scale)) for n in pixels.shape[1::-1])),
            dpi and dpi * scale,
        )
    if pixels is not crop.pixels:  # Features must be those that a rebuild from the stored crop gives.
        aligned = align(model.backend, [pixels])[0]
    png = cv2.imencode(".png", pixels)[1].tobytes()
    return Prepared(Impression(digest, png, dpi, model.describe([aligned])[0]), aligned)


def _only_seal(model: Model, source: Source, choice: Choice) -> tuple[Crop, str]:
    found: list[tuple[Crop, str]] = []
    for page in read_pages(source):
        if isinstance(page, InputError):
            raise page
        if choice.page in (None, page.number):
            crops = (
                [_chosen(page, choice.box)]
                if choice.box
                else find_crops(model.backend, model.bundle, page, choice.mode)
            )
            found += [
                (crop, _digest(crop.pixels if choice.box else page.cut(page.box)))
                for crop in crops
                if not crop.tentative
            ]
        if len(found) > 1:
            places = "; ".join(
                f"page {c.page}" + (" box {},{},{},{}".format(*c.box) if c.box else "") for c, _ in found
            )
            raise InputError(f"several seals, so choose one by its page and box: {places}")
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
    return Crop(page.cut(box), page.number, page.dpi, box)


def _digest(pixels: np.ndarray) -> str:
    """Of the pixels, so that neither the file's format nor the model changes it."""
    gray = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    return hashlib.sha256(f"{gray.shape}".encode() + gray.tobytes()).hexdigest()


def warnings_for(name: str, templates: Sequence[Aligned], matcher: Matcher, table: Table) -> tuple[str, ...]:
    warnings = []
    for template in templates:
        if template.ink.contrast < FAINT:
            warnings.append("the template is faint: a darker impression will match more often")
        if 2 * template.radius < SMALL:
            warnings.append(
                f"the seal is only {2 * template.radius:.0f} pixels across: scan it at a higher resolution"
            )
        if table.live and matcher.verifies:
            case = Case(template, hits=matcher.rank([template], [template.circle], table)[0])
            others = [hit for hit in case.hits if hit.entry.name != name and hit.similarity > ALIKE]
            matcher.check([(case, others[:1])])
            alike = (
                other for other, (_, comparison) in case.compared.items() if likeness(comparison) > ALIKE
            )
            warnings += [
                f"it is nearly the same as {other!r}: scans of either may go to review" for other in alike
            ]
    return tuple(dict.fromkeys(warnings))
