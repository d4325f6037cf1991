"""Rotation correction with histograms of oriented gradients.

One histogram for the whole seal has no usable peak when the seal is round. So there is one per
ring and sector, with orientations measured from the radius: turning the seal then only shifts
the histograms around their rings, and correlation finds that shift.
"""

from functools import cache

import numpy as np

from runtime.jit import kernel

RINGS, SECTORS, ORIENTATIONS = 8, 60, 6
SECTOR_DEGREES = 360 / SECTORS


@cache
def _layout(side: int) -> np.ndarray:
    """For each pixel: its ring, its position in sectors, and the unit vector from the centre."""
    y, x = np.mgrid[:side, :side] - (side - 1) / 2
    radius = np.hypot(x, y)
    sector = np.degrees(np.arctan2(-y, x)) % 360 / SECTOR_DEGREES
    return np.stack([radius * RINGS / (side / 2 - 1), sector, x / radius, y / radius], -1).astype(np.float32)


def histograms(ink: np.ndarray) -> np.ndarray:
    """Sector x ring x orientation histograms of a square image that is centred on the seal."""
    return _histograms(ink, _layout(len(ink)))


@kernel
def _histograms(ink: np.ndarray, layout: np.ndarray) -> np.ndarray:
    counts = np.zeros((SECTORS, RINGS, ORIENTATIONS), np.float32)
    for y in range(1, len(ink) - 1):
        for x in range(1, len(ink) - 1):
            ring = int(layout[y, x, 0])
            dx = np.float32(ink[y, x + 1]) - np.float32(ink[y, x - 1])
            dy = np.float32(ink[y + 1, x]) - np.float32(ink[y - 1, x])
            if ring >= RINGS or abs(dx) + abs(dy) < 12:
                continue
            outward = dx * layout[y, x, 2] + dy * layout[y, x, 3]
            around = dy * layout[y, x, 2] - dx * layout[y, x, 3]
            strength = abs(outward) + abs(around)
            # A monotonic stand-in for the angle, from 0 to 2 over half a turn; atan2 costs double.
            slope = 1 - (outward if around >= 0 else -outward) / strength
            orientation = int(slope * (ORIENTATIONS / 2) + 0.5) % ORIENTATIONS
            sector = int(layout[y, x, 1])
            part = layout[y, x, 1] - sector
            counts[sector % SECTORS, ring, orientation] += strength * (1 - part)
            counts[(sector + 1) % SECTORS, ring, orientation] += strength * part
    roots = np.sqrt(counts).reshape(SECTORS, RINGS * ORIENTATIONS)
    return roots - roots.sum(axis=0) / np.float32(SECTORS)  # Rims say nothing about the angle.


@kernel
def correct_angle(query: np.ndarray, template: np.ndarray, estimate: float) -> float:
    """Degrees from the template to the query, at the correlation's peak nearest to `estimate`."""
    nearest = round(estimate / SECTOR_DEGREES)
    fits = np.zeros(5)
    for step in range(5):
        total = np.float32(0)
        for sector in range(SECTORS):
            turned = query[(sector + nearest + step - 2) % SECTORS]
            for place in range(len(turned)):
                total += turned[place] * template[sector, place]
        fits[step] = total
    peak = 1 + int(np.argmax(fits[1:4]))
    before, at, after = fits[peak - 1], fits[peak], fits[peak + 1]
    if at <= max(before, after, 0.0):
        return estimate
    shift = nearest + peak - 2 + 0.5 * (before - after) / (before - 2 * at + after)
    return float(shift * SECTOR_DEGREES)
