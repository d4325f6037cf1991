"""Requests that queue while the device is busy go to it as one batch. None waits for company.

A file that turns out to be long keeps its thread and takes turns with other long ones, while a
new thread takes its place at the queue. So a small request never waits for a whole document.
"""

import asyncio
import threading
import time
from collections import deque
from dataclasses import dataclass, field

from starlette.requests import ClientDisconnect

from runtime.pipeline import Options
from runtime.recognizer import Recognizer
from runtime.results import Result
from runtime.serve.metrics import Metrics
from runtime.serve.turns import Caller, Turns

# Any other file goes alone, or it could hold up the crops in its batch.
SMALL_FILE = 1 << 20
ONE_PAGE_FORMATS = (b"\xff\xd8", b"\x89PNG", b"BM", b"P4", b"P5", b"P6")
LONG_SECONDS = 0.05


@dataclass(frozen=True)
class _Job:
    data: bytes
    options: Options
    caller: Caller
    answer: asyncio.Future[Result]
    queued: float = field(default_factory=time.perf_counter)

    @property
    def small(self) -> bool:
        return len(self.data) < SMALL_FILE and self.data.startswith(ONE_PAGE_FORMATS)

    def goes_with(self, other: "_Job") -> bool:
        return self.options == other.options and self.small and other.small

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
        self._recognizer, self._threads, self._metrics = recognizer, threads, metrics
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._turns = Turns(threads)
        self._workers: set[threading.Thread] = set()  # those that serve the queue
        for _ in range(threads):
            self._start_worker()

    async def submit(self, data: bytes, options: Options, caller: Caller) -> Result:
        job = _Job(data, options, caller, asyncio.get_running_loop().create_future())
        with self._changed:
            self._jobs.append(job)
            self._changed.notify()
        return await job.answer

    def _start_worker(self) -> None:
        worker = threading.Thread(target=self._work, daemon=True)
        with self._changed:
            self._workers.add(worker)
            worker.start()

    def _next_batch(self) -> list[_Job]:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._closed)
            size = min(self._recognizer.batch, -(-len(self._jobs) // self._threads))
            batch: list[_Job] = []
            while len(batch) < size and (not batch or self._jobs[0].goes_with(batch[0])):
                batch.append(self._jobs.popleft())
            return batch

    def _work(self) -> None:
        while batch := self._next_batch():
            self._metrics.batch_sizes.observe(len(batch))
            for job in batch:
                self._metrics.observe_stage("queue", time.perf_counter() - job.queued)
            outcomes = self._run(batch)
            if replaced := threading.current_thread() not in self._workers:
                self._turns.leave()
            for job, outcome in zip(batch, outcomes, strict=True):
                job.answer.get_loop().call_soon_threadsafe(job.settle, outcome)
            del batch, job, outcome, outcomes  # An idle worker must not hold on to an upload.
            if replaced:
                return

    def _run(self, batch: list[_Job]) -> list[Result | Exception]:
        long_from = time.perf_counter() + LONG_SECONDS * len(batch)

        def checkpoint() -> None:
            if time.perf_counter() > long_from:
                self._step_aside()
            if self._closed or all(job.caller.gone for job in batch):
                raise ClientDisconnect

        try:
            checkpoint()
            files = [job.data for job in batch]
            return list(
                self._recognizer.identify_many(files, checkpoint=checkpoint, **vars(batch[0].options))
            )
        except ClientDisconnect:  # A new one, whose traceback does not keep the document open.
            return [ClientDisconnect() for _ in batch]
        except Exception as error:  # Each request gets its own failure, never its neighbour's.
            return [error] if len(batch) == 1 else [self._run([job])[0] for job in batch]

    def _step_aside(self) -> None:
        worker = threading.current_thread()
        if worker in self._workers:
            if not self._turns.join():
                return
            with self._changed:
                self._workers.remove(worker)
                self._start_worker()
        self._turns.take()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            workers = list(self._workers)
        for worker in workers:
            worker.join()
        self._turns.wait_until_empty()
