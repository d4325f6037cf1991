"""The patch verifier learns from patches, most often from those that misled the verifier."""

from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, max_pool2d, softplus

from train.datasets.patches import MOST_PATCHES, STORED
from train.networks.patch_verifier import PATCH, PatchVerifier
from train.tasks.views import retoned

CELLS = 6
BORDER = (PATCH - 4 * CELLS) // 2  # pixels that only give context


def patch_chances(patches: np.ndarray) -> np.ndarray:
    """Cumulative, over every place of every record."""
    logits, altered = np.array(patches["logit"]), np.array(patches["altered"])
    weights = np.where(
        altered,
        np.interp(logits, [-7, -3, 3, 8], [0.8, 1.6, 1.6, 0.5]),
        np.interp(logits, [-5, 1], [0.35, 1.5]),
    )
    return np.cumsum(weights * (np.arange(MOST_PATCHES) < patches["count"][:, None]))


def _patch(random: Random, patches: np.ndarray, place: int) -> tuple[np.ndarray, ...]:
    record, index = patches[place // MOST_PATCHES], place % MOST_PATCHES
    top, left = (random.randint(0, STORED - PATCH) for _ in "yx")
    query, template = record["ink"][index]
    slip = [random.randint(-1, 1) * (random.random() < 0.08) for _ in "yx"]  # Rubber gives.
    y, x = (min(max(start + off, 0), STORED - PATCH) for start, off in zip((top, left), slip, strict=True))
    differs = record["differs"][index][(top + BORDER) // 2 :, (left + BORDER) // 2 :][
        : 2 * CELLS, : 2 * CELLS
    ]
    parts = [query[y : y + PATCH, x : x + PATCH], template[top : top + PATCH, left : left + PATCH], differs]
    if random.random() < 0.5:
        parts = [cv2.transpose(part) for part in parts]
    if (flip := random.randint(-1, 2)) < 2:
        parts = [cv2.flip(part, flip) for part in parts]
    return retoned(random, parts[0]), retoned(random, parts[1]), parts[2], record["altered"][index]


def inspecting(
    random: Random, patch_verifier: PatchVerifier, patches: np.ndarray, chances: np.ndarray, batch: int = 128
) -> dict[str, Tensor]:
    places = np.searchsorted(chances, [random.random() * chances[-1] for _ in range(batch)], "right")
    columns = zip(*(_patch(random, patches, place) for place in places.tolist()), strict=True)
    queries, templates, labels, altered = (
        torch.from_numpy(np.stack(column)).to(patch_verifier.cells.weight.device) for column in columns
    )
    logits = patch_verifier(queries, templates)
    maps = avg_pool2d(labels.permute(0, 3, 1, 2).float(), 2)
    near = max_pool2d(maps[:, 1:], 3, 1, 1).flatten(1) > 2
    strength = maps[:, 0].flatten(1)
    altered = altered & (strength.amax(1) > 4)
    changed = altered[:, None] & (strength > 0.5 * strength.amax(1, keepdim=True))
    # One cell decides a whole seal, so the worst cell of each patch matters most.
    false_alarm, alarm = (logits.masked_fill(others, -30).logsumexp(1) for others in (near, ~near))
    patch_loss = softplus(false_alarm) + softplus(-alarm) * altered
    cell_loss = (softplus(-logits) * changed).sum(1) / changed.sum(1).clamp(min=1)
    return {
        "loss": (patch_loss + 0.1 * cell_loss).mean(),
        "caught": ((alarm > 0) & altered).sum() / altered.sum().clamp(min=1),
        "false_alarms": ((false_alarm > 0) & ~altered).sum() / (~altered).sum().clamp(min=1),
    }
