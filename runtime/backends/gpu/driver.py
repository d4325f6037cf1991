"""The few things that the back end asks of PyCUDA: a context, a stream, memory and launches."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from runtime.backends.gpu.kernels import compile_cubin
from runtime.errors import DeviceError

NON_BLOCKING = 1  # The stream does not wait for a host's work on the default stream.


def first_device() -> Any:
    """The first GPU that CUDA_VISIBLE_DEVICES shows."""
    try:
        import pycuda.driver as cuda
    except ImportError as error:
        raise DeviceError(
            f"PyCUDA does not load ({error}): it needs an NVIDIA driver, and a GPU extra"
        ) from error
    try:
        cuda.init()
        return cuda.Device(0)
    except cuda.Error as error:
        raise DeviceError(f"no usable GPU ({error})") from error


def describe_device() -> str:
    device = first_device()
    import pycuda.driver as cuda

    major, minor = device.compute_capability()
    return f"{device.name()}, compute capability {major}.{minor}, driver API {cuda.get_driver_version()}"


@cache
def _primary_context() -> Any:
    """The one that torch, TensorRT and the host's own code share.

    It is never dropped, even at exit: PyCUDA would call cuCtxDetach, which a primary context forbids.
    """
    context = first_device().retain_primary_context()
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(context))
    return context


def _checked(answer: tuple[Any, ...]) -> Any:
    status, *values = answer
    if status:
        raise DeviceError(f"CUDA failed with {status.name}")
    return values[0] if values else None


class Gpu:
    """Call the other methods only inside `current()`, and drop memory there too."""

    def __init__(self) -> None:
        device = first_device()
        import pycuda.driver as cuda

        self._cuda = cuda
        self._graphs: list[Any] = []
        with self.current():
            self.architecture = "sm_{}{}".format(*device.compute_capability())
            self.processors: int = device.get_attribute(cuda.device_attribute.MULTIPROCESSOR_COUNT)
            self._stream = cuda.Stream(NON_BLOCKING)
        self.stream_handle: int = self._stream.handle

    @contextmanager
    def current(self) -> Iterator[None]:
        """Context stacks are per thread, and one that is left pushed aborts the process at exit."""
        try:
            _primary_context().push()  # On a full GPU, even this fails.
            try:
                yield
            finally:
                self._cuda.Context.pop()
        except self._cuda.Error as error:
            raise DeviceError(f"CUDA failed: {error}") from error

    def allocate(self, size: int) -> Any:
        """Zeroed device memory. `int()` of it is its address."""
        memory = self._cuda.mem_alloc(max(1, size))
        self._cuda.memset_d8_async(memory, 0, max(1, size), self._stream)
        return memory

    def pinned(self, shape: tuple[int, ...], dtype: str) -> np.ndarray:
        return self._cuda.pagelocked_zeros(shape, np.dtype(dtype))

    def upload(self, address: int, array: np.ndarray) -> None:
        self._cuda.memcpy_htod_async(address, array, self._stream)

    def download(self, array: np.ndarray, address: int) -> None:
        self._cuda.memcpy_dtoh_async(array, address, self._stream)

    def load(self, code: str) -> None:
        self._module = self._cuda.module_from_buffer(compile_cubin(code, self.architecture))

    def launch(self, kernel: str, grid: tuple[int, int], threads: int, *arguments: np.generic) -> None:
        self._module.get_function(kernel)(*arguments, grid=grid, block=(threads, 1, 1), stream=self._stream)

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Record what `enqueue` puts on the stream as a CUDA graph. Returns its replay."""
        from cuda.bindings import driver

        stream = driver.CUstream(self.stream_handle)
        _checked(
            driver.cuStreamBeginCapture(
                stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
            )
        )
        try:
            enqueue()
        finally:
            ended = driver.cuStreamEndCapture(stream)
        graph = _checked(ended)
        executable = _checked(driver.cuGraphInstantiate(graph, 0))
        _checked(driver.cuGraphDestroy(graph))
        self._graphs.append(lambda: driver.cuGraphExecDestroy(executable))
        return lambda: _checked(driver.cuGraphLaunch(executable, stream))

    def wait(self) -> None:
        self._stream.synchronize()

    def close(self) -> None:
        with self.current():
            while self._graphs:
                self._graphs.pop()()
            self._module = self._stream = None
