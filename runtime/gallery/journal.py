"""Tells a gallery's own rollback journal from one that a crash left beside an earlier file.

SQLite replays whichever journal has the right name, which destroys a backup that was put in the
place of a crashed gallery. The layouts read here are those of https://www.sqlite.org/fileformat.html.

Closing a file drops all of the process's locks on it. So call these only while no connection of
this process is using the gallery.
"""

import struct
import sys
import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple

from runtime.errors import GalleryError

HEADER_BYTES = 100
COUNTER, PAGE_COUNT, APPLICATION, COUNTER_COPY = (slice(start, start + 4) for start in (24, 28, 68, 92))
LOCK_START, LOCK_BYTES = 1 << 30, 512
MAGIC = bytes.fromhex("d9d505f920a163d7")
SEGMENT = struct.Struct(">8sIIIII")


class _Before(NamedTuple):
    """The database as it was when the journal's transaction began."""

    pages: int
    header: bytes | None  # None if the transaction had not touched the first page


def journal_of(path: Path) -> Path:
    return Path(f"{path.resolve()}-journal")


def header_of(path: Path) -> bytes:
    with open(path, "rb") as file:
        return file.read(HEADER_BYTES)


def copy_database(original: BinaryIO, copy: BinaryIO) -> None:
    """The copy's count of changes is its checksum, which shows that nothing has written to it since."""
    header = bytearray(original.read(HEADER_BYTES))
    copy.write(header)
    header[COUNTER] = header[COUNTER_COPY] = _checksum(original, copy).to_bytes(4, "big")
    copy.seek(0)
    copy.write(header)


def _checksum(rest: BinaryIO, copy: BinaryIO | None = None) -> int:
    checksum = 0
    while piece := rest.read(1 << 20):
        checksum = zlib.crc32(piece, checksum)
        if copy:
            copy.write(piece)
    return checksum


def discard_if_foreign(path: Path) -> None:
    journal = journal_of(path)
    if not journal.exists():
        return
    with open(path, "rb") as file:
        if not _is_foreign(journal, file):
            return
    try:
        with open(path, "r+b") as locked:
            if sys.platform != "win32":  # There, a journal that is in use cannot be deleted.
                import fcntl

                fcntl.lockf(locked, fcntl.LOCK_EX, LOCK_BYTES, LOCK_START)
            if _is_foreign(journal, locked):  # A busy writer may have misled the first look.
                journal.unlink(missing_ok=True)
    except OSError as error:
        raise GalleryError(f"{journal}: it is left from another file, and must be deleted") from error


def _is_foreign(journal: Path, database: BinaryIO) -> bool:
    header = database.read(HEADER_BYTES)
    try:
        with open(journal, "rb") as file:
            before = _before(file)
    except FileNotFoundError:
        return False
    if before is None or header == before.header:
        return False
    counter = int.from_bytes(header[COUNTER], "big")
    if before.header:  # A commit counts up by one.
        return counter != (int.from_bytes(before.header[COUNTER], "big") + 1) % (1 << 32)
    if not before.pages:  # It was creating the file.
        return counter > 1
    return int.from_bytes(header[PAGE_COUNT], "big") != before.pages or counter == _checksum(database)


def _before(journal: BinaryIO) -> _Before | None:
    """None if SQLite would not replay it."""
    before, start, sector, page = None, 0, 0, 0
    while len(opening := journal.read(SEGMENT.size)) == SEGMENT.size and opening.startswith(MAGIC):
        _, records, _, pages, *sizes = SEGMENT.unpack(opening)
        if before is None:
            before, (sector, page) = _Before(pages, None), sizes
        if not sector:
            return None
        start += sector
        for _ in range(records):
            journal.seek(start)
            if len(record := journal.read(4 + HEADER_BYTES)) < 4 + HEADER_BYTES:
                return before
            if int.from_bytes(record[:4], "big") == 1:
                return before._replace(header=record[4:])
            start += page + 8
        journal.seek(start := -(-start // sector) * sector)
    return before
