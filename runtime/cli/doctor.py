"""`sealmatch doctor`: what is installed, and whether each back end agrees with ONNX Runtime."""

import platform
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from runtime.backends import PRECISIONS
from runtime.backends.gpu.driver import first_device
from runtime.cli.output import say
from runtime.errors import DeviceError
from runtime.recognizer import Recognizer
from runtime.results import Seal
from runtime.samples import SAMPLES, TEMPLATES

PACKAGES = (
    "sealmatch",
    "onnxruntime",
    "numba",
    "numpy",
    "opencv-python-headless",
    "pillow",
    "pypdfium2",
    "pycuda",
    "cuda-bindings",
    "tensorrt",
    "tensorrt-rtx",
    "tensorrt-rtx-cu13-bindings",
    "torch",
)
TOLERANCE = 0.01


def sample_seals(recognizer: Recognizer) -> list[Seal]:
    return [
        seal for result in recognizer.identify_many(sorted(SAMPLES.glob("scans/*"))) for seal in result.seals
    ]


def disagreement(ours: Sequence[Seal], theirs: Sequence[Seal]) -> str | None:
    if [(seal.decision, seal.name) for seal in ours] != [(seal.decision, seal.name) for seal in theirs]:
        return "its decisions differ from the CPU's"
    gap = max(abs(one.score - other.score) for one, other in zip(ours, theirs, strict=True))
    return f"its scores differ from the CPU's by up to {gap:.3f}" if gap > TOLERANCE else None


def _run(device: str, precision: str, model: Path | None) -> tuple[list[Seal], str]:
    with Recognizer(None, device, model=model, precision=precision) as recognizer:
        for name, path in TEMPLATES.items():
            recognizer.enroll(name, path)
        sample_seals(recognizer)
        start = time.perf_counter()
        seals = sample_seals(recognizer)
        milliseconds = (time.perf_counter() - start) * 1000
        matches = sum(seal.decision == "match" for seal in seals)
        return (
            seals,
            f"model {recognizer.fingerprint}, {matches} of {len(seals)} sample seals match, in {milliseconds:.0f} ms",
        )


def doctor(options: Namespace) -> int:
    say(f"Python {platform.python_version()} on {platform.platform()}")
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            say(f"{package} {version(package)}")
    with suppress(DeviceError):
        gpu = first_device()
        say(
            f"GPU: {gpu.name()}, {gpu.total_memory() >> 20} MiB, compute capability {gpu.compute_capability()}"
        )
    reference, summary = _run("cpu", "fp32", options.model)
    say(f"cpu: ok, {summary}")
    status = 0
    for device in ("cuda", "tensorrt"):
        for precision in PRECISIONS:
            try:
                seals, summary = _run(device, precision, options.model)
            except DeviceError as error:
                say(f"{device}: not usable: {error}")
                break
            fault = disagreement(seals, reference)
            say(f"{device} {precision}: {f'FAILED: {fault}' if fault else 'ok'}, {summary}")
            status |= bool(fault)
    return status
