"""Where the lines are: around a rim, and straight across a seal."""

from typing import NamedTuple

import cv2
import numpy as np

from runtime.reading.networks import Networks, Reading

INKED = 90
LOWEST, LONGEST_STROKE = 9, 61  # pixels: a line's height, and what is longer than any letter's stroke
LEAST_COVER = 0.25  # of a band's length, that its letters must span
VALLEY, FOOT = 0.55, 0.5  # of that cover: between two lines, and at a line's edge
BLANK = 0.08  # of a column's height in ink
SPINE = 0.3  # the detector's least chance
UNCLIP = 1.5  # It draws a line smaller by this times its area over its perimeter.
DETECTED_SIDE = 320


class Rows(NamedTuple):
    top: int
    bottom: int


class Box(NamedTuple):
    """A turned rectangle, whose width runs along the line."""

    centre: tuple[float, float]
    size: tuple[float, float]
    degrees: float

    def cut(self, ink: np.ndarray) -> np.ndarray:
        move = cv2.getRotationMatrix2D(self.centre, self.degrees, 1)
        move[:, 2] = move[:, 2] + np.divide(self.size, 2) - self.centre
        return cv2.warpAffine(ink, move, (round(self.size[0]), round(self.size[1])), flags=cv2.INTER_CUBIC)

    def outline(self) -> np.ndarray:
        return np.asarray(cv2.boxPoints(self).round(), np.int32)


def lettered_rows(band: np.ndarray) -> list[Rows]:
    """The depths of an unwrapped rim at which lines run, outermost first."""
    inked = (band > INKED).view(np.uint8)
    joined = cv2.morphologyEx(inked, cv2.MORPH_CLOSE, np.ones((1, 3), np.uint8))
    rings = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((1, LONGEST_STROKE), np.uint8))
    letters = inked & (cv2.dilate(rings, np.ones((3, 9), np.uint8)) == 0)
    cover = cv2.dilate(letters, np.ones((1, 25), np.uint8)).mean(axis=1)
    return _humps(np.convolve(cover, [0.25, 0.5, 0.25], "same"), 0, len(band))


def _humps(cover: np.ndarray, top: int, bottom: int) -> list[Rows]:
    part = cover[top:bottom]
    if len(part) < LOWEST or part.max() < LEAST_COVER:
        return []
    walls = np.minimum(np.maximum.accumulate(part), np.maximum.accumulate(part[::-1])[::-1])
    lowness = (part + 0.05) / (walls + 0.05)
    if lowness.min() < VALLEY:
        split = top + int(lowness.argmin())
        return _humps(cover, top, split) + _humps(cover, split + 1, bottom)
    first, last = top + np.flatnonzero(part > FOOT * part.max())[[0, -1]]
    margin = 1 + (last - first) // 14
    return [Rows(max(0, first - margin), min(len(cover), last + 1 + margin))] * int(last - first >= LOWEST)


def longest_arc(ring: np.ndarray, places: np.ndarray, gap: float, spaced: bool) -> np.ndarray | None:
    """The columns of the longest run of the characters that were read at `places`, cut at its gaps.

    In a `spaced` script, a gap must be wider than that between words.
    """
    if len(places) < 2:
        return None
    length = ring.shape[1]
    blank = np.tile((ring > INKED).mean(axis=0) < BLANK, 2)
    starts = places.astype(int)
    steps = np.diff(starts, append=starts[0] + length)
    blanks = [_runs(blank[start : start + step]) for start, step in zip(starts, steps, strict=True)]
    widest = np.array([np.diff(runs).max(initial=0) for runs in blanks])
    usual, wide = float(np.median(steps)), max(gap * float(np.median(widest)), 0.4 * len(ring))
    ends = (widest > wide) & (steps > (3.2 if spaced else 1.3) * usual) & (steps > 1.5 * len(ring)) | (
        steps > 4 * max(usual, len(ring) / 2)
    )
    ends[(widest * steps).argmax()] |= not ends.any()
    cuts = np.flatnonzero(ends)
    before, last = max(
        zip(np.roll(cuts, 1), cuts, strict=True), key=lambda run: (run[1] - run[0] - 1) % len(starts)
    )
    first = (before + 1) % len(starts)
    # The recogniser may have missed characters at either end, so the ink says where the line stops.
    lead = _overhang(steps[before] - blanks[before][::-1, ::-1], usual, wide)
    tail = _overhang(blanks[last], usual, wide)
    span = (starts[last] - starts[first]) % length
    return np.arange(starts[first] - lead, starts[first] + span + tail)[:length] % length


def _runs(flags: np.ndarray) -> np.ndarray:
    """The start and end of each run of true."""
    return np.flatnonzero(np.diff(np.r_[False, flags, False])).reshape(-1, 2)


def _overhang(blanks: np.ndarray, usual: float, wide: float) -> int:
    near = blanks[blanks[:, 0] < 2.8 * usual]
    if not len(near):
        return round(0.7 * usual)
    start, end = near[np.minimum(np.diff(near)[:, 0], wide).argmax()]
    return int(max(usual / 3, min((start + end) / 2, start + usual / 3)))


def straight_boxes(networks: Networks, ink: np.ndarray) -> list[Box]:
    """All along the main direction, though they may be upside down."""
    slanted = _boxes(networks, ink)
    if not slanted:
        return []
    guess = max(slanted, key=lambda box: box.size[0] - box.size[1]).degrees
    degrees = max(guess + np.arange(-6, 6.5, 1), key=lambda degrees: _sharpness(ink, degrees))
    turn = cv2.getRotationMatrix2D((len(ink) / 2, len(ink) / 2), degrees, 1)
    back = cv2.invertAffineTransform(turn)
    boxes = []
    for box in _boxes(networks, cv2.warpAffine(ink, turn, ink.shape, flags=cv2.INTER_CUBIC), level=True):
        x, y = back @ [*box.centre, 1]
        boxes.append(Box((x, y), box.size, degrees))
    return boxes


def _sharpness(ink: np.ndarray, degrees: float) -> float:
    turn = cv2.getRotationMatrix2D((len(ink) / 2, len(ink) / 2), degrees, 1)
    return float(np.square(np.diff(cv2.warpAffine(ink, turn, ink.shape).mean(axis=1)[::3])).sum())


def _boxes(networks: Networks, ink: np.ndarray, level: bool = False) -> list[Box]:
    small, scale = (
        cv2.resize(ink, (DETECTED_SIDE,) * 2, interpolation=cv2.INTER_AREA),
        len(ink) / DETECTED_SIDE,
    )
    spines = (networks.text_map(small) > SPINE).view(np.uint8)
    boxes = []
    for outline in cv2.findContours(spines, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        if level:
            left, top, width, height = cv2.boundingRect(outline)
            centre, size, degrees = (left + width / 2, top + height / 2), (float(width), float(height)), 0.0
        else:
            (x, y), (across, down), degrees = cv2.minAreaRect(outline)
            centre, size = (x, y), (max(across, down), min(across, down))
            degrees += 90 * (down > across)
        if min(size) >= 3:
            grown = UNCLIP * size[0] * size[1] / sum(size)
            size = (size[0] + grown) * scale, (size[1] + grown) * scale
            boxes.append(Box((centre[0] * scale, centre[1] * scale), size, degrees))
    return boxes


def best(*readings: Reading) -> Reading:
    return max(readings, key=lambda reading: reading.worth)
