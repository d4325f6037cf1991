"""From the maps that are drawn on a die to labels for each cell of a view."""

import cv2
import numpy as np

from runtime.imaging.geometry import pixels_to_unit, unit_to_pixels
from train.generator.artwork import DIE_SIDE

MOST_CHANGES = 8


def on_window(label: np.ndarray, to_die: np.ndarray, side: int) -> np.ndarray:
    """A map that is drawn on the die, as a window shows it."""
    to_label = unit_to_pixels(len(label)) @ pixels_to_unit(DIE_SIDE) @ to_die @ pixels_to_unit(side)
    return cv2.warpAffine(label, to_label[:2], (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def per_cell(label: np.ndarray, cells: int) -> np.ndarray:
    return cv2.resize(label, (cells, cells), interpolation=cv2.INTER_AREA) * np.float32(1 / 255)


def visible_changes(
    strength: np.ndarray, clear: np.ndarray, touched: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A number for each change of which half or more shows, and its plainest cells. All maps are per cell."""
    count, labels = cv2.connectedComponents(touched.astype(np.uint8), connectivity=4)
    places, showing = np.asarray(labels, np.int32), strength * clear
    whole, shown = (np.bincount(places.ravel(), weights.ravel(), count) for weights in (strength, showing))
    visible = (shown >= 0.5 * whole) & (shown > 0.04) & (np.arange(count) > 0)
    changes = np.minimum(visible.cumsum() * visible, MOST_CHANGES)[places]
    return changes, (changes > 0) & (showing > 0.02) & (showing > 0.4 * cv2.dilate(showing, np.ones((3, 3))))


def clearness(clear: np.ndarray) -> np.ndarray:
    """From how well a stroke would print, to how far its absence or shape can be trusted."""
    return np.asarray(np.clip((clear - 0.2) / 0.5, 0, 1))
