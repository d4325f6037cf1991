"""A page as a phone or a screen shows it."""

import math
from random import Random

import cv2
import numpy as np

from train.generator import noise
from train.generator.pages import Mark, StampedPage
from train.generator.scenes.forms import picture
from train.generator.scenes.stock import Stock

MOST_TILT = 30  # degrees


def _moved(marks: list[Mark], transform: np.ndarray) -> list[Mark]:
    return [
        Mark(cv2.perspectiveTransform(mark.outline[None].astype(float), transform)[0], mark.printed)
        for mark in marks
    ]


def _camera(random: Random, page: tuple[int, ...], frame: tuple[int, int]) -> np.ndarray:
    """From the page's pixels to the photo's, for a page that is tilted, turned, and wholly in view."""
    corners = np.array([[0, 0], [page[1], 0], page[1::-1], [0, page[0]]], np.float32)
    axis, tilt = random.uniform(0, 2 * math.pi), math.radians(random.uniform(0, MOST_TILT))
    lean = cv2.Rodrigues(np.array([math.cos(axis), math.sin(axis), 0]) * tilt)[0]
    degrees = random.uniform(-1, 1) * random.choice([3, 10, MOST_TILT])
    turn = cv2.Rodrigues(np.array([0, 0, math.radians(degrees)]))[0]
    space = (corners - corners.mean(axis=0)) / max(page) @ (turn @ lean)[:, :2].T
    seen = space[:, :2] / (space[:, 2:] + 1.3)
    seen = (seen - seen.min(axis=0)) * (frame[::-1] / np.ptp(seen, axis=0)).min() * random.uniform(0.75, 1)
    seen += (frame[::-1] - seen.max(axis=0)) * random.random()
    return cv2.getPerspectiveTransform(corners, seen.astype(np.float32))


def _light(random: Random, shape: tuple[int, int]) -> np.ndarray:
    """The share of each colour that reaches the page, out of 255: a warm lamp, its fall-off, and a hard shadow."""
    small = shape[0] // 4, shape[1] // 4
    light = (noise.field(random, small, max(small)) * random.uniform(0, 0.1) + random.uniform(0.7, 1)).clip(
        0.4, 1
    )
    if random.random() < 0.7:
        x, y = np.arange(small[1], dtype=np.float32), np.arange(small[0], dtype=np.float32)[:, None]
        turn, bend = random.uniform(0, 2 * math.pi), random.choice([0, 0.1]) * max(small)
        edge = (x - random.uniform(0.2, 0.8) * small[1]) * math.cos(turn)
        edge = edge + (y - random.uniform(0.2, 0.8) * small[0]) * math.sin(turn)
        edge += noise.field(random, small, max(small) / 3) * bend
        light *= 1 - random.uniform(0.25, 0.6) * (edge / random.choice([1, 3, 12])).clip(0, 1)
    warmth = random.uniform(-0.1, 0.4)
    shares = (1 - max(0, warmth), 1 - abs(warmth) * 0.4, 1 + min(0, warmth))
    return cv2.resize(
        cv2.merge([cv2.convertScaleAbs(light, alpha=255 * share) for share in shares]), shape[::-1]
    )


def photograph(stock: Stock, page: StampedPage, longer: int) -> StampedPage:
    """On a desk, in a frame of 4 by 3 that is `longer` pixels long."""
    random, (height, width) = stock.random, page.image.shape[:2]
    frame = (
        (longer, longer * 3 // 4) if height > width or random.random() < 0.2 else (longer * 3 // 4, longer)
    )
    desk = picture(stock, (frame[0] // 8, frame[1] // 8))
    if random.random() < 0.75:  # plain, or with a grain
        wood = random.choice([(50, 80, 120), (110, 150, 190), (30, 30, 30), (200, 200, 200), stock.colour()])
        grain = noise.field(random, (len(desk), 6), 1.5) * random.choice([0, 0.03, 0.1]) + 1
        desk = cv2.merge([cv2.convertScaleAbs(grain, alpha=level) for level in wood])
    transform, image = _camera(random, (height, width), frame), cv2.resize(desk, frame[::-1])
    cv2.warpPerspective(page.image, transform, frame[::-1], image, borderMode=cv2.BORDER_TRANSPARENT)
    image = cv2.multiply(image, _light(random, frame), scale=1 / 255)
    grain = cv2.convertScaleAbs(noise.field(random, frame, 2), alpha=random.uniform(1, 5), beta=10)
    image = cv2.subtract(cv2.GaussianBlur(image, (5, 5), random.uniform(0.4, 1.1)), cv2.merge([grain] * 3))
    return StampedPage(image, _moved(page.marks, transform))


def screenshot(stock: Stock, page: StampedPage, printer_sheet: np.ndarray) -> StampedPage:
    """In a viewer's window, among bars, icons and the text of `printer_sheet`, which has the screen's shape."""
    random, (height, width) = stock.random, printer_sheet.shape
    ground = random.choice([255, 240, 220, 85, 35])
    image = cv2.merge(
        [cv2.convertScaleAbs(printer_sheet, alpha=0.7 if ground < 128 else -0.7, beta=ground)] * 3
    )
    bar = round(min(height, width) * random.uniform(0.04, 0.09))
    for top in (0, height - bar):
        image[top : top + bar] = random.choice([stock.colour(), [245] * 3, [50] * 3])
        icon = cv2.resize(stock.logo().die.face, (bar * 2 // 3,) * 2, interpolation=cv2.INTER_AREA) > 128
        places, in_a_row = range(bar // 4, width - bar, bar), random.random() < 0.5
        for left in (
            places[: random.randint(3, 14)] if in_a_row else random.sample(places, random.randint(0, 6))
        ):
            shade = stock.colour() if in_a_row else random.randint(0, 255)
            image[top + bar // 6 :, left:][: len(icon), : len(icon)][icon] = shade
    scale = min(width / page.image.shape[1], (height - 2 * bar) / len(page.image)) * random.uniform(0.8, 1)
    shown = cv2.resize(page.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    left, top = (width - shown.shape[1]) // 2, bar + round((height - 2 * bar - len(shown)) * random.random())
    image[top : top + len(shown), left : left + shown.shape[1]] = shown
    return StampedPage(image, _moved(page.marks, np.array([[scale, 0, left], [0, scale, top], [0, 0, 1]])))
