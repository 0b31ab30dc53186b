"""minigrad and numba take turns with the LLVM that they share. `.ci/run` runs this script."""

import numba

import minigrad
from minigrad import nn

for width in 3, 40:
    model = nn.Sequential(nn.Linear(width, 70), nn.LayerNorm(70), nn.GELU(), nn.Linear(70, 5))
    compiled, x = minigrad.compile(model, fullgraph=True), minigrad.randn(33, width)
    assert minigrad.allclose(compiled(x), model(x), atol=1e-5)
    assert compiled.call_counts.machine_code == 1
    assert numba.njit(lambda x: x[1] * 2)(x.numpy())[0] == x[1, 0] * 2
