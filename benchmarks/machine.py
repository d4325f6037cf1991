"""What one core of this machine can do: the unit T, and the peaks that floors are worked out from."""

import time
from collections.abc import Callable
from typing import NamedTuple

import llvmlite.binding as llvm
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from runtime.backends.offline import onnxruntime


class Peaks(NamedTuple):
    """Per second."""

    int8: float  # multiply-adds
    fp32: float  # multiply-adds
    bytes: float  # read or written, from beyond the core's own cache


def instruction_set() -> str:
    """The extensions that matter to the networks."""
    features = llvm.get_host_cpu_features()
    names = ("avx2", "avx512f", "avxvnni", "avx512vnni", "neon", "dotprod")
    return f"{llvm.get_host_cpu_name()}: {', '.join(name for name in names if features.get(name))}"


def one_core_session(model: bytes | str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _median_seconds(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times[repeats // 6 :]))


def _seconds(layers: list[tuple[str, list[np.ndarray], dict]], image: np.ndarray) -> float:
    """For one pass through a chain of ONNX operators, each with its constants and attributes."""
    weights, nodes = list[TensorProto](), []
    for n, (kind, constants, given) in enumerate(layers):
        named = [numpy_helper.from_array(array, f"w{n}.{place}") for place, array in enumerate(constants)]
        nodes.append(helper.make_node(kind, [f"x{n}", *(one.name for one in named)], [f"x{n + 1}"], **given))
        weights += named
    element = helper.np_dtype_to_tensor_dtype(image.dtype)
    first, last = (
        helper.make_tensor_value_info(f"x{n}", element, shape)
        for n, shape in ((0, image.shape), (len(nodes), None))
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    session = one_core_session(model.SerializeToString())
    return _median_seconds(lambda: session.run(None, {"x0": image}), 60)


def unit_milliseconds() -> float:
    """T: one pass of the seal paper's tower, with random weights, in ONNX Runtime on one core."""
    random = np.random.default_rng(0)
    shapes = [(64, 1, 10, 10), (128, 64, 7, 7), (128, 128, 4, 4), (256, 128, 4, 4), (9216, 4096)]
    weights = [random.random(shape, np.float32) / 100 for shape in shapes]
    pool: tuple[str, list[np.ndarray], dict] = ("MaxPool", [], {"kernel_shape": [2, 2], "strides": [2, 2]})
    layers: list[tuple[str, list[np.ndarray], dict]] = []
    for n in range(4):
        layers += [("Conv", [weights[n]], {}), ("Relu", [], {}), pool if n < 3 else ("Flatten", [], {})]
    layers += [("MatMul", [weights[4]], {}), ("Sigmoid", [], {})]
    return 1000 * _seconds(layers, random.random((1, 1, 105, 105), np.float32))


def peaks() -> Peaks:
    """From convolutions of the shape that suits the processor best, and from a copy of 8 MB."""
    image, kernel, depth = np.ones((1, 128, 32, 32)), np.ones((128, 128, 3, 3)), 6
    work, padded = depth * kernel.size * 32 * 32, {"pads": [1] * 4}
    scale, zero = np.array(0.01, np.float32), np.array(0, np.uint8)
    quantized: list[np.ndarray] = [
        scale,
        zero,
        kernel.astype(np.int8),
        scale,
        np.array(0, np.int8),
        scale,
        zero,
    ]
    source, target = np.ones((2, 8 << 20), np.uint8)
    return Peaks(
        work / _seconds([("QLinearConv", quantized, padded)] * depth, image.astype(np.uint8)),
        work
        / _seconds([("Conv", [kernel.astype(np.float32) / 1152], padded)] * depth, image.astype(np.float32)),
        2 * source.size / _median_seconds(lambda: np.copyto(target, source), 60),
    )
