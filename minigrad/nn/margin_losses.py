"""Losses that ask for a margin between right and wrong, as in metric learning.

Each has a `reduction`, which is "mean", "sum", or "none" to keep one loss for each example.
"""

from __future__ import annotations

import math

from ..api import Operand, Tensor, as_operand
from .class_losses import label_shape_error
from .distances import cosine_similarity, pairwise_distance
from .losses import _Loss, paired, reduced


def margin_ranking_loss(
    input1: Operand, input2: Operand, target: Operand, margin: float = 0, *, reduction: str = "mean"
) -> Tensor:
    """A loss for ranking pairs: `max(0, margin - target * (input1 - input2))`.

    `target` is 1 where `input1` should be the larger, and -1 where `input2` should. `reduction` is
    "mean", "sum", or "none" to keep the losses apart.
    """
    first, second = paired("margin_ranking_loss", input1, input2)
    return reduced((margin - (first - second) * target).clamp(min=0), reduction)


def hinge_embedding_loss(
    input: Operand, target: Operand, margin: float = 1.0, *, reduction: str = "mean"
) -> Tensor:
    """`input` where `target` is 1, and `max(0, margin - input)` where it is -1.

    `input` holds the distances within pairs, and `target` is 1 for a pair that belongs together.

    `reduction` is "mean", "sum", or "none" to keep the losses apart.
    """
    x, y = paired("hinge_embedding_loss", input, target)
    losses = x.where(y != -1, 0) + (margin - x).clamp(min=0).where(y != 1, 0)
    return reduced(losses, reduction)


def cosine_embedding_loss(
    input1: Operand, input2: Operand, target: Operand, margin: float = 0, *, reduction: str = "mean"
) -> Tensor:
    """`1 - cosine` where `target` is 1, and `max(0, cosine - margin)` where it is -1.

    The cosine is between matching rows of `input1` and `input2`, which are (batch, features).
    `reduction` is "mean", "sum", or "none" to keep the losses apart.
    """
    cosine, y = cosine_similarity(input1, input2, -1), as_operand(target)
    losses = (1 - cosine).where(y == 1, 0) + (cosine - margin).clamp(min=0).where(y == -1, 0)
    return reduced(losses, reduction)


def triplet_margin_loss(
    anchor: Operand,
    positive: Operand,
    negative: Operand,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    *,
    reduction: str = "mean",
) -> Tensor:
    """`max(0, margin + d(anchor, positive) - d(anchor, negative))`, for the `p`-norm distance `d`.

    The inputs are (batch, features). With `swap`, `d(positive, negative)` replaces `d(anchor,
    negative)` where it is smaller.

    `eps` is added to each difference before its norm is taken. `reduction` is "mean", "sum", or
    "none" to keep the losses apart.
    """
    near, far = (pairwise_distance(anchor, other, p, eps) for other in (positive, negative))
    if swap:
        far = far.minimum(pairwise_distance(positive, negative, p, eps))
    return reduced((margin + near - far).clamp(min=0), reduction)


def multi_margin_loss(
    input: Operand, target: Operand, p: int = 1, margin: float = 1.0, *, reduction: str = "mean"
) -> Tensor:
    """The multi-class hinge loss, of (batch, classes) scores and the integer labels `target`.

    Each wrong class costs `max(0, margin + its score - the right class's score) ** p`. An example's
    loss is the sum of these, divided by the number of classes. `reduction` is "mean", "sum", or
    "none" to keep the losses apart.
    """
    scores, labels = as_operand(input), as_operand(target)
    if labels.numel() != math.prod(scores.shape[:-1]):
        raise label_shape_error("multi_margin_loss", scores, labels)
    labels = labels.reshape(*scores.shape[:-1], 1)
    excess = (margin + scores - scores.gather(-1, labels)).clamp(min=0)
    costs = excess if p == 1 else excess**p
    return reduced(costs.scatter(-1, labels, 0).mean(-1), reduction)


class _MarginLoss(_Loss):
    def __init__(
        self,
        margin: float = 0.0,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.margin = margin


class MarginRankingLoss(_MarginLoss):
    """Asks one input to exceed the other by `margin`. See `F.margin_ranking_loss`.

    Call it as `criterion(input1, input2, target)`. `reduction` is "mean", "sum", or "none" to keep
    the losses apart. `size_average` and `reduce` are an older way to choose it.
    """

    def forward(self, input1: Operand, input2: Operand, target: Operand) -> Tensor:
        return margin_ranking_loss(input1, input2, target, self.margin, reduction=self.reduction)


class CosineEmbeddingLoss(_MarginLoss):
    """Asks pairs of vectors to point the same way, or apart. See `F.cosine_embedding_loss`.

    Call it as `criterion(input1, input2, target)`. `reduction` is "mean", "sum", or "none" to keep
    the losses apart. `size_average` and `reduce` are an older way to choose it.
    """

    def forward(self, input1: Operand, input2: Operand, target: Operand) -> Tensor:
        return cosine_embedding_loss(input1, input2, target, self.margin, reduction=self.reduction)


class HingeEmbeddingLoss(_MarginLoss):
    """Asks distances to be zero, or at least `margin`. See `F.hinge_embedding_loss`.

    Call it as `criterion(distances, target)`.
    """

    def __init__(self, margin: float = 1.0, *, reduction: str = "mean") -> None:
        super().__init__(margin, reduction=reduction)

    def forward(self, input: Operand, target: Operand) -> Tensor:
        return hinge_embedding_loss(input, target, self.margin, reduction=self.reduction)


class MultiMarginLoss(_MarginLoss):
    """The multi-class hinge loss of a support vector machine. See `F.multi_margin_loss`.

    Call it as `criterion(scores, labels)`.
    """

    def __init__(self, p: int = 1, margin: float = 1.0, *, reduction: str = "mean") -> None:
        super().__init__(margin, reduction=reduction)
        self.p = p

    def forward(self, input: Operand, target: Operand) -> Tensor:
        return multi_margin_loss(input, target, self.p, self.margin, reduction=self.reduction)


class TripletMarginLoss(_MarginLoss):
    """Asks an anchor to be nearer a positive than a negative. See `F.triplet_margin_loss`.

    Call it as `criterion(anchor, positive, negative)`.
    """

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        *,
        reduction: str = "mean",
    ) -> None:
        super().__init__(margin, reduction=reduction)
        self.p, self.eps, self.swap = p, eps, swap

    def forward(self, anchor: Operand, positive: Operand, negative: Operand) -> Tensor:
        settings = self.margin, self.p, self.eps, self.swap
        return triplet_margin_loss(anchor, positive, negative, *settings, reduction=self.reduction)
