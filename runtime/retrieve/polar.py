"""The default model: an encoder on the unwrapped seal, and an aligned template for the verifier."""

from collections.abc import Sequence

import numpy as np

from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.gallery.store import Features
from runtime.gallery.table import Ranking, Table
from runtime.imaging.ink import stacked
from runtime.register.template import pack
from runtime.retrieve.align import Aligned
from runtime.retrieve.correlate import quantize, rank
from runtime.retrieve.model import Model
from runtime.retrieve.unwrap import unwrap


class PolarModel(Model):
    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        super().__init__(bundle, backend)
        spectrum, vector = bundle.networks["encoder"].outputs
        self.detail, self.vector_length = np.dtype((np.int8, tuple(spectrum.shape))), vector.shape[0]

    def describe(self, templates: Sequence[Aligned]) -> list[Features]:
        spectra, vectors = self._encode(templates, [one.circle for one in templates])
        summaries, side = self.summaries(templates), self.bundle.networks["verifier"].inputs[0].shape[0]
        summaries["vector"], summaries["scales"][:, 0] = quantize(vectors)
        details, summaries["scales"][:, 1] = quantize(spectra)
        return [
            Features(summary.tobytes(), detail.tobytes(), pack(one, side))
            for one, summary, detail in zip(templates, summaries, details, strict=True)
        ]

    def _encode(self, queries: Sequence[Aligned], circles: Sequence[np.ndarray]) -> list[np.ndarray]:
        unwrapped = [unwrap(one.ink.small, circle) for one, circle in zip(queries, circles, strict=True)]
        return self.backend.run("encoder", stacked(unwrapped))

    def rank(
        self, queries: Sequence[Aligned], circles: Sequence[np.ndarray], table: Table, count: int
    ) -> Ranking:
        spectra, vectors = self._encode(queries, circles)
        return self.backend.correlate(spectra, vectors, table, count)

    def rank_rows(
        self, queries: Sequence[Aligned], circles: Sequence[np.ndarray], table: Table, rows: np.ndarray
    ) -> Ranking:
        details, (spectra, _) = table.details_of(rows), self._encode(queries, circles)
        ranked = [rank(spectrum, rows, details, table.detail_scales, len(rows)) for spectrum in spectra]
        return Ranking(*map(np.array, zip(*ranked, strict=True)))
