"""Dense layers, embeddings, dropout and reshaping."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

from ..api import Operand, ShapeError, Tensor, adopt, apply, as_operand, sampling, stream, where
from ..api.call_marks import marked
from ..api.creation import zeros
from ..api.layer_marks import part
from ..api.operands import setting
from ..api.rule_docs import with_rule
from ..core.extension import array_of, forget_base
from ..ops import products
from ..ops.primitives import Shape, all_in_range, require
from . import init, shape_advice
from .module import Module, Parameter


@with_rule(products.linear)
def linear(input: Operand, weight: Operand, bias: Operand | None = None) -> Tensor:
    """A dense layer as a function: `input @ weight.T + bias`.

    `input` is (..., in_features), `weight` is (out_features, in_features), and `bias` is
    (out_features,). The result is (..., out_features).

    >>> F.linear(minigrad.ones(1, 3), minigrad.ones(2, 3), minigrad.tensor([0.0, 10.0]))
    tensor([[ 3., 13.]])
    """
    x = input if isinstance(input, Tensor) else as_operand(input)
    weight = weight if isinstance(weight, Tensor) else as_operand(weight)
    try:
        if x.ndim == 2 and weight.ndim == 2:
            return apply(products.linear, x, weight, 0 if bias is None else bias)
        if weight.ndim != 2 or not x.ndim:
            return x @ weight.T if bias is None else x @ weight.T + bias
        return _linear_of_any_shape(x, weight, bias)
    except ShapeError:
        if weight.ndim != 2 or not x.ndim or x.shape[-1] == weight.shape[1]:
            raise
    raise ShapeError(
        f"linear got an input of shape {x.shape}, whose last size should be in_features="
        f"{weight.shape[1]}. {shape_advice.for_features(x.shape, weight.shape[1])}"
    )


@partial(marked, name="linear")
def _linear_of_any_shape(x: Tensor, weight: Tensor, bias: Operand | None) -> Tensor:
    """Flatten the leading dimensions into one, so that a single matrix product does the work."""
    rows = x.flatten(0, -2) if x.ndim > 1 else x[None]
    result = apply(products.linear, rows, weight, 0 if bias is None else bias)
    return forget_base(result.reshape(*x.shape[:-1], weight.shape[0]))


class AffineLayer(Module):
    """The base of dense and convolutional layers: a `weight` of `shape`, and perhaps a `bias`.

    `biases` is the length of the bias, or 0 for none.
    """

    transposed = False  # Whether the weight has the inputs first, and the outputs second.

    def __init__(self, shape: Shape, biases: int, device: Any, dtype: Any) -> None:
        self.weight = Parameter(zeros(shape, device=device, dtype=dtype))
        self.bias: Any = Parameter(zeros(biases, dtype=dtype)) if biases else None
        self.reset_parameters()

    def _fan_in(self) -> int:
        return math.prod(self.weight.shape[1:])

    def reset_parameters(self) -> None:
        """Draw the weight and the bias afresh, uniformly within `1 / sqrt(fan_in)` of zero."""
        bound = 1 / math.sqrt(self._fan_in() or math.inf)
        init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            init.uniform_(self.bias, -bound, bound)


class Linear(AffineLayer):
    """A dense, or fully connected, layer: `input @ weight.T + bias`.

    It maps (..., in_features) to (..., out_features), and so works on the last dimension alone.
    Pictures have to be flattened first, as by `nn.Flatten`.

    Args:
        in_features: How many numbers each example has.
        out_features: How many numbers the layer makes of each example.
        bias: Whether to add a learned bias.

    Attributes:
        weight: The learned (out_features, in_features) matrix.
        bias: The learned (out_features,) vector, or None. Like the weight, it starts uniformly
            within `1 / sqrt(in_features)` of zero.

    >>> layer = nn.Linear(784, 10)
    >>> layer(minigrad.randn(32, 784)).shape
    (32, 10)
    >>> layer.weight.shape
    (10, 784)
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        super().__init__((out_features, in_features), out_features if bias else 0, device, dtype)

    def forward(self, input: Operand) -> Tensor:
        return linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


def bilinear(
    input1: Operand, input2: Operand, weight: Operand, bias: Operand | None = None
) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output feature `k`.

    The inputs are (..., in1_features) and (..., in2_features), and `weight` is (out_features,
    in1_features, in2_features).
    """
    pairs = as_operand(input1)[..., None] * as_operand(input2)[..., None, :]
    return linear(pairs.flatten(-2), as_operand(weight).flatten(1), bias)


class Bilinear(AffineLayer):
    """A learned bilinear form of two inputs: `input1 @ weight[k] @ input2 + bias[k]` for each `k`.

    It maps (..., in1_features) and (..., in2_features) to (..., out_features). The weight is
    (out_features, in1_features, in2_features). With `bias=False`, no bias is added.
    """

    _repr_attributes = ("in1_features", "in2_features", "out_features")

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.out_features = out_features
        self.in1_features, self.in2_features = in1_features, in2_features
        shape = out_features, in1_features, in2_features
        super().__init__(shape, out_features if bias else 0, device, dtype)

    def _fan_in(self) -> int:
        return self.in1_features

    def forward(self, input1: Operand, input2: Operand) -> Tensor:
        return bilinear(input1, input2, self.weight, self.bias)


def embedding(
    input: Operand,
    weight: Operand,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """Look up the rows of `weight`, which is (rows, width), at the integer indices in `input`.

    The result has the shape of `input`, and then one more dimension of size `width`. See
    `nn.Embedding` for the other arguments.

    >>> table = minigrad.tensor([[0.0, 1.0], [2.0, 3.0]])
    >>> F.embedding(minigrad.tensor([1, 1, 0]), table)
    tensor([[2., 3.],
            [2., 3.],
            [0., 1.]])
    """
    indices, table = as_operand(input), as_operand(weight)
    if indices.dtype.kind not in "iu":
        raise TypeError(f"embedding takes integer indices, not {indices.dtype}: use long()")
    indices = indices.long()
    numbers, count = array_of(indices), len(table)
    if not all_in_range(numbers, count):
        message = f"embedding got the index {{}}, but its table has rows 0 to {count - 1}"
        require((numbers >= 0) & (numbers < count), numbers, IndexError, message)
    if max_norm is not None:
        looked_up = table.detach()[indices]
        norms = looked_up.norm(norm_type, -1, True)
        shortened = looked_up * (max_norm / (norms + 1e-7))
        table.data[indices] = shortened.where(norms > max_norm, looked_up)
    rows = table[indices] if indices.ndim else table[indices].clone()
    if scale_grad_by_freq:
        flat = indices.reshape(-1)
        counts = table.new_zeros(count).index_add(0, flat, table.new_ones(len(flat)))
        # The second term is zero, so this scales the gradient and leaves the values.
        rows = rows.detach() + (rows - rows.detach()) / counts[indices][..., None]
    if padding_idx is None:
        return rows
    return where((indices == _padding_row(padding_idx, count))[..., None], rows.detach(), rows)


def _padding_row(padding_idx: int, count: int) -> int:
    if not -count <= padding_idx < count:
        raise IndexError(f"padding_idx is {padding_idx}, but the table has {count} rows")
    return padding_idx % count


class Embedding(Module):
    """A table of learned vectors, one for each word or other item, that are looked up by index.

    It maps integers of any shape to floats of that shape and then (embedding_dim,). The table is
    `weight`, and starts from the standard normal distribution.

    Args:
        num_embeddings: The number of rows. Indices run from 0 to one less than this.
        embedding_dim: The length of each vector.
        padding_idx: A row that starts as zeros and gets no gradient.
        max_norm: A row that is looked up and has a larger norm is scaled down, in the table itself.
        norm_type: The `p` of that norm.
        scale_grad_by_freq: Divide each row's gradient by how often the input holds its index.
        sparse: Ignored: the gradient is always a dense tensor.

    >>> words = nn.Embedding(1000, 16)
    >>> words(minigrad.tensor([[4, 7, 4], [0, 999, 2]])).shape
    (2, 3, 16)
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        if padding_idx is not None:
            padding_idx = _padding_row(padding_idx, num_embeddings)
        self.padding_idx = padding_idx
        if _weight is None:
            shape = num_embeddings, embedding_dim
            self.weight = Parameter(zeros(shape, device=device, dtype=dtype))
            self.reset_parameters()
        else:
            self.weight = Parameter(_weight)
        self.weight.requires_grad = not _freeze

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Operand,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        """An Embedding whose table is the matrix `embeddings`. With `freeze`, it is not trained.

        The other arguments are those of the class.
        """
        table = as_operand(embeddings)
        count, width = table.shape
        settings = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        return cls(count, width, *settings, _weight=table, _freeze=freeze)

    def reset_parameters(self) -> None:
        """Draw the table afresh from the standard normal distribution, and zero the padding row."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.data[self.padding_idx] = 0

    def forward(self, input: Operand) -> Tensor:
        settings = self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq
        return embedding(input, self.weight, *settings)

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"


def dropout(input: Operand, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale the rest by `1 / (1 - p)`.

    The scaling keeps the expected value. Unless `training`, the input is returned as it is. So in a
    `forward`, pass `training=self.training`, or it goes on dropping after `eval()`. With `inplace`,
    the result is written into the input.

    >>> F.dropout(minigrad.ones(1000), p=0.5).unique()
    tensor([0., 2.])
    """
    x = as_operand(input)
    return _dropout(x, x.shape, p, training, inplace)


def dropout2d(
    input: Operand, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero whole channels of (batch, channels, height, width) at random. See `dropout`."""
    x = as_operand(input)
    if x.ndim < 2:
        raise ShapeError(f"dropout2d takes (batch, channels, ...), not shape {x.shape}")
    return _dropout(x, x.shape[:2] + (1,) * (x.ndim - 2), p, training, inplace)


def dropout1d(
    input: Operand, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero whole channels of (..., channels, length) at random. See `dropout`."""
    x = as_operand(input)
    return _dropout(x, (*x.shape[:-1], 1), p, training, inplace)


def dropout3d(
    input: Operand, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero whole channels of (..., channels, depth, height, width) at random. See `dropout`."""
    x = as_operand(input)
    return _dropout(x, (*x.shape[:-3], 1, 1, 1), p, training, inplace)


def _dropout(x: Tensor, shape: Shape, p: float, training: bool, inplace: bool) -> Tensor:
    """Multiply `x` by a random mask of `shape`, which is broadcast against it."""
    if (p := _dropout_probability(p)) == 0 or not training:
        return x
    scale: Tensor | float = 0.0
    if p < 1:
        kept = stream.draw(sampling.bernoulli, None, shape, 1 - p)
        factors = kept.astype(x.dtype if x.is_floating_point() else "f4") * (1 / (1 - p))
        scale = part("dropout_mask", adopt(factors))
    return x.mul_(scale) if inplace else x * scale


def _dropout_probability(p: float) -> float:
    number: float = setting(p)
    if not 0 <= number <= 1:
        raise ValueError(f"the dropout probability must be from 0 to 1, not {p}")
    return number


class Dropout(Module):
    """Zeroes each element with probability `p`, and scales the rest by `1 / (1 - p)`.

    This works against overfitting. Each call draws anew. After `eval()`, the layer returns its
    input as it is. With `inplace`, the result is written into the input.

    >>> dropout = nn.Dropout(0.5)
    >>> dropout(minigrad.ones(1000)).unique()
    tensor([0., 2.])
    >>> dropout.eval()(minigrad.ones(3))
    tensor([1., 1., 1.])
    """

    _repr_attributes = ("p", "inplace")

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.p, self.inplace = _dropout_probability(p), inplace

    def forward(self, input: Operand) -> Tensor:
        return dropout(input, self.p, self.training, self.inplace)


class Dropout2d(Dropout):
    """Zeroes whole channels of (batch, channels, height, width) at random. See `Dropout`."""

    def forward(self, input: Operand) -> Tensor:
        return dropout2d(input, self.p, self.training, self.inplace)


class Dropout1d(Dropout):
    """Zeroes whole channels of (batch, channels, length) at random. See `Dropout`."""

    def forward(self, input: Operand) -> Tensor:
        return dropout1d(input, self.p, self.training, self.inplace)


class Dropout3d(Dropout):
    """Zeroes whole channels of (batch, channels, depth, height, width) at random. See `Dropout`."""

    def forward(self, input: Operand) -> Tensor:
        return dropout3d(input, self.p, self.training, self.inplace)


class Flatten(Module):
    """Merges the dimensions from `start_dim` to `end_dim`: by default, all but the batch.

    It belongs between pictures, or a convolution's output, and a Linear layer.

    >>> nn.Flatten()(minigrad.zeros(32, 1, 28, 28)).shape
    (32, 784)
    """

    _repr_attributes = ("start_dim", "end_dim")

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Operand) -> Tensor:
        return as_operand(input).flatten(self.start_dim, self.end_dim)


class Unflatten(Module):
    """Splits the dimension `dim` into dimensions of `unflattened_size`.

    >>> nn.Unflatten(1, (1, 28, 28))(minigrad.zeros(32, 784)).shape
    (32, 1, 28, 28)
    """

    _repr_attributes = ("dim", "unflattened_size")

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        self.dim, self.unflattened_size = dim, tuple(unflattened_size)

    def forward(self, input: Operand) -> Tensor:
        return as_operand(input).unflatten(self.dim, self.unflattened_size)


class Identity(Module):
    """Returns its input. It takes and ignores any arguments, so that it can replace any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, input: Any) -> Any:
        return input
