"""The seal paper's four attacks: salt and pepper, Gaussian noise, smears and rotation."""

from random import Random

import cv2
import numpy as np

from runtime.imaging.geometry import similarity
from train.generator import noise


def salt_and_pepper(random: Random, image: np.ndarray) -> np.ndarray:
    draws = np.random.default_rng(random.getrandbits(32)).random(image.shape[:2])
    share = random.uniform(0.01, 0.06)
    attacked = image.copy()
    attacked[draws < share], attacked[draws > 1 - share] = 0, 255
    return attacked


def gaussian_noise(random: Random, image: np.ndarray) -> np.ndarray:
    grain = cv2.merge([noise.field(random, image.shape, 1) for _ in "bgr"])
    return np.asarray(np.clip(image + grain * random.uniform(8, 30), 0, 255), np.uint8)


def smear(random: Random, image: np.ndarray) -> np.ndarray:
    """Broad strokes that wipe out or cover parts of the seal."""
    attacked = image.copy()
    height, width = image.shape[:2]
    for _ in range(random.randint(1, 3)):
        ends = [(random.randrange(width), random.randrange(height)) for _ in range(2)]
        level = random.choice([255, 255, 40])
        thickness = max(1, round(min(height, width) * random.uniform(0.02, 0.07)))
        cv2.line(attacked, ends[0], ends[1], (level,) * 3, thickness, cv2.LINE_AA)
    return attacked


def attack(random: Random, image: np.ndarray) -> np.ndarray:
    """One of the three attacks that leave the seal in place."""
    return random.choice([salt_and_pepper, gaussian_noise, smear])(random, image)


def turned(image: np.ndarray, degrees: float) -> np.ndarray:
    """Turn counter-clockwise onto a white sheet that holds the whole image."""
    size = np.array(image.shape[1::-1])
    turn = similarity(1, degrees)
    sheet = np.ceil(np.abs(turn[:2, :2]) @ size).astype(int)
    turn[:2, 2] = (sheet - 1) / 2 - turn[:2, :2] @ (size - 1) / 2
    return cv2.warpAffine(image, turn[:2], tuple(sheet), borderValue=(255, 255, 255))
