"""The reader's two networks. Both see ink as 0 to 1, and `OUTSIDE` where the picture has ended."""

from typing import Any, cast

import numpy as np

import minigrad
from minigrad import Tensor, nn
from minigrad.ops.backend import numpy_only

from ..images import Images

OUTSIDE = -0.25  # With it, a border along the picture's edge differs from a 1.

SIGNS = ".,-+/:()"
SMALL_SIGNS = ".,-:"  # The detector does not look for these, and leaves them to the recogniser.
OTHER = "?"  # Any other writing.
ALPHABET = "0123456789" + SIGNS + OTHER
BLANK = len(ALPHABET)  # The class of a frame in which no character is read.

STRIDE = 4  # Both networks answer once for every so many pixels.
STRIP_HEIGHT = 32
TEXT_HEIGHT = 21  # Of the digits in a strip, in pixels.
SMALLEST, LARGEST = 11, 24  # The detector finds characters of these heights, in pixels.
BOX_UNIT = 8  # It gives distances as multiples of this many pixels.


def run(network: nn.Module, images: Images) -> Images:
    """A network's output, computed by NumPy, which reads a page before a compiler has loaded."""
    with minigrad.no_grad(), numpy_only():
        output: Images = network(minigrad.as_tensor(images)).numpy()
    return output


class _BatchNorm(nn.BatchNorm2d):
    """When it only reads, this is one scale and shift, which take two ops instead of ten."""

    def forward(self, input: Any) -> Tensor:
        if self.training or minigrad.is_grad_enabled():
            return super().forward(input)
        weight, bias, mean, variance = (
            cast(Tensor, values).detach().numpy()[:, None, None]
            for values in (self.weight, self.bias, self.running_mean, self.running_var)
        )
        scale = weight / np.sqrt(variance + self.eps)
        scaled: Tensor = input * minigrad.as_tensor(scale)
        return scaled + minigrad.as_tensor(bias - mean * scale)


def _convolution(
    before: int, after: int, kernel: int = 3, stride: int = 1, dilation: int = 1
) -> list[nn.Module]:
    padding = dilation * (kernel // 2)
    convolution = nn.Conv2d(before, after, kernel, stride, padding, dilation, bias=False)
    return [convolution, _BatchNorm(after), nn.ReLU()]


class Detector(nn.Module):
    """Finds characters, without telling which they are.

    It maps images (n, height, width), with sides that are multiples of 8, to (n, 5, height / 4,
    width / 4). For each place, that is the logit of lying in the middle of a character, and the
    distances to that character's left, top, right and bottom.
    """

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *_convolution(1, 16, kernel=5, stride=2),
            *_convolution(16, 32, stride=2),
            *_convolution(32, 64, stride=2),
            *_convolution(64, 64),
            *_convolution(64, 64, dilation=2),
            nn.Conv2d(64, 5 * 4, 1),
            nn.PixelShuffle(2),
        )

    def forward(self, images: Tensor) -> Tensor:
        maps: Tensor = self.layers(images.unsqueeze(1))
        return maps


class Recogniser(nn.Module):
    """Reads strips of shape (n, 32, width), and scores each class in (n, width / 4, classes).

    Convolutions over the image come first. Then each column of their features is one frame, and
    residual convolutions along the line let a frame see the characters beside it.
    """

    def __init__(self) -> None:
        super().__init__()
        first, second, third, fourth, features = 24, 48, 64, 96, 160  # Channels.
        self.image_layers = nn.Sequential(
            *_convolution(1, first, kernel=5, stride=2),
            nn.Conv2d(first, second, 3, padding=1, bias=False),
            nn.MaxPool2d(2),
            _BatchNorm(second),
            nn.ReLU(),
            *_convolution(second, third),
            nn.Conv2d(third, fourth, 3, padding=1, bias=False),
            nn.MaxPool2d((2, 1)),
            _BatchNorm(fourth),
            nn.ReLU(),
            *_convolution(fourth, fourth),
            nn.Conv2d(fourth, features, (STRIP_HEIGHT // 8, 1), bias=False),
            _BatchNorm(features),
            nn.ReLU(),
        )
        self.line_layers = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(features, features, (1, 3), 1, (0, step), (1, step), bias=False),
                _BatchNorm(features),
                nn.ReLU(),
            )
            for step in (1, 2, 4)
        )
        self.scores = nn.Linear(features, len(ALPHABET) + 1)

    def forward(self, strips: Tensor) -> Tensor:
        features = self.image_layers(strips.unsqueeze(1))
        for layer in self.line_layers:
            features = features + layer(features)
        scores: Tensor = self.scores(features.squeeze(2).transpose(1, 2))
        return scores
