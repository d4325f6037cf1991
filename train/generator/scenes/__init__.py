"""The kinds of picture in which people send seals, from a close-up to a plan, each with its true boxes."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from random import Random

import cv2
import numpy as np

from train.generator.impression import CLEAN, HARSH, INKS, ROUGH, WORN, press
from train.generator.layouts import FAMILIES
from train.generator.pages import BLACK, Mark, Paper, StampedPage, inked, letter
from train.generator.scenes import capture, forms
from train.generator.scenes.stock import A4, RIMMED, UNIT, Stock, pixels


def _letter(stock: Stock) -> Paper:
    random = stock.random
    across = random.choice([210] * 8 + [297, random.uniform(120, 210)])  # millimetres
    shape = pixels(A4 if random.random() < 0.88 else A4[::-1])
    logo = stock.logo() if random.random() < 0.6 else None
    return letter(random, shape, min(shape) / across, logo, stock.held_out)


def _sealed(stock: Stock, paper: Paper) -> Paper:
    for _ in range(stock.random.choice([0, 1, 2, 3, 3])):
        paper.stamp(stock.seal())
    return paper


def _stamped_letter(stock: Stock) -> Paper:
    paper = _letter(stock)
    for _ in range(stock.random.choice([0, 2, 3, 4, 5, 5])):
        paper.stamp(stock.office_stamp())
    return paper


def _any_page(stock: Stock) -> StampedPage:
    if stock.random.random() < 0.35:
        paper = _stamped_letter(stock)
    else:
        paper = _sealed(
            stock, stock.random.choice([forms.voucher, forms.voucher, forms.licence, _letter])(stock)
        )
    return paper.scanned(0.1)


def _screenshot(stock: Stock) -> StampedPage:
    shape = stock.random.choice([(1080, 1920), (900, 1440), (1920, 900), (1600, 900)])
    text = stock.printer(Paper(stock.random, shape, 4), 0.3).page()
    return capture.screenshot(stock, _any_page(stock), text)


def _overlapping(stock: Stock) -> StampedPage:
    paper = stock.random.choice([_letter, forms.voucher])(stock)
    for _ in range(stock.random.randint(1, 2)):
        paper.stamp_over(paper.stamp(stock.design(*RIMMED)), stock.design(*RIMMED))
    return paper.scanned(0.15)


def _name_chops(stock: Stock) -> StampedPage:
    paper = stock.random.choice([_letter, forms.voucher])(stock)
    for _ in range(stock.random.randint(2, 6)):
        paper.stamp(stock.design("square_chop", "hanko"), millimetres=stock.random.uniform(6, 12))
    return paper.scanned(0.1)


def _drawing(stock: Stock) -> StampedPage:
    zoom = stock.random.uniform(1, 4)  # from A4 to A0
    shape = stock.random.choice([A4, A4[::-1]])
    paper = forms.drawing(stock, (shape[0] * zoom, shape[1] * zoom), UNIT / zoom)
    for _ in range(stock.random.randint(1, 4)):
        paper.stamp(stock.design("office_round", "chinese_round", "oval", "form"))
    return paper.scanned()


def _specimens(stock: Stock) -> StampedPage:
    """A sheet of stamps in rows."""
    random = stock.random
    paper = Paper(random, pixels(A4), UNIT, random.choice([(255, 255, 255), stock.tint()]))
    pitch, fullness = random.uniform(15, 55) * UNIT, random.uniform(0.38, 0.49)
    designs = [stock.seal() for _ in range(random.choice([1, 1, 3]))]
    inks = [
        (inked(random, one, pitch * fullness, random.gauss(0, 20), random.uniform(0, 0.7)), INKS[one.colour])
        for one in designs * 2
    ]
    for y, x in product(*(np.arange(pitch / 2 + 5, length - pitch / 2, pitch) for length in paper.shape)):
        ink, colour = random.choice(inks)
        paper.put(ink, (x, y), colour, random.uniform(0.7, 1))
    return paper.scanned()


def _cutting(stock: Stock) -> StampedPage:
    """A piece of a page, with up to three stamps or with none."""
    random = stock.random
    size = random.uniform(25, 100), random.uniform(40, 130)
    unit = random.uniform(250, 800) / max(size)
    paper = Paper(random, pixels(size, unit), unit, stock.tint(), one_bit=random.random() < 0.25)
    printed = stock.printer(Paper(random, pixels((150, 170), unit), unit), 0.2).page()
    top, left = (
        random.randint(0, whole - part) for whole, part in zip(printed.shape, paper.shape, strict=True)
    )
    paper.print(
        printed[top:, left:][: paper.shape[0], : paper.shape[1]].copy(), BLACK, random.uniform(0.5, 1)
    )
    count, (height, width) = random.choice([0, 0, 1, 1, 2, 2, 3]), paper.shape
    for place in range(count):
        middle = width * (place + random.uniform(0.42, 0.58)) / count, height * random.uniform(0.4, 0.6)
        paper.stamp(stock.design(), middle, min(size[1] / count, size[0]) * random.uniform(0.6, 1.05))
    page = paper.scanned()
    if random.random() < 0.3:
        marks = [Mark(mark.outline[:, ::-1] * [-1, 1] + [height, 0], mark.printed) for mark in page.marks]
        return StampedPage(cv2.rotate(page.image, cv2.ROTATE_90_CLOCKWISE), marks)
    return page


def _close_up(stock: Stock) -> StampedPage:
    random = stock.random
    design = stock.design(
        *random.choice([tuple(FAMILIES)] * 3 + [("text_lines", "form"), ("text_lines",), ("picture", "logo")])
    )
    conditions = replace(random.choice([CLEAN, WORN, HARSH, HARSH, ROUGH]), diameter=(110, 330), loose=0.2)
    impression = press(random, design.die, conditions)
    zoom = random.choice([1, random.uniform(1, 3)])
    outline = cv2.transform(design.die.hull[None].astype(float), impression.from_die[:2])[0] * zoom
    return StampedPage(
        cv2.resize(impression.image, None, fx=zoom, fy=zoom), [Mark(outline, design.family == "logo")]
    )


def _thumbnail(stock: Stock) -> StampedPage:
    page = (
        stock.random.choice([_any_page, _drawing])(stock)
        if stock.random.random() < 0.5
        else _stamped_letter(stock).scanned()
    )
    scale = stock.random.uniform(350, 600) / max(page.image.shape)
    image = cv2.resize(page.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return StampedPage(image, [Mark(mark.outline * scale, mark.printed) for mark in page.marks])


def _picture(stock: Stock) -> StampedPage:
    return StampedPage(
        forms.picture(stock, (stock.random.randint(150, 700), stock.random.randint(150, 700))), []
    )


# Each kind, and its share of a training set.
KINDS: dict[str, tuple[Callable[[Stock], StampedPage], int]] = {
    "letter": (lambda stock: _stamped_letter(stock).scanned(), 44),
    "voucher": (lambda stock: _sealed(stock, forms.voucher(stock)).scanned(0.12), 14),
    "licence": (lambda stock: _sealed(stock, forms.licence(stock)).scanned(0.15), 7),
    "screenshot": (_screenshot, 8),
    "photo": (lambda stock: capture.photograph(stock, _any_page(stock), 1600), 20),
    "dense table": (lambda stock: _sealed(stock, forms.table(stock)).scanned(0.15), 4),
    "overlapping": (_overlapping, 8),
    "name chops": (_name_chops, 9),
    "postmarks": (lambda stock: forms.envelope(stock).scanned(0.1), 5),
    "drawing": (_drawing, 6),
    "specimens": (_specimens, 1),
    "cutting": (_cutting, 16),
    "close-up": (_close_up, 26),
    "thumbnail": (_thumbnail, 7),
    "picture": (_picture, 5),
}


def scene(number: int, *, held_out: bool, kind: str | None = None, icons: Path | None = None) -> StampedPage:
    """Held-out scenes have designs, house styles and layouts that training never draws."""
    random = Random(f"{'evaluation' if held_out else 'training'} scene {number} {kind}")
    kind = kind or random.choices(list(KINDS), [share for _, share in KINDS.values()])[0]
    return KINDS[kind][0](Stock(random, held_out, icons))
