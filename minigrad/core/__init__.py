"""Tensor, and the engine that differentiates it.

Read `tensor.py` (what a Tensor holds), `record.py` (how an op leaves a node behind), `graph.py`
(what a node does) and `engine.py` (the backward pass). The rest spells PyTorch's functions in
terms of the ops. Those functions are Tensor's methods and also make Tensors, so they reach the
class as `core.Tensor`, when they are called.
"""

from .mode import enable_grad, no_grad
from .tensor import Tensor

__all__ = ["Tensor", "enable_grad", "no_grad"]
