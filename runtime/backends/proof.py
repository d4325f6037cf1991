"""Whether a GPU gives the CPU's answers on the sample seals. The outcome is remembered."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import closing, suppress
from importlib.metadata import distributions
from pathlib import Path

from runtime.backends import Backend, open_backend
from runtime.backends.cache import cache_folders, keep, recall
from runtime.backends.gpu.driver import describe_device
from runtime.bundle import Bundle
from runtime.errors import DeviceError
from runtime.recognizer import Recognizer
from runtime.results import Seal
from runtime.samples import SAMPLES, TEMPLATES

LIBRARIES = ("cuda", "nvidia", "onnx", "pycuda", "sealmatch", "tensorrt", "torch")  # how their names begin


def sample_seals(recognizer: Recognizer) -> list[Seal]:
    results = recognizer.identify_many(sorted(SAMPLES.glob("scans/*")))
    return [seal for result in results for seal in result.seals]


def with_samples(backend: Backend, bundle: Bundle) -> Recognizer:
    """The sample seals, enrolled in memory. Closing it closes the back end."""
    recognizer = Recognizer(None, backend, model=next(iter(bundle.networks.values())).path.parent)
    # A classifier takes only the names that it was trained on.
    for name, path in zip(bundle.settings.get("marks", TEMPLATES), TEMPLATES.values(), strict=False):
        recognizer.enroll(name, path)
    return recognizer


def disagreement(ours: Sequence[Seal], theirs: Sequence[Seal], tolerance: float) -> str | None:
    if [(seal.decision, seal.name) for seal in ours] != [(seal.decision, seal.name) for seal in theirs]:
        return "its decisions on the samples differ from the CPU's"
    gaps = [abs(one.score - other.score) for one, other in zip(ours, theirs, strict=True)]
    if all(gap <= tolerance for gap in gaps):  # which NaN is not
        return None
    return f"its scores on the samples differ from the CPU's by up to {max(gaps):.3f}"


def _records(device: str, bundle: Bundle, precision: str) -> list[Path]:
    """Named by all that could change the outcome: the GPU, its driver, the model, the libraries, this code."""
    installed = {(str(one.name).lower(), one.version) for one in distributions()}
    versions = sorted(pair for pair in installed if pair[0].startswith(LIBRARIES))
    code = [path.read_bytes() for path in sorted(Path(__file__).with_name("gpu").glob("*.*"))]
    key = hashlib.sha256(repr((describe_device(), bundle.fingerprint, versions, code)).encode()).hexdigest()
    return [folder / f"{device}-{precision}-{key[:20]}.proof" for folder in cache_folders(writing=True)]


def prove(backend: Backend, bundle: Bundle, precision: str) -> str | None:
    """What is wrong with it, if anything. A DeviceError, such as a full GPU, may pass and is not remembered."""
    with closing(with_samples(open_backend("cpu", bundle), bundle)) as on_cpu:
        expected = sample_seals(on_cpu)
    fault: str | None
    try:
        fault = disagreement(sample_seals(with_samples(backend, bundle)), expected, backend.drift)
    except DeviceError:
        raise
    except Exception as error:  # Garbage from a device can break any later stage.
        fault = f"it fails on the samples ({error})"
    for path in _records(backend.name, bundle, precision):
        with suppress(OSError):
            keep(path, (fault or "").encode())
            break
    return fault


def open_proven(device: str, bundle: Bundle, precision: str) -> Backend:
    outcomes = [one for one in map(recall, _records(device, bundle, precision)) if one is not None]
    if outcomes and outcomes[-1]:
        raise DeviceError(f"{outcomes[-1].decode()}; `sealmatch doctor` tries it again")
    backend = open_backend(device, bundle, precision)
    if not outcomes:
        logging.getLogger("sealmatch").warning("sealmatch: comparing %s with the CPU, this once", device)
        try:
            if fault := prove(backend, bundle, precision):
                raise DeviceError(fault)
        except BaseException:
            backend.close()
            raise
    return backend
