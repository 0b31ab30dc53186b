"""Losses, each as a function and as a module."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..api import Operand, ShapeError, Tensor, adopt, apply, as_operand, where
from ..api.call_marks import marked
from ..api.functions import broadcast_tensors
from ..api.operands import plain
from ..core.dtypes import float16
from ..heavy import LARGE, heavy, may_compile
from ..ops import losses as ops
from ..ops import pointwise, reductions
from ..ops.dialect import Array, plainly_below, require
from ..ops.places import positions
from .module import Module


def paired(name: str, input: Operand, target: Operand) -> tuple[Tensor, Tensor]:
    x, y = as_operand(input), as_operand(target)
    if x._array.shape != y._array.shape:
        # Neither one target for all rows nor leading sizes of 1 can pair the wrong things.
        shared = y.shape in ((), (1,), (1, *x.shape[1:]))
        if shared or (1,) * y.ndim + x.shape == (1,) * x.ndim + y.shape:
            return broadcast_tensors(x, y)  # type: ignore[return-value]
        raise ShapeError(
            f"{name} got a prediction of shape {x.shape} and a target of shape {y.shape}. They "
            f"must be equal, since broadcasting would compare the wrong pairs: reshape, squeeze "
            f"or expand one of them."
        )
    return x, y


def reduced(losses: Tensor, reduction: str) -> Tensor:
    if _known(reduction) == "none":
        return losses
    if losses._array.dtype.itemsize < 4:  # Narrow types overflow, and the methods widen them.
        return losses.mean() if reduction == "mean" else losses.sum()
    op = reductions.mean if reduction == "mean" else reductions.sum
    return apply(op, losses, axes=tuple(range(losses._array.ndim)), keepdims=False)


def _chosen(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """Older programs choose the reduction with two flags."""
    if size_average is None and reduce is None:
        return reduction
    if reduce is not None and not reduce:
        return "none"
    return "mean" if size_average is None or size_average else "sum"


def _known(reduction: str) -> str:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction is 'mean', 'sum' or 'none', not {reduction!r}")
    return reduction


def _error(name: str, input: Operand, target: Operand) -> Tensor:
    x, y = paired(name, input, target)
    return apply(pointwise.sub, x if x._array.dtype.kind == "f" else x.float(), y)


def mse_loss(
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Operand | None = None,
) -> Tensor:
    reduction = _chosen(size_average, reduce, reduction)
    x, y = paired("mse_loss", input, target)
    if weight is not None:
        squares, weights = paired("mse_loss's weight", mse_loss(x, y, reduction="none"), weight)
        if reduction == "mean":
            return (squares * weights).sum() / weights.sum()
        return reduced(squares * weights, reduction)
    if x._array.dtype == float16 == y._array.dtype:  # Whose sums overflow.
        return mse_loss(x.float(), y, reduction=reduction).half()
    axes = () if _known(reduction) == "none" else tuple(range(x._array.ndim))
    count = x._array.size if reduction == "mean" else 1
    return apply(ops.squared_error, x, y, axes=axes, count=count)


def l1_loss(
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    reduction = _chosen(size_average, reduce, reduction)
    return reduced(_error("l1_loss", input, target).abs(), reduction)


def smooth_l1_loss(
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """Quadratic for errors below `beta`, and linear above."""
    reduction = _chosen(size_average, reduce, reduction)
    if beta < 0:
        raise ValueError(f"beta cannot be negative, but is {beta}")
    error = _error("smooth_l1_loss", input, target)
    return reduced(error.abs() if beta == 0 else _smooth_l1(error, beta=plain(beta)), reduction)


@heavy("smooth_l1", "*")
def _smooth_l1(error: Tensor, *, beta: float) -> Tensor:
    return apply(ops.smooth_l1, error, beta=beta)


def huber_loss(
    input: Operand, target: Operand, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    if delta <= 0:
        raise ValueError(f"delta must be above 0, but is {delta}")
    x, y = paired("huber_loss", input, target)
    return smooth_l1_loss(x, y, reduction=reduction, beta=delta) * delta


def kl_div(
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """`input` holds log-probabilities. The divergence proper is reduction="batchmean"."""
    reduction = _chosen(size_average, reduce, reduction)
    x, y = paired("kl_div", input, target)
    losses = y.exp() * (y - x) if log_target else y * (where(y == 0, 1, y).log() - x)
    if reduction == "batchmean":
        return losses.sum() / (len(x) if x.ndim else 1)
    return reduced(losses, reduction)


def binary_cross_entropy(
    input: Operand,
    target: Operand,
    weight: Operand | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`input` holds probabilities. `binary_cross_entropy_with_logits` is more precise."""
    reduction = _chosen(size_average, reduce, reduction)
    p, y = paired("binary_cross_entropy", input, target)
    for what, values in ("prediction", p._array), ("target", y._array):
        message = f"binary_cross_entropy got the {what} {{}}, which is not from 0 to 1"
        advice = ". Apply sigmoid first, or use binary_cross_entropy_with_logits."
        holds = (values >= 0) & (values <= 1)
        require(holds, values, ValueError, message + advice * (what == "prediction"))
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
    reduction = _chosen(size_average, reduce, reduction)
    x, y = paired("binary_cross_entropy_with_logits", input, target)
    y = y if y.is_floating_point() else y.to(x.dtype)
    if_one = apply(pointwise.softplus, -x)  # The loss for a target of 1. For 0, it is x more.
    if pos_weight is not None:
        if_one = if_one * (_weighted(y, pos_weight) + (1 - y))
    return reduced(_weighted(if_one + (1 - y) * x, weight), reduction)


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


@marked
def nll_loss(
    input: Operand,
    target: Operand,
    weight: Operand | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`input` holds log-probabilities, (batch, classes, ...), and `target` labels, (batch, ...)."""
    reduction = _chosen(size_average, reduce, reduction)
    log_p = x if (x := as_operand(input)).is_floating_point() else x * 1.0
    labels = _labels("nll_loss", as_operand(target), log_p, ignore_index)
    return _label_loss(log_p, labels, weight, reduction, 0)


@marked
def cross_entropy(
    input: Operand,
    target: Operand,
    weight: Operand | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`input` holds logits, (batch, classes, ...). `target` holds labels or probabilities."""
    reduction = _chosen(size_average, reduce, reduction)
    x, y = as_operand(input), as_operand(target)
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing lies from 0 to 1, so not {label_smoothing}")
    axis = _class_axis(x)
    if y._array.shape != x._array.shape or not y.is_floating_point():
        labels = _labels("cross_entropy", y, x, ignore_index)
        if weight is None and not label_smoothing and _suits_machine_code(x):
            return _cross_entropy_by_rows(x, labels, reduction)
        return _label_loss(x._softmax(axis, log=True), labels, weight, reduction, label_smoothing)

    log_p = x._softmax(axis, log=True)
    if ignore_index >= 0:
        raise ValueError("ignore_index needs labels as the target, not probabilities")
    if label_smoothing:
        y = y * (1 - label_smoothing) + label_smoothing / x.shape[axis]
    if weight is not None:
        y = y * _class_weights(weight, log_p)
    return reduced(-(log_p * y).sum(axis), reduction)


def _class_axis(scores: Tensor) -> int:
    if not scores._array.ndim:
        raise ShapeError("a loss over classes needs scores of shape (batch, classes), not ()")
    return 0 if scores._array.ndim == 1 else 1


def _class_weights(weight: Operand, scores: Tensor) -> Tensor:
    weights, axis = as_operand(weight), _class_axis(scores)
    if weights.shape != (scores.shape[axis],):
        raise ShapeError(
            f"there are {scores.shape[axis]} classes, but class weights of shape {weights.shape}"
        )
    return weights.to(scores.dtype).reshape(-1, *[1] * (scores.ndim - axis - 1))


class _Labels(NamedTuple):
    """The arrays have an axis of size 1 where the scores have their classes."""

    values: Array  # -1 for any that is ignored, if that could be taken for a class.
    counted: Array | None  # None if all are.

    def count(self, dtype: Any) -> Any:
        return self.values.size if self.counted is None else np.sum(self.counted).astype(dtype)


def _labels(name: str, target: Tensor, scores: Tensor, ignore_index: int) -> _Labels:
    labels, shape, axis = target._array, scores._array.shape, _class_axis(scores)
    if labels.shape != shape[:axis] + shape[axis + 1 :]:
        raise ShapeError(
            f"{name} got scores of shape {shape}, with the classes along dimension {axis}, so it "
            f"needs labels of shape {shape[:axis] + shape[axis + 1 :]}, not {labels.shape}. "
            f"Reshape them, or turn one-hot integers into labels with argmax({axis})."
        )
    if labels.dtype.kind not in "iu":
        raise TypeError(f"{name} takes integer labels, not {labels.dtype}: use long()")
    classes, labels = shape[axis], labels.reshape(shape[:axis] + (1,) + shape[axis + 1 :])
    hides_a_class = 0 <= ignore_index < classes
    if not hides_a_class and plainly_below(labels, classes):
        return _Labels(labels, None)
    message = (
        f"{name} got the label {{}}, but the scores have {classes} classes, so labels run from 0 "
        f"to {classes - 1}. Renumber the labels, or give the last layer more outputs."
    )
    holds = (labels >= 0) & (labels < classes) | (labels == ignore_index)
    require(holds, labels, IndexError, message)
    counted = labels != ignore_index
    return _Labels(np.where(counted, labels, np.int64(-1)) if hides_a_class else labels, counted)


def _label_loss(
    log_p: Tensor, labels: _Labels, weight: Operand | None, reduction: str, smoothing: float
) -> Tensor:
    if log_p.dtype == float16:  # Whose sums and counts overflow at 65,504.
        return _label_loss(log_p.float(), labels, weight, reduction, smoothing).half()
    axis, shape = _class_axis(log_p), log_p.shape
    classes, mean = shape[axis], _known(reduction) == "mean"
    count = labels.count(log_p.dtype) if mean else 1
    bare = weight is None and not smoothing and reduction != "none"
    if bare and labels.counted is None and log_p._array.size >= LARGE // 2 and classes > 8:
        return log_p.gather(axis, labels.values).sum() / -count  # A mask would cost every class.
    is_label = labels.values == positions(classes, len(shape) - axis - 1)
    if bare:
        return apply(ops.nll, log_p, mask=is_label, count=count)

    weights = None if weight is None else _class_weights(weight, log_p)
    scores = log_p if weights is None else log_p * weights
    terms = apply(pointwise.where, scores, 0, mask=is_label)
    if smoothing:
        counted = labels.counted
        everywhere = scores if counted is None else apply(pointwise.where, scores, 0, mask=counted)
        terms = terms * (1 - smoothing) + everywhere * (smoothing / classes)
    if mean and weights is not None:
        count = apply(pointwise.where, weights, 0, mask=is_label).sum()
    return -terms.sum(axis) if reduction == "none" else terms.sum() / -count


def _suits_machine_code(logits: Tensor) -> bool:
    """The labels go in as floats, which must tell all the classes apart."""
    x = logits._array
    fits = x.size >= LARGE and x.ndim == 2 and x.dtype.char in "fd" and x.shape[1] <= 2**24
    return fits and may_compile()


def _cross_entropy_by_rows(logits: Tensor, labels: _Labels, reduction: str) -> Tensor:
    losses = _row_losses(logits, adopt(labels.values.astype(logits.dtype)))
    if _known(reduction) == "mean":
        return apply(pointwise.div, losses.sum(), labels.count(logits.dtype))
    return reduced(losses, reduction)


# With as many classes as rows, as in a contrastive loss, the classes change with the batch size.
@heavy("cross_entropy", lambda x, _: "*C,*l" if len(x) == x.shape[1] else "*c,*l", fill=-np.inf)
def _row_losses(logits: Tensor, labels: Tensor) -> Tensor:
    is_label = labels == np.arange(logits.shape[1], dtype=logits.dtype)
    return -where(is_label, apply(reductions.log_softmax, logits, axis=1), 0).sum(1)


class _Loss(Module):
    def __init__(
        self, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
    ) -> None:
        self.reduction = _chosen(size_average, reduce, reduction)


class MSELoss(_Loss):
    def forward(self, input: Operand, target: Operand) -> Tensor:
        return mse_loss(input, target, reduction=self.reduction)


class L1Loss(_Loss):
    def forward(self, input: Operand, target: Operand) -> Tensor:
        return l1_loss(input, target, reduction=self.reduction)


class SmoothL1Loss(_Loss):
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
    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        self.reduction, self.delta = reduction, delta

    def forward(self, input: Operand, target: Operand) -> Tensor:
        return huber_loss(input, target, self.reduction, self.delta)


class KLDivLoss(_Loss):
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
    def forward(self, input: Operand, target: Operand) -> Tensor:
        return binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(_WeightedLoss):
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


class NLLLoss(_WeightedLoss):
    def __init__(
        self,
        weight: Operand | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index = ignore_index

    def forward(self, input: Operand, target: Operand) -> Tensor:
        return nll_loss(
            input, target, self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )


class CrossEntropyLoss(_WeightedLoss):
    def __init__(
        self,
        weight: Operand | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing

    def forward(self, input: Operand, target: Operand) -> Tensor:
        return cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )
