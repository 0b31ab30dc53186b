"""Making a warning or a traceback point to the user's own line, and not into minigrad."""

import dis
import sys
import warnings
from types import FrameType, TracebackType


def _is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("minigrad.")


def warn_user(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into minigrad, however many of our calls lie in between."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and _is_ours(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _entries(error: BaseException) -> list[TracebackType]:
    entries, entry = [], error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def is_raised_by_us(error: BaseException) -> bool:
    """Whether a `raise` of minigrad's made this error, as it does to refuse bad input."""
    last = _entries(error)[-1]
    instruction = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
    return _is_ours(last.tb_frame) and instruction == "RAISE_VARARGS"


def drop_our_frames(error: BaseException) -> None:
    """Leave only the user's frames in the traceback. Then `raise` it again, with no argument."""
    kept = None
    for entry in reversed(_entries(error)):
        if not _is_ours(entry.tb_frame):
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    error.__traceback__ = kept
