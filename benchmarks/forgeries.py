"""Dies that imitate an enrolled one, in every way that the generator knows. No imitation's own die is enrolled."""

import colorsys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

import cv2
import numpy as np

from benchmarks.figures import Bench, Figure, share
from benchmarks.real import matched
from train.generator import siblings
from train.generator.artwork import Artwork, Die, cut
from train.generator.designs import LETTERED, Design, design
from train.generator.impression import CLEAN, LEGIBLE, OFFICE, WORN, Impression, press

# The most that may match when legible. When worn, it is 1% of those that show.
LIMITS = {
    "a character replaced": 0.3,
    "another typeface": 0.3,
    "a word added": 1,
    "a word or line removed": 1,
    "one character left out": 5,
    "shifted spacing": None,
    "re-cut": None,
    "a patch turned or swapped": None,
}


def lettered_designs(first: int) -> Iterator[Design]:
    designs = (design(first + number, held_out=True, families=LETTERED) for number in count())
    return (one for one in designs if siblings.change_characters(one.random, one.artwork, 1))


def _shortened(one: Design, least: int, most: int) -> Artwork | None:
    for _ in range(10):
        kept = siblings.remove_parts(one.random, one.artwork, 1)
        if kept and least <= len(siblings.reworded(one.artwork, kept)) <= most:
            return kept
    return None


def imitations(one: Design) -> dict[str, Die]:
    random, artwork = one.random, one.artwork
    artworks = {
        "a character replaced": siblings.change_characters(random, artwork, 1),
        "a word added": siblings.add_word(random, artwork),
        "a word or line removed": _shortened(one, 2, 99),
        "one character left out": _shortened(one, 1, 1),
    }
    return {kind: cut(changed) for kind, changed in artworks.items() if changed} | {
        "another typeface": siblings.sibling(random, artwork, "typeface"),
        "shifted spacing": siblings.sibling(random, artwork, "spacing"),
        "re-cut": siblings.sibling(random, artwork, "recut"),
        "a patch turned or swapped": Die(siblings.tamper(random, one.die.face, 1, one.die.face)),
    }


def shows(impression: Impression, changed: np.ndarray) -> bool:
    """Whether half or more of the changed ink lies where the die printed, and nothing covers it."""
    seen = cv2.warpAffine(changed, impression.from_die[:2], impression.ink.shape[::-1]).astype(np.float32)
    return float((seen * (impression.contact > 0.5) * (impression.covered < 64)).sum()) >= 0.5 * float(
        seen.sum()
    )


def forgeries(bench: Bench) -> Iterator[Figure]:
    passed: dict[str, list[bool]] = defaultdict(list)
    with bench.recognizer() as recognizer:
        for one in islice(lettered_designs(200_000), bench.count(1000)):
            random, colour = one.random, one.colour
            template = press(random, one.die, CLEAN, colour).image
            recognizer.enroll("seal", template, replace=True, force=True, mode="crop")

            def matches(image: np.ndarray) -> bool:
                return matched(recognizer.identify(image, mode="crop")) is not None

            for label, conditions in (("legible", LEGIBLE), ("worn", WORN), ("copied", OFFICE)):
                passed[label].append(matches(press(random, one.die, conditions, colour).image))
            paper = np.array(colorsys.hsv_to_rgb(random.random(), random.random(), random.uniform(0.7, 1)))
            on_paper = (press(random, one.die, replace(LEGIBLE, wear=0.2), colour).image * paper).astype(
                np.uint8
            )
            darkest, lightest = np.percentile(cv2.cvtColor(on_paper, cv2.COLOR_BGR2GRAY), [1, 90])
            if lightest - darkest > 30:  # A person can read it.
                passed["paper"].append(matches(on_paper))
            han = one.family in ("chinese_round", "square_chop", "hanko")
            for kind, die in imitations(one).items():
                changed = siblings.difference(one.die, die, 1)
                if cv2.countNonZero(changed // 128) < 10:  # such as a disc of solid ink, turned
                    continue
                passed[f"legible {kind}"].append(matches(press(random, die, LEGIBLE, colour).image))
                passed[f"legible {kind} {han}"].append(passed[f"legible {kind}"][-1])
                worn = press(random, die, WORN, colour)
                passed[f"{'worn' if shows(worn, changed) else 'hidden'} {kind}"].append(matches(worn.image))
    yield share("genuine matched: legible", passed["legible"])
    yield share("  worn and overprinted", passed["worn"], at_least=95)
    yield share("  signed, and often a small JPEG", passed["copied"])
    yield share("  on coloured paper", passed["paper"], at_least=95)
    for kind, limit in LIMITS.items():
        yield share(
            f"matched with {kind}: legible",
            passed[f"legible {kind}"],
            **({"at_most": limit} if limit else {}),
        )
        if kind == "a character replaced":
            yield share("  of those, Chinese and Japanese seals", passed[f"legible {kind} True"])
        yield share("  worn, where the change shows", passed[f"worn {kind}"], at_most=1)
        yield share("  worn, where it is hidden", passed[f"hidden {kind}"])


def impressions(bench: Bench) -> Iterator[Figure]:
    """More worn impressions under a name must match more genuine scans, and no more forged ones."""
    sizes, passed = (1, 3, 40), defaultdict[tuple[str, int], list[str | None]](list)
    with bench.recognizer() as recognizer:
        for one in islice(lettered_designs(250_000), bench.count(100)):
            random = one.random
            templates = [press(random, one.die, WORN, one.colour).image for _ in range(max(sizes))]
            forged = [cut(siblings.change_characters(random, one.artwork, 1) or []) for _ in range(4)]
            scans = {
                kind: [press(random, die, WORN, one.colour).image for die in dies]
                for kind, dies in (("genuine", [one.die] * 4), ("one character changed", forged))
            }
            for size in sizes:
                recognizer.enroll("seal", *templates[:size], replace=True, force=True, mode="crop")
                for kind, images in scans.items():
                    passed[kind, size] += [
                        matched(recognizer.identify(image, mode="crop")) for image in images
                    ]
    for kind, size in sorted(passed):
        yield share(f"{kind}, matched with {size} worn impressions enrolled", passed[kind, size])
