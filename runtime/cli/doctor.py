"""`sealmatch doctor`: what is installed, and whether each back end agrees with ONNX Runtime."""

import platform
import time
from argparse import Namespace
from contextlib import closing, suppress
from importlib.metadata import PackageNotFoundError, version

from runtime.backends import PRECISIONS, open_backend
from runtime.backends.gpu.driver import describe_device, first_device
from runtime.backends.proof import prove, sample_seals, with_samples
from runtime.bundle import load_bundle
from runtime.cli.output import say
from runtime.errors import DeviceError
from runtime.recognizer import Recognizer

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


def _summary(recognizer: Recognizer) -> str:
    sample_seals(recognizer)
    start = time.perf_counter()
    seals = sample_seals(recognizer)
    milliseconds = (time.perf_counter() - start) * 1000
    matches = sum(seal.decision == "match" for seal in seals)
    return f"model {recognizer.fingerprint}, {matches} of {len(seals)} sample seals match, in {milliseconds:.0f} ms"


def doctor(options: Namespace) -> int:
    say(f"Python {platform.python_version()} on {platform.platform()}")
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            say(f"{package} {version(package)}")
    with suppress(DeviceError):
        say(f"GPU: {describe_device()}, {first_device().total_memory() >> 20} MiB")
    bundle = load_bundle(options.model)
    with with_samples(open_backend("cpu", bundle), bundle) as recognizer:
        say(f"cpu: ok, {_summary(recognizer)}")
    status = 0
    for device in ("cuda", "tensorrt"):
        for precision in PRECISIONS:
            try:
                with closing(open_backend(device, bundle, precision)) as backend:
                    fault = prove(backend, bundle, precision)
                    outcome = (
                        f"FAILED: {fault}" if fault else f"ok, {_summary(with_samples(backend, bundle))}"
                    )
            except DeviceError as error:
                say(f"{device}: not usable: {error}")
                break
            say(f"{device} {precision}: {outcome}")
            status |= bool(fault)
    return status
