"""Executes TensorRT engines on the back end's stream and buffers. It needs no torch."""

from pathlib import Path
from typing import Any

from runtime.backends.gpu.backend import Step
from runtime.backends.gpu.driver import Gpu
from runtime.backends.gpu.engines import Engines, gpu_name, succeeded, tensorrt
from runtime.bundle import Network


class TensorRtRunner:
    name = "tensorrt"

    def __init__(self, gpu: Gpu, precision: str) -> None:
        self._trt, logger = tensorrt()
        self._gpu, self.precision, self._cache = gpu, precision, Engines(gpu_name())
        with gpu.current():
            self._runtime = self._trt.Runtime(logger)
        self._engines: dict[Path, tuple[Any, Any]] = {}
        self._kept: list[Any] = []

    def _engine(self, network: Network) -> tuple[Any, Any]:
        """The engine, and scratch memory that its contexts share, since only one runs at a time."""
        if network.path not in self._engines:
            engine = self._runtime.deserialize_cuda_engine(self._cache.plan(network, self.precision))
            if engine is None:  # whole, but stale in some way that the cache's key does not cover
                engine = self._runtime.deserialize_cuda_engine(
                    self._cache.plan(network, self.precision, rebuild=True)
                )
            succeeded(engine, f"load the engine of {network.path}")
            self._engines[network.path] = engine, self._gpu.allocate(engine.device_memory_size_v2)
        return self._engines[network.path]

    def _settings(self, engine: Any) -> Any:
        memory = self._trt.ExecutionContextAllocationStrategy.USER_MANAGED
        if not hasattr(self._trt, "DynamicShapesKernelSpecializationStrategy"):
            return memory
        # RTX would swap in its fast kernels later, after the graph has captured the slow ones.
        settings = succeeded(engine.create_runtime_config(), "configure a context")
        settings.set_execution_context_allocation_strategy(memory)
        eager = self._trt.DynamicShapesKernelSpecializationStrategy.EAGER
        settings.dynamic_shapes_kernel_specialization_strategy = eager
        self._kept.append(settings)  # It must outlive its context.
        return settings

    def bind(self, network: Network, batch: int, addresses: dict[str, int]) -> Step:
        engine, scratch = self._engine(network)
        context = succeeded(engine.create_execution_context(self._settings(engine)), "create a context")
        context.set_device_memory(int(scratch), engine.device_memory_size_v2)
        for tensor in network.inputs:
            succeeded(context.set_input_shape(tensor.name, [batch, *tensor.shape]), f"shape {tensor.name}")
        for name, address in addresses.items():
            succeeded(context.set_tensor_address(name, address), f"bind {name}")
        return lambda: succeeded(
            context.execute_async_v3(self._gpu.stream_handle), f"run {network.path.stem}"
        )

    def capture(self, enqueue: Step) -> Step:
        return self._gpu.capture(enqueue)

    def close(self) -> None:
        self._kept.clear()
        self._engines.clear()
        self._runtime = None
