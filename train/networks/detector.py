"""Finds seals and logos on a page, and tells a page from the close-up of one seal."""

import torch
from torch import Tensor, nn

from runtime.detect import STRIDE
from train.networks.layers import block, planes

SHEET = (640, 448)  # A4 at 54 dpi


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.detail = nn.Sequential(
            block(2, 16, 4, 4, 0),
            block(16, 32, 3, 2),
            block(32, 32, 1, 1, 0),
            block(32, 48, 3, 2),
            block(48, 48),
        )
        self.context = nn.Sequential(block(48, 64, 3, 2), block(64, 64))
        self.wider = nn.Sequential(block(64, 64, 3, 2), block(64, 64))
        self.merge = nn.Sequential(block(64, 64), block(64, 48, 1, 1, 0))
        self.refine = block(48, 48)
        self.votes = nn.Conv2d(48, 6, 1)

    def forward(self, sheet: Tensor) -> tuple[Tensor, Tensor]:
        """Per cell, a confidence and a box in the sheet's pixels. Per sheet, the logit of a close-up."""
        ink = planes(sheet)
        detail = self.detail(ink)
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
            # Bare paper looks the same on both, so cells count by their ink.
            weight = nn.functional.avg_pool2d(ink[:, :1], STRIDE).sqrt().flatten(1)
            close_up = (votes[:, 5].flatten(1) * weight).sum(1, keepdim=True) / (
                weight.sum(1, keepdim=True) + 1
            )
            return maps, close_up
