"""SS-Net as the seal paper's Tables 1 and 2 give it: 39,097,833 weights."""

import torch
from torch import Tensor, nn

from runtime.retrieve.papers.ss_net import FEATURES, SIDE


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
        self.affine.bias.data = torch.tensor([1.0, 0, 0, 1, 0, 0])
        steps = (torch.arange(SIDE) + 0.5) / SIDE * 2 - 1
        grid = torch.stack([*torch.meshgrid(steps, steps, indexing="xy"), torch.ones(SIDE, SIDE)], 2)
        self.register_buffer("grid", grid.flatten(0, 1), persistent=False)

    def forward(self, ink: Tensor) -> Tensor:
        hidden = self.layers(ink)
        with torch.autocast(ink.device.type, enabled=False):
            grid = self.grid @ self.affine(hidden.float()).reshape(-1, 3, 2)
            return nn.functional.grid_sample(ink, grid.reshape(-1, SIDE, SIDE, 2), align_corners=False)


class SsNet(nn.Module):
    def __init__(self, transformer: bool = True) -> None:
        super().__init__()
        self.transformer = SpatialTransformer() if transformer else nn.Identity()
        self.tower = nn.Sequential(
            *(nn.Conv2d(1, 64, 10), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
            *(nn.Conv2d(64, 128, 7), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
            *(nn.Conv2d(128, 128, 4), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
            *(nn.Conv2d(128, 256, 4), nn.ReLU(inplace=True)),
            *(nn.Flatten(), nn.Linear(256 * 6 * 6, FEATURES)),
        )
        self.head = nn.Linear(FEATURES, 1)

    def forward(self, gray: Tensor) -> Tensor:
        """One branch of the pair: the features that the gallery caches."""
        ink = 1 - gray.float().reshape(-1, 1, SIDE, SIDE) * (1 / 255)
        features: Tensor = self.tower(self.transformer(ink))
        return features.float().sigmoid()

    def logits(self, first: Tensor, second: Tensor) -> Tensor:
        """That each pair of features is of one seal."""
        with torch.autocast(first.device.type, enabled=False):
            logits: Tensor = self.head((first - second).abs())
        return logits[:, 0]
