"""Rotation correction with histograms of oriented gradients.

One histogram for the whole seal has no usable peak when the seal is round. So there is one per
ring and sector, with orientations measured from the radius: turning the seal then only shifts
the histograms around their rings, and correlation finds that shift.
"""

from functools import cache

import numpy as np

from runtime.imaging.jit import kernel

RINGS, SECTORS, ORIENTATIONS = 8, 60, 6
SECTOR_DEGREES = 360 / SECTORS


@cache
def layout_of(side: int) -> np.ndarray:
    """For each pixel: its ring, its position in sectors, and the unit vector from the centre."""
    y, x = np.mgrid[:side, :side] - (side - 1) / 2
    radius = np.hypot(x, y)
    sector = np.degrees(np.arctan2(-y, x)) % 360 / SECTOR_DEGREES
    return np.stack([radius * RINGS / (side / 2 - 1), sector, x / radius, y / radius]).astype(np.float32)


@kernel
def histograms(ink: np.ndarray, layout: np.ndarray) -> np.ndarray:
    """Sector x ring x orientation histograms of a square image that is centred on the seal."""
    counts = np.zeros((SECTORS + 1, RINGS, ORIENTATIONS), np.float32)
    side = len(ink)
    strengths, orientations = np.empty(side, np.float32), np.empty(side, np.int32)
    for y in range(1, side - 1):
        above, row, below = ink[y - 1], ink[y], ink[y + 1]
        rings, sectors, outward_x, outward_y = layout[0, y], layout[1, y], layout[2, y], layout[3, y]
        for x in range(side - 2):  # The arithmetic apart from the counting, so that it vectorizes.
            dx = np.float32(row[x + 2]) - np.float32(row[x])
            dy = np.float32(below[x + 1]) - np.float32(above[x + 1])
            outward = dx * outward_x[x + 1] + dy * outward_y[x + 1]
            around = dy * outward_x[x + 1] - dx * outward_y[x + 1]
            strength = abs(outward) + abs(around) + np.float32(1e-6)
            # A monotonic stand-in for the angle, from -1 to 1 over half a turn.
            slope = (outward if around < 0 else -outward) / strength
            orientations[x] = np.int32(
                slope * np.float32(ORIENTATIONS / 2) + np.float32(ORIENTATIONS / 2 + 0.5)
            )
            strengths[x] = strength if abs(dx) + abs(dy) >= 12 and rings[x + 1] < RINGS else np.float32(0)
        for x in range(side - 2):
            if strengths[x] > 0:
                ring, sector = np.uint32(rings[x + 1]), np.uint32(sectors[x + 1])
                orientation = np.uint32(orientations[x] if orientations[x] < ORIENTATIONS else 0)
                part = strengths[x] * (sectors[x + 1] - np.float32(sector))
                counts[sector, ring, orientation] += strengths[x] - part
                counts[sector + 1, ring, orientation] += part
    counts[0] += counts[SECTORS]
    counts = counts[:SECTORS]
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
