"""Every transform. torchvision's `transforms` and `transforms.v2` are the same here."""

# This file is a list of public names, which `name as name` makes public to type checkers.
# ruff: noqa: I001

from . import functional as functional
from .colours import (
    ColorJitter as ColorJitter,
    GaussianBlur as GaussianBlur,
    Grayscale as Grayscale,
    RandomGrayscale as RandomGrayscale,
    RandomInvert as RandomInvert,
)
from .composition import (
    Compose as Compose,
    Lambda as Lambda,
    RandomApply as RandomApply,
    RandomChoice as RandomChoice,
)
from .conversion import (
    ConvertImageDtype as ConvertImageDtype,
    Normalize as Normalize,
    PILToTensor as PILToTensor,
    ToDtype as ToDtype,
    ToImage as ToImage,
    ToPILImage as ToPILImage,
    ToTensor as ToTensor,
)
from .geometry import (
    CenterCrop as CenterCrop,
    InterpolationMode as InterpolationMode,
    Pad as Pad,
    RandomCrop as RandomCrop,
    RandomErasing as RandomErasing,
    RandomHorizontalFlip as RandomHorizontalFlip,
    RandomResizedCrop as RandomResizedCrop,
    RandomVerticalFlip as RandomVerticalFlip,
    Resize as Resize,
)
from .warping import RandomAffine as RandomAffine, RandomRotation as RandomRotation
