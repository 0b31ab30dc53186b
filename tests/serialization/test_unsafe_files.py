"""A PyTorch file that is damaged, or names code, gets an error. Nothing is imported or run."""

import io
import pickle
import sys
import tracemalloc
import types
import zipfile

import pytest
from twins import assert_same, pytorch

import minigrad
from minigrad import nn, serialization
from minigrad.serialization.torch_reading import MAGIC_NUMBER

either_way = pytest.mark.parametrize("weights_only", [True, False])


def archive(instructions, **storages):
    """A file whose pickle has these instructions."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as members:
        members.writestr("model/data.pkl", b"\x80\2" + instructions + b".")
        for key, data in storages.items():
            members.writestr(f"model/data/{key}", data)
    return io.BytesIO(file.getvalue())


def pushed(value):
    return pickle.dumps(value, 2)[2:-1]


def tensor(count, offset, shape, strides):
    storage = b"(" + pushed("storage") + b"ctorch\nFloatStorage\n" + pushed("a") + pushed("cpu")
    numbers = b"".join(map(pushed, (offset, shape, strides)))
    return b"ctorch._utils\n_rebuild_tensor\n(" + storage + pushed(count) + b"tQ" + numbers + b"tR"


@pytest.fixture
def ran(monkeypatch):
    """A module `program` of things that report being run, and the list that they report to."""
    calls = []

    def report(name):
        return lambda *args, **kwargs: calls.append(name)

    def layer(name, *methods):
        return type(name, (nn.Module,), {method: report(method) for method in methods})

    module = types.ModuleType("program")
    module.function, module.__getattr__ = report("function"), report("__getattr__")
    module.Plain = layer("Plain", "__new__", "__init__", "__setattr__", "__setitem__", "append")
    module.Restoring = layer("Restoring", "__setstate__")
    module.Closing = layer("Closing", "__del__")
    monkeypatch.setitem(sys.modules, "program", module)
    return calls


PLAIN = b"cprogram\nPlain\n)\x81"
CODE = {
    "a call": (b"cprogram\nfunction\n)R", r"program\.function"),
    "a function as a value": (b"cprogram\nfunction\n", r"program\.function"),
    "a constructor": (b"cprogram\nPlain\n)R", "Plain"),
    "an old constructor": (b"(iprogram\nPlain\n", "instruction"),
    "a __setstate__": (b"cprogram\nRestoring\n)\x81}b", "Restoring"),
    "a __del__": (b"cprogram\nClosing\n)\x81", "Closing"),
    "a __setitem__": (PLAIN + b"NNs", "Plain"),
    "an append": (PLAIN + b"Na", "Plain"),
    "a module's __getattr__": (b"cprogram\nlazy\n", r"program\.lazy"),
    "a default factory": (b"ccollections\ndefaultdict\ncprogram\nPlain\n\x85R", "defaultdict|type"),
    "a changed class": (b"cprogram\nPlain\nN" + pushed({"forward": 1}) + b"\x86b", "Plain|make"),
    "a getattr": (
        b"c__builtin__\ngetattr\n" + PLAIN + pushed("append") + b"\x86R",
        "getattr|append",
    ),
    "an import": (b"cthis\ns\n", r"this\.s"),
    "a function of ours": (b"ctorch\nsave\n", r"torch\.save"),
    "a layer's constructor": (b"ctorch.nn\nReLU\n)R", "ReLU"),
}


@either_way
@pytest.mark.parametrize("kind", CODE)
def test_code_is_named_and_not_run(kind, weights_only, ran):
    instructions, name = CODE[kind]
    with pytest.raises(ValueError, match=name):
        minigrad.load(archive(instructions), weights_only=weights_only)
    assert ran == [] and "this" not in sys.modules


def test_a_model_is_restored_without_running_its_class(ran):
    model = minigrad.load(archive(PLAIN + pushed({"width": 3}) + b"b"), weights_only=False)
    assert (type(model).__name__, model.width, ran) == ("Plain", 3, [])


def test_a_function_runs_only_while_the_program_vouches_for_it(ran):
    with serialization.safe_globals([sys.modules["program"].function]):
        minigrad.load(archive(b"cprogram\nfunction\n)R"))
    with pytest.raises(pickle.UnpicklingError, match="add_safe_globals"):
        minigrad.load(archive(b"cprogram\nfunction\n)R"))
    assert ran == ["function"]


def test_a_plain_pickle_is_not_run_either(ran):
    with pytest.raises(ValueError, match=r"program\.function"):
        minigrad.load(io.BytesIO(b"\x80\2cprogram\nfunction\n)R."))
    with pytest.raises(ValueError, match="plain pickle"):
        minigrad.load(io.BytesIO(pickle.dumps({"a": 1})))
    assert ran == []


HUGE = (2**40).to_bytes(8, "little")
TOO_LARGE = {
    "storage": (tensor(10**9, 0, (1,), (1,)), "more bytes"),
    "shape": (tensor(2, 0, (10**9,), (1,)), "past the end"),
    "offset": (tensor(2, 2, (1,), (1,)), "past the end"),
    "stride": (tensor(2, 1, (2,), (-1,)), "not valid"),
    "bytes": (b"\x8e" + HUGE, "too early"),
    "bytearray": (b"\x96" + HUGE, "too early"),
    "set": (b"c__builtin__\nset\n" + pushed(range(10**9)) + b"\x85R", "range"),
    "deep key": (b"})" + b"\x85" * 1000 + b"Ns", "nested"),
    "wide key": (b"})" + b"2\x86" * 60 + b"Ns", "far more data"),
}


@pytest.mark.parametrize("kind", TOO_LARGE)
def test_sizes_are_checked_before_memory_is_taken(kind):
    assert minigrad.load(archive(tensor(2, 1, (1,), (1,)), a=bytes(8))).tolist() == [0]
    instructions, cause = TOO_LARGE[kind]
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=cause):
            minigrad.load(archive(instructions, a=bytes(8)), weights_only=False)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_a_member_that_unpacks_to_far_more_than_the_file_is_refused():
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as members:
        members.writestr("model/data.pkl", bytes(2_000_000))
    with pytest.raises(ValueError, match="claim more bytes"):
        minigrad.load(io.BytesIO(file.getvalue()))


def test_the_older_format_checks_its_sizes_too():
    start = b"".join(pickle.dumps(x, 2) for x in (MAGIC_NUMBER, 1001, {}))
    with pytest.raises(ValueError, match="more bytes"):
        minigrad.load(io.BytesIO(start + tensor(10**9, 0, (1,), (1,)) + b"."))


def small(lib, **options):
    file = io.BytesIO()
    file.name = "small.pt"
    lib.save({"weight": lib.arange(4.0), "epoch": 12}, file, **options)
    return file.getvalue()


def test_a_truncated_file_is_noticed():
    for data in small(minigrad), small(pytorch(), _use_new_zipfile_serialization=False):
        for length in range(len(data)):
            with pytest.raises(ValueError, match=r"damaged|cannot load"):
                minigrad.load(io.BytesIO(data[:length]))


def test_damage_to_an_archive_is_noticed_or_changes_nothing():
    data = small(minigrad)
    for i in range(len(data)):
        try:
            loaded = minigrad.load(io.BytesIO(data[:i] + bytes([data[i] ^ 1]) + data[i + 1 :]))
        except ValueError:
            continue
        assert_same(loaded, {"weight": minigrad.arange(4.0), "epoch": 12})


def test_what_is_no_checkpoint_says_what_it_is():
    with pytest.raises(ValueError, match="git lfs pull"):
        minigrad.load(io.BytesIO(b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n"))
    torch, file = pytorch(), io.BytesIO()
    torch.save(torch.eye(2).to_sparse(), file)
    with pytest.raises(ValueError, match=r"_rebuild_sparse_tensor, which minigrad lacks"):
        minigrad.load(io.BytesIO(file.getvalue()))
    with zipfile.ZipFile(file := archive(b"N"), "a") as members:
        members.writestr("model/constants.pkl", b"")
    with pytest.raises(ValueError, match="TorchScript"):
        minigrad.load(io.BytesIO(file.getvalue()))
