"""Enrolled crops to the features that are cached for them."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from runtime import hog
from runtime.align import Aligned
from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.register import CELL, Pyramid, view
from runtime.score import quantise

# Part of the cache's key. Raise it with any change to canvases, alignment or this file.
PREPROCESSING = 1
VERIFIER_CELL = 8


def cache_key(bundle: Bundle) -> str:
    return f"{bundle.fingerprint}.{PREPROCESSING}"


def plate_side(bundle: Bundle) -> int:
    return bundle.networks["verifier"].inputs[0].shape[0]


def summary_type(bundle: Bundle) -> np.dtype:
    """What is kept in memory for each template."""
    spectrum, vector = (tuple(tensor.shape) for tensor in bundle.networks["tower"].outputs)
    return np.dtype(
        [("radius", "<f4"), ("scales", "<f4", 2), ("vector", "i1", vector), ("spectrum", "i1", spectrum)]
    )


def describe(
    backend: Backend, bundle: Bundle, aligned: Sequence[Aligned]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each template's summary, and its plate: the ink in a square just around the seal."""
    small = np.stack([one.canvas.small for one in aligned])
    spectra, vectors = backend.run("tower", small, np.stack([one.circle for one in aligned]))
    summaries = np.zeros(len(aligned), summary_type(bundle))
    summaries["radius"] = [one.radius for one in aligned]
    summaries["vector"], summaries["scales"][:, 0] = quantise(vectors)
    summaries["spectrum"], summaries["scales"][:, 1] = quantise(spectra)
    return summaries, [view(one.canvas.ink, one.pose, plate_side(bundle)) for one in aligned]


class Template:
    """A plate, made ready for registration."""

    def __init__(self, plate: np.ndarray) -> None:
        self.plate = plate
        self.pyramid = Pyramid(plate)

    @cached_property
    def covered(self) -> np.ndarray:
        """The verifier's cells that lie within the seal's circle and have ink."""
        count = len(self.plate) // VERIFIER_CELL
        steps = np.linspace(-1, 1, count) ** 2
        ink = cv2.resize(self.pyramid.half, (count, count), interpolation=cv2.INTER_AREA)
        return np.asarray((ink > 20) & (steps + steps[:, None] < 1))

    @cached_property
    def lettering(self) -> np.ndarray:
        """A weight per cell of the verifier: high where strokes run every way, low along rims and rules."""
        corners, _, hessians = self.pyramid.fine_cells
        xx, xy, yy = hessians.T
        weights = np.zeros((len(self.plate) // CELL,) * 2, np.float32)
        weights[corners[:, 1] // CELL, corners[:, 0] // CELL] = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
        return cv2.resize(weights, (len(self.plate) // VERIFIER_CELL,) * 2) + 0.05 * weights.max() + 1e-6

    @cached_property
    def histograms(self) -> np.ndarray:
        return hog.histograms(self.pyramid.half)
