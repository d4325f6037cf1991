"""SS-Net's shared encoder. It unwraps the seal, so that turning the seal only shifts its features."""

import math

import torch
from torch import Tensor, nn

from runtime.retrieve.unwrap import DIRECTIONS, RADII, RINGS
from train.networks.layers import block, planes

COLUMNS, HARMONICS, CHANNELS, VECTOR = 48, 24, 64, 128
SUMMARY = 384  # Kinds of stroke that the vector counts. A name is told by few of them.


def _unit_length(features: Tensor) -> Tensor:
    return features * torch.rsqrt((features * features).sum(1, keepdim=True) + 1e-6)


class Encoder(nn.Module):
    polar: Tensor
    fourier: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            block(2, 16, (4, 5), 2, (1, 0)),
            block(16, 32, 3, 2, (1, 0)),
            block(32, 32, 3, 1, (1, 0)),
            block(32, 64, 3, (2, 1), (1, 0)),
            block(64, 64, 3, 1, (1, 0)),
            block(64, 160, (RINGS // 8, 1), 1, 0),
        )
        self.features = nn.Conv2d(160, CHANNELS, 1)
        self.summary = block(160, SUMMARY, 1, 1, 0)
        self.vector = nn.Sequential(
            nn.BatchNorm1d(SUMMARY + 6 * CHANNELS), nn.Linear(SUMMARY + 6 * CHANNELS, VECTOR)
        )
        ring = torch.from_numpy(RADII[:, None, None] * DIRECTIONS.T)
        # A circle's x, y and radius times these rows is its sampling grid.
        polar = torch.stack([*(axis.expand_as(ring) for axis in torch.eye(2)), ring]).flatten(1)
        self.register_buffer("polar", polar, persistent=False)
        # TensorRT has no DFT, and at this size a matrix product is as quick.
        phases = torch.outer(torch.arange(HARMONICS), torch.arange(COLUMNS)) * (2 * math.pi / COLUMNS)
        fourier = torch.stack([phases.cos(), -phases.sin()], 1).flatten(0, 1) / COLUMNS
        self.register_buffer("fourier", fourier, persistent=False)

    def unwrap(self, small: Tensor, circle: Tensor) -> Tensor:
        """What `runtime.retrieve.unwrap` does, for a batch on the training device."""
        with torch.autocast(small.device.type, enabled=False):
            grid = (circle @ self.polar).reshape(-1, RINGS, DIRECTIONS.shape[1], 2)
        unwrapped = nn.functional.grid_sample(planes(small), grid, align_corners=False)
        return (unwrapped * 255).permute(0, 2, 3, 1).contiguous()

    def forward(self, unwrapped: Tensor) -> tuple[Tensor, Tensor]:
        """The features' spectrum over angle (harmonic, real or imaginary, channel), and the vector."""
        hidden = self.layers(planes(unwrapped))
        features, summary = self.features(hidden), self.summary(hidden)
        with torch.autocast(unwrapped.device.type, enabled=False):
            spectrum = _unit_length((self.fourier @ features.float()[:, :, 0].transpose(1, 2)).flatten(1))
            spectrum = spectrum.reshape(-1, HARMONICS, 2, CHANNELS)
            low = spectrum[:, :6]
            magnitudes = ((low * low).sum(2) + 1e-6).sqrt().flatten(1)
            vector = self.vector(torch.cat([summary.float().flatten(2).mean(2), magnitudes], 1))
            return spectrum, _unit_length(vector)


def correlate(queries: Tensor, templates: Tensor, turns: Tensor) -> Tensor:
    """Every query against every template at each of `turns` (radians): the runtime's pair score."""
    q = queries.flatten(2).transpose(0, 1)
    t = templates.flatten(2).permute(1, 2, 0)
    quarter_turned = torch.cat([-t[:, CHANNELS:], t[:, :CHANNELS]], 1)
    products = torch.cat([q @ t, q @ quarter_turned]).permute(1, 2, 0)
    phases = torch.outer(torch.arange(HARMONICS, device=turns.device), turns)
    return products @ torch.cat([phases.cos(), -phases.sin()])
