"""Networks for classifying photographs, with torchvision's parameter names and trained weights."""

from typing import TYPE_CHECKING

from ...api.left_out import LeftOut
from .resnet import BasicBlock as BasicBlock
from .resnet import Bottleneck as Bottleneck
from .resnet import (
    ResNet,
    ResNet18_Weights,
    ResNet34_Weights,
    ResNet50_Weights,
    ResNet152_Weights,
    resnet18,
    resnet34,
    resnet50,
    resnet152,
)
from .squeezenet import SqueezeNet, SqueezeNet1_0_Weights, squeezenet1_0

__all__ = [
    "ResNet", "resnet18", "resnet34", "resnet50", "resnet152",
    "ResNet18_Weights", "ResNet34_Weights", "ResNet50_Weights", "ResNet152_Weights",
    "SqueezeNet", "squeezenet1_0", "SqueezeNet1_0_Weights",
]  # fmt: skip

_OTHERS = "minigrad builds only resnet18, resnet34, resnet50, resnet152 and squeezenet1_0"

if not TYPE_CHECKING:  # Or a type checker would accept every misspelled name.

    def __getattr__(name: str) -> LeftOut:
        if name.startswith("_"):
            raise AttributeError(name)
        return LeftOut(f"vision.models.{name}", _OTHERS)
