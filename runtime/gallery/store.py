"""The gallery: enrolled crops, a log of changes, and a cache of features."""

import json
import sqlite3
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from runtime.errors import InputError, NameTakenError, NotEnrolledError
from runtime.gallery.database import PARTS, Database

MAX_NAME = 200
Listed = tuple[int, str, float | None, bytes | None]  # an impression's id, name, dpi and cached summary


class Features(NamedTuple):
    summary: bytes  # is always in memory
    detail: bytes  # is read for the shortlist
    plate: bytes  # is read to verify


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


class Gallery(Database):
    def enroll(
        self, name: str, impressions: Sequence[Impression], model: str, add: bool, replace: bool
    ) -> int:
        """Store the impressions that the name lacks, all or none. Returns how many those were."""
        with self.transaction(create=True) as database:
            held = {digest for (digest,) in self.rows("SELECT digest FROM impressions WHERE name = ?", name)}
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
                self._cache(database, row.lastrowid or 0, model, one.features)
            if new or dropped:
                self._note(database, "replace" if dropped else "add" if held else "enroll", name)
            return len(new)

    def rename(self, name: str, new_name: str) -> None:
        with self.transaction() as database:
            self.require(name)
            if self.has(new_name):
                raise NameTakenError(f"{new_name!r} is already enrolled")
            database.execute("UPDATE impressions SET name = ? WHERE name = ?", (new_name, name))
            self._note(database, "rename", name, new_name)

    def remove(self, name: str) -> None:
        with self.transaction() as database:
            self.require(name)
            database.execute("DELETE FROM impressions WHERE name = ?", (name,))
            self._note(database, "remove", name)

    @staticmethod
    def _note(database: sqlite3.Connection, action: str, name: str, new_name: str | None = None) -> None:
        database.execute(
            "INSERT INTO log (action, name, new_name) VALUES (?, ?, ?)", (action, name, new_name)
        )

    def has(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM impressions WHERE name = ? LIMIT 1", name))

    def require(self, name: str) -> None:
        if not self.has(name):
            raise NotEnrolledError(f"{name!r} is not enrolled")

    def names(self) -> dict[str, int]:
        return dict(self.rows("SELECT name, count(*) FROM impressions GROUP BY name ORDER BY name"))

    def pngs(self, name: str) -> list[bytes]:
        self.require(name)
        return [png for (png,) in self.rows("SELECT png FROM impressions WHERE name = ? ORDER BY id", name)]

    def log(self, after: int = 0) -> list[Change]:
        query = "SELECT time, action, name, new_name FROM log WHERE id > ? ORDER BY id"
        return [Change(*row) for row in self.rows(query, after)]

    def revision(self) -> int:
        """The number of changes so far, by any process."""
        return int(self.rows("SELECT coalesce(max(id), 0) FROM log")[0][0])

    def listing(self, model: str, name: str | None = None) -> list[Listed]:
        """One name's impressions, or all."""
        where, values = ("ORDER BY id", []) if name is None else ("WHERE name = ?", [name])
        join = "LEFT JOIN summaries ON impression = id AND model = ?"
        cached = self.cached_rows(
            f"SELECT id, name, dpi, bytes FROM impressions {join} {where}", model, *values
        )
        return (
            self.rows(f"SELECT id, name, dpi, NULL FROM impressions {where}", *values)
            if cached is None
            else cached
        )

    def png(self, impression: int) -> bytes | None:
        rows = self.rows("SELECT png FROM impressions WHERE id = ?", impression)
        return rows[0][0] if rows else None

    def details(self, impressions: list[int], model: str) -> dict[int, bytes]:
        query = "SELECT impression, bytes FROM json_each(?) CROSS JOIN details ON impression = value AND model = ?"
        return dict(self.cached_rows(query, json.dumps(impressions), model) or ())

    def plate(self, impression: int, model: str) -> bytes | None:
        rows = self.cached_rows(
            "SELECT bytes FROM plates WHERE impression = ? AND model = ?", impression, model
        )
        return rows[0][0] if rows else None

    def cache(self, model: str, rebuilt: Mapping[int, Features]) -> None:
        with self.transaction() as database:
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
