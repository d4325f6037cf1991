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


def decided(seals: list[Seal]) -> str | None:
    return seals[0].decision if seals else None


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
        recognizer.enroll(name, image, force=True)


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
    yield from _pair_by_pair(bench, seals)
    yield from _half_enrolled(bench, seals)
    yield from _strangers(bench, bench.real / "strangers")


def _half_enrolled(bench: Bench, seals: dict[str, list[np.ndarray]]) -> Iterator[Figure]:
    """Each half of the designs in turn. All impressions of the other half are strangers."""
    designs = [name for name in seals if design_of(name) == name]
    genuine, wrong = [], []
    for half in (designs[0::2], designs[1::2]):
        with bench.recognizer() as recognizer:
            enroll_all(recognizer, {name: seals[name][0] for name in half})
            for name, images in seals.items():
                for image in images[name in half :]:
                    answer = matched(recognizer.identify(image))
                    wrong.append(answer not in (None, design_of(name)))
                    if design_of(name) in half:
                        genuine.append(answer == design_of(name))
    yield share("half enrolled: genuine impressions matched", genuine, at_least=85)
    yield share("half enrolled: wrong matches", wrong, at_most=0.3)


def _tampered(image: np.ndarray, random: Random) -> np.ndarray:
    """A disc of two or three characters is turned over, or takes the place of another, where that changes much."""
    gray, radius = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), max(8, round(0.09 * max(image.shape)))
    disc = cv2.circle(np.zeros((2 * radius + 1,) * 2, np.uint8), (radius, radius), radius, 1, -1) > 0
    padded = cv2.copyMakeBorder(image, radius, radius, radius, radius, cv2.BORDER_REPLICATE)
    edges = np.argwhere(cv2.Canny(gray, 40, 120)).tolist()
    windows = [(slice(y, y + len(disc)), slice(x, x + len(disc))) for y, x in random.choices(edges, k=6)]
    options = [(here, padded[random.choice([here, *windows[:1]])][::-1, ::-1].copy()) for here in windows[1:]]
    here, patch = max(options, key=lambda option: cv2.absdiff(padded[option[0]], option[1])[disc].mean())
    padded[here][disc] = patch[disc]
    return padded[radius:-radius, radius:-radius]


def _pair_by_pair(bench: Bench, seals: dict[str, list[np.ndarray]]) -> Iterator[Figure]:
    """Thresholds are chosen on the odd-numbered names, so the even ones are the fair figure."""
    genuine: dict[int, list[bool]] = {1: [], 0: []}
    tampered, random = [], Random("tampered")
    with bench.recognizer() as recognizer:
        for name, (template, *scans) in seals.items():
            for scan in scans:
                genuine[int(name[-2:]) % 2].append(bool(recognizer.compare(template, scan)))
                tampered += [recognizer.compare(template, _tampered(scan, random)) for _ in range(2)]
    yield share("pair by pair: genuine impressions matched", genuine[0] + genuine[1], at_least=92)
    yield share("  of odd-numbered names", genuine[1])
    yield share("  of even-numbered names", genuine[0], at_least=90)
    yield share("matched with a patch turned over or swapped", tampered, at_most=2)


def _strangers(bench: Bench, folder: Path) -> Iterator[Figure]:
    """Each against all the others. The tax offices' ovals differ in little but a province."""
    files, decisions = sorted(folder.glob("*.png")), {}
    with bench.recognizer() as recognizer:
        for file in files:
            recognizer.enroll(file.stem, file, force=True)
        for file in files:
            recognizer.remove(file.stem)
            decisions[file.stem] = decided(recognizer.identify(file))
            recognizer.enroll(file.stem, file, force=True)
    yield share("strangers matched", (one == "match" for one in decisions.values()), at_most=0)
    others = (one == "review" for name, one in decisions.items() if not name.startswith("tax"))
    yield share("strangers in review, but for tax offices", others, at_most=0)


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
