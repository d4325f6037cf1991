"""Buffers, batching, CUDA graphs and scoring for either way of running the networks."""

import atexit
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from runtime.backends.gpu import kernels
from runtime.backends.gpu.driver import Gpu
from runtime.backends.gpu.mirror import Mirror, Record
from runtime.bundle import Bundle, Network
from runtime.errors import DeviceError
from runtime.score import turn_table
from runtime.table import RANKED, Ranking, Table

BATCH_SIZES = (1, 8, 64)  # A batch is padded to the next of these, each of which has its graph.
Step = Callable[[], None]


class Runner(Protocol):
    name: str

    def bind(self, network: Network, batch: int, addresses: dict[str, int]) -> Step:
        """A step that enqueues the network between fixed device buffers."""

    def capture(self, enqueue: Step) -> Step: ...

    def close(self) -> None: ...


class _Buffer:
    """Device memory for the largest batch, and its pinned twin on the host."""

    def __init__(self, gpu: Gpu, shape: Sequence[int], dtype: str, rows: int = BATCH_SIZES[-1]) -> None:
        self.host = gpu.pinned((rows, *shape), dtype)
        self._memory = gpu.allocate(self.host.nbytes)
        self.address = int(self._memory)


class GpuBackend:
    """One stream serves every thread in turn. They register and decide outside its lock."""

    batch = BATCH_SIZES[-1]

    def __init__(self, bundle: Bundle, gpu: Gpu, runner: Runner) -> None:
        self.name, self._networks, self._gpu, self._runner = runner.name, bundle.networks, gpu, runner
        self._lock = threading.RLock()  # A mirror may have to embed a template again.
        self._graphs: dict[tuple[str, int], Step] = {}
        self._steps: list[Step] = []
        self._mirrors: dict[weakref.ref[Table], Mirror] = {}
        self._buffers: dict[tuple[str, str], _Buffer] = {}
        self._closed = False
        atexit.register(self.close)
        try:
            with self._turn():
                self._prepare(bundle)
        except BaseException:
            self.close()
            raise

    def _prepare(self, bundle: Bundle) -> None:
        gpu, buffers = self._gpu, self._buffers
        gpu.load(kernels.source(bundle))
        for name, network in self._networks.items():
            for tensor in network.inputs + network.outputs:
                buffers[name, tensor.name] = _Buffer(gpu, tensor.shape, tensor.dtype, largest_batch(network))
        jobs = list(self._networks)
        if "tower" in self._networks:
            jobs.append("rank")
            self._keep("rank", "turns", turn_table(self._networks["tower"].outputs[0].shape[0]))
            buffers["rank", "gallery"] = _Buffer(gpu, [6], "int64", rows=1)
            buffers["rank", "ranked"] = _Buffer(gpu, [RANKED, 3], "float32")
        if "head" in bundle.settings:
            self._keep("weigh", "head", np.array(bundle.settings["head"], np.float32))
        for job in jobs:
            for size in BATCH_SIZES:
                if size <= largest_batch(self._network(job)):
                    enqueue = self._enqueuer(job, size)
                    enqueue()  # Libraries allocate and tune on a first run, which a capture forbids.
                    gpu.wait()
                    self._steps.append(enqueue)  # It owns the memory that its graph uses.
                    self._graphs[job, size] = self._runner.capture(enqueue)

    def _keep(self, job: str, name: str, constants: np.ndarray) -> None:
        buffer = self._buffers[job, name] = _Buffer(self._gpu, constants.shape, "float32", rows=1)
        buffer.host[0] = constants
        self._gpu.upload(buffer.address, buffer.host)

    def _network(self, job: str) -> Network:
        return self._networks["tower" if job == "rank" else job]

    def _ends(self, job: str) -> tuple[list[_Buffer], list[_Buffer]]:
        """What a job takes from the host and gives back. Ranking leaves the features on the device."""
        network = self._network(job)
        inputs, outputs = (
            [self._buffers[network.path.stem, tensor.name] for tensor in end]
            for end in (network.inputs, network.outputs)
        )
        return inputs, [self._buffers["rank", "ranked"]] if job == "rank" else outputs

    def _enqueuer(self, job: str, size: int) -> Step:
        gpu, network = self._gpu, self._network(job)
        addresses = {
            tensor: buffer.address
            for (owner, tensor), buffer in self._buffers.items()
            if owner == network.path.stem
        }
        run_network = self._runner.bind(network, size, addresses)
        inputs, outputs = self._ends(job)

        def enqueue() -> None:
            for buffer in inputs:
                gpu.upload(buffer.address, buffer.host[:size])
            run_network()
            if job == "rank":
                self._enqueue_scoring(size)
            for buffer in outputs:
                gpu.download(buffer.host[:size], buffer.address)

        return enqueue

    def _enqueue_scoring(self, size: int) -> None:
        gpu, record = self._gpu, self._buffers["rank", "gallery"]
        gallery, vectors, spectra, turns, ranked = (
            np.uint64(self._buffers[key].address)
            for key in (
                ("rank", "gallery"),
                ("tower", "vector"),
                ("tower", "spectrum"),
                ("rank", "turns"),
                ("rank", "ranked"),
            )
        )
        gpu.upload(record.address, record.host)
        tile = min(size, 8)
        gpu.launch(f"scan_{tile}", (4 * gpu.processors, size // tile), 256, gallery, vectors)
        gpu.launch("rank", (size, 1), kernels.THREADS, gallery, spectra, turns, ranked)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise DeviceError("the recognizer is closed")
            with self._gpu.current():
                yield

    def _execute(self, job: str, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        inputs, outputs = self._ends(job)
        most, parts = largest_batch(self._network(job)), []
        for start in range(0, len(arrays[0]), most):
            count = min(most, len(arrays[0]) - start)
            for buffer, array in zip(inputs, arrays, strict=True):
                buffer.host[:count] = array[start : start + count]
            self._graphs[job, next(size for size in BATCH_SIZES if size >= count)]()
            self._gpu.wait()
            parts.append([np.array(buffer.host[:count]) for buffer in outputs])  # The buffers are reused.
        return [np.concatenate(column) for column in zip(*parts, strict=True)]

    def run(self, network: str, *inputs: np.ndarray) -> list[np.ndarray]:
        with self._turn():
            return self._execute(network, inputs)

    def _mirror(self, table: Table) -> Record:
        self._mirrors = {key: mirror for key, mirror in self._mirrors.items() if key() is not None}
        key = weakref.ref(table)
        if key not in self._mirrors:
            self._mirrors[key] = Mirror(self._gpu, table, self.batch)
        return self._mirrors[key].follow(table)

    def rank(self, unwrapped: np.ndarray, table: Table) -> Ranking:
        with self._turn():
            record = self._mirror(table)
            self._buffers["rank", "gallery"].host[0] = record
            ranked = self._execute("rank", [unwrapped])[0][:, : record.count]
        return Ranking(ranked[..., 0].astype(np.int64), ranked[..., 1], ranked[..., 2])

    def weigh(self, images: np.ndarray, table: Table) -> np.ndarray:
        with self._turn():
            record, head = self._mirror(table), self._buffers["weigh", "head"]
            addresses = self._buffers["ss_net", "features"].address, record.details, head.address
            arguments = *map(np.uint64, addresses), head.host[0, -1], np.int32(head.host.size - 1)
            scores = np.empty((len(images), record.count), np.float32)
            for start in range(0, len(images), self.batch):
                part = scores[start : start + self.batch]
                self._execute("ss_net", [images[start : start + self.batch]])
                grid = record.count, len(part)
                self._gpu.launch("weighted_l1", grid, kernels.THREADS, *arguments, np.uint64(record.scores))
                self._gpu.download(part, record.scores)
                self._gpu.wait()
        return scores

    def close(self) -> None:
        atexit.unregister(self.close)
        with self._lock:
            if self._closed:
                return
            self._closed = True
            with self._gpu.current():
                for held in (self._graphs, self._steps, self._mirrors, self._buffers):
                    held.clear()
                self._runner.close()
            self._gpu.close()


def largest_batch(network: Network) -> int:
    """Pages go to the detector one at a time, as they are decoded."""
    return 1 if network.path.stem == "detector" else BATCH_SIZES[-1]
