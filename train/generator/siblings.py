"""Look-alikes: dies that share most of another die's artwork."""

import math
from dataclasses import replace
from itertools import pairwise
from random import Random

import cv2
import numpy as np

from runtime.imaging.geometry import similarity
from train.generator import fonts, noise, words
from train.generator.artwork import DIE_SIDE, PIXELS_PER_UNIT, Artwork, Die, Glyph, cut
from train.generator.parts import Lettering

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


def _script(glyphs: list[Glyph]) -> str:
    highest = max((ord(glyph.character) for glyph in glyphs), default=0)
    return "han" if highest > 0x3000 else "cyrillic" if highest > 0x400 else "latin"


def _change_typeface(random: Random, artwork: Artwork) -> Artwork:
    """Into another family: another weight of the same one is what more or less ink does too."""
    letters = _letters(artwork)
    faces, used = (
        fonts.typefaces(_script([glyph for _, glyph in letters])),
        {glyph.font for _, glyph in letters},
    )
    others = [face for face in faces if fonts.family(face) not in map(fonts.family, used)]
    font = random.choice(others or faces)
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


def _run(random: Random, artwork: Artwork) -> set[int]:
    """A character, a word's worth, either end of a line, or the whole of it."""
    letters = _letters(artwork)
    lines = [[letters[0][0]]]
    for (_, before), (index, glyph) in pairwise(letters):
        near = math.hypot(glyph.x - before.x, glyph.y - before.y) < 2.2 * max(glyph.width, glyph.height)
        if not (near and glyph.height == before.height):
            lines.append([])
        lines[-1].append(index)
    line, style = random.choice(lines), random.random()
    length = 1 if style < 0.3 else len(line) if style > 0.8 else min(len(line), random.randint(2, 6))
    start = random.choice([0, len(line) - length, random.randint(0, len(line) - length)])
    return set(range(line[start], line[start + length - 1] + 1))


def remove_parts(random: Random, artwork: Artwork, count: int) -> Artwork | None:
    """The artwork less `count` runs of lettering or emblems, or None if it has too little to lose any."""
    small = [
        index
        for index, part in enumerate(artwork)
        if (part.height > 0.25 if isinstance(part, Glyph) else np.ptp(part.outlines[0], axis=0).max() < 1.1)
    ]
    removed: set[int] = set()
    for _ in range(count):
        if small and (not _letters(artwork) or random.random() < 0.15):
            removed.add(random.choice(small))
        elif _letters(artwork):
            removed |= _run(random, artwork)
    kept = [part for index, part in enumerate(artwork) if index not in removed]
    return kept if removed and cut(kept).circle[0, 0] > 90 else None


def add_word(random: Random, artwork: Artwork) -> Artwork | None:
    """The artwork with a word in an empty place, on it or beside it. None if there is no room."""
    face, letters = cut(artwork).face, [glyph for _, glyph in _letters(artwork)]
    left, top, width, height = (edge / PIXELS_PER_UNIT for edge in cv2.boundingRect(face))
    middle, taken = DIE_SIDE / 2 / PIXELS_PER_UNIT, cv2.dilate(face, np.ones((7, 7), np.uint8))
    for _ in range(12):
        if letters:
            like = random.choice(letters)
            script, lettering = _script([like]), Lettering(like.font, like.bold, like.character.isupper())
        else:
            script, lettering = "latin", Lettering.pick(random, "latin")
        size = random.uniform(0.11, 0.26)
        text = random.choice(
            [f"({words.number(random, 1)})", *[words.line(random, script, random.randint(3, 12))] * 3]
        )
        x = random.choice([0, left - middle + width * random.random()])
        y = top - middle + random.uniform(-size, height + size)
        word = lettering.row(text, x, y, size, 1.4)
        inside = all(math.hypot(glyph.x, glyph.y) < 1.05 for glyph in word if isinstance(glyph, Glyph))
        if word and inside and not cv2.countNonZero(cv2.min(cut(word).face, taken)):
            return artwork + word
    return None


def tamper(random: Random, face: np.ndarray, count: int, donor: np.ndarray) -> np.ndarray:
    """A face on which discs are turned, or taken from elsewhere on it or from `donor`."""
    tampered = face.copy()
    for _ in range(count):
        source = random.choice([face, face, face, donor])
        here, there = (_on_a_stroke(random, one) for one in (face, source))
        there = here if source is face and random.random() < 0.6 else there
        move = similarity(1, random.choice([180, 180, random.uniform(40, 320)]))
        move[:2, 2] = here - move[:2, :2] @ there
        disc = cv2.circle(np.zeros_like(face), here.tolist(), random.randint(16, 55), 255, -1)
        cv2.copyTo(cv2.warpAffine(source, move[:2], face.shape), disc, tampered)
    return tampered


def _on_a_stroke(random: Random, face: np.ndarray) -> np.ndarray:
    points = np.argwhere(cv2.Canny(face[::4, ::4], 100, 200))
    return np.asarray(points[random.randrange(len(points))][::-1] * 4 if len(points) else [0, 0])


def reworded(first: Artwork, second: Artwork) -> list[Glyph]:
    """The characters of either artwork that the other does not have in about the same place."""
    ours, theirs = ([glyph for _, glyph in _letters(artwork)] for artwork in (first, second))
    return [
        glyph
        for these, those in ((ours, theirs), (theirs, ours))
        for glyph in these
        if not any(
            other.character == glyph.character and math.hypot(other.x - glyph.x, other.y - glyph.y) < 0.08
            for other in those
        )
    ]
