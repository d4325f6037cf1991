"""Enrolled crops to the features that are cached for them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from runtime import hog
from runtime.align import Aligned
from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.register import Pyramid, view
from runtime.score import quantise

# Part of the cache's key. Raise it with any change to canvases, alignment or this file.
PREPROCESSING = 1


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
    def histograms(self) -> np.ndarray:
        return hog.histograms(self.pyramid.half)
