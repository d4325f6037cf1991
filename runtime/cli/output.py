"""Results as a table, JSON or CSV. Names and paths stay text in each."""

from __future__ import annotations

import io
import json
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from runtime.io.spreadsheet import CSV_COLUMNS, row_writer

if TYPE_CHECKING:
    from runtime.results import Result


def printable(text: str) -> str:
    """A file's name must not be able to move the cursor or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


@cache
def _tqdm() -> Any:
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # Its own would start a second Python, to track a semaphore.
    return tqdm


def say(line: str, file: Any = None) -> None:
    """Print without tearing a progress bar."""
    _tqdm().write(printable(line), file=file)


def complain(message: str) -> int:
    """Returns the exit status."""
    say(f"sealmatch: {message}", sys.stderr)
    return 1


def progress(items: Iterable[Any], label: str, total: int | None = None) -> Iterable[Any]:
    return _tqdm()(items, label, total, leave=False, delay=0.5, disable=None)


def listed_files(paths: Iterable[str]) -> list[str]:
    from runtime.io.files import find_files

    with _counting_skipped() as skipped:
        return list(find_files(paths, skipped))


def named_files(paths: Iterable[str]) -> dict[str, list[str]]:
    from runtime.io.files import labelled_files

    with _counting_skipped() as skipped:
        return labelled_files(paths, skipped)


@contextmanager
def _counting_skipped() -> Iterator[list[str]]:
    from runtime.io.files import skipped_line

    skipped: list[str] = []
    yield skipped
    if skipped:
        say(f"sealmatch: {skipped_line(skipped)}", sys.stderr)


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
            if seal.text:
                say(f"{'':<{width}}        reads: {' | '.join(seal.text)}")
        if not result.seals and not result.error:
            say(f"{file}        no seal")

    return print_rows


def csv_printer() -> Callable[[Result], None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    write = row_writer(sys.stdout, CSV_COLUMNS)

    def print_rows(result: Result) -> None:
        for seal in result.seals:
            nearest = seal.candidates[0].name if seal.candidates else None
            box = dict(zip(("x0", "y0", "x1", "y1"), seal.box, strict=True))
            write(vars(result) | vars(seal) | box | {"nearest": nearest})
        if not result.seals:
            write(vars(result))

    return print_rows
