"""Keeps the table in memory in step with the gallery file, whichever process changes it."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from runtime.align import Aligned, align
from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.errors import GalleryError
from runtime.gallery import Gallery
from runtime.table import Entry, Table
from runtime.templates import Template, cache_key, describe, plate_side, summary_type

Progress = Callable[[Sequence[Any], str], Iterable[Any]]
READY_TEMPLATES = 8  # about 400 KB each
REBUILD_BATCH = 32


class Index:
    def __init__(self, gallery: Gallery, backend: Backend, bundle: Bundle, progress: Progress | None) -> None:
        self._gallery, self._backend, self._bundle, self._progress = gallery, backend, bundle, progress
        self._key, self._summary = cache_key(bundle), summary_type(bundle)
        self._lock = threading.Lock()
        self._table = Table(self._summary, 0)
        self._seen = (0, 0)  # the gallery's opening, and its revision
        self.template = lru_cache(READY_TEMPLATES)(self._template)

    def table(self) -> Table:
        """The table, with every change that was committed before this call."""
        with self._lock:
            revision = self._gallery.revision()
            if self._gallery.openings != self._seen[0] or revision < self._seen[1]:
                self._table = self._loaded(Table(self._summary, 0), set(), self._gallery.summaries(self._key))
            elif revision > self._seen[1]:
                changes = self._gallery.log(after=self._seen[1])
                names = {name for change in changes for name in (change.name, change.new_name) if name}
                rows = [row for name in names for row in self._gallery.summaries(self._key, name)]
                self._table = self._loaded(self._table, names, rows)
            self._seen = self._gallery.openings, revision
            return self._table

    def _loaded(
        self, table: Table, names: set[str], rows: list[tuple[int, str, float | None, bytes | None]]
    ) -> Table:
        if not names or any(name in table.rows_of for name in names):
            self.template.cache_clear()  # A removed template must not stay in memory.
        rebuilt = self._rebuild([impression for impression, _, _, summary in rows if summary is None])
        kept = [row for row in rows if row[3] or row[0] in rebuilt]
        summaries = np.frombuffer(b"".join(row[3] or rebuilt[row[0]] for row in kept), self._summary)
        entries = [
            Entry(impression, name, dpi and radius * 25.4 / dpi)
            for (impression, name, dpi, _), radius in zip(kept, summaries["radius"].tolist(), strict=True)
        ]
        return table.update(names, entries, summaries)

    def _rebuild(self, impressions: list[int]) -> dict[int, bytes]:
        """Summaries for crops that another model enrolled."""
        rebuilt: dict[int, bytes] = {}
        starts = range(0, len(impressions), REBUILD_BATCH)
        for start in self._progress(starts, "embedding") if self._progress and starts else starts:
            aligned = {
                key: one for key in impressions[start : start + REBUILD_BATCH] if (one := self.aligned(key))
            }
            if aligned:
                summaries, plates = describe(self._backend, self._bundle, list(aligned.values()))
                rebuilt |= zip(aligned, map(bytes, summaries), strict=True)
                features = [
                    (key, rebuilt[key], plate.tobytes()) for key, plate in zip(aligned, plates, strict=True)
                ]
                with suppress(GalleryError):  # On a read-only or full disk they live in memory alone.
                    self._gallery.cache(self._key, features)
        return rebuilt

    def aligned(self, impression: int) -> Aligned | None:
        """The enrolled crop itself, or None if it has just been removed."""
        png = self._gallery.png(impression)
        if png is None:
            return None
        crop = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)
        if crop is None:
            raise GalleryError(f"{self._gallery.path}: a stored crop is damaged; restore a backup")
        return align(self._backend, [crop])[0]

    def _template(self, impression: int) -> Template | None:
        side = plate_side(self._bundle)
        if plate := self._gallery.plate(impression, self._key):
            return Template(np.frombuffer(plate, np.uint8).reshape(side, side, 2))
        aligned = self.aligned(impression)
        return Template(describe(self._backend, self._bundle, [aligned])[1][0]) if aligned else None
