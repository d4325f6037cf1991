"""The templates' features in memory, as the arrays that the scoring kernels scan."""

from dataclasses import dataclass

import numpy as np

SHORTLIST = 256
RANKED = 32


@dataclass(frozen=True)
class Ranking:
    """For each query, its best rows of the table, best first. Erased rows score zero."""

    rows: np.ndarray
    scores: np.ndarray
    angles: np.ndarray


@dataclass(frozen=True)
class Entry:
    impression: int
    name: str
    millimetres: float | None  # the radius, where the file stated its resolution


class Table:
    """Rows are only appended or erased, never moved, so searches need no lock."""

    def __init__(self, summary: np.dtype, capacity: int) -> None:
        self.vectors = np.zeros((capacity, *summary["vector"].shape), np.int8)
        self.spectra = np.zeros((capacity, *summary["spectrum"].shape), np.int8)
        self.vector_scales = np.zeros(capacity, np.float32)
        self.spectrum_scales = np.zeros(capacity, np.float32)
        self.entries: list[Entry | None] = []
        self.rows_of: dict[str, list[int]] = {}
        self.erased: list[int] = []
        self._summary = summary

    def __len__(self) -> int:
        return len(self.entries)

    def append(self, entries: list[Entry], summaries: np.ndarray) -> None:
        rows = slice(len(self), len(self) + len(entries))
        self.vectors[rows], self.spectra[rows] = summaries["vector"], summaries["spectrum"]
        self.vector_scales[rows], self.spectrum_scales[rows] = summaries["scales"].T
        self.entries += entries

    def erase(self, row: int) -> None:
        self.entries[row] = None
        self.vectors[row] = self.spectra[row] = 0
        self.erased.append(row)

    def update(self, names: set[str], entries: list[Entry], summaries: np.ndarray) -> "Table":
        """Make `entries` the only rows of `names`. Returns a new table if this one is full."""
        table = self if len(self) + len(entries) <= len(self.vectors) else self._compacted(len(entries))
        old = [row for name in names for row in table.rows_of.get(name, [])]
        # New rows come before old ones go, so that a search under way never misses the name.
        table._link(names, entries, summaries)
        for row in old:
            table.erase(row)
        return table

    def _link(self, names: set[str], entries: list[Entry], summaries: np.ndarray) -> None:
        rows_of: dict[str, list[int]] = {}
        for row, entry in enumerate(entries, len(self)):
            rows_of.setdefault(entry.name, []).append(row)
        self.append(entries, summaries)
        self.rows_of.update(rows_of)
        for name in names - set(rows_of):
            self.rows_of.pop(name, None)

    def _compacted(self, extra: int) -> "Table":
        rows = [row for row, entry in enumerate(self.entries) if entry]
        table = Table(self._summary, 2 * (len(rows) + extra))  # Untouched zeros take no memory.
        summaries = np.zeros(len(rows), self._summary)
        summaries["vector"], summaries["spectrum"] = self.vectors[rows], self.spectra[rows]
        summaries["scales"] = np.stack([self.vector_scales[rows], self.spectrum_scales[rows]], 1)
        table._link(set(), [entry for entry in self.entries if entry], summaries)
        return table
