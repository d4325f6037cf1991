"""Muon for convolutions. torch's own takes only matrices; it learns these small networks fastest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def _orthogonalized(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps towards the nearest matrix whose singular values are all 1."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.1)
                update = _orthogonalized(weight.grad.lerp(momentum, 0.9).flatten(1))
                weight.data.mul_(1 - group["lr"] * group["weight_decay"])
                weight.data.sub_(update.view(weight.shape), alpha=group["lr"])
