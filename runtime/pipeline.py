"""Files to results: read, detect, match in batches, decide."""

import hashlib
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from runtime import reading
from runtime.detect.crops import Crop, Mode
from runtime.detect.drafts import crops_of
from runtime.detect.remainder import lies_in_any
from runtime.enrollment import aligned_crops
from runtime.errors import GalleryError, InputError
from runtime.examine import Finding
from runtime.gallery.index import Index
from runtime.gallery.table import Table
from runtime.io.read import Source, name_of, read_pages
from runtime.recheck import RecheckingExaminer
from runtime.reporting import evidence
from runtime.results import Box, Result, Seal
from runtime.retrieve.align import Aligned
from runtime.retrieve.model import Model

WAITING_PIXELS = 20_000_000  # Crops wait for a fuller batch only while they take little memory.
ATTEMPTS = 3
Observer = Callable[[str, float], None]  # a stage, and the seconds that one call of it took
Checkpoint = Callable[[], None]  # Is called between pages and batches. It may wait, or raise to end the work.


@dataclass(frozen=True)
class Options:
    mode: Mode = "auto"
    evidence: bool = False
    claim: str | None = None
    also: tuple[str, ...] = ()
    all_marks: bool = False
    read: bool = False
    previews: bool = False

    @property
    def claims(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.claim, *self.also))) if self.claim else ()


@dataclass
class _Notes:
    file: str | None
    sha256: str | None = None
    pages: int = 0
    errors: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    previews: list[evidence.Preview] = field(default_factory=list)
    boxes: dict[int, list[Box]] = field(default_factory=dict)  # of each page's crops

    def note(self, crops: list[Crop]) -> list[Crop]:
        for crop in crops:
            self.boxes.setdefault(crop.page, []).extend([crop.box] if crop.box else [])
        return crops


class Pipeline:
    def __init__(self, model: Model, index: Index, observer: Observer | None = None) -> None:
        self._backend, self._bundle = model.backend, model.bundle
        self._index, self._observer = index, observer
        self._examiner = RecheckingExaminer(model, index)

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if self._observer:
            self._observer(name, time.perf_counter() - start)

    def run(
        self, sources: Sequence[Source], options: Options, checkpoint: Checkpoint | None = None
    ) -> list[Result]:
        if options.read:
            reading.require()
        for _ in range(ATTEMPTS):
            snapshot = self._index.snapshot()
            files = self._examined(sources, snapshot.table, options, checkpoint or (lambda: None))
            if not self._index.spoiled(snapshot):
                return [self._result(notes, options.claims, snapshot.revision) for notes in files]
        raise GalleryError("the gallery was replaced again and again during the search")

    def _examined(
        self, sources: Sequence[Source], table: Table, options: Options, checkpoint: Checkpoint
    ) -> list[_Notes]:
        files = [_Notes(name_of(source)) for source in sources]
        waiting: list[tuple[_Notes, Crop]] = []
        for source, notes in zip(sources, files, strict=True):
            for crop in self._crops(source, notes, options, checkpoint):
                waiting.append((notes, crop))
                if (
                    len(waiting) == self._backend.batch
                    or sum(one.pixels.size for _, one in waiting) > WAITING_PIXELS
                ):
                    checkpoint()
                    self._recognize(waiting, table, options)
                    waiting = []
        if waiting:
            checkpoint()
            self._recognize(waiting, table, options)
        return files

    def _crops(
        self, source: Source, notes: _Notes, options: Options, checkpoint: Checkpoint
    ) -> Iterator[Crop]:
        pages, version = read_pages(source, drafts=not options.read), file_version(notes.file)
        while True:
            checkpoint()
            with self._stage("read"):
                page = next(pages, None)
            if page is None:
                break
            if isinstance(page, InputError):
                notes.errors.append(str(page))
                continue
            notes.pages += 1
            with self._stage("detect"):
                crops = notes.note(crops_of(self._backend, self._bundle, page, options.mode))
            if options.evidence or options.previews:
                shown = crops + [part for crop in crops if crop.search for part in crop.search()]
                notes.previews.append(evidence.preview(page, [(crop.box, crop.pixels) for crop in shown]))
            del page  # Or two pages would be in memory while the next one decodes.
            yield from crops
        if notes.pages:  # A file past the limit is refused without being read.
            notes.sha256 = _sha256(source)
            if file_version(notes.file) != version:
                notes.sha256 = None
                notes.errors.append("the file changed while it was being read")

    def _recognize(self, waiting: list[tuple[_Notes, Crop]], table: Table, options: Options) -> None:
        crops = [
            replace(crop, tentative=False) if options.all_marks and crop.printed else crop
            for _, crop in waiting
        ]
        with self._stage("align"):
            queries = aligned_crops(self._backend, crops)
        with self._stage("match"):
            findings = self._examiner.examine(crops, queries, table, options.claims, options.evidence)
        for (notes, _), crop, query, finding in zip(waiting, crops, queries, findings, strict=True):
            if (others := self._in_place_of(crop, finding)) is not None:
                if others:
                    self._recognize([(notes, other) for other in notes.note(others)], table, options)
            elif finding:
                rest, finding = finding.rest, replace(finding, rest=None)
                notes.findings.append(self._with_text(finding, query) if options.read else finding)
                if rest and not lies_in_any(rest, [box for box in notes.boxes[crop.page] if box != crop.box]):
                    self._recognize([(notes, rest)], table, options)

    def _in_place_of(self, crop: Crop, finding: Finding | None) -> list[Crop] | None:
        """The crops to examine instead, or None if this finding stands."""
        if finding and finding.needs_original and crop.sharper:
            return [replace(crop.sharper(), tentative=crop.tentative)]
        if not crop.search or (finding and not finding.needs_search):
            return None
        with self._stage("detect"):
            found = crop.search()
        return None if [(one.box, one.tentative) for one in found] == [(None, False)] else found

    def _with_text(self, finding: Finding, query: Aligned) -> Finding:
        with self._stage("text"):
            text = reading.read_seal(query, self._bundle.config.reading)
        claims = {name: replace(seal, text=text) for name, seal in finding.claims.items()}
        return replace(finding, seal=replace(finding.seal, text=text), claims=claims)

    def _result(self, notes: _Notes, claims: Sequence[str], revision: int) -> Result:
        findings = notes.findings
        unverified = tuple(claims) if notes.errors else _unverified(findings, claims)
        return Result(
            file=notes.file,
            error="; ".join(notes.errors) or None,
            seals=tuple(sorted(map(_as_claimed, findings), key=lambda seal: (seal.page, -seal.score))),
            pages=notes.pages,
            model=self._bundle.fingerprint,
            verified=not unverified if claims else None,
            previews=tuple(notes.previews),
            unverified=unverified,
            sha256=notes.sha256,
            threshold=self._bundle.config.thresholds.match,
            revision=revision,
        )


def in_order[Job, Outcome](
    work: Callable[[Job], Outcome], jobs: Iterable[Job], threads: int
) -> Iterator[Outcome]:
    """Like a pool's `map`, but it takes jobs only a little ahead of its caller."""
    if threads == 1:
        yield from map(work, jobs)
        return
    running: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        for future in running:
            yield future.result()


def _as_claimed(finding: Finding) -> Seal:
    """One die under two names is ambiguous, until one of them is claimed."""
    seals = finding.seal, *finding.claims.values()
    return next((seal for seal in seals if seal.decision == "match"), finding.seal)


def _unverified(findings: Sequence[Finding], claims: Sequence[str]) -> tuple[str, ...]:
    """The names that have no seal of their own, or that a failed seal resembles."""
    holders: dict[int, str] = {}

    def seat(name: str, tried: set[int]) -> bool:
        for place, finding in enumerate(findings):
            if finding.claims[name].decision == "match" and place not in tried:
                tried.add(place)
                if place not in holders or seat(holders[place], tried):
                    holders[place] = name
                    return True
        return False

    failed = [finding for finding in findings if _as_claimed(finding).decision != "match"]
    return tuple(
        name
        for name in claims
        if any(finding.claims[name].decision == "review" for finding in failed) or not seat(name, set())
    )


def file_version(file: str | None) -> tuple[int, int] | None:
    """Its size and the time of its last write, if it is there."""
    if file is not None:
        with suppress(OSError, ValueError):
            status = os.stat(file)
            return status.st_size, status.st_mtime_ns
    return None


def _sha256(source: Source) -> str | None:
    if isinstance(source, bytes | bytearray | memoryview):
        return hashlib.sha256(source).hexdigest()
    if (file := name_of(source)) is not None:
        with suppress(OSError), open(file, "rb", buffering=0) as opened:
            digest = hashlib.sha256()
            while piece := opened.read(1 << 18):
                digest.update(piece)
            return digest.hexdigest()
    return None
