"""The detector's cells, each of which votes for a box, to marks on the image."""

from dataclasses import dataclass

import numpy as np

from runtime.detect.config import DetectionConfig
from runtime.detect.sheets import STRIDE, Sheet
from runtime.imaging.jit import kernel
from runtime.results import Box

SMALLEST = 4  # pixels of the image


@dataclass(frozen=True)
class Mark:
    """A stamp or a printed mark."""

    box: Box
    confidence: float  # that it is either
    printed: float  # the logit that it is a printed one
    scale: float  # of the view on which it was seen

    @property
    def area(self) -> int:
        left, top, right, bottom = self.box
        return (right - left) * (bottom - top)

    @property
    def length(self) -> int:
        left, top, right, bottom = self.box
        return max(right - left, bottom - top)

    def shares(self, other: "Mark") -> int:
        """The area of both."""
        (left, top, right, bottom), (x0, y0, x1, y1) = self.box, other.box
        return max(0, min(right, x1) - max(left, x0)) * max(0, min(bottom, y1) - max(top, y0))


def marks_on(
    sheet: Sheet, maps: np.ndarray, shape: tuple[int, ...], least: float, config: DetectionConfig
) -> list[Mark]:
    """From the detector's maps of one sheet, for an image of `shape`."""
    marks, (height, width) = [], shape[:2]
    for view in sheet.views:
        _, top, _, bottom = view.place
        votes = merge_votes(np.ascontiguousarray(maps[:, top // STRIDE : -(-bottom // STRIDE)]), least)
        if not len(votes):
            continue
        boxes = view.on_image(votes).round().clip(0, (width, height) * 2).astype(int).tolist()
        for (x0, y0, x1, y1), (confidence, printed) in zip(boxes, votes[:, 4:].tolist(), strict=True):
            # What is small on the thumbnail, the overview shows better.
            smallest = config.least_on_thumbnail / view.scale if view.is_thumbnail else 0
            if min(x1 - x0, y1 - y0) >= SMALLEST and max(x1 - x0, y1 - y0) >= smallest:
                doubted = confidence ** (config.thumbnail_doubt if view.is_thumbnail else 1)
                if view.is_zoom and confidence < config.certain:
                    doubted = min(confidence, config.likely)
                marks.append(Mark((x0, y0, x1, y1), doubted, printed, view.scale))
    return marks


@kernel
def merge_votes(maps: np.ndarray, least: float) -> np.ndarray:
    """Rows of a box, its confidence and any further maps, best first. Cells that saw the same seal are averaged."""
    cells = maps.reshape(len(maps), -1)
    confidences, lefts, tops, rights, bottoms = cells[:5]
    open_votes, areas = confidences.copy(), (rights - lefts) * (bottoms - tops)
    found = np.zeros((len(areas), len(maps)))
    for count in range(len(found)):
        best, total = np.argmax(open_votes), 0.0
        if open_votes[best] < least:
            return found[:count]
        for cell in range(len(areas)):
            if open_votes[cell] <= least / 2:
                continue
            across = min(rights[cell], rights[best]) - max(lefts[cell], lefts[best])
            down = min(bottoms[cell], bottoms[best]) - max(tops[cell], tops[best])
            shared = max(0.0, across) * max(0.0, down)
            same = shared >= 0.5 * (areas[cell] + areas[best] - shared)
            if same:
                total += confidences[cell] ** 2
                for plane in range(1, len(maps)):
                    found[count, plane - (plane < 5)] += cells[plane, cell] * confidences[cell] ** 2
            if same or shared >= 0.6 * min(areas[cell], areas[best]):
                open_votes[cell] = 0
        for column in range(len(maps)):
            found[count, column] /= total
        found[count, 4] = confidences[best]
    return found
