"""What a tensor tells about itself, its values, and its copies in other dtypes."""

from __future__ import annotations

import operator
from typing import Any, Self, TypedDict, Unpack

import numpy as np

from ..core import dtypes
from ..core.dtypes import DType
from ..core.modes import mode
from ..core.sharing import export
from ..core.tensor import Tensor
from ..core.views import memory_of
from ..ops import pointwise
from ..ops.memory import aligned_zeros
from ..ops.op import ShapeError
from ..ops.primitives import Array, SymbolicSize, read_only
from .devices import device as Device
from .devices import usable_device
from .dims import Size, axis_of, integers_of, sizes_of
from .left_out import BFLOAT, PROCESSES, SPARSE, LeftOut
from .operands import Operands, copy_of_values, plain, setting
from .rule_docs import with_rule
from .typed_storage import TypedStorage
from .untyped_storage import UntypedStorage


class Options(TypedDict, total=False):
    """The keyword arguments that every function that makes a tensor takes."""

    dtype: Any
    device: Any
    requires_grad: bool
    pin_memory: bool
    memory_format: Any  # Which changes no value.


TYPED: dict[str, DType] = {
    "HalfTensor": dtypes.float16, "FloatTensor": dtypes.float32, "DoubleTensor": dtypes.float64,
    "ShortTensor": dtypes.int16, "IntTensor": dtypes.int32, "LongTensor": dtypes.int64,
    "CharTensor": dtypes.int8, "ByteTensor": dtypes.uint8, "BoolTensor": dtypes.boolean,
}  # fmt: skip


def chosen_dtype(options: Options, otherwise: DType | None = None) -> Any:
    """The dtype that the options ask for or, if they name none, `otherwise`."""
    return otherwise if options.get("dtype") is None else dtypes.supported(options["dtype"])


def filled(size: Any, fill_value: Any, dtype: DType | None) -> Array:
    """A new array of this size, with `fill_value` in every element."""
    number = setting(fill_value) if type(fill_value) is np.ndarray else plain(fill_value)
    value, shape = copy_of_values(number, dtype), integers_of(size)
    if mode.trace is not None and any(isinstance(x, SymbolicSize) for x in shape):
        value = mode.trace.lift(value)
    if type(value) is np.ndarray:
        array = np.empty(shape, value.dtype)
        array[...] = value
        return array
    return np.broadcast_to(value, shape).copy()


class Properties(Operands):
    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._array.ndim  # type: ignore[no-any-return]

    def size(self, dim: int | None = None) -> Any:
        """The shape, or the size of the one dimension `dim`, which may count from the end.

        >>> minigrad.zeros(2, 3).size(-1)
        3
        """
        shape = self._array.shape
        return Size(shape) if dim is None else shape[axis_of(dim, len(shape))]

    def dim(self) -> int:
        """The number of dimensions."""
        return self.ndim

    def numel(self) -> int:
        """The number of elements, which is the product of the sizes."""
        return self._array.size  # type: ignore[no-any-return]

    ndimension, nelement = dim, numel

    def element_size(self) -> int:
        """The number of bytes in one element."""
        return self.dtype.itemsize

    def untyped_storage(self) -> UntypedStorage:
        """The memory behind this tensor, with the methods `nbytes` and `data_ptr`.

        For a view, that is all the memory of the tensor that it was taken from.
        """
        return UntypedStorage(np.asarray(self._array if self._view is None else self._view.memory))

    def storage(self) -> TypedStorage:
        """The memory of `untyped_storage`, as a sequence of elements that can be read and written.

        >>> list(minigrad.tensor([[1, 2], [3, 4]]).T.storage())
        [1, 2, 3, 4]
        """
        memory = self.untyped_storage()
        size, step = memory.nbytes() // self.element_size(), self.element_size()
        elements = np.lib.stride_tricks.as_strided(memory._array, (size,), (step,))
        return TypedStorage(self._wrap(elements, self._storage))

    def storage_offset(self) -> int:
        """The position of this tensor's first element in `storage()`."""
        start = UntypedStorage(np.asarray(self._array)).data_ptr()
        return (start - self.untyped_storage().data_ptr()) // self.element_size()

    def is_floating_point(self) -> bool:
        """Whether the elements are floats. Only those can have gradients."""
        return self._array.dtype.kind == "f"  # type: ignore[no-any-return]

    def is_complex(self) -> bool:
        """False, since minigrad has no complex numbers."""
        return False

    def is_contiguous(self) -> bool:
        """Whether the elements lie in memory row by row, with no gaps."""
        return bool(self._array.flags.c_contiguous)

    def stride(self, dim: int | None = None) -> Any:
        """How many elements apart in memory neighbours lie, along each dimension or along `dim`."""
        strides = tuple(step // self.dtype.itemsize for step in self._array.strides)
        return strides if dim is None else strides[dim]

    def __len__(self) -> int:
        if not (shape := self._array.shape):
            raise TypeError("a 0-d tensor has no length and no rows: use item()")
        return shape[0]  # type: ignore[no-any-return]

    # Its values.

    def item(self) -> Any:
        """The one element, as a Python number, which is no part of the graph.

        >>> minigrad.tensor([1.5, 2.0]).sum().item()
        3.5
        """
        if self._array.size != 1:
            raise ShapeError(
                f"a tensor of shape {self.shape} is not a single number or truth value. "
                f"Use tolist(), or reduce it first, as with sum(), any() or all()."
            )
        return self._array.item()

    def tolist(self) -> Any:
        """The elements as nested Python lists, or as a number if there are no dimensions.

        >>> minigrad.eye(2).tolist()
        [[1.0, 0.0], [0.0, 1.0]]
        """
        return self._array.tolist()

    def numpy(self, *, force: bool = False) -> np.ndarray[Any, Any]:
        """The values as an ndarray that shares this tensor's memory: a write to one changes both.

        A tensor that requires a gradient needs `detach()` first, or `force=True`.
        """
        if not force:
            self._check_no_gradient()
        if type(array := memory_of(self)) is np.ndarray and mode.trace is None:
            return export(array, self._storage)  # type: ignore[no-any-return]
        return self._values()

    def _values(self) -> np.ndarray[Any, Any]:
        """A read-only view, which is quicker than `numpy()` since no write has to be noticed."""
        return read_only(np.asarray(memory_of(self)))  # type: ignore[no-any-return]

    def _check_no_gradient(self) -> None:
        if self.requires_grad and mode.recording:
            raise RuntimeError(
                "this tensor requires a gradient, which NumPy cannot carry on. If the values are "
                "all that you want, call detach() first."
            )

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        return operator.index(self.item())

    # Its place in the graph.

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor are recorded, so that `backward` can find its gradient."""
        if self._view is not None and self._view.route is not None:
            self._view.catch_up(self)
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if wanted and not self.is_floating_point():
            raise RuntimeError(f"only floats have gradients, not {self.dtype}: use float()")
        if self.requires_grad and self._node is not None:
            if not wanted:
                raise RuntimeError("only a leaf can stop requiring a gradient: use detach()")
        elif wanted:
            self._view = None  # From here on it is a leaf in its own right.
        self._requires_grad = bool(wanted)

    def detach(self) -> Self:
        """A tensor that shares the memory of `self`, but is cut off from the graph.

        No gradient flows back through it.

        >>> (minigrad.ones(2, requires_grad=True) * 2).detach()
        tensor([2., 2.])
        """
        return self._wrap(memory_of(self), self._storage)

    @with_rule(pointwise.clone)
    def clone(self, *, memory_format: Any = None) -> Self:
        """A copy with memory of its own. Gradients flow back through it.

        For a copy outside the graph, use `detach().clone()`. `memory_format` is ignored.
        """
        copy = self._apply(pointwise.clone, self)
        if mode.trace is not None:  # Under `vmap`, each example may write to a copy of its own.
            copy._array = mode.trace.lift(copy._array)
        return copy

    # New tensors of its dtype.

    @classmethod
    def _made(
        cls,
        array: Array,
        default: DType,
        /,
        *,
        dtype: Any = None,
        device: Any = None,
        requires_grad: bool = False,
        pin_memory: bool = False,
        memory_format: Any = None,
    ) -> Self:
        """Turn a fresh array into a leaf, as the `Options` say."""
        if device is not None:
            usable_device(device)
        dtype = default if dtype is None else dtypes.supported(dtype)
        made = cls._adopt(array.astype(dtype, copy=False))
        if requires_grad:
            made.requires_grad = True
        return made

    def new_zeros(self, *sizes: Any, size: Any = None, **options: Unpack[Options]) -> Self:
        """A tensor of zeros that has, by default, this tensor's dtype.

        Give the `sizes` one by one, or as a tuple, which may be named `size`.
        """
        zeros = aligned_zeros(sizes_of(sizes, size), chosen_dtype(options, self.dtype))
        return self._made(zeros, self.dtype, **options)

    new_empty = new_zeros  # Leftover memory would make runs differ.

    def new_full(self, size: Any, fill_value: Any, **options: Unpack[Options]) -> Self:
        """`fill_value` in the shape `size` and, by default, in this tensor's dtype."""
        full = filled(size, fill_value, chosen_dtype(options, self.dtype))
        return self._made(full, self.dtype, **options)

    def new_ones(self, *sizes: Any, size: Any = None, **options: Unpack[Options]) -> Self:
        """A tensor of ones that has, by default, this tensor's dtype.

        Give the `sizes` one by one, or as a tuple, which may be named `size`.
        """
        return self.new_full(sizes_of(sizes, size), 1, **options)

    # Dtypes and devices. These come last, since their names hide Python's own.

    device = Device()
    is_cpu = True
    is_cuda = is_mps = is_xpu = is_meta = is_sparse = False
    bfloat16, to_sparse = LeftOut("bfloat16", BFLOAT), LeftOut("to_sparse", SPARSE)
    share_memory_ = LeftOut("share_memory_", PROCESSES)

    def to(
        self,
        *targets: Any,
        dtype: Any = None,
        device: Any = None,
        non_blocking: bool = False,
        copy: bool = False,
        memory_format: Any = None,
    ) -> Self:
        """Convert to a `dtype`. If it has that already, the result is this tensor, unless `copy`.

        Each of `targets` is a dtype, a tensor whose dtype is wanted, or a `device`. The only device
        is the CPU, where `non_blocking` and `memory_format` mean nothing.

        >>> minigrad.tensor([1.9, -1.9]).to(minigrad.int64)
        tensor([ 1, -1])
        """
        result = self
        for target in (*targets, device, dtype):
            if isinstance(target, str | int | Device):
                usable_device(target)
            elif target is not None:
                wanted = target.dtype if isinstance(target, Tensor) else dtypes.supported(target)
                result = self._as_dtype(result, wanted)
        return result.clone() if copy and result is self else result

    type_as = to

    def cpu(self) -> Self:
        """This tensor itself, since every tensor is on the CPU."""
        return self

    pin_memory = to_dense = cpu

    def get_device(self) -> int:
        """-1, which is PyTorch's number for the CPU."""
        return -1

    def cuda(self, device: Any = None, non_blocking: bool = False) -> Self:
        """Raises an error for any `device`, `non_blocking` or not: there is only the CPU."""
        return self.to("cuda")

    def type(self, dtype: Any = None, non_blocking: bool = False) -> Any:
        """Convert to a `dtype`, given as itself, as a class such as `FloatTensor`, or by name.

        Without an argument, return the name of this tensor's dtype. `non_blocking` is ignored.
        """
        if dtype is None:
            return str(self.dtype)
        if isinstance(dtype, str):
            dtype = dtypes.supported(TYPED.get(dtype.partition(".")[2], dtype))
        return self.to(dtype)

    def short(self) -> Self:
        """This tensor converted to int16. Floats are rounded towards 0."""
        return self._as_dtype(self, dtypes.int16)

    def half(self) -> Self:
        """This tensor converted to float16, which has 3 digits and ends at 65,504."""
        return self._as_dtype(self, dtypes.float16)

    def double(self) -> Self:
        """This tensor converted to float64, which has 16 digits, as `gradcheck` needs."""
        return self._as_dtype(self, dtypes.float64)

    def byte(self) -> Self:
        """This tensor converted to uint8, which holds the integers from 0 to 255."""
        return self._as_dtype(self, dtypes.uint8)

    def long(self) -> Self:
        """This tensor converted to int64, the dtype of labels and indices.

        Floats are rounded towards 0, and leave the graph.
        """
        return self._as_dtype(self, dtypes.int64)

    def float(self) -> Self:
        """This tensor converted to float32, the usual dtype of inputs and weights.

        >>> minigrad.tensor([True, False, True, True]).float().mean()
        tensor(0.7500)
        """
        return self._as_dtype(self, dtypes.float32)

    def int(self) -> Self:
        """This tensor converted to int32. Floats are rounded towards 0."""
        return self._as_dtype(self, dtypes.int32)

    def bool(self) -> Self:
        """This tensor as booleans, which are True where it is not 0."""
        return self._as_dtype(self, dtypes.boolean)
