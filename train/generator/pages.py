"""Pages with stamps and printed marks on them, and the true boxes."""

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
from train.generator.impression import INKS, PENS, transfer_ink

# Millimetres across.
SIZES = {
    "square_chop": (14, 42),
    "hanko": (10, 26),
    "text_lines": (20, 64),
    "form": (40, 92),
    "picture": (12, 48),
    "logo": (12, 50),
    "postmark": (22, 34),
}
USUAL_SIZE = (28, 50)
RIMLESS = ("text_lines", "form")
PRESS_RADIUS = 130  # Ink is worked out at no less than this many pixels, then reduced.
BLACK, WHITE = (0, 0, 0), (255, 255, 255)
Colour = Sequence[float]  # BGR
Place = tuple[float, float]  # x and y


@dataclass(frozen=True)
class Mark:
    outline: np.ndarray  # points around its ink
    printed: bool

    @property
    def box(self) -> np.ndarray:
        return np.concatenate([self.outline.min(axis=0), self.outline.max(axis=0)])


@dataclass(frozen=True)
class StampedPage:
    image: np.ndarray  # BGR
    marks: list[Mark]

    @property
    def boxes(self) -> np.ndarray:
        """One for each mark, as far as it lies on the image."""
        return np.reshape([mark.box for mark in self.marks], (-1, 4)).clip(0, self.image.shape[1::-1] * 2)


def _millimetres(random: Random, design: Design) -> float:
    """How far a design measures across. Office stamps are mostly set in type little larger than print."""
    if design.family != "text_lines" or random.random() < 0.25:
        return random.uniform(*SIZES.get(design.family, USUAL_SIZE))
    em = float(np.median([part.height for part in design.artwork if isinstance(part, Glyph)]))
    return min(
        85, max(14, random.uniform(3.6, 7.5) * 2 * scale_of(design.die.circle) / (em * PIXELS_PER_UNIT))
    )


@dataclass(frozen=True)
class Inked:
    """The ink of one impression, cut to the die's box."""

    cover: np.ndarray  # uint8
    outline: np.ndarray


def inked(
    random: Random, design: Design, radius: float, degrees: float, wear: float, one_bit: bool = False
) -> Inked:
    die, zoom = design.die, max(1.5 if one_bit and radius < 300 else 1, PRESS_RADIUS / radius)
    from_die = similarity(radius * zoom / scale_of(die.circle), degrees)
    points = die.hull @ from_die[:2, :2].T
    from_die[:2, 2] = 3 - points.min(axis=0)
    width, height = (np.ptp(points, axis=0) + 6).astype(int)
    ink = transfer_ink(random, die.face, from_die, (height, width), radius * zoom, wear)
    if one_bit:
        ink = cv2.GaussianBlur(ink, (0, 0), random.uniform(0.4, 1)) > random.uniform(0.15, 0.55)
    size = max(2, round(width / zoom)), max(2, round(height / zoom))
    cover = cv2.resize((ink * np.float32(255)).astype(np.uint8), size, interpolation=cv2.INTER_AREA)
    return Inked(cover, (points + from_die[:2, 2]) / zoom)


class Paper:
    """A page that is printed, stamped and signed in turn. Lengths are pixels; `unit` is a millimetre."""

    def __init__(
        self, random: Random, shape: tuple[int, int], unit: float, tint: Colour = WHITE, one_bit: bool = False
    ) -> None:
        self.random, self.shape, self.unit, self.one_bit = random, shape, unit, one_bit
        self.image = cv2.merge([np.full(shape, level, np.uint8) for level in (WHITE if one_bit else tint)])
        self.marks: list[Mark] = []
        self._busy = np.zeros(shape, np.uint8)

    def lay(
        self, cover: np.ndarray, colour: Colour, strength: float = 1, left: int = 0, top: int = 0
    ) -> None:
        """Inks are filters: each multiplies the light that the ones below let through."""
        window = self.image[
            max(0, top) : max(0, top + len(cover)), max(0, left) : max(0, left + cover.shape[1])
        ]
        part = cover[max(0, -top) :, max(0, -left) :][: len(window), : window.shape[1]]
        if part.size:
            absorbed = [1] * 3 if self.one_bit else [strength * (1 - level / 255) for level in colour]
            passed = cv2.merge([cv2.convertScaleAbs(part, alpha=-share, beta=255) for share in absorbed])
            window[:] = cv2.multiply(window, passed, scale=1 / 255)

    def print(self, cover: np.ndarray, colour: Colour = BLACK, strength: float = 1) -> None:
        random = self.random
        if random.random() < 0.5:  # Toner and the scanner fray the edges of print too.
            grain = noise.field(random, self.shape, random.uniform(1, 1.8)) * random.uniform(0.03, 0.2) + 1
            blurred = cv2.GaussianBlur(cover, (3, 3), random.uniform(0.3, 0.7))
            cover = cv2.multiply(blurred, grain, dtype=cv2.CV_8U)
        if self.one_bit:  # A threshold thins or thickens the print.
            thinned = cv2.subtract(cover, np.full_like(cover, random.randint(0, 60)))
            cover = cv2.convertScaleAbs(thinned, alpha=random.uniform(1.3, 2.6))
        self.lay(cover, colour, strength)
        cv2.max(self._busy, cover, self._busy)

    def free_place(self, shape: tuple[int, ...], tries: int) -> Place:
        """The middle of the emptiest of some random places. A few of them hang over the page's edge."""
        overhang = 0.4 if self.random.random() < 0.08 else 0

        def clutter_at(corner: tuple[int, int]) -> float:
            top, left = corner
            return float(
                self._busy[max(0, top) : top + shape[0] : 2, max(0, left) : left + shape[1] : 2].mean()
            )

        def along(axis: int) -> int:
            slack = overhang * shape[axis]
            return round(self.random.uniform(-slack, max(0, self.shape[axis] - shape[axis]) + slack))

        top, left = min(((along(0), along(1)) for _ in range(tries)), key=clutter_at)
        return left + shape[1] / 2, top + shape[0] / 2

    def put(self, ink: Inked, middle: Place, colour: Colour, strength: float, printed: bool = False) -> Mark:
        left, top = round(middle[0] - ink.cover.shape[1] / 2), round(middle[1] - len(ink.cover) / 2)
        self.lay(ink.cover, colour, strength, left, top)
        paste(self._busy, np.full_like(ink.cover, 255), left, top)
        self.marks.append(Mark(ink.outline + np.array([left, top]), printed))
        return self.marks[-1]

    def stamp(self, design: Design, middle: Place | None = None, millimetres: float | None = None) -> Mark:
        """By hand, or now and then electronically: upright, and in perfect ink."""
        random, rimless = self.random, design.family in RIMLESS
        radius = min((millimetres or _millimetres(random, design)) * self.unit / 2, min(self.shape) * 0.45)
        degrees = random.gauss(0, random.choice([1, 2, 3, 8, 20]))
        degrees = random.uniform(0, 360) if random.random() < (0.06 if rimless else 0.35) else degrees
        wear = random.uniform(0.45 if rimless or design.family == "picture" else 0.1, 1.05)
        colour = INKS[design.colour] if random.random() < 0.8 else BLACK
        if rimless and colour != BLACK and abs(degrees) > 1.5 and not self.one_bit:
            wear *= random.random()  # Its slant and colour give it away.
        if not rimless and design.family != "picture" and random.random() < 0.15:
            degrees, wear, colour = 0, 0, random.choice([colour, (0, 0, 255)])
        ink = inked(random, design, radius, degrees, wear, self.one_bit)
        x, y = middle or self.free_place(
            ink.cover.shape, random.choice([8, 30, 30] if rimless else [1, 3, 12])
        )
        mark = self.put(ink, (x, y), colour, 1 - 0.8 * wear * random.random() ** 1.5)
        if not rimless and radius > 8 * self.unit and random.random() < 0.35:
            self.sign((x + radius * random.uniform(-1.3, 1.3), y + radius * random.uniform(-0.7, 0.7)))
        return mark

    def stamp_over(self, other: Mark, design: Design) -> Mark:
        """So that the two overlap."""
        (left, top, right, bottom), turn = other.box, self.random.uniform(0, 2 * np.pi)
        size = _millimetres(self.random, design)
        apart = (max(right - left, bottom - top) + size * self.unit) / 2 * self.random.uniform(0.55, 0.95)
        middle = np.array([left + right, top + bottom]) / 2 + apart * np.array([np.cos(turn), np.sin(turn)])
        x, y = middle.clip(size * self.unit / 3, np.array(self.shape[::-1]) - size * self.unit / 3)
        return self.stamp(design, (x, y), size)

    def logo(self, design: Design, middle: Place | None = None, millimetres: float | None = None) -> Mark:
        random = self.random
        radius = min((millimetres or _millimetres(random, design)) * self.unit / 2, min(self.shape) * 0.45)
        ink = inked(random, design, radius, 0, 0, self.one_bit)
        colour = random.choice([BLACK, INKS[design.colour], [random.randint(0, 220) for _ in "bgr"]])
        return self.put(ink, middle or self.free_place(ink.cover.shape, 30), colour, 1, printed=True)

    def sign(self, middle: Place) -> None:
        random = self.random
        radius = random.uniform(6, 22) * self.unit
        write = clutter.signature_layer if random.random() < 0.65 else clutter.cursive_layer
        strokes = write(random, (int(radius * 3) + 2, int(radius * 4) + 2), radius)
        if strokes.any() and random.random() < 0.4:  # a flourish around it
            centre = tuple(round(np.flatnonzero(strokes.any(axis=axis)).mean()) for axis in (0, 1))
            axes = round(radius * random.uniform(0.5, 1.1)), round(radius * random.uniform(0.2, 0.5))
            sweep = random.uniform(240, 360)
            cv2.ellipse(strokes, centre, axes, random.uniform(-35, 5), 0, sweep, 255, 1, cv2.LINE_AA)
        if random.random() < 0.45:  # a felt pen
            breadth = max(1, round(random.uniform(0.3, 0.6) * self.unit))
            strokes = cv2.dilate(strokes, np.ones((breadth, breadth), np.uint8))
        left, top = round(middle[0] - strokes.shape[1] / 2), round(middle[1] - len(strokes) / 2)
        self.lay(strokes, random.choice(PENS), random.uniform(0.5, 1), left, top)

    def scanned(self, gray: float = 0.25) -> StampedPage:
        """`gray` is the chance that the colours are lost."""
        random = self.random
        for _ in range(random.choice([0, 1, 1, 2, 3])):
            self.sign(self.free_place((1, 1), 3))
        self._add_scanner_marks()
        image = self.image
        if random.random() < gray:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        blur = random.uniform(0.2, 0.5 if self.one_bit else 1.3)
        return StampedPage(cv2.GaussianBlur(image, (3, 3), blur), self.marks)

    def _add_scanner_marks(self) -> None:
        """Dark edges, punched holes and dust."""
        random, unit, (height, width) = self.random, self.unit, self.shape
        marks = np.zeros(self.shape, np.uint8)
        if random.random() < 0.25:
            corners = [(0, 0), (width, 0), (width, height), (0, height), (0, 0)]
            side = random.randrange(4)
            cv2.line(
                marks, corners[side], corners[side + 1], 255, max(1, round(random.uniform(0.3, 6) * unit))
            )
        if random.random() < 0.1:
            for offset in (-40, 40):
                centre = round(11 * unit), round(height / 2 + offset * unit)
                cv2.circle(marks, centre, round(2.8 * unit), 255, random.choice([-1, 1]))
        if random.random() < 0.15:
            marks[noise.field(random, self.shape, 2) > random.uniform(2.8, 3.8)] = 255
        if marks.any():
            self.lay(marks, BLACK, random.uniform(0.4, 1))


def _accents(paper: Paper, held_out: bool) -> np.ndarray:
    """A title in the house's colour, and perhaps a framed total. Colour alone does not make a stamp."""
    random, (height, width) = paper.random, paper.shape
    printer = Printer(random, paper.shape, paper.unit, held_out)
    x, size = width * random.uniform(0.08, 0.3), random.uniform(1.3, 2.6)
    printer.text(
        x, height * random.uniform(0.03, 0.08), printer.em * size * random.uniform(4, 13), size, bold=True
    )
    if random.random() < 0.4:
        (x, y), reach = paper.free_place((1, 1), 8), printer.em * random.uniform(3, 6)
        printer.text(x, y, 2 * reach, anchor=0.5, bold=True)
        corners = (
            np.array([[x - reach, y], [x + reach, y + 1.5 * printer.em]])
            + np.array([[-0.5], [0.5]]) * printer.em
        )
        first, last = corners.astype(int).tolist()
        cv2.rectangle(printer.sheet, first, last, 255, max(1, round(0.3 * paper.unit)))
    return printer.sheet


def letter(
    random: Random, shape: tuple[int, int], unit: float, logo: Design | None = None, held_out: bool = False
) -> Paper:
    """A business page, not yet stamped. Most logos stand in the letterhead, and many have a caption."""
    shade = 255 - random.choice([0, 0, 10, 40]) * random.random()
    paper = Paper(random, shape, unit, [shade] * 3, one_bit=random.random() < 0.5)
    printer = Printer(random, shape, unit, held_out)
    in_letterhead = bool(logo) and random.random() < 0.85
    printer.page(in_letterhead)
    if logo and in_letterhead:
        size = min(random.uniform(14, 42), 0.14 * shape[0] / unit)
        x = shape[1] * random.choice([random.uniform(0.7, 0.87)] * 2 + [random.uniform(0.13, 0.25), 0.5])
        left, top, right, bottom = paper.logo(logo, (x, (size / 2 + random.uniform(3, 12)) * unit), size).box
        printer.sheet[max(0, round(top)) : round(bottom), max(0, round(left)) : round(right)] = 0
        if (caption := random.random()) < 0.7:
            x, y, anchor = (x, bottom + unit, 0.5) if caption < 0.45 else (right + 2 * unit, top + unit, 0)
            printer.block(x, y, random.randint(1, 3), printer.em * 9, random.uniform(0.7, 1.3), anchor)
    skew = cv2.getRotationMatrix2D(
        (shape[1] / 2, shape[0] / 10), random.gauss(0, random.choice([0.1, 0.3, 1])), 1
    )
    colour = BLACK if random.random() < 0.9 else random.choice(INKS)
    paper.print(cv2.warpAffine(printer.sheet, skew, shape[::-1]), colour, random.uniform(0.35, 1))
    if random.random() < 0.4:
        paper.print(
            _accents(paper, held_out), random.choice([*INKS, [random.randint(0, 200) for _ in "bgr"]])
        )
    if logo and not in_letterhead:
        paper.logo(logo)
    return paper


def stamped_page(
    random: Random, designs: Sequence[Design], shape: tuple[int, int], unit: float
) -> StampedPage:
    """A scanned letter of `shape` pixels at `unit` pixels to the millimetre, with one stamp per design."""
    paper = letter(random, shape, unit)
    for design in designs:
        paper.stamp(design)
    return paper.scanned()
