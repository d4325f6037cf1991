"""The close look: a deeper pair network for the few patches that the verifier is unsure of."""

import torch
from torch import Tensor, nn

from train.networks.layers import block, planes

PATCH = 36  # pixels a side


class PatchVerifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.strokes = nn.Sequential(block(4, 32, (4, 2), (2, 1), 0), block(32, 32, 3, 1, 0))
        self.compare = nn.Sequential(block(96, 32, 1, 1, 0), block(32, 48, 3, 1, 0))
        self.trace = block(48, 48)
        self.reduce = block(48, 64, 3, 2, 0)
        self.weigh = nn.Sequential(block(64, 64), block(64, 64))
        self.reconsider = nn.Sequential(block(64, 64), block(64, 64))
        self.cells = nn.Conv2d(64, 1, 1)
        nn.init.constant_(self.cells.bias, -4)  # type: ignore[arg-type]

    def forward(self, query: Tensor, template: Tensor) -> Tensor:
        """For each 4 x 4 cell of the patch's middle, the logit that the dies differ there."""
        cells: Tensor = self.cells(self.features(query, template))
        return cells.float().flatten(1)

    def features(self, query: Tensor, template: Tensor) -> Tensor:
        ours, theirs = self.strokes(planes(query, 2)), self.strokes(planes(template, 2))
        hidden = self.compare(torch.cat([(ours - theirs).abs(), ours, theirs], 1))
        hidden = self.reduce(hidden + self.trace(hidden))
        hidden = hidden + self.weigh(hidden)
        features: Tensor = hidden + self.reconsider(hidden)
        return features
