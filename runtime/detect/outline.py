"""Whether the locator's circle shows that an image is the close-up of one seal."""

import cv2
import numpy as np

from runtime.detect.config import DetectionConfig
from runtime.imaging.ink import make_ink_image
from runtime.imaging.jit import kernel
from runtime.retrieve.align import TEMPLATE_REACH, Aligned

FAINTEST = 64  # of 255; paler ink is the paper's own grain
SPECK = 4  # pixels


def fills(aligned: Aligned, most_uncertainty: float, config: DetectionConfig) -> bool:
    longer = max(aligned.crop.shape[:2])
    return aligned.uncertainty <= most_uncertainty and 2 * aligned.radius >= config.outline_fill * longer


def is_sure_close_up(aligned: Aligned, config: DetectionConfig) -> bool:
    """One sure outline accounts for its ink, so it cannot hold a second seal."""
    shorter, longer = sorted(aligned.crop.shape[:2])
    if shorter < config.least_seal or longer < 2 * config.least_seal:
        return accounts_for_ink(aligned, config.good_outline, config)
    return longer <= config.rim_shape * shorter and accounts_for_ink(aligned, config.rim, config)


def accounts_for_ink(aligned: Aligned, most_uncertainty: float, config: DetectionConfig) -> bool:
    if not fills(aligned, most_uncertainty, config):
        return False
    stray_ink, stray_colour = _stray(aligned.ink.small, aligned.circle)
    return stray_ink <= config.stray_ink and stray_colour <= config.stray_colour


def has_large_lettering(aligned: Aligned, config: DetectionConfig) -> bool:
    """A few lines of text can pass for print, but no page has letters so large for its size."""
    if aligned.uncertainty > config.likely_outline:
        return False
    ink = make_ink_image(aligned.crop).full[..., 0]  # The aligned ink may be a close-up.
    blots = cv2.connectedComponentsWithStats((ink > FAINTEST).view(np.uint8))[2][1:]
    widths = blots[blots[:, cv2.CC_STAT_AREA] >= SPECK, cv2.CC_STAT_WIDTH : cv2.CC_STAT_AREA].min(axis=1)
    return len(widths) > 0 and bool(np.median(widths) >= config.large_letter)


@kernel
def _stray(ink: np.ndarray, circle: np.ndarray) -> tuple[float, float]:
    """All ink outside the circle, and that of the die's colour, as shares of all ink."""
    half = len(ink) / 2
    x, y, radius = (circle[0] + 1) * half, (circle[1] + 1) * half, circle[2] * half * TEMPLATE_REACH
    total = outside = coloured = np.int32(0)
    for row in range(0, len(ink), 2):
        reach = np.sqrt(max(0.0, radius**2 - (row + 0.5 - y) ** 2))
        for column in range(len(ink)):
            every, other = np.int32(ink[row, column, 0]), np.int32(ink[row, column, 1])
            is_outside = abs(column + 0.5 - x) >= reach
            total += every * (every > FAINTEST)
            outside += every * (every > FAINTEST) * is_outside
            coloured += (every - other) * (every - other > FAINTEST) * is_outside
    return outside / (total + 1), coloured / (total + 1)
