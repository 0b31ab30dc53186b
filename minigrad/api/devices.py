"""The one device there is, and the names of the others."""

import re

_NAME = re.compile(r"(cpu|cuda|mps|xpu|meta)(?::(\d+))?")


class device:
    """Where tensors live, by `name` and `index`. Any may be named, but only "cpu" can be used."""

    __slots__ = ("type", "index")

    def __init__(self, name: object = "cpu", index: int | None = None) -> None:
        found = _NAME.fullmatch(f"cuda:{name}" if isinstance(name, int) else str(name))
        if found is None:
            raise RuntimeError(f"minigrad runs on the CPU alone, so there is no device {name!r}")
        self.type: str = found[1]
        self.index = None if self.type == "cpu" else int(found[2]) if found[2] else index

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __enter__(self) -> "device":
        return usable_device(self)

    def __exit__(self, *_: object) -> None:
        pass

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"


CPU = device()


def usable_device(name: object) -> device:
    """The CPU, if `name` means it. Any other device raises an error."""
    if str(name) not in ("cpu", "cpu:0"):
        raise RuntimeError(f"minigrad runs on the CPU alone, so there is no device {str(name)!r}")
    return CPU
