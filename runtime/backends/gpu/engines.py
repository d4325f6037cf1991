"""Compile networks to TensorRT engines, and keep those in a cache.

One builder serves TensorRT 10, 11 and TensorRT-RTX: it uses only strongly typed networks.
"""

import hashlib
import os
import platform
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from runtime.backends.cache import cache_folders, keep, recall
from runtime.backends.gpu.backend import BATCH_SIZES, largest_batch
from runtime.backends.gpu.driver import first_device
from runtime.bundle import Network
from runtime.errors import DeviceError

MODULES = ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings")


@cache
def tensorrt() -> tuple[Any, Any]:
    """The module, and a logger that keeps errors: TensorRT's calls return only False or None."""
    name = next(filter(find_spec, MODULES), None)
    if name is None:
        raise DeviceError("TensorRT is not installed: install the `tensorrt` extra")
    try:
        trt: Any = import_module(name)
    except (ImportError, OSError) as error:
        raise DeviceError(f"TensorRT does not load ({error})") from error

    class Logger(trt.ILogger):
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if severity in (trt.ILogger.Severity.INTERNAL_ERROR, trt.ILogger.Severity.ERROR):
                self.errors.append(message)

    return trt, Logger()


def succeeded(outcome: Any, doing: str) -> Any:
    """The outcome of a TensorRT call, or its first logged error, which is the true one."""
    errors = tensorrt()[1].errors
    cause = errors[0].splitlines()[0] if errors else "no reason was logged"
    errors.clear()
    if outcome is None or outcome is False:
        raise DeviceError(f"TensorRT failed to {doing}: {cause}")
    return outcome


def gpu_name() -> str:
    """What an engine is tied to. Only TensorRT-RTX can compile without a GPU."""
    try:
        device = first_device()
    except DeviceError:
        if "rtx" in tensorrt()[0].__name__:
            return "none"
        raise
    return f"{device.name()} {device.compute_capability()}"


def build(network: Network, precision: str) -> bytes:
    from runtime.backends.gpu.precision import load_onnx

    trt, logger = tensorrt()
    builder = succeeded(trt.Builder(logger), "start")
    definition = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(definition, logger)
    model = load_onnx(str(network.path), precision).SerializeToString()
    succeeded(parser.parse(model) and definition.num_outputs > 0, f"parse {network.path}")
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    most = largest_batch(network)
    for tensor in network.inputs:
        profile.set_shape(
            tensor.name, *([size, *tensor.shape] for size in (1, min(most, BATCH_SIZES[1]), most))
        )
    succeeded(config.add_optimization_profile(profile) >= 0, "accept the batch profile")
    config.clear_flag(trt.BuilderFlag.TF32)  # So that fp32 means the CPU's scores.
    if hasattr(trt.BuilderFlag, "REQUIRE_USER_ALLOCATION"):  # RTX needs it for CUDA graphs.
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)
    return bytes(succeeded(builder.build_serialized_network(definition, config), f"compile {network.path}"))


class Engines:
    def __init__(self, gpu: str, folder: Path | None = None) -> None:
        self._gpu = gpu
        self._folder = folder or next(cache_folders(writing=True), Path(os.devnull))

    def path(self, network: Network, precision: str) -> Path:
        trt, _ = tensorrt()
        ties = (trt.__name__, trt.__version__, platform.system(), platform.machine(), self._gpu, BATCH_SIZES)
        key = hashlib.sha256(repr(ties).encode() + network.path.read_bytes()).hexdigest()[:20]
        return self._folder / f"{network.path.stem}-{precision}-{key}.engine"

    def plan(self, network: Network, precision: str, rebuild: bool = False, must_keep: bool = False) -> bytes:
        """The serialised engine."""
        path = self.path(network, precision)
        if not rebuild and (stored := recall(path)):
            return stored
        plan = build(network, precision)
        try:
            keep(path, plan)
        except OSError:
            if must_keep:
                raise
        return plan
