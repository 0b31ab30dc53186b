"""Tensor: an array, its gradient, and the node that made it."""

from __future__ import annotations

import builtins
import copy
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from ..ops.dialect import Array, Shape, StandIn
from . import backward as backward_pass
from . import (
    creation,
    devices,
    dtypes,
    indexing,
    numpy_protocol,
    pointwise,
    printing,
    products,
    random,
    reductions,
    shapes,
    writes,
)
from .dims import axis_of
from .dtypes import DType
from .graph import Node, Storage
from .record import Operand, ShapeError, as_dtype, as_operand, convert, wrap
from .views import View, memory_of
from .writes import in_place


def _reflected(function: Callable[[Any, Any], Tensor]) -> Callable[[Tensor, Operand], Tensor]:
    return lambda x, other: function(other, x)


def _cast(dtype: DType) -> Callable[[Tensor], Tensor]:
    return lambda x: convert(x, dtype)


class Tensor(StandIn):
    """An array that remembers how it was computed, so that `backward` can find its gradients."""

    __slots__ = (
        "_array", "_storage", "_node", "_requires_grad", "_grad", "_view",
        "__dict__", "__weakref__",
    )  # fmt: skip
    _array: Array
    _storage: Storage  # Shared with every view of the same memory.
    _node: Node | None  # None for a leaf.
    _requires_grad: builtins.bool
    _grad: Tensor | None
    _view: View | None
    _hooks: Sequence[Callable[[Array], Array]] = ()
    _name: str | None = None

    def __init__(self, *data: Any, requires_grad: builtins.bool = False) -> None:
        """float32, from data or from sizes. `minigrad.tensor` keeps the data's own dtype."""
        self._become(creation.typed(dtypes.float32, *data), requires_grad)

    def _become(self, other: Tensor, requires_grad: builtins.bool) -> None:
        """Start as a leaf that shares the memory of `other`."""
        self._array, self._storage = memory_of(other), other._storage
        self._node = self._grad = self._view = None
        self.requires_grad = requires_grad

    # The graph.

    @property
    def requires_grad(self) -> builtins.bool:
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: builtins.bool) -> None:
        if wanted and not self.is_floating_point():
            raise RuntimeError(f"only floats have gradients, not {self.dtype}: use float()")
        if not wanted and self._node is not None:
            raise RuntimeError("only a leaf can stop requiring a gradient: use detach()")
        if wanted and self._node is None:
            self._view = None  # From here on it is a leaf in its own right.
        self._requires_grad = builtins.bool(wanted)

    def requires_grad_(self, requires_grad: builtins.bool = True) -> Self:
        self.requires_grad = requires_grad
        return self

    @property
    def grad(self) -> Any:
        """A Tensor, or None until `backward` has reached this leaf."""
        return self._grad

    @grad.setter
    def grad(self, gradient: Operand | None) -> None:
        if gradient is not None:
            gradient = as_dtype(gradient, self.dtype)
            if gradient.shape != self.shape:
                raise ShapeError(f"a gradient of shape {gradient.shape} cannot fit {self.shape}")
        self._grad = gradient

    @property
    def grad_fn(self) -> Node | None:
        return self._node

    @property
    def is_leaf(self) -> builtins.bool:
        return self._node is None

    def backward(
        self,
        gradient: Operand | None = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
        inputs: Any = None,
    ) -> None:
        """Add the gradient of this tensor to the `.grad` of every leaf that it came from."""
        backward_pass.backward(self, [gradient], retain_graph, create_graph, inputs)

    register_hook = backward_pass.register_hook
    retain_grad = backward_pass.retain_grad

    def detach(self) -> Tensor:
        """The same memory, cut off from the graph."""
        return wrap(memory_of(self), self._storage)

    def detach_(self) -> Self:
        self._node, self._requires_grad, self._view = None, False, None
        return self

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, value: Operand) -> None:
        other = as_operand(value)
        if self._requires_grad and not other.is_floating_point():
            raise RuntimeError(f"a tensor that requires a gradient cannot hold {other.dtype}")
        if self._grad is not None:
            self._grad = convert(self._grad, other.dtype) if other.shape == self.shape else None
        if other._storage is not self._storage:
            self._view = None
        self._array, self._storage = memory_of(other), other._storage

    @property
    def name(self) -> str | None:
        """What `minigrad.study` calls this tensor."""
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        self._name = name
        if self._node is not None:
            self._node.name = name
        elif self._view is None:
            self._storage.name = name

    # The array.

    @property
    def shape(self) -> Shape:
        return self._array.shape  # type: ignore[no-any-return]

    @property
    def ndim(self) -> builtins.int:
        return self._array.ndim  # type: ignore[no-any-return]

    @property
    def dtype(self) -> DType:
        return self._array.dtype  # type: ignore[no-any-return]

    @property
    def T(self) -> Tensor:
        return self.permute(*reversed(range(self.ndim)))

    @property
    def mT(self) -> Tensor:
        return self.transpose(-2, -1)

    def size(self, dim: builtins.int | None = None) -> Any:
        return self.shape if dim is None else self.shape[axis_of(dim, self.ndim)]

    def dim(self) -> builtins.int:
        return self.ndim

    def numel(self) -> builtins.int:
        return math.prod(self.shape)

    ndimension, nelement = dim, numel

    def element_size(self) -> builtins.int:
        return self.dtype.itemsize

    def is_floating_point(self) -> builtins.bool:
        return self.dtype.kind == "f"

    def is_contiguous(self) -> builtins.bool:
        return builtins.bool(self._array.flags.c_contiguous)

    def item(self) -> Any:
        if self._array.size != 1:
            raise ShapeError(
                f"a tensor of shape {self.shape} is not a single number or truth value. "
                f"Use tolist(), or reduce it first, as with sum(), any() or all()."
            )
        return self._array.item()

    def tolist(self) -> Any:
        return self._array.tolist()

    def __bool__(self) -> builtins.bool:
        return builtins.bool(self.item())

    def __float__(self) -> builtins.float:
        return builtins.float(self.item())

    def __int__(self) -> builtins.int:
        return builtins.int(self.item())

    def __index__(self) -> builtins.int:
        return operator.index(self.item())

    def __len__(self) -> builtins.int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length and no rows: use item()")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __contains__(self, value: Operand) -> builtins.bool:
        return builtins.bool(self.eq(value).any())

    def __deepcopy__(self, memo: dict[builtins.int, Any]) -> Self:
        if self._node is not None:
            raise RuntimeError("only a leaf can be deep-copied: use detach() or clone()")
        twin = memo[id(self)] = object.__new__(type(self))
        twin._become(self.detach().clone(), self._requires_grad)
        twin._grad = None if self._grad is None else self._grad.detach().clone()
        kept = {name: value for name, value in vars(self).items() if name != "_hooks"}
        vars(twin).update(copy.deepcopy(kept, memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        """For sending a tensor to another process. Its graph stays behind."""
        return _rebuild, (type(self), self.numpy(force=True), self._requires_grad)

    __repr__ = printing.describe
    __format__ = printing.format_tensor
    numpy = numpy_protocol.numpy
    __array__ = numpy_protocol.array
    __array_ufunc__ = numpy_protocol.array_ufunc
    __array_function__ = numpy_protocol.array_function

    # Dtypes and devices.

    device = devices.device()
    is_cuda = False

    def to(
        self,
        *targets: Any,
        dtype: Any = None,
        device: Any = None,
        non_blocking: builtins.bool = False,
        copy: builtins.bool = False,
    ) -> Tensor:
        """Convert to a dtype, or to that of another tensor. The only device is the CPU."""
        result = self
        for target in (*targets, device, dtype):
            if isinstance(target, str | builtins.int | devices.device):
                devices.device(target)
            elif target is not None:
                wanted = target.dtype if isinstance(target, Tensor) else dtypes.supported(target)
                result = convert(result, wanted)
        return result.clone() if copy and result is self else result

    def cpu(self) -> Self:
        return self

    def cuda(self, *_: Any, **__: Any) -> Tensor:
        return self.to("cuda")

    def type(self, dtype: Any = None) -> Any:
        return str(self.dtype) if dtype is None else self.to(dtype)

    type_as = to
    half, float, double = _cast(dtypes.float16), _cast(dtypes.float32), _cast(dtypes.float64)
    byte, int, long = _cast(dtypes.uint8), _cast(dtypes.int32), _cast(dtypes.int64)
    bool = _cast(dtypes.boolean)

    new_tensor = creation.new(creation.tensor)
    new_zeros = new_empty = creation.new(creation.zeros)
    new_ones = creation.new(creation.ones)
    new_full = creation.new(creation.full)

    # Everything else is a function whose first argument is the tensor.

    add = __add__ = pointwise.add
    sub = __sub__ = pointwise.sub
    mul = __mul__ = pointwise.mul
    div = __truediv__ = pointwise.div
    pow = __pow__ = pointwise.pow
    neg = __neg__ = pointwise.neg
    remainder = __mod__ = pointwise.remainder
    floor_divide = __floordiv__ = pointwise.floor_divide
    addcmul = pointwise.addcmul
    addcdiv = pointwise.addcdiv
    lerp = pointwise.lerp
    abs = __abs__ = pointwise.abs
    sign = pointwise.sign
    floor = pointwise.floor
    ceil = pointwise.ceil
    trunc = pointwise.trunc
    round = pointwise.round
    square = pointwise.square
    sqrt = pointwise.sqrt
    rsqrt = pointwise.rsqrt
    reciprocal = pointwise.reciprocal
    exp = pointwise.exp
    expm1 = pointwise.expm1
    log = pointwise.log
    log1p = pointwise.log1p
    log2 = pointwise.log2
    log10 = pointwise.log10
    sin = pointwise.sin
    cos = pointwise.cos
    tan = pointwise.tan
    asin = pointwise.asin
    acos = pointwise.acos
    atan = pointwise.atan
    atan2 = pointwise.atan2
    sinh = pointwise.sinh
    cosh = pointwise.cosh
    tanh = pointwise.tanh
    erf = pointwise.erf
    sigmoid = pointwise.sigmoid
    relu = pointwise.relu
    maximum = pointwise.maximum
    minimum = pointwise.minimum
    clamp = clip = pointwise.clamp
    clamp_min = pointwise.clamp_min
    clamp_max = pointwise.clamp_max
    masked_fill = pointwise.masked_fill
    nan_to_num = pointwise.nan_to_num
    clone = pointwise.clone
    eq = pointwise.eq
    ne = pointwise.ne
    lt = __lt__ = pointwise.lt
    le = __le__ = pointwise.le
    gt = __gt__ = pointwise.gt
    ge = __ge__ = pointwise.ge
    isnan = pointwise.isnan
    isinf = pointwise.isinf
    isfinite = pointwise.isfinite
    isclose = pointwise.isclose
    logical_not = pointwise.logical_not
    logical_and = pointwise.logical_and
    logical_or = pointwise.logical_or
    logical_xor = pointwise.logical_xor
    bitwise_not = __invert__ = pointwise.bitwise_not
    bitwise_and = __and__ = pointwise.bitwise_and
    bitwise_or = __or__ = pointwise.bitwise_or
    bitwise_xor = __xor__ = pointwise.bitwise_xor

    sum = reductions.sum
    mean = reductions.mean
    prod = reductions.prod
    cumsum = reductions.cumsum
    cumprod = reductions.cumprod
    count_nonzero = reductions.count_nonzero
    median = reductions.median
    max = reductions.max
    min = reductions.min
    amax = reductions.amax
    amin = reductions.amin
    argmax = reductions.argmax
    argmin = reductions.argmin
    sort = reductions.sort
    argsort = reductions.argsort
    topk = reductions.topk
    any = reductions.any
    all = reductions.all
    equal = reductions.equal
    allclose = reductions.allclose
    var = reductions.var
    std = reductions.std
    norm = reductions.norm
    logsumexp = reductions.logsumexp
    softmax = reductions.softmax
    log_softmax = reductions.log_softmax

    reshape = shapes.reshape
    view = shapes.view
    view_as = shapes.view_as
    reshape_as = shapes.reshape_as
    flatten = ravel = shapes.flatten
    unflatten = shapes.unflatten
    squeeze = shapes.squeeze
    unsqueeze = shapes.unsqueeze
    permute = shapes.permute
    transpose = swapaxes = shapes.transpose
    t = shapes.t
    movedim = shapes.movedim
    expand = broadcast_to = shapes.expand
    expand_as = shapes.expand_as
    repeat = shapes.repeat
    tile = shapes.tile
    repeat_interleave = shapes.repeat_interleave
    roll = shapes.roll
    flip = shapes.flip
    unfold = shapes.unfold
    contiguous = shapes.contiguous
    diff = shapes.diff
    narrow = shapes.narrow
    split = shapes.split
    chunk = shapes.chunk
    unbind = shapes.unbind
    tril = shapes.tril
    triu = shapes.triu
    diag = shapes.diag
    diagonal = shapes.diagonal
    trace = shapes.trace

    gather = indexing.gather
    index_select = indexing.index_select
    scatter = indexing.scatter
    scatter_add = indexing.scatter_add
    index_add = indexing.index_add
    masked_select = indexing.masked_select
    unique = indexing.unique
    bincount = indexing.bincount
    nonzero = indexing.nonzero
    __getitem__ = indexing.getitem
    __setitem__ = indexing.setitem

    matmul = __matmul__ = products.matmul
    addmm = products.addmm
    mm = products.mm
    bmm = products.bmm
    mv = products.mv
    dot = products.dot
    outer = products.outer

    multinomial = random.multinomial
    bernoulli = random.bernoulli
    uniform_ = random.uniform_
    normal_ = random.normal_
    exponential_ = random.exponential_
    bernoulli_ = random.bernoulli_
    random_ = random.random_

    copy_ = writes.copy_
    fill_ = writes.fill_
    zero_ = writes.zero_
    add_ = __iadd__ = in_place(add)
    sub_ = __isub__ = in_place(sub)
    mul_ = __imul__ = in_place(mul)
    div_ = __itruediv__ = in_place(div)
    pow_ = __ipow__ = in_place(pow)
    remainder_ = __imod__ = in_place(remainder)
    floor_divide_ = __ifloordiv__ = in_place(floor_divide)
    bitwise_and_ = __iand__ = in_place(bitwise_and)
    bitwise_or_ = __ior__ = in_place(bitwise_or)
    bitwise_xor_ = __ixor__ = in_place(bitwise_xor)
    neg_ = in_place(neg)
    abs_ = in_place(abs)
    sqrt_ = in_place(sqrt)
    exp_ = in_place(exp)
    log_ = in_place(log)
    tanh_ = in_place(tanh)
    sigmoid_ = in_place(sigmoid)
    relu_ = in_place(relu)
    clamp_ = clip_ = in_place(clamp)
    addcmul_ = in_place(addcmul)
    addcdiv_ = in_place(addcdiv)
    lerp_ = in_place(lerp)
    masked_fill_ = in_place(masked_fill)
    scatter_ = in_place(scatter)
    scatter_add_ = in_place(scatter_add)
    index_add_ = in_place(index_add)
    clamp_min_ = in_place(clamp_min)
    clamp_max_ = in_place(clamp_max)
    sign_ = in_place(sign)
    floor_ = in_place(floor)
    round_ = in_place(round)
    tril_ = in_place(tril)
    triu_ = in_place(triu)
    squeeze_ = writes.reshaping(squeeze)
    unsqueeze_ = writes.reshaping(unsqueeze)

    __radd__ = _reflected(add)
    __rsub__ = _reflected(sub)
    __rmul__ = _reflected(mul)
    __rtruediv__ = _reflected(div)
    __rpow__ = _reflected(pow)
    __rmod__ = _reflected(remainder)
    __rfloordiv__ = _reflected(floor_divide)
    __rand__ = _reflected(bitwise_and)
    __ror__ = _reflected(bitwise_or)
    __rxor__ = _reflected(bitwise_xor)
    __rmatmul__ = _reflected(matmul)

    def where(self, condition: Operand, other: Operand) -> Tensor:
        return pointwise.where(condition, self, other)

    def __eq__(self, other: Any) -> Tensor:  # type: ignore[override]
        return self.eq(other) if _is_comparable(other) else NotImplemented

    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        return self.ne(other) if _is_comparable(other) else NotImplemented

    __hash__ = object.__hash__

    def __pos__(self) -> Self:
        return self


def _is_comparable(other: Any) -> bool:
    return isinstance(other, int | float) or hasattr(other, "dtype")


def _rebuild(kind: type[Tensor], array: Array, requires_grad: bool) -> Tensor:
    tensor = object.__new__(kind)
    tensor._become(as_operand(array), requires_grad)
    return tensor
