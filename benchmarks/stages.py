"""Where a crop's time goes, and how far each stage is from what its arithmetic and bytes need."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import onnx

from benchmarks.figures import Bench, Figure
from benchmarks.machine import Peaks, peaks
from benchmarks.speed import workload
from runtime import Recognizer
from runtime.backends.cpu import CpuBackend
from runtime.bundle import Bundle, Network, load_bundle
from runtime.gallery import index
from runtime.imaging.ink import SIDE
from runtime.register.fit import Registration
from runtime.retrieve import align
from runtime.retrieve.polar import PolarModel
from runtime.verify.compare import Comparer

# Each stage's functions. Time inside another stage's does not count twice.
STAGES: list[tuple[str, Any, str]] = [
    ("ink", align, "make_ink_image"),
    ("unwrap and score", PolarModel, "rank"),
    ("gallery", index.Index, "table"),
    ("gallery", index.Index, "_template"),
    ("correct and register", Registration, "rough"),
    ("correct and register", Registration, "exact"),
    ("sample and weigh", Comparer, "compare"),
]
REST = "Python between the stages"


def multiply_adds(network: Network) -> int:
    """Of its convolutions, for one input."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(network.path), data_prop=True).graph
    shapes = {
        one.name: [axis.dim_value for axis in one.type.tensor_type.shape.dim]
        for one in (*graph.value_info, *graph.output)
    }
    shapes |= {one.name: list(one.dims) for one in graph.initializer}
    convolutions = (node for node in graph.node if node.op_type == "Conv")
    return sum(math.prod(shapes[node.input[1]] + shapes[node.output[0]][2:]) for node in convolutions)


def _floors(bundle: Bundle, machine: Peaks, runs: dict[str, float], templates: int) -> dict[str, float]:
    """Seconds: the longer of a stage's arithmetic at the core's peak, and of its bytes. Counts are approximate."""
    square, crop = bundle.networks["verifier"].inputs[0].shape[0] ** 2, 224 * 224 * 3
    spectrum, vector = (math.prod(tensor.shape) for tensor in bundle.networks["encoder"].outputs)
    bilinear, gauss_newton = 8, 8  # multiply-adds a pixel
    work = {
        "ink": (SIDE * SIDE * (3 * 4 + 16), crop + 2 * SIDE * SIDE),
        "unwrap and score": (templates * vector + 64 * 3 * spectrum, templates * vector + 64 * spectrum),
        "gallery": (0, 2 * square),
        "correct and register": (
            (3 * square / 4 + 2 * square) * (bilinear + gauss_newton) + 1.25 * square * 16,
            15 * square,
        ),
        "sample and weigh": (2 * square * bilinear + 2 * square * 8, 6 * square),
    }
    floors = {stage: max(adds / machine.fp32, size / machine.bytes) for stage, (adds, size) in work.items()}
    return floors | {
        name: count * multiply_adds(bundle.networks[name]) / machine.int8 for name, count in runs.items()
    }


def stages(bench: Bench) -> Iterator[Figure]:
    """Means over the middle half of the crops by time. Always on the CPU."""
    work, seconds, runs, nested = workload(bench), Counter[str](), Counter[str](), [0.0]

    def timed(function: Callable[..., Any], stage: str | None) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            nested.append(0)
            start = time.perf_counter()
            result = function(*arguments, **keywords)
            elapsed = time.perf_counter() - start
            seconds.update({stage or arguments[1]: elapsed - nested.pop()})
            nested[-1] += elapsed
            if not stage:
                runs[arguments[1]] = max(runs[arguments[1]], len(arguments[2]))
            return result

        return call

    crops = []
    with ExitStack() as stack:
        for stage, owner, name in [*STAGES, (None, CpuBackend, "run")]:
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name), stage)))
        recognizer = stack.enter_context(Recognizer(work.gallery, "cpu", model=bench.model))
        recognizer.warm_up()
        for crop in work.genuine:
            seconds.clear()
            runs.clear()
            timed(recognizer.identify, REST)(crop)
            crops.append((seconds.copy(), runs.copy()))
    middle = sorted(crops, key=lambda crop: crop[0].total())[len(crops) // 4 : -(len(crops) // 4)]
    spent, inputs = (
        {key: total / len(middle) for key, total in sum(column, Counter[str]()).items()}
        for column in zip(*middle, strict=True)
    )
    machine = peaks()
    yield Figure("one core's peak, int8 multiply-adds", machine.int8 / 1e9, "G/s")
    yield Figure("one core's peak, fp32 multiply-adds", machine.fp32 / 1e9, "G/s")
    yield Figure("one core's peak, bytes", machine.bytes / 1e9, "G/s")
    floors = _floors(load_bundle(bench.model), machine, inputs, len(work.templates))
    for stage in sorted(spent, key=lambda stage: floors.get(stage, 0) - spent[stage]):
        yield Figure(stage, 1000 * spent[stage], "ms")
        yield Figure(f"{stage}: its floor", 1000 * floors.get(stage, 0), "ms")
    yield Figure("all stages", 1000 * sum(spent.values()), "ms")
    yield Figure("all stages: their floor", 1000 * sum(floors.values()), "ms")
