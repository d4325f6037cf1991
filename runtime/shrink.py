"""Resize without aliasing, on the calling thread.

OpenCV's area filter is slower, and spreads a large image over every core of the host.
"""

import cv2
import numpy as np

from runtime.jit import kernel


def halve(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_LINEAR)


def shrink(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Height x width x channels. A crop of a page, or a frame with padded rows, is not copied."""
    image = image.reshape(*image.shape[:2], -1)
    rows, columns, channels = image.shape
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
    down, across = rows / height, columns / width
    taps = max(1, min(columns, round(across)))
    starts = np.empty(width * channels, np.uint32)
    parts = np.empty(width * channels, np.float32)
    for x in range(width):
        at = min(max((x + 0.5) * across - taps / 2, 0.0), columns - taps)
        for channel in range(channels):
            starts[x * channels + channel], parts[x * channels + channel] = (
                int(at) * channels + channel,
                at % 1,
            )
    result = np.empty((height, width * channels), np.uint8)
    line = np.zeros((columns + 1) * channels, np.float32)
    boxed = np.empty((columns - taps + 2) * channels, np.float32)
    following = boxed[channels:]
    for y in range(height):
        line[:] = 0
        for row in range(int(y * down), min(rows, int((y + 1) * down) + 1)):
            weight = np.float32((min(row + 1, (y + 1) * down) - max(row, y * down)) / (down * taps))
            source = flat[row * stride :]
            for place in range(columns * channels):
                line[place] += weight * source[place]
        boxed[:] = 0.5
        for tap in range(taps):
            shifted = line[tap * channels :]
            for place in range(len(boxed)):
                boxed[place] += shifted[place]
        target = result[y]
        for place in range(len(target)):
            start = starts[place]
            target[place] = np.int32(boxed[start] + (following[start] - boxed[start]) * parts[place])
    return result.reshape(height, width, channels)
