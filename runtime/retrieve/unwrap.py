"""The sampling half of SS-Net's spatial transformer: a seal by radius and angle, as the encoder takes it."""

import numpy as np

from runtime.imaging.jit import kernel
from runtime.imaging.warp import blend_row, load_neighbours

RINGS, SPOKES = 48, 192
OVERLAP = 14  # Spokes repeated at each end, so that no layer has to pad around the circle.
RADII = np.linspace(0.03, 1.06, RINGS).astype(np.float32)
_TURNS = np.arange(-OVERLAP, SPOKES + OVERLAP + 1) * (2 * np.pi / SPOKES)
DIRECTIONS = np.array([np.cos(_TURNS), -np.sin(_TURNS)], np.float32)


@kernel
def _trace_ring(
    x: np.float32,
    y: np.float32,
    radius: np.float32,
    side: int,
    places: np.ndarray,
    acrosses: np.ndarray,
    downs: np.ndarray,
) -> None:
    low, high, last, zero = np.float32(-0.5), np.float32(side - 0.5), np.float32(side - 1.01), np.float32(0)
    for spoke in range(len(places)):
        across, down = x + radius * DIRECTIONS[0, spoke], y + radius * DIRECTIONS[1, spoke]
        inside = (across > low) & (across < high) & (down > low) & (down < high)
        across, down = min(max(across, zero), last), min(max(down, zero), last)
        left, top = np.floor(across), np.floor(down)
        places[spoke] = np.int32(top * np.float32(side) + left if inside else np.float32(-1))
        acrosses[spoke], downs[spoke] = across - left, down - top


@kernel
def unwrap(small: np.ndarray, circle: np.ndarray) -> np.ndarray:
    """Rings x spokes x 2. Training does the same with `grid_sample`."""
    side, spokes = len(small), DIRECTIONS.shape[1]
    half, middle = np.float32(side / 2), np.float32((side - 1) / 2)
    flat, rings = small.reshape(-1), np.empty((RINGS, 2 * spokes), np.uint8)
    places, uppers, lowers = (
        np.empty(spokes, np.int32),
        np.empty(spokes, np.uint32),
        np.empty(spokes, np.uint32),
    )
    acrosses, downs = np.empty(spokes, np.float32), np.empty(spokes, np.float32)
    x, y = circle[0] * half + middle, circle[1] * half + middle
    for ring in range(RINGS):
        _trace_ring(x, y, circle[2] * half * RADII[ring], side, places, acrosses, downs)
        load_neighbours(flat, side, places, uppers, lowers)
        blend_row(rings[ring], uppers, lowers, acrosses, downs)
    return rings.reshape(RINGS, spokes, 2)
