"""Large layers and optimizer steps compile by themselves, and behave as the plain ops do."""

import threading
import tracemalloc

import numpy as np
import pytest

import minigrad
from minigrad import autograd, nn, optim, study
from minigrad.compiler import set_stance
from minigrad.compiler.nodes.node import LayerNode
from minigrad.compiler.runtime import program_cache
from minigrad.compiler.runtime.launcher import Launcher
from minigrad.core.ancestry import ancestors
from minigrad.nn import functional as F


def batch_norm(x, weight, bias):
    mean, variance = x.new_zeros(len(bias)), x.new_ones(len(bias))
    result = F.batch_norm(x, mean, variance, weight, bias, training=True)
    return result + (mean + variance)[:, None, None]


def attention(q, k, v):
    blocked = minigrad.rand(len(q), 1, 1, k.shape[-2]) < 0.3
    blocked[0] = True
    return F.scaled_dot_product_attention(q, k, v, ~blocked, dropout_p=0.2)


def attention_layer(x, weight):
    layer = nn.MultiheadAttention(24, 4, 0.2, batch_first=True, dtype=x.dtype)
    del layer.in_proj_weight
    layer.in_proj_weight = weight / 10
    padding = minigrad.rand(x.shape[:2]) < 0.3
    return layer(x, x, x, padding, need_weights=False, is_causal=True)[0]


# Most sizes here are odd, so that rows end inside a vector, and batches inside a block.
CASES = {
    "conv": (lambda *x: F.conv2d(*x, 2, 1), (19, 4, 21, 35), (9, 4, 3, 3), (9,)),
    "square": (lambda *x: F.conv2d(*x, 1, 1), (37, 4, 19, 19), (9, 4, 3, 3), (9,)),
    "conv1d": (lambda *x: F.conv1d(*x, padding=2, groups=2), (32, 8, 301), (6, 4, 5)),
    "transposed": (
        lambda *x: F.conv_transpose2d(*x, 2, 1, 1, 2),
        (19, 4, 21, 35),
        (4, 3, 3, 3),
        (6,),
    ),
    "group_norm": (lambda x, w, b: F.group_norm(x, 2, w, b), (19, 4, 21, 35), (4,), (4,)),
    "max_pool": (lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True), (19, 3, 21, 35)),
    "avg_pool": (lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), (19, 3, 21, 35)),
    "batch_norm": (batch_norm, (19, 3, 21, 35), (3,), (3,)),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, 67, w, b), (17, 33, 67), (67,), (67,)),
    "mish": (F.mish, (231, 233)),
    "softmax": (lambda x: F.softmax(x, 1), (35, 37, 33)),
    "log_softmax": (lambda x: F.log_softmax(x, -1), (35, 1001)),
    "attention": (attention, (5, 4, 37, 24), (5, 4, 41, 24), (5, 4, 41, 7)),
    "to itself": (attention_layer, (19, 37, 24), (72, 24)),
    "long": (attention_layer, (3, 131, 24), (72, 24)),
    "causal": (lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True), (19, 37, 24)),
}


def leaves(shapes, dtype=minigrad.float64):
    minigrad.manual_seed(0)
    return [minigrad.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def compiled_nodes(result):
    return [node for node in ancestors([result._node]) if isinstance(node, LayerNode)]


def both_ways(work, error=1e-9):
    with set_stance("force_eager"):
        expected = work(False)
    for actual, wanted in zip(work(True), expected, strict=True):
        np.testing.assert_allclose(actual.detach(), wanted.detach(), error, error, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_one_node_gives_the_values_and_both_orders_of_gradient(name):
    function, *shapes = CASES[name]

    def work(compiled):
        inputs = leaves(shapes)
        result = function(*inputs)
        assert len(compiled_nodes(result)) == compiled
        upstream = minigrad.randn_like(result)
        first = autograd.grad(result, inputs, upstream, retain_graph=True)
        recorded = autograd.grad((result * result).sum(), inputs, create_graph=True)
        second = autograd.grad(sum((g * g).mean() for g in recorded), inputs)
        return [result, *first, *second]

    both_ways(work)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("threads", [1, 3])
def test_single_precision_agrees_too(name, threads, monkeypatch):
    function, *shapes = CASES[name]
    monkeypatch.setattr(minigrad.threads, "count", threads)

    def work(_):
        inputs = leaves(shapes, minigrad.float32)
        result = function(*inputs)
        return [result, *autograd.grad(result, inputs, minigrad.randn_like(result))]

    both_ways(work, 1e-3)


@pytest.mark.parametrize("shape", [(31, 16, 28, 28), (29, 32, 8, 8), (19, 4, 8, 8, 8)])
def test_batch_norm_counts_every_pixel_of_square_pictures(shape):
    x = np.random.default_rng(0).normal(3, 2, shape)
    axes = (0, *range(2, x.ndim))
    mean, variance = minigrad.zeros(shape[1]).double(), minigrad.zeros(shape[1]).double()
    result = F.batch_norm(x, mean, variance, training=True, momentum=1.0, eps=0.0)
    np.testing.assert_allclose(
        result, (x - x.mean(axes, keepdims=True)) / x.std(axes, keepdims=True)
    )
    np.testing.assert_allclose(mean, x.mean(axes))
    np.testing.assert_allclose(variance, x.var(axes, ddof=1))


def test_a_nan_that_no_window_reaches_stays_out_of_the_result():
    def work(_):
        x, weight = leaves([(19, 4, 21, 35), (30, 4, 2, 2)])
        x.data[..., -1] = np.nan
        F.conv2d(x, weight, stride=2).sum().backward()
        assert not weight.grad.isnan().any()
        weight.data[0, 0, 0, 0] = np.nan
        return weight.grad, F.conv_transpose2d(minigrad.ones(19, 30, 21, 35).double(), weight)

    both_ways(work)


def test_small_inputs_and_watched_ops_stay_plain():
    small, large = leaves([(30, 30), (131, 133)], minigrad.float32)
    assert not compiled_nodes(F.gelu(small))
    with autograd.detect_anomaly():
        assert not compiled_nodes(F.gelu(large))
    assert compiled_nodes(F.gelu(large))


def test_study_shows_the_plain_ops():
    (x,) = leaves([(131, 133)], minigrad.float32)
    loss = F.gelu(x).sum()
    assert "normal_cdf" in [step.op for step in study.steps(loss)]
    loss.backward()
    np.testing.assert_allclose(x.grad, autograd.grad(F.gelu(x).sum(), x)[0], atol=1e-6)


def test_study_also_opens_a_fused_layer_within_another():
    (x,) = leaves([(19, 47, 24)])
    loss = F.scaled_dot_product_attention(x, x, x).sum()
    assert "log_softmax" in [step.op for step in study.steps(loss)]
    assert not {"attention", "softmax"} & {step.op for step in study.steps(loss)}


def test_a_hook_sees_and_changes_the_gradient():
    def work(_):
        (x,) = leaves([(231, 233)])
        y = F.mish(x)
        y.register_hook(lambda g: g * 2)
        y.retain_grad()
        y.sum().backward()
        return x.grad, y.grad

    both_ways(work)


@pytest.mark.parametrize("name", ["conv", "layer_norm", "batch_norm", "max_pool", "softmax"])
def test_a_changed_value_is_an_error_exactly_where_it_is_for_the_plain_ops(name):
    function, *shapes = CASES[name]

    def work(_):
        outcomes = []
        for changed in range(len(shapes) + 1):
            inputs = leaves(shapes)
            result = function(*inputs)
            [*inputs, result][changed].data.mul_(2)
            try:
                outcomes += autograd.grad(result, inputs, minigrad.randn_like(result))
            except RuntimeError as error:
                assert "changed in place" in str(error)
                outcomes.append(minigrad.tensor(changed))
        return outcomes

    both_ways(work)


def test_a_wrong_shape_gets_the_usual_error():
    with pytest.raises(RuntimeError, match=r"linear got an input of shape \(512, 90\).*=91"):
        F.linear(minigrad.ones(512, 90), minigrad.ones(99, 91))


def test_no_memory_is_kept_for_each_length():
    norm, x = nn.BatchNorm1d(2), minigrad.ones(32, 2, 2048)
    norm(x[..., :2001])
    tracemalloc.start()
    for length in range(2002, 2042):
        norm(x[..., :length])
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < x.numpy().nbytes


def test_the_same_call_gives_the_same_bits_whatever_was_thrown_out(monkeypatch):
    monkeypatch.setattr(program_cache, "_programs", {})
    monkeypatch.setattr(program_cache, "MAX_PROGRAMS", 1)
    x = minigrad.randn(131, 133)
    first = F.gelu(x)
    F.silu(x.repeat(2, 1)), F.elu(x.repeat(2, 1))
    assert len(program_cache._programs) == 1
    assert F.gelu(x).equal(first)


def test_threads_may_share_a_program():
    inputs, results = [minigrad.randn(64, 600) for _ in range(4)], {}

    def work(i):
        results[i] = [F.softmax(inputs[i], 1) for _ in range(30)]

    workers = [threading.Thread(target=work, args=[i]) for i in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, workers))
    assert all(y.equal(F.softmax(x, 1)) for i, x in enumerate(inputs) for y in results[i])


@pytest.fixture
def launches(monkeypatch):
    counted, launch = [], Launcher.__call__
    monkeypatch.setattr(Launcher, "__call__", lambda *args: counted.append(1) or launch(*args))
    return counted


OPTIMIZERS = {
    "SGD": {"momentum": 0.9, "dampening": 0.1},
    "AdamW": {"amsgrad": True, "maximize": True},
    "RAdam": {},
    "RMSprop": {"centered": True, "momentum": 0.5},
    "Adagrad": {"lr_decay": 0.1},
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_large_step_follows_its_changing_settings(name, launches):
    def work(compiled):
        params = leaves([(300, 300), (7,)])
        optimizer = getattr(optim, name)(params, lr=0.1, **OPTIMIZERS[name])
        for step in range(7):
            for param in params:
                param.grad = minigrad.randn_like(param)
            optimizer.param_groups[0] |= {"lr": 0.1 / (step + 1), "weight_decay": step // 5 * 0.1}
            optimizer.step()
        assert len(launches) == 7 * compiled
        return [*params, *optimizer.state[params[0]].values()]

    both_ways(work)


def test_parameters_that_take_turns_share_a_few_programs(monkeypatch):
    monkeypatch.setattr(program_cache, "_programs", {})
    params = leaves([(300, 300 + i) for i in range(4)])
    optimizer, expected = optim.SGD(params, 1.0), [x.detach().clone() for x in params]
    for turn in range(1, 15):
        for i, param in enumerate(params):
            param.grad = minigrad.ones_like(param) if turn >> i & 1 else None
            expected[i] -= turn >> i & 1
        optimizer.step()
    assert all(map(minigrad.equal, params, expected)) and len(program_cache._programs) == 4


def test_a_users_update_runs_on_every_step():
    class Counting(optim.SGD):
        calls = 0

        def update(self, *args):
            self.calls += 1

    (param,) = leaves([(300, 300)])
    param.grad, optimizer = param.detach(), Counting([param])
    optimizer.step(), optimizer.step()
    assert optimizer.calls == 2


def test_the_stance_switches_everything_off(launches):
    layer, x = nn.Linear(300, 300), minigrad.ones(32, 300)
    fast = minigrad.compile(lambda x: x + 1)

    @set_stance("force_eager")
    def step():
        layer(fast(x)).sum().backward()
        optim.SGD(layer.parameters()).step()

    step()
    assert not launches and fast.call_counts.machine_code == 0
    step.__wrapped__()
    assert len(launches) == 1 and fast.call_counts.machine_code == 1
    with pytest.raises(ValueError, match="force_eager"):
        set_stance("eager")
