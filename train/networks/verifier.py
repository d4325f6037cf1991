"""The pair network: lays one impression over another and marks where their dies differ."""

import torch
from torch import Tensor, nn

from train.networks.layers import block, planes


class Verifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # Each step takes 6 x 8 pixels, which are packed in fours.
        self.strokes = nn.Sequential(block(8, 64, (6, 2), (4, 1)), block(64, 32, 1, 1, 0))
        self.mix = block(96, 32, 1, 1, 0)
        self.compare = block(32, 32)
        self.reconsider = block(32, 32)
        self.reduce = block(32, 64, (4, 3), 2, (1, 0))
        self.weigh = nn.Sequential(block(64, 32, 1, 1, 0), block(32, 32), block(32, 64, 1, 1, 0))
        self.maps = nn.Conv2d(64, 3, 1)
        nn.init.constant_(self.maps.bias, -2)  # type: ignore[arg-type]

    def forward(self, query: Tensor, template: Tensor) -> Tensor:
        """Logits per 8 x 8 cell: the dies differ; a die has ink here; both impressions show it."""
        ours, theirs = self.strokes(planes(query, 4)), self.strokes(planes(template, 4))
        # Which side has the extra ink matters: wear takes from one side, another stroke from both.
        mixed = self.mix(torch.cat([(ours - theirs).abs(), ours, theirs], 1))
        mixed = mixed + self.compare(mixed)
        cells = self.reduce(mixed + self.reconsider(mixed))
        maps: Tensor = self.maps(cells + self.weigh(cells))
        return maps.float()
