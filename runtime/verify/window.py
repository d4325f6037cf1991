"""The part of a pair that the arbiter sees, and its say there. Places and sizes are the verifier's cells."""

import numpy as np

from runtime.config import Arbitration
from runtime.verify.maps import Maps

Window = tuple[slice, slice]


def on_doubt(suspicion: np.ndarray, size: int, config: Arbitration) -> Window | None:
    """Around the worst place of a pair that is neither clearly one die nor clearly two."""
    if not config.least < suspicion.max() < config.most:
        return None
    peak = divmod(int(suspicion.argmax()), len(suspicion))
    top, left = (min(max(place - size // 2, 0), len(suspicion) - size) for place in peak)
    return slice(top, top + size), slice(left, left + size)


def cut(ink: np.ndarray, window: Window, cells: int) -> np.ndarray:
    rows, columns = (slice(span.start * len(ink) // cells, span.stop * len(ink) // cells) for span in window)
    return ink[rows, columns]


def revise(maps: Maps, window: Window, opinion: Maps, config: Arbitration) -> None:
    """Move the verifier's logits towards the arbiter's, but not along a cut, where it sees only parts of strokes."""
    rows, columns = (
        slice(int(span.start > 0), -1 if span.stop < len(maps.added) else None) for span in window
    )
    for own, second, weight in (
        (maps.replaced, opinion.replaced, config.replaced),
        (maps.added, opinion.added, config.added),
    ):
        own[window][rows, columns] += weight * (second - own[window])[rows, columns]
