"""Traces a function of Tensors, and runs it as fused machine code. Each stage has a folder:

    capture    runs the function with tracing arrays inside its Tensors, and guards what it read
    program    writes down what is done to those arrays, and gathers the ops into loops
    cpu        lays values out in memory, and writes a kernel for each loop with LLVM
    runtime    gives the kernels memory, and runs them on threads

`loops` turns the program for one step into a whole `scan` and its backward pass. `nodes` compiles
minigrad's own fusible layers and optimizers, and puts fused nodes into the graph. Only `capture`
and `nodes` know about Tensors. The other folders work on arrays.
"""

import operator

from .backend import from_compiler
from .stance import set_stance

__all__ = ["set_memory_limit", "set_stance"]


def set_memory_limit(nbytes: int) -> None:
    """Let compiled programs keep `nbytes` of memory between calls, which is 1 GiB at first.

    Past the limit, the programs that were used longest ago are dropped, and are built again when
    they are needed. There is always room for three programs of the size of the largest.
    """
    if operator.index(nbytes) < 0:
        raise ValueError(f"the memory limit cannot be negative, but is {nbytes}")
    from_compiler("runtime.program_cache", "set_limit")(nbytes)
