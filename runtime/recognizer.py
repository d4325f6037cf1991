"""The one class to learn."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace as changed
from itertools import islice
from typing import Self

from runtime import enrollment
from runtime.backends import open_backend
from runtime.bundle import load_bundle
from runtime.detect.crops import Mode
from runtime.errors import InputError
from runtime.gallery.index import Index, Progress
from runtime.gallery.store import Change, Gallery, clean_name
from runtime.io.read import Source
from runtime.pipeline import Observer, Options, Pipeline
from runtime.results import Box, Enrollment, Result, Seal
from runtime.retrieve.model import open_model
from runtime.samples import SAMPLES
from runtime.verify.match import Matcher

PathLike = str | os.PathLike[str]


class Recognizer:
    """Enrolls seals in a gallery file and finds them on scans. Any thread may call any method.

    `gallery` is created by the first enrollment; None keeps it in memory. `threads` is how many
    threads `identify_many` may use; every other call runs on its caller's thread. `model` is a
    bundle's folder. `threshold` replaces the bundle's least score for a match. `precision` may be
    "fp16" on a GPU. `progress` wraps long loops as tqdm does, and `observer` is told the seconds that each stage takes.
    """

    def __init__(
        self,
        gallery: PathLike | None,
        device: str = "auto",
        threads: int = 1,
        *,
        model: PathLike | None = None,
        threshold: float | None = None,
        precision: str = "fp32",
        progress: Progress | None = None,
        observer: Observer | None = None,
    ) -> None:
        if threads < 1:
            raise InputError(f"threads must be 1 or more, not {threads}")
        bundle = load_bundle(model)
        if threshold is not None:
            if not 0.5 <= threshold <= 1:
                raise InputError(f"the threshold must be from 0.5 to 1, not {threshold}")
            thresholds = changed(bundle.config.thresholds, match=threshold)
            bundle = changed(bundle, config=changed(bundle.config, thresholds=thresholds))
        self._bundle, self.threads = bundle, threads
        self._backend = open_backend(device, bundle, precision)
        self._model = open_model(bundle, self._backend)
        self._gallery = Gallery(gallery)
        self._index = Index(self._gallery, self._model, progress)
        self._pipeline = Pipeline(self._model, self._index, observer)

    @property
    def device(self) -> str:
        """The device in use, which is never "auto"."""
        return self._backend.name

    @property
    def batch(self) -> int:
        """How many crops the device works on at once."""
        return self._backend.batch

    @property
    def fingerprint(self) -> str:
        return self._bundle.fingerprint

    @property
    def threshold(self) -> float:
        """The least score of a match."""
        return self._bundle.config.thresholds.match

    def identify(self, source: Source, *, mode: Mode = "auto", evidence: bool = False) -> list[Seal]:
        """The seals of one scan, by page and then best first. Raises if any page cannot be read."""
        return list(_whole(self._pipeline, source, Options(mode, evidence)).seals)

    def verify(self, name: str, source: Source, *, mode: Mode = "auto", evidence: bool = False) -> Result:
        """Whether the scan carries the seal `name` and no failed look-alike. The result is true if so."""
        return _whole(self._pipeline, source, Options(mode, evidence, self._enrolled(name)))

    def identify_many(
        self,
        sources: Iterable[Source],
        *,
        claim: str | None = None,
        mode: Mode = "auto",
        evidence: bool = False,
    ) -> Iterator[Result]:
        """One result per source, in order, worked on in batches. A bad file gets an `error`.

        With a `claim`, each result also says whether it is `verified` as that name.
        """
        if isinstance(sources, str | bytes) or getattr(sources, "ndim", 4) < 4:
            raise InputError("identify_many takes a list of sources; for one, call identify")
        options = Options(mode, evidence, None if claim is None else self._enrolled(claim))
        self._index.table()  # A missing gallery raises now, not at the first result.
        return self._results(iter(sources), options)

    def _results(self, sources: Iterator[Source], options: Options) -> Iterator[Result]:
        batches = iter(lambda: list(islice(sources, self.batch)), [])
        if self.threads == 1:
            for batch in batches:
                yield from self._pipeline.run(batch, options)
            return
        running: deque[Future[list[Result]]] = deque()
        with ThreadPoolExecutor(self.threads) as pool:
            for batch in batches:
                running.append(pool.submit(self._pipeline.run, batch, options))
                if len(running) > 2 * self.threads:
                    yield from running.popleft().result()
            for future in running:
                yield from future.result()

    def _enrolled(self, name: str) -> str:
        name = clean_name(name)
        self._gallery.require(name)
        return name

    def enroll(
        self,
        name: str,
        *sources: Source,
        add: bool = False,
        replace: bool = False,
        mode: Mode = "auto",
        page: int | None = None,
        box: Box | None = None,
    ) -> Enrollment:
        """Store impressions of one seal, all or none. They are on disk when this returns.

        A name that has other images needs `add` or `replace`. `page` and `box` choose among the
        seals of a document.
        """
        name = clean_name(name)
        self._model.admit(name)
        if not sources or (add and replace):
            raise InputError("choose add or replace, not both" if sources else "there is no image to enroll")
        choice = enrollment.Choice(mode, page, box)
        prepared = [enrollment.prepare(self._model, source, choice) for source in sources]
        impressions = [one.impression for one in prepared]
        added = self._gallery.enroll(name, impressions, self._model.key, add, replace)
        matcher = Matcher(self._model, self._index)
        templates = [one.aligned for one in prepared] if added else []
        return Enrollment(name, added, enrollment.warnings_for(name, templates, matcher, self._index.table()))

    def rename(self, name: str, new_name: str) -> None:
        self._model.admit(clean_name(new_name))
        self._gallery.rename(clean_name(name), clean_name(new_name))

    def remove(self, name: str) -> None:
        """Erase a seal's crops and features. Only its name stays, in the log."""
        self._gallery.remove(clean_name(name))
        self._index.table()  # which erases them from memory too

    def exists(self) -> bool:
        """Whether anything has ever been enrolled, and so created the gallery."""
        return self._gallery.exists()

    def names(self) -> dict[str, int]:
        """Each enrolled name, with its number of impressions."""
        return self._gallery.names()

    def impressions(self, name: str) -> list[bytes]:
        """A seal's enrolled crops, as PNG files."""
        return self._gallery.pngs(clean_name(name))

    def log(self) -> list[Change]:
        return self._gallery.log()

    def backup(self, destination: PathLike) -> None:
        """Copy the gallery to a new file. It is safe while the gallery is in use."""
        self._gallery.backup(destination)

    def compare(
        self, template: Source, scan: Source, *, mode: Mode = "auto", evidence: bool = False
    ) -> Result:
        """Verify `scan` against `template` alone. The gallery is neither read nor changed."""
        gallery = Gallery(None)
        try:
            prepared = enrollment.prepare(self._model, template, enrollment.Choice(mode))
            gallery.enroll("template", [prepared.impression], self._model.key, False, False)
            pipeline = Pipeline(self._model, Index(gallery, self._model))
            return _whole(pipeline, scan, Options(mode, evidence, "template"))
        finally:
            gallery.close()

    def warm_up(self) -> None:
        """Compile every kernel and load the gallery, so that the first scan is as quick as any."""
        for scan in ("page.jpg", "stranger.jpg"):
            self.compare(SAMPLES / "seals" / "office-stamp.png", SAMPLES / "scans" / scan)
        if self.exists():
            self._index.table()

    def close(self) -> None:
        self._gallery.close()
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _whole(pipeline: Pipeline, source: Source, options: Options) -> Result:
    (result,) = pipeline.run([source], options)
    if result.error:
        raise InputError(f"{result.file}: {result.error}" if result.file else result.error)
    return result
