"""Finds seals and logos on a page, and tells a page from the close-up of one seal."""

import torch
from torch import Tensor, nn

from runtime.detect.boxes import STRIDE
from train.networks.layers import block, planes

SHEET = (640, 448)  # A4 at 54 dpi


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
        self.votes = nn.Conv2d(48, 7, 1)

    def forward(self, sheet: Tensor) -> tuple[Tensor, Tensor]:
        """Per cell, a confidence and a box in the sheet's pixels. Per sheet, the logit of a close-up."""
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
            maps = torch.cat([(votes[:, :1] - 4).sigmoid(), centre - reach, centre + reach], 1)
            # Bare paper looks the same on both, so cells also vote on how much they know.
            weights = votes[:, 6].flatten(1).softmax(1)
            return maps, (votes[:, 5].flatten(1) * weights).sum(1, keepdim=True)
