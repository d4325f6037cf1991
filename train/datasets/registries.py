"""The near duplicates that the encoder learns from: runs of records are seals of one dense registry."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from runtime.imaging.ink import SIDE, make_ink_image
from train.generator import siblings
from train.generator.impression import CLEAN, HARSH, OFFICE, WORN, press
from train.generator.registries import SEALS_PER_HOLDER, dense_registry

GROUP = 25  # seals of one registry
RECORD = np.dtype(
    [
        (
            "small",
            np.uint8,
            (3, SIDE // 2, SIDE // 2, 2),
        ),  # a template, a scan, and a scan of the same wording
        ("pose", np.float64, (3, 3, 3)),  # from the die's circle to each of those, from -1 to 1
    ]
)
_registry = lru_cache(1)(dense_registry)


def fill(record: np.ndarray, number: int) -> None:
    group, place = divmod(number, GROUP)
    # Mostly one seal of each holder, and the same kind, so that only names differ.
    seal = _registry(group).seal(place if place < 5 else place * SEALS_PER_HOLDER + group % SEALS_PER_HOLDER)
    random = seal.random
    # An imitation must find the seal that it imitates, to be shown beside it.
    kind = random.choice(["", "", "typeface", "typeface", "recut"])
    dies = seal.die, seal.die, siblings.sibling(random, seal.artwork, kind) if kind else seal.die
    for index, die in enumerate(dies):
        conditions = random.choices(
            [CLEAN, WORN, OFFICE, HARSH], [0, 70, 15, 15] if index else [70, 25, 5, 0]
        )[0]
        impression = press(random, die, replace(conditions, diameter=(150, 230), loose=0), seal.colour)
        ink = make_ink_image(impression.image)
        record["small"][index] = ink.small
        record["pose"][index] = np.linalg.inv(ink.to_source) @ impression.from_die @ die.circle
