"""The weights that torchvision's authors trained on ImageNet, kept where PyTorch keeps them."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

from ... import nn
from ...core.dtypes import float32
from ...serialization import load
from ..files import DataError, download
from ..transforms import CenterCrop, Compose, ConvertImageDtype, Normalize, Resize
from ..transforms.conversion import ToImage

URL = "https://download.pytorch.org/models/"
IMAGENET_CLASSES = 1000
Network = TypeVar("Network", bound=nn.Module)


class Weights(Enum):
    """The trained weights on offer for one network.

    A member's value is its file's name, and the side to which its pictures are resized.
    """

    @property
    def url(self) -> str:
        """Where the file is published."""
        return f"{URL}{self.value[0]}"

    def transforms(self) -> Compose:
        """The transform that prepares a photograph as these weights expect it."""
        scaled = ToImage(), ConvertImageDtype(float32)
        centred = Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        return Compose([Resize(self.value[1]), CenterCrop(224), *scaled, centred])

    def get_state_dict(self, progress: bool = True, check_hash: bool = True) -> Any:
        """The weights by their names. The file is downloaded the first time.

        `progress` and `check_hash` are taken as torchvision takes them, and change nothing.
        """
        file = _cache_folder() / self.value[0]
        if not file.exists():
            _fetch(self.url, file)
        return load(file)


def _cache_folder() -> Path:
    """PyTorch's folder for trained weights, so that the two libraries share a download."""
    cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return Path(os.environ.get("TORCH_HOME", f"{cache}/torch"), "hub/checkpoints").expanduser()


def _fetch(url: str, file: Path) -> None:
    """Download a file whose name ends in the first digits of its SHA-256, and check those."""
    unchecked = download(url, None, file.with_suffix(".part"))
    with unchecked.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if not digest.startswith(file.stem.rpartition("-")[2]):
        unchecked.unlink()
        raise DataError(f"could not download {url} (its checksum is wrong)")
    unchecked.replace(file)


def built(
    make: Callable[[int], Network],
    on_offer: type[Weights],
    pretrained: bool,
    weights: Any,
    num_classes: int,
) -> Network:
    """The network `make(num_classes)`, with the trained weights that the user asked for, if any."""
    if not (weights or pretrained):
        return make(num_classes)
    name = weights if weights and weights is not True else "IMAGENET1K_V1"
    if isinstance(name, str):
        weights = on_offer.__members__.get(name.removeprefix(f"{on_offer.__name__}."))
    if not isinstance(weights, on_offer):
        raise ValueError(f"weights is one of {', '.join(on_offer.__members__)}, not {name!r}")
    if num_classes != IMAGENET_CLASSES:
        raise ValueError(
            f"trained weights have {IMAGENET_CLASSES} classes, not {num_classes}: leave "
            f"num_classes out, and then replace the network's last layer"
        )
    network = make(num_classes)
    network.load_state_dict(weights.get_state_dict())
    return network
