"""Files, bytes and arrays to upright pages, one page at a time."""

import io
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, Literal

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from runtime.errors import InputError, cause_of
from runtime.io.page import MAX_BYTES, MAX_PAGES, Page, check_size, scanner_dpi

FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000")
SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".webp", ".bmp", ".gif"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".jp2", ".pdf"),
}


@dataclass(frozen=True)
class Frame:
    """A scanner's raw 8-bit pixels, which are read in place. `stride` is bytes per row."""

    data: bytes | bytearray | memoryview | np.ndarray
    width: int
    height: int
    format: Literal["gray", "rgb", "bgr"] = "gray"
    stride: int | None = None
    dpi: float | None = None


Source = str | os.PathLike[str] | bytes | np.ndarray | Frame


def name_of(source: Source) -> str | None:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def read_pages(source: Source) -> Iterator[Page | InputError]:
    """Each page, or in its place the reason that it cannot be read. Bad input never raises."""
    try:
        if isinstance(source, Frame):
            yield _frame_page(source)
        elif isinstance(source, np.ndarray):
            yield Page(1, _eight_bit(source))
        elif isinstance(source, bytes | bytearray | memoryview):
            yield from _file_pages(io.BytesIO(source), len(source))
        elif isinstance(source, str | os.PathLike):
            status = os.stat(source)
            if not stat.S_ISREG(status.st_mode):
                raise InputError("not a file, nor a folder with images that can be read")
            with open(source, "rb") as file:
                yield from _file_pages(file, status.st_size)
        else:
            raise InputError(f"expected a path, bytes, an array or a Frame, not {type(source).__name__}")
    except OSError as error:
        yield InputError(cause_of(error))
    except InputError as error:
        yield error


def _frame_page(frame: Frame) -> Page:
    if frame.format not in ("gray", "rgb", "bgr"):
        raise InputError(f"a frame's format is gray, rgb or bgr, not {frame.format!r}")
    check_size(frame.width, frame.height)
    channels = 1 if frame.format == "gray" else 3
    stride = frame.stride or frame.width * channels
    if stride < frame.width * channels:
        raise InputError(f"a stride of {stride} bytes is shorter than a row of {frame.width} pixels")
    try:
        shape, strides = (frame.height, frame.width, channels), (stride, channels, 1)
        pixels = np.ndarray(shape, np.uint8, frame.data, strides=strides)
    except (TypeError, ValueError, BufferError) as error:
        raise InputError(f"the buffer does not hold the frame: {error}") from error
    return Page(1, pixels[..., 0] if channels == 1 else pixels, scanner_dpi(frame.dpi), frame.format == "rgb")


def _eight_bit(pixels: np.ndarray) -> np.ndarray:
    """An OpenCV array as gray or BGR bytes, on white where it was transparent."""
    if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"an image array is gray, BGR or BGRA, but this one's shape is {pixels.shape}")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"an image array holds uint8 or uint16, not {pixels.dtype}")
    check_size(pixels.shape[1], pixels.shape[0])
    if pixels.dtype == np.uint16:
        pixels = (pixels >> max(0, int(pixels.max()).bit_length() - 8)).astype(np.uint8)
    if pixels.shape[2:] == (4,):
        return 255 - cv2.multiply(~pixels[..., :3], pixels[..., [3, 3, 3]], scale=1 / 255)
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels


def _file_pages(file: BinaryIO, size: int) -> Iterator[Page | InputError]:
    if not 0 < size <= MAX_BYTES:
        raise InputError(f"the file is larger than {MAX_BYTES >> 30} GiB" if size else "the file is empty")
    opening = file.read(1024)
    try:
        image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        if b"%PDF-" not in opening:
            raise InputError(
                "not a readable image or PDF: the format is unknown, or its header is damaged"
            ) from None
        from runtime.io.pdf import pdf_pages  # Most hosts never pay for loading PDFium.

        yield from pdf_pages(file)
        return
    except Exception as error:  # Pillow's decoders raise errors of every kind.
        raise _unreadable(error) from error
    if image.format != "TIFF":
        yield _image_page(image, file, 1)
    else:
        yield from _tiff_pages(image, file)


def _unreadable(error: Exception) -> InputError:
    if isinstance(error, InputError):
        return error
    if isinstance(error, Image.DecompressionBombError):
        return InputError("the image has more pixels than the limit")
    return InputError(f"the image is cut off or damaged ({error})")


def _tiff_pages(image: Image.Image, file: BinaryIO) -> Iterator[Page | InputError]:
    frames, broken = [], None
    try:
        for frame in range(2 * MAX_PAGES + 1):
            image.seek(frame)
            if frame == 0 or not image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:  # no thumbnails
                frames.append(frame)
    except EOFError:
        pass
    except Exception as error:
        broken = InputError(f"page {len(frames) + 1} and any after it: {_unreadable(error)}")
    if len(frames) > MAX_PAGES:
        raise InputError(f"the file has more than {MAX_PAGES:,} pages")
    for number, frame in enumerate(frames, 1):
        try:
            image.seek(frame)
            yield _image_page(image, file, number)
        except InputError as error:
            yield InputError(f"page {number}: {error}")
    if broken:
        yield broken


def _image_page(image: Image.Image, file: BinaryIO, number: int) -> Page:
    try:
        check_size(*image.size)
        across, down = (float(dpi) for dpi in image.info.get("dpi") or image.info.get("resolution") or (0, 0))
        # Pillow turns a TIFF as it loads, and drops the tag, so ask first.
        if image.format != "PNG" and image.getexif().get(ExifTags.Base.Orientation, 1) > 4:
            across, down = down, across
        pixels, rgb = _decode(image, file)
        photographed = ExifTags.Base.ExposureTime in image.getexif().get_ifd(ExifTags.IFD.Exif)
    except Exception as error:
        raise _unreadable(error) from error
    dpi = max(across, down)
    if 0 < 1.02 * min(across, down) < dpi < 5 * min(across, down):  # a fax's oblong pixels
        size = round(pixels.shape[1] * dpi / across), round(pixels.shape[0] * dpi / down)
        check_size(*size)
        pixels = cv2.resize(pixels, size)
    return Page(number, pixels, None if photographed else scanner_dpi(dpi), rgb and pixels.ndim == 3)


def _decode(image: Image.Image, file: BinaryIO) -> tuple[np.ndarray, bool]:
    """The pixels, and whether any colours are in RGB order."""
    if image.format == "JPEG" and image.mode != "CMYK":  # OpenCV decodes straight into an array.
        file.seek(0)
        pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_ANYCOLOR)
        if pixels is None:
            raise OSError("the JPEG data ends early")
        return pixels, False
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        levels = np.asarray(image, np.float32)
        gray = cv2.convertScaleAbs(levels, alpha=255 / max(float(levels.max()), 1e-6))
        white_is_zero = image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
        return 255 - gray if white_is_zero else gray, True
    if image.has_transparency_data:
        return _eight_bit(np.asarray(image.convert("RGBA"))), True
    mode = "L" if image.mode in ("1", "L") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode)), True
