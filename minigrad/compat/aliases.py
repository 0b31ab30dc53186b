"""Makes the modules `torch` and `torchvision` in `stand_ins/`, and their submodules, of ours."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from packaging.version import Version

_ENGINE = "it is built on PyTorch's internals. Write the training loop in plain PyTorch"
_NATIVE = "it calls PyTorch's C++ library"
CANNOT_WORK = {
    **dict.fromkeys(["lightning", "pytorch_lightning", "lightning_fabric"], _ENGINE),
    **dict.fromkeys(["torchaudio", "torchtext", "torch_scatter", "torch_sparse"], _NATIVE),
}


def stand_in(names: dict[str, Any], ours: str) -> None:
    """Fill a stand-in module, whose `globals()` are `names`, from the package `ours`."""
    for library in CANNOT_WORK.keys() & sys.modules.keys():  # It is importing the stand-in now.
        raise _cannot_work(library)
    theirs, package = names["__name__"], import_module(ours)

    def look_up(name: str) -> Any:
        try:
            return getattr(package, name)
        except AttributeError:
            raise AttributeError(_lacking(f"{theirs}.{name}"), name=name) from None

    (metadata,) = Path(names["__file__"]).parent.glob(f"{theirs}-*.dist-info")
    names.update({name: x for name, x in vars(package).items() if not name.startswith("__")})
    names.update(__getattr__=look_up, __dir__=package.__dir__, __path__=[])
    names["__version__"] = _ComparableVersion(metadata.stem.partition("-")[2])
    sys.meta_path.insert(0, _AliasImporter(theirs, ours))


class _AliasImporter:
    """Imports `torch.x.y` as the very module `minigrad.x.y`, so that each class exists once."""

    def __init__(self, theirs: str, ours: str) -> None:
        self.theirs, self.ours = theirs, ours

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in CANNOT_WORK:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        if not name.startswith(f"{self.theirs}."):
            return None
        if self._ours(name) not in sys.modules and find_spec(self._ours(name)) is None:
            raise ModuleNotFoundError(_lacking(name), name=name)
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make an empty module. If it were given ours, it would rename it."""

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if name in CANNOT_WORK:
            raise _cannot_work(name)
        sys.modules[name] = import_module(self._ours(name))  # This is what `import` returns.

    def _ours(self, name: str) -> str:
        return self.ours + name.removeprefix(self.theirs)


def _lacking(name: str) -> str:
    return f"minigrad stands in for PyTorch here, and has no {name}"


def _cannot_work(library: str) -> ImportError:
    return ImportError(
        f"{library} cannot work while minigrad stands in for PyTorch: {CANNOT_WORK[library]}.",
        name=library,
    )


class _ComparableVersion(str):
    """A string that compares as a version, so that "2.13.0" is above "2.9" and (2, 9)."""

    def _order(self, other: Any) -> int:
        mine = Version(self)
        theirs = Version(".".join(map(str, other)) if isinstance(other, tuple) else str(other))
        return (mine > theirs) - (mine < theirs)

    def __lt__(self, other: Any) -> bool:
        return self._order(other) < 0

    def __le__(self, other: Any) -> bool:
        return self._order(other) <= 0

    def __gt__(self, other: Any) -> bool:
        return self._order(other) > 0

    def __ge__(self, other: Any) -> bool:
        return self._order(other) >= 0
