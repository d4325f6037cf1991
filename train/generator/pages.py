"""Scanned pages with seals and logos on them, and the true boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from runtime.imaging.geometry import scale_of, similarity
from train.generator import clutter, noise
from train.generator.artwork import PIXELS_PER_UNIT, Glyph
from train.generator.designs import Design
from train.generator.documents import Printer, paste
from train.generator.impression import INKS, PENS, lay, paper, transfer_ink

# Millimetres across.
SIZES = {
    "square_chop": (18, 42),
    "hanko": (12, 26),
    "text_lines": (20, 64),
    "form": (40, 92),
    "picture": (12, 48),
    "logo": (12, 50),
}
USUAL_SIZE = (30, 50)
PRESS_RADIUS = 130  # Ink is worked out at no less than this many pixels, then reduced.


@dataclass(frozen=True)
class StampedPage:
    image: np.ndarray  # BGR
    boxes: list[tuple[float, float, float, float]]  # one per design, in order


def _millimetres(random: Random, design: Design) -> float:
    """How far a design measures across. Office stamps are mostly set in type little larger than print."""
    if design.family != "text_lines" or random.random() < 0.25:
        return random.uniform(*SIZES.get(design.family, USUAL_SIZE))
    em = float(np.median([part.height for part in design.artwork if isinstance(part, Glyph)]))
    return min(
        85, max(14, random.uniform(3.6, 7.5) * 2 * scale_of(design.die.circle) / (em * PIXELS_PER_UNIT))
    )


def _inked(
    random: Random, design: Design, radius: float, degrees: float, wear: float, one_bit: bool
) -> np.ndarray:
    """The ink of one impression, cut to the die's box."""
    die, zoom = design.die, max(1.5 if one_bit and radius < 300 else 1, PRESS_RADIUS / radius)
    from_die = similarity(radius * zoom / scale_of(die.circle), degrees)
    points = die.hull @ from_die[:2, :2].T
    from_die[:2, 2] = 3 - points.min(axis=0)
    width, height = (np.ptp(points, axis=0) + 6).astype(int)
    ink = transfer_ink(random, die.face, from_die, (height, width), radius * zoom, wear)
    if one_bit:
        ink = (cv2.GaussianBlur(ink, (0, 0), random.uniform(0.4, 1)) > random.uniform(0.15, 0.55)).astype(
            np.float32
        )
    return cv2.resize(
        ink, (max(2, round(width / zoom)), max(2, round(height / zoom))), interpolation=cv2.INTER_AREA
    )


def _patch(random: Random, busy: np.ndarray, shape: tuple[int, ...], tries: int) -> tuple[int, int]:
    """The emptiest of some random places. A few of them hang over the page's edge."""
    overhang = 0.4 if random.random() < 0.08 else 0

    def clutter_at(patch: tuple[int, int]) -> float:
        top, left = max(0, patch[0]), max(0, patch[1])
        return float(busy[top : patch[0] + shape[0] : 2, left : patch[1] + shape[1] : 2].mean())

    def along(axis: int) -> int:
        slack = overhang * shape[axis]
        return round(random.uniform(-slack, max(0, busy.shape[axis] - shape[axis]) + slack))

    return min(((along(0), along(1)) for _ in range(tries)), key=clutter_at)


def stamped_page(
    random: Random, designs: Sequence[Design], shape: tuple[int, int], unit: float
) -> StampedPage:
    """A page of `shape` pixels at `unit` pixels to the millimetre, with one mark per design."""
    one_bit, skew = random.random() < 0.55, random.gauss(0, random.choice([0.1, 0.3, 1]))
    turn = cv2.getRotationMatrix2D((shape[1] / 2, shape[0] / 2), skew, 1)
    printed = cv2.warpAffine(Printer(random, shape, unit).page(), turn, shape[::-1])
    if random.random() < 0.6:  # Toner and the scanner fray the edges of print too.
        grain = noise.field(random, shape, random.uniform(1, 1.8)) * random.uniform(0.03, 0.2) + 1
        printed = cv2.multiply(
            cv2.GaussianBlur(printed, (3, 3), random.uniform(0.3, 0.7)), grain, dtype=cv2.CV_8U
        )
    if one_bit:  # A threshold thins or thickens the print.
        printed = cv2.convertScaleAbs(
            cv2.subtract(printed, np.full_like(printed, random.randint(0, 60))),
            alpha=random.uniform(1.3, 2.6),
        )
    planes = np.full((3, *shape), 255, np.float32) if one_bit else paper(random, shape, 0.6)
    black = [0.0] * 3
    tint = black if one_bit or random.random() < 0.9 else list(random.choice(INKS))
    lay(planes, printed / np.float32(255), tint, 1 if one_bit else random.uniform(0.35, 1))

    def put(ink: np.ndarray, top: int, left: int, colour: Sequence[float], strength: float) -> np.ndarray:
        window = planes[:, max(0, top) : max(0, top + len(ink)), max(0, left) : max(0, left + ink.shape[1])]
        part = ink[max(0, -top) :, max(0, -left) :][: window.shape[1], : window.shape[2]]
        lay(window, part, black if one_bit else list(colour), 1 if one_bit else strength)
        return part

    def sign(top: int, left: int) -> None:
        radius = random.uniform(8, 22) * unit
        strokes = clutter.signature_layer(random, (int(radius * 3), int(radius * 4)), radius)
        if random.random() < 0.4:  # a flourish around it
            centre = np.flatnonzero(strokes.any(axis=0)).mean(), np.flatnonzero(strokes.any(axis=1)).mean()
            axes = round(radius * random.uniform(0.5, 1.1)), round(radius * random.uniform(0.2, 0.5))
            middle, sweep = (round(centre[0]), round(centre[1])), random.uniform(240, 360)
            cv2.ellipse(strokes, middle, axes, random.uniform(-35, 5), 0, sweep, 255, 1, cv2.LINE_AA)
        ink = strokes / np.float32(255)
        put(ink, top - len(ink) // 2, left - ink.shape[1] // 2, random.choice(PENS), random.uniform(0.5, 1))

    busy = printed.copy()
    boxes: list[tuple[float, float, float, float]] = []
    for design in designs:
        is_printed = design.family == "logo" or (design.family == "picture" and random.random() < 0.25)
        radius = min(_millimetres(random, design) * unit / 2, min(shape) * 0.45)
        rimless = design.family in ("text_lines", "form")
        degrees = random.gauss(0, random.choice([1, 2, 3, 8, 20]))
        degrees = random.uniform(0, 360) if random.random() < (0.06 if rimless else 0.35) else degrees
        wear = 0 if is_printed else random.uniform(0.45, 1.05)
        ink = _inked(random, design, radius, skew if is_printed else degrees, wear, one_bit)
        top, left = _patch(
            random, busy, ink.shape, random.choice([8, 30, 30] if rimless or is_printed else [1, 3, 12])
        )
        if boxes and not is_printed and not rimless and random.random() < 0.12:  # overlapping the last one
            top, left = (
                round(boxes[-1][1] + random.gauss(0, radius / 3)),
                round(boxes[-1][2] - random.uniform(0, 0.7) * radius),
            )
            top, left = min(max(0, top), shape[0] - len(ink)), min(max(0, left), shape[1] - ink.shape[1])
        colour = INKS[design.colour] if random.random() < 0.75 else black
        part = put(ink, top, left, colour, 1 - 0.8 * wear * random.random() ** 1.5)
        paste(busy, np.full(ink.shape, 255, np.uint8), left, top)
        top, left = max(0, top), max(0, left)
        boxes.append((left, top, left + part.shape[1], top + len(part)))
        if not is_printed and not rimless and random.random() < 0.4:
            sign(
                round(top + radius * random.uniform(0.3, 1.7)),
                round(left + radius * random.uniform(-0.3, 2.3)),
            )
    for _ in range(random.choice([0, 0, 1, 1, 3])):
        sign(*_patch(random, busy, (1, 1), 3))
    _add_scanner_marks(random, planes, unit)
    image = cv2.merge([cv2.convertScaleAbs(plane) for plane in planes])
    if random.random() < 0.3:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return StampedPage(
        cv2.GaussianBlur(image, (3, 3), random.uniform(0.2, 0.5 if one_bit else 1.3)), list(boxes)
    )


def _add_scanner_marks(random: Random, planes: np.ndarray, unit: float) -> None:
    """Dark edges, punched holes and dust."""
    height, width = planes.shape[1:]
    marks = np.zeros((height, width), np.uint8)
    if random.random() < 0.25:
        corners = [(0, 0), (width, 0), (width, height), (0, height), (0, 0)]
        side = random.randrange(4)
        cv2.line(marks, corners[side], corners[side + 1], 255, max(1, round(random.uniform(0.3, 6) * unit)))
    if random.random() < 0.1:
        for offset in (-40, 40):
            centre = round(11 * unit), round(height / 2 + offset * unit)
            cv2.circle(marks, centre, round(2.8 * unit), 255, random.choice([-1, 1]))
    if random.random() < 0.2:
        marks[noise.field(random, marks.shape, 2) > random.uniform(2.8, 3.8)] = 255
    if marks.any():
        lay(planes, marks / np.float32(255), [0.0] * 3, random.uniform(0.4, 1))
