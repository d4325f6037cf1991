"""The localization half of SS-Net's spatial transformer: where is the seal, and how large?"""

import torch
from torch import Tensor, nn

from train.networks.layers import block, planes

CELLS = 16


class Locator(nn.Module):
    """Every cell of a 16 x 16 map votes for the circle; averaging gives sub-pixel precision."""

    cell_centres: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.detail = nn.Sequential(
            block(8, 32, (4, 2), (2, 1)),
            block(32, 32, (3, 2), (2, 1), (1, 0)),
            block(32, 32, 3, 2),
            block(32, 32),
        )
        self.context = nn.Sequential(block(32, 48, 3, 2), block(48, 48))
        self.whole = nn.Sequential(block(48, 64, 3, 2), block(64, 64), block(64, 48, 1, 1, 0))
        self.merge = nn.Sequential(block(48, 48), block(48, 32, 1, 1, 0))
        self.refine = block(32, 32)
        self.votes = nn.Conv2d(32, 6, 1)
        steps = (torch.arange(CELLS) + 0.5) / CELLS * 2 - 1
        centres = torch.stack([*torch.meshgrid(steps, steps, indexing="xy"), torch.zeros(CELLS, CELLS)])
        self.register_buffer("cell_centres", centres.flatten(1), persistent=False)

    def forward(self, small: Tensor) -> Tensor:
        """Rows of x, y, radius and their expected error, on an ink image from -1 to 1."""
        detail = self.detail(planes(small, 4))
        context = self.context(detail)
        context = self.merge(context + nn.functional.interpolate(self.whole(context), scale_factor=2.0))
        features = self.refine(detail + nn.functional.interpolate(context, scale_factor=2.0))
        with torch.autocast(small.device.type, enabled=False):
            votes = self.votes(features.float()).flatten(2)
            weights = votes[:, 4:].softmax(2)
            circle = ((votes[:, :3] * 0.5 + self.cell_centres) * weights[:, :1]).sum(2)
            uncertainty = (votes[:, 3:4] * weights[:, 1:]).sum(2) - 3
            return torch.cat([circle[:, :2], circle[:, 2:].exp(), uncertainty.exp()], 1)
