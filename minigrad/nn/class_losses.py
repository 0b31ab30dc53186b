"""Losses for classification, in which each example belongs to one of several classes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..api import Operand, ShapeError, Tensor, adopt, apply, as_operand, where
from ..api.call_marks import marked
from ..api.fusible import LARGE, fusible
from ..api.operands import setting
from ..api.reducing import softmax_along
from ..api.rule_docs import with_rule
from ..core.dtypes import float16
from ..core.extension import array_of
from ..ops import backend, pointwise, reductions
from ..ops import losses as ops
from ..ops.places import positions
from ..ops.primitives import Array, all_in_range, require
from .losses import (
    _WeightedLoss,
    chosen_reduction,
    known_reduction,
    reduced,
    swap_advice,
    warn_if_swapped,
)


@marked
@with_rule(ops.nll)
def nll_loss(
    input: Operand,
    target: Operand,
    weight: Operand | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood: minus the log-probability of each example's label.

    `input` holds log-probabilities, as from `log_softmax`, of shape (batch, classes, ...). `target`
    holds integer labels, (batch, ...). See `cross_entropy` for the other arguments.

    >>> F.nll_loss(minigrad.tensor([[-0.1, -2.3]]), minigrad.tensor([1]))
    tensor(2.3000)
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    x = as_operand(input)
    log_p = x if x.is_floating_point() else x * 1.0
    labels = _labels("nll_loss", as_operand(target), log_p, ignore_index)
    return _label_loss(log_p, labels, weight, reduction, 0)


@marked
@with_rule(reductions.log_softmax, ops.nll)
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
    """The usual loss for classification: minus the log of the probability of the right class.

    For one example that is `-log(softmax(input)[label])`. The softmax is part of the loss, so pass
    the network's raw scores, which are called logits.

    Args:
        input: The logits, (batch, classes). Further dimensions may follow, as for each pixel.
        target: Integer labels from 0 to `classes - 1`, in the shape of `input` without its classes:
            usually (batch,). Or probabilities, in the shape of `input`.
        weight: A factor for each class. With labels, "mean" is then a weighted mean.
        ignore_index: Labels with this value add nothing to the loss, and are not counted.
        reduction: "mean", "sum", or "none" for one loss for each example. `size_average` and
            `reduce` are an older way to choose it.
        label_smoothing: The fraction of the uniform distribution that is mixed into the target.

    >>> logits = minigrad.tensor([[2.0, 0.0, 0.0], [0.0, 0.0, 0.0]])
    >>> labels = minigrad.tensor([0, 2])
    >>> F.cross_entropy(logits, labels, reduction="none")
    tensor([0.2395, 1.0986])
    >>> F.cross_entropy(logits, labels)
    tensor(0.6691)
    """
    reduction = chosen_reduction(size_average, reduce, reduction)
    x, y = as_operand(input), as_operand(target)
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing lies from 0 to 1, so not {label_smoothing}")
    axis = _class_axis(x)
    if array_of(y).shape != array_of(x).shape or not y.is_floating_point():
        labels = _labels("cross_entropy", y, x, ignore_index)
        if weight is None and not label_smoothing and _should_fuse(x):
            return _fused_cross_entropy(x, labels, reduction)
        return _label_loss(
            softmax_along(x, axis, log=True), labels, weight, reduction, label_smoothing
        )

    warn_if_swapped("cross_entropy", x, y)
    log_p = softmax_along(x, axis, log=True)
    if ignore_index >= 0:
        raise ValueError("ignore_index needs labels as the target, not probabilities")
    if label_smoothing:
        y = y * (1 - label_smoothing) + label_smoothing / x.shape[axis]
    if weight is not None:
        y = y * _class_weights(weight, log_p)
    return reduced(-(log_p * y).sum(axis), reduction)


def _class_axis(scores: Tensor) -> int:
    if not array_of(scores).ndim:
        raise ShapeError("a loss over classes needs scores of shape (batch, classes), not ()")
    return 0 if array_of(scores).ndim == 1 else 1


def _class_weights(weight: Operand, scores: Tensor) -> Tensor:
    """`weight`, checked and reshaped to broadcast along the class axis of `scores`."""
    weights, axis = as_operand(weight), _class_axis(scores)
    if weights.shape != (scores.shape[axis],):
        raise ShapeError(
            f"there are {scores.shape[axis]} classes, but class weights of shape {weights.shape}"
        )
    return weights.to(scores.dtype).reshape(-1, *[1] * (scores.ndim - axis - 1))


class _Labels(NamedTuple):
    """Checked labels. The arrays have an axis of size 1 where the scores have their classes."""

    values: Array  # If `ignore_index` is a real class, those labels are replaced with -1.
    counted: Array | None  # A mask of the labels that are not ignored, or None if none is.

    def count(self, dtype: Any) -> Any:
        return self.values.size if self.counted is None else np.sum(self.counted).astype(dtype)


def _labels(name: str, target: Tensor, scores: Tensor, ignore_index: int) -> _Labels:
    """Check that `target` holds a valid label for each example of `scores`."""
    labels, shape, axis = array_of(target), array_of(scores).shape, _class_axis(scores)
    if labels.shape != shape[:axis] + shape[axis + 1 :]:
        raise label_shape_error(name, scores, target)
    if labels.dtype.kind not in "iu":
        raise TypeError(f"{name} takes integer labels, not {labels.dtype}: use long()")
    ignore_index = setting(ignore_index)
    classes, labels = shape[axis], labels.reshape(shape[:axis] + (1,) + shape[axis + 1 :])
    ignores_a_class = 0 <= ignore_index < classes
    if not ignores_a_class and all_in_range(labels, classes):
        return _Labels(labels, None)
    message = (
        f"{name} got the label {{}}, but the scores have {classes} classes, so labels run from 0 "
        f"to {classes - 1}. Renumber the labels, or give the last layer more outputs."
    )
    labels = labels.astype(np.int64, copy=False)  # A narrower dtype may not hold `ignore_index`.
    is_valid = (labels >= 0) & (labels < classes) | (labels == ignore_index)
    require(is_valid, labels, IndexError, message)
    counted = labels != ignore_index
    return _Labels(np.where(counted, labels, -1) if ignores_a_class else labels, counted)


def label_shape_error(name: str, scores: Tensor, target: Tensor) -> ShapeError:
    """The error for labels whose shape does not go with the scores', with its likely cause."""
    shape, axis = scores.shape, _class_axis(scores)
    got = f"{name} got scores of shape {shape}"
    fits_if_swapped = target.ndim > 1 and shape in (
        (len(target), *target.shape[2:]),
        (len(target), 1, *target.shape[2:]),
    )
    if fits_if_swapped and target.is_floating_point() and target.shape[1] > 1:
        return ShapeError(f"{got} and labels of shape {target.shape}. {swap_advice(name)}")
    if target.shape == shape and scores.ndim == 1:
        return ShapeError(
            f"{got}, but needs a score for each class of each example, as (batch, classes). Pass "
            f"the network's output itself, not its argmax. For one score an example, use "
            f"binary_cross_entropy_with_logits."
        )
    return ShapeError(
        f"{got}, with the classes along dimension {axis}, so it needs labels of shape "
        f"{shape[:axis] + shape[axis + 1 :]}, not {target.shape}. "
        f"Reshape them, or turn one-hot integers into labels with argmax({axis})."
    )


def _label_loss(
    log_p: Tensor, labels: _Labels, weight: Operand | None, reduction: str, smoothing: float
) -> Tensor:
    """The negative log-likelihood of `labels`, with any class weights and label smoothing."""
    if log_p.dtype == float16:  # Sums and counts in float16 overflow at 65,504.
        return _label_loss(log_p.float(), labels, weight, reduction, smoothing).half()
    axis, shape = _class_axis(log_p), log_p.shape
    classes, mean = shape[axis], known_reduction(reduction) == "mean"
    count = labels.count(log_p.dtype) if mean else 1
    is_plain = weight is None and not smoothing and reduction != "none"
    if is_plain and labels.counted is None and array_of(log_p).size >= LARGE // 2 and classes > 8:
        return log_p.gather(axis, labels.values).sum() / -count  # Quicker than a large mask.
    is_label = labels.values == positions(classes, len(shape) - axis - 1)
    if is_plain:
        return apply(ops.nll, log_p, mask=is_label, count=count)

    weights = None if weight is None else _class_weights(weight, log_p)
    scores = log_p if weights is None else log_p * weights
    terms = apply(pointwise.where, scores, 0, mask=is_label)
    if smoothing:
        counted = labels.counted
        all_classes = scores if counted is None else apply(pointwise.where, scores, 0, mask=counted)
        terms = terms * (1 - smoothing) + all_classes * (smoothing / classes)
    if mean and weights is not None:
        count = apply(pointwise.where, weights, 0, mask=is_label).sum()
    return -terms.sum(axis) if reduction == "none" else terms.sum() / -count


def _should_fuse(logits: Tensor) -> bool:
    """Whether to run as one kernel. It takes the labels as floats, which are exact up to 2**24."""
    x = array_of(logits)
    fits = x.size >= LARGE and x.ndim == 2 and x.dtype.char in "fd" and x.shape[1] <= 2**24
    return fits and backend.current.is_available()


def _fused_cross_entropy(logits: Tensor, labels: _Labels, reduction: str) -> Tensor:
    classes = adopt(np.arange(logits.shape[1], dtype=logits.dtype))
    losses = _row_losses(logits, adopt(labels.values.astype(logits.dtype)), classes)
    if known_reduction(reduction) == "mean":
        return apply(pointwise.div, losses.sum(), labels.count(logits.dtype))
    return reduced(losses, reduction)


@fusible("cross_entropy", data=3)
def _row_losses(logits: Tensor, labels: Tensor, classes: Tensor) -> Tensor:
    is_label = labels == classes
    return -where(is_label, apply(reductions.log_softmax, logits, axis=1), 0).sum(1)


class NLLLoss(_WeightedLoss):
    """The negative log-likelihood: minus the log-probability of each example's label.

    Call it as `criterion(log_probabilities, labels)`, on the (batch, classes) output of a
    LogSoftmax and (batch,) integers. See `CrossEntropyLoss` for the arguments.
    """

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
    """The usual loss for classification: minus the log of the probability of the right class.

    Build it once, and call it as `criterion(logits, labels)`. The logits are the network's raw
    (batch, classes) scores: the softmax is part of the loss. The labels are (batch,) integers from
    0 to `classes - 1`, or probabilities in the shape of the logits.

    Args:
        weight: A factor for each class. With labels, "mean" is then a weighted mean.
        ignore_index: Labels with this value add nothing to the loss, and are not counted.
        reduction: "mean", "sum", or "none" for one loss for each example. `size_average` and
            `reduce` are an older way to choose it.
        label_smoothing: The fraction of the uniform distribution that is mixed into the target.

    >>> criterion = nn.CrossEntropyLoss()
    >>> criterion(minigrad.zeros(2, 10), minigrad.tensor([3, 7]))  # A blind guess costs log(10).
    tensor(2.3026)
    """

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
