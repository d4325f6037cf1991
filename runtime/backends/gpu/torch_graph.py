"""Evaluates a bundle's ONNX graph with torch, so that the runtime needs no copy of the networks."""

from collections.abc import Callable, Sequence
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from runtime.errors import DeviceError

TYPES = {TensorProto.FLOAT: torch.float32, TensorProto.FLOAT16: torch.float16}


def _slice(
    x: Tensor, starts: list[int], ends: list[int], axes: list[int], steps: Sequence[int] = ()
) -> Tensor:
    index = [slice(None)] * x.ndim
    for start, end, axis, step in zip(starts, ends, axes, steps or [1] * len(axes), strict=True):
        index[axis] = slice(start, end, step)
    return x[tuple(index)]


def _unsqueeze(x: Tensor, axes: list[int]) -> Tensor:
    for axis in sorted(axes):
        x = x.unsqueeze(axis)
    return x


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    return functional.conv2d(
        x, weight, bias, given["strides"], given["pads"][:2], given["dilations"], given["group"]
    )


# Each operator in the one form that `python -m export` writes; `doctor` checks the results.
OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Abs": torch.abs,
    "Add": torch.add,
    "BatchNormalization": lambda x, scale, bias, mean, var, epsilon, **_: functional.batch_norm(
        x, mean, var, scale, bias, eps=epsilon
    ),
    "Cast": lambda x, to, **_: x.to(TYPES[to]),
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _convolve,
    "Div": torch.div,
    "Exp": torch.exp,
    "Gather": lambda x, index, axis: x.select(axis, index),
    "Gemm": lambda x, weight, bias, **_: functional.linear(x, weight, bias),
    "GridSample": lambda x, grid, **_: functional.grid_sample(x, grid, align_corners=False),
    "MatMul": torch.matmul,
    "MaxPool": lambda x, kernel_shape, strides, **_: functional.max_pool2d(x, kernel_shape, strides),
    "Min": torch.minimum,
    "Mul": torch.mul,
    "Reciprocal": torch.reciprocal,
    "ReduceLogSumExp": lambda x, axes, keepdims, **_: x.logsumexp(axes, bool(keepdims)),
    "ReduceMax": lambda x, axes, keepdims, **_: x.amax(axes, bool(keepdims)),
    "ReduceMean": lambda x, axes, keepdims, **_: x.mean(axes, bool(keepdims)),
    "ReduceSum": lambda x, axes, keepdims, **_: x.sum(axes, bool(keepdims)),
    "Relu": torch.relu,
    "Reshape": lambda x, shape, **_: x.reshape(shape),
    "Resize": lambda x, *_, **__: functional.interpolate(x, scale_factor=2.0),
    "Round": torch.round,
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Softmax": lambda x, axis: x.softmax(axis),
    "Sqrt": torch.sqrt,
    "Sub": torch.sub,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": _unsqueeze,
}


class TorchGraph:
    def __init__(self, model: onnx.ModelProto, device: str) -> None:
        graph = model.graph
        if unknown := {node.op_type for node in graph.node} - set(OPERATORS):
            raise DeviceError(f"the cuda device cannot run this model's {', '.join(sorted(unknown))}")
        arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        # Integers are shapes and axes. On the host they cost no synchronisation.
        self._constants = {
            name: array.tolist() if array.dtype.kind == "i" else torch.tensor(array, device=device)
            for name, array in arrays.items()
        }
        self._nodes = [
            (node, {a.name: helper.get_attribute_value(a) for a in node.attribute}) for node in graph.node
        ]
        self._inputs, self._outputs = ([value.name for value in end] for end in (graph.input, graph.output))
        last_uses = {name: place for place, node in enumerate(graph.node) for name in node.input}
        self._spent = [
            {name for name in node.input if last_uses[name] == place and name not in self._outputs}
            for place, node in enumerate(graph.node)
        ]

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        values: dict[str, Any] = {"": None, **self._constants, **dict(zip(self._inputs, inputs, strict=True))}
        with torch.no_grad(), torch.autocast(inputs[0].device.type, enabled=False):
            for (node, attributes), spent in zip(self._nodes, self._spent, strict=True):
                values[node.output[0]] = OPERATORS[node.op_type](
                    *(values[name] for name in node.input), **attributes
                )
                for name in spent:  # so that the next layers reuse the memory
                    del values[name]
        return [values[name] for name in self._outputs]
