"""Train the two papers' networks. A run's settings.json tells the export which one it holds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from runtime.errors import InputError
from runtime.retrieve.papers.ss_net import network_input
from runtime.retrieve.papers.trademark import feature_vector
from train.datasets import seal48
from train.loop import Schedule, fit
from train.networks.classifier import Classifier
from train.networks.ss_net import SsNet
from train.tasks.ss_net import pairing
from train.tasks.trademark import PATTERNS, classifying, pattern

SETTINGS = "settings.json"


@dataclass(frozen=True)
class SsNetRecipe:
    turn: int = 45
    rotation_correction: bool = True
    transformer: bool = True
    steps: int = 400
    rate: float = 0.008
    images: int = 32


def _begin(run: Path, settings: dict[str, Any]) -> None:
    run.mkdir(parents=True, exist_ok=True)
    path = run / SETTINGS
    if json.loads(path.read_bytes()) != settings if path.exists() else any(run.glob("*.pt")):
        raise InputError(f"{run}: holds a run with other settings; name another folder")
    path.write_text(json.dumps(settings))


def train_ss_net(
    seals: Sequence[Sequence[np.ndarray]], recipe: SsNetRecipe, run: Path, device: str, seed: int = 0
) -> list[float]:
    """Returns the loss at each step."""
    _begin(run, {"kind": "ss-net"} | {key: value for key, value in asdict(recipe).items() if key != "steps"})
    images = np.array(
        [
            [
                network_input(seal48.impression(seals, seal, number, recipe.turn), recipe.rotation_correction)
                for number in range(seal48.FOR_TRAINING)
            ]
            for seal in tqdm(range(len(seals)), "attacking", delay=2)
        ]
    )
    torch.manual_seed(seed)
    network = SsNet(recipe.transformer).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    task = partial(pairing, network=network, images=images, per_batch=recipe.images)
    return fit(network, task, Schedule(recipe.steps, recipe.rate, seed), run / "ss_net.pt")


def train_trademarks(
    marks: Mapping[str, Sequence[np.ndarray]], length: int, run: Path, steps: int = 10_000, seed: int = 0
) -> None:
    """`length` is 9 or 7 features. Marks with equal features can never be learnt, so `steps` bounds it."""
    _begin(run, {"kind": "trademark", "features": length, "marks": list(marks)})
    rows = [
        (feature_vector(pattern(image, *form))[:length], place)
        for place, images in enumerate(marks.values())
        for image in images
        for form in PATTERNS
    ]
    features, places = (torch.from_numpy(np.array(column)) for column in zip(*rows, strict=True))
    torch.manual_seed(seed)
    network = Classifier(length, len(marks))
    network.scale_to(features)
    task = partial(classifying, network=network, features=features, marks=places)
    fit(network, task, Schedule(steps, 0.05, seed, plain_adam=True), run / "classifier.pt")


def load_paper_run(run: Path) -> tuple[dict[str, Any], Any]:
    """Its settings, and its trained network."""
    settings = json.loads((run / SETTINGS).read_bytes())
    network, name = (
        (SsNet(settings["transformer"]), "ss_net")
        if settings["kind"] == "ss-net"
        else (Classifier(settings["features"], len(settings["marks"])), "classifier")
    )
    network.load_state_dict(torch.load(run / f"{name}.pt", map_location="cpu", mmap=True)["weights"])
    return settings, network.eval()
