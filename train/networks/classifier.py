"""The trademark paper's back-propagation network, with its min-max scaling."""

import torch
from torch import Tensor, nn

HIDDEN = 64  # The paper gives no size.


class Classifier(nn.Module):
    low: Tensor
    span: Tensor

    def __init__(self, features: int, marks: int) -> None:
        super().__init__()
        self.register_buffer("low", torch.zeros(features))
        self.register_buffer("span", torch.ones(features))
        self.layers = nn.Sequential(
            nn.Linear(features, HIDDEN), nn.Sigmoid(), nn.Linear(HIDDEN, marks), nn.Sigmoid()
        )

    def scale_to(self, features: Tensor) -> None:
        self.low = features.amin(0)
        self.span = (features.amax(0) - self.low).clamp(min=1e-6)

    def forward(self, features: Tensor) -> Tensor:
        outputs: Tensor = self.layers((features - self.low) / self.span)
        return outputs
