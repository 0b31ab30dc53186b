"""`minigrad run` and `compat.install`: a program's `torch` is minigrad, in all that it starts."""

import os
import subprocess
import sys
import types

import pytest
from minigrad_models import cli

import minigrad

PROGRAM = """
import importlib.metadata, multiprocessing, subprocess, sys
import torch, torchvision.transforms.functional
import torch.nn.functional as F
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.data import DataLoader

def home(_=None):
    return type(torch.ones(1)).__module__.partition(".")[0]

def error_of(statement):
    try:
        exec(statement)
    except (ImportError, AttributeError) as error:
        return str(error)

if __name__ == "__main__":
    import helper, minigrad
    assert helper.torch is torch and home() == "minigrad"
    assert F is minigrad.nn.functional and F.__name__ == "minigrad.nn.functional"
    assert torchvision.transforms is minigrad.vision.transforms
    assert torch.linalg is minigrad.linalg
    assert importlib.metadata.version("torch") == torch.__version__ != minigrad.__version__
    assert (2, 9) < torch.__version__ and "2.9.1" <= torch.__version__ < "10"
    assert "has no torch.quantization" in error_of("import torch.quantization")
    assert "has no torch.tanhh" in error_of("torch.tanhh")
    assert "lightning cannot work" in error_of("import lightning.pytorch")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(home, [0]) == ["minigrad"]
    print(sys.argv[1:])
    sys.exit(7)
"""


def run(folder, *words, program=("-m", "minigrad_models", "run")):
    command = [sys.executable, *program, *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_program_runs_as_it_is(tmp_path):
    (tmp_path / "my code").mkdir()
    (tmp_path / "my code/train.py").write_text(PROGRAM)
    (tmp_path / "my code/helper.py").write_text("import torch")
    result = run(tmp_path, "my code/train.py", "--help", "-m", "a b")
    assert (result.stderr, result.stdout, result.returncode) == ("", "['--help', '-m', 'a b']\n", 7)


def test_a_module_runs_and_a_library_that_cannot_work_says_so(tmp_path):
    (tmp_path / "pytorch_lightning.py").write_text("import torch")
    (tmp_path / "train.py").write_text("import sys; print(sys.argv[1:]); import pytorch_lightning")
    result = run(tmp_path, "-m", "train", "-h")
    assert (result.stdout, result.returncode) == ("['-h']\n", 1)
    assert "pytorch_lightning cannot work while minigrad stands in" in result.stderr


def test_one_call_does_the_same_and_a_library_follows(tmp_path):
    pytest.importorskip("einops")
    cell = """
import minigrad; minigrad.compat.install(); minigrad.compat.install()
import torch
from einops.layers.torch import Reduce
x = minigrad.ones(2, 3, requires_grad=True)
Reduce("a b -> a", "mean")(x).sum().backward()
torch.testing.assert_close(x.grad, torch.full((2, 3), 1 / 3))
"""
    result = run(tmp_path, cell, program=["-c"])
    assert (result.stderr, result.returncode) == ("", 0)


def test_it_is_too_late_once_pytorch_is_imported(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(__file__="torch/__init__.py"))
    before = list(sys.path), dict(os.environ)
    with pytest.raises(RuntimeError, match="Restart"):
        minigrad.compat.install()
    assert (sys.path, os.environ) == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [([], "name the program"), (["trian.py"], "no file trian.py"), (["a.ipynb"], "install()")],
)
def test_what_cannot_be_run_is_named(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.ipynb").touch()
    assert cli.main(["run", *words]) == 1
    assert cause in capsys.readouterr().err
