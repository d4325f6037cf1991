"""Image files to upright pages, a page for each frame."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from runtime.errors import InputError
from runtime.io.arrays import on_white
from runtime.io.formats import PILLOW_FORMATS, is_heif
from runtime.io.jpeg import jpeg_page
from runtime.io.page import (
    MAX_PAGES,
    Page,
    check_page_count,
    check_size,
    scanner_dpi,
    strips,
    with_square_pixels,
)


def open_image(file: BinaryIO, head: bytes) -> Image.Image | None:
    """None if the file is no image."""
    try:
        if is_heif(head):
            from pi_heif.as_plugin import HeifImageFile  # Registering it would change the host's own Pillow.

            file.seek(0)
            return HeifImageFile(file)
        return Image.open(file, formats=PILLOW_FORMATS)
    except UnidentifiedImageError:
        return None
    except Exception as error:  # Pillow's decoders raise errors of every kind.
        raise _unreadable(error) from error


def image_pages(image: Image.Image, file: BinaryIO, first: int, drafts: bool) -> Iterator[Page | InputError]:
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        frames, broken = _tiff_frames(image)
    else:
        frames, broken = list(range(_frame_count(image))), None
    check_page_count(len(frames))
    for number, frame in enumerate(frames[first - 1 :], first):
        try:
            yield _page(image, frame, file, number, drafts)
        except InputError as error:
            yield InputError(f"page {number}: {error}") if len(frames) > 1 else error
    if broken:
        yield InputError(f"page {len(frames) + 1} and any after it: {broken}")


def _unreadable(error: Exception) -> InputError:
    if isinstance(error, InputError):
        return error
    if isinstance(error, Image.DecompressionBombError):
        return InputError("the image has more pixels than the limit")
    return InputError(f"the image is cut off or damaged ({' '.join(str(error).split())})")


def _frame_count(image: Image.Image) -> int:
    if image.format == "MPO":  # A camera's JPEG: what follows the photo is its preview, depth or gain map.
        return 1
    try:
        return int(getattr(image, "n_frames", 1))
    except Exception as error:
        raise _unreadable(error) from error


@dataclass(frozen=True)
class _TiffEntry:
    area: int
    is_thumbnail: bool  # by its own word


def _is_thumbnail(image: Image.Image) -> bool:
    return isinstance(image, TiffImagePlugin.TiffImageFile) and bool(
        image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1
        or image.tag_v2.get(ExifTags.Base.SubfileType) == 2
    )


def _tiff_frames(image: Image.Image) -> tuple[list[int], InputError | None]:
    """The entries that are pages, and why their list broke off if it did."""
    entries, broken = [], None
    try:
        for frame in range(2 * MAX_PAGES + 1):
            image.seek(frame)
            entries.append(
                _TiffEntry(image.width * image.height, _is_thumbnail(image) and not _hides_more(image))
            )
    except EOFError:
        pass
    except Exception as error:
        broken = _unreadable(error)
    largest = max((entry.area for entry in entries if not entry.is_thumbnail), default=0)
    return [
        n for n, entry in enumerate(entries) if not entry.is_thumbnail or 2 * entry.area > largest
    ], broken


def _hides_more(image: Image.Image) -> bool:
    """Cameras and some scanners put the full image in a subdirectory of its thumbnail."""
    return _is_thumbnail(image) and ExifTags.Base.SubIFDs in image.getexif()


@dataclass(frozen=True)
class _Notes:
    """What EXIF says. Where it is damaged it says nothing, and the picture is still read."""

    orientation: int
    photographed: bool


def _notes(image: Image.Image) -> _Notes:
    orientation, photographed = 1, False
    with suppress(Exception):
        orientation = int(image.getexif().get(ExifTags.Base.Orientation, 1))
        photographed = ExifTags.Base.ExposureTime in image.getexif().get_ifd(ExifTags.IFD.Exif)
    return _Notes(orientation, photographed)


def _page(image: Image.Image, frame: int, file: BinaryIO, number: int, drafts: bool) -> Page:
    try:
        image.seek(frame)
        if isinstance(image, TiffImagePlugin.TiffImageFile) and _hides_more(image):
            image = max([image, *image.get_child_images()], key=lambda one: one.width * one.height)
        check_size(*image.size)
        across, down = (float(dpi) for dpi in image.info.get("dpi") or image.info.get("resolution") or (0, 0))
        if (
            image.format == "PNG"
        ):  # Its EXIF may follow the pixels, whose damage must not pass for the EXIF's.
            image.load()
        notes = _notes(image)  # Pillow turns a TIFF as it loads, and drops the tag, so ask first.
        dpi, turned = None if notes.photographed else scanner_dpi(max(across, down)), notes.orientation > 4
        if image.format in ("JPEG", "MPO") and image.mode != "CMYK":  # OpenCV decodes straight into an array.
            file.seek(0)
            page = jpeg_page(file.read(), image, number, dpi, drafts and across == down, turned)
        else:
            pixels = _decode(image)
            page = Page(number, pixels, dpi, rgb=pixels.ndim == 3)
    except Exception as error:
        raise _unreadable(error) from error
    return replace(
        page, pixels=with_square_pixels(page.pixels, *((down, across) if turned else (across, down)))
    )


def _decode(image: Image.Image) -> np.ndarray:
    """Gray or RGB."""
    image.load()
    if _notes(image).orientation > 1:  # Not in place: an animation's next frame is drawn over this one.
        image = image.copy()
        with suppress(Exception):  # It turns the pixels first, and may then fail to rewrite odd EXIF.
            ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        levels = np.asarray(image)
        levels = levels.astype(levels.dtype.newbyteorder("="), copy=False)
        gray = cv2.convertScaleAbs(levels, alpha=255 / max(float(levels.max()), 1e-6))
        white_is_zero = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
        return np.invert(gray) if white_is_zero else gray
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    pixels = np.empty(image.size[::-1] if mode == "L" else (*image.size[::-1], 3), np.uint8)
    for rows in strips(*image.size):
        strip = image.crop((0, rows.start, image.width, rows.stop))
        levels = np.asarray(strip if strip.mode == mode else strip.convert(mode))
        pixels[rows] = on_white(levels) if mode == "RGBA" else levels
    return pixels
