"""Numbered designs. Training and evaluation draw from separate streams and separate pictures."""

from dataclasses import dataclass
from pathlib import Path
from random import Random

from train.generator.artwork import Artwork, Die, cut
from train.generator.impression import INKS
from train.generator.layouts import FAMILIES
from train.generator.pictures import Pictures

RED_FAMILIES = ("chinese_round", "square_chop", "hanko")
# There are too few pictures to fill a large gallery without enrolling some twice.
LETTERED = tuple(family for family in FAMILIES if family not in ("picture", "logo"))


@dataclass(frozen=True)
class Design:
    family: str
    artwork: Artwork
    die: Die
    colour: int
    random: Random  # continues the design's own stream, for its impressions and siblings


def design(
    number: int, *, held_out: bool, families: tuple[str, ...] = tuple(FAMILIES), icons: Path | None = None
) -> Design:
    random = Random(f"{'evaluation' if held_out else 'training'} {number}")
    family = random.choices(families, [FAMILIES[name][1] for name in families])[0]
    while True:
        artwork = FAMILIES[family][0](random, Pictures(held_out, icons))
        die = cut(artwork)
        if die.circle[0, 0] > 110:  # Some pictograms are a dot or a dash.
            break
    red = family in RED_FAMILIES and random.random() < 0.8
    return Design(family, artwork, die, random.randrange(2 if red else len(INKS)), random)
