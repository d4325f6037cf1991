"""The pair network: lays one impression over another and marks where their dies differ."""

import torch
from torch import Tensor, nn

from train.networks.layers import block, planes

TEMPLATE_SIDE = 192  # a multiple of 96: whole cells for registration, and for every level here
CELL = 8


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
        # Only its surroundings tell an absent word from a faint patch, or lettering from a signature.
        self.words = nn.Sequential(block(64, 64, 3, 2), block(64, 64))
        self.lines = nn.Sequential(block(64, 96, 3, 2), block(96, 96), block(96, 64, 1, 1, 0))
        self.context = block(64, 64)
        self.judge = nn.Sequential(block(64, 32, 1, 1, 0), block(32, 32), block(32, 64, 1, 1, 0))
        self.maps = nn.Conv2d(64, 5, 1)
        nn.init.constant_(self.maps.bias, -3)  # type: ignore[arg-type]

    def forward(self, query: Tensor, template: Tensor) -> Tensor:
        """The maps of `runtime.verify.maps.Maps`, for each 8 x 8 cell."""
        ours, theirs = self.strokes(planes(query, 4)), self.strokes(planes(template, 4))
        # Which side has the extra ink matters: wear takes from one side, another stroke from both.
        mixed = self.mix(torch.cat([(ours - theirs).abs(), ours, theirs], 1))
        mixed = mixed + self.compare(mixed)
        cells = self.reduce(mixed + self.reconsider(mixed))
        cells = cells + self.weigh(cells)
        words = self.words(cells)
        context = self.context(words + nn.functional.interpolate(self.lines(words), scale_factor=2.0))
        maps: Tensor = self.maps(
            cells + self.judge(cells + nn.functional.interpolate(context, scale_factor=2.0))
        )
        return maps.float()
