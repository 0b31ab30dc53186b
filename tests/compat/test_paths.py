"""What does nothing on a CPU imports and runs. What is left out imports, and says so when used."""

import importlib
import importlib.util
import sys

import pytest
from twins import assert_twins, pytorch

import minigrad
from minigrad import nn
from minigrad.compat.paths import PATHS


@pytest.mark.parametrize("path", [path for path, _, _ in PATHS])
def test_each_path_imports_and_is_one_of_pytorchs(path):
    assert importlib.import_module(f"minigrad.{path}").__name__ == f"minigrad.{path}"
    pytorch()
    assert f"torch.{path}" in sys.modules or importlib.util.find_spec(f"torch.{path}")


def test_a_step_written_for_gpus_matches_pytorch():
    def program(lib):
        lib.backends.cudnn.benchmark = lib.backends.cuda.matmul.allow_tf32 = False
        lib.set_float32_matmul_precision("highest")
        lib.cuda.manual_seed_all(1)
        model = lib.nn.DataParallel(lib.nn.modules.linear.Linear(3, 2))
        optimizer, scaler = lib.optim.SGD(model.parameters(), 0.1), lib.cuda.amp.GradScaler()
        recomputed = importlib.import_module(f"{lib.__name__}.utils.checkpoint").checkpoint
        with lib.autocast("cuda"), lib.cuda.amp.autocast(), lib.amp.autocast("cpu", enabled=False):
            loss = recomputed(
                model, lib.autograd.Variable(lib.rand(4, 3)), use_reentrant=False
            ).sum()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update()
        return model.state_dict(), scaler.state_dict(), scaler.get_scale()

    if pytorch().cuda.is_available():
        pytest.skip("PyTorch would use its GPU")
    assert_twins(program)


@pytest.mark.parametrize(
    ("use", "advice"),
    [
        ("T.ones(2).to(T.bfloat16)", "use float32"),
        ("T.zeros(2, dtype=T.complex64)", "real and imaginary"),
        ("T.fft.rfft(T.ones(2))", "real and imaginary"),
        ("T.ones(2).to_sparse()", "index_add"),
        ("T.sparse.mm(1, 2)", "index_add"),
        ("T.cuda.FloatTensor(2)", "CPU alone"),
        ("T.autocast('cpu')", "enabled=False"),
        ("T.amp.GradScaler('cpu')", "enabled=False"),
        ("from minigrad.distributed import init_process_group as start; start()", "one process"),
        ("class Mine(T.nn.parallel.DistributedDataParallel): pass\nMine()", "one process"),
        ("T.hub.load('a', 'b')", "minigrad.load"),
    ],
)
def test_what_is_left_out_says_so(use, advice):
    with pytest.raises((NotImplementedError, TypeError), match=f"left out on purpose.*{advice}"):
        exec(use, {"T": minigrad})


def test_a_module_is_no_instance_of_what_is_left_out():
    assert not isinstance(nn.ReLU(), nn.parallel.DistributedDataParallel)


def test_the_usual_ways_to_load_onto_the_cpu(tmp_path):
    minigrad.save(minigrad.ones(1), tmp_path / "one", _use_new_zipfile_serialization=False)
    for place in "cpu", {"cuda:0": "cpu"}, lambda storage, location: storage:
        assert minigrad.load(tmp_path / "one", map_location=place).tolist() == [1]


@pytest.mark.parametrize(
    "arguments",
    [
        "T.tensor([1.0, 2]), T.tensor([1.0, 2.000001])",
        "T.tensor([1.0, 2]), T.tensor([1.0, 2.0001])",
        "T.tensor([1.0, 2]), T.tensor([1.0, 2.0001]), rtol=0, atol=0.001",
        "T.ones(1), T.ones(1).double()",
        "T.ones(1), T.ones(1).double(), check_dtype=False",
        "T.ones(1), T.ones(2)",
        "T.tensor([10**7]), T.tensor([10**7 + 1])",
        "T.tensor(T.nan), T.tensor(T.nan)",
        "T.tensor(T.nan), T.tensor(T.nan), equal_nan=True",
        "{'a': [1.0, T.ones(2, requires_grad=True)]}, {'a': [1.0, T.ones(2)]}",
        "{'a': [1.0, 2.0]}, {'a': [1.0, 2.1]}",
        "[1.0], [1.0, 2.0]",
    ],
)
def test_assert_close_judges_as_pytorch_does(arguments):
    def passes(lib):
        try:
            eval(f"T.testing.assert_close({arguments})", {"T": lib})
        except AssertionError:
            return False
        return True

    assert passes(minigrad) == passes(pytorch())


def test_any_device_may_be_named_but_only_the_cpu_used():
    def program(lib):
        named = lib.device("cuda:1"), lib.device("cuda", 1), lib.device("mps"), lib.device("cpu")
        return [(str(x), repr(x), x.type, x.index, x == named[0]) for x in named]

    gpu = minigrad.device("cuda:0")
    for use in minigrad.ones(1).to, minigrad.nn.Linear(1, 1).to, minigrad.Generator:
        with pytest.raises(RuntimeError, match="CPU alone"):
            use(gpu)
    with pytest.raises(RuntimeError, match="no device 'cuda:0'"):
        minigrad.ones(1, device=gpu)
    assert_twins(program)
