"""Files, bytes and arrays to upright pages, one page at a time."""

import io
import os
import stat
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from runtime.errors import InputError, cause_of
from runtime.io.arrays import Frame, array_page, frame_page
from runtime.io.formats import HEAD_BYTES, is_pdf, looks_like_document, unread_kind
from runtime.io.images import image_pages, open_image
from runtime.io.page import MAX_BYTES, Page, check_page_count

DEEPEST_ATTACHMENT = 3
Source = str | os.PathLike[str] | bytes | np.ndarray | Frame


def name_of(source: Source) -> str | None:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def read_pages(source: Source, first: int = 1, drafts: bool = False) -> Iterator[Page | InputError]:
    """Each page from number `first` on, or in its place the reason that it cannot be read. Bad input never raises.

    With `drafts`, a large JPEG comes at half size, and can decode its original when that is needed.
    """
    try:
        if isinstance(source, Frame | np.ndarray):
            if first <= 1:
                yield frame_page(source) if isinstance(source, Frame) else array_page(source)
        elif isinstance(source, bytes | bytearray | memoryview):
            yield from _file_pages(io.BytesIO(source), len(source), None, max(1, first), drafts)
        elif isinstance(source, str | os.PathLike):
            if "\0" in os.fspath(source):
                raise InputError("the path has a NUL character")
            status = os.stat(source)
            if not stat.S_ISREG(status.st_mode):
                raise InputError("not a file, nor a folder with images that can be read")
            with open(source, "rb") as file:
                yield from _file_pages(file, status.st_size, name_of(source), max(1, first), drafts)
        else:
            raise InputError(f"expected a path, bytes, an array or a Frame, not {type(source).__name__}")
    except OSError as error:
        yield InputError(cause_of(error))
    except InputError as error:
        yield error


def _file_pages(
    file: BinaryIO, size: int, name: str | None, first: int, drafts: bool, depth: int = 0
) -> Iterator[Page | InputError]:
    if not 0 < size <= MAX_BYTES:
        raise InputError(f"the file is larger than {MAX_BYTES >> 30} GiB" if size else "the file is empty")
    head = file.read(HEAD_BYTES)
    if image := open_image(file, head):
        yield from image_pages(image, file, first, drafts)
    elif is_pdf(head):
        yield from _pdf_pages(file, first, drafts, depth)
    elif kind := unread_kind(head, name):
        raise InputError(f"this is {kind}, which is not read: save what it holds as PDFs or images")
    else:
        raise InputError("not a readable image or PDF: the format is unknown, or its header is damaged")


def _pdf_pages(file: BinaryIO, first: int, drafts: bool, depth: int) -> Iterator[Page | InputError]:
    """Its own pages, then those of its attached files, numbered on."""
    from runtime.io.pdf import Pdf  # Most hosts never pay for loading PDFium.

    pdf = Pdf(file, drafts)
    yield from pdf.pages(first)
    number = pdf.count
    for attachment in pdf.attachments():
        for page in _attached_pages(attachment.name, attachment.data, depth + 1):
            check_page_count(number := number + 1)
            if number < first:
                continue
            if isinstance(page, InputError):
                yield InputError(f"attached file {attachment.name!r}: {page}")
            else:
                yield replace(page, number=number)


def _attached_pages(name: str, data: bytes, depth: int) -> Iterator[Page | InputError]:
    if not looks_like_document(data[:HEAD_BYTES], name):  # such as the XML of an electronic invoice
        return
    try:
        if depth > DEEPEST_ATTACHMENT:
            raise InputError(f"it lies more than {DEEPEST_ATTACHMENT} attachments deep")
        yield from _file_pages(io.BytesIO(data), len(data), name, 1, False, depth)
    except InputError as error:
        yield error
