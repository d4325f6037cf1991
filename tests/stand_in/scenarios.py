"""Each runs in a process of its own, with the real PyCUDA over the stand-in: scenarios.py NAME FOLDER SHARED"""

import ctypes
import logging.handlers
import struct
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pycuda.driver as cuda
import pytest
from emulator import EmulatedGpu, array_at

from runtime import DeviceError, Recognizer
from runtime.backends import open_backend
from runtime.backends.gpu import backend, driver, engines, kernels
from runtime.backends.proof import disagreement, sample_seals, with_samples
from runtime.bundle import load_bundle
from runtime.cli.workers import identify_files
from runtime.samples import SAMPLES, TEMPLATES

FOLDER, SHARED = map(Path, sys.argv[2:])
DRIVER = ctypes.CDLL("libcuda.so.1")
FREE_BYTES = ctypes.c_longlong.in_dll(DRIVER, "free_bytes")
ARGUMENTS = {"scan_1": "PP", "scan_8": "PP", "rank": "PPPP", "weighted_l1": "PPPfiP"}
ON_HOST = EmulatedGpu(SHARED)
LOG = logging.handlers.BufferingHandler(100)


@ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_uint, ctypes.c_uint, ctypes.c_uint, ctypes.c_void_p)
def run_kernel(name, width, height, threads, packed):
    layout = ARGUMENTS[name.decode()]
    values = struct.unpack(layout, ctypes.string_at(packed, struct.calcsize(layout)))
    kinds = [{"P": np.uint64, "f": np.float32, "i": np.int32}[code] for code in layout]
    ON_HOST.launch(name.decode(), (width, height), threads, *map(lambda kind, one: kind(one), kinds, values))


def compile_for_both(code, architecture):
    """Once for all the scenarios."""
    cubin = SHARED / "kernels.cubin"
    if not cubin.exists():
        cubin.write_bytes(kernels.compile_cubin(code, architecture))
    ON_HOST.load(code)
    return cubin.read_bytes()


class StreamRunner:
    """The CPU runs the networks, when the stream reaches them. Graphs are captured as for TensorRT."""

    name, broken, opened = "cuda", None, 0

    def __init__(self, gpu, precision):
        self.precision, self.capture, self.stream = precision, gpu.capture, ctypes.c_void_p(gpu.stream_handle)
        self.cpu = open_backend("cpu", load_bundle())
        self.close = self.cpu.close
        StreamRunner.opened += 1

    def bind(self, network, batch, addresses):
        @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
        def step(_):
            inputs = [array_at(addresses, tensor, batch) for tensor in network.inputs]
            for tensor, result in zip(network.outputs, self.cpu.run(network.path.stem, *inputs), strict=True):
                array_at(addresses, tensor, batch)[:] = result * (network.path.stem != self.broken)

        return lambda: DRIVER.cuLaunchHostFunc(self.stream, step, None)


def messages():
    said = "\n".join(record.getMessage() for record in LOG.buffer)
    LOG.flush()
    return said


def it_answers_as_the_cpu_from_any_thread_and_frees_everything():
    bundle = load_bundle()
    expected = sample_seals(with_samples(open_backend("cpu", bundle), bundle))
    for _ in range(2):
        with with_samples(open_backend("cuda", bundle), bundle) as recognizer, ThreadPoolExecutor(1) as pool:
            assert disagreement(pool.submit(sample_seals, recognizer).result(), expected, 0.01) is None
        assert DRIVER.blocks_held() == 0
    assert ctypes.c_int.in_dll(DRIVER, "retains").value == 1


def it_leaves_a_hosts_context_alone_and_exits_cleanly_unclosed():
    cuda.init()
    own = cuda.Device(0).make_context()
    recognizer = Recognizer(None, "cuda")
    worker = threading.Thread(target=recognizer.warm_up)
    worker.start(), worker.join()
    recognizer.warm_up()
    assert cuda.Context.get_current() == own
    own.pop()


def a_full_gpu_is_an_error_and_auto_falls_back():
    for FREE_BYTES.value in (0, 1 << 16):  # too full for a context, and for the buffers
        with pytest.raises(DeviceError, match="out of memory"):
            Recognizer(None, "cuda")
        assert Recognizer(None).device == "cpu" and "out of memory" in messages()
    assert not list(FOLDER.glob("*.proof"))


def kernels_that_do_not_compile_fail_at_the_opening():
    kernels.source = lambda *_: "not CUDA"
    driver.compile_cubin = kernels.compile_cubin
    with pytest.raises(DeviceError, match="do not compile"):
        Recognizer(None, "cuda")
    assert DRIVER.blocks_held() == 0


def auto_proves_a_gpu_once():
    for first in (True, False):
        with Recognizer(None) as recognizer:
            assert recognizer.device == "cuda" and ("comparing cuda" in messages()) == first


def auto_remembers_a_gpu_that_answers_wrongly():
    StreamRunner.broken = "verifier"
    for _ in range(2):
        assert Recognizer(None).device == "cpu" and "differ from the CPU's" in messages()
    assert StreamRunner.opened == 1


def only_workers_open_the_gpu():
    with Recognizer(FOLDER / "seals.db", "cpu") as recognizer:
        recognizer.enroll("received", TEMPLATES["received"])
    files = [str(SAMPLES / "scans" / "received.jpg")] * 4
    results = identify_files(FOLDER / "seals.db", files, 2, {"device": "cuda"})
    assert [result.seals[0].name for result in results] == ["received"] * 4
    assert ctypes.c_int.in_dll(DRIVER, "retains").value == 0


if __name__ == "__main__":
    logging.getLogger("sealmatch").addHandler(LOG)
    ctypes.c_void_p.in_dll(DRIVER, "run_kernel").value = ctypes.cast(run_kernel, ctypes.c_void_p).value
    driver.compile_cubin = compile_for_both
    sys.modules["runtime.backends.gpu.torch_runner"] = SimpleNamespace(TorchRunner=StreamRunner)
    backend.BATCH_SIZES, backend.GpuBackend.batch = (1, 4), 4  # Batches of 64 are slow on a CPU.
    engines.MODULES = ()  # TensorRT needs far more of a driver than this.
    globals()[sys.argv[1]]()
