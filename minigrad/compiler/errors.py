"""The two ways in which a function can fail to compile."""

from ..compiling import CompileError

__all__ = ["CompileError", "RunEagerly"]


class RunEagerly(Exception):
    """This call is sound, but only the eager engine can carry it out. The message says why."""
