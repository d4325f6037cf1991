"""What real impressions show more often than the generator draws it, added to stored ink images."""

from functools import cache
from random import Random

import cv2
import numpy as np

from runtime.imaging.geometry import similarity
from runtime.imaging.ink import SIDE
from train.generator import clutter, noise


def blemished(random: Random, ink: np.ndarray, broad: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """Now and then blurred, inked anew or signed; and that signature. `broad` tells of the die's strokes."""
    if random.random() < 0.06:
        ink = cv2.GaussianBlur(ink, (0, 0), random.uniform(0.6, 1.3))
    elif random.random() < (0.16 if broad else 0.08):
        ink = _reinked(random, ink, broad)
    return _written_over(random, ink) if random.random() < 0.1 else (ink, None)


def _reinked(random: Random, ink: np.ndarray, broad: bool) -> np.ndarray:
    """Strokes as a small stamp prints them: pixels fatter or thinner, and blotchy. Fine ones can only swell."""
    blur, level = ((1.2, 3), (0.12, 0.85)) if broad else ((0.6, 1.2), (0.12, 0.4))
    spread = cv2.GaussianBlur(ink, (0, 0), random.uniform(*blur) * max(1, len(ink) / SIDE))
    darkest = np.array([plane.max() for plane in cv2.split(spread)], np.float32)
    relief = spread[..., 0] / (darkest[0] + 1)
    grain = noise.field(random, ink.shape, random.uniform(2, 6)) * random.uniform(0.02, 0.3)
    share = np.clip((relief * (1 + grain) - random.uniform(*level)) * random.uniform(3, 12) + 0.5, 0, 1)
    return cv2.merge(
        [cv2.convertScaleAbs(share * (relief > 0.05), alpha=level) for level in darkest.tolist()]
    )


@cache
def _writing(seed: int) -> np.ndarray:
    random = Random(f"writing {seed}")
    layer = clutter.signature_layer(random, (256, 256), 100)
    return cv2.GaussianBlur(layer, (0, 0), random.uniform(0.4, 1))


def _written_over(random: Random, ink: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With one more signature, in the die's own colour or another; and that signature."""
    move = similarity(
        random.uniform(0.7, 1.4), random.uniform(0, 360), *(random.gauss(128, 35) for _ in "xy")
    )
    move = move @ similarity(1, 0, -len(ink) / 2, -len(ink) / 2)
    pen = cv2.warpAffine(
        _writing(random.randrange(300)), move[:2], ink.shape[:2], flags=cv2.WARP_INVERSE_MAP | 1
    )
    every, other = (int(plane.max()) for plane in cv2.split(ink))
    strength = random.uniform(0.5, 1)
    foreign = (
        1 if other > 0.95 * every and np.array_equal(ink[::8, ::8, 0], ink[::8, ::8, 1]) else random.random()
    )
    layer = cv2.merge([cv2.convertScaleAbs(pen, alpha=strength * share) for share in (1, foreign)])
    return cv2.add(ink, cv2.multiply(layer, ~ink, scale=1 / 255)), pen
