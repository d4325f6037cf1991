"""The training loop of every network: progress, validation, checkpoints, resuming and the loss plot."""

import sys
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from tqdm import tqdm

from runtime.errors import ModelError
from train.muon import Muon

CHECKPOINT_SECONDS = 60
VALIDATION_STEPS, VALIDATION_BATCHES = 2000, 60
MUON_ROWS = (16, 1024)  # Fewer are an output layer, and more take too long to orthogonalize.
Task = Callable[[Random], dict[str, Tensor]]  # Draws a batch. Returns its "loss", and any gauges.


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    seed: int = 0
    plain_adam: bool = False  # at a constant rate, as the trademark paper trains

    def optimizers(self, network: nn.Module) -> list[torch.optim.Optimizer]:
        if self.plain_adam:
            return [torch.optim.Adam(network.parameters(), fused=True)]
        hidden, others = list[Tensor](), list[Tensor]()
        for weight in network.parameters():
            suits_muon = weight.ndim > 1 and MUON_ROWS[0] <= len(weight) <= MUON_ROWS[1]
            (hidden if suits_muon else others).append(weight)
        return [Muon(hidden, self.rate, 0.03), torch.optim.AdamW(others, weight_decay=0, fused=True)]

    def share(self, step: int) -> float:
        """A short warm-up, a plateau, then a straight line to almost nothing."""
        return 1 if self.plain_adam else min((step + 1) / 40, 1, 0.01 + (1 - step / self.steps) / 0.7)


def _in_half(device: torch.device) -> torch.autocast:
    # Without hardware for it, bfloat16 is many times slower than float32.
    half = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=half)


def _readings(task: Task, random: Random, device: torch.device) -> dict[str, Tensor]:
    with _in_half(device):
        return task(random)


def validate(network: nn.Module, task: Task, batches: int = VALIDATION_BATCHES) -> dict[str, float]:
    """The task's mean readings, on the same batches every time."""
    device, was_training = next(network.parameters()).device, network.training
    network.eval()
    with torch.no_grad():
        rows = [_readings(task, Random(f"validation {batch}"), device) for batch in range(batches)]
    network.train(was_training)
    return {name: round(float(np.mean([row[name].item() for row in rows])), 4) for name in rows[0]}


def fit(
    network: nn.Module,
    task: Task,
    schedule: Schedule,
    checkpoint: Path,
    validation: Task | None = None,
    recipe: dict[str, Any] | None = None,
) -> list[float]:
    """Train `network`, going on from `checkpoint` if that exists. Returns the loss at each step.

    The checkpoint's "weights" are those that did best at `validation`, or else the latest. It records the
    schedule and `recipe`. Training stops early once a task's gauge "learnt" reads 1.
    """
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    device, optimizers = next(network.parameters()).device, schedule.optimizers(network)
    state: dict[str, Any] = {"history": [], "validations": []}
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device)
        if "optimizers" not in state:
            raise ModelError(f"{checkpoint}: cannot be resumed; name another run, and start it from this one")
        network.load_state_dict(state["latest"])
        for optimizer, saved in zip(optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
    history, validations = state["history"], state["validations"]
    state["training"] = asdict(schedule) | (recipe or {})

    def save() -> None:
        state.update(latest=network.state_dict(), optimizers=[one.state_dict() for one in optimizers])
        if not validations:
            state["weights"] = state["latest"]
        torch.save(state, checkpoint.with_suffix(".part"))
        checkpoint.with_suffix(".part").replace(checkpoint)
        plot_losses({checkpoint.stem: history}, checkpoint.with_suffix(".png"))

    saved_at, gauges = time.monotonic(), dict[str, float]()
    steps = range(len(history), schedule.steps)
    progress = tqdm(steps, checkpoint.stem, schedule.steps, initial=steps.start, mininterval=2)
    for step in progress:
        readings = _readings(task, Random(f"{checkpoint.stem} {schedule.seed} {step}"), device)
        if "learnt" in readings and readings["learnt"] == 1:
            break
        network.zero_grad()
        torch.autograd.backward(readings["loss"])
        for optimizer, rate in zip(optimizers, (schedule.rate, schedule.rate / 4), strict=False):
            optimizer.param_groups[0]["lr"] = rate * schedule.share(step)
            with _in_half(device):  # only Muon's matrix products
                optimizer.step()
        history.append(readings["loss"].item())
        for name, value in readings.items():
            gauges[name] = 0.98 * gauges.get(name, value.item()) + 0.02 * value.item()
        progress.set_postfix(gauges, refresh=False)
        if validation and (len(history) % VALIDATION_STEPS == 0 or len(history) == schedule.steps):
            result = {"step": len(history)} | validate(
                network, validation, min(VALIDATION_BATCHES, len(history))
            )
            progress.write(f"{checkpoint.stem}, held out: {result}", sys.stderr)
            if all(result["loss"] <= earlier["loss"] for earlier in validations):
                state.update(weights=deepcopy(network.state_dict()), best=result)
            validations.append(result)
        if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            save()
            saved_at = time.monotonic()
    save()
    return history


def plot_losses(histories: dict[str, list[float]], path: Path) -> None:
    figure = Figure(figsize=(6, 3.5), layout="tight")
    axes = figure.subplots()
    for label, history in histories.items():
        window = max(1, len(history) // 40)
        axes.plot(np.convolve(history, np.ones(window) / window, "valid"), label=label)
    axes.set(xlabel="step", ylabel="loss")
    axes.legend(fontsize=7)
    figure.savefig(path)
