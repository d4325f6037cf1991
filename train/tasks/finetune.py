"""The encoder learns from a user's own labelled impressions."""

from random import Random

import numpy as np
import torch
from torch import Tensor

from runtime.backends.cpu import CpuBackend
from runtime.bundle import load_bundle
from runtime.retrieve.align import align
from train.datasets.folders import read_crops
from train.networks.encoder import Encoder
from train.networks.locator import Locator
from train.tasks.encoder import pair_loss
from train.tasks.views import small_view


def read_impressions(folder: str) -> list[list[np.ndarray]]:
    """The ink images of each seal in a folder of crops that is laid out as for `sealmatch enroll`."""
    backend = CpuBackend(load_bundle())
    return [[aligned.ink.full for aligned in align(backend, crops)] for crops in read_crops(folder).values()]


def finetuning(
    random: Random, encoder: Encoder, locator: Locator, seals: list[list[np.ndarray]], pairs: int = 48
) -> dict[str, Tensor]:
    views = [
        small_view(random, ink, mirror=False)[0]
        for impressions in random.sample(seals, min(pairs, len(seals)))
        for ink in random.sample(impressions * (2 if len(impressions) == 1 else 1), 2)
    ]
    small = torch.from_numpy(np.stack(views)).to(encoder.polar.device)
    with torch.no_grad():
        circles = locator(small)[:, :3]
    spectra, vectors = encoder(encoder.unwrap(small, circles))
    return pair_loss(spectra, vectors, None)
