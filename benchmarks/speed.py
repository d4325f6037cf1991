"""Latency, throughput, memory and start-up with 1,000 templates."""

import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.figures import Bench, Figure, latency, milliseconds
from benchmarks.processes import measured, sealmatch
from runtime.cli.arguments import cores
from train.generator.designs import LETTERED, design
from train.generator.impression import CLEAN, WORN, press


@dataclass(frozen=True)
class Workload:
    gallery: Path
    templates: list[np.ndarray]
    genuine: list[np.ndarray]  # in the templates' order
    strangers: list[np.ndarray]
    enrollment: np.ndarray  # milliseconds each


def _crop(image: np.ndarray) -> np.ndarray:
    scale = 224 / max(image.shape)
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


@cache
def workload(bench: Bench) -> Workload:
    """Every scan is of another seal, so no template is ever warm in a cache."""
    size, templates, scans = bench.count(1000), [], []
    for number in range(size + size // 4):
        one = design(400_000 + number, held_out=True, families=LETTERED)
        templates.append(_crop(press(one.random, one.die, CLEAN, one.colour).image))
        scans.append(_crop(press(one.random, one.die, WORN, one.colour).image))
    gallery = bench.scratch / "speed.db"
    with bench.recognizer(gallery) as recognizer:
        recognizer.warm_up()
        enrollment = milliseconds(
            lambda number: recognizer.enroll(str(number), templates[number], mode="crop"), range(size)
        )
    return Workload(gallery, templates[:size], scans[:size], scans[size:], enrollment)


def crops_per_second(bench: Bench, gallery: Path, crops: list, threads: int) -> float:
    with bench.recognizer(gallery, threads) as recognizer:
        recognizer.warm_up()
        start = time.perf_counter()
        return len(list(recognizer.identify_many(crops))) / (time.perf_counter() - start)


def speed(bench: Bench) -> Iterator[Figure]:
    work = workload(bench)
    yield Figure("T, one pass of the paper's tower", bench.unit, "ms")
    with bench.recognizer(work.gallery) as recognizer:
        recognizer.warm_up()
        yield from latency(
            "224 px crop to a verified decision",
            milliseconds(recognizer.identify, work.genuine),
            bench.unit / 10,
            tail=2,
        )
        yield from latency(
            "the same for a seal that is not enrolled", milliseconds(recognizer.identify, work.strangers)
        )
    rates = [
        crops_per_second(bench, work.gallery, work.genuine, threads)
        for threads in range(1, min(2, cores()) + 1)
    ]
    yield Figure("throughput, one thread", rates[0], "/s")
    if rates[1:]:
        yield Figure("two threads, over one", rates[1] / rates[0], "x", at_least=1.8)
    yield Figure("enrollment, each synced to disk", 1000 / float(work.enrollment.mean()), "/s", at_least=100)

    folder = bench.scratch / "crops"
    folder.mkdir()
    for number, image in enumerate(work.genuine):
        cv2.imwrite(str(folder / f"{number}.png"), image)
    elapsed, peak = measured(sealmatch(bench, "identify", work.gallery, folder))
    yield Figure(
        "command line on a folder of PNG crops, start included",
        1000 * len(work.genuine) / elapsed,
        "/s",
    )
    yield Figure("its peak resident memory", peak, "MB", at_most=250)
    starts = milliseconds(
        subprocess.check_output, [sealmatch(bench, "identify", work.gallery, folder / "0.png")] * 7
    )
    yield Figure("process start to exit, one crop, p50", float(np.median(starts)), "ms", at_most=1000)
