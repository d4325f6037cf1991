"""Bilinear views of two-channel ink, for which OpenCV has no fast path.

One 32-bit load fetches both channels of two neighbours. Those loads have a loop of their own, so
that the arithmetic before and after them vectorizes.
"""

from typing import Any

import numpy as np
from numba import types

from runtime.imaging.jit import instruction, kernel


@instruction
def _four_bytes(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        word = context.get_value_type(types.uint32).as_pointer()
        return builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), word), align=1)

    return types.uint32(array, types.uint64), generate


@kernel
def _blend(upper: np.uint32, lower: np.uint32, across: np.float32, down: np.float32) -> np.int32:
    """Of the channel in the lowest byte."""
    a, b = np.float32(np.uint8(upper)), np.float32(np.uint8(upper >> 16))
    c, d = np.float32(np.uint8(lower)), np.float32(np.uint8(lower >> 16))
    top, bottom = a + (b - a) * across, c + (d - c) * across
    return np.int32(top + (bottom - top) * down + np.float32(0.5))


@kernel
def _trace(
    to_ink: np.ndarray,
    y: int,
    height: int,
    width: int,
    places: np.ndarray,
    acrosses: np.ndarray,
    downs: np.ndarray,
) -> None:
    """For each pixel of a row, the pixel of the ink above and left of it (or -1), and how far on it lies."""
    a, d, g, zero = (
        np.float32(to_ink[0, 0]),
        np.float32(to_ink[1, 0]),
        np.float32(to_ink[2, 0]),
        np.float32(0),
    )
    u = np.float32(to_ink[0, 1] * y + to_ink[0, 2])
    v = np.float32(to_ink[1, 1] * y + to_ink[1, 2])
    w = np.float32(to_ink[2, 1] * y + to_ink[2, 2])
    right, bottom, stride = np.float32(width - 1), np.float32(height - 1), np.float32(width)
    for x in range(len(places)):
        column = np.float32(x)
        depth = np.float32(1) / (g * column + w)
        across, down = (a * column + u) * depth, (d * column + v) * depth
        inside = (across >= zero) & (across < right) & (down >= zero) & (down < bottom)
        left, top = np.floor(across), np.floor(down)
        places[x] = np.int32(top * stride + left if inside else np.float32(-1))
        acrosses[x], downs[x] = across - left, down - top


@kernel
def load_neighbours(
    flat: np.ndarray, width: int, places: np.ndarray, uppers: np.ndarray, lowers: np.ndarray
) -> None:
    end = np.uint32(len(flat) // 2 - width - 1)
    for x in range(len(places)):
        place = np.uint32(places[x])
        inside = place < end  # checked on integers, which no rounding or NaN can slip past
        offset, kept = np.uint64(2 * place * inside), np.uint32(0xFFFFFFFF * inside)
        uppers[x], lowers[x] = (
            _four_bytes(flat, offset) & kept,
            _four_bytes(flat, offset + np.uint64(2 * width)) & kept,
        )


@kernel
def blend_row(
    row: np.ndarray, uppers: np.ndarray, lowers: np.ndarray, acrosses: np.ndarray, downs: np.ndarray
) -> None:
    if len(row) == len(uppers):
        for x in range(len(uppers)):
            row[x] = _blend(uppers[x], lowers[x], acrosses[x], downs[x])
        return
    for x in range(len(uppers)):
        upper, lower, across, down = uppers[x], lowers[x], acrosses[x], downs[x]
        row[2 * x] = _blend(upper, lower, across, down)
        row[2 * x + 1] = _blend(np.uint32(upper >> 8), np.uint32(lower >> 8), across, down)


@kernel
def warp(ink: np.ndarray, to_ink: np.ndarray, side: int, channels: int) -> np.ndarray:
    """A square whose pixel p shows the first `channels` of `ink` at `to_ink @ p`, and zero outside it."""
    height, width = ink.shape[:2]
    flat, seen = ink.reshape(-1), np.empty((side, side * channels), np.uint8)
    places, uppers, lowers = np.empty(side, np.int32), np.empty(side, np.uint32), np.empty(side, np.uint32)
    acrosses, downs = np.empty(side, np.float32), np.empty(side, np.float32)
    for y in range(side):
        _trace(to_ink, y, height, width, places, acrosses, downs)
        load_neighbours(flat, width, places, uppers, lowers)
        blend_row(seen[y], uppers, lowers, acrosses, downs)
    return seen


@kernel
def in_pixels(transform: np.ndarray, side: int, ink_side: int) -> np.ndarray:
    """A transform between squares from -1 to 1, as one from a view's pixels to those of the ink."""
    pixels = np.empty((3, 3))
    for row in range(3):
        x, y, one = transform[row]
        pixels[row] = x * 2 / side, y * 2 / side, one + (x + y) * (1 / side - 1)
    for row in range(2):
        for column in range(3):
            pixels[row, column] = (pixels[row, column] * ink_side + pixels[2, column] * (ink_side - 1)) / 2
    return pixels


@kernel
def view(ink: np.ndarray, transform: np.ndarray, side: int) -> np.ndarray:
    """The part of a square of ink that `transform` leads to, as side x side x 2."""
    return warp(ink, in_pixels(transform, side, len(ink)), side, 2).reshape(side, side, 2)


@kernel
def dark_view(ink: np.ndarray, transform: np.ndarray, side: int) -> np.ndarray:
    """The same for channel 0 alone, which shows all ink."""
    return warp(ink, in_pixels(transform, side, len(ink)), side, 1)
