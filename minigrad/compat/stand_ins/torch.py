"""minigrad, standing in for PyTorch."""

from minigrad.compat.aliases import stand_in

stand_in(globals(), "minigrad")
