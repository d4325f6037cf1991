"""Crops to findings: align them, match them with the gallery, and decide."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from runtime.detect.crops import Crop
from runtime.gallery.index import Index
from runtime.gallery.table import Table
from runtime.imaging.geometry import scale_of, turn_of
from runtime.reporting.evidence import RegisteredPair, make_evidence
from runtime.results import Candidate, Seal
from runtime.retrieve.align import PLATE_REACH, Aligned
from runtime.retrieve.model import Model
from runtime.verify.compare import Comparison, Hit
from runtime.verify.decide import decide, decide_unverified, in_order
from runtime.verify.match import Case, Matcher

CANDIDATES = 3
KEPT_IF_TENTATIVE = 0.43  # A close forgery scores more, and print that resembles a text stamp less.


@dataclass(frozen=True)
class Finding:
    seal: Seal
    claims: dict[str, Seal]  # the same seal, as judged against each claimed name, however that ranks


class Examiner:
    def __init__(self, model: Model, index: Index) -> None:
        self._bundle, self._index, self._matcher = model.bundle, index, Matcher(model, index)

    def examine(
        self,
        crops: Sequence[Crop],
        queries: Sequence[Aligned],
        table: Table,
        claims: Sequence[str] = (),
        evidence: bool = False,
    ) -> list[Finding | None]:
        """A finding for each aligned crop. None if it is blank, or tentative and unlike every enrolled seal."""
        cases = [Case(query, crop.tentative) for crop, query in zip(crops, queries, strict=True)]
        self._matcher.match([case for case in cases if not case.query.ink.blank], table, claims)
        findings: list[Finding | None] = []
        for crop, case in zip(crops, cases, strict=True):
            seal = self._seal(crop, case, case.scored, evidence)
            judged = {
                name: self._seal(crop, case, [case.compared[name]] if name in case.compared else [], evidence)
                for name in claims
            }
            dropped = case.query.ink.blank or (crop.tentative and seal.score < KEPT_IF_TENTATIVE)
            findings.append(None if dropped else Finding(seal, judged))
        return findings

    def _seal(
        self, crop: Crop, case: Case, scored: list[tuple[float, Comparison]], with_evidence: bool
    ) -> Seal:
        thresholds = self._bundle.config.thresholds
        scored, angle, size_ratio, entry = in_order(scored, thresholds), None, None, None
        if scored:
            best = scored[0][1]
            angle, entry = round(turn_of(best.fit.transform), 1) + 0.0, best.fit.hit.entry  # never -0.0
            if crop.dpi and entry.millimetres:
                size_ratio = scale_of(best.fit.transform) * scale_of(case.query.ink.to_source) / PLATE_REACH
                size_ratio *= 25.4 / crop.dpi / entry.millimetres
        candidates = _candidates(scored, case.hits)
        if self._matcher.verifies:
            decision, code, reason = decide(scored, size_ratio, case.crowded, thresholds)
        else:
            decision, code, reason = decide_unverified(candidates, thresholds)
        pairs = [
            RegisteredPair(
                one.fit.hit.entry.name,
                crop.pixels,
                case.query.ink.to_source @ one.fit.transform,
                enrolled,
                enrolled.ink.to_source @ enrolled.pose,
                one.marked,
            )
            for _, one in scored[: with_evidence * (2 if code == "ambiguous" else 1)]
            if (enrolled := self._index.aligned(one.fit.hit.entry.impression))
        ]
        return Seal(
            page=crop.page,
            box=crop.box or case.query.window(1),
            angle=angle,
            decision=decision,
            name=candidates[0].name if decision == "match" else None,
            score=candidates[0].score if candidates else 0.0,
            reason=reason,
            candidates=candidates,
            code=code,
            impression=entry.impression if entry and decision != "unknown" else None,
            unchecked=("size",) if size_ratio is None else (),
            evidence=make_evidence(pairs, decision) if pairs else None,
        )


def _candidates(scored: list[tuple[float, Comparison]], hits: list[Hit]) -> tuple[Candidate, ...]:
    """The verified names, then the ranking's next best, which never outrank them."""
    falling = accumulate((score for score, _ in scored), min)
    scores = {one.fit.hit.entry.name: score for (_, one), score in zip(scored, falling, strict=True)}
    ceiling, worth = (min(scores.values()), 0.25) if scores else (1, 1)
    for hit in hits:
        if len(scores) >= CANDIDATES:
            break
        scores.setdefault(hit.entry.name, min(ceiling, max(0, hit.similarity) * worth))
    return tuple(Candidate(name, round(score, 4)) for name, score in list(scores.items())[:CANDIDATES])
