"""Damage that PDFium draws as blank paper, without a word."""

import io
import zlib
from contextlib import suppress
from typing import Any

import pypdfium2 as pdfium
from PIL import Image

from runtime.errors import InputError
from runtime.io.page import check_size
from runtime.io.pdf_objects import Objects

SMALLEST_IMAGE = 64  # pixels a side; a rule or a bullet holds no seal
END_OF_IMAGE = b"\xff\xd9"  # of JPEG and JPEG 2000
CHUNK = 1 << 14  # Deflate expands this to 16 MB at most.


def check_image(image: pdfium.PdfImage) -> None:
    width, height = image.get_px_size()
    if min(width, height) < SMALLEST_IMAGE:
        return
    check_size(width, height)
    bits, filters = image.get_metadata().bits_per_pixel, image.get_filters()
    if not bits:
        raise InputError("an image on the page is damaged")
    if filters[-1:] in (["DCTDecode"], ["JPXDecode"]):
        whole = _is_whole_jpeg(bytes(image.get_data(decode_simple=len(filters) > 1)))
    else:
        whole = filters != ["FlateDecode"] or _inflates(bytes(image.get_data()), width * height * bits // 8)
    if not whole:
        raise InputError("an image on the page is cut off or damaged")


def _is_whole_jpeg(data: bytes) -> bool:
    if END_OF_IMAGE in data[-16:]:
        return True
    with suppress(
        Exception
    ):  # Some writers pad the data, or leave the marker out, so decoding has the last word.
        Image.open(io.BytesIO(data), formats=("JPEG", "JPEG2000")).load()
        return True
    return False


def _inflates(data: bytes, enough: float = float("inf")) -> bool:
    """To its proper end, or to `enough` bytes: some writers leave out the checksum."""
    inflater, length = zlib.decompressobj(), 0
    with suppress(zlib.error):
        for start in range(0, len(data), CHUNK):
            length += len(inflater.decompress(data[start : start + CHUNK]))
            if inflater.eof or length >= enough:
                return True
    return False


def check_blank(objects: Objects, index: int) -> None:
    """Tell a blank page from one whose drawing instructions are lost, which PDFium cannot."""
    try:
        lost = (page := objects.page(index)) is not None and _are_lost(page)
    except Exception:  # pypdf raises errors of every kind.
        lost = True
    if lost:
        raise InputError("the page is damaged: what it should show is missing")


def _are_lost(page: Any) -> bool:
    if "/Contents" not in page:
        return False
    contents = page["/Contents"]
    for part in contents if isinstance(contents, list) else [contents]:
        stream = part.get_object()
        # pypdf hides a failure to inflate, so this takes the stream as it is stored.
        if (
            stream.get("/Filter") in ("/FlateDecode", ["/FlateDecode"])
            and stream._data
            and not _inflates(stream._data)
        ):
            return True
    return any(operator == b"Do" for _, operator in page.get_contents().operations)
