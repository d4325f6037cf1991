"""The pair network: lays one impression over another and marks where their dies differ."""

from torch import Tensor, nn

from train.networks.layers import block, planes


class Verifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.strokes = nn.Sequential(block(4, 16, 4, 2), block(16, 32, 3, 2))
        self.compare = block(32, 32)
        self.reduce = block(32, 64, 4, 2)
        self.weigh = nn.Sequential(block(64, 32, 1, 1, 0), block(32, 32), block(32, 64, 1, 1, 0))
        self.maps = nn.Conv2d(64, 3, 1)

    def forward(self, pair: Tensor) -> Tensor:
        """Logits per 8 x 8 cell: the dies differ; a die has ink here; both impressions show it."""
        strokes = self.strokes(planes(pair))
        cells = self.reduce(strokes + self.compare(strokes))
        maps: Tensor = self.maps(cells + self.weigh(cells))
        return maps.float()
