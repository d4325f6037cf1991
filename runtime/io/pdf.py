"""A PDF's pages as a viewer shows them, annotations and signature fields included."""

import math
import threading
from collections.abc import Iterator
from typing import BinaryIO

import pypdfium2 as pdfium

from runtime.errors import InputError
from runtime.io.page import MAX_PAGES, Page, check_size, scanner_dpi

RENDER_DPI = 300
LARGEST_RENDER = 40_000_000  # pixels; a poster is drawn at less than RENDER_DPI
PAGES_PER_OPENING = 8  # PDFium keeps every image that it has parsed until the document closes.
_pdfium_lock = threading.RLock()  # PDFium is not thread-safe, even across documents.


def pdf_pages(file: BinaryIO) -> Iterator[Page | InputError]:
    index, count = 0, 1
    while index < count:
        with _pdfium_lock:
            document = _open(file)
            count = len(document)
        try:
            if count > MAX_PAGES:
                raise InputError(f"the file has more than {MAX_PAGES:,} pages")
            for _ in range(min(PAGES_PER_OPENING, count - index)):
                yield _page(document, index)
                index += 1
        finally:
            with _pdfium_lock:
                document.close()


def _open(file: BinaryIO) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(file)
        document.init_forms()  # Without this, a seal in a signature field is not drawn.
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise InputError("the PDF is encrypted: save a copy without the password") from error
        raise InputError("the PDF is cut off or damaged") from error
    return document


def _page(document: pdfium.PdfDocument, index: int) -> Page | InputError:
    with _pdfium_lock:
        try:
            page = document[index]
            try:
                return _render(page, index + 1)
            finally:
                page.close()
        except InputError as error:
            return InputError(f"page {index + 1}: {error}")
        except pdfium.PdfiumError as error:
            return InputError(f"page {index + 1}: the page is damaged ({error})")


def _render(page: pdfium.PdfPage, number: int) -> Page:
    width, height = page.get_size()
    scale, dpi = min(RENDER_DPI / 72, math.sqrt(LARGEST_RENDER / (width * height))), None
    images = list(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
    for image in images:
        size = image.get_px_size()
        if min(size) >= 64:
            check_size(*size)
            # PDFium draws nothing for an image that it cannot decode, which would pass for a blank page.
            if not image.get_metadata().bits_per_pixel:
                raise InputError("an image on the page is damaged")
    if len(images) == 1:
        left, bottom, right, top = images[0].get_bounds()
        area = (right - left) * (top - bottom)
        if 0.9 < area / (width * height) < 1.1:  # A scan keeps its own pixels.
            scale = math.sqrt(math.prod(images[0].get_px_size()) / area)
            dpi = scanner_dpi(scale * 72)
    check_size(round(width * scale), round(height * scale))
    # The size is rounded up, so stay a hair under it.
    bitmap = page.render(scale * (1 - 1e-6), force_bitmap_format=pdfium.raw.FPDFBitmap_BGR)
    pixels = bitmap.to_numpy()  # The array keeps the buffer alive.
    bitmap.close()
    return Page(number, pixels, dpi)
