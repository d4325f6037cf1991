"""The one class to learn."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace as changed
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Self

from runtime import enrollment, reading
from runtime.admission import admit
from runtime.backends import Backend, open_backend
from runtime.bundle import load_bundle
from runtime.detect.crops import Mode, find_crops
from runtime.enrollment import checked_box
from runtime.errors import InputError
from runtime.gallery.crops import EnrolledImpression, enrolled_impression
from runtime.gallery.index import Index, Progress
from runtime.gallery.store import Change, Gallery, clean_name, taken
from runtime.grouping.groups import Grouping
from runtime.io.files import find_files
from runtime.io.page import Page
from runtime.io.read import Source
from runtime.pipeline import Checkpoint, Observer, Options, Pipeline, in_order
from runtime.results import Box, Enrollment, Result, Seal
from runtime.retrieve.model import open_model
from runtime.samples import SAMPLES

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
        device: str | Backend = "auto",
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
        self._progress: Progress = progress or (lambda items, label: items)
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

    def identify(
        self,
        source: Source,
        *,
        mode: Mode = "auto",
        evidence: bool = False,
        all_marks: bool = False,
        read: bool = False,
    ) -> list[Seal]:
        """The seals of one scan, by page and then best first. Raises if any page cannot be read.

        `all_marks` adds printed marks that resemble nothing enrolled. `read` gives each seal its `text`.
        """
        return list(_whole(self._pipeline, source, Options(mode, evidence, None, (), all_marks, read)).seals)

    def verify(
        self,
        name: str,
        source: Source,
        *,
        also: Iterable[str] = (),
        mode: Mode = "auto",
        evidence: bool = False,
        all_marks: bool = False,
        read: bool = False,
    ) -> Result:
        """Whether the scan carries the seal `name`, each of `also`, and no failed look-alike of any.

        The result is true if so.
        """
        options = Options(mode, evidence, self._enrolled(name), self._all_enrolled(also), all_marks, read)
        return _whole(self._pipeline, source, options)

    def identify_many(
        self,
        sources: Iterable[Source],
        *,
        claim: str | None = None,
        also: Iterable[str] = (),
        mode: Mode = "auto",
        evidence: bool = False,
        all_marks: bool = False,
        read: bool = False,
        previews: bool = False,
        checkpoint: Checkpoint | None = None,
    ) -> Iterator[Result]:
        """One result per source, in order, worked on in batches. A bad file gets an `error`.

        With a `claim`, each result also says whether it is `verified` as that name and each of `also`.
        `previews` adds pictures of the pages. `checkpoint` is called between pages, and may wait or raise.
        """
        if isinstance(sources, str | bytes) or getattr(sources, "ndim", 4) < 4:
            raise InputError("identify_many takes a list of sources; for one, call identify")
        claim, also = None if claim is None else self._enrolled(claim), self._all_enrolled(also)
        if also and claim is None:
            raise InputError("`also` adds names to a claim, and there is no claim")
        options = Options(mode, evidence, claim, also, all_marks, read, previews)
        if read:
            reading.require()
        self._index.table()  # A missing gallery raises now, not at the first result.
        return self._results(iter(sources), options, checkpoint)

    def _results(
        self, sources: Iterator[Source], options: Options, checkpoint: Checkpoint | None
    ) -> Iterator[Result]:
        batches = iter(lambda: list(islice(sources, self.batch)), [])
        run = partial(self._pipeline.run, options=options, checkpoint=checkpoint)
        for results in in_order(run, batches, self.threads):
            yield from results

    def group(
        self,
        paths: PathLike | Iterable[PathLike],
        output: PathLike,
        *,
        mode: Mode = "auto",
        read: bool = False,
    ) -> Grouping:
        """Group the stamps in these files and folders by design, and write the folder `output`.

        Enrolled seals keep their names, and with `read` the others are named by their text. A second
        call with the same folder resumes.
        """
        from runtime.grouping import job

        if self._bundle.kind != "sealmatch":
            raise InputError("grouping needs a model that can verify")
        folder = Path(output).resolve()
        given: Iterable[PathLike] = [paths] if isinstance(paths, str | os.PathLike) else paths
        found = find_files(os.fspath(path) for path in given)
        files = {os.path.realpath(file): file for file in found}  # A file that is named twice counts once.
        outside = [file for real, file in files.items() if not real.startswith(os.path.join(folder, ""))]
        if files and not outside:
            raise InputError(f"{output}: it holds the scans; choose a new or empty folder")
        settings = job.Settings(mode, read, self.threads, self._progress)
        return job.group(self._model, self._gallery, self._index, outside, Path(output), settings)

    def locate(self, page: Page, mode: Mode = "auto") -> list[Box | None]:
        """The seals on a decoded page, whatever is enrolled. None stands for the whole image."""
        return [
            crop.box for crop in find_crops(self._backend, self._bundle, page, mode) if not crop.tentative
        ]

    def _all_enrolled(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self._enrolled, [names] if isinstance(names, str) else names))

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
        force: bool = False,
        mode: Mode = "auto",
        page: int | None = None,
        box: Box | None = None,
        ignore: Sequence[Box] = (),
        checkpoint: Checkpoint | None = None,
    ) -> Enrollment:
        """Store impressions of one seal, all or none. They are on disk when this returns.

        A name that has other images needs `add` or `replace`. `page` and `box` choose among the
        seals of a document, and `ignore` marks fields that change, in the same pixels. An impression
        that is plainly another seal than the name's others, or an empty frame, needs `force`.
        """
        name = clean_name(name)
        self._model.admit(name)
        if not sources or (add and replace):
            raise InputError("choose add or replace, not both" if sources else "there is no image to enroll")
        box, ignore = None if box is None else checked_box(box), tuple(map(checked_box, ignore))
        choice = enrollment.Choice(mode, page, box, ignore)
        prepared = [enrollment.prepare(self._model, source, choice, checkpoint) for source in sources]
        index = self._index if self.exists() else None
        held = self._gallery.digests(name) if index else {}
        new = {one.impression.digest: one for one in prepared if replace or one.impression.digest not in held}
        if held and new and not (add or replace):
            raise taken(name)
        warnings = admit(self._model, index, name, list(new.values()), bool(held) and not replace, force)
        written = self._gallery.enroll(
            name, [one.impression for one in prepared], self._model.key, add, replace
        )
        return Enrollment(name, written.added, warnings, written.impressions, written.erased)

    def rename(self, name: str, new_name: str) -> None:
        self._model.admit(clean_name(new_name))
        self._gallery.rename(clean_name(name), clean_name(new_name))

    def remove(self, name: str, impression: int | None = None) -> None:
        """Erase a seal's crops and features, or those of one impression. The name stays in the log."""
        self._gallery.remove(clean_name(name), impression)
        self._index.table()  # which erases them from memory too

    def exists(self) -> bool:
        """Whether anything has ever been enrolled, and so created the gallery."""
        return self._gallery.exists() if self._gallery.path else self._gallery.revision() > 0

    def names(self, search: str = "", offset: int = 0, limit: int | None = None) -> dict[str, int]:
        """The enrolled names that contain `search` in any case, in order, with their numbers of impressions."""
        return self._gallery.names(search, offset, limit)

    def count(self, search: str = "") -> int:
        """How many names there are."""
        return self._gallery.count(search)

    def impressions(self, name: str) -> list[bytes]:
        """A seal's enrolled crops, as PNG files."""
        return [stored.png for stored in self._gallery.stored(clean_name(name))]

    def enrolled(self, name: str) -> list[EnrolledImpression]:
        """The same, each with its id."""
        return list(map(enrolled_impression, self._gallery.stored(clean_name(name))))

    def log(self) -> list[Change]:
        return self._gallery.log()

    def backup(self, destination: PathLike) -> None:
        """Copy the gallery to a new file. It is safe while the gallery is in use."""
        self._gallery.backup(destination)

    def restore(self, backup: PathLike) -> None:
        """Make the gallery what a backup holds. It is safe while the gallery is in use."""
        self._gallery.restore(backup)
        self._index.table()  # What it undid must not stay in memory.

    def compare(
        self,
        template: Source,
        scan: Source,
        *,
        mode: Mode = "auto",
        evidence: bool = False,
        all_marks: bool = False,
        read: bool = False,
    ) -> Result:
        """Verify `scan` against `template` alone. `mode` is the scan's. The gallery is not involved."""
        prepared = enrollment.prepare(self._model, template, enrollment.Choice())
        with closing(Gallery(None)) as gallery:
            gallery.enroll("template", [prepared.impression], self._model.key, False, False)
            pipeline = Pipeline(self._model, Index(gallery, self._model))
            result = _whole(pipeline, scan, Options(mode, evidence, "template", (), all_marks, read))
        return changed(result, revision=None)

    def warm_up(self) -> None:
        """Compile every kernel and load the gallery, so that the first scan is as quick as any."""
        template, scans = SAMPLES / "seals" / "office-stamp.png", SAMPLES / "scans"
        for scan in ("page.jpg", "stranger.jpg"):
            self.compare(template, scans / scan)
        if self.exists():  # A GPU gets its copy at the first search.
            Pipeline(self._model, self._index).run([scans / "stranger.jpg"], Options())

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
