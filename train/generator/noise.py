"""Random fields, cut from one fixed sheet because drawing fresh noise costs more than all else."""

from functools import cache
from random import Random

import cv2
import numpy as np

SHEET = 1400


@cache
def _sheet() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((SHEET, SHEET), np.float32)


def field(random: Random, shape: tuple[int, ...], grain: float) -> np.ndarray:
    """Noise with a spread of about 1, whose blotches are about `grain` pixels wide."""
    rows, columns = (min(SHEET, int(length / grain) + 2) for length in shape[:2])
    top, left = random.randint(0, SHEET - rows), random.randint(0, SHEET - columns)
    patch = _sheet()[top : top + rows, left : left + columns]
    return cv2.resize(patch, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def distort(random: Random, image: np.ndarray, pixels: float, bends: int) -> np.ndarray:
    """Push the image about smoothly, by `pixels` on average, with `bends` changes across it."""
    height, width = image.shape
    grain = max(height, width) / bends
    x = field(random, image.shape, grain) * pixels + np.arange(width, dtype=np.float32)
    y = field(random, image.shape, grain) * pixels + np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(image, x, y, cv2.INTER_LINEAR)
