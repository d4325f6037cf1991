"""The lettering that an aligned template cannot show: it is too small for it, or lies beyond its edge.

Lengths are pixels of the aligned template.
"""

import math

import cv2
import numpy as np

from runtime.imaging.geometry import pixels_to_unit, scale_of
from runtime.imaging.ink import spread_of
from runtime.retrieve.align import DOUBTFUL, Aligned

ZOOM = 2.4  # of a tile over the template
LEAST_RADIUS = 125  # pixels of a scan. A smaller seal has no more to show.
LEVELS = 50, 115  # of ink: faint letters are whole at the first, and bold ones apart at the second
# Sizes of letters. Smallish ones count only beside small ones.
SPECK, SMALL, SMALLISH, LARGEST = 2.5, 6.8, 9, 24
LINE, COMPANY = 17, 5  # A small letter has so many within this reach, counting itself.
EDGE, FARTHEST = 0.96, 1.35  # half sides of the template, between which a line's end is looked at
ELONGATED = 1.25  # the least length over breadth of a die whose lines may be cut off
OVERLAP = 0.2  # of neighbouring tiles
MOST_TILES, MOST_BLOTS = 12, 2000


def tile_centres(seal: Aligned, side: int, reaches_outside: bool) -> np.ndarray:
    """Of the few tiles that cover it all, on the template from -1 to 1."""
    across, along, _ = spread_of(seal.ink.small[..., 0])
    cut_off = (reaches_outside or seal.uncertainty > DOUBTFUL) and along > ELONGATED * across
    if seal.radius < LEAST_RADIUS and not cut_off:
        return np.empty((0, 2))
    ink, to_ink = seal.sharp_ink()
    to_unit = np.linalg.solve(to_ink @ seal.pose, pixels_to_unit(len(ink)))
    ink, step, found = _die_ink(ink), scale_of(to_unit) * side / 2, []
    for level in LEVELS:
        letters = _letters((ink > level).view(np.uint8), step)
        places = letters[:, :2] @ to_unit[:2, :2].T + to_unit[:2, 2]
        reach = np.abs(places).max(1)
        sizes = np.where((reach < 1) & (seal.radius >= LEAST_RADIUS), letters[:, 2], LARGEST)
        lettering = _in_company(places[sizes < SMALL], side)
        if len(lettering) >= COMPANY - 1:
            found.append(places[(sizes < SMALLISH) & (_distances(places, lettering, side) < 2 * LINE).any(1)])
        found.append(places[cut_off & (reach > EDGE) & (reach < FARTHEST)])
    return _covering(np.concatenate(found))


def _die_ink(ink: np.ndarray) -> np.ndarray:
    """Without the black print on a die of a clear colour."""
    every, other = cv2.split(ink)
    if other[every > LEVELS[-1]].sum() < 0.6 * every[every > LEVELS[-1]].sum():
        every[other > cv2.convertScaleAbs(every, alpha=0.85)] = 0
    return np.asarray(every)


def _letters(inked: np.ndarray, step: float) -> np.ndarray:
    """Rows of x and y on the image, and size. Letters that have run together give one for each square's worth."""
    outlines, nesting = cv2.findContours(inked, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    outer = [one for place, one in enumerate(outlines) if len(one) > 7 and nesting[0, place, 3] < 0]
    letters: list[tuple[float, float, float]] = []
    for outline in outer[:MOST_BLOTS]:
        (x, y), (width, height), _ = box = cv2.minAreaRect(outline)
        breadth, length = sorted(((width + 1) * step, (height + 1) * step))
        is_word = length > 2 * breadth and SPECK < breadth < LARGEST
        if is_word and cv2.arcLength(outline, True) > 2.7 * (width + height):  # A bar's outline is shorter.
            a, b, c, _ = cv2.boxPoints(box)
            along = max(b - a, c - b, key=np.linalg.norm) * (1 - breadth / length)
            shares = np.linspace(-0.5, 0.5, round(length / breadth))
            letters += [(x + along[0] * share, y + along[1] * share, 0.8 * breadth) for share in shares]
        elif SPECK < length < LARGEST and breadth > length / 3:
            letters.append((x, y, math.sqrt(length * breadth)))
    return np.reshape(letters, (-1, 3))


def _distances(places: np.ndarray, others: np.ndarray, side: int) -> np.ndarray:
    return np.asarray(np.linalg.norm(places[:, None] - others, axis=2) * side / 2)


def _in_company(places: np.ndarray, side: int) -> np.ndarray:
    """Dots, accents and crumbs of broken strokes are small too, but stand alone."""
    return np.asarray(places[(_distances(places, places, side) < LINE).sum(1) >= COMPANY])


def _covering(places: np.ndarray) -> np.ndarray:
    """The fullest cells of a grid that is centred on them."""
    if not len(places):
        return places
    pitch, low, high = 2 / ZOOM * (1 - OVERLAP), places.min(0), places.max(0)
    corner = (low + high - ((high - low) // pitch + 1) * pitch) / 2
    cells, counts = np.unique((places - corner) // pitch, axis=0, return_counts=True)
    return np.asarray(corner + (cells[np.argsort(-counts)[:MOST_TILES]] + 0.5) * pitch)
