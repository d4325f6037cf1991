"""Crops to verified names, in a bounded number of verifications.

1. Rank the gallery, and correct the crop's circle if the best template does not fit.
2. Verify the leader.
3. Verify the runners-up that could take its place, or pass as well.
4. Verify each claimed name, however it ranked.
5. Tell apart the look-alikes that are left, where their templates differ.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from runtime.gallery.index import Index
from runtime.gallery.table import Table
from runtime.imaging.shrink import halve
from runtime.imaging.warp import view
from runtime.register.fit import Fit, Registration
from runtime.register.relocate import Rank, relocate
from runtime.register.respace import respaced
from runtime.retrieve.align import Aligned
from runtime.retrieve.hits import Hit, rank, rank_name
from runtime.retrieve.model import Model
from runtime.verify.case import Case
from runtime.verify.compare import Comparer
from runtime.verify.consensus import consensus
from runtime.verify.contest import Contest
from runtime.verify.duel import settle
from runtime.verify.pair import Comparison, Pair
from runtime.verify.score import Verdict, judge


class Matcher:
    def __init__(self, model: Model, index: Index) -> None:
        self._model, self._index, self._config = model, index, model.bundle.config
        self._comparer = Comparer(model.backend, model.bundle)
        self.verifies = "verifier" in model.bundle.networks

    def match(
        self,
        queries: Sequence[Aligned],
        table: Table,
        claims: Sequence[str] = (),
        tentative: Sequence[bool] = (),
    ) -> list[Case]:
        cases = self.ranked(queries, table, tentative)
        ranked = [case for case in cases if case.hits and self.verifies]
        self._verify([(case, case.hits[0]) for case in ranked])
        if self._config.stages.runners_up:
            self._verify_runners_up(ranked)
        for name in claims:
            self._verify_claim(name, [case for case in ranked if name not in case.by_name()], table)
        for case in ranked if self._config.stages.duels else ():
            if len(case.verdicts) > 1:
                settle(case, self._comparer, self._config)
        return cases

    def ranked(self, queries: Sequence[Aligned], table: Table, tentative: Sequence[bool] = ()) -> list[Case]:
        """A tentative crop may be only print, so nothing less than a close template is worth the time."""
        circles = [query.circle for query in queries]
        rankings = (
            rank(self._model, queries, circles, table) if queries and table.live else [[] for _ in queries]
        )
        cases = [
            Case(query, Registration(query, self._index.template, self._config.stages), hits)
            for query, hits in zip(queries, rankings, strict=True)
        ]
        for case, doubtful in zip(cases, tentative, strict=False):
            if doubtful:
                case.tentative = True
                case.hits = [
                    hit
                    for hit in case.hits
                    if self.verifies and hit.similarity >= self._config.matching.tentative
                ]
        for case in cases:
            if case.hits and self.verifies:
                case.hits = self._relocated(case, case.hits, partial(self._rank_all, case.query, table))
        return cases

    def _rank_all(self, query: Aligned, table: Table, circles: Sequence[np.ndarray]) -> list[Hit]:
        return [hit for hits in rank(self._model, [query] * len(circles), circles, table) for hit in hits]

    def _relocated(self, case: Case, hits: list[Hit], rank_from: Rank) -> list[Hit]:
        config = self._config.relocation
        return relocate(case.query, hits, case.registration, rank_from, config, guess=not case.tentative)

    def _verify(self, tries: Sequence[tuple[Case, Hit]]) -> None:
        """Each hit together with the best other impressions of its name, all in one batch."""
        panels = [(case, fits) for case, hit in tries if (fits := self._panel(case, hit))]
        pairs = [Pair.of(case.query, fit) for case, fits in panels for fit in fits]
        comparisons = iter(self._comparer.compare(pairs))
        for case, fits in panels:
            verdict = self._weigh([next(comparisons) for _ in fits])
            for fit in fits:
                case.verdicts.setdefault(fit.hit.entry.impression, verdict)

    def _panel(self, case: Case, hit: Hit) -> list[Fit]:
        config, registration = self._config.matching, case.registration
        others = [one for one in case.hits if one.entry.name == hit.entry.name and one.entry != hit.entry]
        fitting = (one for one in others if registration.correlation(one) >= self._config.relocation.poor_fit)
        panel = [hit, *(one for one, _ in zip(fitting, range(config.panel - 1), strict=False))]
        return [fit for one in panel if (fit := registration.exact(one))]

    def _weigh(self, comparisons: list[Comparison]) -> Verdict:
        lead, *rest = sorted(
            (judge(one, self._config) for one in comparisons), key=lambda verdict: -verdict.score
        )
        others = [verdict.comparison for verdict in rest if verdict.resembles]
        if not others or not self._config.stages.consensus:
            return lead
        together = judge(consensus(lead.comparison, others), self._config)
        if lead.passes and not together.passes:  # The name may hold several dies.
            disputes = self._comparer.compare_templates(lead.comparison.fit, [one.fit for one in others])
            return judge(consensus(lead.comparison, others, disputes), self._config)
        return together

    def same_die(self, first: Verdict, second: Verdict) -> bool:
        """Whether two names that pass for one crop are one die, enrolled twice."""
        (comparison,) = self._comparer.compare_templates(first.comparison.fit, [second.comparison.fit])
        return judge(comparison, self._config).passes

    def imitates(self, query: Aligned, verdict: Verdict) -> bool:
        """Whether a crop is near enough to a claimed seal to fail a file. That takes less than a review among strangers."""
        config, fit = self._config, verdict.comparison.fit
        if verdict.score >= config.thresholds.imitation or fit.hit.similarity >= config.thresholds.lookalike:
            return True
        if not config.stages.respacing or fit.hit.similarity < config.respacing.similar:
            return False
        seen = view(query.ink.full, fit.transform, len(fit.template.ink))
        ink = respaced(seen, fit.template, config.respacing)
        (comparison,) = self._comparer.compare([Pair(ink, halve(ink), fit._replace(transform=np.eye(3)))])
        return judge(comparison, config).score >= config.thresholds.imitation

    def _verify_runners_up(self, cases: Sequence[Case]) -> None:
        config = self._config.matching
        contests = [(case, Contest(case, config)) for case in cases if case.verdicts and case.hits[1:]]
        for _ in range(config.challenges):
            tries = [(case, hit) for case, contest in contests if (hit := contest.challenger())]
            if not tries:
                break
            self._verify(tries)
        for case, contest in contests:
            case.crowded = contest.unsettled()

    def _verify_claim(self, name: str, cases: Sequence[Case], table: Table) -> None:
        tries = []
        for case in cases:
            rank_from = partial(rank_name, self._model, case.query, table=table, name=name)
            hits = [hit for hit in case.hits if hit.entry.name == name] or rank_from([case.query.circle])
            if hits:
                hits = self._relocated(case, hits, rank_from)
                case.hits = [hit for hit in case.hits if hit.entry.name != name] + hits
                tries.append((case, hits[0]))
        self._verify(tries)
