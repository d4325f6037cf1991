"""Finds the stamps and printed marks on a sheet, and tells the two apart."""

import torch
from torch import Tensor, nn

from runtime.detect.sheets import STRIDE
from train.networks.layers import block, planes


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.detail = nn.Sequential(
            block(8, 16, (4, 1), (4, 1), 0),
            block(16, 32, 3, 2),
            block(32, 32),
            block(32, 48, 3, 2),
            block(48, 48),
        )
        self.context = nn.Sequential(block(48, 64, 3, 2), block(64, 64))
        self.wider = nn.Sequential(block(64, 64, 3, 2), block(64, 64))
        self.merge = nn.Sequential(block(64, 64), block(64, 48, 1, 1, 0))
        self.refine = block(48, 48)
        self.votes = nn.Conv2d(48, 6, 1)

    def forward(self, sheet: Tensor) -> Tensor:
        """Per cell, a confidence, a box in the sheet's pixels, and the logit that the mark is printed."""
        detail = self.detail(planes(sheet, 4))
        context = self.context(detail)
        context = self.merge(context + nn.functional.interpolate(self.wider(context), scale_factor=2.0))
        features = self.refine(detail + nn.functional.interpolate(context, scale_factor=2.0))
        with torch.autocast(sheet.device.type, enabled=False):
            votes = self.votes(features.float())
            rows, columns = (
                (torch.arange(count, device=sheet.device) + 0.5) * STRIDE for count in votes.shape[2:]
            )
            centre = torch.stack(torch.meshgrid(columns, rows, indexing="xy")) + votes[:, 1:3] * STRIDE
            reach = votes[:, 3:5].clamp(max=4).exp() * (1.5 * STRIDE)
            return torch.cat([(votes[:, :1] - 4).sigmoid(), centre - reach, centre + reach, votes[:, 5:]], 1)
