"""Runs the networks through torch, on the back end's stream and buffers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from runtime.backends.gpu.backend import Step
from runtime.backends.gpu.driver import Gpu
from runtime.backends.gpu.precision import load_onnx
from runtime.backends.gpu.torch_graph import TorchGraph
from runtime.bundle import Network, Tensor
from runtime.errors import DeviceError

DEVICE = "cuda:0"


@contextmanager
def without_tf32() -> Iterator[None]:
    """`cudnn.flags` would do, but it raises once a host has set `fp32_precision`."""
    backends: Any = torch.backends
    before = [(one, one.fp32_precision) for one in (backends.cudnn.conv, backends.cuda.matmul)]
    try:
        for one, _ in before:
            one.fp32_precision = "ieee"
        yield
    finally:
        for one, precision in before:
            one.fp32_precision = precision


class TorchRunner:
    name = "cuda"

    def __init__(self, gpu: Gpu, precision: str) -> None:
        if not torch.cuda.is_available():
            raise DeviceError(
                f"torch {torch.__version__} cannot use the GPU: install a CUDA build that fits the driver"
            )
        self.precision = precision
        with gpu.current():
            self._stream = torch.cuda.ExternalStream(gpu.stream_handle, DEVICE)
            # Graphs run one at a time and leave nothing in their scratch memory, so they share it.
            self._pool = torch.cuda.graph_pool_handle()
        self._graphs: dict[Path, TorchGraph] = {}

    def bind(self, network: Network, batch: int, addresses: dict[str, int]) -> Step:
        def wrap(tensor: Tensor) -> torch.Tensor:
            layout = {"shape": (batch, *tensor.shape), "typestr": np.dtype(tensor.dtype).str, "version": 2}
            memory = SimpleNamespace(
                __cuda_array_interface__=layout | {"data": (addresses[tensor.name], False)}
            )
            return torch.as_tensor(memory, device=DEVICE)

        if network.path not in self._graphs:
            with torch.cuda.stream(self._stream):
                self._graphs[network.path] = TorchGraph(load_onnx(str(network.path), self.precision), DEVICE)
        graph = self._graphs[network.path]
        inputs, outputs = list(map(wrap, network.inputs)), list(map(wrap, network.outputs))

        def enqueue() -> None:
            # The flags are restored at once: this runs only until its graph is captured.
            with torch.cuda.stream(self._stream), without_tf32():
                for output, result in zip(outputs, graph(*inputs), strict=True):
                    output.copy_(result)

        return enqueue

    def capture(self, enqueue: Step) -> Step:
        """Through torch, whose allocator must keep the graph's intermediate tensors for it."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, stream=self._stream, capture_error_mode="thread_local"):
            enqueue()

        def replay() -> None:
            with torch.cuda.stream(self._stream):
                graph.replay()

        return replay

    def close(self) -> None:
        self._stream.synchronize()
        self._graphs.clear()
