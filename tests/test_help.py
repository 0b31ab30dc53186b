"""`help()` answers for every public name, and the examples in docstrings are true."""

import ast
import doctest
import inspect
import pkgutil
import pydoc
import re
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pytest
from op_cases import every_op

import minigrad
from minigrad.api.left_out import LeftOut
from minigrad.api.rule_docs import HEADING
from minigrad.ops.rule_source import source_of

# The reference lists every public module, as tests/test_reference.py checks.
REFERENCE = (Path(__file__).parents[1] / "docs" / "reference.md").read_text()
HEADINGS = " ".join(re.findall(r"^## .*", REFERENCE, re.MULTILINE))
NAMESPACES = sorted(set(re.findall(r"`(minigrad[\w.]*)`", HEADINGS)))

# Packages in which a docstring has to name each argument of its function.
NAMING_ARGUMENTS = """
    api core ops autograd func linalg compiler study
"""
# Arguments that need no explanation, and NumPy's spellings of `dim` and `keepdim`.
EVIDENT = {"self", "cls", "input", "out", "axis", "keepdims"}


def is_ours(x):
    return str(getattr(x, "__module__", "")).startswith("minigrad")


def code_of(x):
    """The function or class behind a property, a method or a wrapper."""
    for attribute in ("fget", "__func__", "func"):
        if not inspect.isclass(x):
            x = getattr(x, attribute, x)
    return x


def package_of(x):
    x = code_of(x)
    scope = getattr(x if inspect.isclass(x) else inspect.unwrap(x), "__globals__", {})
    module = scope.get("__name__") or x.__module__
    return [*module.split("."), ""][1]


def members(namespace):
    """The public functions, classes, methods and properties of a module or a class."""
    names = getattr(namespace, "__all__", dir(namespace))
    is_a_plain_module = not hasattr(namespace, "__all__") and inspect.ismodule(namespace)
    for name in [name for name in names if not name.startswith("_")]:
        x = getattr(namespace, name)
        if isinstance(x, LeftOut) or not (callable(x) or isinstance(x, property | cached_property)):
            continue
        imported = is_a_plain_module and getattr(x, "__module__", None) != namespace.__name__
        if is_ours(code_of(x)) and not (imported and name not in listed_names()):
            yield name, x


@cache
def listed_names():
    return set(re.findall(r"`(\w+)`", REFERENCE))


@cache
def public():
    """Everything public, by its path. What a class inherits is listed only once."""
    found, seen = {}, set()
    for path in NAMESPACES:
        try:
            namespace = pkgutil.resolve_name(path)
        except (ImportError, AttributeError):  # It needs an extra that is not installed.
            continue
        for name, x in members(namespace):
            found[f"{path}.{name}"] = x
            for part, y in members(x) if inspect.isclass(x) else ():
                if id(code_of(y)) not in seen:
                    seen.add(id(code_of(y)))
                    found[f"{path}.{name}.{part}"] = y
    return found


def doc_of(x):
    """A method may inherit its docstring, but a class needs one of its own."""
    return inspect.cleandoc(x.__doc__ or "") if inspect.isclass(x) else inspect.getdoc(x) or ""


def signatures():
    for path, x in public().items():
        if callable(x) and not (inspect.isclass(x) and issubclass(x, BaseException)):
            yield path, x, inspect.signature(x)


def test_the_walk_reaches_functions_classes_methods_and_properties():
    expected = "tanh Tensor.tanh_ Tensor.grad nn.Linear nn.functional.relu linalg.solve func.vmap"
    assert {f"minigrad.{name}" for name in expected.split()} <= set(public())


def test_every_public_name_has_a_docstring():
    generic = re.compile(r"Apply `\w+` to each|partial\(func|Create a new function with partial")
    docs = {path: doc_of(x) for path, x in public().items()}
    assert [path for path, doc in docs.items() if len(doc.split()) < 3 or generic.match(doc)] == []


def test_docstrings_name_their_arguments():
    missing = {}
    for path, x, signature in signatures():
        named = {p.name for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD}
        unexplained = named - EVIDENT - set(re.findall(r"\w+", doc_of(x)))
        if unexplained and package_of(x) in NAMING_ARGUMENTS.split():
            missing[path] = sorted(unexplained)
    assert missing == {}


def test_signatures_show_no_expanded_type_aliases():
    """`from __future__ import annotations` keeps an alias such as `Operand` short."""
    expanded = re.compile(r"numpy\.|minigrad\.\w+\.|collections\.abc\.")
    annotations = {
        path: [p.annotation for p in signature.parameters.values()] + [signature.return_annotation]
        for path, _, signature in signatures()
    }
    shown = {path: " ".join(map(inspect.formatannotation, x)) for path, x in annotations.items()}
    assert [path for path, text in shown.items() if expanded.search(text)] == []


def examples():
    """Each docstring that has examples, once."""
    docs = {doc_of(x): path for path, x in reversed(public().items())}
    return {path: doc for doc, path in docs.items() if ">>>" in doc}


@pytest.mark.parametrize("path", sorted(examples()))
def test_the_examples_are_true(path, tmp_path, monkeypatch):
    """They may use these names without importing them, and start from the seed 0."""
    scope = {"minigrad": minigrad, "np": np, "nn": minigrad.nn, "F": minigrad.nn.functional}
    scope["optim"] = minigrad.optim
    monkeypatch.chdir(tmp_path)
    minigrad.manual_seed(0)
    test = doctest.DocTestParser().get_doctest(doc_of(public()[path]), scope, path, None, None)
    report = []
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, _ = doctest.DocTestRunner(None, False, flags).run(test, out=report.append)
    assert not failed, "".join(report)


def test_an_op_shows_its_rule_as_the_source_has_it():
    for x in (minigrad.tanh, minigrad.Tensor.tanh):
        assert "lambda g, out: g * (1 - out * out)\n" in pydoc.render_doc(x)
    assert "def _unreduce(" in minigrad.sum.__doc__  # The helper that holds its calculus.
    names = {op.name for op in every_op() if op.rules}
    methods = [name for name in names if hasattr(minigrad.Tensor, name)]
    assert [name for name in methods if HEADING not in getattr(minigrad.Tensor, name).__doc__] == []


@cache
def functions_in(file):
    nodes = ast.walk(ast.parse(Path(file).read_text(encoding="utf-8")))
    return {(x.lineno, ast.dump(x)) for x in nodes if isinstance(x, ast.Lambda | ast.FunctionDef)}


def test_every_rule_is_quoted_whole():
    for rule in [inspect.unwrap(rule.function) for op in every_op() for rule in op.rules]:
        text = source_of(rule)
        tree = ast.parse(f"({text})" if rule.__name__ == "<lambda>" else text).body[0]
        place = rule.__code__.co_firstlineno, ast.dump(getattr(tree, "value", tree))
        assert place in functions_in(rule.__code__.co_filename), text
