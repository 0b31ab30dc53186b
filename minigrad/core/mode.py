"""What the current thread is doing: recording a graph, watching ops, or being traced."""

import contextvars
import inspect
import threading
from collections.abc import Callable, Generator
from functools import wraps
from typing import Any, ParamSpec, Protocol, TypeVar

import numpy as np

from ..ops.dialect import Array

P = ParamSpec("P")
R = TypeVar("R")


class Trace(Protocol):
    """What the engine asks of `minigrad.compile` while a function is being traced."""

    def lift(self, array: Array) -> Array:
        """The tracing array that stands for `array`."""

    def draw(self, sample: Callable[..., Array], generator: Any, *args: Any) -> Array:
        """Record that every call must run `sample(generator, *args)` anew."""


class Mode(threading.local):
    def __init__(self) -> None:
        self.recording = True
        self.trace: Trace | None = None
        # Called after each op with its name, its input values and the Tensor that it made.
        self.on_forward: Callable[[str, list[Any], Any], None] | None = None
        # Called with each step of a backward pass.
        self.on_backward: Callable[[Any], None] | None = None
        # Inside a backward pass whose running gradients nobody keeps.
        self.unwatched = False


mode = Mode()

# Infinities and NaNs are values here, not warnings. Running an op in a context where NumPy is
# already silenced costs a twentieth of entering np.errstate each time.
QUIET = contextvars.Context()
QUIET.run(np.seterr, all="ignore")


class set_grad_enabled:
    """Switch recording on or off: at once, for a `with` block, or as a decorator."""

    def __init__(self, enabled: bool) -> None:
        self.before = [mode.recording]
        self.enabled = mode.recording = bool(enabled)

    def __enter__(self) -> None:
        mode.recording = self.enabled

    def __exit__(self, *_: object) -> None:
        mode.recording = self.before.pop()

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
    """Record no graph inside this block or decorated function."""

    enabled = False

    def __new__(cls, function: Callable[..., Any] | None = None) -> Any:
        return super().__new__(cls) if function is None else cls()(function)  # Bare `@no_grad`.

    def __init__(self) -> None:
        self.before = []

    def __enter__(self) -> None:
        self.before.append(mode.recording)
        mode.recording = self.enabled


class enable_grad(no_grad):
    """Record a graph again, inside `no_grad`."""

    enabled = True


def is_grad_enabled() -> bool:
    return mode.recording
