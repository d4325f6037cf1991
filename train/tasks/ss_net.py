"""SS-Net learns whether two images show one seal, by binary cross-entropy."""

from random import Random

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from train.networks.ss_net import SsNet

JITTER = 12  # degrees


def _jittered(random: Random, image: np.ndarray) -> np.ndarray:
    """Or the network learns each image's own noise by heart."""
    middle = (len(image) - 1) / 2
    turn = cv2.getRotationMatrix2D((middle, middle), random.uniform(-JITTER, JITTER), 1)
    return cv2.warpAffine(image, turn, image.shape, flags=cv2.INTER_CUBIC, borderValue=255)


def pairing(random: Random, network: SsNet, images: np.ndarray, per_batch: int) -> dict[str, Tensor]:
    """Two impressions each of some seals pass the tower once, and every pair of them is scored.

    `images` is seals x impressions. The alike pairs together weigh as much as the others.
    """
    seals, impressions = images.shape[:2]
    chosen = (random.sample(range(seals), seals) * per_batch)[: max(2, per_batch // 2)]
    batch = [
        _jittered(random, images[seal, n]) for seal in chosen for n in random.sample(range(impressions), 2)
    ]
    device = network.head.weight.device
    features = network(torch.from_numpy(np.array(batch)).to(device))
    logits = network.logits(features[:, None], features[None])
    names = torch.tensor(chosen, device=device).repeat_interleave(2)
    same, itself = names[:, None] == names, torch.eye(len(batch), dtype=torch.bool, device=device)
    nearest = logits.masked_fill(itself, -torch.inf).argmax(1)
    return {
        "loss": (softplus(-logits[same & ~itself]).mean() + softplus(logits[~same]).mean()) / 2,
        "right": (names[nearest] == names).float().mean(),
    }
