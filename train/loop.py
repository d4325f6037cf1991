"""The training loop of every network: progress, checkpoints, resuming and the loss plot."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from tqdm import tqdm

from train.muon import Muon

CHECKPOINT_SECONDS = 60
Task = Callable[[Random], dict[str, Tensor]]  # Draws a batch. Returns its "loss", and any gauges.


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    seed: int = 0
    plain_adam: bool = False  # at a constant rate, as the papers train

    def optimizers(self, network: nn.Module) -> list[torch.optim.Optimizer]:
        if self.plain_adam:
            return [torch.optim.Adam(network.parameters(), fused=True)]
        hidden = [p for p in network.parameters() if p.ndim > 1 and len(p) >= 16]
        others = [p for p in network.parameters() if p.ndim == 1 or len(p) < 16]
        return [Muon(hidden, self.rate, 0.03), torch.optim.AdamW(others, weight_decay=0, fused=True)]

    def share(self, step: int) -> float:
        """A short warm-up, a plateau, then a straight line to almost nothing."""
        return 1 if self.plain_adam else min((step + 1) / 40, 1, 0.01 + (1 - step / self.steps) / 0.7)


def fit(network: nn.Module, task: Task, schedule: Schedule, checkpoint: Path) -> list[float]:
    """Train `network`, going on from `checkpoint` if that exists. Returns the loss at each step.

    It stops early once a task's gauge "learnt" reads 1.
    """
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    device = next(network.parameters()).device
    optimizers = schedule.optimizers(network)
    history: list[float] = []
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device)
        network.load_state_dict(state["weights"])
        history = state["history"]
        for optimizer, saved in zip(optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)

    def save() -> None:
        state = {
            "weights": network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in optimizers],
            "history": history,
        }
        torch.save(state, checkpoint.with_suffix(".part"))
        checkpoint.with_suffix(".part").replace(checkpoint)
        plot_losses({checkpoint.stem: history}, checkpoint.with_suffix(".png"))

    # Without hardware for it, bfloat16 is many times slower than float32.
    half = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    saved_at, gauges = time.monotonic(), dict[str, float]()
    steps = range(len(history), schedule.steps)
    progress = tqdm(steps, checkpoint.stem, schedule.steps, initial=steps.start, mininterval=2)
    for step in progress:
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            readings = task(Random(f"{checkpoint.stem} {schedule.seed} {step}"))
        if "learnt" in readings and readings["learnt"] == 1:
            break
        network.zero_grad()
        torch.autograd.backward(readings["loss"])
        for optimizer, rate in zip(optimizers, (schedule.rate, schedule.rate / 4), strict=False):
            optimizer.param_groups[0]["lr"] = rate * schedule.share(step)
            optimizer.step()
        history.append(readings["loss"].item())
        for name, value in readings.items():
            gauges[name] = 0.98 * gauges.get(name, value.item()) + 0.02 * value.item()
        progress.set_postfix(gauges, refresh=False)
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
