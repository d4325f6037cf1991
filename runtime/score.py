"""Pair scoring on the CPU: a query against cached template features, at every rotation."""

import numpy as np

from runtime.jit import kernel

TURNS = 96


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
def pair_scores(
    queries: np.ndarray, spectra: np.ndarray, scales: np.ndarray, shortlists: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each query and each of its shortlisted rows: the best cosine, and its angle in degrees.

    Turning a seal multiplies each harmonic by a phase, so one product per harmonic serves every
    rotation.
    """
    scores = np.empty(shortlists.shape, np.float32)
    angles = np.empty(shortlists.shape, np.float32)
    curve = np.empty(TURNS, np.float32)
    _, harmonics, _, channels = queries.shape
    for query in range(len(queries)):
        for place, row in enumerate(shortlists[query]):
            curve[:] = 0
            for k in range(harmonics):
                a, b = queries[query, k, 0], queries[query, k, 1]
                c, d = spectra[row, k, 0], spectra[row, k, 1]
                real, imaginary = np.float32(0), np.float32(0)
                for i in range(channels):
                    real += a[i] * np.float32(c[i]) + b[i] * np.float32(d[i])
                    imaginary += b[i] * np.float32(c[i]) - a[i] * np.float32(d[i])
                cos, sin = table[2 * k], table[2 * k + 1]
                for turn in range(TURNS):
                    curve[turn] += real * cos[turn] + imaginary * sin[turn]
            best = 0
            for turn in range(1, TURNS):
                if curve[turn] > curve[best]:
                    best = turn
            scores[query, place] = curve[best] * scales[row]
            angles[query, place] = best * (360 / TURNS)
    return scores, angles
