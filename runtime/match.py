"""Crops to findings: align, rank, then register and verify the candidates that matter."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from runtime import decide, verify
from runtime.align import Aligned, pose_of
from runtime.backends import Backend
from runtime.bundle import Bundle
from runtime.index import Index
from runtime.table import RANKED, Table
from runtime.verify import Comparison, Fit, Hit

RIVAL = 0.10  # Another name this close in similarity must be ruled out before a match.
CONTENDER = 0.25  # While nothing has passed, templates this close get a second look...
CONTENDERS = 4  # ...up to this many.
FIT_MARGIN = 0.08  # The verifier skips templates that register this much worse than the best.
SURE_CIRCLE = 0.015  # The locator's doubt, below which searching around its circle is wasted.
_TURNS = np.arange(6) * np.pi / 3
# Moves of the circle, in steps: x, y and radius.
NUDGES = np.array(
    [*zip(np.cos(_TURNS), np.sin(_TURNS), 0 * _TURNS, strict=True), (0, 0, 1), (0, 0, -1)], np.float32
)


@dataclass
class Case:
    """All that is known about one crop."""

    query: Aligned
    hits: list[Hit] = field(default_factory=list)  # one per template, best first
    compared: dict[str, tuple[float, Comparison]] = field(default_factory=dict)  # each name's best
    fits: dict[int, Fit] = field(default_factory=dict)  # each template's best rough fit
    verified: dict[int, Fit] = field(default_factory=dict)  # the rough fits that went to the verifier

    @property
    def scored(self) -> list[tuple[float, Comparison]]:
        return sorted(self.compared.values(), key=lambda pair: -pair[0])

    @property
    def best_score(self) -> float:
        return max((score for score, _ in self.compared.values()), default=0)

    @property
    def rivals(self) -> list[Hit]:
        """Templates of other names that the tower cannot tell from the leader."""
        leader = self.scored[0][1].fit.hit
        least = leader.similarity - RIVAL
        return [hit for hit in self.hits if hit.similarity >= least and hit.entry.name != leader.entry.name]

    @property
    def crowded(self) -> bool:
        """Whether rivals go on past the end of the ranking."""
        return (
            len(self.hits) >= RANKED
            and bool(self.compared)
            and any(hit is self.hits[-1] for hit in self.rivals)
        )


class Matcher:
    def __init__(self, backend: Backend, bundle: Bundle, index: Index) -> None:
        self._backend, self._bundle, self._index = backend, bundle, index

    def match(self, queries: Sequence[Aligned], table: Table, claim: str | None = None) -> list[Case]:
        cases = [Case(query) for query in queries]
        if not table.rows_of:
            return cases
        passing = self._bundle.thresholds.match
        for case, hits in zip(
            cases, self.rank(queries, [query.circle for query in queries], table), strict=True
        ):
            case.hits = hits
        self.check([(case, case.hits[:1]) for case in cases])
        if doubtful := [case for case in cases if case.best_score < passing]:
            self._look_again(doubtful, table)
        self.check([(case, case.rivals) for case in cases if case.best_score >= passing])
        if claim:
            self.check(
                [(case, [hit for hit in case.hits if hit.entry.name == claim][:1]) for case in cases],
                every=True,
            )
        return cases

    def rank(
        self, queries: Sequence[Aligned], circles: Sequence[np.ndarray], table: Table
    ) -> list[list[Hit]]:
        ranking = self._backend.rank(
            np.stack([query.canvas.small for query in queries]), np.stack(circles), table
        )
        columns = (
            map(pose_of, circles),
            ranking.rows.tolist(),
            ranking.scores.tolist(),
            ranking.angles.tolist(),
        )
        return [
            [
                Hit(entry, score, angle, pose)
                for row, score, angle in zip(*ranked, strict=True)
                if (entry := table.entries[row])
            ]
            for pose, *ranked in zip(*columns, strict=True)
        ]

    def _look_again(self, cases: list[Case], table: Table) -> None:
        """The best template failed. Try the next ones, and other circles if the locator was unsure."""
        unsure = [case for case in cases if case.query.doubt > SURE_CIRCLE]
        for case in unsure:
            query = case.query
            step = query.circle[2] * min(0.16, max(0.07, 1.5 * query.doubt))
            nudged = self.rank([query] * len(NUDGES), list(query.circle + NUDGES * step), table)
            best: dict[int, Hit] = {}
            for hit in sorted(
                [*case.hits, *(hit for hits in nudged for hit in hits)], key=lambda hit: -hit.similarity
            ):
                best.setdefault(hit.entry.impression, hit)
            case.hits = list(best.values())[:RANKED]
        work = []
        for case in cases:
            near = [hit for hit in case.hits if hit.similarity >= case.hits[0].similarity - CONTENDER]
            twins = [
                hit
                for hit in near[CONTENDERS:]
                if hit.similarity >= max(0.6, case.hits[0].similarity - RIVAL)
            ]
            for hit in near[:CONTENDERS]:
                if case.query.doubt > SURE_CIRCLE or hit is near[0]:
                    self._fit(case, hit, search=True)
            work.append((case, near[:CONTENDERS] + twins))
        self.check(work)

    def _fit(self, case: Case, hit: Hit, search: bool) -> None:
        key = hit.entry.impression
        if template := self._index.template(key):
            fit = verify.fit_roughly(case.query, hit, template, search)
            if key not in case.fits or fit.correlation > case.fits[key].correlation + 0.01:
                case.fits[key] = fit

    def check(self, work: Sequence[tuple[Case, Sequence[Hit]]], every: bool = False) -> None:
        """Register each case's hits, and verify in one batch those that fit about as well as any."""
        pending = []
        for case, hits in work:
            for hit in hits:
                if hit.entry.impression not in case.fits:
                    self._fit(case, hit, search=False)
            least = (
                0 if every else max((fit.correlation for fit in case.fits.values()), default=0) - FIT_MARGIN
            )
            for key in (hit.entry.impression for hit in hits):
                fit = case.fits.get(key)
                if fit and fit.correlation >= least and case.verified.get(key) is not fit:
                    case.verified[key] = fit
                    pending.append((case, verify.fit_exactly(case.query, fit)))
        comparisons = verify.compare(self._backend, [(case.query, fit) for case, fit in pending])
        for (case, fit), comparison in zip(pending, comparisons, strict=True):
            score, name = decide.score(comparison, self._bundle), fit.hit.entry.name
            if name not in case.compared or score > case.compared[name][0]:
                case.compared[name] = score, comparison
