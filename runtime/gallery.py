"""The gallery file: enrolled crops, a log of changes, and a cache of features, in SQLite.

It uses the rollback journal, not WAL: that opens on a read-only disk, and leaves no second file
in which a removed template could linger.
"""

import os
import sqlite3
import tempfile
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runtime.errors import GalleryError, InputError, NameTakenError, NotEnrolledError, cause_of

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"SEAL")
MAX_NAME = 200
SCHEMA = (
    """CREATE TABLE impressions (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, digest TEXT NOT NULL,
        dpi REAL, png BLOB NOT NULL, UNIQUE (name, digest))""",
    """CREATE TABLE features (
        impression INTEGER NOT NULL REFERENCES impressions ON DELETE CASCADE, model TEXT NOT NULL,
        summary BLOB NOT NULL, plate BLOB NOT NULL, PRIMARY KEY (impression, model))""",
    """CREATE TABLE log (
        id INTEGER PRIMARY KEY, time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
        action TEXT NOT NULL, name TEXT NOT NULL, new_name TEXT)""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)


@dataclass(frozen=True)
class Impression:
    digest: str
    png: bytes
    dpi: float | None
    summary: bytes
    plate: bytes


@dataclass(frozen=True)
class Change:
    time: str
    action: str
    name: str
    new_name: str | None


def normalised(name: str) -> str:
    """The name in the one Unicode spelling that is stored: macOS decomposes file names."""
    return unicodedata.normalize("NFC", name).strip()


def clean_name(name: str) -> str:
    name = normalised(name)
    if not 0 < len(name) <= MAX_NAME:
        raise InputError(f"a seal's name has 1 to {MAX_NAME} characters")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise InputError(f"the name {name!r} holds a control character or an undecodable byte")
    return name


class Gallery:
    """Safe to share between threads. A path of None keeps the gallery in memory."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.path = None if path is None else Path(path).absolute()
        self.openings = 0  # Counts up when another file, such as a backup, takes the path.
        self._label = "the gallery" if path is None else os.fspath(path)
        self._lock = threading.RLock()
        self._database: sqlite3.Connection | None = None
        self._inode = 0

    def exists(self) -> bool:
        return self._inode_now() is not None

    def _inode_now(self) -> int | None:
        if self.path is None:
            return 0 if self._database else None
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return None
        return status.st_ino if status.st_size else None

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
            self._database = None

    @contextmanager
    def _connected(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection(create)
            except sqlite3.Error as error:
                raise GalleryError(f"{self._label}: {error}") from error
            except OSError as error:
                raise GalleryError(f"{self._label}: {cause_of(error)}") from error

    def _connection(self, create: bool) -> sqlite3.Connection:
        inode = self._inode_now()
        if inode is None:
            if not create:
                raise GalleryError(f"{self._label}: no such gallery; enrolling a seal creates it")
            if self.path:
                self.path.touch(0o600)
                self.path.chmod(0o600)  # It may have been there, empty and readable.
            inode = self.path.stat().st_ino if self.path else 0
        if self._database is None or inode != self._inode:
            self.close()
            self._database, self._inode = self._open(create), inode
            self.openings += 1
        return self._database

    def _open(self, create: bool) -> sqlite3.Connection:
        if self.path and not os.access(self.path, os.R_OK):
            raise GalleryError(f"{self._label}: permission denied; only its owner can read a gallery")
        address = f"{self.path.as_uri()}?mode=rw" if self.path else ":memory:"
        database = sqlite3.connect(address, 30, isolation_level=None, check_same_thread=False, uri=True)
        try:
            for setting in (
                "page_size = 16384",
                "secure_delete = ON",
                "foreign_keys = ON",
                "synchronous = EXTRA",
            ):
                database.execute(f"PRAGMA {setting}")
            if create and not database.execute("PRAGMA page_count").fetchone()[0]:
                with database:
                    database.execute("BEGIN IMMEDIATE")
                    if not database.execute(
                        "SELECT 1 FROM sqlite_master"
                    ).fetchone():  # unless just beaten to it
                        for statement in SCHEMA:
                            database.execute(statement)
            if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise GalleryError(f"{self._label}: not a sealmatch gallery")
            if (found := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise GalleryError(f"{self._label}: gallery format {found} needs a newer sealmatch")
        except BaseException:
            database.close()
            raise
        return database

    @contextmanager
    def _transaction(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        with self._connected(create) as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._connected() as database:
            return database.execute(query, values).fetchall()

    def enroll(
        self, name: str, impressions: Sequence[Impression], model: str, add: bool, replace: bool
    ) -> int:
        """Store the impressions that the name lacks, all or none. Returns how many those were."""
        with self._transaction(create=True) as database:
            held = {digest for (digest,) in self._rows("SELECT digest FROM impressions WHERE name = ?", name)}
            given = {impression.digest: impression for impression in impressions}
            new = [impression for digest, impression in given.items() if digest not in held]
            dropped = held - set(given) if replace else set()
            if held and new and not (add or replace):
                raise NameTakenError(f"{name!r} is already enrolled with another image: use add or replace")
            database.executemany(
                "DELETE FROM impressions WHERE name = ? AND digest = ?", [(name, d) for d in dropped]
            )
            for one in new:
                row = database.execute(
                    "INSERT INTO impressions VALUES (NULL, ?, ?, ?, ?)", (name, one.digest, one.dpi, one.png)
                )
                database.execute(
                    "INSERT INTO features VALUES (?, ?, ?, ?)", (row.lastrowid, model, one.summary, one.plate)
                )
            if new or dropped:
                self._note(database, "replace" if dropped else "add" if held else "enroll", name)
            return len(new)

    def rename(self, name: str, new_name: str) -> None:
        with self._transaction() as database:
            self.require(name)
            if self.has(new_name):
                raise NameTakenError(f"{new_name!r} is already enrolled")
            database.execute("UPDATE impressions SET name = ? WHERE name = ?", (new_name, name))
            self._note(database, "rename", name, new_name)

    def remove(self, name: str) -> None:
        with self._transaction() as database:
            self.require(name)
            database.execute("DELETE FROM impressions WHERE name = ?", (name,))
            self._note(database, "remove", name)

    @staticmethod
    def _note(database: sqlite3.Connection, action: str, name: str, new_name: str | None = None) -> None:
        database.execute(
            "INSERT INTO log (action, name, new_name) VALUES (?, ?, ?)", (action, name, new_name)
        )

    def backup(self, destination: str | os.PathLike[str]) -> None:
        """Write a consistent copy, whoever is using the gallery. It never overwrites a file."""
        if os.path.lexists(destination):
            raise GalleryError(f"{os.fspath(destination)}: already exists")
        with self._connected() as database:
            try:
                with tempfile.TemporaryDirectory(dir=Path(destination).parent) as scratch:
                    copy = Path(scratch, "gallery")
                    copy.touch(0o600)
                    with closing(sqlite3.connect(copy)) as target:
                        database.backup(target)
                    copy.rename(destination)
            except OSError as error:
                raise GalleryError(f"{os.fspath(destination)}: {cause_of(error)}") from error

    def has(self, name: str) -> bool:
        return bool(self._rows("SELECT 1 FROM impressions WHERE name = ? LIMIT 1", name))

    def require(self, name: str) -> None:
        if not self.has(name):
            raise NotEnrolledError(f"{name!r} is not enrolled")

    def names(self) -> dict[str, int]:
        return dict(self._rows("SELECT name, count(*) FROM impressions GROUP BY name ORDER BY name"))

    def pngs(self, name: str) -> list[bytes]:
        self.require(name)
        return [png for (png,) in self._rows("SELECT png FROM impressions WHERE name = ? ORDER BY id", name)]

    def log(self, after: int = 0) -> list[Change]:
        query = "SELECT time, action, name, new_name FROM log WHERE id > ? ORDER BY id"
        return [Change(*row) for row in self._rows(query, after)]

    def revision(self) -> int:
        """The number of changes so far, by any process."""
        return int(self._rows("SELECT coalesce(max(id), 0) FROM log")[0][0])

    def summaries(
        self, model: str, name: str | None = None
    ) -> list[tuple[int, str, float | None, bytes | None]]:
        """Id, name, dpi and cached summary of one name's impressions, or of all."""
        query = "SELECT id, name, dpi, summary FROM impressions LEFT JOIN features ON impression = id AND model = ?"
        return (
            self._rows(query, model) if name is None else self._rows(query + " WHERE name = ?", model, name)
        )

    def png(self, impression: int) -> bytes | None:
        rows = self._rows("SELECT png FROM impressions WHERE id = ?", impression)
        return rows[0][0] if rows else None

    def plate(self, impression: int, model: str) -> bytes | None:
        rows = self._rows("SELECT plate FROM features WHERE impression = ? AND model = ?", impression, model)
        return rows[0][0] if rows else None

    def cache(self, model: str, features: Iterable[tuple[int, bytes, bytes]]) -> None:
        """Keep rebuilt summaries and plates, in place of another model's."""
        with self._transaction() as database:
            for impression, summary, plate in features:
                database.execute("DELETE FROM features WHERE impression = ?", (impression,))
                database.execute(
                    "INSERT INTO features SELECT id, ?, ?, ? FROM impressions WHERE id = ?",
                    (model, summary, plate, impression),
                )
