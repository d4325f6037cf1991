"""Files to results: read, detect, match in batches, decide."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from runtime.detect.crops import Crop, Mode, find_crops, without_double_readings
from runtime.errors import InputError
from runtime.examine import Examiner
from runtime.gallery.index import Index
from runtime.gallery.table import Table
from runtime.io.read import Source, name_of, read_pages
from runtime.reporting import evidence
from runtime.results import Result, Seal
from runtime.retrieve.align import align
from runtime.retrieve.model import Model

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
        self._examiner = Examiner(model, index)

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
                    self._recognize(waiting, table, options)
                    waiting = []
        if waiting:
            self._recognize(waiting, table, options)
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

    def _recognize(self, waiting: list[tuple[_Draft, Crop]], table: Table, options: Options) -> None:
        with self._stage("align"):
            queries = align(self._backend, [crop.pixels for _, crop in waiting])
        with self._stage("match"):
            claims = [options.claim] if options.claim else []
            crops = [crop for _, crop in waiting]
            findings = self._examiner.examine(crops, queries, table, claims, options.evidence)
        for (draft, crop), finding in zip(waiting, findings, strict=True):
            if finding:
                draft.readings.append((finding.seal, crop.box is None))
                claimed = finding.claims.get(options.claim or "")
                if finding.seal.decision != "match" and claimed and claimed.decision != "unknown":
                    draft.imitations.append(finding.seal)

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
