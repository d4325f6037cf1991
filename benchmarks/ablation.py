"""What each stage buys and costs: the same scans with that stage switched off."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import fields, is_dataclass
from itertools import chain, islice, product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.figures import Bench, Figure, share
from benchmarks.forgeries import imitations, lettered_designs
from benchmarks.real import design_of, matched, read_seals
from benchmarks.registries import enrolled, scan_of
from runtime.bundle import DEFAULT, MANIFEST
from runtime.config import Config
from train.generator.impression import CLEAN, HARSH, WORN, press
from train.generator.registries import Registry

TURN = 50  # scans. With fewer, each setting would find the cache full of the others.


class Trial(NamedTuple):
    scan: np.ndarray
    name: str | None  # None for a forgery


def switches() -> dict[str, str]:
    """Each boolean of the configuration, and its section."""
    sections = {one.name: getattr(Config(), one.name) for one in fields(Config)}
    return {
        name: section
        for section, values in sections.items()
        if is_dataclass(values)
        for name, value in vars(values).items()
        if value is True
    }


def without(stage: str, folder: Path, model: Path | None = None) -> Path:
    """A copy of the bundle in `folder`, with one stage off."""
    bundle = Path(shutil.copytree(model or DEFAULT, folder / f"without-{stage}"))
    manifest = json.loads((bundle / MANIFEST).read_bytes())
    manifest["config"].setdefault(switches()[stage], {})[stage] = False
    (bundle / MANIFEST).write_text(json.dumps(manifest))
    return bundle


def _workload(bench: Bench) -> tuple[Path, list[Trial]]:
    registry, size = Registry(0, "companies", held_out=True), bench.count(1000)
    gallery = Path(shutil.copy(enrolled(bench, registry, size), bench.scratch / "ablation.db"))
    trials = [Trial(scan_of(registry, number), str(number)) for number in range(size // 3)]
    with bench.recognizer(gallery) as recognizer:
        for number, one in enumerate(islice(lettered_designs(260_000), bench.count(160))):
            name, conditions = f"mixed {number}", [WORN] * 3 if number % 4 == 0 else [CLEAN]
            templates = [press(one.random, one.die, each, one.colour).image for each in conditions]
            recognizer.enroll(name, *templates, force=True, mode="crop")
            trials += [
                Trial(press(one.random, one.die, each, one.colour).image, name) for each in (WORN, HARSH)
            ]
            forged = list(imitations(one).values())[:3]
            trials += [Trial(press(one.random, die, WORN, one.colour).image, None) for die in forged]
        for name, (template, *scans) in read_seals(bench.real / "seals").items() if bench.real else ():
            if design_of(name) == name:
                recognizer.enroll(name, template, force=True)
                trials += [Trial(scan, name) for scan in scans]
    return gallery, trials


def ablation(bench: Bench) -> Iterator[Figure]:
    """The settings take turns, so that their times compare. Detection's stages need `--real` pages."""
    gallery, trials = _workload(bench)
    models = {"every stage": bench.model} | {
        f"without {stage}": without(stage, bench.scratch, bench.model) for stage in switches()
    }
    pages = sorted(bench.real.glob("pages/*"))[:: round(4 / min(1, bench.scale))] if bench.real else []
    with ExitStack() as stack:
        recognizers = {
            label: stack.enter_context(bench.recognizer(gallery, model=one)) for label, one in models.items()
        }
        found: dict[str, list] = {label: [] for label in models}
        times: dict[str, list[float]] = {label: [] for label in models}
        crops = [trial.scan for trial in trials]
        turns = chain(
            (crops[first : first + TURN] for first in range(0, len(crops), TURN)),
            (
                [np.asarray(cv2.imread(str(page))) for page in pages[first : first + 8]]
                for first in range(0, len(pages), 8)
            ),
        )
        for scans in turns:
            for (label, recognizer), scan in product(recognizers.items(), scans):
                start = time.perf_counter()
                found[label].append(recognizer.identify(scan))
                times[label].append(1000 * (time.perf_counter() - start))
    for label, answers in found.items():
        names = [(trial.name, matched(seals)) for trial, seals in zip(trials, answers, strict=False)]
        yield share(f"{label}: genuine matched", (answer == name for name, answer in names if name))
        yield share("  matched wrongly", (answer not in (name, None) for name, answer in names))
        yield Figure("  mean time a crop", float(np.mean(times[label][1 : len(trials)])), "ms")
        if pages:
            yield Figure(f"  seals on {len(pages)} real pages", sum(map(len, answers[len(trials) :])), "")
            yield Figure("  mean time a page", float(np.mean(times[label][len(trials) :])), "ms")
