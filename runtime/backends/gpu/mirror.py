"""A table's features on the device, kept in step by copying only what has changed."""

from typing import Any

import numpy as np

from runtime.backends.gpu.driver import Gpu
from runtime.table import Table


def _columns(table: Table) -> tuple[np.ndarray, ...]:
    """In the order of the kernels' Gallery record."""
    return table.vectors, table.spectra, table.vector_scales, table.spectrum_scales


class Mirror:
    def __init__(self, gpu: Gpu, table: Table, queries: int) -> None:
        self._gpu = gpu
        self._memory: list[Any] = [gpu.allocate(column.nbytes) for column in _columns(table)]
        self._memory.append(gpu.allocate(4 * queries * len(table.vectors)))
        self._rows = self._erased = 0

    def follow(self, table: Table) -> list[int]:
        """Bring the device up to date. Returns the fields of the Gallery record."""
        erased, rows = len(table.erased), len(table)
        spans = [(row, row + 1) for row in table.erased[self._erased : erased] if row < self._rows]
        if rows > self._rows:
            spans.append((self._rows, rows))
        for start, end in spans:
            for memory, column in zip(self._memory, _columns(table), strict=False):
                self._gpu.upload(int(memory) + start * column.strides[0], column[start:end])
        self._rows, self._erased = rows, erased
        return [*map(int, self._memory), rows]
