"""Adding an op's gradient rules to a docstring, so that `help()` shows them."""

import inspect
import os
import textwrap
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from ..ops.op import Op
from ..ops.rule_source import helpers_of, source_of

F = TypeVar("F", bound=Callable[..., Any])
HEADING = "Gradient rule of the op"


def with_rule(*ops: Op) -> Callable[[F], F]:
    """A decorator that quotes the rules of `ops`. It changes the docstring and wraps nothing."""

    def document(function: F) -> F:
        if function.__doc__:  # `python -OO` keeps none.
            function.__doc__ = "\n\n".join([inspect.cleandoc(function.__doc__), *map(_quote, ops)])
        return function

    return document


@cache
def _quote(op: Op) -> str:
    inputs = op.inputs or ("*inputs",)
    functions = [rule.function for rule in op.rules]
    rules = [f"# For {name}:\n{source_of(rule)}" for name, rule in zip(inputs, functions)]
    helpers = dict.fromkeys(helper for rule in functions for helper in helpers_of(rule))
    file = os.path.basename(functions[0].__code__.co_filename)
    heading = (
        f"{HEADING} `{op.name}({', '.join(inputs)})`, from {file}.\n"
        f"`out` is its result, and `g` the gradient of that."
    )
    return heading + "\n\n" + textwrap.indent("\n\n".join(["\n".join(rules), *helpers]), "    ")


def description_of(function: Callable[..., Any]) -> str:
    """The start of a docstring, up to its examples and its gradient rules."""
    doc = inspect.cleandoc(function.__doc__ or "")
    return doc.partition("\n\n>>>")[0].partition(f"\n\n{HEADING}")[0]
