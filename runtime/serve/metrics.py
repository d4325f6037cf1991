"""Prometheus metrics. None has a seal's name in it."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

SECONDS = (0.00025, 0.0005, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.25, 1, 4, 16)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._stages = Histogram(
            "sealmatch_stage_seconds", "Time per stage", ["stage"], registry=registry, buckets=SECONDS
        )
        self.batch_sizes = Histogram(
            "sealmatch_batch_size", "Requests per batch", registry=registry, buckets=(1, 2, 4, 8, 16, 32, 64)
        )
        self.decisions = Counter("sealmatch_decisions", "Seals decided", ["decision"], registry=registry)
        self.responses = Counter("sealmatch_responses", "HTTP responses", ["status"], registry=registry)

    def observe_stage(self, stage: str, seconds: float) -> None:
        self._stages.labels(stage).observe(seconds)
