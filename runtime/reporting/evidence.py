"""Pictures that let a person check a decision: both impressions, and one over the other."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from runtime.imaging.geometry import pixels_to_unit, scale_of, similarity
from runtime.imaging.ink import extract_ink
from runtime.imaging.shrink import shrink
from runtime.io.page import Page
from runtime.retrieve.align import Aligned

Box = tuple[int, int, int, int]

SMALLEST_SIDE, LARGEST_SIDE = 384, 1600  # Between these, evidence has the scan's own resolution.
PREVIEW_SIDE = 720
# How much of blue, green and red each ink absorbs. Together they make black.
IMPRESSION_ORANGE = (1.0, 0.55, 0.05)
TEMPLATE_BLUE = (0.1, 0.45, 0.95)
MARK = (160, 0, 230)
IGNORED_GRAY = 200


@dataclass(frozen=True)
class Evidence:
    """BGR images of one size, all in the template's pose. They show the template: keep them private.

    In the overlay, ink of the impression alone is orange, of the template alone blue, and of both
    dark. `regions` are the boxes, drawn in magenta, where the strokes differ. `ignored` are the
    template's fields that change, which are grayed out.
    """

    name: str  # of the template
    impression: np.ndarray
    template: np.ndarray
    overlay: np.ndarray
    regions: tuple[Box, ...]
    ignored: tuple[Box, ...]
    runner_up: "Evidence | None"  # the same for a second seal that cannot be told from this one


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
    """A small picture of a page, and the width and height that its boxes refer to. It shows no template.

    The pictures are JPEG files, since a long document's would not fit in memory as arrays.
    """

    page: int
    size: tuple[int, int]
    jpeg: bytes
    cutouts: dict[Box, bytes] = field(default_factory=dict)  # the seals, as they were judged

    @property
    def image(self) -> np.ndarray:
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR))


def preview(
    page: Page, crops: Sequence[tuple[Box | None, np.ndarray]] = (), side: int = PREVIEW_SIDE
) -> Preview:
    """`crops` are the page's seals, each with its box. One without a box is the whole page."""
    width, height = page.original.size if page.original else page.box[2:]
    small = _at_most(page.pixels, side)
    cutouts = {box: as_jpeg(_at_most(pixels, LARGEST_SIDE)) for box, pixels in crops if box}
    return Preview(page.number, (width, height), as_jpeg(small[..., ::-1] if page.rgb else small), cutouts)


def as_jpeg(image: np.ndarray) -> bytes:
    # Full colour resolution, or thin red strokes would bleed.
    settings = [cv2.IMWRITE_JPEG_QUALITY, 85]
    settings += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    return cv2.imencode(".jpg", image, settings)[1].tobytes()


def make_evidence(pairs: Sequence[RegisteredPair], decision: str) -> Evidence | None:
    """`pairs` has the first candidate, and the second if the two cannot be told apart.

    An unknown seal gets none: its first candidate is unrelated, and would only be given away.
    """
    if decision == "unknown" or not pairs:
        return None
    pair = pairs[0]
    side = min(LARGEST_SIDE, max(SMALLEST_SIDE, round(2 * _pixels_per_unit(pair.to_crop))))
    impression = _posed(pair.crop, pair.to_crop, side)
    template = _posed(pair.template.crop, pair.to_template, side)
    overlay = cv2.multiply(
        _tinted(impression, IMPRESSION_ORANGE), _tinted(template, TEMPLATE_BLUE), scale=1 / 255
    )
    from_template = np.linalg.inv(pair.to_template @ pixels_to_unit(side))
    moved = (_moved(box, from_template, side) for box in pair.template.ignored)
    ignored = tuple(box for box in moved if box[0] < box[2] and box[1] < box[3])
    for left, top, right, bottom in ignored:
        window = overlay[top:bottom, left:right]
        window[:] = window // 4 + IGNORED_GRAY * 3 // 4
    regions = () if decision == "match" else _regions(pair.differing, side)
    for left, top, right, bottom in regions:
        cv2.rectangle(overlay, (left, top), (right, bottom), MARK, round(side / 256))
    runner_up = make_evidence(pairs[1:], decision)
    return Evidence(pair.name, impression, template, overlay, regions, ignored, runner_up)


def _at_most(image: np.ndarray, side: int) -> np.ndarray:
    return _scaled(image, side / max(image.shape[:2])) if max(image.shape[:2]) > side else image


def _scaled(image: np.ndarray, scale: float) -> np.ndarray:
    return shrink(image, *(max(1, round(length * scale)) for length in image.shape[1::-1]))


def _pixels_per_unit(transform: np.ndarray) -> float:
    return scale_of(transform / transform[2, 2])


def _posed(crop: np.ndarray, to_crop: np.ndarray, side: int) -> np.ndarray:
    """The part of a crop that `to_crop` leads to from the compared square."""
    if (scale := side / 2 / _pixels_per_unit(to_crop)) < 0.7:  # A warp alone would skip thin strokes.
        crop = _scaled(crop, scale)
        to_crop = similarity(scale, 0, (scale - 1) / 2, (scale - 1) / 2) @ to_crop
    # Past the crop's edge comes more of its paper, or tinted paper would show as ink against white.
    paper = np.median(np.concatenate([crop[0], crop[-1], crop[:, 0], crop[:, -1]]), axis=0)
    seen = cv2.warpPerspective(
        crop,
        to_crop @ pixels_to_unit(side),
        (side, side),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderValue=np.resize(paper, 3).tolist(),
    )
    return seen if seen.ndim == 3 else cv2.cvtColor(seen, cv2.COLOR_GRAY2BGR)


def _tinted(image: np.ndarray, absorbed: tuple[float, float, float]) -> np.ndarray:
    """An image's ink in one colour, on white."""
    ink = np.zeros((*image.shape[:2], 2), np.uint8)
    extract_ink(image, ink, 0, 0)
    shades = (255 - np.outer(np.arange(256), absorbed)).astype(np.uint8)
    return cv2.applyColorMap(cv2.extractChannel(ink, 0), shades[:, None])


def _regions(differing: np.ndarray, side: int) -> tuple[Box, ...]:
    """A box around each group of cells, the largest first."""
    groups = cv2.connectedComponentsWithStats(differing.astype(np.uint8))[2][1:].tolist()
    cell, margin = side / len(differing), side / 96
    return tuple(
        _within(np.array([x, y, x + width, y + height]) * cell + [-margin, -margin, margin, margin], side)
        for x, y, width, height, _ in sorted(groups, key=lambda group: -group[cv2.CC_STAT_AREA])
    )


def _moved(box: Box, transform: np.ndarray, side: int) -> Box:
    left, top, right, bottom = box
    corners = np.array([[[left, top], [right, top], [right, bottom], [left, bottom]]], np.float64)
    (moved,) = cv2.perspectiveTransform(corners - 0.5, transform) + 0.5
    return _within(np.concatenate([moved.min(axis=0), moved.max(axis=0)]), side)


def _within(box: np.ndarray, side: int) -> Box:
    left, top, right, bottom = box.round().clip(0, side).astype(int).tolist()
    return left, top, right, bottom
