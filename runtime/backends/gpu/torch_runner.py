"""Runs the networks through torch, on the back end's stream and buffers."""

from types import SimpleNamespace

import numpy as np
import torch

from runtime.backends.gpu.backend import Step
from runtime.backends.gpu.driver import Gpu
from runtime.backends.gpu.precision import load_onnx
from runtime.backends.gpu.torch_graph import TorchGraph
from runtime.bundle import Network, Tensor
from runtime.errors import DeviceError

DEVICE = "cuda:0"


class TorchRunner:
    name = "cuda"

    def __init__(self, gpu: Gpu, precision: str) -> None:
        if not torch.cuda.is_available():
            raise DeviceError(
                f"torch {torch.__version__} cannot use the GPU: install a CUDA build that fits the driver"
            )
        self._precision = precision
        with gpu.current():
            self._stream = torch.cuda.ExternalStream(gpu.stream_handle, DEVICE)

    def bind(self, network: Network, batch: int, addresses: dict[str, int]) -> Step:
        def wrap(tensor: Tensor) -> torch.Tensor:
            layout = {"shape": (batch, *tensor.shape), "typestr": np.dtype(tensor.dtype).str, "version": 2}
            memory = SimpleNamespace(
                __cuda_array_interface__=layout | {"data": (addresses[tensor.name], False)}
            )
            return torch.as_tensor(memory, device=DEVICE)

        with torch.cuda.stream(self._stream):
            graph = TorchGraph(load_onnx(str(network.path), self._precision), DEVICE)
        inputs, outputs = list(map(wrap, network.inputs)), list(map(wrap, network.outputs))

        def enqueue() -> None:
            # The flags are restored at once: this runs only until its graph is captured.
            with torch.cuda.stream(self._stream), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                for output, result in zip(outputs, graph(*inputs), strict=True):
                    output.copy_(result)

        return enqueue

    def capture(self, enqueue: Step) -> Step:
        """Through torch, whose allocator must keep the graph's intermediate tensors for it."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            enqueue()

        def replay() -> None:
            with torch.cuda.stream(self._stream):
                graph.replay()

        return replay

    def close(self) -> None:
        self._stream.synchronize()
