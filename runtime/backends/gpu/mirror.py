"""A table's features on the device, kept in step by copying only what has changed."""

from typing import Any, NamedTuple

import numpy as np

from runtime.backends.gpu.driver import Gpu
from runtime.gallery.table import Table


class Record(NamedTuple):
    """The kernels' Gallery record: device addresses, and the number of rows."""

    vectors: int
    details: int
    vector_scales: int
    detail_scales: int
    scores: int
    count: int  # type: ignore[assignment]


class Mirror:
    def __init__(self, gpu: Gpu, table: Table, queries: int) -> None:
        self._gpu = gpu
        self._widths = table.vectors.shape[1], table.detail.itemsize, 4, 4, 4 * queries
        self._memory: list[Any] = [gpu.allocate(width * table.capacity) for width in self._widths]
        self._rows = self._erased = 0

    def follow(self, table: Table) -> Record:
        """Bring the device up to date."""
        erased, rows = len(table.erased), len(table)
        spans = [slice(row, row + 1) for row in table.erased[self._erased : erased] if row < self._rows]
        for span in spans + table.spans(self._rows, rows):
            columns: tuple[np.ndarray, ...] = (
                table.vectors[span],
                table.details_of(span),
                table.vector_scales[span],
                table.detail_scales[span],
            )
            for memory, width, column in zip(self._memory, self._widths, columns, strict=False):
                if width:
                    self._gpu.upload(int(memory) + span.start * width, column)
        self._rows, self._erased = rows, erased
        return Record._make([*map(int, self._memory), rows])
