"""Copying part of a matrix into scratch memory, laid out the way that a product reads it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest

from .kernel import KernelCode
from .llvm import Index, Pointer, Reg


def packed_vectors(
    code: KernelCode,
    source: Pointer,
    rows: int,
    row_stride: int,
    count: int,
    stride: int,
    lanes: int,
) -> Iterator[tuple[Index, int, Reg]]:
    """Read `rows` rows of `count` elements, `stride` apart, as vectors filled up with zeros.

    Yields each vector with its row and its first column.
    """
    pieces = [(start, min(lanes, count - start)) for start in range(0, count, lanes)]
    turned = rows // 4 * 4 if row_stride == 1 and stride != 1 else 0
    for row in code.loop(0, turned, 4):
        for start, length in pieces:
            for i, vector in enumerate(turn(source + row + start * stride, stride, length, lanes)):
                yield row + i, start, vector
    for row in code.loop(turned, rows):
        for start, length in pieces:
            yield (
                row,
                start,
                (source + row * row_stride + start * stride).load(length, lanes, stride),
            )


def turn(source: Pointer, stride: int, count: int, lanes: int) -> list[Reg]:
    """Read four neighbours at each of `count` places, and transpose them into four vectors."""
    return turned([source + i * stride for i in range(count)], lanes)


def turned(places: list[Pointer], lanes: int) -> list[Reg]:
    zeros = places[0].code.number(0, places[0].dtype, 4)
    fours = [place.load(4) for place in places] + [zeros] * (lanes - len(places))
    # Processors shuffle cheaply within groups of four lanes, so each group is turned by itself.
    a, b, c, d = (end_to_end(fours[i::4]) for i in range(4))

    def mix(x: Reg, y: Reg, *picks: int) -> Reg:
        offsets = [pick if pick < 4 else lanes + pick - 4 for pick in picks]
        return x.shuffle([group + i for group in range(0, lanes, 4) for i in offsets], y)

    low = mix(a, b, 0, 4, 1, 5), mix(c, d, 0, 4, 1, 5)
    high = mix(a, b, 2, 6, 3, 7), mix(c, d, 2, 6, 3, 7)
    return [mix(*half, *picks) for half in (low, high) for picks in ((0, 1, 4, 5), (2, 3, 6, 7))]


def end_to_end(vectors: list[Reg]) -> Reg:
    """One long vector, filled up with zeros to a power of two."""
    while len(vectors) > 1:
        vectors = [
            x.shuffle(range(2 * x.lanes), y) for x, y in zip_longest(vectors[::2], vectors[1::2])
        ]
    return vectors[0]
