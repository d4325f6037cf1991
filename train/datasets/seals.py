"""The training set on disk. Generating an impression costs several training steps on it.

Each record holds a design and one look-alike, with two impressions of each.
"""

from pathlib import Path

import cv2
import numpy as np

from runtime.imaging.geometry import unit_to_pixels
from runtime.imaging.ink import SIDE, make_ink_image
from train.generator import siblings
from train.generator.artwork import DIE_SIDE
from train.generator.attacks import attack
from train.generator.designs import design
from train.generator.impression import CLEAN, HARSH, ROUGH, WORN, press
from train.generator.layouts import FAMILIES

LABEL_SIDE = 128
RECORD = np.dtype(
    [
        ("ink", np.uint8, (4, SIDE, SIDE, 2)),  # canvases: two of the design, two of its look-alike
        ("from_die", np.float64, (4, 3, 3)),  # from a die's pixels to each canvas's
        ("circle", np.float64, (2, 3, 3)),  # of each die
        # The labels, drawn on the die:
        ("face", np.uint8, (2, LABEL_SIDE // 2, LABEL_SIDE // 2)),
        ("printed", np.uint8, (4, LABEL_SIDE // 2, LABEL_SIDE // 2)),
        ("differs", np.uint8, (LABEL_SIDE, LABEL_SIDE, 2)),  # plainly, and at all
        ("family", np.int64),
    ]
)
SMALL_PRINT = ("chinese_round", "oval", "office_round", "text_lines", "form")
FIRST_FINE = 1_000_000


def _reduced(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)


def fill(record: np.ndarray, number: int, icons: Path | None, fine: bool) -> None:
    """Fine records have small print in fair condition, where one character is hardest to judge."""
    families = SMALL_PRINT if fine else tuple(FAMILIES)
    original = design(number + FIRST_FINE * fine, held_out=False, families=families, icons=icons)
    random = original.random
    kind = random.choices(siblings.KINDS, [94, 1, 1, 4, 0] if fine else [68, 7, 7, 15, 3])[0]
    dies = [original.die, siblings.sibling(random, original.artwork, kind)]
    tolerances = (1 if kind == "characters" else 4, 0)
    differs = cv2.merge([siblings.difference(dies[0], dies[1], reach) for reach in tolerances])
    record["differs"] = _reduced(differs, LABEL_SIDE)
    record["circle"] = [die.circle for die in dies]
    record["face"] = [_reduced(die.face, LABEL_SIDE // 2) for die in dies]
    for index in range(4):
        shares = [6, 8, 58, 28] if fine else [38, 26, 26, 10]
        conditions = random.choices([HARSH, ROUGH, WORN, CLEAN], shares)[0]
        colour = original.colour if random.random() < 0.8 else None
        impression = press(random, dies[index // 2], conditions, colour)
        image = attack(random, impression.image) if random.random() < 0.06 else impression.image
        canvas = make_ink_image(image)
        record["ink"][index] = canvas.full
        record["from_die"][index] = (
            unit_to_pixels(SIDE) @ np.linalg.inv(canvas.to_source) @ impression.from_die
        )
        to_image = impression.from_die @ unit_to_pixels(DIE_SIDE) @ np.linalg.inv(unit_to_pixels(256))
        ink = cv2.convertScaleAbs(impression.ink, alpha=255)
        on_die = cv2.warpAffine(ink, to_image[:2], (256, 256), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        record["printed"][index] = _reduced(on_die, LABEL_SIDE // 2)
    record["family"] = list(FAMILIES).index(original.family)
