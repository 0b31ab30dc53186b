"""Sharing machine code among callers, when its buffers can serve only one at a time."""

from collections.abc import Callable
from typing import Generic, TypeVar

from ...exclusion import try_building

T = TypeVar("T")


class Pool(Generic[T]):
    """A caller that finds every member in use gets a new one.

    A lock would not do. A signal handler or a finalizer may call in while its own thread is in the
    middle of a call, and would wait for ever.
    """

    def __init__(self) -> None:
        self.members: list[T] = []
        self._idle: list[T] = []
        self._failed = False

    def take(self, make: Callable[[], T]) -> T | None:
        """A member that is the caller's alone until it is given back.

        Returns None if no machine code can be made. The caller then lets NumPy do the work.
        """
        try:
            return self._idle.pop()
        except IndexError:
            return None if self._failed else self._new(make)

    def _new(self, make: Callable[[], T]) -> T | None:
        if (member := try_building(make)) is None:
            self._failed = True
        else:
            self.members.append(member)
        return member

    def give_back(self, member: T) -> None:
        self._idle.append(member)
