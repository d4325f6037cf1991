"""Crops to findings: align them, match them with the gallery, and decide."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runtime.detect.crops import Crop
from runtime.detect.drafts import is_too_small
from runtime.detect.remainder import rest_of, unexplained_ink
from runtime.gallery.index import Index
from runtime.gallery.table import Table
from runtime.imaging.geometry import turn_of
from runtime.register.fit import Fit
from runtime.register.template import WIDE
from runtime.reporting.evidence import RegisteredPair, make_evidence
from runtime.results import Box, Candidate, Seal
from runtime.retrieve.align import SHARPEST, TEMPLATE_REACH, Aligned
from runtime.retrieve.hits import Hit
from runtime.retrieve.model import Model
from runtime.verify.case import Case
from runtime.verify.decide import decide, decide_unverified, first_rival, rivals
from runtime.verify.match import Matcher
from runtime.verify.pair import NO_SUSPICION, moved_cells
from runtime.verify.score import Verdict

CANDIDATES = 3


@dataclass(frozen=True)
class Finding:
    seal: Seal
    claims: dict[str, Seal]  # the same seal, as judged against each claimed name, however that ranks
    needs_search: bool = False  # Its crop is yet to be searched, and has ink that could be another seal.
    needs_original: bool = False  # Its crop is from a draft, which is too coarse for it.
    rest: Crop | None = None  # what else its crop shows, if that is enough for another seal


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
        inked = [place for place, query in enumerate(queries) if not query.ink.blank]
        # A page has many doubtful boxes, but a doubtful close-up is its image's only chance.
        hurried = [crops[place].tentative and crops[place].box is not None for place in inked]
        cases = self._matcher.match([queries[place] for place in inked], table, claims, hurried)
        findings: list[Finding | None] = [None] * len(crops)
        for place, case in zip(inked, cases, strict=True):
            crop, verdicts = crops[place], case.by_name()
            seal = self._seal(crop, case, list(verdicts.values()), case.hits, evidence)
            claimed = {name: self._claim(crop, case, name, evidence) for name in claims}
            imitates = any(one.decision == "review" for one in claimed.values())
            if not crop.tentative or seal.score >= self._bundle.config.thresholds.tentative or imitates:
                needs_search = bool(crop.search) and not self._is_explained(case)
                needs_original = bool(crop.sharper) and self._is_coarse(crop, case)
                findings[place] = Finding(seal, claimed, needs_search, needs_original, self._rest(crop, case))
        return findings

    def _rest(self, crop: Crop, case: Case) -> Crop | None:
        config, best = self._bundle.config.detection, next(iter(case.by_name().values()), None)
        if not (config.second_seals and best and best.passes):
            return None
        return rest_of(crop, case.query, best.comparison.fit, config)

    def _is_coarse(self, crop: Crop, case: Case) -> bool:
        passed = (verdict.comparison.fit.template for verdict in case.verdicts.values() if verdict.passes)
        return is_too_small(crop, self._bundle.config.detection) or (
            max(crop.pixels.shape[:2]) < SHARPEST and any(len(one.small_print) for one in passed)
        )

    def _is_explained(self, case: Case) -> bool:
        config, best = self._bundle.config, next(iter(case.by_name().values()), None)
        if best is None or best.score < config.thresholds.tentative:
            return False
        return unexplained_ink(case.query, best.comparison.fit) <= config.detection.unexplained

    def _claim(self, crop: Crop, case: Case, name: str, evidence: bool) -> Seal:
        """Another name that passes, or nearly does, stands against the claim, unless it is the same die."""
        verdicts, thresholds = case.by_name(), self._bundle.config.thresholds
        own = verdicts.pop(name, None)
        if own:
            own = own._replace(resembles=self._matcher.imitates(case.query, own))
        against = []
        if own and own.passes:
            close = (other for other in verdicts.values() if rivals(own, other, thresholds))
            # Among numbered seals, two templates more likely hide their numbers than show one die.
            in_family = any(
                other.resembles and not rivals(own, other, thresholds) for other in verdicts.values()
            )
            against = [other for other in close if in_family or not self._matcher.same_die(own, other)]
        hits = [hit for hit in case.hits if hit.entry.name == name]
        return self._seal(crop, case, [own, *against] if own else [], hits, evidence)

    def _seal(self, crop: Crop, case: Case, verdicts: list[Verdict], hits: list[Hit], evidence: bool) -> Seal:
        thresholds, candidates = self._bundle.config.thresholds, _candidates(verdicts, hits)
        fit = verdicts[0].comparison.fit if verdicts else None
        sizes = _sizes(crop, case.query, fit) if fit else []
        if self._matcher.verifies:
            decision, code, reason = decide(verdicts, sizes, case.crowded, thresholds)
        else:
            decision, code, reason = decide_unverified(candidates, thresholds)
        shown = verdicts[:1] if evidence else []
        if shown and code == "ambiguous" and (rival := first_rival(verdicts, thresholds)):
            shown.append(rival)
        pairs = [pair for verdict in shown if (pair := self._registered(case.query, verdict))]
        return Seal(
            page=crop.page,
            box=crop.box or _window(case.query, crop.reduction),
            angle=round(turn_of(fit.transform), 1) + 0.0 if fit else None,  # never -0.0
            decision=decision,
            name=candidates[0].name if decision == "match" else None,
            score=candidates[0].score if candidates else 0.0,
            reason=reason,
            candidates=candidates,
            code=code,
            impression=fit.hit.entry.impression if fit and decision != "unknown" else None,
            unchecked=() if sizes else ("size",),
            evidence=make_evidence(pairs, decision) if pairs else None,
        )

    def _registered(self, query: Aligned, verdict: Verdict) -> RegisteredPair | None:
        """In the wide view, if something differs beside the seal."""
        comparison = verdict.comparison
        enrolled = self._index.aligned(comparison.fit.hit.entry.impression)
        if enrolled is None:
            return None
        square, cells = np.eye(3), comparison.suspicion
        if comparison.beside is not None and comparison.beside.max() > 0:
            square, cells = WIDE, np.maximum(comparison.beside, moved_cells(cells, WIDE, NO_SUSPICION))
        to_crop, to_template = (
            query.ink.to_source @ comparison.fit.transform,
            enrolled.ink.to_source @ enrolled.pose,
        )
        return RegisteredPair(
            verdict.name, query.crop, to_crop @ square, enrolled, to_template @ square, cells > 0
        )


def _window(query: Aligned, reduction: int) -> Box:
    left, top, right, bottom = (reduction * edge for edge in query.window(1))
    return left, top, right - (reduction > 1), bottom - (reduction > 1)  # A draft's size is rounded up.


def _sizes(crop: Crop, query: Aligned, fit: Fit) -> list[float]:
    """The seal's physical size over the template's, where that is greatest and least. Both need a resolution."""
    if not (crop.dpi and fit.hit.entry.millimetres):
        return []
    centre, tilt = fit.transform[:2, 2:] / fit.transform[2, 2], fit.transform[2:, :2]
    at_centre = (fit.transform[:2, :2] - centre @ tilt) / fit.transform[2, 2]
    to_crop, line = query.ink.to_source[:2, :2] @ at_centre, fit.template.line
    stretches = (
        np.linalg.svd(to_crop, compute_uv=False) if line is None else np.linalg.norm([to_crop @ line], axis=1)
    )
    radii = stretches / TEMPLATE_REACH
    return list((radii * 25.4 / crop.dpi / fit.hit.entry.millimetres).tolist())


def _candidates(verdicts: list[Verdict], hits: list[Hit]) -> tuple[Candidate, ...]:
    """The verified names, then the ranking's next best, which never outrank them."""
    scores = {verdict.name: verdict.score for verdict in verdicts}
    ceiling, worth = (min(scores.values()), 0.25) if scores else (1, 1)
    for hit in hits:
        if len(scores) >= CANDIDATES:
            break
        ceiling = min(ceiling, max(0, hit.similarity) * worth)
        scores.setdefault(hit.entry.name, ceiling)
    return tuple(Candidate(name, round(score, 4)) for name, score in list(scores.items())[:CANDIDATES])
