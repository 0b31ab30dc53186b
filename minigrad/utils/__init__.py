"""Tools around training."""

import typing as _typing

from . import data

__all__ = ["data"]

if _typing.TYPE_CHECKING:  # `minigrad.compat` adds these.
    checkpoint: _typing.Any
    model_zoo: _typing.Any
