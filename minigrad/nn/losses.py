"""Losses that compare a prediction with a target element by element.

Every loss has a `reduction`: "mean", "sum", or "none" to keep one loss for each element.
`size_average` and `reduce` are PyTorch's older way to choose it.
"""

from __future__ import annotations

import numpy as np

from ..api import Operand, ShapeError, Tensor, apply, as_operand, where
from ..api.functions import broadcast_tensors
from ..api.operands import setting
from ..api.rule_docs import with_rule
from ..api.user_frames import warn_user
from ..core.dtypes import float16
from ..core.extension import array_of, mode
from ..ops import losses as ops
from ..ops import pointwise, reductions
from ..ops.primitives import require
from .module import Module


def paired(name: str, input: Operand, target: Operand) -> tuple[Tensor, Tensor]:
    """A prediction and a target as Tensors of one shape. `name` is the loss's, for the error."""
    x, y = as_operand(input), as_operand(target)
    if array_of(x).shape != array_of(y).shape:
        # Broadcasting is safe if all rows have one target, or only leading sizes of 1 differ.
        same_for_all_rows = y.shape in ((), (1,), (1, *x.shape[1:]))
        if same_for_all_rows or (1,) * y.ndim + x.shape == (1,) * x.ndim + y.shape:
            return broadcast_tensors(x, y)  # type: ignore[return-value]
        raise ShapeError(
            f"{name} got a prediction of shape {x.shape} and a target of shape {y.shape}. They "
            f"must be equal, since broadcasting would compare the wrong pairs: reshape, squeeze "
            f"or expand one of them."
        )
    return x, y


def swap_advice(name: str) -> str:
    """What to tell a user who gave the loss `name` its target first."""
    return f"The arguments seem to be swapped: {name} takes the prediction first, then the target."


def warn_if_swapped(name: str, input: Tensor, target: Tensor) -> None:
    """Warn if the prediction looks like labels and the target like a network's output.

    The shapes are equal, so nothing else would tell, and the loss would be a wrong one.
    """
    # Under `compile` or `vmap`, the values are not at hand.
    if not target.requires_grad or input.requires_grad or mode.trace is not None:
        return
    values = array_of(input)
    if values.any() and np.isin(values, (0, 1)).all():
        warn_user(
            f"{name} got a prediction of only zeros and ones, and a target that has a gradient. "
            f"{swap_advice(name)}"
        )


def reduced(losses: Tensor, reduction: str) -> Tensor:
    """The mean of `losses`, their sum, or `losses` itself, as `reduction` says."""
    if known_reduction(reduction) == "none":
        return losses
    if array_of(losses).dtype.itemsize < 4:  # The methods widen these, to avoid overflow.
        return losses.mean() if reduction == "mean" else losses.sum()
    op = reductions.mean if reduction == "mean" else reductions.sum
    return apply(op, losses, axes=tuple(range(array_of(losses).ndim)), keepdims=False)


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """`reduction`, unless the older flags `size_average` and `reduce` choose another."""
    if size_average is None and reduce is None:
        return reduction
    if reduce is not None and not reduce:
        return "none"
    return "mean" if size_average is None or size_average else "sum"


def known_reduction(reduction: str) -> str:
    """`reduction` itself, once it is known to be valid."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction is 'mean', 'sum' or 'none', not {reduction!r}")
    return reduction


def _difference(name: str, input: Operand, target: Operand) -> Tensor:
    """`input - target`, as floats."""
    x, y = paired(name, input, target)
    return apply(pointwise.sub, x if array_of(x).dtype.kind == "f" else x.float(), y)


@with_rule(ops.squared_error)
def mse_loss(
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Operand | None = None,
) -> Tensor:
    """The mean squared error: the mean of `(input - target) ** 2`, for two tensors of one shape.

    `reduction` is "mean", "sum", or "none" to keep the losses apart. `size_average` and `reduce`
    are an older way to choose it. `weight` has a factor for each element, and makes the mean a
    weighted one.

    >>> F.mse_loss(minigrad.tensor([1.0, 5.0]), minigrad.tensor([1.0, 2.0]))
    tensor(4.5000)
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    x, y = paired("mse_loss", input, target)
    if weight is not None:
        squares, weights = paired("mse_loss's weight", mse_loss(x, y, reduction="none"), weight)
        if reduction == "mean":
            return (squares * weights).sum() / weights.sum()
        return reduced(squares * weights, reduction)
    if array_of(x).dtype == float16 == array_of(y).dtype:  # A sum in float16 would overflow.
        return mse_loss(x.float(), y, reduction=reduction).half()
    axes = () if known_reduction(reduction) == "none" else tuple(range(array_of(x).ndim))
    count = array_of(x).size if reduction == "mean" else 1
    return apply(ops.squared_error, x, y, axes=axes, count=count)


def l1_loss(
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The mean absolute error: the mean of `abs(input - target)`, for two tensors of one shape.

    `reduction` is "mean", "sum", or "none" to keep the losses apart. `size_average` and `reduce`
    are an older way to choose it.
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    return reduced(_difference("l1_loss", input, target).abs(), reduction)


@with_rule(ops.smooth_l1)
def smooth_l1_loss(
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """A loss that is quadratic for small errors, and linear for large ones.

    For `error = abs(input - target)`, it is `error**2 / (2 * beta)` below `beta`, and else
    `error - beta / 2`. `reduction` is "mean", "sum", or "none" to keep the losses apart.
    `size_average` and `reduce` are an older way to choose it.
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    if (beta := setting(beta)) < 0:
        raise ValueError(f"beta cannot be negative, but is {beta}")
    error = _difference("smooth_l1_loss", input, target)
    return reduced(error.abs() if beta == 0 else apply(ops.smooth_l1, error, beta=beta), reduction)


def huber_loss(
    input: Operand, target: Operand, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """Half the squared error for small errors, and a linear loss that forgives outliers beyond.

    For `error = abs(input - target)`, it is `error**2 / 2` below `delta`, and else
    `delta * (error - delta / 2)`. `reduction` is "mean", "sum", or "none" to keep the losses apart.
    """
    if delta <= 0:
        raise ValueError(f"delta must be above 0, but is {delta}")
    x, y = paired("huber_loss", input, target)
    scale: float = setting(delta)
    return smooth_l1_loss(x, y, reduction=reduction, beta=scale) * scale


def kl_div(
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """The Kullback-Leibler divergence, `target * (log(target) - input)`, of two distributions.

    `input` holds log-probabilities. `target`, of the same shape, holds probabilities or, with
    `log_target`, their logarithms.

    Use `reduction="batchmean"` for the mean divergence of an example, since "mean" also divides by
    the number of classes. It may be "sum" or "none" too. `size_average` and `reduce` are an older
    way to choose it.
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    x, y = paired("kl_div", input, target)
    warn_if_swapped("kl_div", x, y)
    losses = y.exp() * (y - x) if log_target else y * (where(y == 0, 1, y).log() - x)
    if reduction == "batchmean":
        return losses.sum() / (len(x) if x.ndim else 1)
    return reduced(losses, reduction)


@with_rule(ops.binary_cross_entropy)
def binary_cross_entropy(
    input: Operand,
    target: Operand,
    weight: Operand | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The loss for yes-or-no answers: `-(target * log(input) + (1 - target) * log(1 - input))`.

    `input` holds predicted probabilities, as from a sigmoid, and `target` values from 0 to 1 in the
    same shape. Each logarithm is at least -100. Given logits, `binary_cross_entropy_with_logits` is
    more precise.

    `weight` multiplies the losses, and is broadcast against them. `reduction` is "mean", "sum", or
    "none" to keep the losses apart. `size_average` and `reduce` are an older way to choose it.

    >>> F.binary_cross_entropy(minigrad.tensor([0.9]), minigrad.tensor([1.0]))
    tensor(0.1054)
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    p, y = paired("binary_cross_entropy", input, target)
    warn_if_swapped("binary_cross_entropy", p, y)
    advice = ". Apply sigmoid first, or use binary_cross_entropy_with_logits."
    for what, values, ending in ("prediction", array_of(p), advice), ("target", array_of(y), ""):
        message = f"binary_cross_entropy got the {what} {{}}, which is not from 0 to 1"
        require((values >= 0) & (values <= 1), values, ValueError, message + ending)
    return reduced(_weighted(apply(ops.binary_cross_entropy, p, y), weight), reduction)


def binary_cross_entropy_with_logits(
    input: Operand,
    target: Operand,
    weight: Operand | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Operand | None = None,
) -> Tensor:
    """The loss for yes-or-no answers, from raw scores: a sigmoid and `binary_cross_entropy` in one.

    `input` holds logits, and `target` values from 0 to 1 in the same shape. No large logit
    overflows. `pos_weight` multiplies the term of the positive class, and is broadcast against
    `target`. See `binary_cross_entropy` for the other arguments.

    >>> F.binary_cross_entropy_with_logits(minigrad.tensor([0.0]), minigrad.tensor([1.0]))
    tensor(0.6931)
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    x, y = paired("binary_cross_entropy_with_logits", input, target)
    warn_if_swapped("binary_cross_entropy_with_logits", x, y)
    y = y if y.is_floating_point() else y.to(x.dtype)
    positive_loss = apply(pointwise.softplus, -x)  # For a target of 1. For 0, it is x more.
    if pos_weight is not None:
        positive_loss = positive_loss * (_weighted(y, pos_weight) + (1 - y))
    return reduced(_weighted(positive_loss + (1 - y) * x, weight), reduction)


def _weighted(losses: Tensor, weight: Operand | None) -> Tensor:
    if weight is None:
        return losses
    weighted = losses * weight
    if weighted.shape != losses.shape:
        raise ShapeError(
            f"weights of shape {as_operand(weight).shape} do not broadcast to the target's shape "
            f"{losses.shape}"
        )
    return weighted


class _Loss(Module):
    def __init__(
        self, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
    ) -> None:
        self.reduction = chosen_reduction(size_average, reduce, reduction)


class MSELoss(_Loss):
    """The usual loss for regression: the mean of `(prediction - target) ** 2`.

    Build it once, and call it as `criterion(prediction, target)`, on two tensors of one shape.
    `reduction` is "mean", "sum", or "none" to keep the losses apart. `size_average` and `reduce`
    are an older way to choose it.

    >>> criterion = nn.MSELoss()
    >>> criterion(minigrad.tensor([1.0, 5.0]), minigrad.tensor([1.0, 2.0]))
    tensor(4.5000)
    """

    def forward(self, input: Operand, target: Operand) -> Tensor:
        return mse_loss(input, target, reduction=self.reduction)


class L1Loss(_Loss):
    """The mean absolute error: the mean of `abs(prediction - target)`.

    Call it as `criterion(prediction, target)`, on two tensors of one shape. `reduction` is "mean",
    "sum", or "none" to keep the losses apart. `size_average` and `reduce` are an older way to
    choose it.
    """

    def forward(self, input: Operand, target: Operand) -> Tensor:
        return l1_loss(input, target, reduction=self.reduction)


class SmoothL1Loss(_Loss):
    """A loss that is quadratic for errors below `beta`, and linear above.

    Call it as `criterion(prediction, target)`. See `F.smooth_l1_loss` for the formula and the
    arguments.
    """

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        beta: float = 1.0,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.beta = beta

    def forward(self, input: Operand, target: Operand) -> Tensor:
        return smooth_l1_loss(input, target, reduction=self.reduction, beta=self.beta)


class HuberLoss(_Loss):
    """A loss that is quadratic for errors below `delta`, and linear above.

    Call it as `criterion(prediction, target)`. See `F.huber_loss` for the formula and the
    arguments.
    """

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        self.reduction, self.delta = reduction, delta

    def forward(self, input: Operand, target: Operand) -> Tensor:
        return huber_loss(input, target, self.reduction, self.delta)


class KLDivLoss(_Loss):
    """The Kullback-Leibler divergence between a predicted distribution and a target one.

    Call it as `criterion(log_probabilities, target)`, and build it with `reduction="batchmean"` for
    the mean divergence of an example. See `F.kl_div` for the formula and the arguments.
    """

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        log_target: bool = False,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.log_target = log_target

    def forward(self, input: Operand, target: Operand) -> Tensor:
        return kl_div(input, target, reduction=self.reduction, log_target=self.log_target)


class _WeightedLoss(_Loss):
    weight: Tensor | None

    def __init__(
        self,
        weight: Operand | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.register_buffer("weight", weight)


class BCELoss(_WeightedLoss):
    """The loss for yes-or-no answers, from probabilities such as a Sigmoid gives.

    Call it as `criterion(probabilities, target)`, on two tensors of one shape with values from 0 to
    1. See `F.binary_cross_entropy` for the formula and the arguments.

    >>> nn.BCELoss()(minigrad.tensor([0.9]), minigrad.tensor([1.0]))
    tensor(0.1054)
    """

    def forward(self, input: Operand, target: Operand) -> Tensor:
        return binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(_WeightedLoss):
    """The loss for yes-or-no answers, from raw scores: a Sigmoid and BCELoss in one.

    Call it as `criterion(logits, target)`, on two tensors of one shape. It is more precise than the
    two in turn. `pos_weight` multiplies the term of the positive class, to make up for one that is
    rare. See `F.binary_cross_entropy` for the other arguments.

    >>> nn.BCEWithLogitsLoss()(minigrad.tensor([0.0]), minigrad.tensor([1.0]))
    tensor(0.6931)
    """

    pos_weight: Tensor | None

    def __init__(
        self,
        weight: Operand | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        pos_weight: Operand | None = None,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.register_buffer("pos_weight", pos_weight)

    def forward(self, input: Operand, target: Operand) -> Tensor:
        return binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )
