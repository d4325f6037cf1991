"""Post-training int8 for a network's hidden convolutions, which makes them about three times as fast."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import runtime.backends.offline  # noqa: F401

# isort: split
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static


class _Batches(CalibrationDataReader):
    def __init__(self, batches: Sequence[dict[str, np.ndarray]]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._batches, None)


def quantize(path: Path, examples: dict[str, np.ndarray]) -> None:
    """Rewrite an ONNX file, with value ranges taken from `examples`. The output layers stay fp32."""
    nodes = onnx.load(path).graph.node
    activated = {node.input[0] for node in nodes if node.op_type == "Relu"}
    places = [n for n, node in enumerate(nodes) if node.op_type == "Conv" and node.output[0] in activated]
    head = next(
        (n for n, node in enumerate(nodes) if n > places[-1] and node.op_type not in ("Relu", "Add")), None
    )
    kinds = ("Conv", "Relu", "Add", "Concat", "Resize")
    hidden = [node.name for node in nodes[places[0] : head] if node.op_type in kinds]
    examples = {name: array.copy() for name, array in examples.items()}
    for array in examples.values():
        array.flat[0] = 255  # With the full range, an input's scale is that of its own bytes.
    count = len(next(iter(examples.values())))
    quantize_static(
        path,
        path,
        _Batches(
            [
                {name: array[start : start + 4] for name, array in examples.items()}
                for start in range(0, count, 4)
            ]
        ),
        nodes_to_quantize=hidden,
        per_channel=True,
        reduce_range=True,  # Seven-bit weights cannot overflow AVX2's sums, so every CPU gives one answer.
        activation_type=QuantType.QUInt8,
    )
    model = onnx.load(path)
    _join_at_one_scale(model.graph)
    _take_bytes(model.graph)
    onnx.save(model, path)


def _join_at_one_scale(graph: onnx.GraphProto) -> None:
    """Give each part of a concatenation the whole's scale, so that it is copied and not looked up byte by byte."""
    values = {tensor.name: tensor for tensor in graph.initializer}
    makers = {name: node for node in graph.node for name in node.output}
    for node in graph.node:
        if node.op_type == "QuantizeLinear" and (joined := makers[node.input[0]]).op_type == "Concat":
            for part in joined.input:
                for own, common in zip(makers[part].input[1:], node.input[1:], strict=True):
                    values[own].CopyFrom(numpy_helper.from_array(numpy_helper.to_array(values[common]), own))


def _take_bytes(graph: onnx.GraphProto) -> None:
    """An input is bytes already. Drop its round trip through floats, which is as slow as a convolution."""
    values = {tensor.name: tensor for tensor in graph.initializer}
    for source in graph.input:
        chain, name = list[onnx.NodeProto](), source.name
        while not chain or chain[-1].op_type in ("Cast", "Reshape", "Transpose", "Mul"):
            chain.append(next(node for node in graph.node if name in node.input))
            name = chain[-1].output[0]
        if chain[-1].op_type != "QuantizeLinear" or chain[0].op_type != "Cast":
            continue
        for dropped in (node for node in chain if node.op_type not in ("Reshape", "Transpose")):
            for node in graph.node:
                node.input[:] = [
                    dropped.input[0] if name == dropped.output[0] else name for name in node.input
                ]
            graph.node.remove(dropped)
    used = {name for node in graph.node for name in node.input}
    for unused in set(values) - used:
        graph.initializer.remove(values[unused])
    del graph.value_info[:]
