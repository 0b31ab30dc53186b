"""minigrad.vision, standing in for torchvision."""

from minigrad.compat.aliases import stand_in

stand_in(globals(), "minigrad.vision")
