"""Layers that the networks share."""

from torch import Tensor, nn

Pair = int | tuple[int, int]


def block(inputs: int, outputs: int, kernel: Pair = 3, stride: Pair = 1, padding: Pair = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def planes(ink: Tensor, packed: int = 1) -> Tensor:
    """Batch x height x width x channel bytes to the layout and range that convolutions take.

    Packing neighbours into the channels costs nothing, and int8 kernels waste most of their work on few.
    """
    _, height, width, channels = ink.shape
    return ink.float().reshape(-1, height, width // packed, channels * packed).permute(0, 3, 1, 2) * (1 / 255)
