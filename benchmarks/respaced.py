"""`verify` on a file with a genuine seal and one more: a near copy must fail it, and another firm's seal must not."""

from collections import defaultdict
from collections.abc import Iterator
from random import Random

import numpy as np

from benchmarks.figures import Bench, Figure, share
from train.generator import parts, words
from train.generator.artwork import cut
from train.generator.impression import CLEAN, LEGIBLE, WORN, press


def _names(random: Random, script: str) -> tuple[str, str, str]:
    """A name; that with one character more or less; and a neighbour's, of the same town and trade."""
    if script == "han":
        town, trade = random.choice(words.CITIES), random.choice(words.TRADES) + "有限公司"
        name, neighbour = (town + words.line(random, script, random.choice([6, 8])) + trade for _ in range(2))
    else:
        name, neighbour = (f"{words.line(random, script, 16)} {words.PHRASES[script][2]}" for _ in range(2))
    place = random.choice([place for place, character in enumerate(name) if character.isalnum()])
    added = words.other_character(random, name[place]) or name[place]
    return name, name[:place] + random.choice(["", added + name[place]]) + name[place + 1 :], neighbour


def trial(number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A template, and two sheets with its seal: beside the near copy, and beside the neighbour's."""
    random = Random(f"evaluation respaced {number}")
    script = ("han", "latin", "han", "cyrillic")[number % 4]
    lettering, span = parts.Lettering.pick(random, script, capitals=0.8), random.uniform(210, 290)
    frame, height = (
        [parts.rim(1, random.uniform(0.02, 0.06)), parts.star(0.3)],
        0.3 if script == "han" else 0.22,
    )
    own, *others = (
        cut(frame + lettering.arc(name, 0.9 - height / 2, height, span)) for name in _names(random, script)
    )
    template, genuine = (press(random, own, each, 0).image for each in (CLEAN, LEGIBLE))
    forged, neighbouring = (_side_by_side(genuine, press(random, die, WORN, 0).image) for die in others)
    return template, forged, neighbouring


def _side_by_side(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sheet = np.full((1100, 1400, 3), 255, np.uint8)
    for left, image in ((150, first), (800, second)):
        sheet[400:, left:][: len(image), : image.shape[1]] = image
    return sheet


def respaced(bench: Bench) -> Iterator[Figure]:
    verified = defaultdict(list)
    with bench.recognizer() as recognizer:
        for template, *sheets in map(trial, range(bench.count(300))):
            recognizer.enroll("seal", template, replace=True, force=True, mode="crop")
            for kind, sheet in zip(("copy", "neighbour"), sheets, strict=True):
                verified[kind].append(bool(recognizer.verify("seal", sheet)))
    yield share("verified beside a copy with a character more or less, spaced anew", verified["copy"])
    yield share("verified beside another firm's seal of that layout", verified["neighbour"])
