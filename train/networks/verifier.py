"""The pair network: lays one impression over another and marks where their dies differ."""

import torch
from torch import Tensor, nn

from train.networks.layers import block, planes


class Verifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # Together a 4 x 4 and a 3 x 3 convolution of stride 2, on pixels that are packed in pairs.
        self.strokes = nn.Sequential(block(4, 16, (4, 2), (2, 1)), block(16, 32, 3, 2, (1, 0)))
        self.mix = block(96, 32, 1, 1, 0)
        self.compare = block(32, 32)
        self.reconsider = block(32, 32)
        self.reduce = block(32, 64, 4, 2)
        self.weigh = nn.Sequential(block(64, 32, 1, 1, 0), block(32, 32), block(32, 64, 1, 1, 0))
        self.maps = nn.Conv2d(64, 3, 1)
        nn.init.constant_(self.maps.bias, -2)  # type: ignore[arg-type]

    def forward(self, query: Tensor, template: Tensor) -> Tensor:
        """Logits per 8 x 8 cell: the dies differ; a die has ink here; both impressions show it."""
        ours, theirs = self.strokes(planes(query, 2)), self.strokes(planes(template, 2))
        # Which side has the extra ink matters: wear takes from one side, another stroke from both.
        mixed = self.mix(torch.cat([(ours - theirs).abs(), ours, theirs], 1))
        mixed = mixed + self.compare(mixed)
        cells = self.reduce(mixed + self.reconsider(mixed))
        maps: Tensor = self.maps(cells + self.weigh(cells))
        return maps.float()
