"""What a run has done so far, in a SQLite file in its folder, so that it can resume."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from runtime.errors import InputError
from runtime.gallery.store import Impression
from runtime.results import Box

FILE = ".progress.db"
# Paths are JSON, since a file's name need not be UTF-8.
SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 16384; PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, version TEXT, error TEXT);
CREATE TABLE IF NOT EXISTS stamps (
    id INTEGER PRIMARY KEY, path TEXT REFERENCES files ON DELETE CASCADE, facts TEXT, summary BLOB, detail BLOB);
CREATE INDEX IF NOT EXISTS by_path ON stamps (path);
CREATE TABLE IF NOT EXISTS crops (id INTEGER PRIMARY KEY REFERENCES stamps ON DELETE CASCADE, png BLOB);
CREATE TABLE IF NOT EXISTS texts (id INTEGER PRIMARY KEY REFERENCES stamps ON DELETE CASCADE, lines TEXT);
CREATE TABLE IF NOT EXISTS verdicts (id INTEGER PRIMARY KEY, verdict TEXT);
CREATE TABLE IF NOT EXISTS written (path TEXT PRIMARY KEY);
"""


class Facts(NamedTuple):
    page: int
    box: Box
    dpi: float | None
    known: str | None = None  # the enrolled name that it matches or resembles
    matches: bool = False
    score: float = 0
    tentative: bool = False  # It counts only in a group with a sure stamp.


class Stamp(NamedTuple):
    id: int
    file: str
    facts: Facts


class Verdict(NamedTuple):
    """How a stamp compared with the dies before it. A die has the id of its first stamp."""

    die: int
    other: int | None = None  # a die that it passes as too, or if it is a die's first, that it resembles
    score: float = 0


class Scanned(NamedTuple):
    file: str
    version: str  # of the file and of the settings
    error: str | None
    stamps: list[tuple[Facts, Impression]]


class Work:
    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / FILE, threading.Lock()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not self._path.exists():
            if any(folder.iterdir()):
                raise InputError(f"{folder}: it holds other files; choose a new or empty folder")
            folder.chmod(0o700)
            os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
        self._database = sqlite3.connect(self._path, timeout=0, check_same_thread=False)
        with self._using() as database:
            database.executescript(SCHEMA)

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.Error as error:
            cause = "another run is using the folder" if "locked" in str(error) else error
            raise InputError(f"{self._path}: {cause}") from error

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._using() as database:
            return database.execute(query, values).fetchall()

    def close(self) -> None:
        self._database.close()

    def pending(self, versions: Mapping[str, str]) -> list[str]:
        """Forgets the files that are gone or have changed. Returns those still to be read, failed ones too."""
        held = {
            json.loads(path): rest for path, *rest in self._rows("SELECT path, version, error FROM files")
        }
        stale = {file for file, (version, _) in held.items() if versions.get(file) != version}
        with self._using() as database:
            for file in stale:
                self._forget(database, json.dumps(file))
        return [file for file in versions if file not in held or file in stale or held[file][1]]

    @staticmethod
    def _forget(database: sqlite3.Connection, path: str) -> None:
        if database.execute("SELECT 1 FROM stamps WHERE path = ?", (path,)).fetchone():
            database.execute("DELETE FROM verdicts")
        database.execute("DELETE FROM files WHERE path = ?", (path,))

    def add(self, scanned: Scanned) -> None:
        path = json.dumps(scanned.file)
        with self._using() as database:
            self._forget(database, path)
            database.execute("INSERT INTO files VALUES (?, ?, ?)", (path, scanned.version, scanned.error))
            for facts, impression in scanned.stamps:
                values = path, json.dumps(facts), impression.features.summary, impression.features.detail
                row = database.execute("INSERT INTO stamps VALUES (NULL, ?, ?, ?, ?)", values).lastrowid
                database.execute("INSERT INTO crops VALUES (?, ?)", (row, impression.png))
                database.execute("DELETE FROM verdicts")  # So that the order of runs changes no result.

    def errors(self) -> dict[str, str]:
        rows = self._rows("SELECT path, error FROM files WHERE error IS NOT NULL ORDER BY path")
        return {json.loads(path): error for path, error in rows}

    def stamps(self) -> list[Stamp]:
        stamps = []
        for key, path, text in self._rows("SELECT id, path, facts FROM stamps ORDER BY path, id"):
            facts = Facts(*json.loads(text))
            stamps.append(Stamp(key, json.loads(path), facts._replace(box=tuple(facts.box))))  # type: ignore[arg-type]
        return stamps

    def summaries(self, ids: list[int]) -> bytearray:
        return self._joined("summary", ids)

    def details(self, ids: list[int]) -> bytearray:
        return self._joined("detail", ids)

    def _joined(self, column: str, ids: list[int]) -> bytearray:
        query = f"SELECT {column} FROM json_each(?) CROSS JOIN stamps ON stamps.id = value"
        return bytearray().join(blob for (blob,) in self._rows(query, json.dumps(ids)))

    def png(self, stamp: int) -> bytes:
        return bytes(self._rows("SELECT png FROM crops WHERE id = ?", stamp)[0][0])

    def verdicts(self) -> dict[int, Verdict]:
        return {key: Verdict(*json.loads(text)) for key, text in self._rows("SELECT * FROM verdicts")}

    def add_verdicts(self, verdicts: Mapping[int, Verdict]) -> None:
        with self._using() as database:
            rows = [(key, json.dumps(verdict)) for key, verdict in verdicts.items()]
            database.executemany("INSERT INTO verdicts VALUES (?, ?)", rows)

    def text(self, stamp: int) -> tuple[str, ...] | None:
        rows = self._rows("SELECT lines FROM texts WHERE id = ?", stamp)
        return tuple(json.loads(rows[0][0])) if rows else None

    def add_text(self, stamp: int, lines: Sequence[str]) -> None:
        self._rows("INSERT INTO texts VALUES (?, ?)", stamp, json.dumps(lines))

    def written(self) -> list[str]:
        """The pictures that earlier runs put in the folder."""
        return [path for (path,) in self._rows("SELECT path FROM written")]

    def will_write(self, paths: Iterable[str]) -> None:
        with self._using() as database:
            database.execute("DELETE FROM written")
            database.executemany("INSERT INTO written VALUES (?)", ((path,) for path in paths))
