"""A model turns crops into features, and scores them against the cached features of templates."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from importlib import import_module

import numpy as np

from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.gallery.store import Features
from runtime.gallery.table import Ranking, Table, summary_type
from runtime.retrieve.align import Aligned

# Part of the cache's key. Raise it with any change to ink images, alignment or a model's features.
PREPROCESSING = 5


class Model(ABC):
    """Only a model whose bundle has a verifier can say "match"."""

    vector_length = 0  # of the shortlist vector, if it has one
    detail: np.dtype  # what a query is scored against

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        self.bundle, self.backend = bundle, backend
        self.key = f"{bundle.describer}.{PREPROCESSING}"

    @abstractmethod
    def describe(self, templates: Sequence[Aligned]) -> list[Features]: ...

    @abstractmethod
    def rank(
        self, queries: Sequence[Aligned], circles: Sequence[np.ndarray], table: Table, count: int
    ) -> Ranking:
        """The best `count` rows of a table that is not empty, with each seal taken to lie in its circle."""

    def rank_rows(
        self, queries: Sequence[Aligned], circles: Sequence[np.ndarray], table: Table, rows: np.ndarray
    ) -> Ranking:
        """Just these rows, with no shortlist. Only a model that verifies is asked."""
        raise NotImplementedError

    def admit(self, name: str) -> None:  # noqa: B027
        """Raise if a seal of this name could never be recognized."""

    def summaries(self, templates: Sequence[Aligned]) -> np.ndarray:
        summaries = np.zeros(len(templates), summary_type(self.vector_length))
        summaries["radius"], summaries["scales"] = [one.radius for one in templates], 1
        return summaries


def ranking_of(scores: np.ndarray, table: Table, count: int) -> Ranking:
    """From every query's score against every row."""
    scores = scores * table.detail_scales[: scores.shape[1]]
    rows = np.argsort(-scores, axis=1, kind="stable")[:, :count]
    return Ranking(rows, np.take_along_axis(scores, rows, 1), np.zeros(rows.shape))


def open_model(bundle: Bundle, backend: Backend) -> Model:
    module, name = {
        "sealmatch": ("polar", "PolarModel"),
        "ss-net": ("papers.ss_net", "SsNetModel"),
        "trademark": ("papers.trademark", "TrademarkModel"),
    }[bundle.kind]
    model: Model = getattr(import_module(f"runtime.retrieve.{module}"), name)(bundle, backend)
    return model
