"""Pixels that a caller already holds: OpenCV arrays and a scanner's raw frames."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from runtime.errors import InputError
from runtime.io.page import Page, check_size, scanner_dpi, strips, with_square_pixels

LARGEST_CROP = 3 << 20  # bytes
FRAME_BITS = {"gray": 8, "rgb": 24, "bgr": 24, "bgra": 32, "black1": 1, "white1": 1}


@dataclass(frozen=True)
class Frame:
    """A scanner's raw pixels. `stride` is bytes per row.

    The fourth byte of "bgra" is ignored. In "black1" a set bit is black, in "white1" it is white, and in both
    a byte's top bit is its leftmost pixel.
    """

    data: bytes | bytearray | memoryview | np.ndarray
    width: int
    height: int
    format: Literal["gray", "rgb", "bgr", "bgra", "black1", "white1"] = "gray"
    stride: int | None = None
    dpi: float | None = None
    dpi_down: float | None = None  # where it differs from `dpi`, which is then the resolution across
    bottom_up: bool = False


def frame_page(frame: Frame) -> Page:
    if frame.format not in FRAME_BITS:
        raise InputError(f"a frame's format is one of {', '.join(FRAME_BITS)}, not {frame.format!r}")
    check_size(frame.width, frame.height)
    bits = FRAME_BITS[frame.format]
    row_bytes = -(-frame.width * bits // 8)
    stride = frame.stride or row_bytes
    if stride < row_bytes:
        raise InputError(f"a stride of {stride} bytes is shorter than a row of {frame.width} pixels")
    try:
        pixels = np.ndarray((frame.height, row_bytes), np.uint8, frame.data, strides=(stride, 1))
    except (TypeError, ValueError, BufferError) as error:
        raise InputError(f"the buffer does not hold the frame: {error}") from error
    if bits == 1:
        pixels = np.unpackbits(~pixels if frame.format == "black1" else pixels, axis=1, count=frame.width)
        pixels *= 255
    elif bits > 8:
        pixels = pixels.reshape(frame.height, frame.width, -1)
    if frame.format == "bgra":
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR)
    if frame.bottom_up:
        pixels = cv2.flip(pixels, 0)
    across, down = frame.dpi or 0, frame.dpi_down or frame.dpi or 0
    return Page(
        1, with_square_pixels(pixels, across, down), scanner_dpi(max(across, down)), frame.format == "rgb"
    )


def array_page(pixels: np.ndarray) -> Page:
    """An OpenCV array as gray or BGR bytes, on white where it was transparent."""
    if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"an image array is gray, BGR or BGRA, but this one's shape is {pixels.shape}")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"an image array holds uint8 or uint16, not {pixels.dtype}")
    height, width = pixels.shape[:2]
    check_size(width, height)
    if pixels.dtype == np.uint16:
        spare_bits = max(0, int(pixels.max()).bit_length() - 8)
        pixels = np.right_shift(pixels, spare_bits, np.empty(pixels.shape, np.uint8), casting="unsafe")
    if pixels.shape[2:] == (4,):
        opaque = np.empty((height, width, 3), np.uint8)
        for rows in strips(width, height):
            opaque[rows] = on_white(pixels[rows])
        pixels = opaque
    if pixels.ndim == 3 and (pixels.shape[2] == 1 or _is_gray_crop(pixels)):
        pixels = np.ascontiguousarray(pixels[..., 0])
    return Page(1, pixels)


def _is_gray_crop(pixels: np.ndarray) -> bool:
    """`cv2.imread` gives a gray scan three equal colours, which triples the work. A page is not worth the check."""
    middle = pixels[len(pixels) // 2]
    if pixels.size > LARGEST_CROP or (middle[:, 0] != middle[:, 2]).any():
        return False
    blue, green, red = cv2.split(pixels)
    return np.array_equal(blue, green) and np.array_equal(blue, red)


def on_white(pixels: np.ndarray) -> np.ndarray:
    """Three colours and their opacity to three colours."""
    *colours, opacity = cv2.split(pixels)
    return cv2.merge(
        [np.invert(cv2.multiply(np.invert(colour), opacity, scale=1 / 255)) for colour in colours]
    )
