"""A seal to its lines of text: the rim's, then the straight ones, then what is left on the rim."""

from functools import cache

import cv2
import numpy as np

from runtime.reading.config import ReadingConfig
from runtime.reading.die import Inks, inks_of
from runtime.reading.lines import best, lettered_rows, longest_arc, straight_boxes
from runtime.reading.networks import Networks, Reading
from runtime.reading.rim import Rim, find_rim
from runtime.retrieve.align import Aligned

OVERLAP = 0.1  # A ring is read with this share of itself again at each end, so that no character is cut.
STRETCH = 1.35  # Letters are cut narrow to fit a rim.
UPRIGHT = 0.9  # A line that is read with this confidence is the right way up...
SURE = 0.95  # ...and with this in every character, no other view of it could do better.
IDEOGRAPHS = "\u2e80"  # Scripts from here on put no space between words.


@cache
def networks() -> Networks:
    """Loaded at the first use, and shared. Raises if the `ocr` extra is missing."""
    return Networks()


def read_seal(seal: Aligned, config: ReadingConfig) -> tuple[str, ...]:
    inks = inks_of(seal)
    ink = inks.die  # Each line is erased from it as it is read.
    rim = find_rim(ink)
    if rim is None:
        return tuple(_straight_lines(ink, config))
    lines, free = _main_rim_lines(inks, rim, config)
    return (*lines, *_straight_lines(ink, config, rim), *_other_rim_lines(ink, rim, free, config))


def _main_rim_lines(inks: Inks, rim: Rim, config: ReadingConfig) -> tuple[list[str], np.ndarray]:
    """The longest line at each depth, and the columns that the outermost leaves free."""
    band, plain = map(rim.unwrap, inks)
    length = band.shape[1]
    lines: list[str] = []
    free, extra = np.arange(length), round(OVERLAP * length)
    for rows in lettered_rows(band):
        ring = band[rows.top : rows.bottom]
        around = networks().read(np.pad(ring, ((0, 0), (extra, extra)), "wrap"))
        places = around.places[around.chances > config.sure_character] - extra
        spaced = 2 * sum(letter < IDEOGRAPHS for letter in around.text.replace(" ", "")) > len(around.places)
        columns = longest_arc(ring, places[(places >= 0) & (places < length)], config.gap, spaced)
        if columns is None:
            continue
        # Other lines around the ring have blurred this one's depth.
        top, bottom = max(
            lettered_rows(band[:, columns]) or [rows],
            key=lambda one: min(one.bottom, rows.bottom) - max(one.top, rows.top),
        )
        reading = _best_reading(band[top:bottom, columns], plain[top:bottom, columns])
        if _counts(reading, config.rim_line):
            columns = _read_part(columns, reading)
            if not lines:
                free = np.arange(columns[-1] + 1, columns[-1] + 1 + length - len(columns)) % length
            lines.append(reading.text)
            cv2.fillPoly(inks.die, [rim.outline(top, bottom, columns)], 0)
    return lines, free


def _read_part(columns: np.ndarray, reading: Reading) -> np.ndarray:
    """Beyond its first and last characters may lie the ends of a straight line."""
    half, way = 0.62 * float(np.median(np.diff(reading.places))), -1 if reading.upside_down else 1
    first = min(max(0, int(reading.places[0] - half)), len(columns) - 1)
    return columns[::way][first : max(first, int(reading.places[-1] + half)) + 1][::way]


def _other_rim_lines(ink: np.ndarray, rim: Rim, free: np.ndarray, config: ReadingConfig) -> list[str]:
    """Such as a number along the bottom."""
    if len(free) < rim.xs.shape[1] / 12:
        return []
    band = rim.unwrap(ink)[:, free]
    readings = [_either_way(band[top:bottom], upside_down=True) for top, bottom in lettered_rows(band)]
    return [reading.text for reading in readings if _counts(reading, config.other_line)]


def _straight_lines(ink: np.ndarray, config: ReadingConfig, rim: Rim | None = None) -> list[str]:
    inner = ink if rim is None else ink * rim.inside(ink.shape)
    boxes = straight_boxes(networks(), inner)
    cuts = [box.cut(inner) for box in boxes]
    # The longest lines say which way up all of them are.
    longest = sorted(cuts, key=lambda cut: -cut.shape[1])[:2]
    votes = [_either_way(cut) for cut in longest]
    flipped = sum(max(0, vote.worth) * (1 if vote.upside_down else -1) for vote in votes) > 0
    lines = []
    for box, cut in zip(boxes, cuts, strict=True):
        reading = networks().read(cut, upside_down=flipped)
        if _counts(reading, config.other_line):
            place = complex(*box.centre) * np.exp(-1j * np.radians(box.degrees + 180 * flipped))
            lines.append((place.imag + place.real / 25, reading.text))  # down, and along a row
            cv2.fillPoly(ink, [box.outline()], 0)
    return [text for _, text in sorted(lines)]


def _either_way(line: np.ndarray, upside_down: bool = False) -> Reading:
    """`upside_down` is the likelier way."""
    reading = networks().read(line, upside_down=upside_down)
    if reading.confidence > UPRIGHT and not reading.text.isdigit():  # Digits can read well either way up.
        return reading
    return best(reading, networks().read(line, upside_down=not upside_down))


def _best_reading(line: np.ndarray, plain: np.ndarray) -> Reading:
    reading = _either_way(line)
    for ink, stretch in ((plain, 1), (line, STRETCH), (plain, STRETCH)):
        if reading.chances.min(initial=1) < SURE:
            reading = best(reading, networks().read(ink, stretch, reading.upside_down))
    return reading


def _counts(reading: Reading, least: float) -> bool:
    """An ornament reads as one character, but a branch's number is in brackets."""
    letters = sum(map(str.isalnum, reading.text))
    return reading.confidence >= least and (letters > 1 or (letters == 1 and reading.text[0] in "(\uff08"))
