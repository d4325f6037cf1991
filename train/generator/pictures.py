"""Emblems, drawings and logos, from pictogram fonts, random strokes and Simple Icons."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
from fontTools.pens.basePen import BasePen
from fontTools.svgLib import SVGPath

from train.generator import fonts, parts
from train.generator.artwork import Artwork, Glyph, Shape


class _Polygons(BasePen):
    def __init__(self) -> None:
        super().__init__()
        self.outlines: list[list[tuple[float, float]]] = []

    def _moveTo(self, point: tuple[float, float]) -> None:
        self.outlines.append([point])

    def _lineTo(self, point: tuple[float, float]) -> None:
        self.outlines[-1].append(point)

    def _curveToOne(self, *points: tuple[float, float]) -> None:
        t = np.linspace(0, 1, 9)[1:, None]
        weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
        self.outlines[-1] += (weights @ np.array([self.outlines[-1][-1], *points])).tolist()


@cache
def icon(path: Path) -> Shape:
    """A Simple Icons file, whose 24-unit square is fitted inside the unit circle."""
    pen = _Polygons()
    SVGPath(str(path)).draw(pen)
    return Shape(tuple((np.array(outline) - 12) / 16 for outline in pen.outlines))


@cache
def icon_files(folder: Path, held_out: bool) -> list[Path]:
    """Slugs from a to m are for training, and from n to z for evaluation."""
    return sorted(folder.glob("[n-z]*.svg" if held_out else "[a-m]*.svg"))


@dataclass(frozen=True)
class Pictures:
    """A source of pictures inside the unit circle. Training never sees the held-out ones."""

    held_out: bool
    icons: Path | None = None

    def pictogram(self, random: Random) -> Artwork:
        font, character = random.choice(fonts.picture_glyphs(self.held_out))
        size = 1.45 if "Symbola" not in font else 1.7
        return [
            Glyph(font, character, 0, 0, size * random.uniform(0.8, 1), size, 0, random.choice([0, 0.006]))
        ]

    def logo(self, random: Random) -> Artwork:
        if self.icons is None:
            return self.pictogram(random)
        return [icon(random.choice(icon_files(self.icons, self.held_out)))]

    def drawing(self, random: Random) -> Artwork:
        stroke = random.uniform(0.015, 0.06)
        artwork: Artwork = []
        for _ in range(random.randint(4, 14)):
            size = random.uniform(0.08, 0.6)
            if random.random() < 0.4:
                outline = parts.ellipse(size, size * random.uniform(0.4, 1))
            else:
                outline = parts.scribble(random, random.randint(3, 7), size * 1.3)
            filled = size < 0.35 and random.random() < 0.3
            shape = Shape((outline,), 0 if filled else stroke, closed=len(outline) == 120)
            artwork += parts.moved([shape], 1, *(random.uniform(-1, 1) * (0.75 - size) for _ in "xy"))
        return artwork

    def any(self, random: Random) -> Artwork:
        return random.choices([self.pictogram, self.logo, self.drawing], [5, 3, 2])[0](random)
