"""Worker processes, for the Python between the kernels, at which threads only take turns.

The kernels and the gallery are loaded once and the workers are forked, so they share that memory.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Self, cast

import cv2

from runtime.backends import Backend, may_use_gpu, open_backend
from runtime.bundle import load_bundle
from runtime.cli.output import complain
from runtime.errors import DeviceError, SealmatchError
from runtime.recognizer import Recognizer
from runtime.results import Result

NO_DEVICE = 3  # the exit status of a worker whose device did not open
MOST_ON_A_GPU = 8  # Each has its own context, networks and copy of the gallery there.
LARGEST_TASK = 16  # files
QUEUED_TASKS = 2  # for each worker, so that none waits for its next
TASKS_AHEAD = 8  # for each worker: how far results may run ahead of a slow file's


def process_count(threads: int, device: str) -> int:
    """How many processes should share these threads. Only on Linux is a fork safe."""
    if sys.platform != "linux":
        return 1
    return max(1, min(threads, MOST_ON_A_GPU) if may_use_gpu(device) else threads)


class _Movable:
    """The CPU's back end, until a worker opens its own: CUDA does not survive a fork."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def __getattr__(self, name: str) -> Any:
        return getattr(self.backend, name)


class Workers:
    """Takes a Recognizer's arguments. `recognizer` is this process's own, which is warm and on the CPU."""

    def __init__(
        self, gallery: str | os.PathLike[str], device: str = "auto", precision: str = "fp32", **settings: Any
    ) -> None:
        cv2.setNumThreads(0)  # Its pool would not survive a fork either, and every core has a worker.
        self._bundle, self._device, self._precision = load_bundle(settings.get("model")), device, precision
        self._movable = _Movable(open_backend("cpu", self._bundle, precision))
        self._processes: list[BaseProcess] = []
        self.recognizer = Recognizer(gallery, cast(Backend, self._movable), **settings)
        self.recognizer.warm_up()

    def start(self, work: Callable[[Recognizer], None]) -> BaseProcess:
        """Run `work` in a new process. No other thread may be using `recognizer` meanwhile."""
        gc.freeze()  # A sweep would write to every object, and so copy the shared pages.
        process = multiprocessing.get_context("fork").Process(target=self._run, args=(work,), daemon=True)
        process.start()
        self._processes = [*filter(BaseProcess.is_alive, self._processes), process]
        return process

    def _run(self, work: Callable[[Recognizer], None]) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches all, and is the parent's to handle.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        threading.Thread(target=_end_with_parent, daemon=True).start()
        if may_use_gpu(self._device):
            try:
                self._movable.backend = open_backend(self._device, self._bundle, self._precision)
                self.recognizer.warm_up()
            except DeviceError as error:
                complain(str(error))
                sys.exit(NO_DEVICE)
        work(self.recognizer)

    def close(self) -> None:
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            process.join()
        self.recognizer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _end_with_parent() -> None:
    cast(BaseProcess, multiprocessing.parent_process()).join()
    os.kill(os.getpid(), signal.SIGTERM)


@dataclass(frozen=True)
class _Task:
    first: int  # the place of its first file among all
    files: Sequence[str]
    retried: bool = False


@dataclass
class _Worker:
    process: BaseProcess
    tasks: deque[_Task] = field(default_factory=deque)


class _Job:
    """Hands files out, and puts the results back in order."""

    def __init__(
        self, workers: Workers, files: Sequence[str], count: int, threads: int, keywords: dict[str, Any]
    ) -> None:
        self._threads = max(1, threads // count)  # in each worker
        self._workers, self._files, self._count, self._keywords = workers, files, count, keywords
        size = max(1, min(LARGEST_TASK, len(files) // (TASKS_AHEAD * count)))
        self._ahead = size * TASKS_AHEAD * count
        self._waiting = deque(_Task(n, files[n : n + size]) for n in range(0, len(files), size))
        self._running: dict[Connection, _Worker] = {}
        self._done: dict[int, Result] = {}

    def __iter__(self) -> Iterator[Result]:
        for place in range(len(self._files)):
            while place not in self._done:
                self._hand_out(place + self._ahead)
                for pipe in wait(list(self._running)):
                    self._receive(cast(Connection, pipe))
            yield self._done.pop(place)

    def _hand_out(self, end: int) -> None:
        while len(self._running) < self._count:
            self._start_worker()
        while self._waiting and self._waiting[0].first < end:
            pipe, worker = min(self._running.items(), key=lambda pair: len(pair[1].tasks))
            if len(worker.tasks) == QUEUED_TASKS:
                return
            worker.tasks.append(self._waiting.popleft())
            with suppress(ConnectionError):  # Its death shows when the pipe is read.
                pipe.send(worker.tasks[-1].files)

    def _start_worker(self) -> None:
        ours, theirs = multiprocessing.Pipe()

        def work(recognizer: Recognizer) -> None:
            def identify(files: list[str]) -> list[Result]:
                return list(recognizer.identify_many(files, **self._keywords))

            pool = ThreadPoolExecutor(self._threads)
            while files := theirs.recv():
                share = -(-len(files) // self._threads)
                try:
                    parts = pool.map(identify, (files[n : n + share] for n in range(0, len(files), share)))
                    theirs.send([result for part in parts for result in part])
                except SealmatchError as error:
                    theirs.send(error)

        with theirs:
            self._running[ours] = _Worker(self._workers.start(work))

    def _receive(self, pipe: Connection) -> None:
        try:
            answer = pipe.recv()
        except (EOFError, OSError):
            pipe.close()
            self._take_back(self._running.pop(pipe))
            return
        if isinstance(answer, SealmatchError):
            raise answer
        self._done.update(enumerate(answer, self._running[pipe].tasks.popleft().first))

    def _take_back(self, dead: _Worker) -> None:
        """Its files are tried again one by one, so that only a file that kills twice is given up."""
        dead.process.join()
        if dead.process.exitcode == NO_DEVICE:
            raise DeviceError("a worker could not open its device")
        if not dead.tasks:
            return
        last = dead.tasks.popleft()
        if last.retried:
            (unread,) = self._workers.recognizer.identify_many([b""], **self._keywords)
            error = f"a worker crashed on it twice, with status {dead.process.exitcode}"
            self._done[last.first] = replace(unread, file=last.files[0], error=error, sha256=None)
        else:
            dead.tasks += (_Task(n, [file], True) for n, file in enumerate(last.files, last.first))
        self._waiting = deque(sorted([*dead.tasks, *self._waiting], key=lambda task: task.first))


def identify_files(
    gallery: str, files: Sequence[str], threads: int, settings: dict[str, Any], **keywords: Any
) -> Generator[Result, None, None]:
    """Like `identify_many`, in worker processes. `settings` go to the Recognizer."""
    count = min(len(files), process_count(threads, settings.get("device", "auto")))
    with Workers(gallery, **settings) as workers:
        workers.recognizer.identify_many([], **keywords)  # A missing gallery or name is an error here, once.
        yield from _Job(workers, files, count, threads, keywords)
