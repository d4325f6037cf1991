"""A model bundle: a folder of ONNX networks, and a manifest of their sizes and thresholds."""

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runtime.config import Config, read_config
from runtime.errors import ModelError

FORMAT = 5
DEFAULT = Path(__file__).with_name("model")
KINDS = ("sealmatch", "ss-net", "trademark")
MANIFEST = "manifest.json"
# These networks have no part in a template's features, so training them re-embeds no gallery.
NOT_DESCRIBING = ("detector", "box_classifier", "verifier", "patch_verifier", "arbiter")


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
class Bundle:
    kind: str
    fingerprint: str
    describer: str  # the fingerprint of the networks that make features
    networks: dict[str, Network]
    config: Config
    settings: dict[str, Any]  # what else a model of this kind has learnt


def fingerprints(paths: Iterable[Path]) -> tuple[str, str]:
    """Of all these networks, and of those that make features."""
    whole, describing = hashlib.sha256(), hashlib.sha256()
    for path in sorted(paths):
        whole.update(data := path.read_bytes())
        describing.update(b"" if path.stem in NOT_DESCRIBING else data)
    return whole.hexdigest()[:16], describing.hexdigest()[:16]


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
        whole, describer = fingerprints(network.path for network in networks.values())
        if whole != manifest["fingerprint"]:
            raise ModelError(f"{folder}: the networks do not match the manifest's fingerprint")
        config = read_config(Config, manifest["config"])
        return Bundle(manifest["kind"], whole, describer, networks, config, manifest["settings"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{folder}: not a model bundle ({error})") from error
