"""Winograd's convolution F(2x2, 3x3), which takes 16 multiplications where the plain one takes 36.

The input is cut into tiles `d` of 4x4, which overlap. With a kernel `k`, each gives 2x2 results:

    A' [(B' d B) * (G k G')] A

The transforms by A and B only add and subtract. Summed over the input's channels, the elementwise
product in the middle becomes 16 matrix products. See Lavin and Gray, "Fast Algorithms for
Convolutional Neural Networks" (2016).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from ...ops.primitives import Array, Key, Shape
from .sizes import ceil_div
from .values import Program, Value
from .views import View

A = np.array([[1, 0], [1, 1], [1, -1], [0, -1]])
B = np.array([[1, 0, 0, 0], [0, 1, -1, 1], [-1, 1, 1, 0], [0, 0, 0, -1]])
G = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
# With fewer of either, the transforms take longer than the multiplications that they save.
MIN_CHANNELS, MIN_TILES = 16, 64

Grid: TypeAlias = Sequence[Sequence[Value]]  # For each place in a tile, its value in all tiles.


def pays(kernel: Shape, result: Shape) -> bool:
    """Whether a convolution with a kernel and a result of these shapes is quicker this way."""
    examples, _, height, width = result
    tiles = ceil_div(height, 2) * ceil_div(width, 2)
    # A tile that reaches past an odd side is partly wasted.
    saves_a_third = 16 * tiles <= 6 * height * width
    return saves_a_third and min(kernel[:2]) >= MIN_CHANNELS and examples * tiles >= MIN_TILES


def convolved(program: Program, x: Value, kernel: Value) -> Value:
    """The convolution of `x`, which is padded already, with `kernel`. Both have channels first."""
    tiling = Tiling(program, x, max(kernel.shape[:2]))
    by_place = program.view(kernel, View("transpose", (2, 3, 1, 0)))
    kernels = tiling.stacked(tiling.transformed(G, tiling.unstacked(by_place, 0)), 0)
    kernels = program.view(kernels, View("broadcast", (tiling.blocks, *kernels.shape)))
    tiles = tiling.stacked(tiling.transformed(B.T, tiling.cut(x)), 1)
    shape = (*tiles.shape[:-1], kernel.shape[0])
    products = program.add(
        "product", [tiles, kernels], shape, x.dtype, ("bijnhwc", "bijco", "bijnhwo")
    )
    return tiling.joined(tiling.transformed(A.T, tiling.unstacked(products, 1)))


def kernel_gradient(program: Program, x: Value, g: Value) -> Value:
    """The gradient for the kernel of `convolved`, given the gradient `g` of its result."""
    tiling = Tiling(program, x, max(x.shape[1], g.shape[1]))
    tiles = tiling.stacked(tiling.transformed(B.T, tiling.cut(x)), 1)
    # The gradient of the input needs `g` padded, so this reads the middles of those tiles.
    middles = [row[1:3] for row in tiling.cut(padded(program, g, 1))[1:3]]
    upstream = tiling.stacked(tiling.transformed(A, middles), 1)
    shape = (tiling.blocks, 4, 4, x.shape[1], g.shape[1])
    products = program.add(
        "product", [tiles, upstream], shape, x.dtype, ("bijnhwc", "bijnhwo", "bijco")
    )
    total = program.add("sum", [products], shape[1:], x.dtype, (0,))
    by_place = tiling.stacked(tiling.transformed(G.T, tiling.unstacked(total, 0)), 0)
    return program.view(by_place, View("transpose", (3, 2, 0, 1)))


def padded(program: Program, x: Value, margin: int) -> Value:
    """Pictures with a margin of zeros."""
    shape = (*x.shape[:2], *[side + 2 * margin for side in x.shape[2:]])
    inside = View("index", (..., slice(margin, -margin), slice(margin, -margin)))
    return program.add("put", [program.zeros(shape, x.dtype), x], shape, x.dtype, (inside,))


def _is_padding(x: Value) -> bool:
    """Whether `x` is zeros, with something assigned to a slice of them."""
    if x.op != "put" or x.indices:
        return False
    return x.args[0].zero and all(view.kind == "index" for view in x.detail)


class Tiling:
    """How the pictures `x` are cut into tiles, and their batch into blocks.

    A value in a Grid has the axes (block, example, row of tiles, column of tiles, channel). A
    thread takes one block through all of the steps, while that is in its cache.
    """

    def __init__(self, program: Program, x: Value, channels: int) -> None:
        self.program, self.dtype = program, x.dtype
        # Transformed tiles take four times the memory of their pictures. So they are not kept for
        # the backward pass, as they would be if the program knew that it had them already.
        self.add = replace(program, _known={}).add
        examples, _, *sides = x.shape
        self.sides = [side - 2 for side in sides]  # Of the result.
        self.counts = [ceil_div(side, 2) for side in self.sides]
        # Each block reads all of the kernels, so it must be large beside them.
        most = max(examples * math.prod(self.counts) // max(MIN_TILES, 2 * channels), 1)
        self.blocks = max(n for n in range(1, min(most, examples) + 1) if examples % n == 0)

    def cut(self, x: Value) -> Grid:
        """The 4x4 tiles of padded pictures."""
        view, (rows, columns) = self.program.view, self.counts
        x = self._channels_last(x, [2 * rows + 2, 2 * columns + 2])
        x = view(x, View("reshape", (self.blocks, x.shape[0] // self.blocks, *x.shape[1:])))

        def at(i: int, j: int) -> Value:
            key = ..., slice(i, i + 2 * rows, 2), slice(j, j + 2 * columns, 2), slice(None)
            return view(x, View("index", key))

        return [[at(i, j) for j in range(4)] for i in range(4)]

    def _channels_last(self, x: Value, sides: list[int]) -> Value:
        """The pictures with zeros after them, laid out so that vectors can lie along channels."""
        program, shape = self.program, (*x.shape[:2], *sides)
        views = [View("index", (..., *map(slice, x.shape[2:])))]
        if _is_padding(x):  # One pass through memory then does both.
            views, x = [*views, *x.detail], x.args[1]
        zeros = program.zeros(shape, x.dtype)
        whole = program.add("put", [zeros, x], shape, x.dtype, tuple(views))
        places = ((View("transpose", (0, 3, 1, 2)),),)
        return program.add("join", [whole], (shape[0], *sides, shape[1]), x.dtype, places)

    def joined(self, grid: Grid) -> Value:
        """The pictures that are made of these 2x2 tiles, with channels first."""
        view, every = self.program.view, slice(None)
        blocks, examples, rows, columns, channels = grid[0][0].shape
        keys = [(..., i, every, j, every) for i, j in np.ndindex(2, 2)]
        x = self._join(grid, (blocks, examples, rows, 2, columns, 2, channels), keys)
        x = view(x, View("reshape", (blocks * examples, 2 * rows, 2 * columns, channels)))
        x = view(x, View("transpose", (0, 3, 1, 2)))
        return view(x, View("index", (..., *map(slice, self.sides))))

    def stacked(self, grid: Grid, axis: int) -> Value:
        """One array, with the grid's two axes at `axis`."""
        shape, size = grid[0][0].shape, len(grid)
        keys = [(*[slice(None)] * axis, i, j) for i, j in np.ndindex(size, size)]
        return self._join(grid, (*shape[:axis], size, size, *shape[axis:]), keys)

    def unstacked(self, x: Value, axis: int) -> Grid:
        """The inverse of `stacked`."""
        before, places = [slice(None)] * axis, range(x.shape[axis])
        view = self.program.view
        return [[view(x, View("index", (*before, i, j))) for j in places] for i in places]

    def _join(self, grid: Grid, shape: Shape, keys: Sequence[Key]) -> Value:
        parts = [self.add("copy", [x], x.shape, x.dtype) for row in grid for x in row]
        return self.add("join", parts, shape, self.dtype, tuple((View("index", k),) for k in keys))

    def transformed(self, matrix: Array, grid: Grid) -> Grid:
        """`matrix @ grid @ matrix.T`."""
        left = [[self._combined(weights, column) for column in zip(*grid)] for weights in matrix]
        return [[self._combined(weights, row) for weights in matrix] for row in left]

    def _combined(self, weights: Sequence[float], values: Sequence[Value]) -> Value:
        """The sum of the values times their weights. A weight of 0 keeps even a NaN out."""
        compute = partial(self.add, shape=values[0].shape, dtype=self.dtype)

        def scaled(x: Value, factor: float) -> Value:
            if factor == 1:
                return x
            return compute("multiply", [x, self.program.constant(self.dtype.type(factor))])

        added = [scaled(x, weight) for weight, x in zip(weights, values) if weight > 0]
        subtracted = [scaled(x, -weight) for weight, x in zip(weights, values) if weight < 0]
        total = added.pop() if added else compute("negative", [subtracted.pop()])
        for x in added:
            total = compute("add", [total, x])
        for x in subtracted:
            total = compute("subtract", [total, x])
        return total
