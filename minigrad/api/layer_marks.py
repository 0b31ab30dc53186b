"""What a layer notes for `study`: the names of its parts, and its inputs that need no gradient."""

from collections.abc import Iterable
from typing import Any, TypeVar
from weakref import ref

import numpy as np

from ..core.tensor import Tensor

T = TypeVar("T", bound=Tensor)


def part(name: str, x: T) -> T:
    """Return `x`, a value that a layer has just computed. A drawing will call it `name`."""
    if x._node is not None:
        x._node.part = name  # type: ignore[attr-defined, unused-ignore]
    elif x._view is None:
        x._storage.part = name  # type: ignore[attr-defined, unused-ignore]
    return x


def constants_among(args: Iterable[Any]) -> tuple[Any, ...]:
    """The storage, a weak reference to the array, and the shape, of each constant among `args`.

    The graph holds only what a layer made of such an input, as the windows of a padded image.
    """
    found: tuple[Any, ...] = ()
    for x in args:
        if isinstance(x, Tensor):
            if not x._requires_grad and type(x._array) is np.ndarray:
                found += ((x._storage, ref(x._array), x._array.shape),)
        elif type(x) is np.ndarray:
            found += ((None, ref(x), x.shape),)
    return found
