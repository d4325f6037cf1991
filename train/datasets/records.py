"""A training set on disk: one array of records, filled by several processes."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

CHUNK = 50
Fill = Callable[[np.ndarray, int], object]  # Writes the record for a seed.


def _fill_chunk(start: int, path: Path, fill: Fill, seed: int) -> None:
    cv2.setNumThreads(1)
    records = np.load(path, mmap_mode="r+")
    for place in range(start, min(start + CHUNK, len(records))):
        fill(records[place], seed * 10**7 + place)


def write_records(path: Path, record: np.dtype, count: int, fill: Fill, seed: int, pool: Executor) -> None:
    """The file gets its name only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    np.lib.format.open_memmap(draft, "w+", record, (count,)).flush()
    starts = range(0, count, CHUNK)
    chunks = pool.map(partial(_fill_chunk, path=draft, fill=fill, seed=seed), starts)
    list(tqdm(chunks, path.stem, len(starts), unit_scale=CHUNK, mininterval=2))
    draft.replace(path)


def read_records(path: Path) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r"))
