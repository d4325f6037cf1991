"""The steps of `group`, in order."""

import json
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from runtime import reading
from runtime.detect.crops import Mode
from runtime.gallery.index import Index, Progress
from runtime.gallery.store import Gallery, normalized
from runtime.grouping.collect import scan
from runtime.grouping.designs import Die, designs_of
from runtime.grouping.dies import best_first, sort_into_dies
from runtime.grouping.folder import write_folder
from runtime.grouping.groups import Group, Grouping, Occurrence, Status
from runtime.grouping.siblings import parted
from runtime.grouping.stamps import Panel, Stamps
from runtime.grouping.work import Stamp, Work
from runtime.pipeline import file_version, in_order
from runtime.retrieve.model import Model

LONGEST_TITLE, LONGEST_FOLDER = 60, 240  # characters, and bytes
NOT_IN_A_FOLDERS_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^\.|^__MACOSX')


class Settings(NamedTuple):
    mode: Mode
    read: bool
    threads: int
    progress: Progress


def group(
    model: Model, gallery: Gallery, known: Index, files: Sequence[str], folder: Path, settings: Settings
) -> Grouping:
    mode, read, threads, progress = settings
    if read:
        reading.require()
    setup = (
        model.key,
        model.bundle.fingerprint,
        model.bundle.config.thresholds.match,
        mode,
        gallery.last_mark(),
    )
    versions = {file: json.dumps([file_version(file), setup]) for file in files}
    with closing(Work(folder)) as work:
        pending = progress(work.pending(versions), "reading")
        for scanned in in_order(
            lambda file: scan(model, known, mode, file, versions[file]), pending, threads
        ):
            work.add(scanned)
        stamps = Stamps(model, work)
        designs = _designs(stamps, settings) if stamps.by_id else []
        passed = list(in_order(lambda dies: _passing(stamps, dies), progress(designs, "checking"), threads))
        texts: list[tuple[str, ...] | None] = [None] * len(designs)
        if read:
            texts = list(
                in_order(lambda dies: _text(stamps, dies), progress(designs, "reading text"), threads)
            )
        taken = {name.casefold() for name in gallery.names()}
        names = list(_names(designs, texts, taken))
        name_of = {die: name for dies, name in zip(designs, names, strict=True) for die in dies}
        groups: list[Group] = []
        pictures: dict[str, Stamp] = {}
        for dies, name, subfolder, late, text in zip(
            designs, names, _subfolders(names), passed, texts, strict=True
        ):
            occurrences = dict(_occurrences(stamps, dies, late, subfolder))
            pictures |= {one.image: stamps.by_id[key] for key, one in occurrences.items() if one.image}
            resembles = name_of.get(near) if (near := dies[0].resembles) and near not in dies else None
            if occurrences:
                groups.append(Group(name, bool(dies[0].known), tuple(occurrences.values()), resembles, text))
        grouping = Grouping(tuple(groups), work.errors())
        write_folder(folder, grouping, pictures, work, progress)
    return grouping


def _designs(stamps: Stamps, settings: Settings) -> list[list[Die]]:
    order = best_first(stamps, settings.threads, settings.progress)
    unnamed = [key for key in order if not stamps.by_id[key].facts.matches]
    designs = designs_of(stamps, order, sort_into_dies(stamps, unnamed, settings.threads, settings.progress))
    parts = in_order(partial(parted, stamps), settings.progress(designs, "comparing"), settings.threads)
    designs = sorted(chain(*parts), key=lambda dies: -sum(len(die.stamps) for die in dies))
    sure = {key for key, stamp in stamps.by_id.items() if not stamp.facts.tentative}
    return [dies for dies in designs if any(sure.intersection(die.stamps) for die in dies)]


def _passing(stamps: Stamps, dies: list[Die]) -> set[int]:
    """Those of the rarer dies' stamps that verify against the group's templates after all."""
    main, doubtful = dies[0], [key for die in dies[1:] for key in die.stamps]
    if main.known or not doubtful:  # For a known name, the gallery has had the last word.
        return set()
    with closing(Panel(stamps)) as panel:
        panel.add(main.stamps[0], main.stamps[: stamps.model.bundle.config.grouping.templates])
        return {key for key in doubtful if (seal := panel.judge([key])[0]) and seal.decision == "match"}


def _text(stamps: Stamps, dies: list[Die]) -> tuple[str, ...]:
    best = next((key for die in dies for key in die.stamps), None)
    lines = () if best is None else stamps.work.text(best)
    if best is not None and lines is None:
        lines = reading.read_seal(stamps.aligned([best])[0], stamps.model.bundle.config.reading)
        stamps.work.add_text(best, lines)
    return lines or ()


def _names(designs: list[list[Die]], texts: list[tuple[str, ...] | None], taken: set[str]) -> Iterator[str]:
    """No new group gets a name of the gallery's, or enrolling the folder would mix two seals."""
    numbered = (name for number in count(1) if (name := f"group-{number:04}") not in taken)
    for dies, text in zip(designs, texts, strict=True):
        title = normalized(_safe(" ".join((text or ())[:2]))[:LONGEST_TITLE])
        name = dies[0].known or _unused(title or next(numbered), taken)
        taken.add(name.casefold())
        yield name


def _subfolders(names: Iterable[str]) -> Iterator[str]:
    taken: set[str] = set()
    for name in names:
        subfolder = _unused(_safe(name).encode()[:LONGEST_FOLDER].decode(errors="ignore"), taken)
        taken.add(subfolder.casefold())
        yield subfolder


def _safe(name: str) -> str:
    return NOT_IN_A_FOLDERS_NAME.sub("_", name)


def _unused(name: str, taken: Container[str]) -> str:
    variants = (f"{name} ({number})" if number > 1 else name for number in count(1))
    return next(variant for variant in variants if variant.casefold() not in taken)


def _occurrences(
    stamps: Stamps, dies: list[Die], passed: set[int], subfolder: str
) -> Iterator[tuple[int, Occurrence]]:
    templates = stamps.model.bundle.config.grouping.templates
    verified = dies[0].stamps + [key for die in dies[1:] for key in die.stamps if key in passed]
    apart = filter(None, ([key for key in die.stamps if key not in passed] for die in dies[1:]))
    numbers = {"template": count(1), "apart": count(1)}
    for die, keys in enumerate([verified, *apart], 1):
        for place, key in enumerate(keys):
            chosen = place < min(templates, len(dies[0].stamps))
            status: Status = "apart" if die > 1 else "template" if chosen else "verified"
            kind = "apart" if die > 1 else "seals"
            image = f"{kind}/{subfolder}/{next(numbers[status])}.png" if status in numbers else None
            stamp = stamps.by_id[key]
            yield key, Occurrence(stamp.file, stamp.facts.page, stamp.facts.box, status, die, image)
