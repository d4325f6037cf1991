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
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import quote
from weakref import WeakValueDictionary

from runtime.errors import GalleryError, cause_of
from runtime.gallery import journal
from runtime.io.private import new_private_file

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"SEAL", "big")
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


# One lock per file, so that nothing in this process is using it while it is read as plain bytes.
_locks: WeakValueDictionary[str, Any] = WeakValueDictionary()
_locks_lock = threading.Lock()


def _forget_locks() -> None:
    global _locks_lock
    _locks_lock = threading.Lock()
    _locks.clear()


if hasattr(os, "register_at_fork"):  # A child has none of the threads that may hold them.
    os.register_at_fork(after_in_child=_forget_locks)


def _lock_for(path: Path | None) -> Any:
    if path is None:
        return threading.RLock()
    with _locks_lock:
        return _locks.setdefault(os.path.realpath(path), threading.RLock())


class Stamp(NamedTuple):
    """Changes with every write to a file, and when another takes its place."""

    inode: int = 0
    size: int = 0
    changed: int = 0


def _format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _uri(path: Path) -> str:
    """`Path.as_uri` would import the whole HTTP client, at the first scan."""
    return "file:///" + quote(os.fsencode(path.as_posix()), "/:").lstrip("/")


class Database:
    """Safe to share between threads. A path of None keeps it in memory, or if it `spills`, in a nameless file."""

    def __init__(self, path: str | os.PathLike[str] | None, spills: bool = False) -> None:
        self._nowhere = "" if spills else ":memory:"
        self.path = None if path is None else Path(path).absolute()
        self._label = "the gallery" if path is None else os.fspath(path)
        self._lock = _lock_for(self.path)
        self._connection: sqlite3.Connection | None = None
        self._stamp: Stamp | None = None
        self._format = self._process = 0

    def exists(self) -> bool:
        return self.stamp() is not None

    def stamp(self) -> Stamp | None:
        if self.path is None:
            return Stamp() if self._connection else None
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return None
        return Stamp(status.st_ino, status.st_size, status.st_ctime_ns) if status.st_size else None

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
        if self._connection and (self.path is None or self._connection.in_transaction):
            return self._connection
        stamp = self.stamp()
        if stamp is None and self.path:
            if not create:
                raise GalleryError(f"{self._label}: no such gallery; enrolling a seal creates it")
            self.path.touch(0o600)
            self.path.chmod(0o600)  # It may have been there, empty and readable.
        # SQLite would keep its cached pages if a copy with the same count of changes overwrote the file.
        # Nor may a connection cross a fork.
        if self._connection is None or stamp is None or (stamp, os.getpid()) != (self._stamp, self._process):
            self.close()
            self._process = os.getpid()
            self._connection, self._stamp = self._open(create or self.path is None), stamp
        return self._connection

    def _open(self, create: bool) -> sqlite3.Connection:
        if self.path and not os.access(self.path, os.R_OK):
            raise GalleryError(f"{self._label}: permission denied; only its owner can read a gallery")
        if self.path:
            journal.discard_if_foreign(self.path)
        address = f"{_uri(self.path)}?mode=rw" if self.path else self._nowhere
        connection = sqlite3.connect(
            address, timeout=30, isolation_level=None, check_same_thread=False, uri=True
        )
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
            # This puts the file's header first in the journal, which ties the two together.
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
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
                with new_private_file(Path(destination)) as copy, self._bytes(connection) as original:
                    journal.copy_database(original, copy)
            except OSError as error:
                raise GalleryError(f"{os.fspath(destination)}: {cause_of(error)}") from error

    @contextmanager
    def _bytes(self, connection: sqlite3.Connection) -> Iterator[BinaryIO]:
        """The file as it stands, with writers held off."""
        if self.path is None:
            with tempfile.TemporaryDirectory() as scratch:
                with closing(sqlite3.connect(saved := Path(scratch, "gallery"))) as target:
                    connection.backup(target)
                with open(saved, "rb") as file:
                    yield file
            return
        with open(self.path, "rb") as file, connection:
            connection.execute("BEGIN")
            connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
            yield file

    def overwrite_with(self, backup: "Database") -> None:
        """All or nothing, and under the file's locks unless it is missing or too damaged to open."""
        if (
            self.path
            and backup.path
            and self.exists()
            and backup.exists()
            and self.path.samefile(backup.path)
        ):
            raise GalleryError(f"{backup._label}: the backup is the gallery itself")
        if backup.rows("PRAGMA integrity_check(1)") != [("ok",)]:
            raise GalleryError(f"{backup._label}: the backup is damaged")
        with self._lock:
            if self.path and (not self.exists() or self._is_damaged(self.path)):
                self.close()
                journal.journal_of(self.path).unlink(missing_ok=True)
                self.path.resolve().unlink(missing_ok=True)
                backup.backup(self.path.resolve())
                return
            with backup._connected() as source, self._connected() as target:
                source.backup(target)
                self._format = _format_of(target)

    def _is_damaged(self, path: Path) -> bool:
        try:
            self.rows("SELECT count(*) FROM sqlite_master")
        except GalleryError as error:
            if type(error.__cause__) is not sqlite3.DatabaseError:  # A lock or a full disk is a subclass.
                raise
            if int.from_bytes(journal.header_of(path)[journal.APPLICATION], "big") != APPLICATION_ID:
                raise GalleryError(f"{self._label}: not a sealmatch gallery; move it away first") from None
            return True
        return False
