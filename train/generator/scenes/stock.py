"""What one scene is drawn from: its random stream, and designs of the training or the held-out set."""

from dataclasses import dataclass
from pathlib import Path
from random import Random

from train.generator import parts, words
from train.generator.artwork import Artwork, Shape, cut
from train.generator.designs import Design, design
from train.generator.documents import Printer
from train.generator.impression import INKS
from train.generator.layouts import FAMILIES
from train.generator.pages import Colour, Paper

UNIT = 150 / 25.4  # pixels to the millimetre
A4 = (297, 210)
STAMPS = tuple(family for family in FAMILIES if family != "logo")
RIMMED = ("chinese_round", "oval", "square_chop", "hanko", "office_round")


def pixels(millimetres: tuple[float, float], unit: float = UNIT) -> tuple[int, int]:
    return round(millimetres[0] * unit), round(millimetres[1] * unit)


@dataclass(frozen=True)
class Stock:
    random: Random
    held_out: bool
    icons: Path | None = None

    def design(self, *families: str) -> Design:
        number = self.random.getrandbits(40)
        return design(number, held_out=self.held_out, families=families or STAMPS, icons=self.icons)

    def office_stamp(self) -> Design:
        """Rimless stamps are the ones that pass for print, so letters get more of them."""
        if self.random.random() < 0.15:
            return self._address()
        return self.design(
            *self.random.choice([STAMPS] * 3 + [("text_lines",)] * 3 + [("form",), ("picture",)])
        )

    def seal(self) -> Design:
        """Mostly one with a rim, as on invoices and licences."""
        return self.design(*self.random.choice([RIMMED, ("chinese_round", "oval"), STAMPS]))

    def logo(self) -> Design:
        if self.random.random() < 0.15:
            return self._monogram()
        return self.design("logo" if self.random.random() < 0.9 else "picture")

    def _address(self) -> Design:
        """Ranged left under a larger name, as print is too."""
        random = self.random
        artwork: Artwork = []
        script = random.choice(["latin", "latin", "cyrillic"])
        lettering = parts.Lettering.pick(random, script, capitals=0.05)
        for row in range(random.randint(3, 5)):
            text, height = words.line(random, script, random.randint(11, 22)), 0.13 if row else 0.15
            width = min(1.6, lettering.spread(text)[1] * height)
            artwork += lettering.row(text, width / 2 - 0.8, row * 0.2 - 0.4, height, 1.6)
        return Design("text_lines", artwork, cut(artwork), random.randrange(len(INKS)), random)

    def _monogram(self) -> Design:
        random = self.random
        plate = Shape((parts.ellipse(0.7, 0.7, random.choice([2, 2, 8])),))
        initials = words.word(random, "latin")[: random.randint(1, 3)].upper()
        artwork = [plate, *parts.cut_out(parts.Lettering.pick(random, "latin").row(initials, 0, 0, 0.6, 1))]
        return Design("logo", artwork, cut(artwork), random.randrange(len(INKS)), random)

    def postmark(self) -> Design:
        random = self.random
        script = random.choice(["latin", "latin", "cyrillic", "han"])
        lettering, stroke = parts.Lettering.pick(random, script, capitals=1), random.uniform(0.02, 0.05)
        artwork = [parts.rim(1, stroke), *lettering.arc(words.line(random, script, 11), 0.77, 0.3, 170)]
        artwork += lettering.arc(words.line(random, script, 6), 0.77, 0.28, -80, 180)
        artwork += parts.Lettering.pick(random, "latin").row(words.date(random), 0, 0, 0.3, 1.3)
        if random.random() < 0.5:
            artwork.append(parts.rim(0.58, stroke / 2))
        if random.random() < 0.5:
            artwork += [parts.rule(-0.95, y, 0.95, y, stroke / 2) for y in (-0.2, 0.2)]
        return Design("postmark", artwork, cut(artwork), len(INKS) - 1, random)

    def printer(self, paper: Paper, han: float = 0) -> Printer:
        return Printer(self.random, paper.shape, paper.unit, self.held_out, han)

    def tint(self) -> Colour:
        """Of coloured paper."""
        depth = self.random.choice([10, 30, 60, 90])
        return [255 - depth * self.random.random() for _ in "bgr"]

    def colour(self) -> Colour:
        """Of a form's print: brown, gold, green, blue, red or any."""
        usual = [(40, 80, 150), (40, 150, 200), (70, 120, 30), (150, 60, 30), (40, 40, 200), (30, 30, 30)]
        return self.random.choice([*usual, [self.random.randint(0, 180) for _ in "bgr"]])
