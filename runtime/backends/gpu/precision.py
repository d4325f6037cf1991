"""A bundle's ONNX network in the form that a GPU runs. TensorRT 11 takes precision only from the file."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FOLLOW_THEIR_INPUT = ("Relu", "Clip", "Add", "Resize")


def _rebuilt(model: onnx.ModelProto, nodes: list[onnx.NodeProto]) -> onnx.ModelProto:
    graph, used = model.graph, {value for node in nodes for value in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    graph = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    return helper.make_model(graph, opset_imports=model.opset_import[:1], ir_version=model.ir_version)


def in_floats(model: onnx.ModelProto, rounded: bool) -> onnx.ModelProto:
    """Without QuantizeLinear, whose unsigned form TensorRT does not take.

    `rounded` keeps every value on its int8 level, which gives the CPU's answers. Otherwise only
    the clipping stays, since the quantizer has merged each ReLU into it.
    """
    graph = model.graph
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes, sources, floats = [], {}, {}
    for value in graph.input:  # TensorRT can do nothing with bytes but cast them.
        if value.type.tensor_type.elem_type == TensorProto.UINT8:
            floats[value.name] = f"{value.name}_float"
            nodes.append(helper.make_node("Cast", [value.name], [floats[value.name]], to=TensorProto.FLOAT))

    def constant(name: str, value: np.ndarray) -> str:
        graph.initializer.append(numpy_helper.from_array(np.asarray(value, np.float32), name))
        return name

    for node in graph.node:
        name, node.input[:] = node.output[0], [floats.get(value, value) for value in node.input]
        if node.op_type == "QuantizeLinear":
            sources[name] = node.input[0]
        elif node.op_type != "DequantizeLinear":
            nodes.append(node)
        elif node.input[0] in arrays:  # Weights are symmetric, with a scale per output channel.
            constant(name, (arrays[node.input[0]].T * arrays[node.input[1]].astype(np.float64)).T)
        elif node.input[0] not in sources:  # the input's own bytes
            nodes.append(helper.make_node("Mul", node.input[:2], [name]))
        else:
            scale, zero = arrays[node.input[1]], int(arrays[node.input[2]])
            low, high = constant(f"{name}_low", -zero * scale), constant(f"{name}_high", (255 - zero) * scale)
            steps = [("Clip", low, high), ("Div", node.input[1]), ("Round",), ("Mul", node.input[1])][
                : 4 if rounded else 1
            ]
            values = [sources[node.input[0]], *(f"{name}_{step[0]}" for step in steps[:-1]), name]
            nodes += [
                helper.make_node(kind, [values[n], *rest], [values[n + 1]])
                for n, (kind, *rest) in enumerate(steps)
            ]
    return _rebuilt(model, nodes)


def with_half_convolutions(model: onnx.ModelProto) -> onnx.ModelProto:
    """Sampling, normalizing and the output layers, which give coordinates and logits, stay in fp32."""
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    activated = {node.input[0] for node in graph.node if node.op_type in ("Relu", "Clip")}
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
        half = hidden_convolution or (
            node.op_type in FOLLOW_THEIR_INPUT
            and halves.issuperset(data[: 1 if node.op_type == "Clip" else 2])
        )
        node.input[: len(data)] = [as_type(value, half) for value in data]
        nodes.append(node)
        if half:
            halves.update(node.output)
    return _rebuilt(model, nodes)


def load_onnx(path: str, precision: str) -> onnx.ModelProto:
    model = in_floats(onnx.load(path), rounded=precision == "fp32")
    return with_half_convolutions(model) if precision == "fp16" else model
