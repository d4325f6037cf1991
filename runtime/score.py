"""Pair scoring on the CPU: a query against cached template features, at every rotation."""

import numpy as np

from runtime.jit import kernel

TURNS = 96
FAR_BEHIND = 0.45  # in the cosine of the shortlist vectors
BINS = 2048


def quantise(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of unit length as bytes, and the factor that makes each row a unit again."""
    rows = features.reshape(len(features), -1)
    levels = np.rint(rows * (127 / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-9)))
    scales = 1 / np.maximum(np.linalg.norm(levels, axis=1), 1)
    return levels.astype(np.int8).reshape(features.shape), scales.astype(np.float32)


def turn_table(harmonics: int) -> np.ndarray:
    """Takes a cross-spectrum, real and imaginary parts interleaved, to a score at each turn."""
    phases = np.outer(np.arange(harmonics), np.arange(TURNS)) * (2 * np.pi / TURNS)
    return np.stack([np.cos(phases), -np.sin(phases)], 1).reshape(-1, TURNS).astype(np.float32)


@kernel
def vector_scores(queries: np.ndarray, vectors: np.ndarray, scales: np.ndarray) -> np.ndarray:
    scores = np.empty((len(queries), len(vectors)), np.float32)
    for row in range(len(vectors)):  # Outermost, so that a batch reads the gallery only once.
        vector = vectors[row]
        for query in range(len(queries)):
            total, ours = np.float32(0), queries[query]
            for place in range(len(vector)):
                total += ours[place] * np.float32(vector[place])
            scores[query, row] = total * scales[row]
    return scores


@kernel
def _shortlist(likeness: np.ndarray, most: int, least: int) -> np.ndarray:
    """The best rows. Where a few stand far out, the rest cannot win, and fewer will do."""
    rows = np.flatnonzero(likeness > likeness.max() - FAR_BEHIND)
    if least <= len(rows) <= most:
        return rows
    wanted = min(len(likeness), most if len(rows) > most else least)
    counts = np.zeros(BINS + 1, np.int64)
    for value in likeness:
        counts[int(min(1.0, max(0.0, (1 - value) / 2)) * BINS)] += 1
    last_bin = np.searchsorted(np.cumsum(counts), wanted)
    return np.flatnonzero((1 - likeness) / 2 * BINS < last_bin + 1.001)


@kernel
def _score_pair(query: np.ndarray, template: np.ndarray, table: np.ndarray, curve: np.ndarray) -> int:
    """Fill `curve` with the correlation at each turn, and return the best turn.

    Turning a seal multiplies each harmonic by a phase, so one product per harmonic serves every
    rotation.
    """
    curve[:] = 0
    for k in range(len(query)):
        a, b, c, d = query[k, 0], query[k, 1], template[k, 0], template[k, 1]
        real, imaginary = np.float32(0), np.float32(0)
        for i in range(len(a)):
            real += a[i] * np.float32(c[i]) + b[i] * np.float32(d[i])
            imaginary += b[i] * np.float32(c[i]) - a[i] * np.float32(d[i])
        cos, sin = table[2 * k], table[2 * k + 1]
        for turn in range(TURNS):
            curve[turn] += real * cos[turn] + imaginary * sin[turn]
    best = 0
    for turn in range(1, TURNS):
        if curve[turn] > curve[best]:
            best = turn
    return best


@kernel
def rank(
    likeness: np.ndarray,
    queries: np.ndarray,
    spectra: np.ndarray,
    scales: np.ndarray,
    table: np.ndarray,
    shortlist: int,
    ranked: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each query its best rows, best first, with their cosines and their angles in degrees."""
    shape = len(queries), min(ranked, likeness.shape[1])
    rows, scores, angles = np.zeros(shape, np.int64), np.full(shape, -2.0), np.zeros(shape)
    curve = np.empty(TURNS, np.float32)
    for query in range(len(queries)):
        for row in _shortlist(likeness[query], shortlist, ranked):
            turn = _score_pair(queries[query], spectra[row], table, curve)
            score, place = curve[turn] * scales[row], shape[1]
            while place > 0 and score > scores[query, place - 1]:
                place -= 1
            if place < shape[1]:
                for later in range(shape[1] - 1, place, -1):
                    rows[query, later], scores[query, later] = (
                        rows[query, later - 1],
                        scores[query, later - 1],
                    )
                    angles[query, later] = angles[query, later - 1]
                rows[query, place], scores[query, place], angles[query, place] = (
                    row,
                    score,
                    turn * (360 / TURNS),
                )
    return rows, scores, angles
