"""The arbiter learns from the places that the other verifiers leave in doubt."""

from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, max_pool2d, softplus

from train.datasets.doubts import MOST_PLACES, STORED
from train.networks.arbiter import CELLS, VIEW, Arbiter
from train.tasks.views import retoned

BORDER = (VIEW - 4 * CELLS) // 2  # pixels that only give context
SHIFTS = 3, 2, 1  # pixels of each view


def doubt_chances(doubts: np.ndarray) -> np.ndarray:
    """Cumulative, over every place of every record. The label has no part in them, so the odds stay true."""
    weights = np.interp(doubts["logit"], [-3.5, -1, 2, 5.5], [0.3, 1, 1, 0.3])
    return np.cumsum(weights * (np.arange(MOST_PLACES) < doubts["count"][:, None]))


def _place(random: Random, doubts: np.ndarray, place: int) -> tuple[np.ndarray, ...]:
    record, index = doubts[place // MOST_PLACES], place % MOST_PLACES
    ink, differs = record["ink"][index], record["differs"][index]
    views, maps = np.empty((2, len(SHIFTS), VIEW, VIEW, 2), np.uint8), []
    turned, flip = random.random() < 0.5, random.randint(-1, 2)

    def moved(image: np.ndarray) -> np.ndarray:
        image = cv2.transpose(image) if turned else image
        return image if flip == 2 else cv2.flip(image, flip)

    for view, shift in enumerate(SHIFTS):
        top, left = ((STORED - VIEW) // 2 + random.randint(-shift, shift) for _ in "yx")
        slips = view == 0 and random.random() < 0.2  # Rubber gives.
        y, x = (min(max(start + slips * random.randint(-2, 2), 0), STORED - VIEW) for start in (top, left))
        views[0, view] = moved(ink[0, view, y : y + VIEW, x : x + VIEW])
        views[1, view] = moved(ink[1, view, top : top + VIEW, left : left + VIEW])
        if view < len(differs):
            maps.append(
                moved(differs[view, (top + BORDER) // 2 :, (left + BORDER) // 2 :][: 2 * CELLS, : 2 * CELLS])
            )
    query, template = (retoned(random, side.reshape(-1, VIEW, 2)).reshape(side.shape) for side in views)
    if random.random() < 0.2:
        query, template = template, query
    return query, template, np.stack(maps), record["logit"][index], record["altered"][index]


def _cell_loss(cells: Tensor, labels: Tensor) -> Tensor:
    """In each view, no untouched cell may sound an alarm, and the plainest cells of a change should."""
    maps = avg_pool2d(labels.flatten(0, 1).permute(0, 3, 1, 2).float(), 2)
    cells, near = cells.flatten(0, 1).flatten(1), max_pool2d(maps[:, 1:], 3, 1, 1).flatten(1) > 2
    strength = maps[:, 0].flatten(1)
    changed = strength > (0.5 * strength.amax(1, keepdim=True)).clamp(min=4)
    alarm = cells.masked_fill(~near, -30).logsumexp(1)
    each = (softplus(-cells) * changed).sum(1) / changed.sum(1).clamp(min=1)
    return (
        softplus(cells.masked_fill(near, -30).logsumexp(1)) + softplus(-alarm) * changed.any(1) + 0.2 * each
    ).mean()


def arbitrating(
    random: Random, arbiter: Arbiter, doubts: np.ndarray, chances: np.ndarray, batch: int = 64
) -> dict[str, Tensor]:
    places = np.searchsorted(chances, [random.random() * chances[-1] for _ in range(batch)], "right")
    columns = zip(*(_place(random, doubts, place) for place in places.tolist()), strict=True)
    queries, templates, labels, before, altered = (
        torch.from_numpy(np.stack(column)).to(arbiter.shares.device) for column in columns
    )
    logits, cells = arbiter.opinions(queries, templates)
    # Half of its say, as in the runtime: it then learns what the others miss.
    after, alone = (
        binary_cross_entropy_with_logits(one, altered.float())
        for one in (0.7 * (before + logits[:, 0]), before)
    )
    return {"loss": after + 0.5 * _cell_loss(cells, labels), "after": after, "before": alone}
