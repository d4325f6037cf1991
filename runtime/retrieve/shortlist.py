"""The few templates that are worth scoring in full, found by their rotation-free vectors."""

from typing import Any

import numpy as np

from runtime.gallery.table import SHORTLIST
from runtime.imaging.jit import instruction, kernel, prefetch

# In the cosine of the vectors. Wear costs the best one some of it, and may cost the right one as much again.
LEAST_BEHIND, FAR_BEHIND = 0.15, 0.45
BINS = 2048
SCANNED = 4096  # In a larger gallery, only so many rows are scanned...
SCANNED_SHARE = 1 / 64  # ...or this share, if that is more: those whose signs agree best.
WIDER = 16  # times as many, if none stands out: the signs of a covered seal tell little
SAMPLING = 16
AHEAD = 24  # Scattered rows are asked for this many early.
EACH_BYTE = np.uint64(0x0101010101010101)


@instruction
def _ones(context: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@kernel
def nearest_signs(query: np.ndarray, signs: np.ndarray, count: int, wanted: int) -> np.ndarray:
    """About `wanted` rows, by Hamming distance. It reads an eighth of what the vectors take."""
    distances = np.zeros(-(-count // 8) * 8, np.uint8)
    for part in range(len(signs)):
        word, column = np.uint64(0), signs[part]
        for bit in range(64):  # in the order of np.packbits
            word |= np.uint64(query[64 * part + bit] < 0) << np.uint64(bit ^ 7)
        for row in range(count):
            distances[row] += np.uint8(_ones(column[row] ^ word))
    counts = np.zeros(256, np.int64)
    for row in range(0, count, SAMPLING):
        counts[distances[row]] += SAMPLING
    return _within(distances, count, min(127, int(np.searchsorted(np.cumsum(counts), wanted))))


@kernel
def _within(distances: np.ndarray, count: int, farthest: int) -> np.ndarray:
    """Few rows are that near, so they are sought eight at once: a near one's byte keeps its top bit in a subtraction."""
    words, limits = distances.view(np.uint64), EACH_BYTE * np.uint64(128 + farthest)
    eights, kept = np.empty(len(words) + 1, np.int32), 0
    for place in range(len(words)):
        eights[kept] = place
        kept += (limits - words[place]) & (EACH_BYTE << np.uint64(7)) != 0
    rows, found = np.empty(8 * kept + 1, np.int64), 0
    for eight in eights[:kept]:
        for row in range(8 * eight, 8 * eight + 8):
            rows[found] = row
            found += (distances[row] <= farthest) & (row < count)
    return rows[:found]


@kernel
def best_rows(
    query: np.ndarray, rows: np.ndarray, vectors: np.ndarray, scales: np.ndarray, least: int
) -> np.ndarray:
    """Where a few stand far out, the rest cannot win, and fewer will do."""
    likeness = np.empty(len(rows), np.float32)
    for place in range(len(rows)):
        coming = rows[min(place + AHEAD, len(rows) - 1)]
        prefetch(scales, coming)
        for offset in range(0, vectors.shape[1] + 1, 64):
            prefetch(vectors, coming * vectors.shape[1] + offset)
        total, vector = np.float32(0), vectors[rows[place]]
        for axis in range(len(vector)):
            total += query[axis] * np.float32(vector[axis])
        likeness[place] = total * scales[rows[place]]
    best = float(likeness.max())
    close = rows[likeness > best - min(max(1 - best, LEAST_BEHIND), FAR_BEHIND)]
    if least <= len(close) <= SHORTLIST:
        return close
    wanted = min(len(rows), SHORTLIST if len(close) > SHORTLIST else least)
    counts = np.zeros(BINS + 1, np.int64)
    for value in likeness:
        counts[int(min(1.0, max(0.0, float(1 - value) / 2)) * BINS)] += 1
    last_bin = np.searchsorted(np.cumsum(counts), wanted)
    return rows[(1 - likeness) / 2 * BINS < last_bin + 1.001]


@kernel
def shortlist(
    query: np.ndarray, vectors: np.ndarray, scales: np.ndarray, signs: np.ndarray, least: int
) -> np.ndarray:
    count = len(vectors)
    wanted = max(SCANNED, int(count * SCANNED_SHARE))
    for width in (wanted, WIDER * wanted):
        rows = np.arange(count) if count <= 2 * width else nearest_signs(query, signs, count, width)
        best = best_rows(query, rows, vectors, scales, least)
        if len(rows) == count or len(best) < SHORTLIST:
            break
    return best
