"""Resize without aliasing, on the calling thread.

OpenCV's area filter is slower, and spreads a large image over every core of the host.
"""

import cv2
import numpy as np

from runtime.imaging.jit import kernel, prefetch


@kernel
def halve(ink: np.ndarray) -> np.ndarray:
    """A square of two channels at half its size."""
    side = len(ink) // 2
    small, rows = np.empty((side, 2 * side), np.uint8), ink.reshape(len(ink), -1)
    for y in range(side):
        upper, lower, target = rows[2 * y], rows[2 * y + 1], small[y]
        for x in range(side):
            target[2 * x] = (upper[4 * x] + upper[4 * x + 2] + lower[4 * x] + lower[4 * x + 2] + 2) >> 2
            target[2 * x + 1] = (
                upper[4 * x + 1] + upper[4 * x + 3] + lower[4 * x + 1] + lower[4 * x + 3] + 2
            ) >> 2
    return small.reshape(side, side, 2)


def shrink(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Height x width x channels. A crop of a page, or a frame with padded rows, is not copied."""
    image = image.reshape(*image.shape[:2], -1)
    rows, columns, channels = image.shape
    if (columns, rows) == (width, height):
        return image.copy()
    if columns < 1.4 * width and width * height <= 1 << 16:  # Small enough for one OpenCV thread.
        return cv2.resize(image, (width, height)).reshape(height, width, channels)
    if image.strides[0] <= 0 or not image[0].flags.c_contiguous:
        image = np.ascontiguousarray(image)
    length = (rows - 1) * image.strides[0] + columns * channels
    flat = np.lib.stride_tricks.as_strided(image, (length,), (1,), writeable=False)
    return _average(flat, image.strides[0], rows, columns, channels, width, height)


@kernel
def _average(
    flat: np.ndarray, stride: int, rows: int, columns: int, channels: int, width: int, height: int
) -> np.ndarray:
    """Down the image an exact area average; across it a box as wide as a pixel, interpolated."""
    down, across = rows / height, columns / width
    taps = max(1, min(columns, round(across), 256))
    starts = np.empty(width * channels, np.uint32)
    parts = np.empty(width * channels, np.float32)
    for x in range(width):
        at = min(max((x + 0.5) * across - taps / 2, 0.0), columns - taps)
        for channel in range(channels):
            starts[x * channels + channel] = int(at) * channels + channel
            parts[x * channels + channel] = at % 1
    result = np.empty((height, width * channels), np.uint8)
    line = np.zeros((columns + 1) * channels, np.uint16)
    boxed = np.empty((columns - taps + 2) * channels, np.uint16)
    parts_per_row = 256 // taps  # so that every sum fits 16 bits, for twice the lanes of floats
    scale = np.float32(1 / (parts_per_row * taps))
    for y in range(height):
        given = 0
        for row in range(int(y * down), min(rows, int((y + 1) * down) + 1)):
            due = round(parts_per_row * min(1.0, (row + 1) / down - y))
            _accumulate(line[: columns * channels], flat[row * stride :], np.uint16(due - given), given > 0)
            given = due
        for tap in range(taps):
            _accumulate(boxed, line[tap * channels :], np.uint16(1), tap > 0)
        target, following = result[y], boxed[channels:]
        ahead, pace = (int((y + 1) * down) + 1) * stride, int(down * stride / len(target)) + 1
        for place in range(len(target)):
            prefetch(flat, ahead + place * pace)  # A page is not in the cache: its next rows come meanwhile.
            first, second = np.float32(boxed[starts[place]]), np.float32(following[starts[place]])
            target[place] = np.int32((first + (second - first) * parts[place]) * scale + np.float32(0.5))
    return result.reshape(height, width, channels)


@kernel
def _accumulate(total: np.ndarray, values: np.ndarray, weight: np.uint16, keep: bool) -> None:
    if keep:
        for place in range(len(total)):
            total[place] += weight * values[place]
    else:
        for place in range(len(total)):
            total[place] = weight * values[place]
