"""The main workload: a registry of seals that share one layout, with strangers and imitations among its scans."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from tqdm import tqdm

from benchmarks.figures import Bench, Figure, milliseconds, share
from benchmarks.real import decided, matched, nearest
from runtime import Recognizer, Seal, enrollment
from runtime.backends.cpu import CpuBackend
from runtime.bundle import load_bundle
from runtime.gallery.store import Gallery
from runtime.imaging.ink import make_ink_image
from runtime.retrieve.model import open_model
from runtime.verify.compare import Comparer
from train.generator import siblings
from train.generator.artwork import cut
from train.generator.impression import CLEAN, WORN, press
from train.generator.registries import Kind, Registry

IMITATIONS = ("one character", "typeface", "recut")
FIRST_STRANGER = 4_000_000


class Answer(NamedTuple):
    seals: list[Seal]
    milliseconds: float
    verifications: int


def template_of(registry: Registry, number: int) -> np.ndarray:
    seal = registry.seal(number)
    while True:  # Once in many thousands, the paper is of the ink's own colour.
        image = press(seal.random, seal.die, replace(CLEAN, diameter=(220, 280)), seal.colour).image
        if not make_ink_image(image).blank:
            return image


def enrolled(bench: Bench, registry: Registry, size: int) -> Path:
    """A gallery in the folder of runs, which an interrupted run goes on filling."""
    path, bundle = bench.runs / f"{registry.kind}-{registry.number}-{size}.db", load_bundle(bench.model)
    model = open_model(bundle, CpuBackend(bundle))
    with closing(Gallery(path)) as gallery:
        for number in tqdm(
            range(len(gallery.names()) if gallery.exists() else 0, size), "enrolling", delay=9, mininterval=5
        ):
            prepared = enrollment.prepare(model, template_of(registry, number), enrollment.Choice("crop"))
            gallery.enroll(str(number), [prepared.impression], model.key, False, False)
    return path


def scan_of(registry: Registry, number: int, imitation: str | None = None) -> np.ndarray:
    seal = registry.seal(number)
    random, die = Random(f"scan {number} {imitation}"), seal.die
    if imitation == "one character":
        die = cut(siblings.change_characters(random, seal.artwork, 1) or [])
    elif imitation:
        die = siblings.sibling(random, seal.artwork, imitation)
    return press(random, die, WORN, seal.colour).image


def answers(recognizer: Recognizer, scans: list[np.ndarray]) -> list[Answer]:
    compare, found, counts = Comparer.compare, list[list[Seal]](), list[int]()

    def counted(self: Comparer, pairs: list) -> list:
        counts[-1] += len(pairs)
        return compare(self, pairs)

    def identify(scan: np.ndarray) -> None:
        counts.append(0)
        found.append(recognizer.identify(scan))

    with patch.object(Comparer, "compare", counted):
        times = milliseconds(identify, scans).tolist()
    return list(map(Answer, found, times, counts))


def _measure(bench: Bench, kind: Kind, size: int, trials: int, strangers: int) -> Iterator[Figure]:
    registry, label = Registry(0, kind, held_out=True), f"{size:,} {kind}:"
    numbers = Random(label).sample(range(size), min(size, trials))
    with bench.recognizer(enrolled(bench, registry, size)) as recognizer:
        recognizer.warm_up()
        genuine = answers(recognizer, [scan_of(registry, number) for number in numbers])
        others = answers(recognizer, [scan_of(registry, FIRST_STRANGER + 5 * n) for n in range(strangers)])
        imitations = {
            how: answers(recognizer, [scan_of(registry, number, how) for number in numbers[: trials // 4]])
            for how in IMITATIONS
        }
    named = [(str(number), answer.seals) for number, answer in zip(numbers, genuine, strict=True)]
    yield share(f"{label} genuine matched", (matched(seals) == name for name, seals in named), at_least=95)
    yield share(
        "  matched as another", (matched(seals) not in (name, None) for name, seals in named), at_most=0
    )
    yield share("  top-1", (nearest(seals) == name for name, seals in named), at_least=99.5)
    yield share("  unknown", (decided(seals) == "unknown" for _, seals in named), at_most=0.5)
    yield share(
        f"{label} strangers unknown", (decided(one.seals) == "unknown" for one in others), at_least=95
    )
    yield share("  matched", (matched(one.seals) for one in others), at_most=0)
    for how, tried in imitations.items():
        yield share(
            f"{label} imitations by {how} in review",
            (decided(one.seals) == "review" for one in tried),
            at_least=90,
        )
        yield share("  matched", (matched(one.seals) for one in tried))
    for who, timed in (("genuine", genuine), ("strangers", others)):
        for percentile, limit in ((50, bench.unit / 5), (99, bench.unit)):
            time = float(np.percentile([one.milliseconds for one in timed], percentile))
            yield Figure(f"{label} {who}, p{percentile}", time, "ms", at_most=limit)
        yield Figure(
            "  verifications a crop", float(np.mean([one.verifications for one in timed])), "", at_most=2
        )


def registries(bench: Bench) -> Iterator[Figure]:
    yield Figure("T, one pass of the paper's tower", bench.unit, "ms")
    yield from _measure(bench, "companies", bench.count(1000), bench.count(1000), bench.count(5000))
    for kind in ("latin", "cyrillic"):
        yield from _measure(bench, kind, bench.count(1000), bench.count(500), bench.count(500))


def large_registry(bench: Bench) -> Iterator[Figure]:
    yield Figure("T, one pass of the paper's tower", bench.unit, "ms")
    yield from _measure(bench, "companies", bench.count(100_000), bench.count(1000), bench.count(5000))
