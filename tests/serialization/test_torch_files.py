"""PyTorch's files, in both directions. PyTorch itself writes and reads the other side."""

import argparse
import collections
import dataclasses
import datetime
import enum
import io
import pathlib
import warnings
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from layer_cases import LAYERS
from twins import assert_same, pytorch

import minigrad
from minigrad import nn

DTYPES = ["float16", "float32", "float64", "uint8", "int8", "int16", "int32", "int64", "bool"]
either_format = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "older"])


def saved_by(lib, value, **options):
    file = io.BytesIO()
    file.name = "saved.pt"
    lib.save(value, file, **options)
    return io.BytesIO(file.getvalue())


def checkpoint(lib):
    table = lib.arange(6.0).reshape(2, 3)
    return {
        "dtypes": [table.to(getattr(lib, name)) for name in [*DTYPES, "uint16"]],
        "layouts": (table.T, table[:, ::2], table[0].expand(2, 3), table.sum(), table[:0]),
        "plain": [None, True, 2**70, -0.1, "naïve", b"\xff", {1, 2}, {(1, "x"): []}],
        "parameter": lib.nn.Parameter(table + 1),
        "frozen": lib.nn.Parameter(table + 2, requires_grad=False),
        "size": table.size(),
    }


def assert_checkpoint(loaded, lib):
    assert_same(loaded, checkpoint(lib))
    assert type(loaded["parameter"]) is type(loaded["frozen"]) is lib.nn.Parameter
    assert (loaded["parameter"].requires_grad, loaded["frozen"].requires_grad) == (True, False)
    assert loaded["size"].numel() == 6


@either_format
@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pytorchs_checkpoint_opens(zipped, protocol):
    options = {"_use_new_zipfile_serialization": zipped, "pickle_protocol": protocol}
    numpy = {"best": np.float64(0.5), "counts": np.eye(2, 3).T, "names": np.array(["a", "bc"])}
    file = saved_by(pytorch(), [checkpoint(pytorch()), numpy], **options)
    tensors, arrays = minigrad.load(file)
    assert_checkpoint(tensors, minigrad)
    np.testing.assert_equal(arrays, numpy)


@pytest.mark.parametrize("name", ["model.pt", "MODEL.PTH", "model.pth.tar", "acc_0.98.pt"])
@pytest.mark.parametrize("mmap", [False, True])
def test_pytorch_opens_ours(tmp_path, name, mmap):
    minigrad.save(checkpoint(minigrad), tmp_path / name)
    assert_checkpoint(pytorch().load(tmp_path / name, weights_only=True, mmap=mmap), pytorch())


def test_ours_opens_here_under_any_name(tmp_path):
    minigrad.save(checkpoint(minigrad), tmp_path / "a.pt")
    assert_checkpoint(minigrad.load((tmp_path / "a.pt").rename(tmp_path / "a.bin")), minigrad)
    minigrad.save({"w": minigrad.ones(2)}, tmp_path / "b.ckpt")
    assert not zipfile.is_zipfile(tmp_path / "b.ckpt")
    assert minigrad.load((tmp_path / "b.ckpt").rename(tmp_path / "b.pt"))["w"].tolist() == [1, 1]


def test_each_storage_starts_on_a_boundary():
    file = saved_by(minigrad, [minigrad.full((n,), 7, dtype=minigrad.uint8) for n in (9, 70, 11)])
    data = file.getvalue()
    starts = [i for i in range(1, len(data)) if data[i : i + 9] == b"\7" * 9 and data[i - 1] != 7]
    assert [start % 64 for start in starts] == [0, 0, 0]


class Colour(enum.StrEnum):
    RED = "red"


def test_what_pytorch_refuses_by_default_is_saved_as_its_plain_kind():
    point = collections.namedtuple("Point", "x y")(np.float32(1), Colour.RED)
    file = saved_by(minigrad, collections.defaultdict(list, a=np.arange(3, dtype=">i4"), b=point))
    ours = minigrad.load(file)
    assert type(ours["a"]) is np.ndarray and ours["a"].tolist() == [0, 1, 2]
    assert repr(ours["b"]) == "(1.0, 'red')"
    file.seek(0)
    theirs = pytorch().load(file, weights_only=True)
    assert (theirs["a"].tolist(), theirs["b"]) == ([0, 1, 2], (1.0, "red"))


slices = st.builds(slice, st.integers(0, 3), st.integers(2, 6), st.integers(1, 3))
views = st.lists(st.tuples(slices, slices, st.booleans()), min_size=1, max_size=4)


@given(views, st.sampled_from(["to", "from", "from older", "ours"]))
def test_views_share_memory_as_they_did(cuts, way):
    torch = pytorch()

    def made(lib):
        table = lib.arange(30.0).reshape(5, 6)
        return [table[i, j].T if turned else table[i, j] for i, j, turned in cuts]

    writer, reader = {"to": (minigrad, torch), "ours": (minigrad, minigrad)}.get(
        way, (torch, minigrad)
    )
    file = saved_by(writer, made(writer), _use_new_zipfile_serialization=way != "from older")
    loaded, expected = reader.load(file), made(torch)
    for view in (*loaded, *expected):
        view += 100
    assert_same(loaded, expected)


def test_a_write_to_one_view_is_noticed_by_a_graph_of_another():
    table = minigrad.ones(2, 2)
    whole, row = minigrad.load(saved_by(minigrad, [table, table[0]]))
    loss = (whole * minigrad.ones(2, requires_grad=True)).sum()
    row += 1
    with pytest.raises(RuntimeError, match="in place"):
        loss.backward()


def test_a_small_view_is_saved_without_the_rest():
    assert len(saved_by(minigrad, minigrad.ones(1000, 1000)[:2, 0]).getvalue()) < 2000


def test_a_file_from_a_gpu_arrives_on_the_cpu():
    torch = pytorch()
    saved = [torch.tensor([1.5, -2]), torch.tensor([3.0]).bfloat16(), torch.device("cuda", 1)]
    data = saved_by(torch, saved, _use_new_zipfile_serialization=False).getvalue()
    data = data.replace(b"X\3\0\0\0cpu", b"X\6\0\0\0cuda:1").replace(
        b"torch\nFl", b"torch.cuda\nFl"
    )
    assert b"cuda:1" in data
    wide, narrow, place = minigrad.load(io.BytesIO(data))
    assert_same([wide, narrow], [saved[0], saved[1].float()])
    assert place == minigrad.device("cpu")


def test_an_archive_that_was_packed_again_opens():
    packed = io.BytesIO()
    old = zipfile.ZipFile(saved_by(minigrad, checkpoint(minigrad)))
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
    packed.seek(0)
    assert_checkpoint(minigrad.load(packed), minigrad)


# Whole models.

SEQUENCE = (3, 2, 4)
MODELS = [
    *LAYERS,
    ("LSTM", (4, 3, 2), {"bidirectional": True, "proj_size": 2}, SEQUENCE),
    ("GRU", (4, 3), {"bias": False}, SEQUENCE),
    ("RNN", (4, 3), {"nonlinearity": "relu"}, SEQUENCE),
    ("RNNCell", (4, 3), {"nonlinearity": "relu"}, (2, 4)),
    ("LSTMCell", (4, 3), {}, (2, 4)),
    ("GRUCell", (4, 3), {}, (2, 4)),
    ("TransformerEncoderLayer", (4, 2, 8), {"activation": "gelu", "batch_first": True}, SEQUENCE),
    ("TransformerEncoderLayer", (4, 2, 8), {"activation": "torch.tanh"}, SEQUENCE),
    ("Transformer", (4, 2, 1, 1, 8), {}, SEQUENCE),
]


@pytest.mark.parametrize("way", ["to", "from"])
def test_every_layer_moves_as_a_whole_model(way):
    torch = pytorch()
    writer, reader = (minigrad, torch) if way == "to" else (torch, minigrad)
    for name, args, options, shape in MODELS:
        inputs = [np.random.default_rng(0).random(shape, np.float32)] * (
            1 + (name == "Transformer")
        )
        options = {key: writer.tanh if x == "torch.tanh" else x for key, x in options.items()}
        with warnings.catch_warnings(action="ignore"):
            model = getattr(writer.nn, name)(*args, **options).eval()
            loaded = reader.load(saved_by(writer, model), weights_only=False)
            results = [
                m(*map(lib.tensor, inputs)) for m, lib in ((loaded, reader), (model, writer))
            ]
        assert type(loaded) is getattr(reader.nn, name)
        assert_same(*results, name, rtol=1e-4, atol=1e-5)
        assert list(loaded.state_dict()) == list(model.state_dict())
        assert repr(loaded).startswith(name)


@dataclasses.dataclass(slots=True)
class Settings:
    width: int


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.settings, self.activation, self.mask = Settings(3), nn.functional.relu, np.ones(3, "f")
        self.layers = nn.ModuleList([nn.Linear(3, 3), nn.utils.weight_norm(nn.Linear(3, 3))])
        self.head, self.lazy = nn.Linear(3, 3), nn.LazyLinear(2)
        self.head.weight = self.layers[0].weight
        self.register_buffer("scale", minigrad.ones(3), persistent=False)
        self.generator = minigrad.Generator().manual_seed(1)

    def forward(self, x):
        for layer in self.layers:
            x = self.activation(layer(x)) * self.mask
        return self.head(x) * self.scale + minigrad.rand(3, generator=self.generator)


@pytest.fixture
def defined(monkeypatch):
    """Pickle finds a class through `sys.modules`, where pytest need not have put this file."""
    import sys
    import types

    module = types.ModuleType(__name__)
    vars(module).update(globals())
    monkeypatch.setitem(sys.modules, __name__, module)


@pytest.mark.parametrize("name", ["model.pth", "model.pkl", "model"])
def test_a_program_gets_its_model_and_optimizer_back(tmp_path, name, defined):
    model = Net()
    optimizer = minigrad.optim.Adam(model.parameters())
    schedule = minigrad.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
    args = argparse.Namespace(out=pathlib.Path("runs"), day=datetime.date(2020, 1, 2), c=Colour.RED)

    def step(model, optimizer):
        optimizer.zero_grad()
        model(minigrad.ones(2, 3)).sum().backward()
        optimizer.step()
        return model.state_dict()

    step(model, optimizer)
    minigrad.save([model, schedule, args], tmp_path / name)
    with pytest.raises(ValueError, match=r"holds .*Net.*weights_only=False"):
        minigrad.load(tmp_path / name)
    copy, its_schedule, its_args = minigrad.load(tmp_path / name, weights_only=False)
    assert (type(copy), copy.settings, its_args) == (Net, Settings(3), args)
    assert copy.head.weight is copy.layers[0].weight
    assert_same(step(copy, its_schedule.optimizer), step(model, optimizer))
    assert copy.lazy(minigrad.ones(5)).shape == (2,)


def test_a_compiled_model_is_saved_as_the_model():
    pytest.importorskip("llvmlite")
    file = saved_by(minigrad, minigrad.compile(nn.Linear(1, 1)))
    assert type(minigrad.load(file, weights_only=False)) is nn.Linear


def test_a_setting_or_hook_that_would_be_lost_is_refused():
    torch = pytorch()
    hooked = torch.nn.ReLU()
    hooked.register_forward_hook(torch.nn.functional.relu)
    pooling = torch.nn.AdaptiveMaxPool2d(1, return_indices=True)
    for model, cause in (hooked, "_forward_hooks"), (pooling, "return_indices"):
        with pytest.raises(ValueError, match=cause):
            minigrad.load(saved_by(torch, model), weights_only=False)


def test_what_cannot_be_pickled_keeps_the_old_file(tmp_path):
    minigrad.save(1, tmp_path / "model.pt")
    model = nn.ReLU()
    model.rule = lambda x: x
    with pytest.raises(TypeError, match=r"lambda.*state_dict"):
        minigrad.save(model, tmp_path / "model.pt")
    assert minigrad.load(tmp_path / "model.pt") == 1
