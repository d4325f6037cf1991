"""What else is on the paper: print, rules, signatures and the marks of the rubber's edge."""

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
        curve = parts.scribble(random, random.randint(4, 14), random.uniform(0.25, 0.7))
        curve[:, 0] += np.linspace(-1, 1, len(curve)) * random.uniform(0, 0.7) - curve[:, 1] * 0.5
        draw([Shape((curve * [1, 0.7] + [x, y],), stroke, closed=False)], layer, radius)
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
