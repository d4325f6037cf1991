"""CSV that a spreadsheet shows as it was written."""

import csv
import re
from collections.abc import Callable, Iterable
from typing import TextIO

CSV_COLUMNS = (
    *(
        "file",
        "page",
        "decision",
        "name",
        "score",
        "nearest",
        "angle",
        "x0",
        "y0",
        "x1",
        "y1",
        "reason",
        "error",
    ),
    *("code", "impression", "unchecked", "verified", "sha256", "model", "threshold", "revision", "text"),
)
# What a spreadsheet would run as a formula, or rewrite as a number, date or truth value.
# The review page uses the pattern too, so it must be valid in JavaScript.
MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
NOT_KEPT_AS_TEXT = re.compile(
    r"[\s=+\-@'\uff1d\uff0b\uff0d\uff20].*|[$(.]?\d[\d\s.,:/%)e+-]*|true|false"
    rf"|\d+[ ./-]*{MONTH}[ ./\d-]*|{MONTH}[ ./-]*\d[ ,./\d-]*",
    re.IGNORECASE | re.DOTALL,
)


def row_writer(file: TextIO, columns: Iterable[str]) -> Callable[[dict[str, object]], object]:
    """Writes the heading, and returns what writes a row. Keys that are no column are left out."""
    file.write("\ufeff")  # Without it, Excel reads UTF-8 as the local code page.
    writer = csv.DictWriter(file, list(columns), extrasaction="ignore")
    writer.writeheader()
    return lambda row: writer.writerow({column: _cell(value) for column, value in row.items()})


def _cell(value: object) -> object:
    if isinstance(value, list | tuple):
        value = " | ".join(map(str, value))
    return f"'{value}" if isinstance(value, str) and NOT_KEPT_AS_TEXT.fullmatch(value) else value
