"""The Tensor that users get: how it is made, named, copied and shown."""

from __future__ import annotations

import copy
from numbers import Integral
from typing import Any, Self, Unpack

import numpy as np

from ..core import dtypes
from ..core.modes import mode
from ..core.sharing import borrowed
from ..core.tensor import Tensor as EngineTensor
from ..core.views import memory_of
from ..ops.array_like import ArrayLike
from ..ops.memory import aligned_zeros
from ..ops.primitives import Array, read_only
from .composites import Composites
from .dims import Size, sizes_of
from .operands import copy_of_values
from .printing import describe, format_tensor
from .properties import Options, chosen_dtype


class Tensor(Composites):
    """An array that remembers how it was computed, so that `backward` can find its gradients.

    Make one with `minigrad.tensor`, or with a function such as `zeros` or `randn`. The class itself
    gives floats, from `data` or from sizes, and of another tensor it gives a view. With
    `requires_grad`, every op on the tensor is recorded. A method whose name ends in `_` changes its
    tensor in place.

    >>> x = minigrad.tensor([1.0, 2.0], requires_grad=True)
    >>> (x * x).sum().backward()
    >>> x.grad
    tensor([2., 4.])
    """

    _name: str | None = None

    def __init__(self, *data: Any, requires_grad: bool = False) -> None:
        """A tensor of floats, from data or from sizes. `minigrad.tensor` keeps the data's dtype."""
        if len(data) == 1 and isinstance(data[0], Tensor) and not requires_grad:
            alias = data[0][...]
            init_leaf(self, alias, alias._requires_grad)
            self._node, self._view = alias._node, alias._view
        else:
            values = [x.detach().clone() if isinstance(x, Tensor) else x for x in data]
            init_leaf(self, self._typed(dtypes.default, *values), requires_grad)

    @classmethod
    def _of(cls, data: Any, **options: Unpack[Options]) -> Self:
        """A new leaf with a copy of `data`."""
        array = copy_of_values(data, chosen_dtype(options))
        return cls._made(array, array.dtype, **options)

    @classmethod
    def _sharing(cls, data: Any, dtype: dtypes.DType | None = None) -> Self:
        """A leaf that shares the memory of an ndarray, or else has a copy of `data`."""
        traced = isinstance(data, ArrayLike)
        if not (traced or _can_be_shared(data)) or (dtype is not None and dtype != data.dtype):
            return cls._of(data, dtype=dtype)
        array = data if traced else np.asarray(data).view(dtypes.supported(data.dtype))
        if mode.trace is not None and not traced:
            # A trace could not pass a write on to the ndarray. So one fails, and runs eagerly.
            array = mode.trace.lift(read_only(array))
        return cls._wrap(array, borrowed())

    @classmethod
    def _typed(cls, dtype: dtypes.DType, *args: Any) -> Self:
        """PyTorch's older constructors take either data or sizes."""
        if all(isinstance(arg, Integral) for arg in args):
            return cls._adopt(aligned_zeros(sizes_of(args or (0,)), dtype))
        data = args[0]
        if isinstance(data, Tensor) and len(args) == 1:
            return data.to(dtype)[...]  # type: ignore[return-value]
        if isinstance(data, Size):
            return cls._adopt(aligned_zeros(tuple(data), dtype))
        # A shape is a plain tuple, but not one as long as a batch of labels from `zip`.
        short = type(data) is tuple and 0 < len(data) <= 8
        if len(args) > 1 or (short and all(type(n) is int and n >= 0 for n in data)):
            raise TypeError(f"{args} may be data or a shape: use tensor(data) or zeros(shape)")
        return cls._sharing(data, dtype)

    def new(self, *args: Any, device: Any = None) -> Self:
        """A tensor of this one's dtype, from `args`: data or sizes. `device` is the CPU."""
        return self._typed(self.dtype, *args).to(device)

    def new_tensor(self, data: Any, **options: Unpack[Options]) -> Self:
        """A tensor with a copy of `data` and, by default, this tensor's dtype."""
        options["dtype"] = chosen_dtype(options, self.dtype)
        return self._of(data, **options)

    # These two are private in PyTorch, but torchviz draws with them.

    @property
    def _base(self) -> Tensor | None:
        return None if self._view is None else self._view.base

    def _is_view(self) -> bool:
        return self._view is not None

    @property
    def name(self) -> str | None:
        """What `minigrad.study` calls this tensor."""
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        self._name = name
        if self._node is not None:
            self._node.label = name
        elif self._view is None or self._storage.label is None:
            self._storage.label = (name, self._array) if name else None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if self._node is not None:
            raise RuntimeError("only a leaf can be deep-copied: use detach() or clone()")
        duplicate = memo[id(self)] = object.__new__(type(self))
        init_leaf(duplicate, self.detach().clone(), self._requires_grad)
        duplicate._grad = None if self._grad is None else self._grad.detach().clone()
        kept = {name: value for name, value in vars(self).items() if name != "_hooks"}
        vars(duplicate).update(copy.deepcopy(kept, memo))
        return duplicate

    def __reduce__(self) -> tuple[Any, ...]:
        """For sending a tensor to another process. Its graph stays behind."""
        return _rebuild, (type(self), self._values(), self._requires_grad)

    __repr__ = describe
    __format__ = format_tensor


EngineTensor._result_type = Tensor

# For the code that builds on Tensor. These take arrays and numbers as well as Tensors.
apply, wrap, adopt, made = Tensor._apply, Tensor._wrap, Tensor._adopt, Tensor._made
as_operand, as_dtype = Tensor._operand, Tensor._as_dtype


def init_leaf(new: Tensor, data: Tensor, requires_grad: bool) -> None:
    """Initialise `new`, an instance of Tensor or a subclass, as a leaf on the memory of `data`."""
    new._array, new._storage = memory_of(data), data._storage
    new._node = new._grad = new._view = None
    new._requires_grad = False
    new.requires_grad = requires_grad


def _can_be_shared(data: Any) -> bool:
    """Whether `data` is an ndarray that is writable, aligned and laid out as tensors are."""
    if not isinstance(data, np.ndarray) or not (data.flags.behaved and data.dtype.isnative):
        return False
    return all(step >= 0 and step % data.itemsize == 0 for step in data.strides)


def _rebuild(kind: type[Tensor], array: Array, requires_grad: bool) -> Tensor:
    tensor = object.__new__(kind)
    init_leaf(tensor, as_operand(array), requires_grad)
    return tensor
