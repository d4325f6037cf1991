"""A run is a folder with one checkpoint per network. A bundle holds the same weights."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from runtime.errors import ModelError
from train.networks.detector import Detector
from train.networks.inspector import Inspector
from train.networks.locator import Locator
from train.networks.sifter import Sifter
from train.networks.tower import Tower
from train.networks.verifier import Verifier

NETWORKS: dict[str, type[nn.Module]] = {
    "locator": Locator,
    "tower": Tower,
    "verifier": Verifier,
    "inspector": Inspector,
    "detector": Detector,
    "sifter": Sifter,
}
WEIGHTS = "weights.npz"


def _weights(name: str, folder: Path) -> dict[str, torch.Tensor]:
    if (folder / f"{name}.pt").exists():
        return dict(torch.load(folder / f"{name}.pt", map_location="cpu")["weights"])
    if not (folder / WEIGHTS).exists():
        return {}
    with np.load(folder / WEIGHTS) as stored:
        keys = [key for key in stored if key.startswith(f"{name}.")]
        return {key.partition(".")[2]: torch.from_numpy(stored[key]) for key in keys}


def load_network(name: str, *folders: Path, device: str = "cpu") -> Any:
    """The network with its weights from the first of these runs or bundles that has any."""
    network = NETWORKS[name]()
    for folder in folders:
        if weights := _weights(name, folder):
            try:
                network.load_state_dict(weights)
            except RuntimeError as error:
                raise ModelError(
                    f"{folder}: its {name} has the layers of another release; see the changelog"
                ) from error
            break
    else:
        if folders:
            raise FileNotFoundError(f"no {name} weights in {' or '.join(map(str, folders))}")
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
