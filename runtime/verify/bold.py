"""A pair of bold marks at half size. The verifier knows strokes, and takes a solid shape's other outline for wear."""

import numpy as np

from runtime.imaging.shrink import halve
from runtime.register.template import Template
from runtime.verify.patches import stroke_width


def breadth(template: Template) -> float:
    """Of its strokes, in pixels."""
    return 2 * stroke_width(template.half, 0, 0, len(template.half) - 1)


def reduced(ink: np.ndarray) -> np.ndarray:
    border = len(ink) // 4
    return np.pad(halve(ink), ((border, border), (border, border), (0, 0)))


def restored(cells: np.ndarray) -> np.ndarray:
    """A map of reduced inks, over the whole template."""
    border = len(cells) // 4
    return cells[border:-border, border:-border].repeat(2, 0).repeat(2, 1)
