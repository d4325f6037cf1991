"""A stand-in for the GPU: host memory, and the real kernels compiled for the CPU.

It checks the kernels' arithmetic and the back end's bookkeeping. It says nothing about PyCUDA,
TensorRT, graph capture or speed.
"""

import ctypes
import subprocess
from contextlib import nullcontext

import numpy as np

# Each CUDA thread is a coroutine that yields at __syncthreads().
PRELUDE = r"""
#include <cmath>
#include <functional>
#include <ucontext.h>
#include <vector>
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
struct Index { int x, y; } threadIdx, blockIdx, blockDim, gridDim;
static ucontext_t scheduler, threads[1024];
static char stacks[1024][1 << 15];
static std::function<void()> body;
static int running;
int atomicAdd(int* at, int n) { return (*at += n) - n; }
void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }
static bool done[1024];
static void start() { body(); done[threadIdx.x] = true; running--; }
static void launch(int width, int height, int count, std::function<void()> kernel) {
    body = kernel, gridDim = {width, height}, blockDim = {count, 1};
    for (blockIdx.y = 0; blockIdx.y < height; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < width; blockIdx.x++) {
            for (int i = 0; i < count; i++) {
                getcontext(&threads[i]);
                threads[i].uc_stack = {stacks[i], 0, sizeof stacks[i]}, threads[i].uc_link = &scheduler, done[i] = false;
                makecontext(&threads[i], start, 0);
            }
            // The order flips at each barrier, which shows up most missing ones.
            for (int pass = 0, left = running = count; left; left = running, pass++)
                for (int i = 0; i < count; i++)
                    if (!done[threadIdx.x = pass % 2 ? i : count - 1 - i]) swapcontext(&scheduler, &threads[threadIdx.x]);
        }
}
"""
LAUNCHERS = r"""
#define LAUNCHER(name, call, ...) extern "C" void launch_##name(int w, int h, int n, __VA_ARGS__) \
    { launch(w, h, n, [=] { name call; }); }
#ifdef HARMONICS
LAUNCHER(scan_1, (a, b), Gallery* a, float* b)
LAUNCHER(scan_8, (a, b), Gallery* a, float* b)
LAUNCHER(rank, (a, b, c, d), Gallery* a, float* b, float* c, float* d)
#endif
LAUNCHER(weighted_l1, (a, b, c, d, e, f), float* a, float* b, float* c, float d, int e, float* f)
"""


class Memory:
    def __init__(self, size):
        self.array = np.zeros(size + 256, np.uint8)

    def __int__(self):
        return -(-self.array.ctypes.data // 256) * 256


class EmulatedGpu:
    processors = 1

    def __init__(self, folder):
        self.library = folder / "kernels.so"

    def load(self, code):
        compiler = ["g++", "-O2", "-w", "-shared", "-fPIC", "-xc++", "-", "-o", self.library]
        if not self.library.exists():
            subprocess.run(compiler, input=PRELUDE + code + LAUNCHERS, text=True, check=True)
        self.kernels = ctypes.CDLL(self.library)

    def launch(self, kernel, grid, threads, *arguments):
        typed = (np.ctypeslib.as_ctypes_type(value.dtype)(value.item()) for value in arguments)
        self.kernels[f"launch_{kernel}"](*grid, threads, *typed)

    current, allocate, pinned = nullcontext, Memory, staticmethod(np.zeros)

    def upload(self, address, array):
        assert array.flags.c_contiguous
        ctypes.memmove(address, array.ctypes.data, array.nbytes)

    def download(self, array, address):
        ctypes.memmove(array.ctypes.data, address, array.nbytes)

    def wait(self):
        pass

    close = wait


def array_at(addresses, tensor, batch):
    pointer = ctypes.cast(addresses[tensor.name], ctypes.POINTER(np.ctypeslib.as_ctypes_type(tensor.dtype)))
    return np.ctypeslib.as_array(pointer, (batch, *tensor.shape))


class EmulatedRunner:
    """The `cuda` device's own reading of the networks, on torch's CPU."""

    name = "emulated"
    precision = "fp32"

    def bind(self, network, batch, addresses):
        import torch  # It takes seconds, which the stand-in driver's processes need not spend.

        from runtime.backends.gpu.precision import load_onnx
        from runtime.backends.gpu.torch_graph import TorchGraph

        def wrap(tensor):
            return torch.from_numpy(array_at(addresses, tensor, batch))

        graph = TorchGraph(load_onnx(str(network.path), self.precision), "cpu")

        def step():
            for output, result in zip(network.outputs, graph(*map(wrap, network.inputs)), strict=True):
                wrap(output).copy_(result)

        return step

    def capture(self, enqueue):
        return enqueue

    def close(self):
        pass
