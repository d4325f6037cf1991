"""Compile kernels.cu with NVRTC, which needs neither nvcc nor a GPU."""

from pathlib import Path

from runtime.errors import DeviceError
from runtime.gallery.table import SHORTLIST
from runtime.retrieve.correlate import TURNS

THREADS = 512


def source(vector_length: int, detail_shape: tuple[int, ...]) -> str:
    sizes = {"TURNS": TURNS, "SHORTLIST": SHORTLIST, "THREADS": THREADS}
    if vector_length:
        sizes |= {"HARMONICS": detail_shape[0], "CHANNELS": detail_shape[2], "VECTOR": vector_length}
    definitions = "".join(f"#define {name} {size}\n" for name, size in sizes.items())
    return definitions + Path(__file__).with_suffix(".cu").read_text()


def compile_cubin(code: str, architecture: str, *flags: str) -> bytes:
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram(code.encode(), b"kernels.cu", 0, [], [])
    try:
        options = [flag.encode() for flag in (f"--gpu-architecture={architecture}", "--std=c++17", *flags)]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            raise DeviceError(
                f"the kernels do not compile for {architecture}: {log.decode().partition(chr(10))[0]}"
            )
        cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, cubin)
        return bytes(cubin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
