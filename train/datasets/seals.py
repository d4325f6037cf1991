"""The pairs that the locator and both verifiers learn from. Generating one costs several training steps on it.

Each record holds a design and one look-alike, with two impressions of each.
"""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np

from runtime.imaging.geometry import unit_to_pixels
from runtime.imaging.ink import SIDE, make_ink_image
from train.generator import siblings
from train.generator.artwork import DIE_SIDE, PIXELS_PER_UNIT, Artwork, Die, cut
from train.generator.attacks import attack
from train.generator.designs import Design, design
from train.generator.impression import (
    CLEAN,
    HARSH,
    INKS,
    LEGIBLE,
    OFFICE,
    ROUGH,
    WORN,
    Impression,
    SecondInk,
    press,
)
from train.generator.layouts import FAMILIES
from train.generator.registries import SEALS_PER_HOLDER, dense_registry

LABEL_SIDE, MAP_SIDE, MOST_REWORDED = 128, 64, 128
# Each way in which two dies differ, and its share of the records.
CHANGES = {
    "characters": 28,
    "reworded": 5,
    "removed": 25,
    "added": 18,
    "tampered": 8,
    "typeface": 6,
    "spacing": 4,
    "recut": 5,
    "mirror": 1,
}
KINDS = (*CHANGES, "neighbour")  # The last is another seal of the same registry.
RECORD = np.dtype(
    [
        ("ink", np.uint8, (4, SIDE, SIDE, 2)),  # two of the design, two of its look-alike
        ("from_die", np.float64, (4, 3, 3)),  # from a die's pixels to each ink image's
        ("circle", np.float64, (2, 3, 3)),  # of each die
        # The labels, drawn on the die:
        ("face", np.uint8, (2, MAP_SIDE, MAP_SIDE)),
        ("printed", np.uint8, (4, MAP_SIDE, MAP_SIDE)),
        ("clear", np.uint8, (4, MAP_SIDE, MAP_SIDE)),  # where a stroke would print, and not be covered
        ("differs", np.uint8, (LABEL_SIDE, LABEL_SIDE, 3)),  # plainly replaced; at all; added or removed
        ("reworded", np.float32, (MOST_REWORDED, 3)),  # x, y and weight of each character that one die lacks
        ("family", np.int64),
        ("kind", np.int64),
    ]
)
SMALL_PRINT = ("chinese_round", "oval", "office_round", "text_lines", "form")
CONDITIONS = HARSH, ROUGH, OFFICE, WORN, LEGIBLE, CLEAN
Shares = tuple[tuple[int, ...], tuple[int, ...]]  # of those, for a die's first impression and its second
ANY_USE: Shares = (7, 10, 14, 16, 12, 26), (10, 10, 14, 36, 8, 6)
HAN_WEIGHT = 1.5  # letters: a Chinese character says more than one


class Pair(NamedTuple):
    original: Design
    kind: str
    other: Die
    lettering: Artwork  # the other die's


def _changed(original: Design, kind: str, icons: Path | None) -> Pair | None:
    """Most records have several changes, since a network learns little from the rest of the seal."""
    random, artwork = original.random, original.artwork
    several = 1 + int(min(12.0, len(artwork) / 4) * random.random() ** 1.3)
    changed: Artwork | None
    if kind == "tampered":
        donor = design(random.randrange(10**6), held_out=False, families=SMALL_PRINT, icons=icons)
        return Pair(
            original,
            kind,
            Die(siblings.tamper(random, original.die.face, 1 + several // 3, donor.die.face)),
            artwork,
        )
    if kind == "characters":
        changed = siblings.change_characters(random, artwork, several, random.choice([1, 2, 5]))
    elif kind == "reworded":
        changed = siblings.change_characters(random, artwork, random.randint(3, 40))
    elif kind == "removed":
        changed = siblings.remove_parts(random, artwork, 1 + several // 3)
    elif kind == "added":
        changed = siblings.add_word(random, artwork)
        while changed and random.random() < 0.4:
            changed = siblings.add_word(random, changed)
    elif original.family in ("picture", "logo") and kind != "mirror":
        return None  # A re-cut picture is too like a squashed one.
    else:
        return Pair(original, kind, siblings.sibling(random, artwork, kind), artwork)
    return Pair(original, kind, cut(changed), changed) if changed else None


def _solid_chop(number: int) -> Design:
    """Few designs have white characters on ink. One that is absent there is hard to tell from flooding."""
    chops = (
        design(number + attempt * 10**10, held_out=False, families=("square_chop",)) for attempt in count()
    )
    return next(one for one in chops if any(part.cut_out for part in one.artwork))


def _pair(number: int, icons: Path | None, changes: Mapping[str, int]) -> Pair:
    if number % 5 == 0:
        registry, seal = (
            dense_registry(number),
            number % (50 * SEALS_PER_HOLDER) + number // 5 % SEALS_PER_HOLDER,
        )
        original = registry.seal(seal)
        if original.random.random() < 0.45:
            other = registry.seal(
                original.random.choice([seal ^ 1, seal + SEALS_PER_HOLDER, seal + SEALS_PER_HOLDER])
            )
            return Pair(original, "neighbour", other.die, other.artwork)
    elif number % 25 == 2:
        original = _solid_chop(number)
    else:
        families = SMALL_PRINT if number % 5 == 1 else tuple(FAMILIES)
        original = design(number, held_out=False, families=families, icons=icons)
    while True:
        kind = original.random.choices(list(changes), list(changes.values()))[0]
        if pair := _changed(original, kind, icons):
            return pair


def _differences(pair: Pair) -> np.ndarray:
    dies = pair.original.die, pair.other
    tolerance = {"typeface": 3, "spacing": 4, "recut": 4, "mirror": 6, "tampered": 2}.get(pair.kind, 1)
    plainly, at_all = (siblings.difference(*dies, reach) for reach in (tolerance, 0))
    if pair.kind in ("removed", "added"):
        return cv2.merge([np.zeros_like(plainly), at_all, plainly])
    first, second = (Die(_reduced(die.face, LABEL_SIDE)) for die in dies)
    alone = siblings.difference(first, second, 5)
    return cv2.merge([plainly, at_all, cv2.min(plainly, cv2.resize(alone, plainly.shape))])


def _second_ink(random: Random) -> SecondInk | None:
    style = random.random()
    if style < 0.02:
        return SecondInk(random.choice([(0, 200, 255), (0, 140, 255), (230, 200, 90), (90, 90, 240)]), None)
    if style > 0.04:
        return None
    band, top = np.zeros((DIE_SIDE, DIE_SIDE), np.float32), random.randint(190, 260)
    band[top : top + random.randint(50, 130), 100:-100] = 1
    return SecondInk(random.choice(INKS), band)


def _reduced(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)


def _printing(impression: Impression, die: Die) -> tuple[np.ndarray, np.ndarray]:
    """On the die: the ink that was printed, and where a stroke would show."""
    side, flags = DIE_SIDE // 2, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    to_image = (impression.from_die @ unit_to_pixels(DIE_SIDE) @ np.linalg.inv(unit_to_pixels(side)))[:2]
    showing = impression.contact * (255 - cv2.dilate(impression.covered, np.ones((2, 2), np.uint8)))
    printed, clear, within = (
        np.asarray(cv2.warpAffine(cv2.convertScaleAbs(levels), to_image, (side, side), flags=flags), np.uint8)
        for levels in (impression.ink * 255, showing, np.full_like(showing, 255))
    )
    # A crop would have held any further strokes of its die.
    clear |= ~(within | np.asarray(cv2.resize(die.face, (side, side)), np.uint8))
    return _reduced(printed, MAP_SIDE), _reduced(clear, MAP_SIDE)


def fill(
    record: np.ndarray,
    number: int,
    icons: Path | None,
    shares: Shares = ANY_USE,
    changes: Mapping[str, int] = CHANGES,
) -> list[np.ndarray]:
    """Returns the scans that its ink images show."""
    pair, scans = _pair(number, icons, changes), []
    original, random = pair.original, pair.original.random
    dies, second = [original.die, pair.other], _second_ink(random)
    record["differs"] = _reduced(_differences(pair), LABEL_SIDE)
    record["circle"] = [die.circle for die in dies]
    record["face"] = [_reduced(die.face, MAP_SIDE) for die in dies]
    for place, glyph in enumerate(siblings.reworded(original.artwork, pair.lettering)[:MOST_REWORDED]):
        x, y = (offset * PIXELS_PER_UNIT + (DIE_SIDE - 1) / 2 for offset in (glyph.x, glyph.y))
        record["reworded"][place] = x, y, (HAN_WEIGHT if ord(glyph.character) > 0x3000 else 1) / 2
    rough = 3.6 if original.family in ("text_lines", "picture", "logo", "square_chop") else 1
    office = 3.2 if original.family == "office_round" else 1
    for index in range(4):
        weights = np.multiply(shares[index % 2], [1, rough, office, 1, 1, 1]).tolist()
        conditions = random.choices(CONDITIONS, weights)[0]
        colour = original.colour if random.random() < 0.8 else None
        impression = press(random, dies[index // 2], conditions, colour, second)
        scans.append(attack(random, impression.image) if random.random() < 0.05 else impression.image)
        ink = make_ink_image(scans[-1])
        record["ink"][index] = ink.full
        record["from_die"][index] = unit_to_pixels(SIDE) @ np.linalg.inv(ink.to_source) @ impression.from_die
        record["printed"][index], record["clear"][index] = _printing(impression, dies[index // 2])
    record["family"], record["kind"] = [*FAMILIES, "registry"].index(original.family), KINDS.index(pair.kind)
    return scans
