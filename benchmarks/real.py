"""Accuracy on real impressions. `--real` names a folder with seals/, dies/, pages/ and pages.csv."""

from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

import cv2
import numpy as np

from benchmarks.figures import Bench, Figure, share
from runtime import Recognizer, Seal
from train.generator.attacks import turned

# Names in the data that stand for one design.
SAME_DESIGN = {"staver-29": "staver-28", "staver-30": "staver-28", "staver-68": "staver-43"}
# Labelled as two seals, though text, emblem and registration numbers are the same. They stay in the count.
DOUBTFUL_LABELS = {"ru-27", "ru-28"}


def design_of(name: str | None) -> str | None:
    return SAME_DESIGN.get(name or "", name)


def read_seals(folder: Path) -> dict[str, list[np.ndarray]]:
    """Each name's impressions in order; the first is its template."""
    return {
        seal.name: [
            np.asarray(cv2.imread(str(path)))
            for path in sorted(seal.glob("*.png"), key=lambda p: int(p.stem))
        ]
        for seal in sorted(folder.iterdir())
    }


def nearest(seals: list[Seal]) -> str | None:
    return seals[0].candidates[0].name if seals and seals[0].candidates else None


def matched(seals: list[Seal]) -> str | None:
    return seals[0].name if seals else None


def tight(image: np.ndarray, random: Random) -> np.ndarray:
    """Up to 6% cut from each side, which on most of these crops reaches into the seal."""
    top, bottom, left, right = (round(random.uniform(0.02, 0.06) * n) for n in np.repeat(image.shape[:2], 2))
    return image[top : -bottom or None, left : -right or None]


def loose(image: np.ndarray, random: Random) -> np.ndarray:
    """15 to 45% more paper on each side."""
    top, bottom, left, right = (round(random.uniform(0.15, 0.45) * max(image.shape)) for _ in range(4))
    paper = np.percentile(image.reshape(-1, 3), 75, axis=0).tolist()
    return cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_CONSTANT, value=paper)


VIEWS: dict[str, Callable[[np.ndarray, Random], np.ndarray]] = {
    "as scanned": lambda image, random: image,
    "turned": lambda image, random: turned(image, random.uniform(0, 360)),
    "tight crops": tight,
    "loose crops": loose,
}


def enroll_all(recognizer: Recognizer, templates: dict[str, np.ndarray]) -> None:
    for name, image in templates.items():
        recognizer.enroll(name, image)


def real_seals(bench: Bench) -> Iterator[Figure]:
    assert bench.real
    seals = read_seals(bench.real / "seals")
    templates = {name: images[0] for name, images in seals.items()}
    queries = [(design_of(name), image) for name, images in seals.items() for image in images[1:]]
    with bench.recognizer() as recognizer:
        enroll_all(recognizer, templates)
        for label, view in VIEWS.items():
            random = Random(label)
            found = (
                design_of(nearest(recognizer.identify(view(image, random)))) == truth
                for truth, image in queries
            )
            yield share(f"top-1, {label}", found, at_least=98)
    yield from _half_enrolled(bench, seals)


def _half_enrolled(bench: Bench, seals: dict[str, list[np.ndarray]]) -> Iterator[Figure]:
    """Each half of the designs in turn. All impressions of the other half are strangers."""
    designs = [name for name in seals if design_of(name) == name]
    genuine, wrong, wrong_beyond_doubt = [], [], []
    for half in (designs[0::2], designs[1::2]):
        with bench.recognizer() as recognizer:
            enroll_all(recognizer, {name: seals[name][0] for name in half})
            for name, images in seals.items():
                for image in images[name in half :]:
                    answer = matched(recognizer.identify(image))
                    wrong.append(answer not in (None, design_of(name)))
                    wrong_beyond_doubt.append(wrong[-1] and {answer, name} != DOUBTFUL_LABELS)
                    if design_of(name) in half:
                        genuine.append(answer == design_of(name))
    yield share("half enrolled: genuine impressions matched", genuine, at_least=85)
    yield share("half enrolled: wrong matches", wrong, at_most=0.3)
    yield share("the same if ru-27 and ru-28 are one seal", wrong_beyond_doubt)


def real_dies(bench: Bench) -> Iterator[Figure]:
    assert bench.real
    dies = read_seals(bench.real / "dies")
    targets: dict[str, dict[str, float]] = {
        "tw-03": {"at_least": 85},
        "tw-07": {"at_most": 0},
        "tw-08": {"at_most": 0},
    }
    with bench.recognizer() as recognizer:
        recognizer.enroll("tw-03", dies["tw-03"].pop(0))
        for name, images in dies.items():
            yield share(
                f"{name} matched as tw-03",
                (matched(recognizer.identify(i)) for i in images),
                **targets.get(name, {}),
            )
