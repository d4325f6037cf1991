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
Lesson = Callable[[Random], dict[str, Tensor]]  # Draws a batch. Returns its "loss", and any gauges.


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    seed: int = 0

    def share(self, step: int) -> float:
        """A short warm-up, a plateau, then a straight line to almost nothing."""
        return min((step + 1) / 40, 1, 0.01 + (1 - step / self.steps) / 0.7)


def fit(network: nn.Module, lesson: Lesson, schedule: Schedule, checkpoint: Path) -> None:
    """Train `network`, going on from `checkpoint` if that exists."""
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    device = next(network.parameters()).device
    hidden = [p for p in network.parameters() if p.ndim > 1 and len(p) >= 16]
    others = [p for p in network.parameters() if p.ndim == 1 or len(p) < 16]
    optimisers = [Muon(hidden, schedule.rate, 0.03), torch.optim.AdamW(others, weight_decay=0, fused=True)]
    history: list[float] = []
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device)
        network.load_state_dict(state["weights"])
        history = state["history"]
        for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)

    def save() -> None:
        state = {
            "weights": network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in optimisers],
            "history": history,
        }
        torch.save(state, checkpoint.with_suffix(".part"))
        checkpoint.with_suffix(".part").replace(checkpoint)
        _plot(history, checkpoint.with_suffix(".png"))

    # Without hardware for it, bfloat16 is many times slower than float32.
    half = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    saved_at, gauges = time.monotonic(), dict[str, float]()
    steps = range(len(history), schedule.steps)
    progress = tqdm(steps, checkpoint.stem, schedule.steps, initial=steps.start, mininterval=2)
    for step in progress:
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            readings = lesson(Random(f"{checkpoint.stem} {schedule.seed} {step}"))
        network.zero_grad()
        torch.autograd.backward(readings["loss"])
        for optimiser, rate in zip(optimisers, (schedule.rate, schedule.rate / 4), strict=True):
            optimiser.param_groups[0]["lr"] = rate * schedule.share(step)
            optimiser.step()
        history.append(readings["loss"].item())
        for name, value in readings.items():
            gauges[name] = 0.98 * gauges.get(name, value.item()) + 0.02 * value.item()
        progress.set_postfix(gauges, refresh=False)
        if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            save()
            saved_at = time.monotonic()
    save()


def _plot(history: list[float], path: Path) -> None:
    window = max(1, len(history) // 100)
    figure = Figure(figsize=(6, 3.5), layout="tight")
    axes = figure.subplots()
    axes.plot(np.convolve(history, np.ones(window) / window, "valid"))
    axes.set(xlabel="step", ylabel="loss", title=path.stem)
    figure.savefig(path)
