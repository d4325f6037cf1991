"""Fresh views of a whole batch at once, on the training device. The host could not keep up with a GPU.

A batch is samples x views x channels x height x width, but bytes have their channels last.
"""

from random import Random

import torch
from torch import Tensor
from torch.nn.functional import grid_sample


class Dice:
    """Each throw gives a number for every sample."""

    def __init__(self, random: Random, count: int, device: torch.device) -> None:
        self._count, self._generator = count, torch.Generator(device).manual_seed(random.getrandbits(63))

    def uniform(self, low: float = 0, high: float = 1) -> Tensor:
        numbers = torch.empty(self._count, device=self._generator.device)
        return numbers.uniform_(low, high, generator=self._generator)

    def chance(self, share: float) -> Tensor:
        return self.uniform() < share


def sampled(images: Tensor, moves: Tensor, span: int, side: int, mode: str) -> Tensor:
    """Squares of `side` samples. A move leads from `span` units about the middle to -1 to 1 on the bytes."""
    steps = (torch.arange(side, device=images.device) - (side - 1) / 2) * (span / side)
    across, down, middle = moves.flatten(0, 1)[:, None, None].unbind(4)
    points = across * steps[:, None] + (down * steps[:, None, None] + middle)
    planes = images.flatten(0, 1).permute(0, 3, 1, 2).float()
    return grid_sample(planes, points, mode, align_corners=False).clamp(0, 255).unflatten(0, images.shape[:2])


def retoned(dice: Dice, inks: Tensor) -> Tensor:
    """Some as gray scans, and some lighter or darker. Levels are from 0 to 1."""
    gray, toned = dice.chance(0.1), dice.chance(0.5)
    gamma, gain = (toned * dice.uniform(-0.4, 0.45)).exp(), 1 + toned * dice.uniform(-0.2, 0.2)
    gray, gamma, gain = (one.view(-1, 1, 1, 1, 1) for one in (gray, gamma, gain))
    return inks[:, :, :1].where(gray, inks) ** gamma * gain


def to_bytes(inks: Tensor) -> Tensor:
    return (inks * 255 + 0.5).clamp(max=255).byte().movedim(2, 4).contiguous()
