"""Look-alikes: dies that share most of another die's artwork."""

import math
from dataclasses import replace
from random import Random

import cv2
import numpy as np

from train.generator import fonts, noise, words
from train.generator.artwork import Artwork, Die, Glyph, cut

KINDS = ("characters", "typeface", "spacing", "recut", "mirror")


def _letters(artwork: Artwork) -> list[tuple[int, Glyph]]:
    """The lettering that a person could read: no microtext, punctuation or pictures."""
    return [
        (index, part)
        for index, part in enumerate(artwork)
        if isinstance(part, Glyph) and part.character.isalnum() and part.height > 0.07
    ]


def _in_place_of(glyph: Glyph, font: str, character: str) -> Glyph:
    fit = fonts.advance(glyph.font, glyph.character) / fonts.advance(font, character)
    return replace(glyph, font=font, character=character, width=glyph.width * min(1.15, fit))


def _outline(font: str, character: str) -> np.ndarray:
    return cv2.resize(fonts.bitmap(font, character, 20, 0)[0], (8, 8), interpolation=cv2.INTER_AREA)


def _most_alike(random: Random, glyph: Glyph, first: str, tries: int) -> str:
    others = [words.other_character(random, glyph.character) or "" for _ in range(tries - 1)]
    shape = _outline(glyph.font, glyph.character)
    return min([first, *others], key=lambda other: cv2.norm(shape, _outline(glyph.font, other)))


def change_characters(random: Random, artwork: Artwork, count: int, tries: int = 1) -> Artwork | None:
    """The artwork with `count` characters replaced, or None if it has none to replace.

    Each new character is the one of `tries` that looks most like the old.
    """
    options = [(i, glyph, words.other_character(random, glyph.character)) for i, glyph in _letters(artwork)]
    changes = [(i, glyph, other) for i, glyph, other in options if other]
    changed = list(artwork)
    for index, glyph, other in random.sample(changes, min(count, len(changes))):
        changed[index] = _in_place_of(glyph, glyph.font, _most_alike(random, glyph, other, tries))
    return changed if changes else None


def _change_typeface(random: Random, artwork: Artwork) -> Artwork:
    letters = _letters(artwork)
    highest = max((ord(glyph.character) for _, glyph in letters), default=0)
    script = "han" if highest > 0x3000 else "cyrillic" if highest > 0x400 else "latin"
    font = random.choice(fonts.typefaces(script))
    changed = list(artwork)
    for index, glyph in letters:
        changed[index] = _in_place_of(glyph, font, glyph.character)
    return changed


def _shift_spacing(random: Random, artwork: Artwork) -> Artwork:
    changed = list(artwork)
    phase, pace, reach = random.uniform(0, 6.3), random.uniform(0.15, 0.7), random.uniform(0.025, 0.06)
    for index, glyph in _letters(artwork):
        shift, turn = reach * math.sin(phase + pace * index), math.radians(glyph.degrees)
        changed[index] = replace(
            glyph, x=glyph.x + shift * math.cos(turn), y=glyph.y - shift * math.sin(turn)
        )
    return changed


def _recut(random: Random, artwork: Artwork) -> Die:
    """The same text from another engraver: every character a little off in place and shape."""
    changed = _change_typeface(random, artwork) if random.random() < 0.4 else list(artwork)
    for index, glyph in _letters(changed):
        changed[index] = replace(
            glyph,
            x=glyph.x + random.gauss(0, 0.012),
            y=glyph.y + random.gauss(0, 0.012),
            width=glyph.width * random.gauss(1, 0.05),
            height=glyph.height * random.gauss(1, 0.05),
        )
    return Die(noise.distort(random, cut(changed).face, random.uniform(1.5, 5), random.randint(7, 14)))


def sibling(random: Random, artwork: Artwork, kind: str) -> Die:
    """A look-alike of one of the KINDS. Artwork with no lettering can only be re-cut or mirrored."""
    letters = len(_letters(artwork))
    if kind == "mirror":
        return Die(cv2.flip(cut(artwork).face, 1))
    if kind == "recut" or not letters:
        return _recut(random, artwork)
    if kind == "typeface":
        return cut(_change_typeface(random, artwork))
    if kind == "spacing":
        return cut(_shift_spacing(random, artwork))
    changed = change_characters(random, artwork, 1 + int(letters * random.uniform(0, 0.2)))
    return cut(changed) if changed else _recut(random, artwork)


def difference(first: Die, second: Die, tolerance: int) -> np.ndarray:
    """Strokes of either die that lie more than `tolerance` pixels from any stroke of the other."""
    reach = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * tolerance + 1,) * 2)
    return cv2.max(
        cv2.subtract(first.face, cv2.dilate(second.face, reach)),
        cv2.subtract(second.face, cv2.dilate(first.face, reach)),
    )
