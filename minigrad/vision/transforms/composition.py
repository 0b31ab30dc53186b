"""Transforms that are made of others, and applying a pipeline of them to a whole batch."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...api.creation import tensor
from ...nn import Module
from ...utils.data import default_collate
from .conversion import ConvertImageDtype, Normalize, PILToTensor, ToDtype, ToImage, ToTensor
from .geometry import CenterCrop, Resize
from .randomness import RandomTransform

Transform: TypeAlias = Callable[[Any], Any]
_CONVERSIONS = ToTensor, PILToTensor, ToImage
_BATCHABLE = Normalize, ConvertImageDtype, ToDtype, Resize, CenterCrop


class Compose(Module):
    """Applies the `transforms` in order, each to the result of the one before.

    A data set takes the result as its `transform`.

    >>> from minigrad.vision import transforms
    >>> prepare = transforms.Compose([transforms.ToTensor(), transforms.Resize((28, 28))])
    >>> prepare(np.zeros((60, 40, 3), np.uint8)).shape
    (3, 28, 28)
    """

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms = transforms

    def forward(self, img: Any) -> Any:
        return _apply_all(self.transforms, img)

    def extra_repr(self) -> str:
        return "\n".join(map(repr, self.transforms))


class Lambda(Module):
    """Applies `lambd`, a function of your own, to a picture."""

    def __init__(self, lambd: Transform) -> None:
        self.lambd = lambd

    def forward(self, img: Any) -> Any:
        return self.lambd(img)


class RandomApply(RandomTransform):
    """With probability `p`, applies all the `transforms` in order, and otherwise none."""

    def __init__(self, transforms: Sequence[Transform], p: float = 0.5) -> None:
        super().__init__(p)
        self.transforms = transforms

    def transform(self, img: Any) -> Any:
        return _apply_all(self.transforms, img)


class RandomChoice(Compose):
    """Applies one of the `transforms`, chosen at random with the weights `p`.

    As in torchvision, Python's `random` makes the choice, so `random.seed` decides it.
    """

    def __init__(self, transforms: Sequence[Transform], p: Sequence[float] | None = None) -> None:
        self.transforms, self.p = transforms, p

    def forward(self, img: Any) -> Any:
        return random.choices(self.transforms, self.p)[0](img)


def _apply_all(steps: Sequence[Transform], img: Any) -> Any:
    for step in steps:
        img = step(img)
    return img


def transform_batch(transform: Transform | None, pictures: NDArray[np.uint8]) -> Any:
    """Transform each of the pictures, and collate the results as `default_collate` would.

    The step that makes a tensor, and those right after it that treat every picture alike, run
    once for the whole batch. A pipeline that starts with that step needs no Pillow image.
    """
    steps = _flattened(transform)
    before = list(takewhile(lambda step: not _is_unmodified(step, *_CONVERSIONS), steps))
    start = len(before) + 1
    batched = list(takewhile(lambda step: _is_unmodified(step, *_BATCHABLE), steps[start:]))
    after = steps[start + len(batched) :]
    # With other steps on both sides, random numbers would be drawn in another order.
    if before == steps or (before and after):
        return default_collate([_apply_all(steps, Image.fromarray(each)) for each in pictures])
    if before:
        images = [_apply_all(before, Image.fromarray(each)) for each in pictures]
        if not _are_alike(images):
            return default_collate([_apply_all(steps[len(before) :], each) for each in images])
        pictures = _stacked(images)
    batch = tensor(pictures[:, None] if pictures.ndim == 3 else pictures.transpose(0, 3, 1, 2))
    if isinstance(steps[len(before)], ToTensor):
        batch = batch / 255
    batch = _apply_all(batched, batch).contiguous()
    return default_collate([_apply_all(after, each) for each in batch]) if after else batch


def _are_alike(images: list[Any]) -> bool:
    """Whether these are Pillow images of one size, all in grey or all in RGB."""
    kinds = {(x.mode, x.size) if isinstance(x, Image.Image) else ("", ()) for x in images}
    return len(kinds) == 1 and kinds.pop()[0] in ("L", "RGB")


def _stacked(images: list[Image.Image]) -> NDArray[np.uint8]:
    """The pixels of images that are alike, as (batch, height, width, channels)."""
    pixels = np.frombuffer(b"".join([image.tobytes() for image in images]), np.uint8)
    return pixels.reshape(len(images), images[0].height, images[0].width, -1)


def _flattened(transform: Any) -> list[Transform]:
    """The steps of a transform, with nested Composes opened up."""
    if _is_unmodified(transform, Compose):
        return [step for part in transform.transforms for step in _flattened(part)]
    return [] if transform is None else [transform]


def _is_unmodified(step: Any, *kinds: type) -> bool:
    """Whether `step` is of exactly one of these classes, and has no hooks.

    A subclass or a hook may do anything, so it must see one picture at a time.
    """
    return type(step) in kinds and not step._call_hooks
