"""Keeps the table in memory in step with the gallery file, whichever process changes it."""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from runtime.errors import GalleryError
from runtime.gallery.store import Features, Gallery, Listed
from runtime.gallery.table import Entry, Table, summary_type
from runtime.register.template import Template
from runtime.retrieve.align import Aligned, align
from runtime.retrieve.model import Model

Progress = Callable[[Sequence[Any], str], Iterable[Any]]
READY_TEMPLATES = 8  # about 180 KB each
REBUILD_BATCH = 32


class Index:
    def __init__(self, gallery: Gallery, model: Model, progress: Progress | None = None) -> None:
        self._gallery, self._model, self._progress = gallery, model, progress
        self._lock = threading.Lock()
        self._table = self._empty_table(0)
        self._seen = (0, 0)  # the gallery's opening, and its revision
        self._unsaved: dict[int, Features] = {}  # rebuilt while the file was read-only or its disk full
        self.template = lru_cache(READY_TEMPLATES)(self._template)

    def table(self) -> Table:
        """The table, with every change that was committed before this call."""
        with self._lock:
            revision, opening = self._gallery.revision(), self._gallery.openings
            if opening != self._seen[0] or revision < self._seen[1]:
                self._unsaved.clear()  # In another file, the same ids are other crops.
                self._load()
            elif revision > self._seen[1]:
                changes = self._gallery.log(after=self._seen[1])
                self._follow({name for change in changes for name in (change.name, change.new_name) if name})
            self._seen = opening, revision
            return self._table

    def _empty_table(self, rows: int) -> Table:
        return Table(self._model.vector_length, self._model.detail, rows, self._details)

    def _load(self) -> None:
        self.template.cache_clear()
        listed = self._gallery.listing(self._model.key)
        table = self._empty_table(len(listed))
        self._append(table, listed)
        self._table = table

    def _follow(self, names: set[str]) -> None:
        table = self._table
        listed = [row for name in names for row in self._gallery.listing(self._model.key, name)]
        old = table.rows_of(names)
        gone = {entry.impression for row in old if (entry := table.entries[row])} - {row[0] for row in listed}
        # New rows come before old ones go, so that a search under way never misses the name.
        if len(table) + len(listed) <= table.capacity:
            self._append(table, listed)
            for row in old:
                table.erase(row)
        else:
            self._load()
        for impression in gone:  # A removed template must not stay in memory.
            self._unsaved.pop(impression, None)
            self.template.cache_clear()

    def _append(self, table: Table, listed: list[Listed]) -> None:
        missing = [impression for impression, _, _, summary in listed if not summary]
        rebuilt = {key: features.summary for key, features in self._rebuild(missing, self._progress)}
        kept = [row for row in listed if row[3] or row[0] in rebuilt] if missing else listed
        blobs = b"".join([summary or rebuilt[impression] for impression, _, _, summary in kept])
        summaries = np.frombuffer(blobs, summary_type(self._model.vector_length))
        entries = [
            Entry(impression, name, dpi and radius * 25.4 / dpi)
            for (impression, name, dpi, _), radius in zip(kept, summaries["radius"].tolist(), strict=True)
        ]
        table.append(entries, summaries)

    def _rebuild(
        self, impressions: list[int], progress: Progress | None = None
    ) -> Iterable[tuple[int, Features]]:
        """Features for crops that another model enrolled. Those that were just removed get none."""
        yield from ((key, features) for key in impressions if (features := self._unsaved.get(key)))
        impressions = [key for key in impressions if key not in self._unsaved]
        starts = range(0, len(impressions), REBUILD_BATCH)
        for start in progress(starts, "embedding") if progress and starts else starts:
            batch = impressions[start : start + REBUILD_BATCH]
            if aligned := {key: one for key in batch if (one := self.aligned(key))}:
                rebuilt = dict(zip(aligned, self._model.describe(list(aligned.values())), strict=True))
                try:
                    self._gallery.cache(self._model.key, rebuilt)
                except GalleryError:
                    self._unsaved |= {key: features._replace(plate=b"") for key, features in rebuilt.items()}
                yield from rebuilt.items()

    def _details(self, impressions: list[int]) -> bytearray:
        found = self._gallery.details(impressions, self._model.key)
        if missing := [key for key in impressions if key not in found]:
            found |= {key: features.detail for key, features in self._rebuild(missing)}
        blank = bytes(self._model.detail.itemsize)
        return bytearray().join([found.get(key, blank) for key in impressions])

    def aligned(self, impression: int) -> Aligned | None:
        """The enrolled crop itself, or None if it has just been removed."""
        png = self._gallery.png(impression)
        if png is None:
            return None
        crop = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)
        if crop is None:
            raise GalleryError(f"{self._gallery.path}: a stored crop is damaged; restore a backup")
        return align(self._model.backend, [crop])[0]

    def _template(self, impression: int) -> Template | None:
        if plate := self._gallery.plate(impression, self._model.key):
            return Template(plate)
        aligned = self.aligned(impression)
        return Template(self._model.describe([aligned])[0].plate) if aligned else None
