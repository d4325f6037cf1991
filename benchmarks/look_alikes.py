"""Two enrolled seals that differ in one character, with templates as uneven as a real gallery's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.figures import Bench, Figure, share
from benchmarks.real import matched
from runtime import Recognizer
from train.generator import siblings
from train.generator.artwork import cut
from train.generator.designs import design
from train.generator.impression import CLEAN, OFFICE, WORN, press


class LookAlikes(NamedTuple):
    templates: list[np.ndarray]
    scans: list[list[np.ndarray]]  # of each template's die


def look_alikes(number: int, worn_templates: int) -> LookAlikes:
    """Two dies that differ in one character. The first so many have a worn template."""
    one = design(300_000 + number, held_out=True, families=("chinese_round", "oval", "office_round"))
    random, colour = one.random, one.colour
    dies = one.die, cut(siblings.change_characters(random, one.artwork, 1, tries=3) or [])
    conditions = [random.choice([WORN, OFFICE]) if place < worn_templates else CLEAN for place in range(2)]
    return LookAlikes(
        [press(random, die, each, colour).image for die, each in zip(dies, conditions, strict=True)],
        [[press(random, die, WORN, colour).image for _ in range(2)] for die in dies],
    )


def outcomes_among(recognizer: Recognizer, trial: LookAlikes) -> list[str]:
    """Whose name each scan gets when both are enrolled."""
    for name, template in enumerate(trial.templates):
        recognizer.enroll(str(name), template, replace=True, force=True, mode="crop")
    return [
        {str(name): "own", None: "neither"}.get(matched(recognizer.identify(scan, mode="crop")), "other")
        for name, scans in enumerate(trial.scans)
        for scan in scans
    ]


def look_alike_pairs(bench: Bench) -> Iterator[Figure]:
    with bench.recognizer() as recognizer:
        for worn in range(3):
            trials = (look_alikes(1000 + number, worn) for number in range(bench.count(250)))
            outcomes = [one for trial in trials for one in outcomes_among(recognizer, trial)]
            yield share(f"{worn} worn templates: named rightly", (one == "own" for one in outcomes))
            yield share("  named as the other", (one == "other" for one in outcomes), at_most=0)
