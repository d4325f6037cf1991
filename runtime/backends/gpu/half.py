"""An ONNX network with its convolutions in fp16. TensorRT 11 takes precision only from the file.

Sampling, normalising and voting stay in fp32, and so do the last convolutions, whose outputs are
coordinates and logits.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FOLLOW_THEIR_INPUT = ("Relu", "Add", "Resize")


def with_half_convolutions(model: onnx.ModelProto) -> onnx.ModelProto:
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    activated = {node.input[0] for node in graph.node if node.op_type == "Relu"}
    halves: set[str] = set()  # values that are computed in fp16
    converted: set[str] = set()
    nodes = []

    def as_type(value: str, half: bool) -> str:
        if not value or (value in halves) == half:
            return value
        name = f"{value}_fp{16 if half else 32}"
        if name not in converted:
            converted.add(name)
            if value in weights:
                array = numpy_helper.to_array(weights[value]).astype(np.float16)
                graph.initializer.append(numpy_helper.from_array(array, name))
            else:
                nodes.append(
                    helper.make_node(
                        "Cast", [value], [name], to=TensorProto.FLOAT16 if half else TensorProto.FLOAT
                    )
                )
        return name

    for node in graph.node:
        data = node.input[:1] if node.op_type == "Resize" else node.input[:]
        hidden_convolution = node.op_type == "Conv" and node.output[0] in activated
        half = hidden_convolution or (node.op_type in FOLLOW_THEIR_INPUT and halves.issuperset(data))
        node.input[: len(data)] = [as_type(value, half) for value in data]
        nodes.append(node)
        if half:
            halves.update(node.output)
    used = {value for node in nodes for value in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    return helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, kept),
        opset_imports=model.opset_import,
        ir_version=model.ir_version,
    )


def load_onnx(path: str, precision: str) -> onnx.ModelProto:
    model = onnx.load(path)
    return with_half_convolutions(model) if precision == "fp16" else model
