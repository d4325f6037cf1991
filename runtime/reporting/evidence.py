"""Pictures that let a person check a decision: both impressions, and one over the other."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from runtime.imaging.geometry import pixels_to_unit
from runtime.imaging.ink import make_ink_image
from runtime.imaging.shrink import shrink
from runtime.io.page import Page
from runtime.retrieve.align import Aligned

SIDE = 384
PREVIEW_SIDE = 720
# How much of blue, green and red each ink absorbs. Together they make black.
IMPRESSION_ORANGE = np.array([1.0, 0.55, 0.05], np.float32)
TEMPLATE_BLUE = np.array([0.1, 0.45, 0.95], np.float32)
MARK = (160, 0, 230)


@dataclass(frozen=True)
class Evidence:
    """BGR images of one size, all in the template's pose. They show the template: keep them private.

    In the overlay, ink of the impression alone is orange, of the template alone blue, and of both
    dark. `regions` are the boxes, drawn in magenta, where the strokes differ.
    """

    impression: np.ndarray
    template: np.ndarray
    overlay: np.ndarray
    regions: tuple[tuple[int, int, int, int], ...]


@dataclass(frozen=True)
class RegisteredPair:
    """An impression laid over a template. Both transforms lead from one square, from -1 to 1, to pixels."""

    name: str
    crop: np.ndarray
    to_crop: np.ndarray
    template: Aligned
    to_template: np.ndarray
    differing: np.ndarray  # the cells of that square in which the strokes differ


@dataclass(frozen=True)
class Preview:
    """A small BGR picture of a page, and the width and height that its boxes refer to."""

    page: int
    size: tuple[int, int]
    image: np.ndarray


def preview(page: Page) -> Preview:
    _, _, width, height = page.box
    scale = min(1, PREVIEW_SIDE / max(width, height))
    small = shrink(page.pixels, max(1, round(width * scale)), max(1, round(height * scale)))
    return Preview(page.number, (width, height), small[..., ::-1] if page.rgb else small)


def picture(crop: np.ndarray, to_crop: np.ndarray) -> np.ndarray:
    """The crop in a plate's pose. `to_crop` leads from the plate, from -1 to 1, to its pixels."""
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    white = (255, 255, 255)
    seen = cv2.warpPerspective(
        crop, to_crop @ pixels_to_unit(SIDE), (SIDE, SIDE), flags=flags, borderValue=white
    )
    return seen if seen.ndim == 3 else cv2.cvtColor(seen, cv2.COLOR_GRAY2BGR)


def make_evidence(pairs: Sequence[RegisteredPair], decision: str) -> Evidence:
    """`pairs` has the first candidate, and the second if the two cannot be told apart."""
    pair = pairs[0]
    impression, template = picture(pair.crop, pair.to_crop), picture(pair.template.crop, pair.to_template)
    differing = pair.differing & (decision != "match")
    ours, theirs = (
        cv2.resize(make_ink_image(image).full, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)[..., :1] / 255
        for image in (impression, template)
    )
    light = (1 - ours * IMPRESSION_ORANGE) * (1 - theirs * TEMPLATE_BLUE)
    overlay = (light * 255).astype(np.uint8)
    boxes = cv2.connectedComponentsWithStats(differing.astype(np.uint8))[2][1:, :4] * SIDE // len(differing)
    regions = tuple(
        (max(0, x - 4), max(0, y - 4), min(SIDE, x + width + 4), min(SIDE, y + height + 4))
        for x, y, width, height in boxes.tolist()
    )
    for left, top, right, bottom in regions:
        cv2.rectangle(overlay, (left, top), (right, bottom), MARK, 2)
    return Evidence(impression, template, overlay, regions)
