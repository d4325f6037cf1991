"""Find the seal's circle in each crop: the first half of SS-Net's spatial transformer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from runtime.backends import Backend
from runtime.imaging.geometry import scale_of, similarity
from runtime.imaging.ink import SIDE, InkImage, make_ink_image, stacked

LOOSE = 0.72  # A seal with a smaller radius on its ink image is sampled again, from closer up.
CLOSE_UP = 1.2  # radii
DOUBTFUL, INKED, INK_MARGIN = 0.04, 64, 0.06  # radii; of 255; and of the ink's length
TEMPLATE_REACH = 1.06  # radii
SHARPEST = 512  # pixels a side
Edges = tuple[int, int, int, int]  # left, top, right and bottom


def pose_of(circle: np.ndarray) -> np.ndarray:
    """From the square just around the seal to the ink image."""
    x, y, radius = circle.tolist()
    return similarity(radius * TEMPLATE_REACH, 0, x, y)


def circle_of(pose: np.ndarray) -> np.ndarray:
    """The inverse of `pose_of`, for a pose that may also turn and tilt."""
    x, y, depth = pose[:, 2].tolist()
    return np.array([x, y, scale_of(pose) / TEMPLATE_REACH], np.float32) / depth


@dataclass(frozen=True)
class Aligned:
    crop: np.ndarray
    ink: InkImage
    circle: np.ndarray  # x, y and radius, on the ink image from -1 to 1
    uncertainty: float  # the locator's expected error, in radii
    ignored: tuple[Edges, ...] = ()  # a template's fields that change, in the crop's pixels
    _sharp: list[InkImage] = field(default_factory=list, init=False, repr=False)  # once it is made

    @property
    def pose(self) -> np.ndarray:
        return pose_of(self.circle)

    @property
    def radius(self) -> float:
        """In pixels of the crop."""
        return float(self.circle[2]) * scale_of(self.ink.to_source)

    @property
    def centre(self) -> list[float]:
        """In pixels of the crop."""
        return list((self.ink.to_source @ [*self.circle[:2], 1])[:2].tolist())

    def window(self, radii: float) -> Edges:
        """The part of the crop within so many radii of the seal's centre."""
        x, y = self.centre
        height, width = self.crop.shape[:2]
        reach = self.radius * radii
        left, top = max(0, min(round(x - reach), width - 4)), max(0, min(round(y - reach), height - 4))
        return (
            left,
            top,
            min(width, max(round(x + reach), left + 4)),
            min(height, max(round(y + reach), top + 4)),
        )

    @property
    def close_up(self) -> Edges:
        # A doubtful circle may cover only the part that printed, so leave room for the rest.
        return self.window(CLOSE_UP + min(0.3, 2 * self.uncertainty))

    def sharp_ink(self) -> tuple[np.ndarray, np.ndarray]:
        """The ink image at up to the crop's own resolution, and the transform to it from the usual one."""
        if not self._sharp:
            left, top, right, bottom = box = self.box_of(np.array([-1, -1, 1, 1]))
            self._sharp.append(_ink_in(self.crop, box, min(max(right - left, bottom - top), SHARPEST)))
        return self._sharp[0].full, np.linalg.solve(self._sharp[0].to_source, self.ink.to_source)

    def box_of(self, box: np.ndarray) -> Edges:
        """The crop's pixels within a box on the ink image."""
        edges = self.ink.to_source[:2] @ [box[0::2], box[1::2], [1, 1]] + 0.5
        across, down = np.rint(edges).astype(int)
        (left, right), (top, bottom) = across.clip(0, self.crop.shape[1]), down.clip(0, len(self.crop))
        return int(left), int(top), int(right), int(bottom)


def align(backend: Backend, crops: Sequence[np.ndarray]) -> list[Aligned]:
    aligned = _locate(backend, crops, [make_ink_image(crop) for crop in crops])
    loose = [place for place, one in enumerate(aligned) if one.circle[2] < LOOSE]
    if loose:
        close_ups = _locate(
            backend, [crops[place] for place in loose], [_close_up(aligned[place]) for place in loose]
        )
        for place, close_up in zip(loose, close_ups, strict=True):
            aligned[place] = close_up
    return aligned


def _locate(backend: Backend, crops: Sequence[np.ndarray], inks: list[InkImage]) -> list[Aligned]:
    (found,) = backend.run("locator", stacked([ink.small for ink in inks]))
    return [
        Aligned(crop, ink, row[:3], float(row[3])) for crop, ink, row in zip(crops, inks, found, strict=True)
    ]


def _inked_part(aligned: Aligned) -> Edges | None:
    """Where a doubtful circle lies on blank paper, the box around all ink is the better guide."""
    x, y, width, height = cv2.boundingRect((aligned.ink.small[..., 0] > INKED).view(np.uint8))
    side, margin = len(aligned.ink.small), 1 + INK_MARGIN * max(width, height)
    if aligned.uncertainty < DOUBTFUL or not 0 < max(width, height) < LOOSE * side:
        return None
    edges = np.array([x - margin, y - margin, x + width + margin, y + height + margin])
    return aligned.box_of(edges * 2 / side - 1)


def _close_up(aligned: Aligned) -> InkImage:
    return _ink_in(aligned.crop, _inked_part(aligned) or aligned.close_up, SIDE)


def _ink_in(crop: np.ndarray, box: Edges, side: int) -> InkImage:
    left, top, right, bottom = box
    ink = make_ink_image(crop[top:bottom, left:right], side)
    return replace(ink, to_source=similarity(1, 0, left, top) @ ink.to_source)
