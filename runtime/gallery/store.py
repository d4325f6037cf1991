"""The gallery: enrolled crops, a log of changes, and a cache of features."""

import json
import os
import sqlite3
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from runtime.errors import GalleryError, InputError, NameTakenError, NotEnrolledError
from runtime.gallery.database import PARTS, Database

MAX_NAME = 200
SECONDS = len("2000-01-01T00:00:00")
# An impression's id, name, dpi and cached summary. Naming a million of these would slow opening.
Listed = tuple[int, str, float | None, bytes | None]


class Stored(NamedTuple):
    impression: int
    digest: str
    dpi: float | None
    png: bytes


class Written(NamedTuple):
    """What an enrollment did."""

    impressions: tuple[int, ...]  # the id of each that was given
    added: int
    erased: int


class Mark(NamedTuple):
    """A line of the log. Its time is to the microsecond, so no other gallery's history has the same."""

    revision: int = 0
    time: str = ""
    action: str = ""
    name: str = ""
    new_name: str | None = None


class Features(NamedTuple):
    summary: bytes  # is always in memory
    detail: bytes  # is read for the shortlist
    template: bytes  # is read to verify


@dataclass(frozen=True)
class Impression:
    digest: str
    png: bytes
    dpi: float | None
    features: Features


@dataclass(frozen=True)
class Change:
    time: str
    action: str
    name: str
    new_name: str | None
    revision: int  # of the gallery, once this change was made


def normalized(name: str) -> str:
    """The name in the one Unicode spelling that is stored: macOS decomposes file names."""
    return unicodedata.normalize("NFC", name).strip()


def clean_name(name: str) -> str:
    name = normalized(name)
    if not 0 < len(name) <= MAX_NAME:
        raise InputError(f"a seal's name has 1 to {MAX_NAME} characters")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise InputError(f"the name {name!r} holds a control character or an undecodable byte")
    return name


def taken(name: str) -> NameTakenError:
    return NameTakenError(f"{name!r} is already enrolled with another image: use add or replace")


class Gallery(Database):
    def enroll(
        self, name: str, impressions: Sequence[Impression], model: str, add: bool, replace: bool
    ) -> Written:
        """Store the impressions that the name lacks, all or none."""
        with self.transaction(create=True) as database:
            held = set(self.digests(name))
            given = {impression.digest: impression for impression in impressions}
            new = [impression for digest, impression in given.items() if digest not in held]
            dropped = held - set(given) if replace else set()
            if held and new and not (add or replace):
                raise taken(name)
            database.executemany(
                "DELETE FROM impressions WHERE name = ? AND digest = ?", [(name, d) for d in dropped]
            )
            for one in new:
                row = database.execute(
                    "INSERT INTO impressions VALUES (NULL, ?, ?, ?, ?)", (name, one.digest, one.dpi, one.png)
                )
                self._cache(database, row.lastrowid or 0, model, one.features)
            if new or dropped:
                self._note(database, "replace" if dropped else "add" if held else "enroll", name)
            else:
                database.rollback()
            ids = self.digests(name)
            return Written(tuple(ids[one.digest] for one in impressions), len(new), len(dropped))

    def digests(self, name: str) -> dict[str, int]:
        """With the id of each."""
        return dict(self.rows("SELECT digest, id FROM impressions WHERE name = ?", name))

    def rename(self, name: str, new_name: str) -> None:
        with self.transaction() as database:
            self.require(name)
            if self.has(new_name):
                raise NameTakenError(f"{new_name!r} is already enrolled")
            database.execute("UPDATE impressions SET name = ? WHERE name = ?", (new_name, name))
            self._note(database, "rename", name, new_name)

    def remove(self, name: str, impression: int | None = None) -> None:
        with self.transaction() as database:
            self.require(name)
            if impression is not None and impression not in self.digests(name).values():
                raise NotEnrolledError(f"{name!r} has no impression {impression}")
            database.execute(
                "DELETE FROM impressions WHERE name = ? AND id = coalesce(?, id)", (name, impression)
            )
            self._note(database, "prune" if self.has(name) else "remove", name)

    def restore(self, backup: str | os.PathLike[str]) -> None:
        """No revision or id is used again, since results on record may cite those that are undone."""
        revision = last_id = 0
        with self._lock, closing(Gallery(backup)) as source:
            if not source.exists():
                raise GalleryError(f"{os.fspath(backup)}: no such backup")
            with suppress(GalleryError):  # What is being replaced may be past reading.
                revision = self.revision()
                ((last_id,),) = self.rows("SELECT coalesce(max(seq), 0) FROM sqlite_sequence")
            self.overwrite_with(source)
            with self.transaction() as database:
                database.execute("UPDATE sqlite_sequence SET seq = max(seq, ?)", (last_id,))
                file = os.fsencode(os.path.basename(backup)).decode(errors="replace")
                self._note(database, "restore", file, after=revision)

    def _note(
        self,
        database: sqlite3.Connection,
        action: str,
        name: str,
        new_name: str | None = None,
        after: int = 0,
    ) -> None:
        time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        mark = Mark(max(after, self.revision()) + 1, time, action, name, new_name)
        database.execute("INSERT INTO log VALUES (?, ?, ?, ?, ?)", mark)

    def has(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM impressions WHERE name = ? LIMIT 1", name))

    def require(self, name: str) -> None:
        if not self.has(name):
            raise NotEnrolledError(f"{name!r} is not enrolled")

    def names(self, search: str = "", offset: int = 0, limit: int | None = None) -> dict[str, int]:
        if offset < 0 or (limit or 0) < 0:
            raise InputError("an offset or limit cannot be negative")
        query = "SELECT name, count(*) FROM impressions GROUP BY name ORDER BY name"
        if wanted := normalized(search).casefold():  # SQLite folds only ASCII.
            return dict([row for row in self.rows(query) if wanted in row[0].casefold()][offset:][:limit])
        bounds = (min(bound, sys.maxsize) for bound in (-1 if limit is None else limit, offset))
        return dict(self.rows(f"{query} LIMIT ? OFFSET ?", *bounds))

    def count(self, search: str = "") -> int:
        if normalized(search):
            return len(self.names(search))
        return int(self.rows("SELECT count(DISTINCT name) FROM impressions")[0][0])

    def stored(self, name: str) -> list[Stored]:
        rows = self.rows("SELECT id, digest, dpi, png FROM impressions WHERE name = ? ORDER BY id", name)
        if not rows:
            raise NotEnrolledError(f"{name!r} is not enrolled")
        return list(map(Stored._make, rows))

    def log(self) -> list[Change]:
        return [
            Change(f"{mark.time[:SECONDS]}Z", mark.action, mark.name, mark.new_name, mark.revision)
            for mark in map(Mark._make, self.rows("SELECT * FROM log ORDER BY id"))
        ]

    def revision(self) -> int:
        """It rises with every change, by any process."""
        return self.last_mark().revision

    def last_mark(self) -> Mark:
        return Mark(*next(iter(self.rows("SELECT * FROM log ORDER BY id DESC LIMIT 1")), ()))

    def marks_after(self, mark: Mark) -> list[Mark] | None:
        """None if the file no longer continues that history, so that its ids may be other crops."""
        marks = list(map(Mark._make, self.rows("SELECT * FROM log WHERE id >= ? ORDER BY id", mark.revision)))
        if mark.revision and marks[:1] != [mark]:
            return None
        later = marks[bool(mark.revision) :]
        return None if any(one.action == "restore" for one in later) else later

    def listing(self, model: str, name: str | None = None) -> list[Listed]:
        """One name's impressions, or all."""
        where, values = ("ORDER BY id", []) if name is None else ("WHERE name = ?", [name])
        join = "LEFT JOIN summaries ON impression = id AND model = ?"
        rows = self.cached_rows(
            f"SELECT id, name, dpi, bytes FROM impressions {join} {where}", model, *values
        )
        if rows is None:
            rows = self.rows(f"SELECT id, name, dpi, NULL FROM impressions {where}", *values)
        return rows

    def png(self, impression: int) -> bytes | None:
        rows = self.rows("SELECT png FROM impressions WHERE id = ?", impression)
        return rows[0][0] if rows else None

    def details(self, impressions: list[int], model: str) -> dict[int, bytes]:
        query = "SELECT impression, bytes FROM json_each(?) CROSS JOIN details ON impression = value AND model = ?"
        return dict(self.cached_rows(query, json.dumps(impressions), model) or ())

    def template(self, impression: int, model: str) -> bytes | None:
        rows = self.cached_rows(
            "SELECT bytes FROM plates WHERE impression = ? AND model = ?", impression, model
        )
        return rows[0][0] if rows else None

    def cache(self, model: str, rebuilt: Mapping[int, Features], since: Mark) -> None:
        """`since` is a mark from before their crops were read."""
        with self.transaction() as database:
            if self.marks_after(since) is None:
                return
            for impression, features in rebuilt.items():
                self._cache(database, impression, model, features)

    @staticmethod
    def _cache(database: sqlite3.Connection, impression: int, model: str, features: Features) -> None:
        """The latest other model keeps its features, so trying a model does not slow a running server."""
        for part, blob in zip(PARTS, features, strict=True):
            latest = f"SELECT max(rowid) FROM {part} WHERE impression = ?1 AND model != ?2"
            database.execute(
                f"DELETE FROM {part} WHERE impression = ?1 AND rowid IS NOT ({latest})", (impression, model)
            )
            database.execute(
                f"INSERT INTO {part} SELECT id, ?, ? FROM impressions WHERE id = ?", (model, blob, impression)
            )
