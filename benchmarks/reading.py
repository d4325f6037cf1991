"""How much of real seals' rims `read` gets right. `--real` names a folder with rim-text.csv."""

import csv
import time
from collections.abc import Iterator, Sequence
from random import Random

import cv2
import numpy as np

from benchmarks.figures import Bench, Figure
from train.generator.attacks import turned

TURNS = 3


def mistakes(truth: str, lines: Sequence[str]) -> int:
    """The edit distance to the nearest line, so that added characters count too. Spaces do not."""
    return min(len(truth), *(_distance(truth, line.replace(" ", "")) for line in ["", *lines]))


def _distance(one: str, other: str) -> int:
    row = list(range(len(other) + 1))
    for count, ours in enumerate(one, 1):
        above, row = row, [count]
        for place, theirs in enumerate(other):
            row.append(min(above[place + 1] + 1, row[-1] + 1, above[place] + (ours != theirs)))
    return row[-1]


def _right(name: str, pairs: Sequence[tuple[str, Sequence[str]]], **target: float) -> Figure:
    total = sum(len(truth) for truth, _ in pairs)
    right = total - sum(mistakes(truth, lines) for truth, lines in pairs)
    return Figure(f"{name} ({right} of {total} characters)", 100 * right / total, "%", **target)


def reading(bench: Bench) -> Iterator[Figure]:
    from rapidocr import RapidOCR

    assert bench.real
    with open(bench.real / "rim-text.csv", encoding="utf-8") as file:
        rims = [
            (row["text"], np.asarray(cv2.imread(str(bench.real / row["file"]))))
            for row in csv.DictReader(file)
        ]
    random, times = Random("reading"), []
    at_angles = [(text, turned(image, random.uniform(0, 360))) for text, image in rims * TURNS]
    with bench.recognizer() as recognizer:

        def lines(image: np.ndarray) -> list[str]:
            start = time.process_time()
            seals = recognizer.identify(image, mode="crop", read=True)
            times.append(1000 * (time.process_time() - start))
            return [line for seal in seals for line in seal.text or ()]

        for label, cases in (("as scanned", rims), ("at any angle", at_angles)):
            yield _right(f"rim text, {label}", [(text, lines(image)) for text, image in cases], at_least=95)
    yield Figure("reading one seal, p50 of CPU time", float(np.median(times)), "ms")
    peer = RapidOCR(params={"Global.log_level": "error", "EngineConfig.onnxruntime.intra_op_num_threads": 1})
    found = [(text, list(getattr(peer(image), "txts", None) or ())) for text, image in rims]
    # It finds a rim in pieces, so it is also given credit for them all in a row.
    yield _right(
        "RapidOCR on the plain crop, as scanned", [(text, [*got, "".join(got)]) for text, got in found]
    )
