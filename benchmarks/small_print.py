"""Address stamps and office seals at 300 dpi, with one digit changed in print of about 4 to 6 points."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from random import Random

import numpy as np

from benchmarks.figures import Bench, Figure, share
from benchmarks.real import matched
from train.generator import parts, words
from train.generator.artwork import Artwork, Glyph, cut
from train.generator.impression import CLEAN, LEGIBLE, WORN, press

DIAMETER = (440, 520)  # pixels


def _artwork(random: Random, is_round: bool) -> Artwork:
    lettering, height = parts.Lettering.pick(random, "latin", capitals=0.2), random.uniform(0.06, 0.085)
    name, small = words.word(random, "latin"), replace(lettering, bold=0)
    lines = [
        f"{words.word(random, 'latin')} {words.number(random, 6)} {words.number(random, 5)}" for _ in range(3)
    ]
    if is_round:
        rings = lettering.arc(name * 2, 0.83, 0.2, 200) + small.arc(" ".join(lines[:2]), 0.6, height, 170)
        return [parts.rim(1, 0.03), *rings, *small.row(lines[2], 0, 0, height, 1)]
    rows = (small.row(f"{line} {name}", 0, 1.5 * height * row, height, 1.7) for row, line in enumerate(lines))
    artwork = lettering.row(name * 2, 0, -0.18, 0.18, 1.7) + [glyph for row in rows for glyph in row]
    return [parts.box(-0.92, -0.33, 0.92, 0.36, 0.015), *artwork]


def trial(number: int) -> tuple[np.ndarray, dict[tuple[str, str], np.ndarray]]:
    """A template, and scans by their die and their condition."""
    random = Random(f"evaluation small print {number}")
    artwork, colour = _artwork(random, number % 2 == 1), random.randrange(8)
    digits = [
        (place, one)
        for place, one in enumerate(artwork)
        if isinstance(one, Glyph) and one.character.isdigit()
    ]
    (place, digit), changed = random.choice(digits), list(artwork)
    changed[place] = replace(digit, character=words.other_character(random, digit.character) or "")
    dies = {"genuine": cut(artwork), "a digit changed": cut(changed)}
    template = press(random, dies["genuine"], replace(CLEAN, diameter=DIAMETER), colour).image
    return template, {
        (kind, label): press(random, die, replace(conditions, diameter=DIAMETER), colour).image
        for kind, die in dies.items()
        for label, conditions in (("legible", LEGIBLE), ("worn", WORN))
    }


def small_print(bench: Bench) -> Iterator[Figure]:
    passed = defaultdict(list)
    with bench.recognizer() as recognizer:
        for template, scans in map(trial, range(bench.count(300))):
            recognizer.enroll("seal", template, replace=True, force=True, mode="crop")
            for key, scan in scans.items():
                passed[key].append(matched(recognizer.identify(scan, mode="crop")) is not None)
    for (kind, label), outcomes in passed.items():
        yield share(f"matched, {kind}: {label}", outcomes)
