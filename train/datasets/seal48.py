"""Generated counterparts of the seal paper's SEAL48_R45 and SEAL48_R90, which are not public."""

from collections.abc import Sequence
from random import Random

import cv2
import numpy as np

from runtime.imaging.geometry import similarity
from train.generator.attacks import attack
from train.generator.designs import design
from train.generator.impression import CLEAN, press

SEALS, FOR_TRAINING = 48, 80
FAMILIES = ("chinese_round", "oval", "square_chop")
FIRST_DESIGN = 8_000_000
MARGINS = (1.05, 1.15)  # With one margin, the size of its rim would give a seal away.


def originals(seen: bool) -> list[list[np.ndarray]]:
    """One clean impression of each seal. SS-Net trains on the seen ones, and the default model on neither."""
    first = FIRST_DESIGN + (0 if seen else SEALS)
    designs = [design(first + number, held_out=True, families=FAMILIES) for number in range(SEALS)]
    return [[press(one.random, one.die, CLEAN, one.colour).image] for one in designs]


def impression(seals: Sequence[Sequence[np.ndarray]], seal: int, number: int, turn: int) -> np.ndarray:
    """An original, turned either way by `turn` - 45 to `turn` degrees, with noise or a smear."""
    random = Random(f"impression {seal} {number} {turn}")
    image = random.choice(seals[seal])
    image = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    size, side = np.array(image.shape[1::-1]), round(random.uniform(*MARGINS) * max(image.shape))
    move = similarity(1, random.uniform(turn - 45, turn) * random.choice([-1, 1]))
    move[:2, 2] = (side - 1) / 2 - move[:2, :2] @ (size - 1) / 2
    return attack(random, cv2.warpAffine(image, move[:2], (side, side), borderValue=(255, 255, 255)))
