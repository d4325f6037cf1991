"""The verifier and the arbiter learn from windows on registered pairs: of one die, of look-alikes, of strangers."""

from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, max_pool2d, softplus

from train.datasets.labels import MOST_CHANGES
from train.networks.verifier import ARBITER_SIDE, Arbiter, Verifier
from train.tasks.pairs import Labels, draw_pair

WINDOW = 128  # pixels: about as far as the network sees, at half the cost of a whole seal
CHOICE = 2.25  # windows drawn for each that the arbiter learns from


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
    return _readings(verifier, *_drawn(random, seals, WINDOW, batch, verifier.maps.weight.device))


def arbitrating(
    random: Random, arbiter: Arbiter, verifier: Verifier, seals: np.ndarray, batch: int = 32
) -> dict[str, Tensor]:
    """The windows that the verifier is least sure of. Labels have no part in the choice, so its odds stay true."""
    drawn = _drawn(random, seals, ARBITER_SIDE, round(batch * CHOICE), arbiter.maps.weight.device)
    with torch.no_grad():
        replaced, _, _, added, _ = verifier(*drawn[:2]).unbind(1)
    logits = torch.maximum(replaced, added)
    doubt = (logits / 1.5).sigmoid() * (-logits / 1.5).sigmoid() * (logits == max_pool2d(logits, 5, 1, 2))
    luck = torch.tensor([random.uniform(0.4, 1) for _ in doubt], device=doubt.device)
    chosen = (doubt.sum((1, 2)) * luck).topk(batch).indices
    return _readings(arbiter, *(column[chosen] for column in drawn))


def _drawn(random: Random, seals: np.ndarray, side: int, count: int, device: torch.device) -> list[Tensor]:
    pairs = [draw_pair(random, seals, side) for _ in range(count)]
    columns = zip(*((query, template, *labels) for query, template, labels in pairs), strict=True)
    return [torch.from_numpy(np.stack(column)).to(device) for column in columns]


def _readings(verifier: Verifier, queries: Tensor, templates: Tensor, *maps: Tensor) -> dict[str, Tensor]:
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
