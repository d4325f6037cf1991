"""The pair network: lays one impression over another and marks where their dies differ."""

import torch
from torch import Tensor, nn

from train.networks.layers import block, planes

TEMPLATE_SIDE = 192  # a multiple of 96: whole cells for registration, and for every level here
CELL = 8


class Verifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        few, some, many = 32, 64, 96
        # Each step takes 6 x 8 pixels, which are packed in fours.
        self.strokes = nn.Sequential(block(8, 64, (6, 2), (4, 1)), block(64, few, 1, 1, 0))
        self.mix = block(3 * few, few, 1, 1, 0)
        self.compare = block(few, few)
        self.reconsider = block(few, few)
        self.reduce = block(few, some, (4, 3), 2, (1, 0))
        self.weigh = nn.Sequential(block(some, few, 1, 1, 0), block(few, few), block(few, some, 1, 1, 0))
        # Only its surroundings tell an absent word from a faint patch, or lettering from a signature.
        self.words = nn.Sequential(block(some, some, 3, 2), block(some, some))
        self.lines = nn.Sequential(block(some, many, 3, 2), block(many, many), block(many, some, 1, 1, 0))
        self.context = block(some, some)
        self.judge = nn.Sequential(block(some, few, 1, 1, 0), block(few, few), block(few, some, 1, 1, 0))
        self.maps = nn.Conv2d(some, 5, 1)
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
