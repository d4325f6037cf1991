"""The default model: a encoder on the unwrapped seal, and a plate for the verifier."""

from collections.abc import Sequence

import numpy as np

from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.gallery.store import Features
from runtime.gallery.table import RANKED, Ranking, Table
from runtime.imaging.ink import stacked
from runtime.imaging.warp import view
from runtime.retrieve.align import Aligned
from runtime.retrieve.correlate import quantize
from runtime.retrieve.model import Model
from runtime.retrieve.unwrap import unwrap


class PolarModel(Model):
    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        super().__init__(bundle, backend)
        spectrum, vector = bundle.networks["encoder"].outputs
        self.detail, self.vector_length = np.dtype((np.int8, tuple(spectrum.shape))), vector.shape[0]

    def describe(self, templates: Sequence[Aligned]) -> list[Features]:
        unwrapped = np.array([unwrap(one.ink.small, one.circle) for one in templates])
        spectra, vectors = self.backend.run("encoder", unwrapped)
        summaries, side = self.summaries(templates), self.bundle.networks["verifier"].inputs[0].shape[0]
        summaries["vector"], summaries["scales"][:, 0] = quantize(vectors)
        details, summaries["scales"][:, 1] = quantize(spectra)
        return [
            Features(summary.tobytes(), detail.tobytes(), view(one.ink.full, one.pose, side).tobytes())
            for one, summary, detail in zip(templates, summaries, details, strict=True)
        ]

    def rank(self, queries: Sequence[Aligned], circles: Sequence[np.ndarray], table: Table) -> Ranking:
        unwrapped = [unwrap(one.ink.small, circle) for one, circle in zip(queries, circles, strict=True)]
        spectra, vectors = self.backend.run("encoder", stacked(unwrapped))
        return self.backend.correlate(spectra, vectors, table, RANKED)
