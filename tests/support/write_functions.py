"""Writes minigrad/api/of_methods.py. Run it after changing a method's signature or description.

Editors and type checkers read source and run nothing. So that they know `minigrad.exp` as well as
`x.exp()`, each such function is spelled out, from its method.
"""

import inspect
import subprocess
import sys
import textwrap
from pathlib import Path

from minigrad import Tensor
from minigrad.api.forwarding import for_function
from minigrad.api.properties import Properties
from minigrad.api.random import Random
from minigrad.api.rule_docs import description_of

TARGET = Path(__file__).parents[2] / "minigrad/api/of_methods.py"
# Tensor's base classes from `elementwise.py` to `statistics.py`, whose methods compute new tensors.
CLASSES = [base for base in Random.__mro__[1:] if base not in Properties.__mro__]
OF_OTHER_CLASSES = "clone detach numel is_complex is_floating_point bernoulli multinomial"
METHODS_ONLY = "view view_as reshape_as expand expand_as repeat unfold contiguous T mT where"
HEAD = '''"""The functions that are also methods: `minigrad.exp(x)` calls `x.exp()`.

tests/support/write_functions.py writes this file. Change the method, and then run that.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..core.dtypes import DType
from .dims import Dims
from .dims import numpy_spelling as _numpy_spelling
from .forwarding import first as _first
from .forwarding import into as _into
from .forwarding import published as _published
from .matrices import Determinant
from .operands import Operand
from .public import Tensor
from .sorting import Selection
from .statistics import Histogram

__all__ = [
{names}
]  # fmt: skip
'''
TAIL = "OF_METHODS = _published({name: globals()[name] for name in __all__})\n"


def names():
    found = set(OF_OTHER_CLASSES.split()).union(*map(vars, CLASSES)) - set(METHODS_ONLY.split())
    return sorted(name for name in found if name == name.strip("_"))


def declared(parameter):
    stars = "*" * (parameter.kind == parameter.VAR_POSITIONAL)
    default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
    return f"{stars}{parameter.name}: {parameter.annotation}{default}"


def passed(parameter):
    if parameter.kind == parameter.KEYWORD_ONLY:
        return f"{parameter.name}={parameter.name}"
    return "*" * (parameter.kind == parameter.VAR_POSITIONAL) + parameter.name


def takes_numpy_spelling(method):
    wrapper = inspect.unwrap(method, stop=lambda f: f.__code__.co_name == "respelled")
    return wrapper.__code__.co_name == "respelled"


def function(name):
    method = getattr(Tensor, name)
    signature = inspect.signature(method)
    _, *parameters = signature.parameters.values()
    returns = signature.return_annotation.replace("Self", "Tensor")
    operands = [p.name for p in parameters if "Operand" in p.annotation or p.name == "other"]
    arguments = [f"_first({', '.join(['input', *operands])})", *map(passed, parameters)]
    call = f"Tensor.{inspect.unwrap(method).__name__}({', '.join(arguments)})"

    positional = [declared(p) for p in parameters if p.kind != p.KEYWORD_ONLY]
    keywords = [declared(p) for p in parameters if p.kind == p.KEYWORD_ONLY]
    if returns in ("Tensor", "Any"):
        keywords, call = [*keywords, "out: Tensor | None = None"], f"_into(out, {call})"
    if keywords and not any(p.kind == p.VAR_POSITIONAL for p in parameters):
        positional.append("*")

    doc = for_function(description_of(method))
    doc += "\n" * ("\n" in doc)
    body = textwrap.indent(f'"""{doc}"""\nreturn {call}\n', "    ")
    decorator = "@_numpy_spelling\n" * takes_numpy_spelling(method)
    listed = ", ".join(["input: Operand", *positional, *keywords])
    return f"{decorator}def {name}({listed}) -> {returns}:\n{body}"


def source():
    listed = textwrap.fill(" ".join(f'"{name}",' for name in names()), 96)
    head = HEAD.format(names=textwrap.indent(listed, "    "))
    return "\n\n".join([head, *map(function, names()), TAIL])


if __name__ == "__main__":
    TARGET.write_text(source())
    subprocess.run([sys.executable, "-m", "ruff", "format", TARGET], check=True)
