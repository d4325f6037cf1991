"""What else is on the paper: print, rules, signatures and the marks of the rubber's edge."""

import colorsys
from functools import cache
from random import Random

import cv2
import numpy as np

from runtime.imaging.geometry import similarity
from train.generator import noise, parts, words
from train.generator.artwork import Artwork, Shape, draw

SHEET, EM = 900, 26


@cache
def _printed_sheet(seed: int, scripts: tuple[str, ...]) -> np.ndarray:
    random = Random(f"print {seed}")
    script = random.choice(scripts)
    lettering = parts.Lettering.pick(random, script, capitals=0.1)
    artwork: Artwork = []
    y, pitch = -SHEET / 2, EM * random.uniform(1.2, 2.2)
    while y < SHEET / 2:
        text = words.line(random, script, random.choice([14, 24, 40, 70]))
        artwork += lettering.row(text, random.uniform(-0.4, 0.4) * SHEET, y, EM, SHEET * 2)
        y += pitch * random.choice([1, 1, 1, 2, 4])
    sheet = np.zeros((SHEET, SHEET), np.uint8)
    draw(artwork, sheet, 1)
    return sheet


def print_layer(
    random: Random, shape: tuple[int, int], radius: float, degrees: float, scripts: tuple[str, ...]
) -> np.ndarray:
    """Lines of text and table rules at `degrees`, sized for a seal of `radius` pixels."""
    scale = radius * random.uniform(0.1, 0.26) / EM
    to_sheet = similarity(1 / scale, -degrees, random.uniform(0, SHEET), random.uniform(0, SHEET))
    sheet = _printed_sheet(random.randrange(60), scripts)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    layer = cv2.warpAffine(sheet, to_sheet[:2], shape[::-1], flags=flags, borderMode=cv2.BORDER_WRAP)
    turn = similarity(1, degrees)[:2, :2].T
    for _ in range(random.choice([0, 0, 1, 1, 2, 4])):
        at = random.uniform(-1.1, 1.1)
        ends = np.array([[random.uniform(-3, 0), at], [3, at]])[:, :: random.choice([1, 1, 1, -1])]
        draw([Shape((ends @ turn,), random.uniform(0.006, 0.02), closed=False)], layer, radius)
    return layer


def signature_layer(random: Random, shape: tuple[int, int], radius: float) -> np.ndarray:
    layer = np.zeros(shape, np.uint8)
    x, y, stroke = random.uniform(-0.9, 0.9), random.uniform(-0.7, 0.7), random.uniform(0.006, 0.02)
    for _ in range(random.randint(1, 3)):
        if random.random() < 0.35:  # the loops of running handwriting
            along = np.linspace(0, 1, 150)
            turns, size = along * random.uniform(15, 60), random.uniform(0.04, 0.2)
            tall = size * np.interp(along, np.linspace(0, 1, 9), [random.uniform(0.3, 1.6) for _ in range(9)])
            curve = np.stack([along * size * 7 + np.cos(turns + 1) * tall * 0.7, np.sin(turns) * tall], 1)
            curve = (curve - curve.mean(axis=0)) @ similarity(1, random.gauss(0, 20))[:2, :2]
            draw([Shape((curve + [x, y + random.gauss(0, 0.2)],), stroke, closed=False)], layer, radius)  # noqa: RUF005
            continue
        curve = parts.scribble(random, random.randint(4, 14), random.uniform(0.25, 0.7))
        curve[:, 0] += np.linspace(-1, 1, len(curve)) * random.uniform(0, 0.7) - curve[:, 1] * 0.5
        draw([Shape((curve * [1, 0.7] + [x, y],), stroke, closed=False)], layer, radius)
    return layer


def cursive_layer(random: Random, shape: tuple[int, int], radius: float) -> np.ndarray:
    """A name in one smooth stroke of a few tall loops, which has the size and the even ink of a word stamp."""
    layer, along = np.zeros(shape, np.uint8), np.linspace(-1, 1, 240)
    pace, slant, tall = random.uniform(7, 22), random.uniform(0, 0.6), random.uniform(0.15, 0.45)
    waves = [
        np.sin(along * pace * share + random.uniform(0, 6.3)) for share in (1, 1, random.uniform(0.3, 1.7))
    ]
    y = (waves[0] + waves[2] * random.uniform(0.2, 0.9)) * tall * (1 - along * random.uniform(0, 0.5))
    x = along * random.uniform(0.7, 1.5) + waves[1] * random.uniform(0.05, 0.25) - y * slant
    draw([Shape((np.stack([x, y], 1),), random.uniform(0.015, 0.05), closed=False)], layer, radius)
    return layer


def with_rubber_edge(random: Random, face: np.ndarray) -> np.ndarray:
    """The die's face with stray ink from the edge of the rubber that it is mounted on."""
    left, top, width, height = cv2.boundingRect(face)
    margin = random.randint(6, 45)
    edge = np.zeros_like(face)
    corners = (left - margin, top - margin), (left + width + margin, top + height + margin)
    cv2.rectangle(edge, *corners, 255, random.choice([2, 3, 5, 9, 20]))
    touches = noise.field(random, face.shape, 130) > random.uniform(0.3, 1.3)
    return cv2.max(face, edge * touches)


def missed_paper(random: Random, shape: tuple[int, int], radius: float) -> np.ndarray:
    """From 1 to 0 where the die cannot reach: along a fold or a sheet's edge, or in a dry patch."""
    if random.random() < 0.5:
        dry = noise.field(random, shape, radius * random.uniform(0.25, 0.7)) - random.uniform(1.1, 1.9)
        dry = dry * random.uniform(2, 8) + noise.field(random, shape, 2.5) * 0.3
        return np.asarray(np.clip(1 - dry, random.choice([0, 0.2]), 1))
    layer, turn = np.zeros(shape, np.uint8), similarity(1, random.choice([0, 90, random.uniform(0, 180)]))
    ends = (np.array([[-3, 0], [3, 0]]) + random.uniform(-0.9, 0.9)) @ turn[:2, :2]
    draw([Shape((ends,), random.uniform(0.01, 0.09), closed=False)], layer, radius)
    return np.asarray(1 - cv2.GaussianBlur(layer, (0, 0), random.uniform(0.6, 3)) / np.float32(255))


def weather(random: Random, planes: np.ndarray, radius: float) -> None:
    """Give blank paper a colour, a shadow, a security pattern, or the print of its other side."""
    shape, style = (planes.shape[1], planes.shape[2]), random.random()
    colour = colorsys.hsv_to_rgb(random.random(), random.random() ** 1.5, 1)
    if style < 0.35:
        planes *= np.array(colour, np.float32)[:, None, None]
    elif style < 0.6:
        edge = noise.field(random, shape, radius * 3) * random.choice([0.5, 1, 4, 20])
        planes *= 1 - np.clip(edge, 0, 1) * np.float32(random.uniform(0.1, 0.45))
    elif style < 0.8:
        phase = noise.field(random, shape, radius * random.uniform(0.2, 1)) * random.uniform(2, 6)
        lines = np.sin(phase + np.arange(shape[1], dtype=np.float32) * random.uniform(0.3, 1.2)) > 0.6
        for plane, level in zip(planes, colour, strict=True):
            plane *= 1 - lines * np.float32(random.uniform(0.08, 0.25) * (1.2 - level))
    else:
        back = cv2.GaussianBlur(print_layer(random, shape, radius, 0, ("latin",))[:, ::-1], (0, 0), 1.5)
        planes *= 1 - back * np.float32(random.uniform(0.05, 0.25) / 255)
