"""Where the networks and the pair scoring run. A back end is imported only when it is chosen."""

from __future__ import annotations

import logging
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

from runtime.errors import DeviceError

if TYPE_CHECKING:  # The command line reads the names below before it needs any of these.
    import numpy as np

    from runtime.bundle import Bundle
    from runtime.gallery.table import Ranking, Table

DEVICES = ("auto", "cpu", "cuda", "tensorrt")
PRECISIONS = ("fp32", "fp16")


class Backend(Protocol):
    """Every method may be called from any thread."""

    name: str
    batch: int  # how many crops it likes to get at once
    drift: float  # how far from the CPU's nearly all of its scores lie, at most

    def run(self, network: str, *inputs: np.ndarray) -> list[np.ndarray]: ...

    def correlate(self, spectra: np.ndarray, vectors: np.ndarray, table: Table, count: int) -> Ranking:
        """Shortlist rows by the vectors, score those by the spectra at every turn, and keep the best `count`.

        The table is not empty, and `count` is at most SHORTLIST.
        """

    def weighted_l1(self, features: np.ndarray, head: np.ndarray, table: Table) -> np.ndarray:
        """Each query's score against every row. `head` is a weight per feature, then the bias."""

    def close(self) -> None: ...


def may_use_gpu(device: str) -> bool:
    """Without starting CUDA, which does not survive a fork."""
    return find_spec("pycuda") is not None if device == "auto" else device != "cpu"


def open_backend(device: str | Backend, bundle: Bundle, precision: str = "fp32") -> Backend:
    """`auto` takes the first device that is proved to agree with the CPU. Any other either opens or raises."""
    if not isinstance(device, str) and hasattr(device, "correlate"):
        return device
    if device not in DEVICES or precision not in PRECISIONS:
        raise DeviceError(f"the device is one of {DEVICES} and the precision one of {PRECISIONS}")
    if device in ("cuda", "tensorrt"):
        return _open_gpu(device, bundle, precision)
    if may_use_gpu(device):
        from runtime.backends.proof import open_proven

        for choice in ("tensorrt", "cuda"):
            try:
                return open_proven(choice, bundle, precision)
            except DeviceError as error:
                logging.getLogger("sealmatch").warning("sealmatch: not using %s: %s", choice, error)
    from runtime.backends.cpu import CpuBackend

    return CpuBackend(bundle)


def _open_gpu(device: str, bundle: Bundle, precision: str) -> Backend:
    from runtime.backends.gpu.backend import GpuBackend, Runner
    from runtime.backends.gpu.driver import Gpu
    from runtime.retrieve.model import open_model

    gpu = Gpu()  # First, because TensorRT's lean runtime crashes where there is no device.
    runner: Runner
    backend = None
    try:
        if device == "tensorrt":
            from runtime.backends.gpu.tensorrt_runner import TensorRtRunner

            runner = TensorRtRunner(gpu, precision)
        else:
            from runtime.backends.gpu.torch_runner import TorchRunner

            runner = TorchRunner(gpu, precision)
        backend = GpuBackend(bundle, gpu, runner)
        model = open_model(bundle, backend)
        backend.load_kernels(model.vector_length, model.detail.shape)
        return backend
    except (ImportError, OSError, RuntimeError, TypeError, DeviceError) as error:
        (backend or gpu).close()
        hint = f"; install the `{device}` extra" if isinstance(error, ImportError) else ""
        raise DeviceError(f"{str(error).partition(chr(10))[0]}{hint}") from error
