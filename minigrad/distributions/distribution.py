"""The base class of the distributions, and helpers for their arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from ..api import ShapeError, Tensor, as_operand, no_grad
from ..api.call_marks import mark_call
from ..api.creation import tensor
from ..api.functions import broadcast_tensors
from ..api.operands import plain
from ..core.dtypes import get_default_dtype
from ..core.extension import array_of, tick
from ..ops.primitives import Shape, require


def _marked(method: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Wrap a method so that a drawing of the graph shows a call as one box called `name`.

    The mark leaves out `self`, so that the graph does not keep the distribution alive.
    """

    @wraps(method)
    def marking(self: Any, *args: Any, **kwargs: Any) -> Any:
        began = tick()
        result = method(self, *args, **kwargs)
        mark_call(result, began, name, ("value",), args, kwargs)
        return result

    return marking


class Distribution:
    """The base class of the distributions. One object holds a whole batch of them.

    A sample's shape is `sample_shape + batch_shape + event_shape`: the number of draws, the number
    of distributions, and the shape of one value. With `validate_args`, which is the default,
    impossible parameters and values raise an error. A subclass writes `log_prob`, and `rsample` or
    else `sample`.
    """

    has_rsample = False
    _repr_attributes: tuple[str, ...] = ()
    _validate_args = True

    def __init_subclass__(cls) -> None:
        for name in {"rsample", "log_prob", "entropy", "cdf", "icdf"} & set(vars(cls)):
            setattr(cls, name, _marked(vars(cls)[name], f"{cls.__name__}.{name}"))

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self.batch_shape, self.event_shape = tuple(batch_shape), tuple(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Switch the checks on or off, for distributions that are given no `validate_args`."""
        Distribution._validate_args = value

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw `sample_shape` values from each distribution. They have no gradient."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Like `sample`, but with a gradient for the parameters: the reparameterisation trick."""
        raise NotImplementedError(f"a sample of {type(self).__name__} has no gradient: use sample")

    def log_prob(self, value: Any) -> Tensor:
        """The logarithm of the probability of `value`, or of its density."""
        raise NotImplementedError(f"{type(self).__name__} has no log_prob")

    def entropy(self) -> Tensor:
        """The entropy of each distribution in the batch, in nats."""
        raise NotImplementedError(f"{type(self).__name__} has no entropy")

    def perplexity(self) -> Tensor:
        """The exponential of the entropy."""
        return self.entropy().exp()

    @property
    def mean(self) -> Tensor:
        """The mean of each element of a value."""
        raise NotImplementedError(f"{type(self).__name__} has no mean")

    @property
    def mode(self) -> Tensor:
        """The most likely value."""
        raise NotImplementedError(f"{type(self).__name__} has no mode")

    @property
    def variance(self) -> Tensor:
        """The variance of each element of a value."""
        raise NotImplementedError(f"{type(self).__name__} has no variance")

    @property
    def stddev(self) -> Tensor:
        """The standard deviation of each element of a value."""
        return self.variance.sqrt()

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Shape:
        return (*sample_shape, *self.batch_shape, *self.event_shape)

    def _check(self, valid: Tensor, values: Tensor, requirement: str) -> None:
        """Raise an error, which quotes one of `values`, unless all of `valid` is true."""
        if self._validate_args:
            message = f"{type(self).__name__} needs {requirement}, but got {{}}"
            require(array_of(valid), array_of(values), ValueError, message)

    def _checked_value(self, value: Any) -> Tensor:
        x = as_operand(value)
        if x.shape[x.ndim - len(self.event_shape) :] != self.event_shape:
            raise ShapeError(f"a value of shape {x.shape} does not end in {self.event_shape}")
        self._check(x == x, x, "numbers as values")
        return x

    def __repr__(self) -> str:
        values = {name: getattr(self, name) for name in self._repr_attributes}
        shown = [f"{name}: {x.item() if x.numel() == 1 else x.shape}" for name, x in values.items()]
        return f"{type(self).__name__}({', '.join(shown)})"


def broadcast_all(*values: Any) -> list[Tensor]:
    """The values as tensors of one shape. Python numbers get the first float tensor's dtype."""
    floats = [x.dtype for x in values if isinstance(x, Tensor) and x.is_floating_point()]
    dtype = floats[0] if floats else get_default_dtype()
    parts = [
        tensor(x, dtype=dtype) if isinstance(plain(x), int | float) else as_operand(x)
        for x in values
    ]
    return list(broadcast_tensors(*parts))


def probs_or_logits(probs: Any, logits: Any) -> Tensor:
    """Whichever of the two arguments was given, as a tensor of floats."""
    if (probs is None) == (logits is None):
        raise ValueError("give either probs or logits")
    (given,) = broadcast_all(logits if probs is None else probs)
    return given if given.is_floating_point() else given.float()


def clamp_probs(probs: Tensor) -> Tensor:
    """Move probabilities just away from 0 and 1, so that their logits are finite."""
    eps = float(np.finfo(probs.dtype).eps)
    return probs.clamp(eps, 1 - eps)
