"""The templates' features in memory, as the arrays that the scoring kernels scan."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

SHORTLIST = 256
RANKED = 32
RESIDENT_BYTES = 48 << 20  # Details that would take more stay in the gallery file.
SPAN = 128
Fetch = Callable[[list[int]], bytearray]  # the details of these impressions, end to end


class Ranking(NamedTuple):
    """For each query, its best rows of the table, best first. Erased rows score zero."""

    rows: np.ndarray
    scores: np.ndarray
    angles: np.ndarray


class Entry(NamedTuple):
    impression: int
    name: str
    millimetres: float | None  # the radius, where the file stated its resolution


def summary_type(vector_length: int) -> np.dtype:
    """What is in memory for every template. The scales make its vector and its detail unit-length."""
    return np.dtype([("radius", "<f4"), ("scales", "<f4", 2), ("vector", "i1", (vector_length,))])


class Table:
    """Rows are only appended or erased, never moved, so searches need no lock."""

    def __init__(self, vector_length: int, detail: np.dtype, rows: int, fetch: Fetch) -> None:
        self.capacity = capacity = 2 * rows  # Untouched zeros take no memory.
        self.vectors = np.zeros((capacity, vector_length), np.int8)
        self.signs = np.zeros((vector_length // 64, capacity), np.uint64)
        self.vector_scales, self.detail_scales = np.zeros((2, capacity), np.float32)
        self.detail = detail
        self.entries: list[Entry | None] = []
        self.erased: list[int] = []
        self._impressions, self._earlier_rows = np.zeros((2, capacity), np.int64)
        self._last_rows: dict[str, int] = {}  # With `_earlier_rows`, each name's rows as a chain.
        self._chained, self._chaining = 0, threading.Lock()
        self._details = np.zeros(capacity, detail) if rows * detail.itemsize <= RESIDENT_BYTES else None
        self._fetch = fetch

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def live(self) -> int:
        return len(self.entries) - len(self.erased)

    @staticmethod
    def spans(start: int, end: int) -> list[slice]:
        """These rows, in pieces whose details take little memory."""
        return [slice(first, min(first + SPAN, end)) for first in range(start, end, SPAN)]

    def details_of(self, rows: np.ndarray | slice) -> np.ndarray:
        return self._fetched(rows) if self._details is None else self._details[rows]

    def _fetched(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.frombuffer(self._fetch(self._impressions[rows].tolist()), self.detail)

    def rows_of(self, names: Iterable[str]) -> list[int]:
        self._chain()
        rows = []
        for name in set(names):
            row = self._last_rows.get(name, -1)
            while row >= 0:
                if self.entries[row]:
                    rows.append(row)
                row = int(self._earlier_rows[row])
        return sorted(rows)

    def _chain(self) -> None:
        """On demand, since a program that only identifies never asks for a name."""
        with self._chaining:
            for row, entry in enumerate(new := self.entries[self._chained :], self._chained):
                if entry:
                    self._earlier_rows[row] = self._last_rows.get(entry.name, -1)
                    self._last_rows[entry.name] = row
            self._chained += len(new)

    def append(self, entries: Sequence[Entry], summaries: np.ndarray) -> None:
        rows, vectors = slice(len(self), len(self) + len(entries)), summaries["vector"]
        self.vectors[rows] = vectors
        self.signs[:, rows] = np.packbits(vectors < 0, axis=1).view(np.uint64).T
        self.vector_scales[rows], self.detail_scales[rows] = summaries["scales"].T
        self._impressions[rows] = [entry.impression for entry in entries]
        if self._details is not None:
            for span in self.spans(rows.start, rows.stop):
                self._details[span] = self._fetched(span)
        self.entries += entries

    def erase(self, row: int) -> None:
        self.entries[row] = None
        self.vectors[row] = self.signs[:, row] = self.vector_scales[row] = self.detail_scales[row] = 0
        if self._details is not None:
            self._details[row] = 0
        self.erased.append(row)
