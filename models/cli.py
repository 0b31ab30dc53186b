"""The `minigrad` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import io
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from .errors import InputError
from .shell import expanded

COMMANDS = {
    "train": (".training.command", "train a digit recogniser"),
    "predict": (".predict", "read the digits in your own pictures"),
    "draw": (".draw", "draw a digit in the browser and see it read"),
    "evaluate": (".evaluate.command", "see which digits a model gets wrong"),
    "export": (".export", "write a model as an ONNX file, for use outside Python"),
    "sweep": (".sweep.command", "try many settings and rank them"),
    "run": (".run", "run a PyTorch program as it is, on minigrad"),
    "tour": (".tour", "write the tour of the engine as a notebook"),
    "course": (".course", "write a course in which you build your own engine"),
}
FAILED, MISUSED, INTERRUPTED = 1, 2, 130  # The exit codes that shells expect.


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """One line, without the usage that argparse prints first."""
        self.exit(MISUSED, f"{self.prog}: {message} (see {self.prog} --help)\n")


def make_parser(chosen: str | None) -> Parser:
    """Only the chosen command is imported, so that none pays for another's libraries."""
    parser = Parser(prog="minigrad", description="Train digit recognisers, and use them.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (home, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name == chosen:
            module = import_module(home, __package__)
            command.description = module.__doc__
            command.set_defaults(run_command=module.run)
            module.add_arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper) and _may_refuse_text(sys.stdout):
        # Into a file or a pipe, Windows writes in a code page that lacks most of the world's names.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _dispatch(expanded(sys.argv[1:]) if argv is None else list(argv))
    except (InputError, OSError) as error:
        return _report(str(error), FAILED)
    except MemoryError:
        return _report("out of memory", FAILED)
    except KeyboardInterrupt as interrupt:
        return _report(str(interrupt) or "interrupted", INTERRUPTED)


def _may_refuse_text(stream: io.TextIOWrapper) -> bool:
    """Whether printing could fail. UTF-8 with surrogateescape gives any file's name as it is."""
    return stream.errors == "strict" or not stream.encoding.lower().startswith("utf")


def _dispatch(words: list[str]) -> int:
    parser = make_parser(words[0] if words else None)
    try:
        args = parser.parse_args(words)
    except SystemExit as stop:  # After --help or a bad option.
        return int(stop.code or 0)
    if args.command is None:
        parser.print_help()
        return 0
    return int(args.run_command(args))


def _report(message: str, code: int) -> int:
    """One line, and under it the items of any list, which are indented."""
    print("minigrad:", re.sub(r"\n(?!  )", " ", message), file=sys.stderr)
    return code
