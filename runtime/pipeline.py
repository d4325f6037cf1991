"""Files to results: read, detect, match in batches, decide."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate

from runtime import evidence
from runtime.align import PLATE_REACH, align
from runtime.decide import decide, decide_unverified, in_order
from runtime.detect import Crop, Mode, find_crops, without_double_readings
from runtime.errors import InputError
from runtime.geometry import scale_of, turn_of
from runtime.index import Index
from runtime.match import Case, Matcher
from runtime.models import Model
from runtime.read import Source, name_of, read_pages
from runtime.results import Candidate, Result, Seal
from runtime.table import Table
from runtime.verify import Comparison, Hit

CANDIDATES = 3
KEPT_IF_TENTATIVE = 0.43  # A close forgery scores more, and print that resembles a text stamp less.
WAITING_PIXELS = 20_000_000  # Crops wait for a fuller batch only while they take little memory.
Observer = Callable[[str, float], None]  # a stage, and the seconds that one call of it took


@dataclass(frozen=True)
class Options:
    mode: Mode = "auto"
    evidence: bool = False
    claim: str | None = None


@dataclass
class _Draft:
    file: str | None
    pages: int = 0
    errors: list[str] = field(default_factory=list)
    readings: list[tuple[Seal, bool]] = field(default_factory=list)  # with whether each is of a whole image
    previews: list[evidence.Preview] = field(default_factory=list)
    imitations: list[Seal] = field(default_factory=list)  # They resemble the claimed seal and do not match.


class Pipeline:
    def __init__(self, model: Model, index: Index, observer: Observer | None = None) -> None:
        self._backend, self._bundle, self._index, self._observer = (
            model.backend,
            model.bundle,
            index,
            observer,
        )
        self._matcher = Matcher(model, index)

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if self._observer:
            self._observer(name, time.perf_counter() - start)

    def run(self, sources: Sequence[Source], options: Options) -> list[Result]:
        table = self._index.table()
        drafts = [_Draft(name_of(source)) for source in sources]
        waiting: list[tuple[_Draft, Crop]] = []
        for source, draft in zip(sources, drafts, strict=True):
            for crop in self._crops(source, draft, options):
                waiting.append((draft, crop))
                if (
                    len(waiting) == self._backend.batch
                    or sum(one.pixels.size for _, one in waiting) > WAITING_PIXELS
                ):
                    self._recognise(waiting, table, options)
                    waiting = []
        if waiting:
            self._recognise(waiting, table, options)
        return [self._result(draft, options.claim) for draft in drafts]

    def _crops(self, source: Source, draft: _Draft, options: Options) -> Iterator[Crop]:
        pages = read_pages(source)
        while True:
            with self._stage("read"):
                page = next(pages, None)
            if page is None:
                return
            if isinstance(page, InputError):
                draft.errors.append(str(page))
                continue
            draft.pages += 1
            if options.evidence:
                draft.previews.append(evidence.preview(page))
            with self._stage("detect"):
                crops = find_crops(self._backend, self._bundle, page, options.mode)
            del page  # Or two pages would be in memory while the next one decodes.
            yield from crops

    def _recognise(self, waiting: list[tuple[_Draft, Crop]], table: Table, options: Options) -> None:
        with self._stage("align"):
            queries = align(self._backend, [crop.pixels for _, crop in waiting])
        inked = [
            (draft, crop, Case(query, crop.tentative))
            for (draft, crop), query in zip(waiting, queries, strict=True)
            if not query.canvas.blank
        ]
        with self._stage("match"):
            self._matcher.match([case for _, _, case in inked], table, options.claim)
        for draft, crop, case in inked:
            seal = self._seal(crop, case, options.evidence)
            if crop.tentative and seal.score < KEPT_IF_TENTATIVE:
                continue
            draft.readings.append((seal, crop.box is None))
            claimed = case.compared.get(options.claim or "")
            if seal.decision != "match" and claimed and claimed[0] >= self._bundle.thresholds.review:
                draft.imitations.append(seal)

    def _seal(self, crop: Crop, case: Case, with_evidence: bool) -> Seal:
        scored, angle, size_ratio, pictures = in_order(case.scored, self._bundle.thresholds), None, None, None
        if scored:
            best = scored[0][1]
            to_crop = case.query.canvas.to_source @ best.fit.transform
            angle = round(turn_of(best.fit.transform), 1) + 0.0  # never -0.0
            entry = best.fit.hit.entry
            if crop.dpi and entry.millimetres:
                size_ratio = (
                    scale_of(best.fit.transform) * scale_of(case.query.canvas.to_source) / PLATE_REACH
                )
                size_ratio *= 25.4 / crop.dpi / entry.millimetres
            if with_evidence and (enrolled := self._index.aligned(entry.impression)):
                template = evidence.picture(enrolled.crop, enrolled.canvas.to_source @ enrolled.pose)
                pictures = evidence.make_evidence(
                    evidence.picture(crop.pixels, to_crop),
                    template,
                    (best.registered, best.fit.template.plate),
                    best.marked,
                )
        candidates = _candidates(scored, case.hits)
        if self._matcher.verifies:
            decision, reason = decide(scored, size_ratio, case.crowded, self._bundle.thresholds)
        else:
            decision, reason = decide_unverified(candidates, self._bundle.thresholds)
        box = crop.box or case.query.window(1)
        name = candidates[0].name if decision == "match" else None
        return Seal(
            crop.page,
            box,
            angle,
            decision,
            name,
            candidates[0].score if candidates else 0.0,
            reason,
            candidates,
            pictures,
        )

    def _result(self, draft: _Draft, claim: str | None) -> Result:
        seals = tuple(
            sorted(without_double_readings(draft.readings), key=lambda seal: (seal.page, -seal.score))
        )
        verified = None
        if claim:
            imitated = any(seal in seals for seal in draft.imitations)
            verified = any(seal.name == claim for seal in seals) and not imitated and not draft.errors
        error = "; ".join(draft.errors) or None
        return Result(
            draft.file, error, seals, draft.pages, self._bundle.fingerprint, verified, tuple(draft.previews)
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
