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
from runtime.gallery.table import SHORTLIST, Ranking, Table
from runtime.retrieve.correlate import turn_table

BATCH_SIZES = (1, 8, 64)  # A batch is padded to the next of these, each of which has its graph.
DRIFT = {"fp32": 0.05, "fp16": 0.25}
Step = Callable[[], None]


class Runner(Protocol):
    name: str
    precision: str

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
        self.drift = DRIFT[runner.precision]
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
        for name, network in self._networks.items():
            for tensor in network.inputs + network.outputs:
                buffers[name, tensor.name] = _Buffer(gpu, tensor.shape, tensor.dtype, largest_batch(network))
            for size in BATCH_SIZES:
                if size <= largest_batch(network):
                    enqueue = self._enqueuer(name, size)
                    enqueue()  # Libraries allocate and tune on a first run, which a capture forbids.
                    gpu.wait()
                    self._steps.append(enqueue)  # It owns the memory that its graph uses.
                    self._graphs[name, size] = self._runner.capture(enqueue)

    def _ends(self, name: str) -> tuple[list[_Buffer], list[_Buffer]]:
        """What a network takes from the host and gives back."""
        network = self._networks[name]
        inputs, outputs = (
            [self._buffers[name, tensor.name] for tensor in end] for end in (network.inputs, network.outputs)
        )
        return inputs, outputs

    def _enqueuer(self, name: str, size: int) -> Step:
        gpu = self._gpu
        addresses = {
            tensor: buffer.address for (owner, tensor), buffer in self._buffers.items() if owner == name
        }
        run_network = self._runner.bind(self._networks[name], size, addresses)
        inputs, outputs = self._ends(name)

        def enqueue() -> None:
            for buffer in inputs:
                gpu.upload(buffer.address, buffer.host[:size])
            run_network()
            for buffer in outputs:
                gpu.download(buffer.host[:size], buffer.address)

        return enqueue

    def _sent(self, name: str, array: np.ndarray) -> np.uint64:
        """The address of a kernel's argument, once up to a batch of its rows are on their way."""
        if ("scoring", name) not in self._buffers:
            self._buffers["scoring", name] = _Buffer(self._gpu, array.shape[1:], array.dtype.name)
        buffer = self._buffers["scoring", name]
        buffer.host[: len(array)] = array
        self._gpu.upload(buffer.address, buffer.host[: len(array)])
        return np.uint64(buffer.address)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise DeviceError("the recognizer is closed")
            with self._gpu.current():
                yield

    def _execute(self, job: str, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        inputs, outputs = self._ends(job)
        most, parts = largest_batch(self._networks[job]), []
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

    def load_kernels(self, vector_length: int, detail_shape: tuple[int, ...]) -> None:
        """Before any scoring. They are sized for the features of the tables to come."""
        with self._turn():
            self._gpu.load(kernels.source(vector_length, detail_shape))

    def correlate(self, spectra: np.ndarray, vectors: np.ndarray, table: Table, count: int) -> Ranking:
        ranked = np.zeros((len(spectra), SHORTLIST, 3), np.float32)
        with self._turn():
            gpu, record = self._gpu, self._mirror(table)
            gallery = self._sent("gallery", np.array([record]))
            turns = self._sent("turns", turn_table(spectra.shape[1])[None])
            for start in range(0, len(spectra), self.batch):
                span = slice(start, start + self.batch)
                size, places = len(ranked[span]), self._sent("ranked", ranked[span])
                tile = 1 if size == 1 else 8
                grid = 4 * gpu.processors, -(-size // tile)
                gpu.launch(f"scan_{tile}", grid, 256, gallery, self._sent("vectors", vectors[span]))
                queries = self._sent("spectra", spectra[span])
                gpu.launch("rank", (size, 1), kernels.THREADS, gallery, queries, turns, places)
                gpu.download(ranked[span], int(places))
                gpu.wait()
        ranked = ranked[:, : min(count, record.count)]
        return Ranking(ranked[..., 0].astype(np.int64), ranked[..., 1], ranked[..., 2])

    def weighted_l1(self, features: np.ndarray, head: np.ndarray, table: Table) -> np.ndarray:
        with self._turn():
            record = self._mirror(table)
            rest = (
                np.uint64(record.details),
                self._sent("head", head[None]),
                head[-1],
                np.int32(head.size - 1),
            )
            scores = np.empty((len(features), record.count), np.float32)
            for start in range(0, len(features), self.batch):
                part = scores[start : start + self.batch]
                queries, grid = (
                    self._sent("features", features[start : start + self.batch]),
                    (record.count, len(part)),
                )
                self._gpu.launch(
                    "weighted_l1", grid, kernels.THREADS, queries, *rest, np.uint64(record.scores)
                )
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
