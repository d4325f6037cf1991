"""The verifier learns from windows on registered pairs: of one die, of look-alikes, of strangers."""

from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from train.datasets.labels import MOST_CHANGES
from train.networks.verifier import Verifier
from train.tasks.pairs import Labels, draw_pair

WINDOW = 128  # pixels: about as far as the network sees, at half the cost of a whole seal


def _marking(logits: Tensor, changes: Tensor, strongest: Tensor, untouched: Tensor) -> dict[str, Tensor]:
    """One cell decides a whole seal, so the worst untouched cell and each change's best cell matter most."""
    weight = strongest * (12 / strongest.sum((1, 2), keepdim=True).clamp(min=12))
    cell_loss = (softplus(-logits) * weight + softplus(logits) * untouched).mean()
    false_alarm = logits.masked_fill(~untouched, -30).flatten(1).amax(1)
    alarms = logits.new_full((len(logits), MOST_CHANGES + 1), -99)
    alarms = alarms.scatter_reduce(1, changes.flatten(1), logits.flatten(1), "amax")[:, 1:]
    real = alarms > -99
    missed = (softplus(-alarms) * real).sum(1) / real.sum(1).clamp(min=1).sqrt()
    return {
        "loss": 12 * cell_loss + (1.2 * softplus(false_alarm) + 0.8 * missed).mean(),
        "caught": (alarms > 0).sum() / real.sum().clamp(min=1),
        "false_alarms": (false_alarm > 0).float().mean(),
    }


def verifying(random: Random, verifier: Verifier, seals: np.ndarray, batch: int = 32) -> dict[str, Tensor]:
    pairs = [draw_pair(random, seals, WINDOW) for _ in range(batch)]
    columns = zip(*((query, template, *labels) for query, template, labels in pairs), strict=True)
    queries, templates, *maps = (
        torch.from_numpy(np.stack(column)).to(verifier.maps.weight.device) for column in columns
    )
    labels = dict(zip(Labels._fields, maps, strict=True))
    replaced, inked, shown, added, reworded = verifier(queries, templates).unbind(1)
    replacing, adding = (
        _marking(logits, labels["changes"][:, place], labels["strongest"][:, place], labels["untouched"])
        for place, logits in enumerate((replaced, added))
    )
    ink_loss = binary_cross_entropy_with_logits(inked, labels["inked"].float())
    shown_loss = binary_cross_entropy_with_logits(shown, labels["shown"], labels["inked"].float())
    counted, density = labels["reworded"] >= 0, labels["reworded"].clamp(min=0)
    density_loss = binary_cross_entropy_with_logits(reworded, density.clamp(max=1), counted.float())
    found, truth = ((cells * counted).sum((1, 2)) for cells in (reworded.sigmoid(), density))
    count_loss = (found.log1p() - truth.log1p()).abs().mean()
    loss = (
        replacing["loss"]
        + adding["loss"]
        + 0.15 * ink_loss
        + 0.3 * shown_loss
        + 8 * density_loss
        + 0.5 * count_loss
    )
    return (
        replacing
        | {f"added_{name}": value for name, value in adding.items()}
        | {"loss": loss, "count": count_loss}
    )
