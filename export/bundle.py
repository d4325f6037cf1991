"""Write a run's networks as a bundle, and check the ONNX files against torch."""

import json
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import torch

from runtime import bundle
from runtime.backends.cpu import CpuBackend
from runtime.canvas import make_canvas
from runtime.detect import overview
from runtime.errors import ModelError
from runtime.geometry import similarity
from runtime.register import view
from runtime.samples import SAMPLES
from train.networks.detector import SHEET
from train.runs import NETWORKS, WEIGHTS, load_network

OPSET = 18
PLATE = 192
TOLERANCE = 2e-3
UNCALIBRATED = [-8.0, -1.0, 0.0, 10.0, 0.0, 0.0, 2.0]
OUTPUTS = {
    "locator": ["found"],
    "tower": ["spectrum", "vector"],
    "verifier": ["maps"],
    "detector": ["maps", "close_up"],
}


def _examples() -> dict[str, dict[str, np.ndarray]]:
    """Inputs for each network, from the bundled samples."""
    paths = sorted(SAMPLES.glob("seals/*.png"))[:3]
    canvases = [make_canvas(np.asarray(cv2.imread(str(path)))) for path in paths]
    small = np.stack([canvas.small for canvas in canvases])
    plates = np.stack([view(canvas.ink, similarity(), PLATE) for canvas in canvases])
    pages = [
        np.asarray(cv2.imread(str(SAMPLES / "scans" / name)))
        for name in ("page.jpg", "forged.jpg", "page.jpg")
    ]
    return {
        "locator": {"small": small},
        "tower": {
            "small": small,
            "circle": np.tile(np.array([0.01, -0.02, 0.9], np.float32), (len(small), 1)),
        },
        "detector": {"sheet": np.stack([overview(image, *SHEET).ink for image in pages])},
        "verifier": {"pair": np.concatenate([plates, plates[::-1]], axis=3)},
    }


def _describe(names: list[str], arrays: list[np.ndarray]) -> list[dict[str, Any]]:
    return [
        asdict(bundle.Tensor(name, list(array.shape[1:]), array.dtype.name))
        for name, array in zip(names, arrays, strict=True)
    ]


def _write_onnx(
    network: torch.nn.Module, inputs: dict[str, np.ndarray], outputs: list[str], path: Path
) -> None:
    batch = torch.export.Dim("batch", max=4096)
    program = torch.onnx.export(
        network,
        tuple(map(torch.from_numpy, inputs.values())),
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


def export_bundle(sources: list[Path], folder: Path, thresholds: bundle.Thresholds) -> bundle.Bundle:
    """Each network comes from the first of `sources` (runs or bundles) that holds it."""
    folder.mkdir(parents=True, exist_ok=True)
    examples, ends, expected, weights = _examples(), {}, {}, {}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch)
        for name in NETWORKS:
            network = load_network(name, *sources).to(memory_format=torch.contiguous_format).eval()
            weights |= {f"{name}.{key}": value.numpy() for key, value in network.state_dict().items()}
            with torch.no_grad():
                answer = network(*map(torch.from_numpy, examples[name].values()))
            expected[name] = [part.numpy() for part in (answer if isinstance(answer, tuple) else [answer])]
            _write_onnx(network, examples[name], OUTPUTS[name], draft / f"{name}.onnx")
            ends[name] = {
                "inputs": _describe(list(examples[name]), list(examples[name].values())),
                "outputs": _describe(OUTPUTS[name], expected[name]),
            }
        np.savez(draft / WEIGHTS, **weights)
        manifest = {
            "format": bundle.FORMAT,
            "fingerprint": bundle.fingerprint(draft.glob("*.onnx")),
            "thresholds": asdict(thresholds),
            "calibration": UNCALIBRATED,
            "networks": ends,
        }
        (draft / bundle.MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
        backend = CpuBackend(bundle.load_bundle(draft))
        for name, inputs in examples.items():
            # Another batch size than the exporter saw proves that the batch axis is free.
            answers = backend.run(name, *(array[:2] for array in inputs.values()))
            for ours, theirs in zip(answers, expected[name], strict=True):
                if not np.allclose(ours, theirs[:2], atol=TOLERANCE, rtol=TOLERANCE):
                    raise ModelError(
                        f"{name}: ONNX and torch differ by {np.abs(ours - theirs[:2]).max():.3g}"
                    )
        for path in draft.iterdir():
            path.replace(folder / path.name)
    return bundle.load_bundle(folder)
