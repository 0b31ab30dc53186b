"""Data sets of pictures, and transforms for them, spelled like torchvision."""

from importlib import import_module
from typing import TYPE_CHECKING

from ..on_demand import on_demand

__all__ = ["datasets", "io", "models", "transforms", "utils"]
__version__: str = import_module("..", __name__).__version__

if TYPE_CHECKING:
    from . import datasets, io, models, transforms, utils
else:  # Each part loads on first use, so that reading an IDX file does not wait for Pillow.
    __getattr__, __dir__ = on_demand(globals(), **{name: name for name in __all__})
