"""The ink of a crop that a registered template does not account for."""

from collections.abc import Sequence

import cv2
import numpy as np

from runtime.detect.config import DetectionConfig
from runtime.detect.crops import Crop
from runtime.detect.outline import FAINTEST
from runtime.imaging.geometry import pixels_to_unit
from runtime.imaging.warp import dark_view
from runtime.register.fit import Fit
from runtime.results import Box
from runtime.retrieve.align import Aligned

REACH = 5  # the breadth of a stroke's surroundings, in pixels of half-size ink
NEIGHBOURS = 0.3  # the least share of a box that makes it a part of another


def _strokes(query: Aligned, fit: Fit) -> np.ndarray:
    """The template's, on the query's half-size ink."""
    laid = dark_view(fit.template.ink, np.linalg.inv(fit.transform), len(query.ink.small))
    return np.asarray(cv2.dilate(laid, np.ones((REACH, REACH), np.uint8)) > FAINTEST)


def unexplained_ink(query: Aligned, fit: Fit) -> float:
    """The share of its ink that lies off the template's strokes."""
    ink = query.ink.small[..., 0] > FAINTEST
    return int(np.count_nonzero(ink & ~_strokes(query, fit))) / max(1, int(np.count_nonzero(ink)))


def rest_of(crop: Crop, query: Aligned, fit: Fit, config: DetectionConfig) -> Crop | None:
    """The crop with this seal painted out, if much is left. Two text stamps side by side can pass for one."""
    ink, strokes = query.ink.small[..., 0] > FAINTEST, _strokes(query, fit)
    least = config.second_ink * np.count_nonzero(ink)
    if np.count_nonzero(ink & ~strokes) <= least or not strokes.any():
        return None
    hull = cv2.convexHull(cv2.findNonZero(strokes.view(np.uint8)))
    left_over = cv2.fillConvexPoly(ink.astype(np.uint8), hull, 0)
    if cv2.countNonZero(left_over) <= least:
        return None
    to_crop, paper = (
        query.ink.to_source @ pixels_to_unit(len(ink)),
        np.percentile(query.crop[::4, ::4], 80, (0, 1)),
    )
    corners = np.rint(cv2.transform(hull.astype(np.float32), to_crop[:2])).astype(np.int32)
    pixels = cv2.fillConvexPoly(query.crop.copy(), corners, np.ravel(paper).tolist())
    x, y, width, height = cv2.boundingRect(left_over)
    edges = np.array([x - REACH, y - REACH, x + width + REACH, y + height + REACH])
    left, top, right, bottom = within = query.box_of(edges * 2 / len(ink) - 1)
    box = tuple((np.multiply(within, crop.reduction) + crop.origin * 2).tolist())
    pixels = pixels[top:bottom, left:right]
    return Crop(pixels, crop.page, crop.dpi, box, tentative=True, origin=box[:2], reduction=crop.reduction)


def lies_in_any(rest: Crop, boxes: Sequence[Box]) -> bool:
    """Whether it is a part of a neighbour that has a crop of its own."""
    own, others = np.array(rest.box), np.reshape(boxes, (-1, 4))
    shared = (np.minimum(others[:, 2:], own[2:]) - np.maximum(others[:, :2], own[:2])).clip(0).prod(1)
    return bool((shared > NEIGHBOURS * (own[2:] - own[:2]).prod()).any())
