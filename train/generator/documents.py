"""Printed business pages with nothing stamped on them: letters, invoices, reports and drawings."""

from functools import cache
from itertools import product
from random import Random

import cv2
import numpy as np

from train.generator import fonts, words
from train.generator.artwork import draw
from train.generator.parts import Lettering

EM = 32
HOUSE_STYLES = 1500  # With few, the detector learns the print by heart and takes all else for a stamp.


def _script(style: int) -> str:
    return (["latin"] * 5 + ["cyrillic"] * 3 + ["han"] * 2)[style % 10]


@cache
def _lines(style: int, bold: bool, digits: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """Long lines of print in one typeface, each with the columns at which words end."""
    random = Random(f"house style {style}")
    script = _script(style)
    regular, heavy = random.choice(fonts.text_families(script))
    if random.random() < 0.15:
        regular = heavy = Lettering.pick(random, script).font
    lettering = (
        Lettering(heavy, random.choice([0.012, 0.02]) * (heavy == regular)) if bold else Lettering(regular)
    )
    lines = []
    for _ in range(1 if bold or digits else 2):
        amounts = " ".join(
            f"{words.number(random, random.randint(1, 4))},{words.number(random, 2)}" for _ in range(20)
        )
        text = amounts if digits else words.line(random, script, 130)
        text = text.upper() if bold and random.random() < 0.3 else text
        strip = np.zeros((EM * 3 // 2, int(lettering.spread(text)[1] * EM) + 4), np.uint8)
        draw(lettering.row(text, 0, 0, EM, strip.shape[1]), strip, 1)
        empty = np.convolve(strip.max(axis=0) > 60, np.ones(2 if script == "han" else 6), "same") == 0
        lines.append(
            (strip, np.concatenate([[0], np.flatnonzero(empty[1:] & ~empty[:-1]), [strip.shape[1]]]))
        )
    return lines


def paste(sheet: np.ndarray, patch: np.ndarray, left: float, top: float) -> None:
    """Add a patch of ink, as far as it lies on the sheet."""
    x, y = round(left), round(top)
    window = sheet[max(0, y) : max(0, y + len(patch)), max(0, x) : max(0, x + patch.shape[1])]
    if window.size:
        np.maximum(window, patch[max(0, -y) :, max(0, -x) :][: len(window), : window.shape[1]], out=window)


class Printer:
    """Sets blocks of print down a page. Lengths are pixels; `unit` is a millimetre."""

    def __init__(
        self, random: Random, shape: tuple[int, int], unit: float, held_out: bool = False, han: float = 0
    ) -> None:
        """`han` is an added chance of Chinese print."""
        self.random, self.unit = random, unit
        self.sheet = np.zeros(shape, np.uint8)
        self.style = random.randrange(HOUSE_STYLES) + HOUSE_STYLES * held_out
        if random.random() < han:
            self.style += 9 - self.style % 10
        self.em = random.uniform(3, 5) * unit
        self.left = random.uniform(0.05, 0.14) * shape[1]
        self.right = random.uniform(0.86, 0.96) * shape[1]

    def text(
        self,
        x: float,
        y: float,
        width: float,
        size: float = 1,
        anchor: float = 0,
        bold: bool = False,
        digits: bool = False,
    ) -> None:
        """About `width` of print. `anchor` is 0 to start at x, 0.5 to centre on it, 1 to end there."""
        strip, breaks = self.random.choice(_lines(self.style, bold, digits))
        scale = self.em * size / EM
        first = self.random.randint(0, max(0, int(np.searchsorted(breaks, breaks[-1] - width / scale)) - 1))
        last = max(first + 1, int(np.searchsorted(breaks, breaks[first] + width / scale)) - 1)
        piece = strip[:, breaks[first] : breaks[last] + 1]
        shape = max(1, round(piece.shape[1] * scale)), max(1, round(len(piece) * scale))
        piece = cv2.resize(piece, shape, interpolation=cv2.INTER_AREA)
        paste(self.sheet, piece, x - anchor * shape[0], y)

    def line(self, x0: float, y0: float, x1: float, y1: float, weight: float = 0.2) -> None:
        ends = (round(x0), round(y0)), (round(x1), round(y1))
        cv2.line(self.sheet, *ends, 255, max(1, round(weight * self.unit)))

    def block(self, x: float, y: float, rows: int, width: float, size: float = 1, anchor: float = 0) -> float:
        """An address, or the like. Each kind of block returns the y below itself."""
        for row in range(rows):
            bold = row == 0 and self.random.random() < 0.35
            self.text(
                x, y, width * self.random.uniform(0.4, 1), size, anchor, bold, self.random.random() < 0.1
            )
            y += self.em * size * 1.25
        return y

    def heading(self, y: float) -> float:
        size, anchor = (
            self.random.choice([1, 1, 1.15, 1.15, 1.3, 1.6, 2.2]),
            self.random.choice([0, 0, 0.5, 1]),
        )
        x = self.left + (self.right - self.left) * anchor
        width = self.em * size * self.random.uniform(4, 22)
        self.text(x, y, width, size, anchor, self.random.random() < 0.8)
        return y + self.em * size * 1.5

    def paragraph(self, y: float) -> float:
        pitch, rows = self.em * self.random.uniform(1.15, 1.6), self.random.choice([1, 1, 2, 3, 5, 9, 14])
        for row in range(rows):
            share = 1 if row < rows - 1 else self.random.uniform(0.15, 1)
            self.text(self.left, y + row * pitch, (self.right - self.left) * share)
        return y + rows * pitch

    def grid(self, top: float, bottom: float, filled: float, rules: "Printer | None" = None) -> None:
        """A fully ruled table between two heights. `rules` draws the lines, if they have another colour."""
        random, rules = self.random, rules or self
        pitch, weight = self.em * random.choice([1.25, 1.5, 2, 2.6]), random.choice([0.15, 0.25, 0.4, 0.6])
        rows = max(1, int((bottom - top) / pitch))
        columns = max(2, round((self.right - self.left) / self.em / random.uniform(4, 11)))
        edges, digits = np.linspace(self.left, self.right, columns + 1), random.random() < 0.5
        for y in top + pitch * np.arange(rows + 1):
            rules.line(self.left, y, self.right, y, weight)
        for x in edges:
            rules.line(x, top, x, top + rows * pitch, weight)
        for y, x in product(top + pitch * np.arange(rows) + (pitch - 1.5 * self.em) / 2, edges[:-1]):
            if random.random() < filled:
                self.text(x + 3, y, (edges[1] - edges[0]) * random.uniform(0.6, 1), digits=digits)

    def table(self, y: float) -> float:
        random = self.random
        rows, pitch = random.choice([1, 2, 3, 5, 8, 14, 22]), self.em * random.choice([1.3, 1.4, 1.5, 2, 3])
        left = self.left if random.random() < 0.85 else (self.left + self.right) / 2
        shares = np.array([random.choice([1, 1, 1.5, 4]) for _ in range(random.randint(2, 7))])
        edges = left + (self.right - left) * np.concatenate([[0], shares.cumsum()]) / shares.sum()
        ruled, walled, filled = random.random() < 0.5, random.random() < 0.7, random.choice([1, 1, 0.8, 0.3])
        weight = random.choice([0.15, 0.25, 0.4])
        for row in range(rows + 1):
            top = y + row * pitch
            if ruled or row in (0, 1, rows):
                self.line(left, top, self.right, top, weight)
            for start, end, share in zip(edges, edges[1:], shares, strict=False):
                if row < rows and random.random() < filled:
                    narrow = share < 2 and row > 0
                    width = (end - start) * random.uniform(0.4, 0.9)
                    self.text(end - 3 if narrow else start + 3, top, width, 0.95, narrow, row == 0, narrow)
        for edge in edges if walled else []:
            self.line(edge, y, edge, y + rows * pitch, weight)
        y += rows * pitch
        for _ in range(random.choice([0, 0, 1, 3])):  # totals
            self.text(left + 3, y, self.em * random.uniform(4, 9), 0.95, bold=random.random() < 0.3)
            self.text(self.right - 3, y, self.em * 4, 0.95, 1, digits=True)
            self.line(left, y + pitch, self.right, y + pitch, weight)
            for edge in (left, edges[-2], self.right) if walled else ():
                self.line(edge, y, edge, y + pitch, weight)
            y += pitch
        return y

    def fields(self, y: float) -> float:
        """Labels with values or blanks to sign on."""
        x = self.random.uniform(0.35, 0.7) * self.right
        for _ in range(self.random.randint(1, 4)):
            self.text(self.left, y, self.em * self.random.uniform(4, 12))
            if self.random.random() < 0.5:
                self.line(x - self.em * 8, y + self.em * 1.2, x, y + self.em * 1.2)
            self.text(x, y, self.em * self.random.uniform(4, 10), digits=self.random.random() < 0.3)
            y += self.em * self.random.choice([1.3, 2.5])
        return y

    def references(self, y: float) -> float:
        """Dates and numbers that stand alone, each under a small label."""
        for share in self.random.sample([0, 0.3, 0.55, 0.8], self.random.randint(1, 3)):
            x = self.left + (self.right - self.left) * share
            self.text(x, y, self.em * self.random.uniform(3, 7), 0.65, bold=self.random.random() < 0.3)
            self.text(
                x, y + self.em * 1.1, self.em * self.random.uniform(6, 10), digits=self.random.random() < 0.5
            )
        return y + self.em * 3

    def closing(self, y: float) -> float:
        """A greeting and a name, or a title and a name with room to sign between them."""
        bold = self.random.random() < 0.4
        self.text(self.left, y, self.em * self.random.uniform(3, 10), bold=bold)
        x, y = self.random.choice(
            [(self.left, y + self.em * 1.3), (self.right * self.random.uniform(0.5, 0.8), y)]
        )
        self.text(x, y, self.em * self.random.uniform(4, 8), bold=bold)
        return y + self.em * 3

    def code(self, y: float) -> float:
        """A bar code or a QR code."""
        bars, side = self.random.random() < 0.4, round(self.random.uniform(12, 30) * self.unit)
        shape = (1, 70) if bars else (self.random.choice([21, 25, 29, 37]),) * 2
        bits = np.random.default_rng(self.random.getrandbits(32)).integers(0, 2, shape, np.uint8)
        for corner in [] if bars else [bits, bits[::-1], bits[:, ::-1]]:  # its three finders
            corner[:8, :8], corner[:7, :7], corner[1:6, 1:6], corner[2:5, 2:5] = 0, 1, 0, 1
        patch = cv2.resize(
            bits * 255, (side * 2, side // 2) if bars else (side, side), interpolation=cv2.INTER_NEAREST
        )
        paste(self.sheet, patch, self.random.uniform(self.left, self.right - side), y)
        return y + len(patch)

    def page(self, letterhead: bool = False) -> np.ndarray:
        random, (height, width) = self.random, self.sheet.shape
        y = height * random.uniform(0.03, 0.1)
        if letterhead or random.random() < 0.3:
            y = height * random.uniform(0.12, 0.2)
            anchor = random.choice([0, 1])
            self.block(
                self.right - (1 - anchor) * self.em * 11, y, random.randint(2, 8), self.em * 11, 0.9, anchor
            )
            self.text(self.left, y, self.em * 18, 0.65)
            if random.random() < 0.5:
                self.line(self.left, y + self.em, self.left + self.em * 17, y + self.em)
            y = self.block(self.left, y + self.em * 2.5, random.randint(3, 5), self.em * 12) + self.em * 4
        if random.random() < 0.15:  # a title page
            while y < height * 0.9:
                size, bold = random.choice([1, 1, 1.2, 1.6, 2]), random.random() < 0.7
                for _ in range(random.choice([1, 1, 2, 3])):
                    x, length = width * random.choice([0.5, 0.5, 0.7]), self.em * size * random.uniform(5, 16)
                    self.text(x, y, length, size, 0.5, bold, random.random() < 0.15)
                    y += self.em * size * 1.4
                y += self.em * random.uniform(3, 12)
        end = height * random.choice([0.88, 0.88, random.uniform(0.1, 0.8), random.uniform(0.1, 0.8)])
        blocks = [
            self.heading,
            self.paragraph,
            self.table,
            self.fields,
            self.references,
            self.closing,
            self.code,
        ]
        while y < end:
            y = random.choices(blocks, [25, 35, 22, 14, 10, 8, 4])[0](y) + self.em * random.choice(
                [0.6, 1, 1.5, 3, 6]
            )
        if y < height * 0.9 and random.random() < 0.6:  # a footer
            columns = random.randint(1, 4)
            for column in range(columns):
                x = self.left + (self.right - self.left) * (column + 0.5) / columns
                self.block(x, height * 0.92, random.randint(1, 4), self.em * 9, 0.7, 0.5)
        if random.random() < 0.5:  # a page number
            x, y = random.choice([0.5, 0.5, 0.88]) * width, random.choice([0.04, 0.88, 0.9, 0.96]) * height
            self.text(
                x, y, self.em * random.uniform(2, 5), random.uniform(0.8, 1.1), 0.5, random.random() < 0.3
            )
        if random.random() < 0.1:  # the frame of a drawing
            corner = round(self.left * 0.7), round(height * 0.02)
            cv2.rectangle(self.sheet, corner, (round(width * 0.98), round(height * 0.98)), 255, 2)
            self.table(height * 0.88)
        return self.sheet
