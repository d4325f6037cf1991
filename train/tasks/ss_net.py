"""SS-Net learns whether two images show one seal, by binary cross-entropy."""

from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from train.networks.ss_net import SsNet

PAIRS, BATCH = 210_000, 128


def pairing(random: Random, network: SsNet, images: np.ndarray, per_batch: int) -> dict[str, Tensor]:
    """One batch of a fixed set of pairs, half of them alike. `images` is seals x impressions.

    A batch's pairs are drawn among `per_batch` images, each of which passes the tower once.
    """
    random = Random(random.randrange(PAIRS // BATCH))
    seals, impressions = images.shape[:2]
    chosen = (random.sample(range(seals), seals) * BATCH)[: max(2, per_batch // 2)]
    batch = np.concatenate([images[seal, random.sample(range(impressions), 2)] for seal in chosen])
    pairs = [(2 * n % len(batch), 2 * n % len(batch) + 1) for n in range(BATCH // 2)]
    while len(pairs) < BATCH:
        first, second = random.sample(range(len(batch)), 2)
        if chosen[first // 2] != chosen[second // 2]:
            pairs.append((first, second))
    device = network.head.weight.device
    features = network(torch.from_numpy(batch).to(device))
    logits = network.logits(*features[torch.tensor(pairs, device=device).T])
    alike = torch.arange(BATCH, device=device) < BATCH // 2
    return {
        "loss": binary_cross_entropy_with_logits(logits, alike.float()),
        "right": ((logits > 0) == alike).float().mean(),
    }
