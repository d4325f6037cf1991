"""The gallery's SQLite file: opening it, its schema, and the migration of earlier formats.

It uses the rollback journal, not WAL: that opens on a read-only disk, and leaves no second file
in which a removed template could linger.
"""

import os
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from runtime.errors import GalleryError, cause_of

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"SEAL")
SETTINGS = (
    "page_size = 16384",
    "cache_size = 48",
    "secure_delete = ON",
    "foreign_keys = ON",
    "synchronous = EXTRA",
)
TRUTH = (
    """CREATE TABLE impressions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, digest TEXT NOT NULL,
        dpi REAL, png BLOB NOT NULL, UNIQUE (name, digest))""",
    """CREATE TABLE log (
        id INTEGER PRIMARY KEY, time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
        action TEXT NOT NULL, name TEXT NOT NULL, new_name TEXT)""",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
# Each part of the features has its own table, so that reading the small ones skips the large.
PARTS = ("summaries", "details", "plates")
CACHE = (
    *(
        f"""CREATE TABLE {part} (
            impression INTEGER NOT NULL REFERENCES impressions ON DELETE CASCADE, model TEXT NOT NULL,
            bytes BLOB NOT NULL, PRIMARY KEY (impression, model))"""
        for part in PARTS
    ),
    "CREATE INDEX listing ON impressions (id, name, dpi)",
    f"PRAGMA user_version = {FORMAT}",
)
FROM_FORMAT_1 = ("DROP TABLE features", *CACHE)


def _format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


class Database:
    """Safe to share between threads. A path of None keeps it in memory."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.path = None if path is None else Path(path).absolute()
        self.openings = 0  # Counts up when another file, such as a backup, takes the path.
        self._label = "the gallery" if path is None else os.fspath(path)
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode = self._format = 0

    def exists(self) -> bool:
        return self._inode_now() is not None

    def _inode_now(self) -> int | None:
        if self.path is None:
            return 0 if self._connection else None
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return None
        return status.st_ino if status.st_size else None

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def _connected(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._current(create)
            except sqlite3.Error as error:
                raise GalleryError(f"{self._label}: {error}") from error
            except OSError as error:
                raise GalleryError(f"{self._label}: {cause_of(error)}") from error

    def _current(self, create: bool) -> sqlite3.Connection:
        inode = self._inode_now()
        if inode is None:
            if not create:
                raise GalleryError(f"{self._label}: no such gallery; enrolling a seal creates it")
            if self.path:
                self.path.touch(0o600)
                self.path.chmod(0o600)  # It may have been there, empty and readable.
            inode = self.path.stat().st_ino if self.path else 0
        if self._connection is None or inode != self._inode:
            self.close()
            self._connection, self._inode = self._open(create), inode
            self.openings += 1
        return self._connection

    def _open(self, create: bool) -> sqlite3.Connection:
        if self.path and not os.access(self.path, os.R_OK):
            raise GalleryError(f"{self._label}: permission denied; only its owner can read a gallery")
        address = f"{self.path.as_uri()}?mode=rw" if self.path else ":memory:"
        connection = sqlite3.connect(address, 30, isolation_level=None, check_same_thread=False, uri=True)
        try:
            for setting in SETTINGS:
                connection.execute(f"PRAGMA {setting}")
            if create and not connection.execute("PRAGMA page_count").fetchone()[0]:
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    beaten_to_it = connection.execute("SELECT 1 FROM sqlite_master").fetchone()
                    for statement in () if beaten_to_it else TRUTH + CACHE:
                        connection.execute(statement)
            if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise GalleryError(f"{self._label}: not a sealmatch gallery")
            self._format = _format_of(connection)
            if self._format > FORMAT:
                raise GalleryError(f"{self._label}: gallery format {self._format} needs a newer sealmatch")
        except BaseException:
            connection.close()
            raise
        return connection

    @contextmanager
    def transaction(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        """Only a write migrates the file, so an earlier format can be read where it lies."""
        with self._connected(create) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            for statement in FROM_FORMAT_1 if _format_of(connection) == 1 else ():
                connection.execute(statement)
            yield connection

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._connected() as connection:
            return connection.execute(query, values).fetchall()

    def cached_rows(self, query: str, *values: object) -> list[Any] | None:
        """Like `rows`, but None while the file's format has no tables for this cache."""
        with self._connected() as connection:
            if self._format < FORMAT:
                self._format = _format_of(connection)
            return connection.execute(query, values).fetchall() if self._format == FORMAT else None

    def backup(self, destination: str | os.PathLike[str]) -> None:
        """Write a consistent copy, whoever is using the gallery. It never overwrites a file."""
        if os.path.lexists(destination):
            raise GalleryError(f"{os.fspath(destination)}: already exists")
        with self._connected() as connection:
            try:
                with tempfile.TemporaryDirectory(dir=Path(destination).parent) as scratch:
                    copy = Path(scratch, "gallery")
                    copy.touch(0o600)
                    with closing(sqlite3.connect(copy)) as target:
                        connection.backup(target)
                    copy.rename(destination)
            except OSError as error:
                raise GalleryError(f"{os.fspath(destination)}: {cause_of(error)}") from error
