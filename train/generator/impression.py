"""Press a die onto a document and scan it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import cv2
import numpy as np

from runtime.imaging.geometry import scale_of, similarity
from train.generator import clutter, noise
from train.generator.artwork import Die

# Red, blue, violet, green, light blue and black, as BGR.
INKS = [
    (40, 30, 220),
    (70, 60, 235),
    (190, 50, 30),
    (210, 110, 60),
    (190, 60, 110),
    (80, 130, 30),
    (225, 170, 70),
    (35, 30, 30),
]
FORM_INKS = [(40, 90, 150), (40, 40, 170), (140, 70, 30), (60, 110, 40)]
PENS = [(150, 40, 20), (170, 80, 70), (40, 30, 30)]


@dataclass(frozen=True)
class Conditions:
    """How rough an impression may be. Each impression draws its own faults within these."""

    wear: float  # 0 is perfect ink; 1 reaches from flooded to barely there
    overprint: float  # the chance of print across the seal, and half as much of a signature
    diameter: tuple[int, int] = (190, 330)  # pixels
    turn: float = 180
    loose: float = 0  # the chance of a loose crop
    clipped: float = 0  # the chance that the crop cuts into the seal
    one_bit: float = 0
    rough: bool = False  # squashed rubber, broad strokes that swell or shrink, and thresholds that lose ink
    copied: float = 0  # the chance of a small, soft JPEG, as on a document that has been passed around
    scripts: tuple[str, ...] = ("latin", "cyrillic", "latin", "han")


CLEAN = Conditions(wear=0.1, overprint=0, diameter=(240, 330), turn=0)
WORN = Conditions(wear=0.55, overprint=0.7, diameter=(220, 330), one_bit=0.05)
HARSH = Conditions(wear=1, overprint=0.55, diameter=(110, 330), loose=0.15, clipped=0.12, one_bit=0.3)
ROUGH = Conditions(wear=0.7, overprint=0.4, diameter=(90, 400), one_bit=0.5, rough=True)
OFFICE = Conditions(wear=0.6, overprint=0.85, diameter=(170, 380), one_bit=0.03, copied=0.55)
LEGIBLE = Conditions(wear=0.25, overprint=0, diameter=(280, 400))


@dataclass(frozen=True)
class Impression:
    image: np.ndarray  # BGR
    from_die: np.ndarray  # from the die's pixels to the image's
    ink: np.ndarray  # how much of the die's ink reached each pixel, from 0 to 1
    contact: np.ndarray  # how much would have, had the die a stroke there
    covered: np.ndarray  # by print or a signature


@dataclass(frozen=True)
class SecondInk:
    """Of a two-colour stamp or logo."""

    colour: tuple[int, int, int]
    where: np.ndarray | None  # a mask of the die; None makes it a plaque behind the strokes


def press(
    random: Random,
    die: Die,
    conditions: Conditions,
    colour: int | None = None,
    second: SecondInk | None = None,
) -> Impression:
    """One scanned impression. `colour` is an index into INKS."""
    face, hull = die.face, die.hull
    if random.random() < 0.22 * conditions.wear**2:
        face = clutter.with_rubber_edge(random, face)
        hull = Die(face).hull if random.random() < 0.7 else hull
    if conditions.rough:
        face = _squashed(random, face)
    degrees = random.uniform(-1, 1) * random.choice([conditions.turn] * 2 + [min(12, conditions.turn)])
    from_die, shape = _frame(random, die, hull, degrees, conditions)
    radius = scale_of(from_die @ die.circle)
    ink, contact = _transfer(random, face, from_die, shape, radius, conditions.wear)
    if random.random() < 0.25 * conditions.wear**2:
        gap = clutter.missed_paper(random, shape, radius)
        ink, contact = ink * gap, contact * gap
    image = paper(random, shape, conditions.wear)
    if random.random() < 0.45 * conditions.wear:
        clutter.weather(random, image, radius)
    tint = INKS[random.randrange(len(INKS)) if colour is None else colour]
    strength, own = 1 - conditions.wear * 0.8 * random.random() ** 2, ink
    if second and second.where is None:
        corners = die.hull @ from_die[:2, :2].T + from_die[:2, 2]
        corners += (corners - corners.mean(axis=0)) * 0.06
        lay(image, cv2.fillConvexPoly(np.zeros_like(ink), corners.astype(np.int32), 1), second.colour, 1)
    elif second and second.where is not None:
        other = ink * cv2.warpAffine(second.where, from_die[:2], shape[::-1])
        lay(image, other, second.colour, strength)
        own = ink - other
    lay(image, own, [level + random.gauss(0, 18) for level in tint], strength)
    one_bit = random.random() < conditions.one_bit
    overprint = conditions.overprint / (2 if one_bit else 1)
    covered: np.ndarray = np.zeros(shape, np.uint8)
    if random.random() < overprint:
        slant = random.choice([0, 0, degrees]) + random.gauss(0, 1.5)
        covered = clutter.print_layer(random, shape, radius, slant, conditions.scripts)
        toner = random.choice([[random.uniform(0, 70)] * 3] * 15 + [list(random.choice(FORM_INKS))])
        lay(image, covered / np.float32(255), toner, random.uniform(0.6, 1))
    if random.random() < overprint * 0.6:
        signature = clutter.signature_layer(random, shape, radius)
        pen = random.choice([*PENS, tint, tint] if conditions.rough or conditions.copied else PENS)
        lay(image, signature / np.float32(255), list(pen), random.uniform(0.5, 1))
        covered = cv2.max(covered, signature)
    darkness = strength * (1 - float(np.mean(tint)) / 255)
    if conditions.rough and one_bit and random.random() < 0.6:  # Pale ink breaks up into speckle.
        image += (
            noise.field(random, shape, random.uniform(1.2, 3.5)) * ink * (darkness * random.uniform(20, 70))
        )
        darkness *= random.uniform(1, 1.6)
    scanned = scan(random, image, conditions.wear, one_bit, darkness)
    if not one_bit and random.random() < conditions.copied:
        scanned = _copied(random, scanned, radius)
    return Impression(scanned, from_die, ink, contact, covered)


def _copied(random: Random, image: np.ndarray, radius: float) -> np.ndarray:
    """Shrunk to a seal of 120 to 220 pixels, often sharpened, saved as JPEG, and enlarged again."""
    scale = min(1, random.uniform(60, 110) / radius)
    small = cv2.resize(
        image, [max(8, round(n * scale)) for n in image.shape[1::-1]], interpolation=cv2.INTER_AREA
    )
    if random.random() < 0.4:
        amount = random.uniform(0.3, 1.2)
        small = cv2.addWeighted(small, 1 + amount, cv2.GaussianBlur(small, (5, 5), 0), -amount, 0)
    return cv2.resize(
        _as_jpeg(small, random.randint(35, 90)), image.shape[1::-1], interpolation=cv2.INTER_CUBIC
    )


def _as_jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))


def _squashed(random: Random, face: np.ndarray) -> np.ndarray:
    """The rubber gives under the hand. The broader a stroke, the more its edges move."""
    if random.random() < 0.6:
        face = noise.distort(random, face, random.uniform(0.5, 2.5), random.randint(3, 7))
    width = 2 * cv2.countNonZero(face // 128) / (cv2.countNonZero(cv2.Canny(face, 100, 200)) + 1)
    spread = cv2.GaussianBlur(face, (0, 0), min(7, max(1, width * random.uniform(0.15, 0.4))))
    level = noise.field(random, face.shape, random.uniform(60, 300)) * random.uniform(5, 35)
    level = np.clip(level + random.uniform(45, 175), 20, 215)
    return np.asarray(np.clip((spread - level) * 8 + 128, 0, 255), np.uint8)


def _frame(
    random: Random, die: Die, hull: np.ndarray, degrees: float, conditions: Conditions
) -> tuple[np.ndarray, tuple[int, int]]:
    """Where the die lands in the crop, and the crop's height and width."""
    _, sides, _ = cv2.minAreaRect(die.hull)
    # A long text stamp is physically longer than a round seal is wide.
    diameter = random.uniform(*conditions.diameter) * min(1.6, (max(sides) / (min(sides) + 1)) ** 0.3)
    from_die = similarity(diameter / 2 / scale_of(die.circle), degrees)
    from_die[:2, :2] += [[random.gauss(0, 0.004 * conditions.wear) for _ in "xy"] for _ in "xy"]
    points = hull @ from_die[:2, :2].T
    low, high = points.min(axis=0), points.max(axis=0)
    widest = 0.5 if random.random() < conditions.loose else random.choice([0.03, 0.08, 0.14])
    margins = np.array([random.uniform(0.005, widest) * diameter for _ in range(4)])
    if random.random() < conditions.clipped:
        side = random.randrange(4)
        margins[side] = -random.uniform(0, 0.16) * (high - low)[side % 2]
    from_die[:2, 2] = margins[:2] - low
    width, height = np.maximum(high - low + margins[:2] + margins[2:], 16).astype(int)
    return from_die, (int(height), int(width))


def transfer_ink(
    random: Random, face: np.ndarray, from_die: np.ndarray, shape: tuple[int, int], radius: float, wear: float
) -> np.ndarray:
    """The share of each pixel that gets ink: strokes swell, thin out and break with the pressure."""
    return _transfer(random, face, from_die, shape, radius, wear)[0]


def _transfer(
    random: Random, face: np.ndarray, from_die: np.ndarray, shape: tuple[int, int], radius: float, wear: float
) -> tuple[np.ndarray, np.ndarray]:
    """The ink, and the contact between die and paper."""
    smoothed = cv2.blur(face, (3, 3)) if scale_of(from_die) < 0.45 else face
    relief: np.ndarray = cv2.warpAffine(smoothed, from_die[:2], shape[::-1]) / np.float32(255)
    relief = noise.distort(random, relief, radius * 0.012 * wear * random.random() ** 3, random.randint(2, 5))
    if random.random() < 0.1 * wear:  # the stamp slipped
        slip = similarity(1, 0, *(random.gauss(0, radius * 0.01) for _ in "xy"))
        relief = cv2.max(relief, cv2.warpAffine(relief, slip[:2], shape[::-1]) * random.uniform(0.4, 1))
    pressure = noise.field(random, shape, radius * random.uniform(0.5, 2)) * (0.55 * wear * random.random())
    pressure += random.gauss(0.05, 0.45) * wear
    spread = cv2.GaussianBlur(relief, (0, 0), radius * random.uniform(0.004, 0.008 + 0.015 * wear**2))
    grain = noise.field(random, shape, max(1.2, radius * random.uniform(0.006, 0.025)))
    flood = np.clip(pressure * (1 + 0.6 * wear), 0, 1)
    swollen = np.clip((spread * (1 + grain * 0.12 * wear) - 0.56 + 0.46 * flood) * 5, 0, 1)
    dryness = np.clip(-pressure, 0, 2)
    thinned = relief * np.clip(1 + (spread - 0.75) * dryness * random.uniform(0, 3), 0, 1)
    contact = np.clip(
        1.25 - dryness * 1.1 + grain * (0.08 + dryness * 0.3 + 0.2 * wear * random.random()), 0, 1
    )
    if random.random() < 0.2 * wear**3:  # one side never touched the paper
        turn = random.uniform(0, 2 * math.pi)
        x, y = (np.linspace(-1, 1, length, dtype=np.float32) for length in shape[::-1])
        edge = random.uniform(0.2, 0.8) - x * math.cos(turn) - y[:, None] * math.sin(turn)
        contact *= np.clip(edge * random.uniform(3, 15) + grain * 0.2, 0, 1)
    return np.asarray(np.maximum(thinned, swollen) * contact, np.float32), np.asarray(contact, np.float32)


def paper(random: Random, shape: tuple[int, int], wear: float) -> np.ndarray:
    """Three planes of reflectance, from 0 to 255."""
    level = 255 - wear * random.choice([0, 0, 10, 40, 120]) * random.random()
    shading = noise.field(random, shape, max(shape)) * ((255 - level) * 0.08) + level
    if random.random() < 0.1 * wear:  # speckle
        specks = noise.field(random, shape, random.uniform(1.2, 3)) > random.uniform(1.7, 2.9)
        shading *= 1 - specks * np.float32(random.uniform(0.2, 0.9))
    if level < 235 and random.random() < 0.3:  # the white corners of a turned scan
        inside = np.zeros(shape, np.uint8)
        cv2.fillPoly(inside, [(_turned_square(random) * shape[::-1]).astype(np.int32)], 1)
        shading[inside == 0] = 255
    return np.stack([shading * (1 - random.random() * (255 - level) / 900) for _ in "bgr"])


def _turned_square(random: Random) -> np.ndarray:
    at, out = random.uniform(0.1, 0.9), random.uniform(0, 0.2)
    return np.array([[at, -out], [1 + out, at], [1 - at, 1 + out], [-out, 1 - at]])


def lay(planes: np.ndarray, cover: np.ndarray, colour: Sequence[float], strength: float) -> None:
    """Inks are filters: each multiplies the light that the ones below let through."""
    for plane, level in zip(planes, colour, strict=True):
        plane *= 1 - cover * np.float32(strength * (1 - min(255, max(0, level)) / 255))


def scan(random: Random, planes: np.ndarray, wear: float, one_bit: bool, ink_darkness: float) -> np.ndarray:
    grain = noise.field(random, planes.shape[1:], 1.1) * (random.random() ** 2 * 9 * wear)
    image = cv2.merge([cv2.convertScaleAbs(plane + grain) for plane in planes])
    image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.3, 0.55 + wear * random.random()))
    if one_bit or random.random() < 0.15:
        gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        if one_bit:
            white = float(np.percentile(gray[::4, ::4], 70))
            level = white * (1 - ink_darkness * random.uniform(0.3, 0.6))
            gray = cv2.threshold(gray, min(level, white - 14), 255, cv2.THRESH_BINARY)[1]
        image = cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)
    if not one_bit and random.random() < 0.6:
        image = _as_jpeg(image, round(95 - 65 * wear * random.random()))
    return image
