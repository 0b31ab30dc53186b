"""Reading the frame of a call: who made it, from which line, and with what."""

import os
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any, TypeAlias

from .events import Place

PACKAGE = f"{Path(__file__).parents[2]}{os.sep}"
COMPILER = f"{PACKAGE}compiler{os.sep}"
STANDARD = f"{Path(os.__file__).parent}{os.sep}"
# Is given a frame as it starts. It may return a function, which is given what the frame returns.
Handler: TypeAlias = Callable[[FrameType], Callable[[Any], None] | None]


def _is_users(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    is_standard = file.startswith(STANDARD) and "-packages" not in file
    return not file.startswith((PACKAGE, "<frozen")) and not is_standard


def is_called_by_user(frame: FrameType) -> bool:
    """Whether this is a function of ours that the user called. In a trace, the compiler does so."""
    file, caller = frame.f_code.co_filename, frame.f_back
    if not file.startswith(PACKAGE) or file.startswith(COMPILER):
        return False
    while caller is not None and caller.f_code.co_filename.startswith(COMPILER):
        caller = caller.f_back
    return caller is not None and _is_users(caller)


def place_of(frame: FrameType) -> Place:
    """The user's line that called this frame's function, directly or through others of ours."""
    frame = frame.f_back or frame
    while not _is_users(frame) and frame.f_back is not None:
        frame = frame.f_back
    return Place(frame.f_code.co_filename, frame.f_lineno)


def first_argument(frame: FrameType) -> Any:
    """A method's `self`, whatever its author has called that."""
    code = frame.f_code
    return frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
