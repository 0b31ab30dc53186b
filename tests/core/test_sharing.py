"""Memory is shared with NumPy as in PyTorch, and no write through NumPy spoils a gradient."""

import tracemalloc

import numpy as np
import pytest
from compiled import assert_close, assert_ran
from twins import assert_twins

import minigrad
from minigrad import nn, study
from minigrad.core import sharing
from minigrad.nn import functional as F


@pytest.mark.parametrize("make", ["from_numpy", "as_tensor", "asarray", "Tensor", "FloatTensor"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_array_is_shared_where_pytorch_shares_it(make, dtype):
    def program(lib):
        array = np.zeros((3, 4), dtype)
        x = getattr(lib, make)(array.T[1:])
        array[0] = 7
        x[1] += 8
        return x, array.tolist()

    assert_twins(program)


@pytest.mark.parametrize("export", [lambda x: x.numpy(), np.asarray, np.array])
@pytest.mark.parametrize("dtype", ["float16", "float32", "int64", "bool"])
def test_a_tensor_is_shared_where_pytorch_shares_it(export, dtype):
    def program(lib):
        x = lib.zeros(3, 4, dtype=getattr(lib, dtype))
        array = export(x.T[1:])
        array[0] = 1
        x[1] = 1
        return x, array.tolist(), array.dtype

    assert_twins(program)


def test_what_cannot_be_shared_is_copied():
    numbers = np.arange(4.0)
    for array in numbers[::-1], numbers.astype(">f8"), np.broadcast_to(numbers, (2, 4)):
        x = minigrad.from_numpy(array)
        assert x.tolist() == array.tolist()
        x.zero_()
        assert array.any()


class Scaling(minigrad.autograd.Function):
    @staticmethod
    def forward(ctx, w, x):
        ctx.save_for_backward(x)
        return w * x

    @staticmethod
    def backward(ctx, g):
        return g * ctx.saved_tensors[0], None


def scanned(w, x):
    return minigrad.scan(lambda h, row: ((h * row + w[0]).tanh(), None), w[0], x)[0]


def recurrent(w, x):
    minigrad.manual_seed(0)
    layer = nn.RNN(200, 200, bias=False)
    del layer.weight_ih_l0
    layer.weight_ih_l0 = w / 100
    return layer(x)[0]


# Each kind of node that saves values.
USES = {
    "op": lambda w, x: w * x,
    "view": lambda w, x: w[0] * x.T[3],
    "heavy": lambda w, x: F.conv1d(x[None], w[..., None]),
    "Function": Scaling.apply,
    "compiled": minigrad.compile(lambda w, x: w * x),
    "scan": scanned,
    "recurrent": recurrent,
}
VALUES = np.random.default_rng(0).random((200, 200), np.float32)


def gradient(use, x, change=lambda: None):
    w = minigrad.ones(200, 200, requires_grad=True)
    loss = use(w, x).sum()
    change()
    loss.backward()
    return w.grad


@pytest.mark.parametrize("name", USES)
def test_memory_that_was_shared_beforehand_may_be_written(name):
    expected = gradient(USES[name], minigrad.tensor(VALUES))
    array = VALUES.copy()
    assert_close(gradient(USES[name], minigrad.from_numpy(array), lambda: array.fill(9)), expected)
    x = minigrad.tensor(VALUES)
    part = x.numpy().T[1:]  # Which outlives the array that `numpy` returned.
    assert_close(gradient(USES[name], x, lambda: part.fill(9)), expected)


@pytest.mark.parametrize("name", USES)
@pytest.mark.parametrize("kept", [False, True])
def test_a_write_to_memory_that_was_shared_afterwards_is_an_error(name, kept):
    x, arrays = minigrad.tensor(VALUES), []

    def shuffle():
        np.random.default_rng(0).shuffle(array := x.numpy())
        arrays.extend([array] * kept)

    with pytest.raises(RuntimeError, match="changed in place"):
        gradient(USES[name], x, shuffle)
    # Neither reading nor an earlier write is one.
    expected = gradient(USES[name], x.clone())
    assert_close(gradient(USES[name], x, lambda: (x.numpy().sum(), arrays.clear())), expected)


def test_each_part_is_guarded_but_read_only_once(monkeypatch):
    x, reads = minigrad.ones(3, 4), []
    loss = (x * minigrad.ones(4, requires_grad=True)).sum()
    monkeypatch.setattr(
        sharing, "_crc", lambda part, real=sharing._crc: reads.append(1) or real(part)
    )
    assert sum(x.numpy()[0, 0] for _ in range(50)) == 50 and len(reads) == 1
    loss.backward(retain_graph=True)
    x[1].numpy()[0] = 5
    x[2].numpy()
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


def test_a_saved_result_is_guarded_too():
    y = minigrad.ones(3, requires_grad=True).exp()
    y.detach().numpy()[0] = 0
    with pytest.raises(RuntimeError, match="changed in place"):
        y.sum().backward()


def test_a_function_may_change_its_input_through_numpy():
    class Doubling(minigrad.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            x.numpy()[...] *= 2
            ctx.mark_dirty(x)
            return x

        @staticmethod
        def backward(ctx, g):
            return 2 * g

    w = minigrad.ones(2, requires_grad=True)
    Doubling.apply(y := w + 0)
    y.sum().backward()
    assert y.tolist() == w.grad.tolist() == [2, 2]


def test_a_loop_saves_one_copy_of_an_unchanged_weight():
    weight, h = minigrad.from_numpy(np.eye(300)), minigrad.ones(1, 300).double().requires_grad_()
    tracemalloc.start()
    for _ in range(100):
        h = h @ weight.T
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 * weight.numpy().nbytes


def test_compiled_code_sees_writes_and_makes_them():
    array = np.ones(3)
    total = minigrad.from_numpy(array)
    add = minigrad.compile(lambda x: total.add_(x).sum())
    assert add(minigrad.ones(3)) == 6
    array[0] = 10
    assert add(minigrad.ones(3)) == 17 and array.tolist() == [11, 3, 3]
    assert_ran(add, 2)


@pytest.mark.parametrize("alias", [lambda x: x.numpy(), lambda x: minigrad.from_numpy(x.numpy())])
def test_a_compiled_function_notices_memory_that_is_shared_by_way_of_numpy(alias):
    state = minigrad.zeros(3)
    step = minigrad.compile(lambda x: state.add_(1) * x)
    assert step(alias(minigrad.zeros(3))).tolist() == [0, 0, 0]
    with pytest.warns(minigrad.EagerWarning, match="share"):
        assert step(alias(state)).tolist() == [4, 4, 4]
    assert step(alias(minigrad.zeros(3))).tolist() == [0, 0, 0]
    assert_ran(step, 2, eager=1)


@pytest.mark.filterwarnings("ignore::minigrad.EagerWarning")
def test_sharing_inside_a_compiled_function():
    def both_ways(x):
        array = np.zeros(3)
        shared = minigrad.from_numpy(array)
        array[0] = 1
        before = x * shared
        shared[1] = 2
        return before, x * array

    def scale(array):
        return minigrad.as_tensor(array).mul_(2).sum()

    assert_close(minigrad.compile(both_ways)(minigrad.ones(3)), both_ways(minigrad.ones(3)))
    assert minigrad.compile(scale)(array := np.ones(3)) == 6 and array.tolist() == [2, 2, 2]
    doubled = minigrad.compile(lambda array: minigrad.from_numpy(array) * 2)
    assert doubled(np.ones(2)).tolist() == [2, 2]
    assert_ran(doubled, 1)


def test_a_drawing_names_shared_data():
    def drawn(make):
        w, images = minigrad.ones(3, requires_grad=True), make(np.ones(3, np.float32))
        loss = (w * images).sum()
        return str(study.draw(loss))

    assert "images" in drawn(minigrad.tensor) == drawn(minigrad.from_numpy)
