"""A PDF's pages as a viewer shows them, annotations and signature fields included, and its attached files."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO

import pypdfium2 as pdfium
from pypdfium2 import raw

from runtime.errors import InputError
from runtime.io.page import Page, check_page_count, check_size, scanner_dpi
from runtime.io.pdf_damage import SMALLEST_IMAGE, check_blank, check_image
from runtime.io.pdf_objects import Objects
from runtime.io.pdf_scan import scanned_page

RENDER_DPI = 300
COARSEST_SCAN = 145  # dpi; a coarser image is a backdrop for whatever else is on its page
LARGEST_RENDER = 40_000_000  # pixels; a poster is drawn at less than RENDER_DPI
PROBE = 96  # pixels long, of the drawing that shows whether an image has a mask
PAGES_PER_OPENING = 8  # PDFium keeps every image that it has parsed until the document closes.
_pdfium_lock = threading.RLock()  # PDFium is not thread-safe, even across documents.


@dataclass(frozen=True)
class Attachment:
    name: str
    data: bytes


class Pdf:
    """`count` is known, and `attachments` may be called, once `pages` has run to its end."""

    def __init__(self, file: BinaryIO, drafts: bool) -> None:
        self._file, self._objects, self._drafts = file, Objects(file), drafts
        self.count = self._listed = 0
        self._pinned: list[int] = []  # the indexes of the pages to which a file is pinned

    def pages(self, first: int) -> Iterator[Page | InputError]:
        start = first - 1
        while start < self.count or start == first - 1:
            with self._opened() as document:
                for index in range(start, min(start + PAGES_PER_OPENING, self.count)):
                    yield self._page(document, index)
            start += PAGES_PER_OPENING

    def attachments(self) -> Iterator[Attachment]:
        if not (self._listed or self._pinned):
            return
        with self._opened() as document:
            for index in range(self._listed):
                with _pdfium_lock:
                    attachment = _attachment(document, raw.FPDFDoc_GetAttachment(document, index))
                yield attachment
            for index in self._pinned:
                with _pdfium_lock, closing(document[index]) as page:
                    pinned = [
                        _attachment(document, raw.FPDFAnnot_GetFileAttachment(annotation))
                        for annotation in _annotations(page, raw.FPDF_ANNOT_FILEATTACHMENT)
                    ]
                yield from pinned

    @contextmanager
    def _opened(self) -> Iterator[pdfium.PdfDocument]:
        with _pdfium_lock:
            document = _open(self._file)
            self.count, self._listed, forms = (
                len(document),
                document.count_attachments(),
                document.get_formtype(),
            )
        try:
            check_page_count(self.count)
            if forms == raw.FORMTYPE_XFA_FULL:
                raise InputError("the PDF is a dynamic XFA form, which is not read: print it to a PDF")
            yield document
        finally:
            with _pdfium_lock:
                document.close()

    def _page(self, document: pdfium.PdfDocument, index: int) -> Page | InputError:
        try:
            with _pdfium_lock, closing(document[index]) as page:
                self._pinned += [index] * bool(list(_annotations(page, raw.FPDF_ANNOT_FILEATTACHMENT)))
                if not raw.FPDFPage_CountObjects(page):
                    check_blank(self._objects, index)
                return _render(page, index, self._objects, self._drafts)
        except InputError as error:
            return InputError(f"page {index + 1}: {error}")
        except (pdfium.PdfiumError, UnicodeDecodeError) as error:
            return InputError(f"page {index + 1}: the page is damaged ({error})")


def _open(file: BinaryIO) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(file)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError("the PDF is encrypted: save a copy without the password") from error
        raise InputError("the PDF is cut off or damaged") from error
    # Only this draws signature fields. `init_forms` would leave it out where the PDF declares no form.
    config = raw.FPDF_FORMFILLINFO(version=2)
    document.formenv = pdfium.PdfFormEnv(raw.FPDFDOC_InitFormFillEnvironment(document, config), config)
    return document


def _annotations(page: pdfium.PdfPage, kind: int) -> Iterator[Any]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            if raw.FPDFAnnot_GetSubtype(annotation) == kind:
                yield annotation
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _attachment(document: pdfium.PdfDocument, handle: Any) -> Attachment:
    attachment = pdfium.PdfAttachment(handle, document)
    try:
        return Attachment(attachment.get_name(), bytes(attachment.get_data()))
    except pdfium.PdfiumError as error:
        raise InputError(f"attached file {attachment.get_name()!r} is missing or damaged") from error


def _stamped_images(page: pdfium.PdfPage) -> Iterator[pdfium.PdfImage]:
    for kind in (raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WIDGET):
        for annotation in _annotations(page, kind):
            for index in range(raw.FPDFAnnot_GetObjectCount(annotation)):
                part = pdfium.PdfObject(raw.FPDFAnnot_GetObject(annotation, index), page=page, pdf=page.pdf)
                if part.type == raw.FPDF_PAGEOBJ_FORM:
                    yield from page.get_objects([raw.FPDF_PAGEOBJ_IMAGE], form=part)
                elif part.type == raw.FPDF_PAGEOBJ_IMAGE:
                    yield part


def _render(page: pdfium.PdfPage, index: int, objects: Objects, drafts: bool) -> Page:
    width, height = page.get_size()
    images = list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    for image in chain(images, _stamped_images(page)):
        check_image(image)
    if len(images) == 1 and (scan := scanned_page(page, images[0], objects, index, drafts)):
        return scan
    own_dpi = _dpi_of_scan(page, images[0]) if len(images) == 1 else None
    scale = own_dpi / 72 if own_dpi else min(RENDER_DPI / 72, math.sqrt(LARGEST_RENDER / (width * height)))
    check_size(round(width * scale), round(height * scale))
    # The size is rounded up, so stay a hair under it.
    with closing(page.render(scale * (1 - 1e-6), force_bitmap_format=raw.FPDFBitmap_BGR)) as bitmap:
        return Page(index + 1, bitmap.to_numpy(), scanner_dpi(own_dpi))  # The array keeps the buffer alive.


def _dpi_of_scan(page: pdfium.PdfPage, image: pdfium.PdfImage) -> float | None:
    """If the page is a scan, which keeps its own pixels because nothing on it is finer."""
    left, bottom, right, top = image.get_bounds()
    area, size = (right - left) * (top - bottom), image.get_px_size()
    if image.level or min(size) < SMALLEST_IMAGE or not 0.9 < area / math.prod(page.get_size()) < 1.1:
        return None
    dpi = 72 * math.sqrt(math.prod(size) / area)
    coarsest = 72 * min(min(size) / min(page.get_size()), max(size) / max(page.get_size()))
    alone = raw.FPDFPage_CountObjects(page) == 1 and not raw.FPDFPage_GetAnnotCount(page)
    if coarsest < COARSEST_SCAN and not alone:
        return None
    return dpi if coarsest > 0.95 * RENDER_DPI or _is_opaque(page) else None


def _is_opaque(page: pdfium.PdfPage) -> bool:
    """A compact scan has a coarse image for its colours, seen through a fine mask."""
    probe = page.render(PROBE / max(page.get_size()), fill_color=(255, 255, 255, 0))
    with closing(probe):
        opacity = probe.to_numpy()[..., 3]
        down, across = (length // 8 for length in opacity.shape)  # The scan may have a margin.
        return bool(opacity[down : -down - 1, across : -across - 1].min(initial=255) == 255)
