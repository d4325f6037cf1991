"""One function per family of seals."""

import math
from collections.abc import Callable
from random import Random

from train.generator import parts, words
from train.generator.artwork import Artwork, Shape
from train.generator.parts import Lettering
from train.generator.pictures import Pictures


def _alphabet(random: Random) -> str:
    return random.choice(["latin", "latin", "cyrillic"])


def _paragraph(random: Random, script: str, rows: int, width: float, height: float) -> Artwork:
    lettering = Lettering.pick(random, script, capitals=0.3)
    pitch = height / rows
    artwork: Artwork = []
    for row in range(rows):
        if random.random() < 0.15:
            lettering = Lettering.pick(random, script, capitals=0.3)
        size = pitch * random.uniform(0.75, 1.05)
        length = max(2, min(34, round(width / size * random.uniform(1.1, 2.1))))
        text = words.line(random, script, length)
        artwork += lettering.row(text, 0, (row + 0.5) * pitch - height / 2, size, width)
    return artwork


def chinese_round(random: Random, pictures: Pictures) -> Artwork:
    lettering = Lettering.pick(random, "han")
    stroke, height = random.uniform(0.03, 0.07), random.uniform(0.24, 0.34)
    radius = 1 - stroke - height / 2 - random.uniform(0.02, 0.06)
    artwork: Artwork = [parts.rim(1, stroke)]
    if random.random() < 0.15:  # bilingual
        outer = Lettering.pick(random, "latin", capitals=1)
        artwork += outer.arc(words.line(random, "latin", 40), 0.85, 0.16, random.uniform(240, 330))
        radius, height = 0.62, 0.22
    artwork += lettering.arc(words.company(random), radius, height, random.uniform(190, 275))
    if random.random() < 0.85:
        artwork.append(parts.star(random.uniform(0.24, 0.36)))
    else:
        artwork += parts.moved(pictures.any(random), 0.38)
    if random.random() < 0.55:
        purpose = random.choice(words.CHOP_PURPOSES)
        artwork += lettering.row(purpose, 0, random.uniform(0.46, 0.56), random.uniform(0.2, 0.28), 0.95, 0.8)
    if random.random() < 0.6:
        digits = Lettering.pick(random, "latin")
        size = random.uniform(0.11, 0.15)
        artwork += digits.arc(words.number(random, 13), 0.9 - stroke, size, -random.uniform(65, 90), 180)
    return artwork


def oval(random: Random, pictures: Pictures) -> Artwork:
    script = random.choice(["han", "han", "latin", "cyrillic"])
    lettering = Lettering.pick(random, script, capitals=0.8)
    flat, stroke = random.uniform(0.62, 0.78), random.uniform(0.015, 0.055)
    artwork: Artwork = [parts.rim(1, stroke, flat)]
    if random.random() < 0.4:
        artwork.append(parts.rim(0.97 - stroke, 0.012, flat))
    name = (
        words.company(random) if script == "han" else words.line(random, script, random.randint(16, 30), 0.3)
    )
    artwork += lettering.arc(name, 0.8, random.uniform(0.15, 0.21), random.uniform(150, 210), 0, flat)
    if script == "han":
        artwork += Lettering.pick(random, "latin").row(words.number(random, 15), 0, 0.03, 0.16, 1.15)
        return artwork + lettering.row(random.choice(words.CHOP_PURPOSES), 0, flat * 0.48, 0.2, 0.9)
    artwork += lettering.arc(words.line(random, script, 14), 0.8, 0.16, -random.uniform(70, 110), 180, flat)
    artwork.append(parts.rim(0.68, 0.012, flat))
    if random.random() < 0.3:
        return artwork + parts.moved(pictures.any(random), flat - 0.33)
    return artwork + _paragraph(random, script, random.randint(1, 3), 0.95, flat - 0.35)


def square_chop(random: Random, pictures: Pictures) -> Artwork:
    script = random.choice(["han", "han", "kana"])
    lettering = Lettering(Lettering.pick(random, script).font, random.choice([0, 0.01, 0.02, 0.03]))
    counts = random.choice([[1, 2], [1, 2], [2, 1], [2, 2], [2, 2], [2, 3], [3, 3, 3], [4, 3, 4], [3, 2, 3]])
    wide, stroke = random.choice([0.69, 0.69, 0.69, 0.5]), random.uniform(0.03, 0.09)
    outline = parts.ellipse(wide, 0.69, random.choice([8, 16, 60, 60]))
    room = random.uniform(0.86, 0.97)
    columns = [words.line(random, script, 2 * count) for count in counts]
    text = lettering.columns(columns, (2 * wide - stroke) * room, (1.38 - stroke) * room)
    if random.random() < 0.15:
        return [Shape((outline,)), *parts.cut_out(text)]
    return [Shape((outline,), stroke), *text]


def hanko(random: Random, pictures: Pictures) -> Artwork:
    lettering = Lettering.pick(random, "kana")
    stroke, style = random.uniform(0.03, 0.08), random.random()
    if style < 0.45:  # a surname
        wide = random.choice([1, 1, 0.72])
        name = words.line(random, "kana", random.choice([2, 4, 4, 4, 6]))
        frame = Shape((parts.ellipse(wide - stroke / 2, 1 - stroke / 2),), stroke)
        return [frame, *lettering.columns([name], wide * random.uniform(1, 1.3), 1.55)]
    if style < 0.75:  # a company's registered seal
        name = "株式会社" + "".join(random.choices(words.KANA + words.KANJI[:200], k=random.randint(4, 9)))
        title = random.choice([["代表取", "締役印"], ["銀行", "之印"], ["代表", "者印"]])
        rims = [parts.rim(1, stroke), parts.rim(0.6, 0.025)]
        return [*rims, *lettering.arc(name, 0.77, 0.3, 340), *lettering.columns(title, 0.8, 0.82)]
    artwork: Artwork = [parts.rim(1, stroke * 0.7)]  # a dater
    artwork += Lettering.pick(random, "latin").row(words.date(random), 0, 0, 0.42, 1.7)
    for side in (-1, 1):
        artwork.append(parts.rule(-0.94, side * 0.28, 0.94, side * 0.28, 0.025))
        artwork += lettering.row(words.line(random, "kana", random.randint(4, 8)), 0, side * 0.56, 0.42, 1.1)
    return artwork


def office_round(random: Random, pictures: Pictures) -> Artwork:
    """Company and notary stamps: one to three rings of text around a name or an emblem."""
    script = random.choice(["cyrillic", "cyrillic", "latin"])
    lettering = Lettering.pick(random, script, capitals=0.8)
    stroke, style = random.uniform(0.01, 0.045), random.random()
    artwork: Artwork = []
    radius = 1 - stroke
    if style < 0.08:
        artwork.append(parts.star(1, random.randint(30, 70), 0.95, 0.015))
        radius = 0.93
    elif style < 0.22:  # a band of microtext
        microtext = lettering.arc(words.line(random, script, 130), 0.96, 0.06, 358)
        artwork += [parts.rim(1, 0.08), *parts.cut_out(microtext)]
        radius = 0.92
    elif style < 0.95:
        artwork.append(parts.rim(1, stroke))
    if random.random() < 0.6:
        radius -= random.uniform(0.015, 0.035)
        artwork.append(parts.rim(radius, 0.01))
    rings = random.choice([1, 1, 2, 2, 2, 3])
    for _ in range(rings):
        height = random.uniform(0.16, 0.27) if rings == 1 else random.uniform(0.11, 0.17)
        radius -= height * 0.62
        per_degree = math.radians(radius) / height * random.uniform(1.3, 1.9)
        span = random.choice([352, random.uniform(170, 280)])
        top = words.line(random, script, round(span * per_degree), stock=0.6)
        artwork += lettering.arc(top, radius, height, span, random.uniform(-30, 30) * (span > 300))
        if span < 300:
            bottom = f"* {words.line(random, script, max(2, round((330 - span) * per_degree) - 3))} *"
            artwork += lettering.arc(bottom, radius, height, span - 348, 180)
        radius -= height * 0.58
        if random.random() < 0.7:
            artwork.append(parts.rim(radius, random.uniform(0.008, 0.022)))
    middle = random.random()
    if middle < 0.35:
        return artwork + parts.moved(pictures.any(random), radius * random.uniform(0.8, 1))
    if middle < 0.5:
        artwork += parts.moved(pictures.any(random), radius * 0.6, 0, -radius * 0.3)
        return artwork + parts.moved(_paragraph(random, script, 1, 1.3, 0.35), radius, 0, radius * 0.48)
    rows = random.randint(1, 4)
    return artwork + _paragraph(random, script, rows, radius * 1.6, radius * min(1.15, 0.45 * rows))


def text_lines(random: Random, pictures: Pictures) -> Artwork:
    script = random.choice(["latin"] * 5 + ["cyrillic", "han"])
    if random.random() < 0.4:
        rows = random.randint(2, 5)
        return _paragraph(random, script, rows, 1.8, min(1.0, rows * random.uniform(0.13, 0.3)))
    dated = script == "latin" and random.random() < 0.25
    text = words.line(random, script, random.choice([5, 7, 9, 12, 16, 22, 28]))
    if dated:
        text = random.choice(["", text[:11] + "  "]) + words.date(random)
    lettering = Lettering.pick(random, script, capitals=0.4)
    squeeze, gap = random.uniform(0.6, 1.1), random.uniform(1, 1.2)
    height = min(0.8, 1.85 / lettering.spread(text)[1] / squeeze / gap)
    artwork = lettering.row(text, 0, 0, height, 1.85, squeeze, gap)
    if random.random() < 0.15:
        artwork += lettering.row(words.word(random, "latin")[:4], -0.7, height * 0.5 + 0.15, 0.16, 0.4)
        artwork.append(parts.rule(-0.45, height * 0.5 + 0.22, 0.85, height * 0.5 + 0.22, 0.015))
    return artwork


def form(random: Random, pictures: Pictures) -> Artwork:
    """Framed office stamps: a heading, a date, fields to fill in."""
    script = _alphabet(random)
    slope = math.atan(random.uniform(0.25, 0.85))
    wide, tall, stroke = math.cos(slope), math.sin(slope), random.uniform(0.006, 0.035)
    artwork: Artwork = [Shape((parts.ellipse(wide, tall, random.choice([10, 200, 200])),), stroke)]
    if random.random() < 0.45:
        return artwork + _paragraph(random, script, random.randint(1, 4), wide * 1.8, tall * 1.6)
    lettering = Lettering.pick(random, script, capitals=0.2)
    rows = random.randint(3, 6)
    pitch = 2 * tall / rows
    size = min(0.22, pitch * random.uniform(0.4, 0.8))
    for row in range(rows):
        y, style = (row + 0.5) * pitch - tall, random.random()
        if style < (0.7 if row == 0 else 0.2):
            artwork += lettering.row(
                words.line(random, script, random.randint(9, 26)), 0, y, size, wide * 1.85
            )
        elif style < 0.35:
            artwork += Lettering.pick(random, "latin").row(words.date(random), 0, y, size * 1.2, wide * 1.2)
        elif style < 0.92:
            label = words.word(random, script) + ":"
            length = min(wide, lettering.spread(label)[1] * size * 0.85)
            artwork += lettering.row(label, 0.05 - wide + length / 2, y, size * 0.85, length)
            if random.random() < 0.25:
                x = random.uniform(0.1, wide - 0.2)
                artwork.append(parts.box(x, y - size / 2, x + size, y + size / 2, 0.008))
        if row and random.random() < 0.65:
            artwork.append(parts.rule(-wide, y - pitch / 2, wide, y - pitch / 2, stroke * 0.7))
    if random.random() < 0.3:
        x = random.uniform(-0.4, 0.4)
        artwork.append(parts.rule(x, -tall, x, random.randint(1, rows) * pitch - tall, stroke * 0.7))
    return artwork


def picture(random: Random, pictures: Pictures) -> Artwork:
    artwork, style = pictures.any(random), random.random()
    if style < 0.4:
        side = random.choice([-1, 1])
        caption = _paragraph(random, _alphabet(random), random.randint(1, 2), random.uniform(0.8, 1.2), 0.4)
        return parts.moved(artwork, 0.72, 0, -0.25 * side) + parts.moved(caption, 1, 0, 0.6 * side)
    if style < 0.55:
        frame = random.choice(
            [parts.ellipse(0.98, 0.98), parts.ellipse(0.72, 0.72, 12), parts.ellipse(0.7, 1, 1.6)]
        )
        return [Shape((frame,), random.uniform(0.015, 0.06)), *parts.moved(artwork, 0.72)]
    if style < 0.62:
        lettering = Lettering.pick(random, "han")
        return lettering.columns([words.line(random, "han", 4)], 1, 1.7)
    return artwork


def logo(random: Random, pictures: Pictures) -> Artwork:
    artwork, style = pictures.logo(random), random.random()
    if style < 0.12:
        plate = random.choice([parts.ellipse(1, 1), parts.ellipse(0.75, 0.75, 8), parts.ellipse(1, 0.7)])
        return [Shape((plate,)), *parts.cut_out(parts.moved(artwork, 0.7))]
    if style < 0.3:
        name = Lettering.pick(random, "latin").row(words.word(random, "latin"), 0.32, 0, 0.45, 1.2)
        return parts.moved(artwork, 0.36, -0.62) + name
    return artwork


# Each family, and its share of a mixed set.
FAMILIES: dict[str, tuple[Callable[[Random, Pictures], Artwork], int]] = {
    "chinese_round": (chinese_round, 15),
    "oval": (oval, 6),
    "square_chop": (square_chop, 8),
    "hanko": (hanko, 5),
    "office_round": (office_round, 22),
    "text_lines": (text_lines, 16),
    "form": (form, 8),
    "picture": (picture, 12),
    "logo": (logo, 8),
}
