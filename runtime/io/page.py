"""A decoded page, and the limits on what is decoded."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from runtime.errors import InputError

MAX_PIXELS = 85_000_000  # A3 at 600 dpi has 70 million.
MAX_SIDE = 32_000
MIN_SIDE = 8
MAX_PAGES = 10_000
MAX_BYTES = 2 << 30
STRIP_PIXELS = 1 << 18
DRAFT = 2  # pixels of a page to one of its draft


class Original(NamedTuple):
    size: tuple[int, int]  # width and height
    decode: Callable[[], np.ndarray]


@dataclass(frozen=True)
class Page:
    number: int
    pixels: np.ndarray  # uint8, gray or colour
    dpi: float | None = None
    rgb: bool = False  # Only what is stored or shown depends on the order of the colours.
    original: Original | None = None  # if this is only a draft

    @property
    def box(self) -> tuple[int, int, int, int]:
        return 0, 0, self.pixels.shape[1], self.pixels.shape[0]

    def cut(self, box: tuple[int, int, int, int]) -> np.ndarray:
        """A part of the page, in gray or BGR."""
        left, top, right, bottom = box
        part = self.pixels[top:bottom, left:right]
        return cv2.merge(cv2.split(part)[::-1]) if self.rgb else part  # cvtColor would start threads.


def check_size(width: int, height: int) -> None:
    if min(width, height) < MIN_SIDE:
        raise InputError(f"{width} x {height} pixels is too small to hold a seal")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise InputError(
            f"{width} x {height} pixels is past the limit of {MAX_PIXELS // 10**6} million, or {MAX_SIDE:,} a side"
        )


def check_page_count(count: int) -> None:
    if count > MAX_PAGES:
        raise InputError(f"the file has more than {MAX_PAGES:,} pages")


def strips(width: int, height: int) -> list[slice]:
    """Runs of rows. Converting one at a time needs no second copy of a large image."""
    rows = max(1, STRIP_PIXELS // width)
    return [slice(top, min(top + rows, height)) for top in range(0, height, rows)]


def with_square_pixels(pixels: np.ndarray, across: float, down: float) -> np.ndarray:
    """A fax's oblong pixels, stretched to the finer of its two resolutions."""
    coarse, fine = sorted((across, down))
    if not 0 < 1.02 * coarse < fine < 5 * coarse:
        return pixels
    size = round(pixels.shape[1] * fine / across), round(pixels.shape[0] * fine / down)
    check_size(*size)
    return cv2.resize(pixels, size)


def scanner_dpi(stated: float | None) -> float | None:
    """The resolution if scanners use it. Editors and screenshots write 72, 96, 144 and the like."""
    if not stated or not 99 < stated < 10_000:
        return None
    return stated if round(stated) % 50 == 0 or round(stated) in (204, 240, 360) else None
