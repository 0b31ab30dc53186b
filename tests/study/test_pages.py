"""The tour and the manual page point at real source, and show pictures of today's code."""

import ast
import re
from pathlib import Path

from study_drawings import words

DOCS = Path(__file__).parents[2] / "docs"
TOUR = (DOCS / "tour.md").read_text("utf-8")
SOURCE_LINKS = re.findall(r"\[`?([^]`]+)`?\]\(([^)]+\.py)\)", TOUR)


def defined(body):
    """The names that a module defines, with methods as Class.method."""
    for statement in body:
        if isinstance(statement, ast.Assign):
            yield from map(ast.unparse, statement.targets)
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            yield statement.name
            yield from (f"{statement.name}.{name}" for name in defined(statement.body))


def test_each_source_link_leads_to_the_file_that_defines_its_name():
    assert len(SOURCE_LINKS) > 15
    for name, file in SOURCE_LINKS:
        source = (DOCS / file).read_text("utf-8")
        if name.endswith(".py"):
            assert file.endswith(name)
        elif "-" in name:  # A recipe.
            assert f'"{name}"' in source, name
        else:
            assert name in defined(ast.parse(source).body), name


TERMS = """autograd, engine, tensor, op, gradient, graph, rule, VJP, forward pass,
    node, parent, leaf,
    backward pass, forward mode, reverse mode, network, weight, loss, view, compiler, path,
    topological order, hook, relu, broadcast, Jacobian, example, label, target, batch, layer, unit,
    bias, parameter, sigmoid, squared error, module, backpropagation, activation, learning rate,
    epoch, accuracy, central difference, dtype, upstream gradient, softmax, transform, tangent,
    tanh, score, cross-entropy, norm, outer product"""


def test_the_tour_explains_each_word_before_it_uses_it():
    """Headings, code and the texts of links may name what is still to come."""
    text = TOUR + (DOCS / "tour-forward.md").read_text("utf-8")
    prose = re.sub(
        r"(?s:```.*?```)|`[^`]*`|\[[^]]*\]\([^)]*\)|^#.*|^\*\*.*?\*\*", "", text, flags=re.M
    )
    prose = " ".join(prose.split()).replace("chain rule", "")  # Readers know that.
    early = []
    for term in re.split(r",\s+", TERMS):
        first = re.search(rf"(\*?)\b{term}s?\b(\*?)", prose, re.IGNORECASE)
        if not (first[1] and first[2]):
            early.append(prose[first.start() - 30 : first.end() + 30])
    assert early == []


def test_the_quoted_op_is_the_real_one():
    (quoted,) = re.findall(r"```\n(mul = .*?)```", TOUR, re.DOTALL)
    assert quoted in (DOCS.parent / "minigrad/ops/pointwise.py").read_text("utf-8")


def test_the_drawings_of_the_manual_are_those_that_its_code_makes(tmp_path, monkeypatch):
    """`test_notebook.py` does the same for the tour, which it runs anyway."""
    monkeypatch.chdir(tmp_path)
    page = (DOCS / "study.md").read_text("utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec("\n".join(code for code in examples if ".svg" in code), {})
    shown = re.findall(r"\(pictures/([\w-]+\.svg)\)", page)
    assert sorted(shown) == sorted(file.name for file in tmp_path.glob("*.svg"))
    for name in shown:
        stored, made = (
            (folder / name).read_text("utf-8") for folder in (DOCS / "pictures", tmp_path)
        )
        assert words(stored) == words(made), "run docs/pictures/regenerate.py"
