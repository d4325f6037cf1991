"""The collected stamps, as the encoder ranks them and the verifier judges them."""

from collections.abc import Iterator, Sequence

import numpy as np

from runtime.detect.crops import Crop
from runtime.examine import Examiner
from runtime.gallery import crops
from runtime.gallery.index import Index
from runtime.gallery.store import Gallery, Impression
from runtime.gallery.table import RANKED, Entry, Table, summary_type
from runtime.grouping.work import Work
from runtime.register.fit import Fit
from runtime.results import Seal
from runtime.retrieve.align import Aligned, align
from runtime.retrieve.model import Model
from runtime.verify.match import Matcher


class Stamps:
    def __init__(self, model: Model, work: Work) -> None:
        self.model, self.work = model, work
        self.by_id = {stamp.id: stamp for stamp in work.stamps()}

    def aligned(self, ids: Sequence[int]) -> list[Aligned]:
        return align(self.model.backend, [crops.decode(self.work.png(key))[0] for key in ids])

    def _summaries(self, ids: list[int]) -> np.ndarray:
        return np.frombuffer(self.work.summaries(ids), summary_type(self.model.vector_length))

    def table(self, ids: list[int]) -> Table:
        table = Table(self.model.vector_length, self.model.detail, len(ids), self.work.details)
        table.append([Entry(key, "", None) for key in ids], self._summaries(ids))
        return table

    def nearest(self, ids: Sequence[int], table: Table) -> Iterator[list[tuple[Entry, float]]]:
        """For each stamp, the table's most similar entries, best first, through its shortlist."""
        for start in range(0, len(ids), self.model.backend.batch):
            batch = list(ids[start : start + self.model.backend.batch])
            summaries, details = (
                self._summaries(batch),
                np.frombuffer(self.work.details(batch), self.model.detail),
            )
            vectors, spectra = (
                summaries["vector"] * summaries["scales"][:, :1],
                (details.T * summaries["scales"][:, 1]).T,
            )
            ranking = self.model.backend.correlate(np.ascontiguousarray(spectra), vectors, table, RANKED)
            for rows, scores in zip(ranking.rows.tolist(), ranking.scores.tolist(), strict=True):
                yield [
                    (entry, score)
                    for row, score in zip(rows, scores, strict=True)
                    if (entry := table.entries[row])
                ]


class Panel:
    """A passing gallery of stamps, against which others are verified."""

    def __init__(self, stamps: Stamps) -> None:
        self._stamps, self._gallery = stamps, Gallery(None, spills=True)
        self.index = Index(self._gallery, stamps.model)
        self._examiner = Examiner(stamps.model, self.index)

    def add(self, die: int, ids: Sequence[int]) -> None:
        stamps = self._stamps
        impressions = [
            Impression(str(key), stamps.work.png(key), stamps.by_id[key].facts.dpi, features)
            for key, features in zip(ids, stamps.model.describe(stamps.aligned(ids)), strict=True)
        ]
        self._gallery.enroll(str(die), impressions, stamps.model.key, False, False)

    def judge(self, ids: Sequence[int]) -> list[Seal | None]:
        """A die's name is its id."""
        queries = self._stamps.aligned(ids)
        cut = [
            Crop(one.crop, 1, self._stamps.by_id[key].facts.dpi, None)
            for key, one in zip(ids, queries, strict=True)
        ]
        return [
            found.seal if found else None
            for found in self._examiner.examine(cut, queries, self.index.table())
        ]

    def register(self, key: int) -> tuple[Aligned, Fit | None]:
        """With the template that it most resembles, unverified."""
        matcher = Matcher(self._stamps.model, self.index)
        (case,) = matcher.ranked(self._stamps.aligned([key]), self.index.table())
        return case.query, case.registration.exact(case.hits[0]) if case.hits else None

    def close(self) -> None:
        self._gallery.close()
