"""Crops to findings: align, rank, then register and verify the candidates that matter."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from runtime.gallery.index import Index
from runtime.gallery.table import RANKED, Table
from runtime.retrieve.align import Aligned, circle_of, pose_of
from runtime.retrieve.model import Model
from runtime.verify import compare, decide
from runtime.verify.compare import Comparison, Fit, Hit

# Similarities are the encoder's cosines, and fits the correlations of the rough registration.
RIVAL = 0.10  # Another name this close in similarity must be ruled out before a match.
TIE = 0.03  # Two twins this close in similarity are both verified, however they fit.
TWIN = 0.6  # From this similarity on, a template has the query's layout.
CONTENDER = 0.2  # While nothing has passed, templates this close in similarity get a second look...
CONTENDERS = 4  # ...up to this many, besides any twins.
PROMISING = 0.5  # With a sure circle, the right template is hardly ever less similar.
FIT_MARGIN = 0.08  # The verifier skips templates that fit this much worse than the best...
POOR_FIT = 0.3  # ...or worse than this, once it has seen one.
GOOD_FIT = 0.6  # A template that fits so well has the query's layout...
SNUG_FIT = 0.75  # ...and no search could improve on this.
SURE_CIRCLE = 0.04  # Up to this uncertainty the locator's circle is taken as it is.
LOST_CIRCLE = 0.08  # From this uncertainty on, it may take in stray ink or miss half of the seal.


def _ring(count: int, offset: float, radius: float) -> list[tuple[float, float, float]]:
    turns = np.arange(count) * (2 * np.pi / count)
    return [(offset * np.cos(turn), offset * np.sin(turn), radius) for turn in turns]


# Other guesses at the circle: changes of x, y and radius, in radii.
NEAR_GUESSES = np.array([*_ring(6, 0.09, 0), (0, 0, 0.1), (0, 0, -0.1)], np.float32)
FAR_GUESSES = np.array([*NEAR_GUESSES * 1.4, *_ring(8, 0.27, -0.22)], np.float32)


@dataclass
class Case:
    """All that is known about one crop."""

    query: Aligned
    tentative: bool = False  # It may be only print, so nothing less than a twin is worth the time.
    hits: list[Hit] = field(default_factory=list)  # one per template, best first
    compared: dict[str, tuple[float, Comparison]] = field(default_factory=dict)  # each name's best
    fits: dict[int, Fit] = field(default_factory=dict)  # each template's best rough fit
    searched: dict[int, Hit] = field(default_factory=dict)  # where each template's last search began
    verified: dict[int, Fit] = field(default_factory=dict)  # the rough fits that went to the verifier

    @property
    def scored(self) -> list[tuple[float, Comparison]]:
        return sorted(self.compared.values(), key=lambda pair: -pair[0])

    @property
    def best_score(self) -> float:
        return max((score for score, _ in self.compared.values()), default=0)

    @property
    def best_fit(self) -> float:
        return max((fit.correlation for fit in self.fits.values()), default=0)

    @property
    def rivals(self) -> list[Hit]:
        """Templates of other names that the encoder cannot tell from the leader."""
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
    def __init__(self, model: Model, index: Index) -> None:
        self._model, self._bundle, self._index = model, model.bundle, index
        self.verifies = "verifier" in model.bundle.networks

    def match(self, cases: Sequence[Case], table: Table, claims: Sequence[str] = ()) -> None:
        """Fill in each case. A claimed name is always verified, if it is ranked at all."""
        if not cases or not table.live:
            return
        passing, queries = self._bundle.config.thresholds.match, [case.query for case in cases]
        for case, hits in zip(
            cases, self.rank(queries, [query.circle for query in queries], table), strict=True
        ):
            case.hits = (
                [hit for hit in hits if self.verifies and hit.similarity >= TWIN] if case.tentative else hits
            )
        cases = [case for case in cases if case.hits and self.verifies]
        for case in cases:
            if case.query.uncertainty > SURE_CIRCLE:
                self._correct_circle(case, table)
        self.check([(case, case.hits[:1] + [fit.hit for fit in case.fits.values()]) for case in cases])
        if doubtful := [case for case in cases if case.best_score < passing]:
            self._look_again(doubtful, table)
        self.check([(case, case.rivals) for case in cases if case.best_score >= passing])
        for claim in claims:
            self.check(
                [(case, [hit for hit in case.hits if hit.entry.name == claim][:1]) for case in cases],
                every=True,
            )

    def rank(
        self, queries: Sequence[Aligned], circles: Sequence[np.ndarray], table: Table
    ) -> list[list[Hit]]:
        ranking = self._model.rank(queries, circles, table)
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

    def _correct_circle(self, case: Case, table: Table) -> None:
        """The locator was unsure. If a search finds the best template, that shows where the seal lies."""
        hit = case.hits[0]
        self._fit(case, hit, search=False)
        if case.best_fit >= SNUG_FIT:
            return
        unsearched = case.best_fit
        self._fit(case, hit, search=True)
        if case.best_fit >= max(GOOD_FIT, unsearched + FIT_MARGIN):
            key = hit.entry.impression
            self._rank_again(case, [circle_of(case.fits[key].transform)], table)
            hit = next((one for one in case.hits if one.entry.impression == key), hit)
            case.fits[key] = replace(case.fits[key], hit=hit)

    def _look_again(self, cases: list[Case], table: Table) -> None:
        """The best template failed. Try the next ones, and other circles if the locator was unsure."""
        work, tied = [], []
        for case in cases:
            fitted = case.best_fit >= (SNUG_FIT if case.query.uncertainty > SURE_CIRCLE else GOOD_FIT)
            unsure = case.query.uncertainty > SURE_CIRCLE and not fitted
            if unsure:
                circle, lost = case.query.circle, case.query.uncertainty > LOST_CIRCLE
                self._rank_again(
                    case, list(circle + circle[2] * (FAR_GUESSES if lost else NEAR_GUESSES)), table
                )
            best, second = (*(hit.similarity for hit in case.hits[:2]), 0)[:2]
            least = best - CONTENDER if unsure else max(PROMISING, best - RIVAL)
            near = case.hits[:1] + [hit for hit in case.hits[1:CONTENDERS] if hit.similarity >= least]
            twins = [hit for hit in case.hits[CONTENDERS:] if hit.similarity >= max(TWIN, best - RIVAL)]
            # With a sure circle on the query, it can still be the template's that is off.
            if not fitted and (unsure or best >= PROMISING or best - second >= RIVAL):
                for hit in near if unsure else near[:1]:
                    self._fit(case, hit, search=True)
            work.append((case, near + twins))
            if second >= max(TWIN, best - TIE):
                tied.append((case, case.hits[:2]))
        self.check(work)
        self.check(tied, every=True)

    def _rank_again(self, case: Case, circles: list[np.ndarray], table: Table) -> None:
        """Each template keeps the circle from which it looks most similar."""
        rankings = self.rank([case.query] * len(circles), circles, table)
        hits = case.hits + [hit for hits in rankings for hit in hits]
        best: dict[int, Hit] = {}
        for hit in sorted(hits, key=lambda hit: -hit.similarity):
            best.setdefault(hit.entry.impression, hit)
        case.hits = list(best.values())[:RANKED]

    def _fit(self, case: Case, hit: Hit, search: bool) -> None:
        key = hit.entry.impression
        if case.searched.get(key) is not hit and (template := self._index.template(key)):
            if search:
                case.searched[key] = hit
            fit = compare.fit_roughly(case.query, hit, template, search)
            if key not in case.fits or fit.correlation > case.fits[key].correlation + 0.01:
                case.fits[key] = fit

    def check(self, work: Sequence[tuple[Case, Sequence[Hit]]], every: bool = False) -> None:
        """Register each case's hits, and verify in one batch those that fit about as well as any."""
        pending = []
        for case, hits in (pair for pair in work if pair[1]):
            for hit in hits:
                if hit.entry.impression not in case.fits:
                    self._fit(case, hit, search=False)
            least = 0 if every else max(case.best_fit - FIT_MARGIN, POOR_FIT if case.compared else 0)
            for key in (hit.entry.impression for hit in hits):
                fit = case.fits.get(key)
                if fit and fit.correlation >= least and case.verified.get(key) is not fit:
                    case.verified[key] = fit
                    pending.append((case, compare.fit_exactly(case.query, fit)))
        comparisons = compare.compare(
            self._model.backend, self._bundle, [(case.query, fit) for case, fit in pending]
        )
        for (case, fit), comparison in zip(pending, comparisons, strict=True):
            score, name = decide.score(comparison, self._bundle), fit.hit.entry.name
            if name not in case.compared or score > case.compared[name][0]:
                case.compared[name] = score, comparison
