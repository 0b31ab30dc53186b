"""The quicker forms of NumPy's view functions give what NumPy gives."""

import math

import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import array_shapes

from minigrad.ops import places


@given(array_shapes(min_dims=0, min_side=0, max_side=3), array_shapes(min_dims=0, min_side=0))
def test_broadcasting_gives_numpys_view_or_its_error(start, end):
    def outcome(function, x, shape):
        try:
            view = function(x, shape)
        except ValueError:
            return None
        return view.tolist(), view.shape, view.flags.writeable, np.may_share_memory(view, x)

    x = np.arange(math.prod(start), dtype=np.float32).reshape(start)
    grown = tuple(4 if size == 1 else size for size in start)
    for shape in end, grown, (*end, *grown):
        assert outcome(places.broadcast, x, shape) == outcome(np.broadcast_to, x, shape)
