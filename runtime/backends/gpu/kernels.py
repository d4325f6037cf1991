"""Compile kernels.cu with NVRTC, which needs neither nvcc nor a GPU."""

from pathlib import Path

from runtime.bundle import Bundle
from runtime.errors import DeviceError
from runtime.score import TURNS
from runtime.table import RANKED, SHORTLIST

THREADS = 512


def source(bundle: Bundle) -> str:
    sizes = {"TURNS": TURNS, "SHORTLIST": SHORTLIST, "RANKED": RANKED, "THREADS": THREADS}
    if tower := bundle.networks.get("tower"):
        spectrum, vector = tower.outputs
        sizes |= {"HARMONICS": spectrum.shape[0], "CHANNELS": spectrum.shape[2], "VECTOR": vector.shape[0]}
    definitions = "".join(f"#define {name} {size}\n" for name, size in sizes.items())
    return definitions + Path(__file__).with_suffix(".cu").read_text()


def compile_cubin(code: str, architecture: str) -> bytes:
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram(code.encode(), b"kernels.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(
            program, 2, [f"--gpu-architecture={architecture}".encode(), b"--std=c++17"]
        )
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
