"""Running PyTorch's programs: under its name, and with the names that do little on a CPU."""

import os
import sys

__all__ = ["install"]


def install() -> None:
    """Make `import torch` and `import torchvision` give minigrad, from now on in this process.

    This is `minigrad run` for a notebook: call it in the first cell. It also holds inside the
    libraries that are imported later, and in child processes. PyTorch need not be installed, and
    nothing changes on disk. If PyTorch itself has been imported already, this raises RuntimeError.
    """
    folder = os.path.join(os.path.dirname(__file__), "stand_ins")
    for name in ("torch", "torchvision"):
        imported = getattr(sys.modules.get(name), "__file__", None)
        if imported is not None and os.path.dirname(imported) != folder:
            raise RuntimeError(
                f"{name} itself is imported already, so minigrad cannot stand in for it. Restart "
                f"Python or the notebook's kernel, and call minigrad.compat.install() first."
            )
    if sys.path[:1] != [folder]:
        sys.path.insert(0, folder)
        inherited = os.environ.get("PYTHONPATH")
        os.environ["PYTHONPATH"] = folder + os.pathsep + inherited if inherited else folder
