"""A model bundle: a folder of ONNX networks, and a manifest of their sizes and thresholds."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runtime.errors import ModelError

FORMAT = 2
DEFAULT = Path(__file__).with_name("model")
KINDS = ("sealmatch", "ss-net", "trademark")
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: list[int]  # without the batch axis
    dtype: str


@dataclass(frozen=True)
class Network:
    path: Path
    inputs: list[Tensor]
    outputs: list[Tensor]


@dataclass(frozen=True)
class Thresholds:
    """See docs/decisions.md."""

    match: float  # the least score of a match
    review: float  # the least score of a seal that resembles a template
    visible: float  # the least share of the seal that both impressions must show
    legible: float  # the least share of the gaps between strokes that must be open
    agreement: float  # the least share of the visible lettering that must agree
    lettering: list[float]  # the least fit of the lettering: of most templates, and of a nearly bare frame
    size: float  # the most that the physical size may differ, as a share
    detect: float  # the least confidence of a box on a page
    close_up: list[
        float
    ]  # the detector's logits that divide sure and likely pages, the unclear, and sure crops


@dataclass(frozen=True)
class Bundle:
    kind: str
    fingerprint: str
    networks: dict[str, Network]
    thresholds: Thresholds
    settings: dict[str, Any]  # what else a model of this kind has learnt


def fingerprint(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()[:16]


def load_bundle(folder: str | os.PathLike[str] | None = None) -> Bundle:
    folder = Path(folder or DEFAULT)
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] < FORMAT:
            raise ModelError(
                f"{folder}: an earlier bundle; export its run again with `python -m export bundle`"
            )
        if manifest["format"] > FORMAT or manifest["kind"] not in KINDS:
            raise ModelError(f"{folder}: this bundle needs a newer sealmatch")
        networks = {
            name: Network(
                folder / f"{name}.onnx", *([Tensor(**t) for t in ends[end]] for end in ("inputs", "outputs"))
            )
            for name, ends in manifest["networks"].items()
        }
        if fingerprint(network.path for network in networks.values()) != manifest["fingerprint"]:
            raise ModelError(f"{folder}: the networks do not match the manifest's fingerprint")
        thresholds = Thresholds(**manifest["thresholds"])
        return Bundle(manifest["kind"], manifest["fingerprint"], networks, thresholds, manifest["settings"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{folder}: not a model bundle ({error})") from error
