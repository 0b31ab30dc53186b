"""Run a PyTorch program as it is, with minigrad standing in for torch and torchvision."""

import argparse
import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from .errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] (PROGRAM.py | -m MODULE) [ARGUMENT ...]"
    parser.add_argument(
        "-m", dest="is_module", action="store_true", help="run a module, as python -m does"
    )
    parser.add_argument(
        "words", nargs=argparse.REMAINDER, metavar="PROGRAM.py",
        help="the program, and after it any arguments of its own",
    )  # fmt: skip


def run(args: argparse.Namespace) -> int:
    _check(args.words, args.is_module)
    # A new Python gives the program its own `__main__`, tracebacks and exit code.
    command = [sys.executable, *(["-m"] if args.is_module else []), *args.words]
    environment = os.environ | {"PYTHONPATH": _python_path()}
    if os.name == "posix":
        os.execve(sys.executable, command, environment)
    signal.signal(signal.SIGINT, lambda *_: None)  # The program gets Ctrl-C too, and decides.
    return subprocess.call(command, env=environment)


def _check(words: list[str], is_module: bool) -> None:
    if not words:
        raise InputError("name the program to run, as in: minigrad run train.py --epochs 2")
    if is_module:
        return
    if not os.path.exists(words[0]):
        raise InputError(f"there is no file {words[0]}")
    if words[0].lower().endswith(".ipynb"):
        raise InputError(
            f"{words[0]} is a notebook. Open it, and begin it with a cell that has: "
            f"import minigrad; minigrad.compat.install()"
        )


def _python_path() -> str:
    """PYTHONPATH with the stand-ins first. Finding them does not import minigrad."""
    package = find_spec("minigrad")
    assert package is not None and package.origin is not None
    stand_ins = str(Path(package.origin).parent / "compat" / "stand_ins")
    return os.pathsep.join(filter(None, [stand_ins, os.environ.get("PYTHONPATH")]))
