"""Write a run's networks as a bundle, checked against torch and calibrated."""

import json
import logging
import shutil
import tempfile
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval, fuse_linear_bn_eval

from export.calibrate import calibrate, trials
from export.examples import examples, sample_images
from export.quantize import quantize
from runtime import bundle
from runtime.backends.offline import onnxruntime
from runtime.config import Calibration, Config, Thresholds
from runtime.errors import ModelError
from runtime.retrieve.papers.ss_net import network_input
from runtime.retrieve.papers.trademark import feature_vector
from train.papers import SETTINGS, load_paper_run
from train.runs import NETWORKS, load_network, read_checkpoint

OPSET = 18
OUTPUTS = {
    "locator": ["found"],
    "encoder": ["spectrum", "vector"],
    "verifier": ["maps"],
    "patch_verifier": ["cells"],
    "arbiter": ["differs"],
    "detector": ["maps"],
    "box_classifier": ["marked"],
    "ss_net": ["features"],
    "classifier": ["marks"],
}
# The error against torch, as a share of the output's spread.
TOLERANCE = {"fp32": 1e-3, "int8": 0.15}


def _folded(network: nn.Module) -> nn.Module:
    """With each batch norm inside its layer. The exporter does not fold layers that run twice."""
    for layers in list(network.modules()):
        if isinstance(layers, nn.Sequential) and isinstance(layers[1], nn.BatchNorm2d):
            layers[0], layers[1] = fuse_conv_bn_eval(layers[0], layers[1]), nn.Identity()  # type: ignore[type-var]
        elif isinstance(layers, nn.Sequential) and isinstance(layers[1], nn.BatchNorm1d):
            layers[0], layers[1] = fuse_linear_bn_eval(layers[0], layers[1]), nn.Identity()  # type: ignore[type-var]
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
        spread = theirs.std() + 0.05 * abs(theirs.mean()) + 1e-3  # An untrained network's is nearly 0.
        error = float(np.sqrt(np.mean((ours - theirs) ** 2)) / spread)
        if not error <= TOLERANCE[precision]:
            raise ModelError(f"{path.stem}: {precision} ONNX differs from torch by {error:.1%} of its output")


def _export(name: str, network: nn.Module, inputs: dict[str, np.ndarray], path: Path) -> dict[str, Any]:
    """Returns the network's entry in the manifest. The papers' networks stay in fp32, as they were published."""
    with torch.no_grad():
        answer = network(*map(torch.from_numpy, inputs.values()))
    expected = [part.numpy() for part in (answer if isinstance(answer, tuple) else [answer])]
    _write_onnx(_folded(network), inputs, OUTPUTS[name], path)
    _check(path, inputs, expected, "fp32")
    if name in NETWORKS:
        quantize(path, inputs)
        _check(path, inputs, expected, "int8")
    ends = {"inputs": inputs, "outputs": dict(zip(OUTPUTS[name], expected, strict=True))}
    return {
        end: [
            asdict(bundle.Tensor(key, list(array.shape[1:]), array.dtype.name))
            for key, array in arrays.items()
        ]
        for end, arrays in ends.items()
    }


def _shipped(key: str) -> Any:
    return json.loads((bundle.DEFAULT / bundle.MANIFEST).read_bytes())[key]


def _copy_shipped(name: str, draft: Path) -> Any:
    shutil.copyfile(bundle.DEFAULT / f"{name}.onnx", draft / f"{name}.onnx")
    return _shipped("networks")[name]


def _write_manifest(
    draft: Path, kind: str, config: Config, settings: dict[str, Any], ends: dict[str, Any]
) -> None:
    manifest = {
        "format": bundle.FORMAT,
        "kind": kind,
        "fingerprint": bundle.fingerprints(draft.glob("*.onnx"))[0],
        "config": asdict(config),
        "settings": settings,
        "networks": ends,
    }
    (draft / bundle.MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")


def _draft_default(sources: list[Path], draft: Path, designs: int) -> None:
    ends, training, inputs = {}, {}, examples()
    for name in NETWORKS:
        if checkpoint := read_checkpoint(name, *sources):
            network = load_network(name, *sources).to(memory_format=torch.contiguous_format).eval()
            ends[name] = _export(name, network, inputs[name], draft / f"{name}.onnx")
            training[name] = {key: checkpoint[key] for key in ("training", "best") if key in checkpoint}
        else:
            ends[name], training[name] = (
                _copy_shipped(name, draft),
                _shipped("settings").get("training", {}).get(name, {}),
            )
    config, settings = (
        Config(calibration=Calibration(**_shipped("config")["calibration"])),
        {"training": training},
    )
    _write_manifest(draft, "sealmatch", config, settings, ends)
    if designs:
        config = Config(calibration=calibrate(list(trials(draft, designs))))
        _write_manifest(draft, "sealmatch", config, settings, ends)


def _draft_paper(run: Path, draft: Path) -> None:
    """Neither paper finds seals on pages, so the shipped networks for that come along."""
    settings, network = load_paper_run(run)
    kind = settings.pop("kind")
    ends = {name: _copy_shipped(name, draft) for name in ("detector", "box_classifier", "locator")}
    if kind == "ss-net":
        name, inputs = (
            "ss_net",
            {"gray": np.array([network_input(crop, True) for crop in sample_images()[:4]])},
        )
        settings["head"] = network.head_weights()
    else:
        vectors = np.array([feature_vector(crop) for crop in sample_images()])
        name, inputs = "classifier", {"features": np.ascontiguousarray(vectors[:, : settings["features"]])}
    ends[name] = _export(name, network, inputs, draft / f"{name}.onnx")
    _write_manifest(draft, kind, Config(thresholds=Thresholds(review=0.5)), settings, ends)


def export_bundle(sources: list[Path], folder: Path, designs: int = 0) -> bundle.Bundle:
    """Each network comes from the first of `sources` that holds it, or else from the shipped bundle."""
    for source in sources:
        if not any(source.glob("*.pt")):
            raise ModelError(f"{source}: holds no checkpoint")
    folder.mkdir(parents=True, exist_ok=True)
    for chatty in ("torch.onnx", None):  # The quantizer advises on the root logger.
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory(dir=folder) as scratch, warnings.catch_warnings(action="ignore"):
        draft = Path(scratch)
        if (sources[0] / SETTINGS).exists():
            _draft_paper(sources[0], draft)
        else:
            _draft_default(sources, draft, designs)
        for path in draft.iterdir():
            path.replace(folder / path.name)
    return bundle.load_bundle(folder)
