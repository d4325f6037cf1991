"""Paper other than letters, not yet stamped: vouchers, licences, tables, drawings and envelopes."""

from itertools import pairwise

import cv2
import numpy as np

from train.generator import noise
from train.generator.pages import BLACK, Paper, Place
from train.generator.scenes.stock import A4, UNIT, Stock, pixels


def picture(stock: Stock, shape: tuple[int, int]) -> np.ndarray:
    """Clouds of colour with hard shapes in them, which stand for a photograph."""
    random = stock.random
    grains = max(shape) / random.uniform(1.5, 12), random.uniform(2, 20)
    texture = noise.field(random, shape, grains[1]) * random.uniform(0, 25) + random.uniform(60, 200)
    image = cv2.merge(
        [cv2.convertScaleAbs(noise.field(random, shape, grains[0]) * 35 + texture) for _ in "bgr"]
    )
    for _ in range(random.randint(0, 12)):
        colour, corners = [random.randint(0, 255) for _ in "bgr"], random.choice([2, 3, 4, 6])
        points = np.array([[random.randrange(shape[1]), random.randrange(shape[0])] for _ in range(corners)])
        if random.random() < 0.4:
            axes = [random.randint(1, 2 + min(shape) // 4) for _ in "xy"]
            cv2.ellipse(image, points[0].tolist(), axes, random.uniform(0, 180), 0, 360, colour, -1)
        else:
            cv2.fillPoly(image, [(points + points[0]) // 2], colour)
    return image


def add_picture(stock: Stock, paper: Paper, corner: Place, millimetres: tuple[float, float]) -> None:
    left, top = (max(0, round(at)) for at in corner)
    height, width = pixels(millimetres, paper.unit)
    window = paper.image[top : top + height, left : left + width]
    if min(window.shape[:2]) > 4 and not paper.one_bit:
        window[:] = picture(stock, window.shape[:2])


def _guilloche(stock: Stock, paper: Paper) -> None:
    """The pale waves of security paper."""
    random, (height, width) = stock.random, paper.shape
    cover, x = np.zeros(paper.shape, np.uint8), np.arange(0, width, 4)
    wave = np.sin(x / paper.unit / random.uniform(1, 9)) * paper.unit * random.uniform(0, 5)
    for y in np.arange(0, height, paper.unit * random.uniform(1, 5)):
        cv2.polylines(
            cover, [np.stack([x, y + wave * random.choice([1, -1])], 1).astype(np.int32)], False, 255
        )
    paper.lay(cover, stock.colour(), random.uniform(0.1, 0.45))


def _ornament(stock: Stock, paper: Paper) -> None:
    """A border of one repeated figure between lines."""
    random, (height, width) = stock.random, paper.shape
    side, inset = round(random.uniform(4, 14) * paper.unit), round(random.uniform(2, 12) * paper.unit)
    quarter = noise.field(random, (side // 2, side // 2), side / random.uniform(4, 12)) > random.uniform(
        -0.6, 0.8
    )
    figure = np.pad(quarter | quarter.T, (0, side // 2), "symmetric") * np.uint8(255)
    cover = np.ascontiguousarray(
        np.tile(figure, (height // len(figure) + 1, width // len(figure) + 1))[:height, :width]
    )
    cover[inset + side : -inset - side, inset + side : -inset - side] = 0
    cover[:inset] = cover[-inset:] = cover[:, :inset] = cover[:, -inset:] = 0
    for at in (inset, inset + side):
        cv2.rectangle(cover, (at, at), (width - at, height - at), 255, random.randint(1, 5))
    paper.lay(cover, stock.colour(), random.uniform(0.4, 1))


def voucher(stock: Stock) -> Paper:
    """An invoice, voucher or cheque: a landscape form, ruled in one colour and filled in with another."""
    random = stock.random
    size = random.uniform(80, 160), random.uniform(175, 260)
    paper = Paper(random, pixels(size), UNIT, stock.tint(), one_bit=random.random() < 0.08)
    (height, width), form, entries = paper.shape, stock.printer(paper, 0.6), stock.printer(paper, 0.6)
    if not paper.one_bit and random.random() < 0.25:
        _guilloche(stock, paper)
    entries.left, entries.right, entries.em = form.left, form.right, form.em * random.uniform(0.7, 1)
    title, y = random.uniform(1.4, 2.8), height * random.uniform(0.02, 0.08)
    length = form.em * title * random.uniform(4, 11)
    form.text(width / 2, y, length, title, 0.5, random.random() < 0.6)
    y += form.em * title * 1.5
    for line in range(random.choice([0, 1, 2, 2])):
        form.line((width - length) / 2, y + line * UNIT, (width + length) / 2, y + line * UNIT, 0.3)
    random.choice([form, entries]).block(
        form.right, height * 0.05, random.randint(1, 4), form.em * 10, 0.8, 1
    )
    if random.random() < 0.4:
        entries.right = entries.left + 35 * UNIT
        entries.code(height * 0.02)
        entries.right = form.right
    top, bottom = max(y + form.em * 2, height * 0.22), height * random.uniform(0.75, 0.9)
    if random.random() < 0.4:
        random.choice([form, entries]).grid(top, bottom, random.choice([0.15, 0.5, 1]), form)
    else:
        for upper, lower in pairwise(sorted([top, bottom, *(random.uniform(top, bottom) for _ in range(3))])):
            walls = [form.left, form.right, *(random.uniform(form.left, form.right) for _ in range(3))]
            for left, right in pairwise(sorted(walls)):
                cv2.rectangle(form.sheet, (round(left), round(upper)), (round(right), round(lower)), 255, 2)
                rows = random.randint(0, int((lower - upper) / form.em / 1.3))
                random.choice([form, entries]).block(
                    left + UNIT, upper, rows, max(form.em, right - left - UNIT), 0.9
                )
    for share in (0, 0.27, 0.52, 0.78):
        form.text(
            form.left + (form.right - form.left) * share, bottom + UNIT, form.em * random.uniform(3, 6), 0.9
        )
    paper.print(form.sheet, stock.colour(), random.uniform(0.6, 1))
    paper.print(entries.sheet, random.choice([BLACK, BLACK, (150, 50, 40)]), random.uniform(0.5, 1))
    if random.random() < 0.25:
        paper.logo(stock.logo(), (form.left + 10 * UNIT, 12 * UNIT), random.uniform(10, 20))
    return paper


def licence(stock: Stock) -> Paper:
    """A licence or certificate: ornament, an emblem, a large title and a few fields."""
    random = stock.random
    paper = Paper(random, pixels(random.choice([A4, A4[::-1]])), UNIT, stock.tint())
    (height, width), title, body = paper.shape, stock.printer(paper, 0.6), stock.printer(paper, 0.6)
    for decorate, chance in ((_guilloche, 0.5), (_ornament, 0.85)):
        if random.random() < chance:
            decorate(stock, paper)
    y = height * random.uniform(0.08, 0.13)
    if random.random() < 0.7:
        size = random.uniform(22, 42)
        y = paper.logo(stock.logo(), (width / 2, y + size * UNIT / 3), size).box[3]
    size = random.uniform(2.5, 6)
    title.text(width / 2, y, title.em * size * random.uniform(4, 8), size, 0.5, True)
    y += title.em * size * 1.6
    body.left, body.right = width * 0.15, width * 0.85
    while y < height * random.uniform(0.6, 0.8):
        y = random.choice([body.fields, body.fields, body.heading, body.references])(y) + body.em
    if random.random() < 0.6:
        body.code(height * 0.76)
    body.closing(height * 0.8)
    if random.random() < 0.2:
        add_picture(stock, paper, (width * random.choice([0.15, 0.7]), height * 0.35), (45, 35))
    paper.print(title.sheet, stock.colour())
    paper.print(body.sheet, BLACK, random.uniform(0.6, 1))
    return paper


def table(stock: Stock) -> Paper:
    random = stock.random
    paper = Paper(random, pixels(random.choice([A4, A4, A4[::-1]])), UNIT, one_bit=random.random() < 0.1)
    printer = stock.printer(paper, 0.3)
    printer.em *= random.uniform(0.6, 1)
    printer.grid(printer.heading(paper.shape[0] * 0.05), paper.shape[0] * 0.93, random.choice([0.8, 1, 1]))
    paper.print(printer.sheet, BLACK, random.uniform(0.6, 1))
    return paper


def drawing(stock: Stock, millimetres: tuple[float, float], unit: float) -> Paper:
    """A plan: long lines, circles and labels, in a frame with a title block."""
    random = stock.random
    paper = Paper(random, pixels(millimetres, unit), unit, one_bit=random.random() < 0.2)
    (height, width), printer = paper.shape, stock.printer(paper)
    for _ in range(round(millimetres[0] * millimetres[1] / random.uniform(2000, 8000))):
        x, y, reach = random.randrange(width), random.randrange(height), round(unit * random.uniform(3, 40))
        printer.line(x, y, *random.choice([(x, random.randrange(height)), (random.randrange(width), y)]))
        if (figure := random.random()) < 0.2:
            cv2.circle(printer.sheet, (x, y), reach // 2, 255, max(1, round(0.3 * unit)), cv2.LINE_AA)
        elif figure < 0.6:
            cv2.rectangle(printer.sheet, (x, y), (x + reach * 3, y + reach), 255, max(1, round(0.4 * unit)))
        printer.block(random.randrange(width), y, random.choice([1, 1, 4]), printer.em * 8)
    cv2.rectangle(
        printer.sheet, (width // 40, height // 60), (width - width // 60, height - height // 60), 255, 2
    )
    printer.left, printer.right = max(0, width - 190 * unit), width - width // 60
    printer.grid(height - 60 * unit, height - height // 60, 0.5)
    paper.print(printer.sheet, BLACK, random.uniform(0.6, 1))
    return paper


def envelope(stock: Stock) -> Paper:
    """With postage stamps, which are print, and their postmarks."""
    random = stock.random
    tint = random.choice([stock.tint(), (130, 180, 210)])
    paper = Paper(random, pixels((random.uniform(100, 160), random.uniform(160, 230))), UNIT, tint)
    (height, width), printer = paper.shape, stock.printer(paper, 0.2)
    printer.block(width * random.uniform(0.2, 0.5), height * 0.55, random.randint(2, 5), width * 0.4, 1.3)
    printer.block(printer.left, height * 0.08, random.randint(0, 3), width * 0.25, 0.8)
    paper.print(printer.sheet, random.choice([BLACK, (150, 50, 40)]), random.uniform(0.6, 1))
    for place in range(random.randint(1, 2)):
        left, top = width - (32 + 62 * place) * UNIT, random.uniform(5, 12) * UNIT
        add_picture(stock, paper, (left, top), (random.uniform(22, 30), random.uniform(18, 25)))
        middle = left - random.uniform(-3, 12) * UNIT, top + random.uniform(12, 28) * UNIT
        right = paper.stamp(stock.postmark(), middle).box[2]
        if random.random() < 0.5:  # the waves that cancel the postage
            x, waves = np.arange(round(30 * UNIT)), np.zeros(pixels((20, 30)), np.uint8)
            for y in np.arange(2, 19, 3.5) * UNIT:
                wave = np.stack([x, y + np.sin(x / UNIT / 2.5) * UNIT], 1).astype(np.int32)
                cv2.polylines(waves, [wave], False, 255, 2)
            paper.lay(waves, BLACK, 0.7, round(right + UNIT), round(middle[1] - 10 * UNIT))
    return paper
