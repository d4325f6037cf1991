"""Results as a table, JSON or CSV. Names and paths stay text in each."""

from __future__ import annotations

import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from runtime.results import Result

CSV_COLUMNS = (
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
)
# What a spreadsheet would run as a formula, or rewrite as a number, date or truth value.
MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
NOT_KEPT_AS_TEXT = re.compile(
    r"[\s=+\-@'\uff1d\uff0b\uff0d\uff20].*|[$(.]?\d[\d\s.,:/%)e+-]*|true|false"
    rf"|\d+[ ./-]*{MONTH}[ ./\d-]*|{MONTH}[ ./-]*\d[ ,./\d-]*",
    re.IGNORECASE | re.DOTALL,
)


def printable(text: str) -> str:
    """A file's name must not be able to move the cursor or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(line: str, file: Any = None) -> None:
    """Print without tearing a progress bar."""
    from tqdm import tqdm

    tqdm.write(printable(line), file=file)


def complain(message: str) -> int:
    """Returns the exit status."""
    say(f"sealmatch: {message}", sys.stderr)
    return 1


def progress(items: Iterable[Any], label: str, total: int | None = None) -> Iterable[Any]:
    from tqdm import tqdm

    return tqdm(items, label, total, leave=False, delay=0.5, disable=None)


def print_json(result: Result) -> None:
    say(json.dumps(result.to_dict()))


def table_printer(files: list[str]) -> Callable[[Result], None]:
    width = min(60, max(map(len, ["file", *files])))
    say(f"{'file':<{width}}  page  decision  score  angle  seal")

    def print_rows(result: Result) -> None:
        file = f"{result.file:<{width}}"
        for seal in result.seals:
            angle = "" if seal.angle is None or seal.decision == "unknown" else f"{seal.angle:.0f}"
            say(
                f"{file}  {seal.page:>4}  {seal.decision:<8}  {seal.score:5.2f}  {angle:>5}  {seal.name or seal.reason}"
            )
        if not result.seals and not result.error:
            say(f"{file}        no seal")

    return print_rows


def csv_printer() -> Callable[[Result], None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    sys.stdout.write("\ufeff")  # Without it, Excel reads UTF-8 as the local code page.
    writer = csv.writer(sys.stdout)
    writer.writerow(CSV_COLUMNS)

    def print_rows(result: Result) -> None:
        rows: list[list[object]] = [
            [
                seal.page,
                seal.decision,
                seal.name,
                seal.score,
                seal.candidates[0].name if seal.candidates else None,
                seal.angle,
                *seal.box,
                seal.reason,
            ]
            for seal in result.seals
        ]
        for row in rows or [[None] * (len(CSV_COLUMNS) - 2)]:
            writer.writerow(map(_cell, [result.file, *row, result.error]))

    return print_rows


def _cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and NOT_KEPT_AS_TEXT.fullmatch(value) else value
