"""Algebraic simplification: rewriting a program to do less work, before it is fused."""

import math
from collections import Counter
from dataclasses import replace
from itertools import count

from .convolutions import rewritten_convolution
from .factoring import Factorizer, reshaped
from .sizes import is_static
from .tracing import viewed
from .values import Program, Value

LONG_REDUCTION = 4096  # From here on, reduce in two rounds: threads share the first.
SHORT_SUM = 512  # The fewest terms in the first round of a product.


def simplified(program: Program) -> Program:
    """An equivalent program, with views folded into products, sums factored, and the like."""
    values = program.live()
    absorbable = _absorbable(program, values)
    new = replace(program, values=[], _known={})
    factorizer = Factorizer(new)
    rewritten: dict[Value, Value] = {}
    for old in values:
        args = [rewritten[arg] for arg in old.args]
        value = None
        if old.op == "input":
            new.values.append(value := old)
        elif old in absorbable and args[0].op == "product":
            value = _absorbed(new, args[0], old)
        if value is None and old.op == "view" and old.detail.kind == "reshape":
            value = reshaped(new, args[0], old.shape)
        value = value or rewritten_convolution(new, old, rewritten)
        if value is None and old.op == "product":
            value = _in_blocks(new, old, args)
        value = value or new.add_like(old, args)
        rewritten[old] = (factorizer.summed(value) if value.op == "sum" else None) or value
        factorizer.note(rewritten[old])
    new.outputs = [rewritten[x] for x in program.outputs]
    new.effects = [rewritten[x] for x in program.effects]
    new.writes = {target: rewritten[value] for target, value in program.writes.items()}
    return new


def _in_blocks(program: Program, product: Value, args: list[Value]) -> Value | None:
    """A product with a long sum as a sum of products that each fit in the cache, or else None."""
    of_a, of_b, of_out = product.detail
    summed = {s: size for s, size in zip(of_a, args[0].shape) if s not in of_out}
    sizes = [x.size for x in args]
    if not is_static(*sizes) or (terms := math.prod(summed.values())) < LONG_REDUCTION:
        return None
    letter, length = next(iter(summed.items()))
    most = min(terms // SHORT_SUM, max(sizes) // product.size, length)
    blocks = max((n for n in range(1, most + 1) if length % n == 0), default=1)
    if blocks == 1:
        return None

    def cut(x: Value, of_x: str) -> Value:
        axis = of_x.index(letter)
        shape = (*x.shape[:axis], blocks, length // blocks, *x.shape[axis + 1 :])
        return viewed(program, x, "reshape", shape)

    letters = of_a.replace(letter, "#" + letter), of_b.replace(letter, "#" + letter), "#" + of_out
    shape, dtype = product.shape, product.dtype
    each = program.add("product", map(cut, args, (of_a, of_b)), (blocks, *shape), dtype, letters)
    return program.add("sum", [each], shape, dtype, (0,))


def _absorbable(program: Program, values: list[Value]) -> set[Value]:
    """The views that are the only use of their operand, and that cost a pass through memory.

    A transpose keeps the arithmetic after it out of a product's loop, and a reshape that is
    returned has to be copied. Other views are best left, since they let the product have long rows.
    """
    uses = Counter([*program.outputs, *program.writes.values()])
    uses.update(arg for value in values for arg in value.args)
    streamed = {x for value in values if value.pointwise for x in value.streamed}
    returned = set(program.outputs)
    found = set()
    for value in reversed(values):
        if value.op == "view" and uses[value.args[0]] == 1:
            if value.detail.kind == "reshape" and value in returned:
                returned.add(value.args[0])
                found.add(value)
            elif value.detail.kind == "transpose" and value in streamed:
                found.add(value)
    return found


def _absorbed(program: Program, product: Value, view: Value) -> Value | None:
    """A product whose result is `view` of the given `product`, or None if there is none."""
    *operands, of_out = product.detail
    if view.detail.kind == "transpose":
        order = view.detail.how or range(len(of_out))[::-1]
        letters = *operands, "".join(of_out[axis] for axis in order)
        return program.add("product", product.args, view.shape, view.dtype, letters)

    # A reshape that only splits axes gives each letter several, and splits the operands alike.
    fresh = (s for s in map(chr, count(ord("a"))) if s not in "".join(operands))
    left = list(view.shape)
    parts: dict[str, dict[str, int]] = {letter: {} for letter in of_out}
    for letter, size in zip(of_out, product.shape):
        while left and (size != 1 or left[0] == 1):
            if size % left[0]:
                return None
            size //= left[0]
            parts[letter][next(fresh)] = left.pop(0)
    split = [
        {new: n for s, size in zip(of_x, x.shape) for new, n in parts.get(s, {s: size}).items()}
        for x, of_x in zip([*product.args, product], product.detail)
    ]
    args = [reshaped(program, x, tuple(axes.values())) for x, axes in zip(product.args, split)]
    return program.add("product", args, view.shape, view.dtype, tuple(map("".join, split)))
