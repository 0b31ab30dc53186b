"""SqueezeNet (Iandola and others, 2016), with torchvision's parameter names and initialisation."""

from __future__ import annotations

from typing import Any

from ... import nn
from ...api import Tensor
from ...api.functions import cat
from .weights import Weights, built


class Fire(nn.Module):
    """Squeezes its input to `narrow` channels, and expands those to `8 * narrow`.

    Half of the result comes from a 1x1 convolution, and half from a 3x3 one.
    """

    def __init__(self, inputs: int, narrow: int) -> None:
        self.squeeze = nn.Conv2d(inputs, narrow, 1)
        self.expand1x1 = nn.Conv2d(narrow, 4 * narrow, 1)
        self.expand3x3 = nn.Conv2d(narrow, 4 * narrow, 3, padding=1)

    def forward(self, x: Tensor) -> Any:
        squeezed = self.squeeze(x).relu()
        return cat([self.expand1x1(squeezed), self.expand3x3(squeezed)], 1).relu()


class SqueezeNet(nn.Module):
    """A small network, from (batch, 3, height, width) to (batch, num_classes) scores.

    It has no Linear layer: the convolution `classifier[1]` has a channel for each class.
    """

    def __init__(self, *, num_classes: int = 1000) -> None:
        self.num_classes, self.features = num_classes, nn.Sequential(nn.Conv2d(3, 96, 7, 2))
        self.features.append(nn.ReLU())
        inputs = 96
        for stage in (16, 16, 32), (32, 48, 48, 64), (64,):
            self.features.append(nn.MaxPool2d(3, 2, ceil_mode=True))
            for narrow in stage:
                self.features.append(Fire(inputs, narrow))
                inputs = 8 * narrow
        scores = nn.Conv2d(inputs, num_classes, 1)
        mean = nn.AdaptiveAvgPool2d((1, 1))
        self.classifier = nn.Sequential(nn.Dropout(), scores, nn.ReLU(), mean)
        for layer in self.features.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)
        nn.init.normal_(scores.weight, std=0.01)
        nn.init.zeros_(scores.bias)

    def forward(self, x: Tensor) -> Any:
        """The (batch, num_classes) scores of the pictures `x`, (batch, 3, height, width)."""
        return self.classifier(self.features(x)).flatten(1)


class SqueezeNet1_0_Weights(Weights):
    """The trained weights for `squeezenet1_0`."""

    IMAGENET1K_V1 = DEFAULT = "squeezenet1_0-b66bff10.pth", 256


def squeezenet1_0(
    pretrained: bool = False, progress: bool = True, *, weights: Any = None, num_classes: int = 1000
) -> SqueezeNet:
    """A SqueezeNet, with 1.2 million weights. See `resnet18` for the arguments and the shapes."""
    return built(
        lambda count: SqueezeNet(num_classes=count),
        SqueezeNet1_0_Weights,
        pretrained,
        weights,
        num_classes,
    )
