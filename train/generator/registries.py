"""Registries: any number of seals in one official layout, which differ in a few characters of their own."""

from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Literal

from train.generator import parts, words
from train.generator.artwork import Artwork, cut
from train.generator.designs import Design
from train.generator.impression import INKS
from train.generator.parts import Lettering
from train.generator.pictures import Pictures

Kind = Literal["companies", "latin", "cyrillic"]  # The last two are notaries'.
SEALS_PER_HOLDER = 4
# The four seals of a firm, and how many firms have that set. Numbered ones differ in one digit.
FIRMS = {
    ("", "合同专用章", "财务专用章", "发票专用章"): 6,
    ("", "人事专用章", "业务专用章", "发票专用章"): 2,
    ("", "财务专用章", "合同专用章 (1)", "合同专用章 (2)"): 1,
    ("", "业务专用章 (3)", "业务专用章 (5)", "业务专用章 (8)"): 1,
}


@dataclass(frozen=True)
class Variety:
    """How many choices a registry's holders have. The fewer, the more alike its seals."""

    places: int = 16
    trades: int = 12
    typefaces: int = 4
    characters: int = 600  # that names are made of


@dataclass(frozen=True)
class Wording:
    places: list[str]
    trades: list[str]
    characters: list[str]
    letterings: list[Lettering]
    digits: Lettering


@dataclass(frozen=True)
class Registry:
    number: int
    kind: Kind
    held_out: bool
    variety: Variety = Variety()

    def _random(self, part: object) -> Random:
        return Random(f"{'evaluation' if self.held_out else 'training'} {self.kind} {self.number} {part}")

    @cached_property
    def _wording(self) -> Wording:
        random, variety = self._random("wording"), self.variety
        script = "han" if self.kind == "companies" else self.kind
        if script != "han":
            places, trades = (
                [words.word(random, script) for _ in range(count)]
                for count in (variety.places, variety.trades)
            )
        elif self.held_out or random.random() < 0.5:
            places, trades = (
                random.sample(words.CITIES, variety.places),
                random.sample(words.TRADES, variety.trades),
            )
        else:  # Training must not lean on one country's words.
            places, trades = (
                [words.line(random, script, random.choice([4, 4, 6, 8])) for _ in range(count)]
                for count in (variety.places, variety.trades)
            )
        letterings = [Lettering.pick(random, script, capitals=0.8) for _ in range(variety.typefaces)]
        characters = random.sample(words.HAN, variety.characters)
        return Wording(places, trades, characters, letterings, Lettering.pick(random, "latin"))

    def seal(self, number: int) -> Design:
        """Seals `SEALS_PER_HOLDER * n` and the next few are one firm's, or the notaries' of one office."""
        holder, place = divmod(number, SEALS_PER_HOLDER)
        layout, own, random = self._random("layout"), self._random(f"holder {holder}"), self._random(number)
        if self.kind == "companies":
            artwork = self._company(layout, own, place)
            return Design("registry", artwork, cut(artwork), random.randrange(2), random)
        artwork = self._notary(layout, own, random)
        return Design("registry", artwork, cut(artwork), random.randrange(2, len(INKS)), random)

    def _company(self, layout: Random, own: Random, place: int) -> Artwork:
        wording = self._wording
        lettering, digits = own.choice(wording.letterings), wording.digits
        name = "".join(own.choices(wording.characters, k=own.choice([2, 2, 2, 3, 4])))
        name = own.choice(wording.places) + name + own.choice(wording.trades) + "有限公司"
        code = words.number(self._random(name[:2]), 6) + words.number(
            own, 12
        )  # It opens with the district's.
        purpose, _, branch = own.choices(list(FIRMS), list(FIRMS.values()))[0][place].partition(" ")
        stroke, height, span = (
            layout.uniform(0.03, 0.065),
            layout.uniform(0.24, 0.35),
            layout.uniform(205, 270),
        )
        flat, star, small = layout.uniform(0.68, 0.76), layout.uniform(0.26, 0.34), layout.uniform(0.11, 0.14)
        if purpose == "发票专用章":
            return [
                parts.rim(1, stroke, flat),
                *lettering.arc(name, 0.86 - stroke, height * 0.68, span * 0.8, 0, flat),
                *digits.row(code, 0, 0.04, 0.18, 1.25),
                *lettering.row(purpose, 0, flat * 0.48, 0.22, 0.95),
            ]
        artwork = [
            parts.rim(1, stroke),
            parts.star(star),
            *lettering.arc(name, 0.96 - stroke - height / 2, height, span),
            *lettering.row(purpose, 0, 0.44, layout.uniform(0.18, 0.23), 0.85, 0.85),
            *digits.row(branch, 0, 0.65, 0.15, 0.5),
        ]
        if own.random() < 0.7:
            artwork += digits.arc(code[:13], 0.9 - stroke, small, -min(85, 335 - span), 180)
        return artwork

    def _notary(self, layout: Random, office: Random, own: Random) -> Artwork:
        wording, script = self._wording, self.kind
        lettering, place = office.choice(wording.letterings), office.choice(wording.places)
        name = f"{own.choice(wording.trades)} {words.word(own, script)}{words.word(own, script)[:2].lower()}"
        title, state = ("NOTARY PUBLIC", "STATE OF") if script == "latin" else ("НОТАРИУС", "ОКРУГ")
        stroke, height = layout.uniform(0.015, 0.04), layout.uniform(0.17, 0.24)
        radius = 0.94 - stroke - height / 2
        inner = radius - height * 0.62
        artwork = [
            parts.rim(1, stroke),
            parts.rim(0.975 - stroke, 0.01),
            parts.rim(inner, 0.014),
            *lettering.arc(name, radius, height, min(190, 12 * len(name))),
            *lettering.arc(f"* {state} {place} *", radius, height, -155, 180),
        ]
        number = f"No {words.number(own, 6)}"
        if layout.random() < 0.5:
            artwork += parts.moved(Pictures(self.held_out).pictogram(layout), 0.3, 0, -0.25)
            return (
                artwork + lettering.row(title, 0, 0.15, 0.17, 1.1) + lettering.row(number, 0, 0.36, 0.15, 0.8)
            )
        return artwork + lettering.row(title, 0, -0.15, 0.2, 1.1) + lettering.row(number, 0, 0.17, 0.18, 1)


def dense_registry(number: int) -> Registry:
    """For training: so few choices that a handful of its seals are as alike as the closest of 100,000."""
    random = Random(f"dense registry {number}")
    kind: Kind = random.choices(["companies", "latin", "cyrillic"], [70, 15, 15])[0]  # type: ignore[assignment]
    places, trades, typefaces = (random.choice([1, 1, 2, 3]) for _ in range(3))
    variety = Variety(places, trades, typefaces, random.choice([10, 30, 600]))
    return Registry(number, kind, False, variety)
