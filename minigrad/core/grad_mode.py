"""Switching the recording of a graph off and on."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Generator
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from .modes import mode as _mode

P = ParamSpec("P")
R = TypeVar("R")


class set_grad_enabled:
    """Switch recording on or off, by `mode`: at once, for a `with` block, or as a decorator."""

    def __init__(self, mode: bool) -> None:
        self.before = [_mode.recording]
        self.enabled = _mode.recording = bool(mode)

    def __enter__(self) -> None:
        _mode.recording = self.enabled

    def __exit__(self, *_: object) -> None:
        _mode.recording = self.before.pop()

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        if type(self) is set_grad_enabled and self.before:
            self.__exit__()  # As a decorator, it should not have switched at once.

        @wraps(function)
        def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
            with set_grad_enabled(self.enabled):
                return function(*args, **kwargs)

        @wraps(function)
        def generator(*args: P.args, **kwargs: P.kwargs) -> Any:
            # The mode holds while the body runs, and not while it waits at a `yield`.
            body: Generator[Any, Any, Any] = function(*args, **kwargs)  # type: ignore[assignment]
            resume, sent = body.send, None
            while True:
                try:
                    value = self(resume)(sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, sent = body.send, (yield value)
                except BaseException as error:
                    resume, sent = body.throw, error

        return generator if inspect.isgeneratorfunction(function) else wrapper


class no_grad(set_grad_enabled):
    """Record no graph inside this `with` block, or in this decorated `function`.

    Use it to evaluate a model, which then takes less memory, and to update weights by hand.

    >>> w = minigrad.ones(2, requires_grad=True)
    >>> with minigrad.no_grad():
    ...     w -= 0.5
    >>> w
    tensor([0.5000, 0.5000], requires_grad=True)
    """

    enabled = False

    def __new__(cls, function: Callable[..., Any] | None = None) -> Any:
        return super().__new__(cls) if function is None else cls()(function)  # Bare `@no_grad`.

    def __init__(self) -> None:
        self.before = []

    def __enter__(self) -> None:
        self.before.append(_mode.recording)
        _mode.recording = self.enabled


class enable_grad(no_grad):
    """Record a graph again inside `no_grad`, for a `with` block or a decorated `function`."""

    enabled = True


def is_grad_enabled() -> bool:
    """Whether ops are being recorded, as they are outside `no_grad`."""
    return _mode.recording
