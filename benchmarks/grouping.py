"""How well `group` sorts real stamps and a generated registry, and what it costs beside `identify`."""

import time
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from math import comb
from pathlib import Path
from random import Random

import cv2

from benchmarks.figures import Bench, Figure, share
from benchmarks.pages import read_marks
from benchmarks.real import design_of
from runtime.grouping.groups import Grouping
from train.generator.impression import CLEAN, WORN, press
from train.generator.registries import Registry

SEALS, IMPRESSIONS_EACH = 2000, 10


def pairwise(name: str, truth: Mapping[str, Hashable], grouping: Grouping) -> Iterator[Figure]:
    """Over pairs of files. One in which no seal was found is in no group."""
    groups = {one.file: group.name for group in reversed(grouping.groups) for one in group.occurrences}
    right, proposed, wanted = (
        sum(comb(count, 2) for count in Counter(labels).values())
        for labels in (
            [(truth[file], group) for file, group in groups.items()],
            groups.values(),
            truth.values(),
        )
    )
    yield Figure(
        f"{name}: precision ({right} of {proposed} pairs)", 100 * right / max(1, proposed), "%", at_least=98
    )
    yield Figure(f"{name}: recall ({right} of {wanted} pairs)", 100 * right / wanted, "%", at_least=90)


def real_groups(bench: Bench) -> Iterator[Figure]:
    assert bench.real
    files, truth = sorted(bench.real.glob("seals/*/*.png")), {}
    Random("grouping").shuffle(files)
    (pile := bench.scratch / "pile").mkdir()
    for number, file in enumerate(files):  # under names that say nothing
        (copy := pile / f"{number:04}.png").write_bytes(file.read_bytes())
        truth[str(copy)] = design_of(file.parent.name)
    with bench.recognizer() as recognizer:
        yield from pairwise("real seals", truth, recognizer.group(pile, bench.scratch / "seal-groups"))
        grouping = recognizer.group(bench.real / "pages", bench.scratch / "page-groups")
    homes = [
        _group_at(grouping, page, box)
        for page, kinds in read_marks(bench.real).items()
        if page.startswith("armeta")
        for box in kinds["stamp"]
    ]
    ((largest, _),) = Counter(filter(None, homes)).most_common(1)
    yield share(
        "Armeta impressions on real pages in one group", (home == largest for home in homes), at_least=95
    )


def _group_at(grouping: Grouping, page: str, box: list[int]) -> str | None:
    x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
    for group in grouping.groups:
        for one in group.occurrences:
            left, top, right, bottom = one.box
            if Path(one.file).name == page and left < x < right and top < y < bottom:
                return group.name
    return None


def write_registry(folder: Path, seals: int) -> dict[str, int]:
    """A clean template of each seal in seals/, and worn impressions in scans/, with the seal of each."""
    registry, truth = Registry(0, "companies", held_out=True), {}
    numbers = list(range(seals * IMPRESSIONS_EACH))
    Random("registry").shuffle(numbers)
    for kind in ("seals", "scans"):
        (folder / kind).mkdir(parents=True)
    for seal in range(seals):
        one = registry.seal(seal)
        cv2.imwrite(
            str(folder / "seals" / f"{seal}.png"), press(one.random, one.die, CLEAN, one.colour).image
        )
        for number in numbers[seal::seals]:
            cv2.imwrite(
                file := str(folder / "scans" / f"{number:06}.jpg"),
                press(one.random, one.die, WORN, one.colour).image,
            )
            truth[file] = seal
    return truth


def registry_groups(bench: Bench) -> Iterator[Figure]:
    folder, seals = bench.scratch / "registry", bench.count(SEALS)
    truth = write_registry(folder, seals)
    with bench.recognizer(folder / "seals.db") as recognizer:
        for file in sorted(folder.glob("seals/*")):
            recognizer.enroll(file.stem, file)
        recognizer.warm_up()
        start = time.process_time()
        for _ in recognizer.identify_many(sorted(truth)):
            pass
        identifying = time.process_time() - start
    with bench.recognizer() as recognizer:
        start = time.process_time()
        grouping = recognizer.group(folder / "scans", folder / "groups")
        spent = time.process_time() - start
    yield from pairwise(f"{len(truth):,} impressions of {seals:,} seals of one layout", truth, grouping)
    yield Figure("CPU time for each impression", 1000 * spent / len(truth), "ms")
    yield Figure("over that of identifying them", spent / identifying, "x", at_most=3)
