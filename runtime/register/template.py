"""An aligned template: the ink in the square around an enrolled seal, as it is cached and as it is used."""

import struct
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from runtime.imaging.geometry import scale_of, similarity, unit_to_pixels
from runtime.imaging.ink import dark, spread_of
from runtime.imaging.jit import kernel
from runtime.imaging.shrink import halve
from runtime.imaging.warp import view
from runtime.register import hog
from runtime.register.cells import Cells, cells_of, inked_cells
from runtime.register.small_print import tile_centres
from runtime.retrieve.align import Aligned

WIDE = similarity(
    1.7
)  # From the wide view, which has room for a word beside the seal, to the aligned template.
TO_WIDE = np.linalg.inv(WIDE)
STRAY_PIXELS = 14  # of half-size ink: less is no character
ONE_LINE = 3  # the most spread across it, in those pixels
# The side, the numbers of ignored fields and of tiles of small print, and the circle in the crop's pixels.
_HEADER = struct.Struct("<IHH3d")


@kernel
def _die_ink_outside(small: np.ndarray, to_square: np.ndarray) -> int:
    """How many pixels outside the square have ink that could be the die's."""
    inside = coloured = outside = coloured_outside = 0
    (a, b, c), (d, e, f) = to_square[0], to_square[1]
    step = 2 / len(small)
    for y in range(0, len(small), 2):
        row, v = small[y], y * step - 1
        for x in range(len(small)):
            if row[x, 0] > 110:
                u, own = x * step - 1, row[x, 0] > row[x, 1] + 25
                if max(abs(a * u + b * v + c), abs(d * u + e * v + f)) > 1:
                    outside, coloured_outside = outside + 1, coloured_outside + own
                else:
                    inside, coloured = inside + 1, coloured + own
    return 2 * (coloured_outside if 2 * coloured > inside else outside)


def reaches_outside(small: np.ndarray, transform: np.ndarray) -> bool:
    """Whether the die may go on beyond the square that `transform` leads to."""
    return _die_ink_outside(small, cv2.invertAffineTransform(transform[:2])) >= STRAY_PIXELS


def pack(seal: Aligned, side: int) -> bytes:
    """The wide view is kept only if it shows more."""
    corners = [[(x0, y0, 1), (x1, y0, 1), (x1, y1, 1), (x0, y1, 1)] for x0, y0, x1, y1 in seal.ignored]
    fields = np.reshape(corners, (-1, 4, 3)) @ np.linalg.inv(seal.ink.to_source @ seal.pose).T
    views = [view(seal.ink.full, seal.pose, side)]
    if wide := reaches_outside(seal.ink.small, seal.pose):
        views.append(view(seal.ink.small, seal.pose @ WIDE, side))
    centres = tile_centres(seal, side, wide)
    arrays = fields, centres, *views
    header = _HEADER.pack(side, len(fields), len(centres), *seal.centre, seal.radius)
    return b"".join([header, *(one.tobytes() for one in arrays)])


@kernel
def _prepared(
    ink: np.ndarray, layout: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[np.ndarray, ...]]:
    half = dark(halve(ink))
    return dark(ink), half, hog.histograms(half, layout), inked_cells(half)


class Template:
    def __init__(self, packed: bytes, enrolled: Callable[[], Aligned | None] = lambda: None) -> None:
        """`enrolled` reads the crop that it was made from."""
        self._read = enrolled
        self._enrolled: Aligned | None = None
        side, fields, tiles, *self._circle = _HEADER.unpack_from(packed)
        numbers = np.frombuffer(packed, np.float64, 12 * fields + 2 * tiles, _HEADER.size)
        self._fields, self.small_print = (
            numbers[: 12 * fields].reshape(-1, 4, 3),
            numbers[12 * fields :].reshape(-1, 2),
        )
        views = np.frombuffer(bytearray(packed), np.uint8, offset=_HEADER.size + numbers.nbytes)
        ink, *self._wide = views.reshape(-1, side, side, 2)
        self.ink = self.without_fields(ink)
        self.full, self.half, self.histograms, cells = _prepared(self.ink, hog.layout_of(side // 2))
        self.coarse_cells = Cells(*cells)

    @classmethod
    def of(cls, ink: np.ndarray) -> "Template":
        """From ink that is aligned already."""
        return cls(_HEADER.pack(len(ink), 0, 0, 0, 0, 0) + ink.tobytes())

    @cached_property
    def fine_cells(self) -> Cells:
        return cells_of(self.full)

    @property
    def enrolled(self) -> Aligned | None:
        """None if it has no crop, or that has just been removed."""
        if not self._enrolled and (seal := self._read()):
            # Another CPU or device finds a slightly different circle than the one that this was cut around.
            (x, y, radius), to_source = self._circle, seal.ink.to_source
            circle = *np.linalg.solve(to_source, [x, y, 1])[:2], radius / scale_of(to_source)
            self._enrolled = replace(seal, circle=np.array(circle, np.float32))
        return self._enrolled

    @property
    def line(self) -> np.ndarray | None:
        """Its direction, if it is one line of text. The weight of ink moves such a die's height more than a tilt does."""
        breadth, _, direction = spread_of(self.half)
        return direction if breadth < ONE_LINE else None

    @property
    def reaches_outside(self) -> bool:
        return bool(self._wide)

    @property
    def has_fields(self) -> bool:
        return bool(len(self._fields))

    def wide(self) -> np.ndarray:
        ink = self._wide[0].copy() if self._wide else view(halve(self.ink), WIDE, len(self.ink))
        return self.without_fields(ink, TO_WIDE)

    def without_fields(self, ink: np.ndarray, to_ink: np.ndarray | None = None) -> np.ndarray:
        """Clear the ignored fields of `ink`, which is in this template's pose unless `to_ink` leads there."""
        for corners in self._fields:
            points = (corners if to_ink is None else corners @ to_ink.T) @ unit_to_pixels(len(ink)).T
            cv2.fillConvexPoly(ink, np.rint(points[:, :2] / points[:, 2:]).astype(np.int32), (0, 0))
        return ink
