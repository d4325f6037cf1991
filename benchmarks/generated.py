"""Accuracy on generated designs, none of which any network was trained on."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from benchmarks.figures import Bench, Figure, share
from benchmarks.real import matched, nearest
from runtime.imaging.geometry import turn_of
from train.generator.artwork import cut
from train.generator.attacks import attack, turned
from train.generator.designs import design
from train.generator.impression import CLEAN, WORN, press
from train.generator.pictures import icon, icon_files


def paper_protocol(bench: Bench) -> Iterator[Figure]:
    """48 round seals, the paper's attacks, and 48-way trials."""
    designs = [design(100_000 + n, held_out=True, families=("chinese_round",)) for n in range(48)]
    originals = [press(one.random, one.die, CLEAN, one.colour) for one in designs]
    near = []
    with bench.recognizer() as recognizer:
        for number, original in enumerate(originals):
            recognizer.enroll(str(number), original.image)
        for label, least in (("R45", 0), ("R90", 45)):
            right = []
            for trial in range(bench.count(960)):
                one, original = designs[trial % 48], originals[trial % 48]
                degrees = one.random.uniform(least, least + 45) * one.random.choice([-1, 1])
                fresh = press(one.random, one.die, replace(WORN, turn=0, overprint=0), one.colour)
                seals = recognizer.identify(attack(one.random, turned(fresh.image, degrees)))
                right.append(nearest(seals) == str(trial % 48))
                truth = degrees + turn_of(fresh.from_die) - turn_of(original.from_die)
                near.append(right[-1] and abs((seals[0].angle or 0) - truth) <= 2)
            yield share(f"top-1, {label}", right, at_least=99.5)
    yield share("angle within 2 degrees", near, at_least=99)


def trademarks(bench: Bench) -> Iterator[Figure]:
    """Simple Icons from n to z, at any angle, 80 to 200 pixels across, with scan noise."""
    assert bench.icons
    random, files = Random("trademarks"), icon_files(bench.icons, held_out=True)
    size = bench.count(1000)
    marks = [(file.stem, cut([icon(file)])) for file in random.sample(files, min(len(files), size * 3 // 2))]
    dies = dict(marks[:size])
    scanned = replace(CLEAN, wear=0.35, diameter=(80, 200), turn=180)
    with bench.recognizer() as recognizer:
        for name, die in dies.items():
            recognizer.enroll(name, press(random, die, CLEAN).image, force=True, mode="crop")
        answers = {name: recognizer.identify(press(random, die, scanned).image) for name, die in dies.items()}
        strangers = [recognizer.identify(press(random, die, scanned).image) for _, die in marks[size:]]
    yield share(
        f"top-1 among {len(dies):,}", (nearest(seals) == name for name, seals in answers.items()), at_least=98
    )
    yield share("matched", (matched(seals) == name for name, seals in answers.items()))
    yield share(
        "matched as another mark", (matched(seals) not in (name, None) for name, seals in answers.items())
    )
    yield share("marks that are not enrolled: matched", map(matched, strangers), at_most=0)
