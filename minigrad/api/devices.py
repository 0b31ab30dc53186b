"""The one device there is."""


class device:
    """Where tensors live. The only `name` is "cpu", with no `index`: any other is an error."""

    __slots__ = ()
    type = "cpu"
    index = None

    def __init__(self, name: object = "cpu", index: int | None = None) -> None:
        if str(name) not in ("cpu", "cpu:0"):
            raise RuntimeError(f"minigrad runs on the CPU alone, so there is no device {name!r}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device)

    def __hash__(self) -> int:
        return hash("cpu")

    def __enter__(self) -> "device":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __str__(self) -> str:
        return "cpu"

    def __repr__(self) -> str:
        return "device(type='cpu')"
