"""A measured figure, and what the suites share."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.machine import unit_milliseconds
from runtime import Recognizer


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def line(self) -> str:
        verdict = ""
        if self.at_least is not None:
            verdict = f"{'met' if self.value >= self.at_least else 'MISSED'}: at least {self.at_least:.4g}"
        if self.at_most is not None:
            verdict = f"{'met' if self.value <= self.at_most else 'MISSED'}: at most {self.at_most:.4g}"
        return f"  {self.name:<72}{self.value:>10.{0 if self.value >= 1000 else 2}f} {self.unit:<5} {verdict}".rstrip()


def share(name: str, outcomes: Iterable[object], **target: float) -> Figure:
    flags = [bool(outcome) for outcome in outcomes]
    return Figure(
        f"{name} ({sum(flags)} of {len(flags)})", 100 * sum(flags) / max(1, len(flags)), "%", **target
    )


def milliseconds(call: Callable[[Any], object], inputs: Iterable[Any]) -> np.ndarray:
    times = []
    for one in inputs:
        start = time.perf_counter()
        call(one)
        times.append(time.perf_counter() - start)
    return np.array(times) * 1000


def latency(
    name: str, times: np.ndarray, at_most: float | None = None, tail: float | None = None
) -> Iterator[Figure]:
    """`tail` is the target for p99, as a multiple of p50."""
    median = float(np.median(times))
    yield Figure(f"{name}, p50", median, "ms", at_most=at_most)
    yield Figure(f"{name}, p99", float(np.percentile(times, 99)), "ms", at_most=tail and tail * median)


@dataclass(frozen=True)
class Bench:
    """The settings of one run."""

    device: str
    model: Path | None
    real: Path | None
    icons: Path | None
    scale: float  # of every generated set
    scratch: Path
    runs: Path  # for the networks that suites train, so that they resume
    plots: Path
    schedule: tuple[int, int]  # SS-Net's steps, and images in a batch

    def recognizer(
        self, gallery: Path | None = None, threads: int = 1, model: Path | None = None
    ) -> Recognizer:
        return Recognizer(gallery, self.device, threads, model=model or self.model)

    def count(self, full: int) -> int:
        return max(4, round(full * self.scale))

    @cached_property
    def unit(self) -> float:
        return unit_milliseconds()
