"""Layers that the networks share."""

from torch import Tensor, nn

Pair = int | tuple[int, int]


def block(inputs: int, outputs: int, kernel: Pair = 3, stride: Pair = 1, padding: Pair = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def planes(ink: Tensor) -> Tensor:
    """Batch x height x width x channel bytes to the layout and range that convolutions take."""
    return ink.float().permute(0, 3, 1, 2) * (1 / 255)
