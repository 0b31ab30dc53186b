"""Install minigrad's wheel in Pyodide, under node, and run tests there.

    python tests/pyodide/check.py [--keep FOLDER] [PYTEST ARGUMENT ...]

It needs node and npm. Pyodide comes from npm, and the wheels come from PyPI. Without arguments it
runs the tests of the engine, the ops, `nn`, the optimizers and the course.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PYODIDE = "pyodide@314.0.8"
PACKAGES = ["numpy", "micropip", "pytest", "hypothesis"]
TESTS = [f"tests/{name}" for name in ("core", "ops", "autograd", "nn", "optim", "course")]
TESTS.append("tests/pyodide/same_numbers.py")


def call(*words, cwd):
    subprocess.run(list(map(str, words)), cwd=cwd, check=True)


def fetch(folder):
    """Pyodide, and wheels for the Python in it."""
    call(shutil.which("npm") or "npm", "install", "--silent", "--prefix", ".", PYODIDE, cwd=folder)
    info = json.loads((folder / "node_modules/pyodide/pyodide-lock.json").read_bytes())["info"]
    platform = f"pyemscripten_{info['abi_version']}_wasm32"
    wanted = ["--platform", platform, "--python-version", info["python"], "--only-binary", ":all:"]
    call(
        sys.executable,
        "-m",
        "pip",
        "download",
        "-q",
        "-d",
        "wheels",
        *wanted,
        *PACKAGES,
        cwd=folder,
    )


def build(folder):
    """minigrad's wheel, and a copy of the tests with nothing beside it that could be imported."""
    for name in "source", "dist", "work":
        shutil.rmtree(folder / name, ignore_errors=True)
    for name in "minigrad", "models", "docs":
        shutil.copytree(ROOT / name, folder / "source" / name)
    shutil.copytree(ROOT / "tests", folder / "work/tests")
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, folder / "source")
    shutil.copy(ROOT / "pyproject.toml", folder / "work")
    shutil.copy(HERE / "inside.py", folder / "work")
    shutil.copy(HERE / "run.mjs", folder)
    call(sys.executable, "tests/pyodide/same_numbers.py", cwd=folder / "work")
    call(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "-q",
        "--no-deps",
        "-w",
        "dist",
        "./source",
        cwd=folder,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the downloads for next time")
    args, tests = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(args.keep or scratch).resolve() / "pyodide"
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "wheels").exists():
            fetch(folder)
        build(folder)
        return subprocess.run(["node", "run.mjs", *(tests or TESTS)], cwd=folder).returncode


if __name__ == "__main__":
    sys.exit(main())
