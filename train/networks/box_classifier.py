"""Tells a stamp from print in a doubtful box, from close enough to see uneven ink."""

import torch
from torch import Tensor, nn

from train.networks.layers import block, planes


class BoxClassifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            block(4, 16, (4, 2), (2, 1), 0),
            block(16, 32, 3, 2),
            block(32, 48, 3, 2),
            block(48, 48),
            block(48, 64, 3, 2),
            block(64, 64),
            block(64, 64, 3, 2),
            block(64, 96, 3, 1, (0, 1)),
        )
        self.votes = nn.Conv2d(96, 2, 1)

    def forward(self, tile: Tensor) -> Tensor:
        """The logit of a stamp or logo. Cells vote on it, and on how much they know."""
        features = self.layers(planes(tile, 2))
        with torch.autocast(tile.device.type, enabled=False):
            votes: Tensor = self.votes(features.float()).flatten(2)
            return (votes[:, 0] * votes[:, 1].softmax(1)).sum(1, keepdim=True)
