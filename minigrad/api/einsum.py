"""einsum, as a chain of products of two tensors at a time."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

import numpy as np

from ..ops import products as ops
from ..ops.op import ShapeError
from ..ops.primitives import Shape
from .matrices import contract
from .public import Tensor, as_operand
from .rule_docs import with_rule

_TERM = r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"


@with_rule(ops.contract)
def einsum(equation: str, *operands: Any) -> Tensor:
    """A sum of products in Einstein's notation, such as `einsum("ij,jk->ik", a, b)`.

    `equation` has a letter for each dimension of each of the `operands`, and after `->` those of
    the result. `...` stands for any others. The operands are multiplied from left to right, and a
    letter is summed over as soon as nothing later needs it.

    >>> queries, keys = minigrad.zeros(8, 5, 16), minigrad.zeros(8, 7, 16)
    >>> minigrad.einsum("bqd,bkd->bqk", queries, keys).shape
    (8, 5, 7)
    """
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    tensors = [as_operand(x) for x in operands]
    shapes = tuple([x.shape for x in tensors])
    terms, of_out = _parse(equation.replace(" ", ""), shapes)
    sizes: dict[str, int] = {}
    for letter, size in [pair for x, term in zip(tensors, terms) for pair in zip(term, x.shape)]:
        if sizes.get(letter, 1) == 1:
            sizes[letter] = size
        elif size not in (1, sizes[letter]):
            raise ShapeError(f"in {equation!r}, shapes {[*shapes]} give one letter two sizes")

    for place, (x, term) in enumerate(zip(tensors, terms)):
        later = "".join(terms[place + 1 :]) + of_out
        x, term = _diagonals(x._expanded(tuple([sizes[letter] for letter in term])), term)
        if place == 0:
            result, of_result = _summed(x, term, later)
        else:
            x, term = _summed(x, term, of_result + later)
            kept = "".join(dict.fromkeys(s for s in of_result + term if s in later))
            result, of_result = contract(result, of_result, x, term, kept), kept
    if of_result != of_out:
        result = result.permute([of_result.index(letter) for letter in of_out])
    return result.contiguous() if len(tensors) > 1 and result._view is None else result.clone()


@lru_cache(maxsize=256)
def _parse(equation: str, shapes: tuple[Shape, ...]) -> tuple[list[str], str]:
    """The letters of each operand and of the result. Digits name the dimensions of a `...`."""
    left, arrow, of_out = equation.partition("->")
    terms = left.split(",")
    if len(terms) != len(shapes) or not all(re.fullmatch(_TERM, t) for t in [*terms, of_out]):
        raise ValueError(f"{equation!r} is not an equation for {len(shapes)} tensors")
    if not arrow:
        of_out = "..." + "".join(sorted(s for s in left if s.isalpha() and left.count(s) == 1))
    counts = [len(shape) - len(t) + 3 if "..." in t else 0 for shape, t in zip(shapes, terms)]
    digits = ["".join(map(str, reversed(range(count)))) for count in [*counts, max(counts)]]
    *terms, of_out = [t.replace("...", dots) for t, dots in zip([*terms, of_out], digits)]
    if [len(term) for term in terms] != [len(shape) for shape in shapes]:
        raise ShapeError(f"{equation!r} needs a letter for each dimension of shapes {[*shapes]}")
    if len(set(of_out)) < len(of_out) or not set(of_out) <= set("".join(terms)):
        raise ValueError(f"in {equation!r}, the result may only use the operands' letters, once")
    return terms, of_out


def _diagonals(x: Tensor, term: str) -> tuple[Tensor, str]:
    """Take the diagonal wherever a letter repeats in a term, and return the shorter term too."""
    letters = "".join(dict.fromkeys(term))
    if letters == term:
        return x, term
    places = np.indices([x.shape[term.index(letter)] for letter in letters], sparse=True)
    return x[tuple(places[letters.index(letter)] for letter in term)], letters


def _summed(x: Tensor, term: str, needed: str) -> tuple[Tensor, str]:
    """Sum over the letters of a term that are not `needed`, and return the shorter term too."""
    axes = [axis for axis, letter in enumerate(term) if letter not in needed]
    return x.sum(axes) if axes else x, "".join(letter for letter in term if letter in needed)
