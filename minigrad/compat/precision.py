"""Mixed precision for a GPU, which does nothing here, as in PyTorch on a machine without one."""

from __future__ import annotations

from contextlib import AbstractContextManager, ContextDecorator
from typing import Any, TypeVar

from ..core.dtypes import float32

T = TypeVar("T")


def _refuse_on_cpu(name: str, device: Any, enabled: bool) -> None:
    if enabled and str(device) == "cpu":
        raise NotImplementedError(
            f"{name} is left out on purpose, since nothing here is quicker in fewer bits than "
            f"float32 has: pass enabled=False"
        )


class autocast(ContextDecorator, AbstractContextManager["autocast"]):
    """A block or decorator that does nothing. Asking for lower precision on "cpu" raises."""

    def __init__(
        self,
        device_type: str,
        dtype: Any = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        _refuse_on_cpu("autocast", device_type, enabled and dtype is not float32)

    def __exit__(self, *_: object) -> None:
        pass


class GradScaler:
    """A loss scaler that is always disabled: its scale is 1, and `step` calls the optimizer's."""

    def __init__(
        self,
        device: Any = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        _refuse_on_cpu("GradScaler", device, enabled)

    def scale(self, outputs: T) -> T:
        """Return the loss as it is."""
        return outputs

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Take the step of the `optimizer`, with any further arguments."""
        return optimizer.step(*args, **kwargs)

    def unscale_(self, optimizer: Any) -> None:
        """Do nothing, since the gradients were never scaled."""

    def update(self, new_scale: float | None = None) -> None:
        """Do nothing, since the scale stays 1."""

    def is_enabled(self) -> bool:
        """Whether the loss is scaled, which on a CPU it never is."""
        return False

    def get_scale(self) -> float:
        """The factor on the loss, which is always 1."""
        return 1.0

    def state_dict(self) -> dict[str, Any]:
        """The state to put in a checkpoint, which is an empty dict."""
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a checkpoint's `state_dict`, and ignore it."""
