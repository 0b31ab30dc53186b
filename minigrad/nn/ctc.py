"""Connectionist temporal classification: a loss for labels that are not aligned with the frames.

A network gives each frame a distribution over the classes and a blank. A path through the frames
spells a target once its repeats are merged and its blanks dropped. The loss is minus the logarithm
of the total probability of those paths, which the forward algorithm sums frame by frame.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..api import Operand, ShapeError, Tensor, as_operand, cat, stack, where
from ..api.creation import arange, as_tensor, full
from ..core.dtypes import float64
from ..core.extension import array_of
from ..loops import Tensors, scan_rows
from ..ops.primitives import require
from .convolution import padded
from .losses import known_reduction
from .module import Module

Lengths = Operand | Sequence[int]

# Stands for the logarithm of 0. Minus infinity would make the gradient of `logsumexp` NaN.
IMPOSSIBLE = -1e30


def ctc_loss(
    log_probs: Operand,
    targets: Operand,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """The loss for reading a sequence of labels that are not aligned with the input's frames.

    It is minus the log of the total probability of all the paths through the frames that spell the
    target, once repeats are merged and blanks dropped.

    Args:
        log_probs: The output of a `log_softmax`, (frames, batch, classes) or (frames, classes).
        targets: A padded row of labels for each sequence, or all their labels joined in one row.
        input_lengths: How many frames each sequence has.
        target_lengths: How many labels each target has.
        blank: The class that stands for no label. No target may hold it.
        reduction: "sum", "none", or "mean", which first divides each loss by its target's length.
        zero_infinity: Give 0, and not infinity, for a target that needs more frames than there are.
            Such a target has no gradient either way.

    >>> log_probs = minigrad.zeros(2, 1, 2).log_softmax(2)  # Three of the four paths spell [1].
    >>> F.ctc_loss(log_probs, minigrad.tensor([[1]]), [2], [1]).neg().exp()
    tensor(0.7500)
    """
    known_reduction(reduction)
    log_p, labels = as_operand(log_probs), as_operand(targets)
    if log_p.ndim not in (2, 3) or not len(log_p):
        raise ShapeError(f"ctc_loss needs shape (frames, batch, classes), not {log_p.shape}")
    if not log_p.is_floating_point():
        raise TypeError(f"ctc_loss takes log-probabilities, not {log_p.dtype}")
    batched = log_p.ndim == 3
    log_p = log_p if batched else log_p.unsqueeze(1)
    frames, batch, classes = log_p.shape
    if not 0 <= blank < classes:
        raise ValueError(f"blank must be a class from 0 to {classes - 1}, not {blank}")
    frame_counts = _lengths("input_lengths", input_lengths, batch, frames)
    if labels.ndim not in (1, 2) or (labels.ndim == 2 and len(labels) != batch):
        raise ShapeError(f"targets must have 1 or {batch} rows, not shape {labels.shape}")
    label_counts = _lengths("target_lengths", target_lengths, batch, labels.shape[-1])
    if labels.ndim == 1:
        labels = _as_rows(labels, label_counts) if batched else labels.unsqueeze(0)
    labels = _padded_with_blanks(labels.long(), label_counts, blank, classes)

    wide = log_p if log_p.dtype == float64 else log_p.float()
    losses = -_log_likelihoods(wide, labels, frame_counts, label_counts, blank)
    losses = where(losses > -IMPOSSIBLE / 2, 0.0 if zero_infinity else math.inf, losses)
    if reduction == "mean":
        losses = (losses / label_counts.clamp(min=1)).mean()
    elif reduction == "sum" or not batched:
        losses = losses.sum()
    return losses.to(log_p.dtype)


def _log_likelihoods(
    log_p: Tensor, labels: Tensor, frame_counts: Tensor, label_counts: Tensor, blank: int
) -> Tensor:
    """The forward algorithm. Its states are the labels, with a blank before and after each."""
    frames, batch, _ = log_p.shape
    blanks = full((batch, 1), blank)
    pairs = stack([blanks.expand_as(labels), labels], 2)
    states = cat([pairs.flatten(1), blanks], 1)
    count = states.shape[1]
    emissions = log_p.gather(2, states.expand(frames, batch, count)).clamp(min=IMPOSSIBLE)
    # A path may skip the blank between two labels, unless they are equal and would then merge.
    may_skip = states != cat([blanks, blanks, states], 1)[:, :count]
    used = arange(frames).reshape(-1, 1, 1) < frame_counts.unsqueeze(1)
    flags = [flag.expand_as(emissions).to(log_p.dtype) for flag in (may_skip, used)]
    places = arange(count).expand(batch, count)
    impossible = full((1,), IMPOSSIBLE, dtype=log_p.dtype)
    start = where(places == 0, 0.0, impossible)
    (alpha,) = scan_rows(_Advance(), [start], [emissions, *flags], [], reverse=False).carry
    # A path ends in the last label or in the blank after it.
    last = 2 * label_counts.unsqueeze(1)
    return where((places == last) | (places == last - 1), alpha, IMPOSSIBLE).logsumexp(1)


@dataclass(frozen=True)
class _Advance:
    """One frame of the forward algorithm, as the body of `scan_rows`.

    Its carry, alpha, is the log-probability of all the paths so far that end in each state.
    """

    def prepare(self, xs: Tensors, weights: Tensors) -> Tensors:
        return xs

    def step(self, carry: Tensors, x: Tensors, weights: Tensors) -> tuple[Tensors, Tensors]:
        (alpha,), (emission, may_skip, is_used) = carry, x
        shifted = padded(alpha, [(2, 0)], value=IMPOSSIBLE)
        step, skip = shifted[:, 1:-1], where(may_skip > 0, shifted[:, :-2], IMPOSSIBLE)
        arrived = (_log_sum(alpha, step, skip) + emission).clamp(min=IMPOSSIBLE)
        return [where(is_used > 0, arrived, alpha)], []


def _log_sum(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    largest = a.maximum(b).maximum(c).detach()
    return largest + ((a - largest).exp() + (b - largest).exp() + (c - largest).exp()).log()


def _lengths(name: str, given: Lengths, batch: int, most: int) -> Tensor:
    lengths = as_tensor(given).reshape(-1)
    if lengths.is_floating_point():
        raise TypeError(f"{name} must be integers, not {lengths.dtype}")
    if len(lengths) != batch:
        raise ShapeError(f"{name} needs {batch} lengths, one for each sequence, not {len(lengths)}")
    _require((lengths >= 0) & (lengths <= most), lengths, f"{name} run from 0 to {most}, not {{}}")
    return lengths.long()


def _as_rows(joined: Tensor, counts: Tensor) -> Tensor:
    """The labels of each sequence in a row of their own. What follows them there is arbitrary."""
    total = counts.sum()
    _require(total == len(joined), total, f"target_lengths add up to {{}}, not to {len(joined)}")
    starts = counts.cumsum(0) - counts
    places = starts.unsqueeze(1) + arange(int(counts.max()))
    return joined[places.clamp(max=len(joined) - 1)]


def _padded_with_blanks(labels: Tensor, counts: Tensor, blank: int, classes: int) -> Tensor:
    is_padding = arange(labels.shape[1]) >= counts.unsqueeze(1)
    is_label = (labels >= 0) & (labels < classes) & (labels != blank)
    message = f"a target must be a class below {classes} other than the blank, {blank}, not {{}}"
    _require(is_padding | is_label, labels, message)
    # The loop is compiled for each number of states, so the rows come in a few widths only.
    width = 1 << max(labels.shape[1] - 1, 3).bit_length()
    blanks = full((len(labels), width - labels.shape[1]), blank)
    return cat([where(is_padding, blank, labels), blanks], 1)


def _require(holds: Tensor, values: Tensor, message: str) -> None:
    """A check of values that compiled code also makes, each time it runs."""
    require(array_of(holds), array_of(values), ValueError, message)


class CTCLoss(Module):
    """The loss for reading sequences, such as lines of writing or speech, without an alignment.

    Call it as `criterion(log_probs, targets, input_lengths, target_lengths)`. See `F.ctc_loss` for
    the shapes and the arguments.
    """

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__()
        self.blank, self.reduction, self.zero_infinity = blank, reduction, zero_infinity

    def forward(
        self, log_probs: Operand, targets: Operand, input_lengths: Lengths, target_lengths: Lengths
    ) -> Tensor:
        options = self.blank, self.reduction, self.zero_infinity
        return ctc_loss(log_probs, targets, input_lengths, target_lengths, *options)
