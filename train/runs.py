"""A run is a folder with one checkpoint per network. A bundle holds the same weights."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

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


def load_network(name: str, *folders: Path, device: str = "cpu") -> Any:
    """The network with its weights from the first of these runs or bundles that has any."""
    network = NETWORKS[name]()
    for folder in folders:
        if (folder / f"{name}.pt").exists():
            network.load_state_dict(torch.load(folder / f"{name}.pt", map_location="cpu")["weights"])
            break
        if (folder / WEIGHTS).exists():
            with np.load(folder / WEIGHTS) as stored:
                weights = {
                    key.partition(".")[2]: torch.from_numpy(stored[key])
                    for key in stored
                    if key.startswith(f"{name}.")
                }
            if weights:
                network.load_state_dict(weights)
                break
    else:
        if folders:
            raise FileNotFoundError(f"no {name} weights in {' or '.join(map(str, folders))}")
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
