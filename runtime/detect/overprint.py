"""A coloured stamp with no rim is lost in black print. So where the two meet, the detector also sees the colour alone."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from runtime.detect.boxes import Mark
from runtime.detect.config import DetectionConfig
from runtime.detect.sheets import STRIDE, Sheet, View
from runtime.imaging.jit import kernel

CLIPPED = 0.85  # A box is a part of another if so much of it lies there, and it is no more of that.
GAIN, TINT = 3.5, 6  # A dark ink has little colour, and print has up to so many levels of it.
INKED, LEAST_PIXELS = 50, 8  # the level of a stroke, and how many of its pixels make a cell count


def hidden_marks(
    sheet: Sheet, seen: list[Mark], detect: Callable[[Sheet], list[Mark]], config: DetectionConfig
) -> list[Mark]:
    """The marks of the colour alone. A heading is as bare there as a stamp, so only one that print crosses is sure."""
    view, mixed = sheet.views[0], _mixed_cells(sheet.ink)
    for mark in seen:
        if mark.confidence >= config.distinct:
            mixed[_cells(mark, view)] = False
    if np.count_nonzero(mixed[: -(-view.place[3] // STRIDE)]) < config.overprinted:
        return []
    return [
        mark
        if mark.confidence >= config.certain and mixed[_cells(mark, view)].mean() >= config.crossed
        else replace(mark, confidence=min(mark.confidence, config.likely))
        for mark in detect(Sheet(_colour_alone(sheet.ink), (view,)))
        if mark.confidence >= config.confidence and mixed[_cells(mark, view)].any()
    ]


@kernel
def _colour_alone(ink: np.ndarray) -> np.ndarray:
    """OpenCV would start threads for this."""
    flat, coloured = ink.reshape(-1), np.empty(ink.size, np.uint8)
    for place in range(len(flat) // 2):
        every, black = np.float32(flat[2 * place]), np.float32(flat[2 * place + 1])
        raised = np.float32(GAIN) * (every - black - np.float32(TINT)) + np.float32(0.5)
        colour = np.uint8(min(every, max(np.float32(0), raised)))
        coloured[2 * place], coloured[2 * place + 1] = colour, min(flat[2 * place + 1], colour // 3)
    return coloured.reshape(ink.shape)


def _cells(mark: Mark, view: View) -> tuple[slice, slice]:
    left, top, right, bottom = (view.on_sheet(np.array([mark.box]))[0] // STRIDE).clip(0).astype(int).tolist()
    return slice(top, bottom + 1), slice(left, right + 1)


@kernel
def _mixed_cells(ink: np.ndarray) -> np.ndarray:
    height, width = ink.shape[:2]
    rows, mixed = ink.reshape(height, 2 * width), np.empty((height // STRIDE, width // STRIDE), np.bool_)
    for cell_row in range(len(mixed)):
        coloured, black = np.zeros(width, np.uint8), np.zeros(width, np.uint8)
        for y in range(cell_row * STRIDE, (cell_row + 1) * STRIDE):
            row = rows[y]
            for x in range(width):
                every, other = np.int16(row[2 * x]), np.int16(row[2 * x + 1])
                coloured[x] += (every - other > INKED) & (2 * other < every + INKED)
                black[x] += (other > INKED) & (8 * other > 7 * every)
        for cell in range(mixed.shape[1]):
            span = slice(cell * STRIDE, (cell + 1) * STRIDE)
            mixed[cell_row, cell] = min(coloured[span].sum(), black[span].sum()) >= LEAST_PIXELS
    return mixed


def with_hidden(marks: list[Mark], hidden: list[Mark], config: DetectionConfig) -> list[Mark]:
    """Print pulls a box aside or clips it, so a hidden mark takes the place of such a one."""
    for mark in hidden:
        same = [one for one in marks if one.shares(mark) > 0.5 * min(one.area, mark.area)]
        sure = [one for one in same if one.confidence >= config.confidence]
        # Two seals must never become one box, in which a genuine one could hide its forgery.
        if not sure or (len(sure) == 1 and _is_better_box(mark, sure[0], config)):
            best = max([mark, *same], key=lambda one: one.confidence)
            marks = [one for one in marks if one not in same]
            marks.append(replace(best, box=mark.box, scale=mark.scale))
    return marks


def _is_better_box(hidden: Mark, seen: Mark, config: DetectionConfig) -> bool:
    if seen.confidence >= config.distinct or seen.length < config.large * hidden.length:
        return False
    clipped = CLIPPED * seen.area < seen.shares(hidden) < CLIPPED * hidden.area
    return clipped or seen.confidence < config.certain <= hidden.confidence
