"""What all worker processes count together: their load, and the Prometheus metrics. None has a seal's name."""

import mmap
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, values
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

SECONDS = (0.00025, 0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.25, 1, 4, 16)


class Load:
    """Numbers in memory that forked processes share. Each worker has its own cell of each, so none needs a lock."""

    def __init__(self, workers: int) -> None:
        self._rows = [memoryview(mmap.mmap(-1, 8 * workers)).cast("q") for _ in range(4)]
        self.pids, self.connections, self.uploads, self.held_bytes = self._rows

    def forget(self, worker: int) -> None:
        for row in self._rows:
            row[worker] = 0


class Metrics:
    def __init__(self, workers: int) -> None:
        self.load, self.registry = Load(workers), CollectorRegistry()
        own = self.registry if workers == 1 else None  # With several, their files are added up instead.
        if own:
            ProcessCollector(registry=own)
        else:
            MultiProcessCollector(self.registry)
            self.registry.register(_Processes(self.load))
        self._stages = Histogram(
            "sealmatch_stage_seconds", "Time per stage", ["stage"], registry=own, buckets=SECONDS
        )
        self.batch_sizes = Histogram(
            "sealmatch_batch_size", "Requests per batch", registry=own, buckets=(1, 2, 4, 8, 16, 32, 64)
        )
        self.decisions = Counter("sealmatch_decisions", "Seals decided", ["decision"], registry=own)
        self.responses = Counter("sealmatch_responses", "HTTP responses", ["status"], registry=own)
        self.deaths = Counter("sealmatch_worker_deaths", "Worker processes that died", registry=own)

    def observe_stage(self, stage: str, seconds: float) -> None:
        self._stages.labels(stage).observe(seconds)


@contextmanager
def open_metrics(workers: int) -> Iterator[Metrics]:
    if workers == 1:
        yield Metrics(1)
        return
    with TemporaryDirectory(prefix="sealmatch-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        values.ValueClass = values.get_value_class()  # The library chose one as it was imported.
        yield Metrics(workers)


class _Processes(Collector):
    """The usual metrics of a process, for the parent and its workers together."""

    def __init__(self, load: Load) -> None:
        self._load, self._parent = load, os.getpid()

    def collect(self) -> Iterator[Metric]:
        workers = [pid for pid in self._load.pids if pid]
        totals: dict[str, Metric] = {}
        resident = 0
        for pid in (self._parent, *workers):
            with suppress(OSError):  # It has just died.
                # The proportional size counts a shared page once, where resident sizes would for each process.
                sizes = re.findall(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
                resident += 1024 * sum(map(int, sizes))
            for metric in ProcessCollector(pid=pid.__int__, registry=None).collect():
                total = totals.setdefault(metric.name, metric)
                if total is not metric and metric.name != "process_start_time_seconds":
                    (sample,), (more,) = total.samples, metric.samples
                    total.samples = [sample._replace(value=sample.value + more.value)]
        if resident:
            name = "process_resident_memory_bytes"
            totals[name] = GaugeMetricFamily(name, "Resident memory size in bytes.", resident)
        yield from totals.values()
        yield GaugeMetricFamily("sealmatch_workers", "Worker processes that are serving", len(workers))
