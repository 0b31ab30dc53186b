"""Editors and type checkers, which run nothing, know the public names as `help()` does."""

import ast
import inspect
import json
import os
import pickle
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest
import write_functions

import minigrad
from minigrad.api.of_methods import OF_METHODS
from minigrad.compat.paths import NAMES, PATHS

ROOT = Path(__file__).parents[1]


PROGRAM = """
import numpy as np

import minigrad
import minigrad.nn.functional as F
from minigrad import Tensor, nn, optim
from minigrad.autograd import Variable
from minigrad.utils.data import DataLoader, TensorDataset


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(3, 2)

    def forward(self, x: Tensor) -> Tensor:
        return minigrad.tanh(self.layer(x.view(x.size(0), -1)))


device = minigrad.device("cuda" if minigrad.cuda.is_available() else "cpu")
minigrad.backends.cudnn.benchmark = True
minigrad.manual_seed(0)
x = minigrad.randn(4, 3, dtype=minigrad.float32, requires_grad=True).to(device)
labels = minigrad.LongTensor([0, 1, 1, 0])
model = Net()
optimizer = optim.SGD(model.parameters(), lr=0.1)
for rows, wanted in DataLoader(TensorDataset(x.detach(), labels), batch_size=2):
    F.cross_entropy(model(Variable(rows)), wanted).backward()
    optimizer.step()
with minigrad.inference_mode():
    values, indices = minigrad.max(model(x), dim=1)
with minigrad.no_grad():
    x -= 0.1 * minigrad.sum(input=x, dim=0, keepdim=True)
    x.clamp_(0, 1).add_(1, alpha=2).tanh_().sum()
    minigrad.add(x, 1, out=minigrad.zeros_like(x))
y: Tensor = minigrad.pow(2, x) + minigrad.exp(np.ones(3)) - (-x).clip(0, 1) ** 2
z: Tensor = minigrad.cat([x, 1 - x]).swapaxes(0, 1) @ minigrad.ones(8) + x.multiply(2).abs().max()
mask: Tensor = ~(x > 0) & (x <= 1) | (x == 2)
best: Tensor = minigrad.topk(y, 2).values + minigrad.linalg.norm(z)
same: bool = minigrad.allclose(y, y) and minigrad.autograd.gradcheck(minigrad.sin, x.double())
slopes = minigrad.vmap(minigrad.func.grad(minigrad.sum))(x)
"""
MISTAKES = """
minigrad.tanhh(x)
nn.Linearr(3, 2)
x.tanhh()
minigrad.tanh(x).tanhh()
minigrad.randn(3).tanhh()
x.tanh_().tanhh()
minigrad.sum(x, dims=0)
minigrad.tanh()
minigrad.zeros(3, requires_gradd=True)
minigrad.autograd.gradd
minigrad.linalg.solvee
minigrad.func.vmapp
optim.Adamm
F.reluu
"""
# Reading the other libraries that minigrad can use would take most of the time.
MYPY_SETTINGS = f"""
[mypy]
strict = True
follow_imports = skip
cache_dir = {os.devnull}
[mypy-minigrad.*]
follow_imports = silent
"""


def every_name():
    """Each name in the reference, and each that `compat` adds to the main modules."""
    paths = set()
    for section in (ROOT / "docs/reference.md").read_text().split("\n## ")[1:]:
        heading, *lines = section.splitlines()
        lists = [line for line in lines if re.fullmatch(r"(\|.*\| )?(`\w+` ?)+\|?", line)]
        for owner in re.findall(r"`(minigrad.*?)`", heading):
            paths |= {f"{owner}.{name}" for name in re.findall(r"`(\w+)`", " ".join(lists))}
    paths |= {f"minigrad{x}.{name}" for x in ("", ".autograd") for name in NAMES[x]}
    paths |= {f"minigrad.{path}" for path, _, _ in PATHS if re.fullmatch(r"(nn\.)?\w+", path)}
    return sorted(path for path in paths if "._" not in path)


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    """A user's file, and the numbers of the lines on which a checker must find fault."""
    modules = [path.rpartition(".")[0] for path in every_name()]
    real = [x for x in sorted(set(modules)) if list(ROOT.glob(x.replace(".", "/") + "*"))]
    lines = [f"import {module}" for module in real] + PROGRAM.splitlines()
    lines += [f"id({path})".replace("minigrad.Tensor.", "x.") for path in every_name()]
    mistakes = MISTAKES.strip().splitlines()
    path = tmp_path_factory.mktemp("user") / "script.py"
    path.write_text("\n".join(lines + mistakes))
    return path, set(range(len(lines) + 1, len(lines) + len(mistakes) + 1))


def output_of(checker, *arguments, path):
    """On PYTHONPATH, minigrad counts as an installed library, whose private names are hidden."""
    pytest.importorskip(checker)
    command = [sys.executable, "-m", checker, *arguments, path.name]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    run = subprocess.run(command, cwd=path.parent, env=environment, capture_output=True, text=True)
    return run.stdout


def check_faults(faults, script):
    path, wanted = script
    lines = path.read_text().splitlines()
    unjust = [f"{lines[n - 1]}: {faults[n]}" for n in sorted(faults.keys() - wanted)]
    assert not unjust, "\n".join(unjust)
    assert [lines[n - 1] for n in wanted - faults.keys()] == []


def test_the_program_for_the_checkers_is_correct():
    exec(PROGRAM, {"__name__": "script"})


def test_mypy_finds_the_mistakes_and_nothing_else(script):
    script[0].with_name("mypy.ini").write_text(MYPY_SETTINGS)
    said = output_of("mypy", path=script[0])
    faults = re.findall(r"^script.py:(\d+): error: (.*)", said, re.MULTILINE)
    check_faults({int(line): message for line, message in faults}, script)


def test_pyright_finds_the_mistakes_and_nothing_else(script):
    script[0].with_name("pyrightconfig.json").write_text('{"useLibraryCodeForTypes": false}')
    said = output_of("pyright", "--outputjson", "--pythonpath", sys.executable, path=script[0])
    errors = [x for x in json.loads(said)["generalDiagnostics"] if x["severity"] == "error"]
    check_faults({x["range"]["start"]["line"] + 1: x["message"] for x in errors}, script)


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    """Jedi, with the cursor at the end of a line."""
    jedi = pytest.importorskip("jedi")
    jedi.settings.cache_directory = str(tmp_path_factory.mktemp("jedi"))
    installed = Path(minigrad.__file__).parents[1]  # Not the checkout, if a wheel is tested.
    settings = {"project": jedi.Project(installed), "environment": jedi.InterpreterEnvironment()}
    start = "import minigrad\nx = minigrad.tensor(1.0)\n"
    return lambda line: jedi.Script(start + line, **settings)


@pytest.mark.parametrize("owner", ["minigrad", "x"])
def test_completion_offers_every_name(editor, owner):
    offered = {completion.name for completion in editor(f"{owner}.").complete()}
    names = minigrad.__all__ if owner == "minigrad" else dir(minigrad.Tensor)
    assert {name for name in names if name[0] != "_"} <= offered


@pytest.mark.parametrize("path", ["minigrad.tanh", "minigrad.sum", "minigrad.randn", "x.tanh"])
def test_go_to_definition_lands_on_the_code_that_runs(editor, path):
    (found,) = editor(path).goto(follow_imports=True)
    function = inspect.unwrap(pkgutil.resolve_name(path.replace("x.", "minigrad.Tensor.")))
    lines, start = inspect.getsourcelines(function)
    assert found.module_path == Path(function.__code__.co_filename)
    assert start <= found.line < start + len(lines)
    assert found.docstring(raw=True).splitlines()[0] == function.__doc__.splitlines()[0]


def test_signatures_are_true(editor):
    (shown,) = editor("minigrad.softmax(").get_signatures()
    true = list(inspect.signature(minigrad.softmax).parameters)
    assert [parameter.name for parameter in shown.params] == true
    assert true == ["input", "dim", "dtype", "out"]
    assert list(inspect.signature(minigrad.Tensor.add_).parameters) == ["self", "other", "alpha"]


def test_the_functions_are_up_to_date_with_their_methods():
    written, wanted = write_functions.TARGET.read_text(), write_functions.source()
    is_current = ast.dump(ast.parse(written)) == ast.dump(ast.parse(wanted))
    assert is_current, "run python tests/support/write_functions.py"
    assert all(pickle.loads(pickle.dumps(f)) is f for f in OF_METHODS.values())
