"""The trademark network learns three patterns of each mark, until it gives each of them 0.9."""

from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy, one_hot

from runtime.retrieve.papers.trademark import resized
from train.networks.classifier import Classifier

PATTERNS = ((100, 0), (120, -1), (100, 2))  # pixels, and quarter turns counter-clockwise
HIGH = 0.9


def pattern(image: np.ndarray, side: int, quarter_turns: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(resized(image, side), quarter_turns))


def classifying(random: Random, network: Classifier, features: Tensor, marks: Tensor) -> dict[str, Tensor]:
    with torch.autocast(features.device.type, enabled=False):
        outputs = network(features)
        wanted = one_hot(marks, outputs.shape[1]).float()
        return {
            "loss": binary_cross_entropy(outputs, wanted, reduction="sum") / len(marks),
            "learnt": ((outputs >= HIGH) == wanted).all(1).float().mean(),
        }
