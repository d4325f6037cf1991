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

FORMAT = 4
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
class Bundle:
    kind: str
    fingerprint: str
    networks: dict[str, Network]
    config: Config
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
        config = read_config(Config, manifest["config"])
        return Bundle(manifest["kind"], manifest["fingerprint"], networks, config, manifest["settings"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{folder}: not a model bundle ({error})") from error
