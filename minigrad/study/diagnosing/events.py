"""What the watcher notes of a training loop. No event holds a tensor, or a large array."""

from __future__ import annotations

import linecache
import os
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from ...api import Tensor
from ...core.extension import array_of, grad_array_of
from ...nn import Module
from ...ops.primitives import Array
from ...optim import Optimizer

SAMPLE = 64  # Elements of each weight, which are enough to tell how far and which way it moves.
Key: TypeAlias = int  # Stands for a leaf of the graph, which is as a rule a weight.


class Place(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int

    def __str__(self) -> str:
        where = f"{os.path.basename(self.file)}, line {self.line}"
        code = linecache.getline(self.file, self.line).strip()
        return f"{where}: {code}" if code else where


class Reading(NamedTuple):
    """A weight and its `.grad` at one moment."""

    checksum: int
    size: int
    values: Array  # A sample.
    gradients: Array  # The same elements of `.grad`, which are zeros if there is none.
    gradient_norm: float

    @property
    def has_gradient(self) -> bool:
        """Whether `.grad` holds anything but zeros."""
        return self.gradient_norm != 0


Readings: TypeAlias = dict[Key, Reading]


def adds_to(earlier: Readings, now: Readings) -> bool:
    """Whether a pass that starts from `now` adds to the gradients of weights that are unchanged."""
    both = [(earlier[key], now[key]) for key in now if key in earlier]
    unchanged = all(then.checksum == reading.checksum for then, reading in both)
    return unchanged and any(reading.has_gradient for _, reading in both)


def numbers_in(array: Array) -> Array | None:
    """The ndarray behind a tensor's array, or None if there is none, as under vmap."""
    array = getattr(array, "example", array)  # A trace computes with the values of one call.
    return np.asarray(array) if isinstance(array, np.ndarray | np.generic) else None


def read(x: Tensor) -> Reading | None:
    """A weight's present state, or None if its values cannot be seen."""
    if (values := numbers_in(array_of(x))) is None:
        return None
    gradient = numbers_in(grad_array_of(x))
    places = np.linspace(0, values.size - 1, min(SAMPLE, values.size)).astype(np.intp)
    sample = values.flat[places].astype(np.float64)
    checksum = zlib.crc32(values.tobytes())
    if gradient is None:
        return Reading(checksum, values.size, sample, np.zeros_like(sample), 0.0)
    norm = float(np.sqrt(np.square(gradient, dtype=np.float64).sum()))
    return Reading(checksum, values.size, sample, gradient.flat[places].astype(np.float64), norm)


@dataclass(eq=False)
class Pass:
    """A call of `backward`, with readings of the leaves that it reached."""

    place: Place
    loss: float | None
    in_step: bool  # Whether an optimizer ran it, through a closure.
    before: Readings
    after: Readings = field(default_factory=dict)


@dataclass(eq=False)
class Update:
    """A call of an optimizer's `step`, with readings of its parameters."""

    place: Place
    optimizer: Optimizer
    before: Readings
    after: Readings = field(default_factory=dict)


class Clearing(NamedTuple):
    """A call of `zero_grad` on a module or an optimizer, its `owner`."""

    place: Place
    owner: Module | Optimizer


class Call(NamedTuple):
    """A call of a module."""

    place: Place
    module: Module


class Reach(NamedTuple):
    """A pass that filled no `.grad` itself, as with `autograd.grad`, and the leaves behind it."""

    leaves: frozenset[Key]


class Cut(NamedTuple):
    """A call such as `detach`, whose result has no graph, and the leaves behind its input."""

    place: Place
    leaves: frozenset[Key]


class Firing(NamedTuple):
    """Which units of a ReLU were above zero for any of some examples."""

    place: Place
    after: Module | None  # The last layer with parameters that ran before it.
    fired: Array
    examples: int


class Squashing(NamedTuple):
    """A loss function was given the result of a softmax or a sigmoid, where it expects scores."""

    place: Place  # Of the softmax if that is known, and else of the loss.
    loss: str
    layer: Module | None  # The layer that squashed them, if one did.


Event: TypeAlias = Pass | Update | Clearing | Call | Reach | Cut | Firing | Squashing
