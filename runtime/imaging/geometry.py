"""Plane transforms as 3 x 3 matrices. Pixel centres lie on whole numbers, as in OpenCV."""

import math
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np


def similarity(scale: float = 1, degrees: float = 0, x: float = 0, y: float = 0) -> np.ndarray:
    """Scale and turn counter-clockwise (as seen on screen) about the origin, then move."""
    cos, sin = scale * math.cos(math.radians(degrees)), scale * math.sin(math.radians(degrees))
    return np.array([[cos, sin, x], [-sin, cos, y], [0, 0, 1]])


def squashing(share: float, degrees: float) -> np.ndarray:
    """Shorten by `share` across an axis at that angle, as a tilt about it does."""
    return np.asarray(similarity(1, degrees) @ np.diag([1, 1 - share, 1]) @ similarity(1, -degrees))


@cache
def unit_to_pixels(side: int) -> np.ndarray:
    """Map the square from -1 to 1 onto an image of `side` pixels."""
    return similarity(side / 2, 0, (side - 1) / 2, (side - 1) / 2)


@cache
def pixels_to_unit(side: int) -> np.ndarray:
    return similarity(2 / side, 0, 1 / side - 1, 1 / side - 1)


def turn_of(transform: np.ndarray) -> float:
    """The counter-clockwise rotation in a transform, in degrees from -180 to 180."""
    (a, b), (c, d) = transform[:2, :2].tolist()
    return math.degrees(math.atan2(b - c, a + d))


def scale_of(transform: np.ndarray) -> float:
    (a, b), (c, d) = transform[:2, :2].tolist()
    return math.sqrt(abs(a * d - b * c))


def by_plane(image: np.ndarray, resample: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """OpenCV has no fast path for two channels, and is three times quicker on each alone."""
    return (
        cv2.merge([resample(plane) for plane in cv2.split(image)])
        if image.shape[2:] == (2,)
        else resample(image)
    )


def sample(image: np.ndarray, to_image: np.ndarray, side: int) -> np.ndarray:
    """A square view whose pixel p shows `image` at `to_image @ p`, and zero outside it."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return by_plane(image, lambda plane: cv2.warpAffine(plane, to_image[:2], (side, side), flags=flags))
