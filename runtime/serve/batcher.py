"""Requests that queue while the device is busy go to it as one batch. None waits for company."""

import asyncio
import threading
import time
from collections import deque
from dataclasses import dataclass, field

from runtime.pipeline import Options
from runtime.recognizer import Recognizer
from runtime.results import Result
from runtime.serve.metrics import Metrics

SMALL_FILE = 1 << 20  # A larger file goes alone, or it would hold up the crops in its batch.


@dataclass(frozen=True)
class _Job:
    data: bytes
    options: Options
    answer: asyncio.Future[Result]
    queued: float = field(default_factory=time.perf_counter)

    def goes_with(self, other: "_Job") -> bool:
        return self.options == other.options and max(len(self.data), len(other.data)) < SMALL_FILE

    def settle(self, outcome: Result | Exception) -> None:
        if self.answer.cancelled():
            return
        if isinstance(outcome, Exception):
            self.answer.set_exception(outcome)
        else:
            self.answer.set_result(outcome)


class Batcher:
    """The guard bounds the queue, by limiting uploads."""

    def __init__(self, recognizer: Recognizer, threads: int, metrics: Metrics) -> None:
        self._recognizer, self._metrics = recognizer, metrics
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._workers = [threading.Thread(target=self._work, daemon=True) for _ in range(threads)]
        for worker in self._workers:
            worker.start()

    async def submit(self, data: bytes, options: Options) -> Result:
        job = _Job(data, options, asyncio.get_running_loop().create_future())
        with self._changed:
            self._jobs.append(job)
            self._changed.notify()
        return await job.answer

    def _next_batch(self) -> list[_Job]:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._closed)
            size = min(self._recognizer.batch, -(-len(self._jobs) // len(self._workers)))
            batch: list[_Job] = []
            while len(batch) < size and (not batch or self._jobs[0].goes_with(batch[0])):
                batch.append(self._jobs.popleft())
            return batch

    def _work(self) -> None:
        while batch := self._next_batch():
            self._metrics.batch_sizes.observe(len(batch))
            for job in batch:
                self._metrics.observe_stage("queue", time.perf_counter() - job.queued)
            for job, outcome in zip(batch, self._run(batch), strict=True):
                job.answer.get_loop().call_soon_threadsafe(job.settle, outcome)
            del batch, job, outcome  # An idle worker must not hold on to an upload.

    def _run(self, batch: list[_Job]) -> list[Result | Exception]:
        try:
            return list(self._recognizer.identify_many([job.data for job in batch], **vars(batch[0].options)))
        except Exception as error:  # Each request gets its own failure, never its neighbour's.
            return [error] if len(batch) == 1 else [self._run([job])[0] for job in batch]

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()
