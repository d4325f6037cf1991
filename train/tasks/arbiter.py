"""The arbiter learns from the places that the other verifiers leave in doubt."""

from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, max_pool2d, softplus

from train.datasets.doubts import STORED
from train.networks.arbiter import CELLS, VIEW, Arbiter
from train.tasks.batches import Dice, retoned, sampled, to_bytes

SHIFTS = 3, 2, 1  # pixels of each view
BATCH = {"cpu": 64, "cuda": 2048}  # A GPU would wait for Python between smaller ones.


class Places:
    """A set of doubts. A GPU holds all of it, and the CPU reads each batch from the file."""

    def __init__(self, records: np.ndarray, device: torch.device) -> None:
        slots = records.reshape(-1).view(records.dtype["places"].base)
        self._slots, self._filled, self.device = slots, np.flatnonzero(slots["filled"]), device
        # The label has no part in the chances, so the odds stay true.
        weights = np.interp(slots["logit"][self._filled], [-3.5, -1, 2, 5.5], [0.3, 1, 1, 0.3])
        self._chances = np.cumsum(weights / weights.sum()).tolist()
        self._held = self._read(self._filled) if device.type == "cuda" else None

    def _read(self, slots: np.ndarray) -> list[Tensor]:
        names = "ink", "differs", "logit", "altered"
        return [torch.from_numpy(self._slots[name][slots]).to(self.device) for name in names]

    def draw(self, random: Random) -> list[Tensor]:
        chosen = random.choices(
            range(len(self._filled)), cum_weights=self._chances, k=BATCH[self.device.type]
        )
        if self._held is None:
            return self._read(self._filled[chosen])
        rows = torch.tensor(chosen, device=self.device)
        return [column[rows] for column in self._held]


def _moves(dice: Dice) -> Tensor:
    """For each place and view, from the middle of the view to that of the stored square, in pixels.

    Some fall on whole pixels, since the runtime's views have been sampled only once.
    """
    free = dice.chance(0.7)
    turn = (dice.uniform(0, 4).floor() + free * dice.uniform()) * (torch.pi / 2)
    zoom, mirror = 1 + free * dice.uniform(-0.12, 0.12), 1 - 2 * dice.chance(0.5)
    cos, sin = zoom * turn.cos(), zoom * turn.sin()
    views = []
    for shift in SHIFTS:
        x, y = (dice.uniform(-shift - 0.5, shift + 0.5).round() for _ in "xy")
        views.append(torch.stack([cos * mirror, sin, x, -sin * mirror, cos, y], 1))
    return torch.stack(views, 1).unflatten(2, (2, 3))


def _views(random: Random, ink: Tensor, differs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Fresh ones of the queries and the templates, and the labels of their cells."""
    dice = Dice(random, len(ink), ink.device)
    moves = _moves(dice)
    slipped, slips = moves.clone(), dice.chance(0.2)  # Rubber gives.
    slipped[:, 0, :, 2] += torch.stack([slips * dice.uniform(-2.5, 2.5).round() for _ in "xy"], 1)
    query, template = (
        to_bytes(retoned(dice, sampled(side, move / (STORED / 2), VIEW, VIEW, "bicubic") / 255))
        for side, move in zip(ink.unbind(1), (slipped, moves), strict=True)
    )
    swapped = dice.chance(0.2).view(-1, 1, 1, 1, 1)
    labels = sampled(differs, moves[:, :2] / (STORED / 2), 4 * CELLS, 2 * CELLS, "bilinear")
    return template.where(swapped, query), query.where(swapped, template), avg_pool2d(labels.flatten(0, 1), 2)


def _cell_loss(cells: Tensor, maps: Tensor) -> Tensor:
    """In each view, no untouched cell may sound an alarm, and the plainest cells of a change should."""
    cells, near = cells.flatten(0, 1).flatten(1), max_pool2d(maps[:, 1:], 3, 1, 1).flatten(1) > 2
    strength = maps[:, 0].flatten(1)
    changed = strength > (0.5 * strength.amax(1, keepdim=True)).clamp(min=4)
    alarm = cells.masked_fill(~near, -30).logsumexp(1)
    each = (softplus(-cells) * changed).sum(1) / changed.sum(1).clamp(min=1)
    return (
        softplus(cells.masked_fill(near, -30).logsumexp(1)) + softplus(-alarm) * changed.any(1) + 0.2 * each
    ).mean()


def arbitrating(random: Random, arbiter: Arbiter, places: Places) -> dict[str, Tensor]:
    ink, differs, before, altered = places.draw(random)
    with torch.autocast(places.device.type, enabled=False):  # Half precision would misplace the views.
        queries, templates, maps = _views(random, ink, differs)
    logits, cells = arbiter.opinions(queries, templates)
    # Half of its say, as in the runtime: it then learns what the others miss.
    after, alone = (
        binary_cross_entropy_with_logits(one, altered.float())
        for one in (0.7 * (before + logits[:, 0]), before)
    )
    return {"loss": after + 0.5 * _cell_loss(cells, maps), "after": after, "before": alone}
