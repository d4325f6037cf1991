"""The pieces that layouts are made of: rims, frames, stars, and text on lines, arcs and grids."""

import math
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from train.generator import fonts
from train.generator.artwork import Artwork, Glyph, Shape


@dataclass(frozen=True)
class Lettering:
    font: str
    bold: float = 0
    capitals: bool = False

    @classmethod
    def pick(cls, random: Random, script: str, capitals: float = 0.5) -> "Lettering":
        weights = [0, 0, 0.01, 0.02] if script in ("han", "kana") else [0, 0, 0.02, 0.03]
        font = random.choice(fonts.typefaces(script))
        return cls(font, random.choice(weights), random.random() < capitals)

    def spread(self, text: str) -> tuple[list[tuple[str, float]], float]:
        """Each visible character with its distance from the middle, and the length, in ems."""
        text = text.upper() if self.capitals else text
        widths = np.array([fonts.advance(self.font, character) for character in text])
        middles = (widths.cumsum() - widths / 2 - widths.sum() / 2).tolist()
        placed = [(c, middle) for c, middle in zip(text, middles, strict=True) if c != " "]
        return placed, max(0.1, float(widths.sum()))

    def row(
        self, text: str, x: float, y: float, height: float, room: float, squeeze: float = 1, gap: float = 1
    ) -> Artwork:
        """A line of text around (x, y), narrowed if it is longer than `room`."""
        placed, length = self.spread(text)
        width = min(height * squeeze, room / length / gap)
        height = min(height, width * 2.2)
        return [
            Glyph(self.font, character, x + at * width * gap, y, width, height, 0, self.bold)
            for character, at in placed
        ]

    def arc(
        self, text: str, radius: float, height: float, span: float, middle: float = 0, flat: float = 1
    ) -> Artwork:
        """Text over `span` degrees, `middle` degrees clockwise from the top.

        A negative span reads along the bottom. `flat` is an oval's height over its width.
        """
        placed, length = self.spread(text)
        room = math.radians(abs(span)) * (radius - height * 0.3 - (1 - flat) / 2)
        width = min(height, max(room, 0.05) / length)
        glyphs: Artwork = []
        for character, at in placed:
            turn = math.radians(middle + span * at / length)
            wide, tall = radius, radius - 1 + flat
            lean = math.degrees(math.atan2(tall * math.sin(turn), wide * math.cos(turn)))
            x, y = wide * math.sin(turn), -tall * math.cos(turn)
            glyphs.append(
                Glyph(self.font, character, x, y, width, height, 180 * (span < 0) - lean, self.bold)
            )
        return glyphs

    def columns(self, columns: list[str], width: float, height: float) -> Artwork:
        """Columns from right to left, each stretched to the full height, as on a chop."""
        return [
            Glyph(
                self.font,
                character,
                width * (0.5 - (across + 0.5) / len(columns)),
                height * ((down + 0.5) / len(column) - 0.5),
                width / len(columns),
                height / len(column),
                0,
                self.bold,
            )
            for across, column in enumerate(columns)
            for down, character in enumerate(column)
        ]


def ellipse(wide: float, tall: float, power: float = 2) -> np.ndarray:
    """A power above 2 swells it towards a rounded rectangle; one below sharpens it to a diamond."""
    turns = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    circle = np.stack([np.cos(turns), np.sin(turns)], axis=1)
    return np.asarray(np.sign(circle) * np.abs(circle) ** (2 / power) * [wide, tall])


def rim(radius: float, stroke: float, flat: float = 1) -> Shape:
    return Shape((ellipse(radius - stroke / 2, radius - 1 + flat - stroke / 2),), stroke)


def box(left: float, top: float, right: float, bottom: float, stroke: float) -> Shape:
    return Shape((np.array([[left, top], [right, top], [right, bottom], [left, bottom]]),), stroke)


def rule(x0: float, y0: float, x1: float, y1: float, stroke: float) -> Shape:
    return Shape((np.array([[x0, y0], [x1, y1]]),), stroke, closed=False)


def star(radius: float, points: int = 5, waist: float = 0.382, stroke: float = 0) -> Shape:
    turns = np.arange(2 * points) * np.pi / points
    radii = np.tile([radius, radius * waist], points)
    return Shape((np.stack([radii * np.sin(turns), -radii * np.cos(turns)], axis=1),), stroke)


def moved(artwork: Artwork, scale: float, x: float = 0, y: float = 0) -> Artwork:
    return [
        replace(p, x=p.x * scale + x, y=p.y * scale + y, width=p.width * scale, height=p.height * scale)
        if isinstance(p, Glyph)
        else replace(p, outlines=tuple(o * scale + [x, y] for o in p.outlines), stroke=p.stroke * scale)
        for p in artwork
    ]


def cut_out(artwork: Artwork) -> Artwork:
    return [replace(part, cut_out=not part.cut_out) for part in artwork]


def scribble(random: Random, bends: int, reach: float) -> np.ndarray:
    """A smooth random curve around the origin."""
    points = np.array([[random.uniform(-reach, reach) for _ in range(2)] for _ in range(bends)])
    for _ in range(3):  # Chaikin's corner cutting
        first, second = points[:-1], points[1:]
        points = np.stack([0.75 * first + 0.25 * second, 0.25 * first + 0.75 * second], 1).reshape(-1, 2)
    return points
