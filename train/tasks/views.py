"""Fresh views of stored ink images, so that no network sees the same pixels twice."""

from functools import cache
from random import Random

import cv2
import numpy as np

from runtime.imaging.geometry import scale_of, similarity, squashing, unit_to_pixels
from runtime.imaging.ink import SIDE
from runtime.imaging.shrink import halve
from runtime.imaging.warp import view
from train.generator import noise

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


def half_printed(random: Random, small: np.ndarray, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As a tilted stamp prints, often cropped to the ink that is left; and the die's pose on that."""
    side = len(small)
    to_die = similarity(1, random.uniform(0, 360)) @ np.linalg.inv(unit_to_pixels(side) @ pose)
    (x, y, offset), steps = to_die[0].astype(np.float32), np.arange(side, dtype=np.float32)
    depth = random.uniform(0.1, 0.9) - (x * steps + y * steps[:, None] + offset)
    depth += noise.field(random, depth.shape, random.uniform(15, 60)) * random.uniform(0, 0.3)
    contact = (depth * random.uniform(2, 10) + noise.field(random, depth.shape, 1.5) * 0.15 + 0.5).clip(0, 1)
    faded = (small * contact[..., None]).astype(np.uint8)
    left, top, width, height = cv2.boundingRect((faded[..., 0] > 90).view(np.uint8))
    if max(width, height) < side / 3:
        return small, pose
    if random.random() < 0.4:
        return faded, pose
    middle = (2 * left + width) / side - 1, (2 * top + height) / side - 1
    crop = similarity(max(width, height) / side * random.uniform(1.02, 1.2), 0, *middle)
    return view(faded, crop, side), np.linalg.solve(crop, pose)


def small_view(random: Random, ink: np.ndarray, mirror: bool) -> tuple[np.ndarray, np.ndarray]:
    """A half-size view, and the transform to it from the ink image (both from -1 to 1)."""
    return moved_view(random, halve(ink), mirror)


def moved_view(random: Random, small: np.ndarray, mirror: bool) -> tuple[np.ndarray, np.ndarray]:
    degrees = random.choice([random.uniform(0, 360), 90 * random.randrange(4) + random.gauss(0, 2)])
    zoom = random.uniform(0.55, 0.9) if random.random() < 0.12 else random.uniform(0.92, 1.06)
    move = similarity(zoom, degrees, *(random.gauss(0, 0.01 + abs(1 - zoom) / 3) for _ in "xy"))
    if random.random() < 0.08:  # on a photo
        move = move @ squashing(random.uniform(0, 0.14), random.uniform(0, 180))
    move = move @ MIRROR if mirror else move
    return retoned(random, view(small, np.linalg.inv(move), SIDE // 2)), move


def pose_on_ink(record: np.ndarray, index: int) -> np.ndarray:
    """From the unit circle of an impression's die to its ink image, from -1 to 1."""
    pose = np.linalg.inv(unit_to_pixels(SIDE)) @ record["from_die"][index] @ record["circle"][index // 2]
    return np.asarray(pose)


def circle_of(pose: np.ndarray) -> list[float]:
    return [pose[0, 2], pose[1, 2], scale_of(pose)]
