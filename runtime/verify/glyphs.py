"""Whole characters that one of two clean impressions has, and the other lacks.

The verifier has learnt that such ink is most often print or wear, and it sees too little of the seal to know
when there is none of either. Where all other ink agrees, neither can be the cause.
"""

import numpy as np

from runtime.config import Glyphs
from runtime.imaging.ink import dark
from runtime.imaging.jit import kernel
from runtime.verify.legibility import spread

INKED, TRACE = 90, 60  # levels: of a stroke, and of what shows that the other has it too
OWN, SHARED, SEEN = 1, 2, 4  # a pixel's flags
SLIVER = 3  # lengths over its breadth
MOST = 64  # characters


def lone_glyphs(query: np.ndarray, template: np.ndarray, cells: int, config: Glyphs) -> np.ndarray:
    """The cells at the centres of those characters, as rows and columns. There are none if the pair is not clean."""
    ours, theirs = dark(query), dark(template)
    sides = [(query, *_flags(ours, theirs)), (template, *_flags(theirs, ours))]
    shared, unshared = sides[0][2], sum(side[3] for side in sides)
    allowed, found = config.noise * shared + config.noise_beside * unshared, [np.empty((0, 2))]
    limits = config.smallest, config.shared, config.strength, config.hue, config.reach
    for ink, flags, _, own in sides:
        noise = own
        if shared and own >= config.smallest and allowed >= 0:
            centres, noise = _lone(ink, flags, allowed, *limits)
            found.append(centres)
        allowed -= noise
    return (np.concatenate(found if allowed >= 0 else found[:1]) * (cells / len(query))).astype(int)


@kernel
def _flags(ink: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, int, int]:
    """Flat. Also the area of ink that `other` has too, and of ink that it lacks."""
    levels = ink.reshape(-1)
    near = spread(spread(other.reshape(-1), 1, 0), len(ink), 0)
    flags, shared, inked = np.empty(len(levels), np.uint8), np.int32(0), np.int32(0)
    for place in range(len(levels)):
        own, both = levels[place] > INKED, (levels[place] > INKED) & (near[place] > TRACE)
        flags[place], shared, inked = (
            OWN * own + SHARED * both,
            np.int32(shared + both),
            np.int32(inked + own),
        )
    return flags, int(shared), int(inked - shared)


@kernel
def _lone(
    ink: np.ndarray,
    flags: np.ndarray,
    most_noise: float,
    smallest: int,
    most_shared: float,
    strength: float,
    hue: float,
    reach: int,
) -> tuple[np.ndarray, int]:
    """Each lone character's y and x, and the area of other unshared ink, which is counted up to `most_noise`."""
    side, pixels = len(ink), ink.reshape(-1)
    shared = tone = foreign = np.int32(0)
    for place in range(len(flags)):
        both = np.int32(flags[place] > OWN)
        tone, foreign = (
            np.int32(tone + both * pixels[2 * place]),
            np.int32(foreign + both * pixels[2 * place + 1]),
        )
        shared = np.int32(shared + both)
    glyphs, found, noise, blot = np.empty((MOST, 2)), 0, 0, np.empty(len(flags), np.int32)
    for start in np.flatnonzero(flags == OWN):
        if flags[start] == OWN and found < MOST and noise <= most_noise:
            area = _fill(flags, side, int(start), blot)
            covered = every = strange = 0
            for pixel in blot[:area]:
                covered += int((flags[pixel] & SHARED) > 0)
                every, strange = every + pixels[2 * pixel], strange + pixels[2 * pixel + 1]
            like_the_die = (
                every * shared > strength * tone * area and abs(strange / every - foreign / tone) < hue
            )
            is_lone = area >= smallest and covered < most_shared * area and like_the_die
            if is_lone and _is_placed_as_lettering(flags, side, blot[:area], reach):
                glyphs[found], found = ((blot[:area] // side).mean(), (blot[:area] % side).mean()), found + 1
            else:
                noise += area - covered
    return glyphs[:found], noise


@kernel
def _fill(flags: np.ndarray, side: int, start: int, blot: np.ndarray) -> int:
    """List the connected ink in `blot`, and return its area. OpenCV would label every blot, on all cores."""
    blot[0], done, area = start, 0, 1
    flags[start] |= SEEN
    while done < area:
        (row, column), done = divmod(blot[done], side), done + 1
        for y in range(max(0, row - 1), min(side, row + 2)):
            for pixel in range(y * side + max(0, column - 1), y * side + min(side, column + 2)):
                if flags[pixel] & (OWN | SEEN) == OWN:
                    flags[pixel] |= SEEN
                    blot[area], area = pixel, area + 1
    return area


@kernel
def _is_placed_as_lettering(flags: np.ndarray, side: int, blot: np.ndarray, reach: int) -> bool:
    """Whether a blot has shared ink close by, and is no sliver, as the rubber's edge leaves."""
    columns = blot % side
    across, down = columns.max() - columns.min() + 1, blot.max() // side - blot.min() // side + 1
    if max(across, down) > SLIVER * min(across, down):
        return False
    left, right = max(0, columns.min() - reach), min(side, columns.max() + reach + 1)
    for row in range(max(0, blot.min() // side - reach), min(side, blot.max() // side + reach + 1)):
        for flag in flags[row * side + left : row * side + right]:
            if flag & SHARED:
                return True
    return False
