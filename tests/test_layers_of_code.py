"""Imports point one way, extensions keep to the interface, and `import minigrad` is light."""

import ast
import graphlib
import importlib.util
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from minigrad import Tensor
from minigrad.core.extension import mode
from minigrad.ops.primitives import DuckArray

ROOT = Path(__file__).parents[1]
# Each part may import from the rows above its own.
ROWS = [
    {"exclusion", "frames", "threads", "trees", "on_demand"},
    {"ops"},
    {"core"},
    {"api"},
    {"loops"},
    {"autograd", "utils", "nn", "linalg"},
    {"optim", "distributions", "func"},
    {"serialization"},
    {"vision"},
    {"compat"},
    {"compiler", "study", "onnx", "course"},
    {"sklearn"},
]
RANK = {part: rank for rank, row in enumerate(ROWS) for part in row}
SOURCES = [path for path in ROOT.glob("minigrad/**/*.py") if path != ROOT / "minigrad/__init__.py"]


@cache
def parsed(path):
    return ast.parse(path.read_text(encoding="utf-8"))


@cache
def imports(path):
    return list(_imports(path))


def _imports(path):
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(parsed(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", None) == "from_compiler":
            yield ".".join(["minigrad.compiler", *map(ast.literal_eval, node.args)])


def parts_used(path):
    return {name.split(".")[1] for name in imports(path) if name.startswith("minigrad.")}


def test_imports_point_one_way():
    wrong = set()
    for path in SOURCES:
        own = path.relative_to(ROOT).with_suffix("").parts[1]
        wrong |= {(own, used) for used in parts_used(path) - {own} if RANK[used] >= RANK[own]}
    assert wrong == set()


def test_ops_import_nothing_else_of_ours():
    assert {x for path in ROOT.glob("minigrad/ops/*.py") for x in parts_used(path)} == {"ops"}


def test_no_files_import_each_other_in_a_circle():
    """Imports inside functions, and those for types alone, count too."""
    paths = [*ROOT.glob("minigrad/**/*.py"), *ROOT.glob("models/**/*.py")]
    names = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in paths}
    files = {name.removesuffix(".__init__"): path for name, path in names.items()}
    uses = {
        file: {name if name in files else name.rpartition(".")[0] for name in imports(path)}
        for file, path in files.items()
    }
    assert "minigrad.ops.op" in uses["minigrad.core.tensor"]
    graphlib.TopologicalSorter(uses).prepare()  # Which raises CycleError, and names the circle.


def test_most_of_the_compiler_knows_only_arrays():
    for path in ROOT.glob("minigrad/compiler/*/*.py"):
        if path.parent.name not in ("capture", "nodes"):
            known = {"compiler", "ops", "threads", "trees", "exclusion"}
            assert parts_used(path) <= known, path


def test_the_product_uses_no_peer_and_the_framework_no_application():
    for path in [*SOURCES, *ROOT.glob("models/**/*.py")]:
        banned = {"torch", "jax", "minigrad_models"} | ({"models"} if path in SOURCES else set())
        assert not banned & {name.split(".")[0] for name in imports(path)}, path


def python(source, folder):
    command = [sys.executable, "-c", source]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def test_importing_is_light(tmp_path):
    loaded = python("import sys, minigrad; print(*sys.modules)", tmp_path).split()
    heavy = ("scipy", "sklearn", "matplotlib", "llvmlite", "PIL", "minigrad.study", "safetensors")
    assert [name for name in loaded if name.startswith((*heavy, "minigrad.compiler.runtime"))] == []


def test_eager_training_needs_neither_compiler_nor_study(tmp_path):
    without = shutil.ignore_patterns("compiler", "study", "__pycache__")
    shutil.copytree(ROOT / "minigrad", tmp_path / "minigrad", ignore=without)
    train = "main(['train', 'digits-classic', '--eager', '--epochs', '1', '--out', 'run'])"
    where = python(f"import minigrad; print(minigrad.__file__)\n"
                   f"from minigrad_models.cli import main; {train}", tmp_path)  # fmt: skip
    assert str(tmp_path) in where
    assert (tmp_path / "run/model.safetensors").exists()


def test_without_llvmlite_everything_runs_eagerly_and_compile_says_so(tmp_path):
    script = """
import sys, warnings
sys.modules["llvmlite"] = None
import minigrad
with warnings.catch_warnings(record=True) as caught:
    softmax = minigrad.compile(lambda x: x.softmax(1))
print(softmax(minigrad.ones(1000, 256)).sum().item(), *(each.message for each in caught))
"""
    said = python(script, tmp_path)
    assert said.startswith("1000.0 Everything runs eagerly") and "llvmlite" in said


def outside(*folders):
    """Each source file outside these folders of the framework, with its syntax tree."""
    for path in [*SOURCES, *ROOT.glob("models/**/*.py")]:
        if not any(path.is_relative_to(ROOT / "minigrad" / folder) for folder in folders):
            yield path.relative_to(ROOT).as_posix(), parsed(path)


def private_names_used(tree):
    """As attributes, or in strings such as generated code. An object's own do not count."""
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    extends_tensor = any(ast.unparse(base) == "Tensor" for node in classes for base in node.bases)
    own = () if extends_tensor else ("self", "cls", "super()")
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in own:
            yield node.attr
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from re.findall(r"(?:^|\.)(_\w+)", node.value)


def test_few_files_touch_what_is_private_to_a_tensor():
    private = {name for name in dir(Tensor) if re.match("_[a-z]", name)} - set(dir(DuckArray))
    assert {"_array", "_node", "_apply"} <= private
    used = {name: private & set(private_names_used(tree)) for name, tree in outside("core", "api")}
    touching = {name: names for name, names in used.items() if names}
    assert len(touching) <= 15, touching


def test_extensions_import_the_engine_through_its_interface():
    allowed = tuple(f"minigrad.core.{name}" for name in ("extension", "dtypes", "grad_mode"))
    wrong = {
        (name, used)
        for name, _ in outside("core", "api")
        for used in imports(ROOT / name)
        if used.startswith("minigrad.core.") and not used.startswith(allowed)
    }
    assert wrong == set()


def assignments(tree):
    """The owner and the name of each attribute or item that is set, by any of the usual means."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
            yield ast.unparse(node.value), node.attr
        elif isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
            yield ast.unparse(node.value), ast.unparse(node.slice).strip("'")
        elif isinstance(node, ast.Call):
            parts = [ast.unparse(x).strip("'") for x in (node.func, *node.args)]
            if "setattr" in parts[:-2]:  # Called here, or handed to something that will call it.
                yield tuple(parts[parts.index("setattr") + 1 :][:2])
            elif parts[0].endswith(".update"):
                yield from ((parts[0], keyword.arg) for keyword in node.keywords)


def test_only_the_engine_dates_nodes_and_sets_the_mode():
    wrong = {
        (name, owner, field)
        for name, tree in outside("core")
        for owner, field in assignments(tree)
        if field == "time" or (owner == "mode" and field in vars(mode))
    }
    assert wrong == set()


def test_nothing_replaces_a_built_in():
    wrong = {
        (name, field)
        for name, tree in outside()
        for owner, field in assignments(tree)
        if "builtins" in owner
    }
    assert wrong == set()
