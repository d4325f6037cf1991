"""Keeps the table in memory in step with the gallery file, whichever process changes it."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from runtime.errors import GalleryError
from runtime.gallery import crops
from runtime.gallery.database import Stamp
from runtime.gallery.store import Features, Gallery, Listed, Mark
from runtime.gallery.table import Entry, Table, summary_type
from runtime.register.template import Template
from runtime.retrieve.align import Aligned, align
from runtime.retrieve.model import Model

Progress = Callable[[Sequence[Any], str], Iterable[Any]]
READY_TEMPLATES = 8  # about 180 KB each
REBUILD_BATCH = 32


class Snapshot(NamedTuple):
    table: Table
    revision: int
    stamp: Stamp | None
    generation: int


class Index:
    """Only `snapshot` and `table` write to the gallery, to cache features. A search just reads."""

    def __init__(self, gallery: Gallery, model: Model, progress: Progress | None = None) -> None:
        self._gallery, self._model, self._progress = gallery, model, progress
        self._lock = threading.Lock()
        self._table = self._empty_table(0)
        self._seen: Mark | None = None
        self._generation = 0  # Counts up when what a search under way has read may be wrong.
        self._unsaved: dict[int, Features] = {}  # rebuilt while the file was read-only or its disk full
        self._lacking: set[int] = set()  # whose details a search did not find
        self.template = lru_cache(READY_TEMPLATES)(self._template)

    def table(self) -> Table:
        return self.snapshot().table

    def snapshot(self) -> Snapshot:
        """The table, with every change that was committed before this call."""
        with self._lock:
            stamp = self._gallery.stamp()
            marks = self._gallery.marks_after(self._seen) if self._seen else None
            seen, self._seen = self._seen, None  # If this fails half-way, the next call starts afresh.
            if seen is None or marks is None:
                self._generation += 1
                self._unsaved.clear()  # In another file, the same ids are other crops.
                seen = self._gallery.last_mark()
                self._load(seen)
            elif marks:
                seen = marks[-1]
                self._follow({name for mark in marks for name in (mark.name, mark.new_name) if name}, seen)
            if self._lacking:
                lacking, self._lacking = self._lacking, set()
                if list(self._rebuild(sorted(lacking), seen)):
                    self._generation += 1
                    self._load(seen)
            self._seen = seen
            return Snapshot(self._table, seen.revision, stamp, self._generation)

    def spoiled(self, snapshot: Snapshot) -> bool:
        """Whether a search must be made again: a backup was restored, or other models evicted features."""
        with self._lock:
            if not self._lacking and self._gallery.stamp() == snapshot.stamp:
                return self._generation != snapshot.generation
        return self.snapshot().generation != snapshot.generation

    def _empty_table(self, rows: int) -> Table:
        return Table(self._model.vector_length, self._model.detail, rows, self._details)

    def _forget_templates(self) -> None:
        """A new cache, since a search under way could still add to the old one."""
        self.template = lru_cache(READY_TEMPLATES)(self._template)

    def _load(self, mark: Mark) -> None:
        self._forget_templates()
        listed = self._gallery.listing(self._model.key)
        table = self._empty_table(len(listed))
        self._append(table, listed, mark)
        self._table = table

    def _follow(self, names: set[str], mark: Mark) -> None:
        table = self._table
        listed = [row for name in names for row in self._gallery.listing(self._model.key, name)]
        old = table.rows_of(names)
        gone = {entry.impression for row in old if (entry := table.entries[row])}
        gone -= {impression for impression, *_ in listed}
        # New rows come before old ones go, so that a search under way never misses the name.
        if len(table) + len(listed) <= table.capacity:
            self._append(table, listed, mark)
            for row in old:
                table.erase(row)
        else:
            self._load(mark)
        for impression in gone:  # A removed template must not stay in memory.
            self._unsaved.pop(impression, None)
            self._forget_templates()

    def _append(self, table: Table, listed: list[Listed], mark: Mark) -> None:
        missing = [impression for impression, _, _, summary in listed if not summary]
        rebuilt = {key: features.summary for key, features in self._rebuild(missing, mark)}
        dropped = set(missing) - set(rebuilt)
        kept = [row for row in listed if row[0] not in dropped] if dropped else listed
        blobs = b"".join([summary or rebuilt[impression] for impression, _, _, summary in kept])
        summaries = np.frombuffer(blobs, summary_type(self._model.vector_length))
        entries = [
            Entry(impression, name, dpi and radius * 25.4 / dpi)
            for (impression, name, dpi, _), radius in zip(kept, summaries["radius"].tolist(), strict=True)
        ]
        table.append(entries, summaries)

    def _rebuild(self, impressions: list[int], mark: Mark) -> Iterable[tuple[int, Features]]:
        """Features for crops that another model enrolled. Those that were just removed get none."""
        yield from ((key, features) for key in impressions if (features := self._unsaved.get(key)))
        impressions = [key for key in impressions if key not in self._unsaved]
        starts = range(0, len(impressions), REBUILD_BATCH)
        for start in self._progress(starts, "embedding") if self._progress and starts else starts:
            batch = impressions[start : start + REBUILD_BATCH]
            if aligned := {key: one for key in batch if (one := self.aligned(key))}:
                rebuilt = dict(zip(aligned, self._model.describe(list(aligned.values())), strict=True))
                try:
                    self._gallery.cache(self._model.key, rebuilt, mark)
                except GalleryError:
                    self._unsaved |= {
                        key: features._replace(template=b"") for key, features in rebuilt.items()
                    }
                yield from rebuilt.items()

    def _details(self, impressions: list[int]) -> bytearray:
        found = self._gallery.details(impressions, self._model.key)
        for key in impressions if len(found) < len(impressions) else ():
            if features := self._unsaved.get(key):
                found[key] = features.detail
            elif key not in found:
                self._lacking.add(key)
        blank = bytes(self._model.detail.itemsize)
        return bytearray().join([found.get(key, blank) for key in impressions])

    def aligned(self, impression: int) -> Aligned | None:
        """The enrolled crop itself, or None if it has just been removed."""
        png = self._gallery.png(impression)
        if png is None:
            return None
        crop, ignored = crops.decode(png)
        return replace(align(self._model.backend, [crop])[0], ignored=ignored)

    def _template(self, impression: int) -> Template | None:
        if packed := self._gallery.template(impression, self._model.key):
            return Template(packed, partial(self.aligned, impression))
        aligned = self.aligned(impression)
        return Template(self._model.describe([aligned])[0].template, lambda: aligned) if aligned else None
