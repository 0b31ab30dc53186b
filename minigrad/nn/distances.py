"""Distances and similarities between vectors."""

from __future__ import annotations

from ..api import Operand, Tensor, as_operand
from .module import Module
from .normalization import normalize


def cosine_similarity(x1: Operand, x2: Operand, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between the vectors along `dim` of `x1` and `x2`.

    The inputs are broadcast, and the result lacks `dim`. A norm below `eps` counts as `eps`.
    """
    a, b = as_operand(x1), as_operand(x2)
    # Broadcast before normalising, since broadcasting along `dim` changes a vector's norm.
    a, b = a + b.new_zeros(b.shape), b + a.new_zeros(a.shape)
    return (normalize(a, 2, dim, eps) * normalize(b, 2, dim, eps)).sum(dim)


def pairwise_distance(
    x1: Operand, x2: Operand, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The `p`-norm of `x1 - x2 + eps` along the last dimension: one distance per pair of rows.

    With `keepdim`, the result keeps that dimension, with size 1.
    """
    return (as_operand(x1) - x2 + eps).norm(p, -1, keepdim)


class CosineSimilarity(Module):
    """The cosine of the angle between two inputs along `dim`. See `F.cosine_similarity`."""

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        self.dim, self.eps = dim, eps

    def forward(self, x1: Operand, x2: Operand) -> Tensor:
        return cosine_similarity(x1, x2, self.dim, self.eps)


class PairwiseDistance(Module):
    """The `p`-norm distance between matching rows of two inputs. See `F.pairwise_distance`."""

    def __init__(self, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> None:
        self.norm, self.eps, self.keepdim = p, eps, keepdim

    def forward(self, x1: Operand, x2: Operand) -> Tensor:
        return pairwise_distance(x1, x2, self.norm, self.eps, self.keepdim)
