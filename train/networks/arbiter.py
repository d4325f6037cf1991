"""The last look: a pair network for one doubtful place, which it sees at three scales."""

import torch
from torch import Tensor, nn

from train.networks.layers import block, planes
from train.networks.patch_verifier import PatchVerifier

VIEW = 40  # pixels a side
CELLS = 7  # a side, of 4 x 4 pixels
FEATURES = 64


class Arbiter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.strokes, self.word = PatchVerifier(), PatchVerifier()
        # Only the rest of the seal tells whether print or wear could be the cause.
        self.seal = nn.Sequential(
            block(4, 24, 4, 2),
            block(24, 48, 4, 2),
            block(48, 48),
            block(48, FEATURES, 3, 2),
            block(FEATURES, FEATURES),
        )
        self.summary = nn.Sequential(nn.Linear(8 * FEATURES, 128, bias=False), nn.BatchNorm1d(128), nn.ReLU())
        self.advice = nn.Linear(128, 2 * FEATURES)
        self.judges = nn.ModuleList(block(FEATURES, FEATURES, 1, 1, 0) for _ in range(2))
        self.verdict = nn.Linear(128, 1)
        self.shares = nn.Parameter(torch.full((2,), 0.5))

    def forward(self, query: Tensor, template: Tensor) -> Tensor:
        """The logit that the dies differ at the middle of these views, which `runtime.verify.arbitrate` cuts."""
        return self.opinions(query, template)[0]

    def opinions(self, query: Tensor, template: Tensor) -> tuple[Tensor, Tensor]:
        """Also the logit of each cell of the two closer views, which gives training more to learn from."""
        trunks = self.strokes, self.word
        hidden = [trunk.features(query[:, view], template[:, view]) for view, trunk in enumerate(trunks)]
        around = self.seal(torch.cat([planes(query[:, 2]), planes(template[:, 2])], 1))
        pooled = [around.mean((2, 3)), around[:, :, 2, 2]]
        for one in hidden:
            middle = one[:, :, 2:-2, 2:-2]
            pooled += [one.mean((2, 3)), middle.mean((2, 3)), middle.amax((2, 3))]
        summary = self.summary(torch.cat(pooled, 1))
        advice = self.advice(summary).reshape(-1, 2, FEATURES, 1, 1)
        cells = torch.cat(
            [
                trunk.cells(one + judge(one + advice[:, view]))
                for view, (trunk, one, judge) in enumerate(zip(trunks, hidden, self.judges, strict=True))
            ],
            1,
        ).float()
        peaks = torch.stack(
            [cells[:, 0].flatten(1).logsumexp(1), cells[:, 1, 2:-2, 2:-2].flatten(1).logsumexp(1)], 1
        )
        return (peaks * self.shares).sum(1, keepdim=True) + self.verdict(summary).float(), cells

    @torch.no_grad()
    def grow_from(self, patch_verifier: PatchVerifier) -> None:
        """Start with about its answers, at two scales."""
        for trunk, judge in zip((self.strokes, self.word), self.judges, strict=True):
            trunk.load_state_dict(patch_verifier.state_dict())
            judge.get_parameter("1.weight").fill_(0.1)
        for layer in (self.advice, self.verdict):
            layer.weight.zero_()
            layer.bias.zero_()
