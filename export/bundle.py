"""Write a run's networks as a bundle, checked against torch and calibrated."""

import json
import logging
import tempfile
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from export.calibrate import calibrate
from export.examples import examples
from export.quantise import quantise
from runtime import bundle
from runtime.errors import ModelError
from train.runs import NETWORKS, WEIGHTS, load_network

OPSET = 18
OUTPUTS = {
    "locator": ["found"],
    "tower": ["spectrum", "vector"],
    "verifier": ["maps"],
    "detector": ["maps", "close_up"],
}
# The error against torch, as a share of the output's spread.
TOLERANCE = {"fp32": 1e-3, "int8": 0.15}
THRESHOLDS = bundle.Thresholds(
    match=0.66, review=0.3, visible=0.7, legible=0.5, agreement=0.8, size=0.06, detect=0.55
)


def _folded(network: nn.Module) -> nn.Module:
    """With each batch norm inside its convolution. The exporter does not fold layers that run twice."""
    for layers in list(network.modules()):
        if isinstance(layers, nn.Sequential) and isinstance(layers[0], nn.Conv2d):
            layers[0], layers[1] = fuse_conv_bn_eval(layers[0], layers[1]), nn.Identity()  # type: ignore[arg-type]
    return network


def _write_onnx(network: nn.Module, inputs: dict[str, np.ndarray], outputs: list[str], path: Path) -> None:
    batch = torch.export.Dim("batch", max=4096)
    program = torch.onnx.export(
        network,
        tuple(torch.from_numpy(array[:3]) for array in inputs.values()),
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=[{0: batch}] * len(inputs),
        opset_version=OPSET,
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    # The exporter notes the source path of every node, which would make the fingerprint local.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]
    onnx.save(model, path)


def _check(path: Path, inputs: dict[str, np.ndarray], expected: list[np.ndarray], precision: str) -> None:
    answers = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, inputs)
    for ours, theirs in zip(answers, expected, strict=True):
        error = float(np.sqrt(np.mean((ours - theirs) ** 2)) / (theirs.std() + 1e-3))
        if not error <= TOLERANCE[precision]:
            raise ModelError(f"{path.stem}: {precision} ONNX differs from torch by {error:.1%} of its output")


def _export(name: str, network: nn.Module, inputs: dict[str, np.ndarray], path: Path) -> dict[str, Any]:
    """Returns the network's entry in the manifest."""
    with torch.no_grad():
        answer = network(*map(torch.from_numpy, inputs.values()))
    expected = [part.numpy() for part in (answer if isinstance(answer, tuple) else [answer])]
    _write_onnx(_folded(network), inputs, OUTPUTS[name], path)
    _check(path, inputs, expected, "fp32")
    quantise(path, inputs)
    _check(path, inputs, expected, "int8")
    ends = {"inputs": inputs, "outputs": dict(zip(OUTPUTS[name], expected, strict=True))}
    return {
        end: [
            asdict(bundle.Tensor(key, list(array.shape[1:]), array.dtype.name))
            for key, array in arrays.items()
        ]
        for end, arrays in ends.items()
    }


def export_bundle(sources: list[Path], folder: Path, designs: int) -> bundle.Bundle:
    """Each network comes from the first of `sources` (runs or bundles) that holds it."""
    for source in sources:
        if not any(source.glob("*.pt")) and not (source / WEIGHTS).exists():
            raise ModelError(f"{source}: holds no checkpoint")
    folder.mkdir(parents=True, exist_ok=True)
    for chatty in ("torch.onnx", None):  # The quantiser advises on the root logger.
        logging.getLogger(chatty).setLevel(logging.ERROR)
    ends, weights = {}, dict[str, Any]()
    with tempfile.TemporaryDirectory(dir=folder) as scratch, warnings.catch_warnings(action="ignore"):
        draft = Path(scratch)
        inputs = examples()
        for name in NETWORKS:
            network = load_network(name, *sources).to(memory_format=torch.contiguous_format).eval()
            weights |= {f"{name}.{key}": value.numpy() for key, value in network.state_dict().items()}
            ends[name] = _export(name, network, inputs[name], draft / f"{name}.onnx")
        np.savez(draft / WEIGHTS, **weights)
        manifest = {
            "format": bundle.FORMAT,
            "fingerprint": bundle.fingerprint(draft.glob("*.onnx")),
            "thresholds": asdict(THRESHOLDS),
            "calibration": json.loads((bundle.DEFAULT / bundle.MANIFEST).read_bytes())["calibration"],
            "networks": ends,
        }
        (draft / bundle.MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
        if designs:
            manifest["calibration"] = calibrate(draft, designs)
            (draft / bundle.MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
        for path in draft.iterdir():
            path.replace(folder / path.name)
    return bundle.load_bundle(folder)
