import io
import json
import math
import struct
import sys
import tracemalloc

import numpy as np
import pytest
import safetensors.numpy
from twins import assert_same, pytorch

import minigrad
from minigrad import nn


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.safetensors"


def network(lib):
    layers = lib.nn
    return layers.Sequential(
        layers.Conv2d(1, 3, 3), layers.BatchNorm2d(3), layers.Flatten(), layers.Linear(12, 2)
    )


def test_everything_comes_back_as_it_was(path):
    dtypes = ["float16", "float32", "float64", "uint8", "int8", "int16", "int32", "int64", "bool"]
    table = minigrad.arange(6.0).reshape(2, 3)
    saved = {
        "tensors": [table.to(getattr(minigrad, dtype)) for dtype in dtypes],
        "layouts": (table.T, table[:, ::2], table[0].expand(2, 3), table.sum(), table[:0]),
        "plain": [None, True, 2**70, 0.1, math.nan, -math.inf, "naïve \ud800", np.float32(2), {}],
        "a.b": table + 1,
        "a": {"b": table + 2, 1: table + 3, "1": table + 4, (1, "x"): {"tensor": "not one"}},
        "__metadata__": table + 5,
        "\ud800": table + 6,
    }
    minigrad.save(saved, path)
    loaded = minigrad.load(path)
    assert_same(loaded, saved)
    assert list(loaded) == list(saved)
    assert (type(loaded["tensors"]), type(loaded["layouts"])) == (list, tuple)


def test_kinds_survive_and_can_be_written_to():
    file = io.BytesIO()
    minigrad.save([nn.Parameter(minigrad.ones(2)), np.ones(2, ">f4"), minigrad.ones(2)], file)
    parameter, array, tensor = minigrad.load(io.BytesIO(file.getvalue()), map_location="cpu")
    assert type(parameter) is nn.Parameter and parameter.requires_grad
    array += 1
    assert array.tolist() == tensor.add_(1).tolist() == [2, 2]


def test_format_1_still_loads():
    notes = (
        '{"version": 1, "checksum": 3688594074, "contents": {"dict": '
        '[["w", {"tensor": ["w", false]}], [3, {"tuple": [0.5, null]}]]}}'
    )
    data = safetensors.numpy.save({"w": np.float32([1, 2])}, {"minigrad": notes})
    assert_same(minigrad.load(io.BytesIO(data)), {"w": minigrad.tensor([1.0, 2]), 3: (0.5, None)})


def test_weights_move_to_and_from_pytorch(path):
    torch = pytorch()
    from safetensors.torch import load_file, save_file

    images = np.random.default_rng(0).random((5, 1, 4, 4), np.float32)
    ours, theirs = network(minigrad), network(torch)
    ours(images)
    minigrad.save(ours.state_dict(), path)
    theirs.load_state_dict(load_file(path))
    assert_same(ours.eval()(images), theirs.eval()(torch.tensor(images)), atol=1e-6)

    theirs = network(torch)
    theirs(torch.tensor(images))
    save_file(theirs.state_dict(), path)
    ours.load_state_dict(minigrad.load(path))
    assert_same(ours(images), theirs.eval()(torch.tensor(images)), atol=1e-6)

    narrow = torch.randn(2, 3).bfloat16()
    save_file({"w": narrow}, path)
    assert_same(minigrad.load(path), {"w": narrow.float()})


def test_damage_anywhere_is_noticed():
    saved = {"weight": minigrad.arange(4.0), "epoch": 12}
    minigrad.save(saved, file := io.BytesIO())
    data = file.getvalue()
    mark = data.index(b"minigrad")  # Without this word, it is a sound safetensors file.
    places = [*range(mark), *range(mark + len("minigrad"), len(data))]
    flipped = [data[:i] + bytes([data[i] ^ 1]) + data[i + 1 :] for i in places]
    cut = [data[:length] for length in range(len(data))]
    for damaged in [*flipped, *cut, b"<html>Not found</html>"]:
        with pytest.raises(ValueError, match=r"damaged|format"):
            minigrad.load(io.BytesIO(damaged))


def test_a_later_format_asks_for_an_upgrade(path):
    safetensors.numpy.save_file({}, path, {"minigrad": '{"version": 2}'})
    with pytest.raises(ValueError, match=r"format 2.*Upgrade"):
        minigrad.load(path)


def test_an_unsupported_dtype_is_named(path):
    header = json.dumps({"w": {"dtype": "U32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + bytes(4))
    with pytest.raises(ValueError, match=r"w in .* U32"):
        minigrad.load(path)


def test_a_refused_save_keeps_the_old_file(path):
    minigrad.save(1, path)
    with pytest.raises(TypeError, match=r"Linear at model\.0.*state_dict"):
        minigrad.save({"model": [nn.Linear(1, 1)]}, path)
    assert minigrad.load(path) == 1


def test_a_write_that_fails_midway_keeps_the_old_file(path):
    resource = pytest.importorskip("resource")
    minigrad.save(1, path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    large = minigrad.ones(2_000_000)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, limits[1]))  # As if the disk were full.
    try:
        with pytest.raises(OSError, match="cannot write"):
            minigrad.save(large, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert minigrad.load(path) == 1 and list(path.parent.iterdir()) == [path]


def test_paths_that_cannot_be_written(tmp_path):
    for target in tmp_path, tmp_path / "missing" / "file":
        with pytest.raises(OSError, match="cannot write"):
            minigrad.save(1, target)


@pytest.mark.skipif(sys.platform == "win32", reason="making a link there takes a privilege")
def test_saving_through_a_link_updates_its_target(path, tmp_path):
    minigrad.save(1, path)
    (tmp_path / "latest").symlink_to(path)
    minigrad.save(2, tmp_path / "latest")
    assert minigrad.load(path) == 2


def test_permissions_are_those_of_any_file(path, tmp_path):
    (tmp_path / "plain").touch()
    minigrad.save(1, path)
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    path.chmod(0o640)
    before = path.stat().st_mode
    minigrad.save(2, path)
    assert path.stat().st_mode == before


def test_more_text_than_a_header_holds_is_refused_and_the_old_file_kept(tmp_path):
    minigrad.save({"epoch": 1}, file := tmp_path / "state.safetensors")
    with pytest.raises(ValueError, match="more than 100 MB"):
        minigrad.save({"log": "x" * 100_000_000}, file)
    assert minigrad.load(file) == {"epoch": 1}


@pytest.mark.parametrize("name", ["large.safetensors", "large.pt"])
def test_saving_does_not_copy_the_data(tmp_path, name):
    tensors = [minigrad.ones(500, 500) for _ in range(4)]
    minigrad.save(tensors[0][0], tmp_path / name)  # Which imports what saving needs.
    tracemalloc.start()
    minigrad.save(tensors, tmp_path / name)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < tensors[0].numpy().nbytes / 2
