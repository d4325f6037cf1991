"""Pair scoring on the CPU: a query against cached template features, at every rotation."""

from functools import cache

import numpy as np

from runtime.imaging.jit import kernel

TURNS = 96


def quantize(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of unit length as bytes, and the factor that makes each row a unit again."""
    rows = features.reshape(len(features), -1)
    levels = np.rint(rows * (127 / np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-9)))
    scales = 1 / np.maximum(np.linalg.norm(levels, axis=1), 1)
    return levels.astype(np.int8).reshape(features.shape), scales.astype(np.float32)


@cache
def turn_table(harmonics: int) -> np.ndarray:
    """Takes a cross-spectrum, real and imaginary parts interleaved, to a score at each turn."""
    phases = np.outer(np.arange(harmonics), np.arange(TURNS)) * (2 * np.pi / TURNS)
    return np.stack([np.cos(phases), -np.sin(phases)], 1).reshape(-1, TURNS).astype(np.float32)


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


def rank(
    query: np.ndarray, rows: np.ndarray, spectra: np.ndarray, scales: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best `count` of these rows, best first, with their cosines and their angles in degrees."""
    scores, angles = _score_pairs(query, spectra, turn_table(len(query)))
    scores *= scales[rows]
    best = np.argsort(-scores)[:count]
    return rows[best], scores[best], angles[best]


@kernel
def _score_pairs(query: np.ndarray, spectra: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scores, angles = np.empty(len(spectra), np.float32), np.empty(len(spectra), np.float32)
    curve = np.empty(TURNS, np.float32)
    for place in range(len(spectra)):
        turn = _score_pair(query, spectra[place], table, curve)
        scores[place], angles[place] = curve[turn], turn * (360 / TURNS)
    return scores, angles


@kernel
def weighted_l1(queries: np.ndarray, templates: np.ndarray, head: np.ndarray) -> np.ndarray:
    """The seal paper's score of every pair. `head` is a weight per feature, then the bias."""
    scores = np.empty((len(queries), len(templates)), np.float32)
    for row in range(len(templates)):  # Outermost, so that a batch reads the gallery only once.
        theirs = templates[row]
        for query in range(len(queries)):
            total, ours = head[-1], queries[query]
            for place in range(len(ours)):
                total += head[place] * abs(ours[place] - theirs[place])
            scores[query, row] = 1 / (1 + np.exp(min(-total, np.float32(80))))
    return scores
