"""Loading a state dict into a module, so that one that does not fit changes nothing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..api import Tensor, as_operand, no_grad


class IncompatibleKeys(NamedTuple):
    """The names that a loaded state dict lacked, and those that the module had no use for."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        return repr(self._asdict()) if any(self) else "<All keys matched successfully>"


def misfits(own: Mapping[str, Tensor], given: Mapping[str, Any]) -> list[str]:
    """A sentence for each of a module's tensors whose given value has another shape."""
    shapes = {name: as_operand(given[name]).shape for name in own if name in given}
    return [
        f"{name} has shape {shape} in the state dict, but {own[name].shape} in the module"
        for name, shape in shapes.items()
        if shape != own[name].shape
    ]


def missing_from(given: Mapping[str, Any], own: Mapping[str, Tensor]) -> list[str]:
    """The names that `given` lacks. Batch norm's count may be absent, as before PyTorch 0.4.1."""
    return [name for name in own if name not in given and not name.endswith("num_batches_tracked")]


@no_grad()
def copy_into(own: Mapping[str, Tensor], given: Mapping[str, Any]) -> None:
    """Write each given value into the module's tensor of that name."""
    # Copy first: the values may be the module's own, under other names.
    values = {name: as_operand(given[name]).clone() for name in own if name in given}
    for name, value in values.items():
        own[name].copy_(value)
