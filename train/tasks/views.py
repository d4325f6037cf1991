"""Fresh views of stored ink images, so that no network sees the same pixels twice."""

from functools import cache
from random import Random

import cv2
import numpy as np

from runtime.imaging.geometry import scale_of, similarity, unit_to_pixels
from runtime.imaging.ink import SIDE
from runtime.imaging.shrink import halve
from runtime.imaging.warp import view

MIRROR = np.diag([-1.0, 1, 1])


@cache
def _tone_curve(gamma: float, gain: float) -> np.ndarray:
    return np.asarray(np.clip((np.arange(256) / 255) ** gamma * gain * 255, 0, 255), np.uint8)


def retoned(random: Random, ink: np.ndarray) -> np.ndarray:
    if random.random() < 0.1:  # as a gray scan
        ink = cv2.merge([cv2.extractChannel(ink, 0)] * 2)
    if random.random() < 0.5:
        ink = cv2.LUT(ink, _tone_curve(random.choice([0.7, 0.85, 1.2, 1.5]), random.choice([0.8, 1, 1, 1.2])))
    return ink


def small_view(random: Random, ink: np.ndarray, mirror: bool) -> tuple[np.ndarray, np.ndarray]:
    """A half-size view, and the transform to it from the ink image (both from -1 to 1)."""
    return moved_view(random, halve(ink), mirror)


def moved_view(random: Random, small: np.ndarray, mirror: bool) -> tuple[np.ndarray, np.ndarray]:
    degrees = random.choice([random.uniform(0, 360), 90 * random.randrange(4) + random.gauss(0, 2)])
    zoom = random.uniform(0.55, 0.9) if random.random() < 0.12 else random.uniform(0.92, 1.06)
    move = similarity(zoom, degrees, *(random.gauss(0, 0.01 + abs(1 - zoom) / 3) for _ in "xy"))
    move = move @ MIRROR if mirror else move
    return retoned(random, view(small, np.linalg.inv(move), SIDE // 2)), move


def pose_on_ink(record: np.ndarray, index: int) -> np.ndarray:
    """From the unit circle of an impression's die to its ink image, from -1 to 1."""
    pose = np.linalg.inv(unit_to_pixels(SIDE)) @ record["from_die"][index] @ record["circle"][index // 2]
    return np.asarray(pose)


def circle_of(pose: np.ndarray) -> list[float]:
    return [pose[0, 2], pose[1, 2], scale_of(pose)]
