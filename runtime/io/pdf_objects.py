"""A PDF's own dictionaries, for what PDFium does not tell."""

from functools import cached_property
from typing import Any, BinaryIO


class Objects:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    @cached_property
    def _reader(self) -> Any:
        from pypdf import PdfReader  # Slow to load, and many files never need it.

        try:
            return PdfReader(self._file)
        except Exception as error:  # of every kind. Kept, or each page would try the whole file again.
            return error

    def page(self, index: int) -> Any:
        """None if the file is encrypted."""
        if isinstance(self._reader, Exception):
            raise self._reader.with_traceback(None)
        self._reader.resolved_objects.clear()  # Or it would keep every page's image.
        return None if self._reader.is_encrypted else self._reader.pages[index]
