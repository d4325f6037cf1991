"""A run is a folder with one checkpoint per network."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from runtime.bundle import DEFAULT
from runtime.errors import ModelError
from train.networks.arbiter import Arbiter
from train.networks.box_classifier import BoxClassifier
from train.networks.detector import Detector
from train.networks.encoder import Encoder
from train.networks.locator import Locator
from train.networks.patch_verifier import PatchVerifier
from train.networks.verifier import Verifier

NETWORKS: dict[str, type[nn.Module]] = {
    "locator": Locator,
    "encoder": Encoder,
    "verifier": Verifier,
    "patch_verifier": PatchVerifier,
    "arbiter": Arbiter,
    "detector": Detector,
    "box_classifier": BoxClassifier,
}
SHIPPED = Path(__file__).with_name("weights")  # the run that the shipped bundle was exported from


def read_checkpoint(name: str, *folders: Path) -> dict[str, Any]:
    """From the first of these runs that has one."""
    paths = (
        (SHIPPED if folder.resolve() == DEFAULT.resolve() else folder) / f"{name}.pt" for folder in folders
    )
    path = next((path for path in paths if path.exists()), None)
    return dict(torch.load(path, map_location="cpu")) if path else {}


def load_network(name: str, *folders: Path, device: str = "cpu") -> Any:
    """The network with its weights from the first of these runs that has any."""
    network = NETWORKS[name]()
    for folder in folders:
        if checkpoint := read_checkpoint(name, folder):
            try:
                network.load_state_dict(checkpoint["weights"])
            except RuntimeError as error:
                raise ModelError(
                    f"{folder}: its {name} has the layers of another release; see the changelog"
                ) from error
            break
    else:
        if folders:
            raise FileNotFoundError(f"no {name} weights in {' or '.join(map(str, folders))}")
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def blend(name: str, tuned: Path, start: Path, share: float, run: Path) -> None:
    """Write weights that go only `share` of the way from those of `start` to those that were tuned from them."""
    before, after = (load_network(name, folder).state_dict() for folder in (start, tuned))
    weights = {key: (value + share * (after[key] - value)).to(value.dtype) for key, value in before.items()}
    training = read_checkpoint(name, tuned).get("training", {}) | {"share": share}
    if (path := run / f"{name}.pt").exists():
        raise ModelError(f"{path}: exists already; name another run")
    run.mkdir(parents=True, exist_ok=True)
    torch.save({"weights": weights, "training": training}, path)
