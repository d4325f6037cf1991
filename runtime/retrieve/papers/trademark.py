"""The trademark paper's system: ratios of a mark's segments, and a network with one output per mark."""

from collections.abc import Sequence

import cv2
import numpy as np

from runtime.errors import InputError
from runtime.gallery.store import Features
from runtime.gallery.table import Ranking, Table
from runtime.retrieve.align import Aligned
from runtime.retrieve.model import Model, ranking_of

LARGEST = 120  # pixels, as the paper's scans. Fine marks have more segments at a higher resolution.


def resized(image: np.ndarray, side: int) -> np.ndarray:
    width, height = (max(1, round(length * side / max(image.shape))) for length in image.shape[1::-1])
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def iterative_threshold(gray: np.ndarray) -> int:
    """The level that lies midway between the means of the pixels up to it and above it."""
    counts = (
        np.bincount(gray.ravel(), minlength=256).cumsum(),
        np.bincount(gray.ravel(), gray.ravel(), 256).cumsum(),
    )
    (*_, pixels), (*_, total) = counts
    level, tried = int(total / pixels), set()
    while level not in tried and 0 < counts[0][level] < pixels:
        tried.add(level)
        dark, dark_total = counts[0][level], counts[1][level]
        level = int((dark_total / dark + (total - dark_total) / (pixels - dark)) / 2)
    return level


def feature_vector(crop: np.ndarray) -> np.ndarray:
    """The paper's nine features. The first seven do not depend on how much of the image the mark fills.

    With one segment, feature 3 would divide by zero. It is then 2, a step above its 1 for two
    segments. Segments that a mark lacks have no area.
    """
    gray = crop if crop.ndim == 2 else cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)
    ink = (gray <= iterative_threshold(gray)).astype(np.uint8)
    areas = np.sort(cv2.connectedComponentsWithStats(ink)[2][1:, cv2.CC_STAT_AREA])[::-1].astype(float)
    count, total = len(areas), areas.sum()
    largest, background = np.append(areas, [0, 0])[:3], gray.size - total
    return np.array(
        [
            np.linalg.norm(areas) / total,
            np.linalg.norm(largest) / total,
            1 / (count - 1) if count > 1 else 2,
            (total + count) / largest[0],
            *(largest / total),
            background / total,
            (background - total) / gray.size,
        ],
        np.float32,
    )


class TrademarkModel(Model):
    detail = np.dtype((np.uint8, (1,)))  # What it knows of a mark is in its network, under the mark's name.

    def admit(self, name: str) -> None:
        if name not in self.bundle.settings["marks"]:
            raise InputError(f"this model has one output per mark, and was not trained on {name!r}")

    def describe(self, templates: Sequence[Aligned]) -> list[Features]:
        return [Features(summary.tobytes(), b"\0", b"") for summary in self.summaries(templates)]

    def rank(
        self, queries: Sequence[Aligned], circles: Sequence[np.ndarray], table: Table, count: int
    ) -> Ranking:
        (length,) = self.bundle.networks["classifier"].inputs[0].shape
        crops = [resized(one.crop, LARGEST) if max(one.crop.shape) > LARGEST else one.crop for one in queries]
        (outputs,) = self.backend.run(
            "classifier", np.array([feature_vector(crop)[:length] for crop in crops])
        )
        places = {mark: place for place, mark in enumerate(self.bundle.settings["marks"])}
        # A name that another model enrolled takes the zero at the end.
        columns = [places.get(entry.name, -1) if entry else -1 for entry in table.entries]
        return ranking_of(np.pad(outputs, ((0, 0), (0, 1)))[:, columns], table, count)
