"""How the default model is made: its training sets, each network's task and schedule, and their order."""

import math
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from runtime.errors import ModelError
from train.datasets import doubts, pages, patches, registries, seals
from train.datasets.records import Fill, read_records, write_records
from train.loop import Schedule, Task, fit
from train.runs import SHIPPED, load_network, read_checkpoint
from train.tasks.arbiter import Places, arbitrating
from train.tasks.box_classifier import sifting, tile_places
from train.tasks.detector import detecting
from train.tasks.encoder import embedding
from train.tasks.locator import locating
from train.tasks.patch_verifier import inspecting, patch_chances
from train.tasks.verifier import verifying

RECORDS = {"seals": 26_000, "registries": 18_000, "patches": 26_000, "doubts": 36_000, "pages": 12_000}
STEPS = {
    "locator": 18_000,
    "encoder": 14_000,
    "verifier": 80_000,
    "patch_verifier": 100_000,
    "arbiter": 16_000,
    "detector": 45_000,
    "box_classifier": 12_000,
}
RATE = 0.02
CALIBRATION_DESIGNS = 700
VALIDATION = "validation"  # a folder of the same sets, from other designs
VALIDATION_SHARE, VALIDATION_SEEDS = 0.03, 1000


@dataclass(frozen=True)
class Sets:
    """A folder of training sets. `model` is the bundle whose mistakes pick the hard cases."""

    folder: Path
    seed: int = 0
    icons: Path | None = None
    model: Path | None = None
    mine: bool = True  # Pages that are for the detector alone need no model.

    def write(self, counts: Mapping[str, int], workers: int) -> None:
        held_out = replace(self, folder=self.folder / VALIDATION, seed=self.seed + VALIDATION_SEEDS)
        with ProcessPoolExecutor(workers) as pool:
            for name, count in counts.items():
                if not count:
                    continue
                for sets, size in ((self, count), (held_out, max(3, round(count * VALIDATION_SHARE)))):
                    record, fill = sets._kind(name)
                    write_records(sets.folder / f"{name}.npy", record, size, fill, sets.seed, pool)

    def _kind(self, name: str) -> tuple[np.dtype, Fill]:
        kinds: dict[str, tuple[np.dtype, Fill]] = {
            "seals": (seals.RECORD, partial(seals.fill, icons=self.icons)),
            "registries": (registries.RECORD, registries.fill),
            "patches": (
                patches.RECORD,
                partial(patches.fill, seals=self.folder / "seals.npy", model=self.model),
            ),
            "doubts": (doubts.RECORD, partial(doubts.fill, icons=self.icons, model=self.model)),
            "pages": (pages.RECORD, partial(pages.fill, icons=self.icons, model=self.model, mine=self.mine)),
        }
        return kinds[name]


def _task(name: str, network: Any, folder: Path) -> Task:
    def records(kind: str) -> np.ndarray:
        return read_records(folder / f"{kind}.npy")

    if name == "detector":
        return partial(detecting, detector=network, pages=records("pages"))
    if name == "box_classifier":
        return partial(
            sifting, box_classifier=network, pages=records("pages"), places=tile_places(records("pages"))
        )
    if name == "patch_verifier":
        chances = patch_chances(records("patches"))
        return partial(inspecting, patch_verifier=network, patches=records("patches"), chances=chances)
    if name == "locator":
        return partial(locating, locator=network, seals=records("seals"))
    if name == "arbiter":
        return partial(arbitrating, arbiter=network, places=Places(records("doubts"), network.shares.device))
    if name == "verifier":
        return partial(verifying, verifier=network, seals=records("seals"))
    return partial(
        embedding,
        encoder=network,
        seals=records("seals"),
        families=np.array(records("seals")["family"]),
        registries=records("registries"),
    )


def fit_network(
    name: str, sets: Path, run: Path, schedule: Schedule, device: str, start: Path | None = None
) -> None:
    starts = [start] if start else []
    grows = name == "arbiter" and not read_checkpoint(name, *starts)
    network = load_network(name, *([] if grows else starts), device=device)
    if grows:
        network.grow_from(load_network("patch_verifier", run, *starts, SHIPPED))
    task, validation = (_task(name, network, one) for one in (sets, sets / VALIDATION))
    sizes = {path.stem: len(read_records(path)) for path in sorted(sets.glob("*.npy"))}
    origin = "the patch verifier" if grows else start.name if start else "random weights"
    recipe = {"records": sizes, "start": origin}
    fit(network, task, schedule, run / f"{name}.pt", validation, recipe)


def _export(runs: Sequence[Path], bundle: Path, designs: int) -> None:
    command = [
        sys.executable,
        "-m",
        "export",
        "bundle",
        *map(str, runs),
        "--output",
        str(bundle),
        "--designs",
        str(designs),
    ]
    if subprocess.run(command, check=False).returncode:
        raise ModelError(f"{runs[0]}: could not be exported")


def from_nothing(run: Path, bundle: Path, scale: float, sets: Sets, workers: int, device: str) -> None:
    """Three networks learn from the mistakes of others, so those are trained and exported first."""

    def generate(names: Sequence[str], into: Sets) -> None:
        missing = (name for name in names if not (into.folder / VALIDATION / f"{name}.npy").exists())
        into.write({name: max(8, round(RECORDS[name] * scale)) for name in missing}, workers)

    def train(names: Sequence[str], source: Sets, rate: float = RATE) -> None:
        for name in names:
            schedule = Schedule(math.ceil(STEPS[name] * scale), rate, sets.seed)
            fit_network(name, source.folder, run, schedule, device)

    draft, later = run / "draft", ("patch_verifier", "arbiter", "box_classifier")
    generate(["seals", "registries", "pages"], replace(sets, mine=False))
    train(["locator", "encoder", "verifier", "detector"], sets)
    draft.mkdir(exist_ok=True)
    for name in later:  # Untrained, since a bundle takes any network that it lacks from the shipped one.
        torch.save({"weights": load_network(name).state_dict()}, draft / f"{name}.pt")
    _export([run, draft], draft, 0)
    mined = replace(sets, folder=sets.folder / "mined", model=draft)
    generate(["patches"], replace(sets, model=draft))
    generate(["pages"], mined)
    train(["patch_verifier"], sets)
    train(["box_classifier"], mined)
    _export([run, draft], draft, 0)
    generate(["doubts"], replace(sets, model=draft))
    train(["arbiter"], sets, RATE / 10)  # It starts with what the patch verifier knows.
    _export([run], bundle, max(12, round(CALIBRATION_DESIGNS * scale)))
