"""The default model: a tower on the unwrapped seal, and a plate for the verifier."""

from collections.abc import Sequence

import numpy as np

from runtime.align import Aligned
from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.canvas import stacked
from runtime.gallery import Features
from runtime.models import Model
from runtime.score import quantise
from runtime.table import Ranking, Table
from runtime.unwrap import unwrap
from runtime.warp import view


class PolarModel(Model):
    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        super().__init__(bundle, backend)
        spectrum, vector = bundle.networks["tower"].outputs
        self.detail, self.vector_length = np.dtype((np.int8, tuple(spectrum.shape))), vector.shape[0]

    def describe(self, templates: Sequence[Aligned]) -> list[Features]:
        unwrapped = np.array([unwrap(one.canvas.small, one.circle) for one in templates])
        spectra, vectors = self.backend.run("tower", unwrapped)
        summaries, side = self.summaries(templates), self.bundle.networks["verifier"].inputs[0].shape[0]
        summaries["vector"], summaries["scales"][:, 0] = quantise(vectors)
        details, summaries["scales"][:, 1] = quantise(spectra)
        return [
            Features(summary.tobytes(), detail.tobytes(), view(one.canvas.ink, one.pose, side).tobytes())
            for one, summary, detail in zip(templates, summaries, details, strict=True)
        ]

    def rank(self, queries: Sequence[Aligned], circles: Sequence[np.ndarray], table: Table) -> Ranking:
        unwrapped = [unwrap(one.canvas.small, circle) for one, circle in zip(queries, circles, strict=True)]
        return self.backend.rank(stacked(unwrapped), table)
