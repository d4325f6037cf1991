"""How far a GPU's scores drift from the CPU's, and whether decisions follow.

On `--device cpu`, the GPU's graphs run there.
"""

from collections.abc import Iterator

from benchmarks.figures import Bench, Figure, share
from benchmarks.machine import one_core_session
from benchmarks.real import read_seals
from runtime import Recognizer
from runtime.backends import open_backend
from runtime.backends.cpu import CpuBackend
from runtime.backends.gpu.backend import DRIFT
from runtime.backends.gpu.precision import load_onnx
from runtime.bundle import Bundle, load_bundle


class _GpuGraphs(CpuBackend):
    def __init__(self, bundle: Bundle, precision: str) -> None:
        super().__init__(bundle)
        for name, network in bundle.networks.items():
            self._sessions[name] = one_core_session(
                load_onnx(str(network.path), precision).SerializeToString()
            )


def precision(bench: Bench) -> Iterator[Figure]:
    assert bench.real
    gallery, queries = bench.scratch / "precision.db", []
    with Recognizer(gallery, "cpu", model=bench.model) as on_cpu:
        for name, (template, *others) in read_seals(bench.real / "seals").items():
            on_cpu.enroll(name, template, mode="crop", force=True)
            queries += others
        expected = [on_cpu.identify(query, mode="crop")[0] for query in queries]
    for name, drift in DRIFT.items():
        bundle = load_bundle(bench.model)
        backend = (
            _GpuGraphs(bundle, name) if bench.device == "cpu" else open_backend(bench.device, bundle, name)
        )
        with Recognizer(gallery, backend, model=bench.model) as recognizer:
            for backend.drift, label in ((0, "alone"), (drift, "with the CPU's recheck")):
                seals = [recognizer.identify(query, mode="crop")[0] for query in queries]
                pairs = list(zip(seals, expected, strict=True))
                changed = [ours.decision != theirs.decision for ours, theirs in pairs]
                gained = [ours.name not in (None, theirs.name) for ours, theirs in pairs]
                yield share(f"{name} {label}: other decisions", changed)
                yield share(f"{name} {label}: matches that the CPU refuses", gained)
                if not backend.drift:
                    gaps = [abs(ours.score - theirs.score) for ours, theirs in pairs]
                    yield share(f"{name}: scores off by more than 0.01", (gap > 0.01 for gap in gaps))
                    yield share(f"{name}: scores off by more than {drift}", (gap > drift for gap in gaps))
                    yield Figure(f"{name}: the largest drift", max(gaps), "")
