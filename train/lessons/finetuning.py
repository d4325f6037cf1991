"""The tower learns from a user's own labelled impressions."""

from random import Random

import numpy as np
import torch
from torch import Tensor

from runtime.align import align
from runtime.backends.cpu import CpuBackend
from runtime.bundle import load_bundle
from train.folders import read_crops
from train.lessons.embedding import pair_loss
from train.lessons.views import small_view
from train.networks.locator import Locator
from train.networks.tower import Tower


def read_impressions(folder: str) -> list[list[np.ndarray]]:
    """The canvases of each seal in a folder of crops that is laid out as for `sealmatch enroll`."""
    backend = CpuBackend(load_bundle())
    return [
        [aligned.canvas.ink for aligned in align(backend, crops)] for crops in read_crops(folder).values()
    ]


def finetuning(
    random: Random, tower: Tower, locator: Locator, seals: list[list[np.ndarray]], pairs: int = 48
) -> dict[str, Tensor]:
    views = [
        small_view(random, ink, mirror=False)[0]
        for impressions in random.sample(seals, min(pairs, len(seals)))
        for ink in random.sample(impressions * (2 if len(impressions) == 1 else 1), 2)
    ]
    small = torch.from_numpy(np.stack(views)).to(tower.polar.device)
    with torch.no_grad():
        circles = locator(small)[:, :3]
    spectra, vectors = tower(tower.unwrap(small, circles))
    return pair_loss(spectra, vectors, None)
