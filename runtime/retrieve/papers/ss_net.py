"""The seal paper's system: its rotation correction (Algorithm 1), its SS-Net, and its search (Algorithm 2)."""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from runtime.gallery.store import Features
from runtime.gallery.table import Ranking, Table
from runtime.imaging.geometry import pixels_to_unit, similarity
from runtime.imaging.jit import kernel
from runtime.imaging.shrink import shrink
from runtime.retrieve.align import Aligned
from runtime.retrieve.model import Model, ranking_of

SIDE = 105
FEATURES = 4096
BINS = 60


@kernel
def main_direction(gray: np.ndarray) -> float:
    """Degrees, counter-clockwise, of the fullest bin of one histogram of gradients over the whole image."""
    histogram = np.zeros(BINS)
    for y in range(1, gray.shape[0] - 1):
        for x in range(1, gray.shape[1] - 1):
            across = np.float64(gray[y, x + 1]) - np.float64(gray[y, x - 1])
            up = np.float64(gray[y - 1, x]) - np.float64(gray[y + 1, x])
            histogram[round(math.atan2(up, across) * (BINS / 2 / math.pi)) % BINS] += math.hypot(across, up)
    return int(np.argmax(histogram)) * (360 / BINS)


def network_input(crop: np.ndarray, correct_rotation: bool) -> np.ndarray:
    """Gray, on a white square, and turned so that its main gradient direction is zero."""
    gray = crop if crop.ndim == 2 else cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)
    height, width = (max(3, round(length * 2 * SIDE / max(gray.shape))) for length in gray.shape)
    gray = shrink(gray, width, height)[..., 0]
    degrees = main_direction(cv2.GaussianBlur(gray, (5, 5), 0)) if correct_rotation else 0
    to_gray = similarity(SIDE, degrees, (width - 1) / 2, (height - 1) / 2) @ pixels_to_unit(2 * SIDE)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    square = cv2.warpAffine(gray, to_gray[:2], (2 * SIDE, 2 * SIDE), flags=flags, borderValue=255)
    return cv2.resize(square, (SIDE, SIDE))


class SsNetModel(Model):
    detail = np.dtype((np.float32, (FEATURES,)))

    @cached_property
    def _head(self) -> np.ndarray:
        return np.array(self.bundle.settings["head"], np.float32)

    def _images(self, crops: Sequence[Aligned]) -> np.ndarray:
        return np.array(
            [network_input(one.crop, self.bundle.settings["rotation_correction"]) for one in crops]
        )

    def describe(self, templates: Sequence[Aligned]) -> list[Features]:
        (features,) = self.backend.run("ss_net", self._images(templates))
        pairs = zip(self.summaries(templates), features, strict=True)
        return [Features(summary.tobytes(), detail.tobytes(), b"") for summary, detail in pairs]

    def rank(
        self, queries: Sequence[Aligned], circles: Sequence[np.ndarray], table: Table, count: int
    ) -> Ranking:
        (features,) = self.backend.run("ss_net", self._images(queries))
        return ranking_of(self.backend.weighted_l1(features, self._head, table), table, count)
