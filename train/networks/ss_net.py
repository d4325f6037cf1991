"""SS-Net as the seal paper's Tables 1 and 2 give it: 39,097,833 weights, once its batch norms are folded in."""

import torch
from torch import Tensor, nn

from runtime.retrieve.papers.ss_net import FEATURES, SIDE

# The STN's and the head's outputs sum thousands of inputs, so one step of Adam would throw them far off.
AFFINE_GAIN, HEAD_GAIN = 0.02, 1 / 32


def _normalized(layer: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels))


class SpatialTransformer(nn.Module):
    grid: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(1, 8, 10), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(8, 10, 7), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(10 * 21 * 21, 32), nn.ReLU()),
        )
        self.affine = nn.Linear(32, 6)
        nn.init.zeros_(self.affine.weight)  # It starts as the identity.
        nn.init.zeros_(self.affine.bias)
        steps = (torch.arange(SIDE) + 0.5) / SIDE * 2 - 1
        grid = torch.stack([*torch.meshgrid(steps, steps, indexing="xy"), torch.ones(SIDE, SIDE)], 2)
        self.register_buffer("grid", grid.flatten(0, 1), persistent=False)

    def forward(self, ink: Tensor) -> Tensor:
        hidden = self.layers(ink)
        with torch.autocast(ink.device.type, enabled=False):
            move = self.affine(hidden.float()).reshape(-1, 3, 2) * AFFINE_GAIN
            grid = self.grid[:, :2] + self.grid @ move
            return nn.functional.grid_sample(ink, grid.reshape(-1, SIDE, SIDE, 2), align_corners=False)


class SsNet(nn.Module):
    def __init__(self, transformer: bool = True) -> None:
        super().__init__()
        self.transformer = SpatialTransformer() if transformer else nn.Identity()
        self.tower = nn.Sequential(
            *(_normalized(nn.Conv2d(1, 64, 10)), nn.MaxPool2d(2), nn.ReLU(inplace=True)),
            *(_normalized(nn.Conv2d(64, 128, 7)), nn.MaxPool2d(2), nn.ReLU(inplace=True)),
            *(_normalized(nn.Conv2d(128, 128, 4)), nn.MaxPool2d(2), nn.ReLU(inplace=True)),
            *(_normalized(nn.Conv2d(128, 256, 4)), nn.ReLU(inplace=True), nn.Flatten()),
            # The norm keeps the sigmoids from saturating.
            nn.Sequential(nn.Linear(256 * 6 * 6, FEATURES), nn.BatchNorm1d(FEATURES)),
        )
        self.head = nn.Linear(FEATURES, 1)
        # It starts as a distance: with random signs, it would pull half of the features the wrong way.
        nn.init.constant_(self.head.weight, -0.5)
        nn.init.constant_(self.head.bias, 10)

    def forward(self, gray: Tensor) -> Tensor:
        """One branch of the pair: the features that the gallery caches."""
        ink = 1 - gray.float().reshape(-1, 1, SIDE, SIDE) * (1 / 255)
        features: Tensor = self.tower(self.transformer(ink))
        return features.float().sigmoid()

    def logits(self, first: Tensor, second: Tensor) -> Tensor:
        """That each pair of features is of one seal."""
        with torch.autocast(first.device.type, enabled=False):
            logits: Tensor = self.head((first - second).abs() * HEAD_GAIN)
        return logits[..., 0]

    def head_weights(self) -> list[float]:
        """One for each feature, then the bias."""
        return [*(self.head.weight[0] * HEAD_GAIN).tolist(), self.head.bias.item()]
