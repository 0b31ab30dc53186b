"""ResNets (He and others, 2015), with torchvision's parameter names and initialisation."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ... import nn
from ...api import Tensor
from .weights import Weights, built


class _Block(nn.Module):
    """A residual block: convolutions with batch norm, whose result is added to their input.

    `layers` has each convolution's output channels, kernel size and stride. `downsample`, unless it
    is None, brings the input to the shape of the result.
    """

    expansion: int

    def __init__(
        self, inputs: int, layers: Sequence[tuple[int, int, int]], downsample: Any
    ) -> None:
        for number, (outputs, size, stride) in enumerate(layers, 1):
            conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
            self.add_module(f"conv{number}", conv)
            self.add_module(f"bn{number}", nn.BatchNorm2d(outputs))
            inputs = outputs
        self.depth, self.relu, self.downsample = len(layers), nn.ReLU(), downsample

    def forward(self, x: Tensor) -> Any:
        residual = x
        for number in range(1, self.depth + 1):
            conv, norm = getattr(self, f"conv{number}"), getattr(self, f"bn{number}")
            residual = norm(conv(self.relu(residual) if number > 1 else residual))
        return self.relu(residual + (x if self.downsample is None else self.downsample(x)))


class BasicBlock(_Block):
    """The block of resnet18 and resnet34: two 3x3 convolutions with `planes` channels."""

    expansion = 1

    def __init__(self, inplanes: int, planes: int, stride: int = 1, downsample: Any = None) -> None:
        super().__init__(inplanes, [(planes, 3, stride), (planes, 3, 1)], downsample)


class Bottleneck(_Block):
    """The block of resnet50: 1x1, 3x3 and 1x1 convolutions, which end in `4 * planes` channels."""

    expansion = 4

    def __init__(self, inplanes: int, planes: int, stride: int = 1, downsample: Any = None) -> None:
        layers = [(planes, 1, 1), (planes, 3, stride), (4 * planes, 1, 1)]
        super().__init__(inplanes, layers, downsample)


class ResNet(nn.Module):
    """A residual network, from (batch, 3, height, width) to (batch, num_classes) logits.

    `block` is BasicBlock or Bottleneck, and `layers` gives the number of blocks in each of the four
    stages.
    """

    def __init__(self, block: Any, layers: Sequence[int], num_classes: int = 1000) -> None:
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.relu, self.maxpool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        inputs = 64
        for stage, count in enumerate(layers):
            width, stride, shortcut = 64 * 2**stage, 2 if stage else 1, None
            if (outputs := width * block.expansion) != inputs:
                conv = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
                shortcut = nn.Sequential(conv, nn.BatchNorm2d(outputs))
            blocks = [block(inputs, width, stride, shortcut)]
            blocks += [block(outputs, width) for _ in range(count - 1)]
            self.add_module(f"layer{stage + 1}", nn.Sequential(*blocks))
            inputs = outputs
        self.avgpool, self.fc = nn.AdaptiveAvgPool2d((1, 1)), nn.Linear(inputs, num_classes)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, x: Tensor) -> Any:
        """The (batch, num_classes) logits of the pictures `x`, (batch, 3, height, width)."""
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        for stage in range(1, 5):
            x = getattr(self, f"layer{stage}")(x)
        return self.fc(self.avgpool(x).flatten(1))


class ResNet18_Weights(Weights):
    """The trained weights for `resnet18`."""

    IMAGENET1K_V1 = DEFAULT = "resnet18-f37072fd.pth", 256


class ResNet34_Weights(Weights):
    """The trained weights for `resnet34`."""

    IMAGENET1K_V1 = DEFAULT = "resnet34-b627a593.pth", 256


class ResNet50_Weights(Weights):
    """The trained weights for `resnet50`. The second version is the more accurate."""

    IMAGENET1K_V1 = "resnet50-0676ba61.pth", 256
    IMAGENET1K_V2 = DEFAULT = "resnet50-11ad3fa6.pth", 232


class ResNet152_Weights(Weights):
    """The trained weights for `resnet152`. The second version is the more accurate."""

    IMAGENET1K_V1 = "resnet152-394f9c45.pth", 256
    IMAGENET1K_V2 = DEFAULT = "resnet152-f82ba261.pth", 232


def resnet18(
    pretrained: bool = False, progress: bool = True, *, weights: Any = None, num_classes: int = 1000
) -> ResNet:
    """A ResNet of 18 layers, from (batch, 3, height, width) to `num_classes` logits.

    Its weights are random, unless `weights` is "DEFAULT" or a member of `ResNet18_Weights`. It is
    then trained on ImageNet's 1,000 classes, and that member's `transforms()` prepares a photograph
    for it. The file is downloaded once, to `~/.cache/torch` or `$TORCH_HOME`, as PyTorch does it.
    `pretrained=True` is the older way to ask for "IMAGENET1K_V1", and `progress` is ignored.
    """
    make = partial(ResNet, BasicBlock, (2, 2, 2, 2))
    return built(make, ResNet18_Weights, pretrained, weights, num_classes)


def resnet34(
    pretrained: bool = False, progress: bool = True, *, weights: Any = None, num_classes: int = 1000
) -> ResNet:
    """A ResNet of 34 layers. See `resnet18` for the arguments and the shapes."""
    make = partial(ResNet, BasicBlock, (3, 4, 6, 3))
    return built(make, ResNet34_Weights, pretrained, weights, num_classes)


def resnet50(
    pretrained: bool = False, progress: bool = True, *, weights: Any = None, num_classes: int = 1000
) -> ResNet:
    """A ResNet of 50 layers. See `resnet18` for the arguments and the shapes."""
    make = partial(ResNet, Bottleneck, (3, 4, 6, 3))
    return built(make, ResNet50_Weights, pretrained, weights, num_classes)


def resnet152(
    pretrained: bool = False, progress: bool = True, *, weights: Any = None, num_classes: int = 1000
) -> ResNet:
    """A ResNet of 152 layers. See `resnet18` for the arguments and the shapes."""
    make = partial(ResNet, Bottleneck, (3, 8, 36, 3))
    return built(make, ResNet152_Weights, pretrained, weights, num_classes)
