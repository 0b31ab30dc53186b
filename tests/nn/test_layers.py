"""Each layer against PyTorch, and against finite differences."""

import itertools
import re

import numpy as np
import pytest
from compiled import assert_compiles, with_gradients
from hypothesis import given, settings
from hypothesis import strategies as st
from layer_cases import ACTIVATIONS, IMAGES, LAYERS, PAIRED
from twins import assert_twins, pytorch, value_and_gradients

import minigrad
from minigrad import nn
from minigrad.autograd import gradcheck, gradgradcheck
from minigrad.nn import functional as F

every_layer = pytest.mark.parametrize(
    ("name", "args", "options", "shape"), LAYERS, ids=[case[0] for case in LAYERS]
)


def test_every_layer_has_a_case():
    classes = {name for name in dir(nn) if isinstance(getattr(nn, name), type)}
    elsewhere = "Module|Parameter|Sequential|Parallel|Lazy|Loss|Embedding"
    elsewhere += "|RNN|LSTM|GRU|Attention|Transformer"
    layers = {name for name in classes if not re.search(elsewhere, name)}
    assert layers == {case[0] for case in LAYERS + PAIRED} | {"MaxUnpool2d"}


@every_layer
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_start_values_and_gradients_match_pytorch(name, args, options, shape, dtype):
    def program(lib):
        layer = getattr(lib.nn, name)(*args, **options).to(getattr(lib, dtype))
        results = [{key: value.clone() for key, value in layer.state_dict().items()}]
        for parameter in layer.parameters():
            parameter.data.uniform_(-1, 1)
        for training in True, True, False:
            layer.train(training).zero_grad()
            x = (lib.rand(shape, dtype=getattr(lib, dtype)) * 8 - 3).requires_grad_()
            results.append(value_and_gradients(lib, layer(x), x, *layer.parameters()))
        return results, layer.state_dict()

    assert_twins(program, atol=2e-5 if dtype == "float32" else 1e-6)


@every_layer
def test_layer_compiles(name, args, options, shape):
    layer = getattr(nn, name)(*args, **options)
    assert_compiles(with_gradients(layer, list(layer.parameters())), minigrad.randn(shape))


@every_layer
@settings(max_examples=settings().max_examples // 5)
@given(seed=st.integers(0, 2**32), training=st.booleans())
def test_gradients_match_finite_differences(name, args, options, shape, seed, training):
    """Along one random direction for the input and each parameter, to first and second order."""
    minigrad.manual_seed(seed)
    layer = getattr(nn, name)(*args, **options).double().train(training)
    shapes = {"x": shape} | {key: value.shape for key, value in layer.named_parameters()}
    lines = {key: minigrad.randn(2, *shapes[key]).double() * 2 for key in shapes}

    def run(distances):
        minigrad.manual_seed(seed + 1)  # The same dropout mask and upstream gradient each time.
        moved = {key: lines[key][0] + t * lines[key][1] for key, t in zip(lines, distances)}
        x = moved.pop("x")
        vars(layer).update(moved)
        result = layer(x)
        return (result * minigrad.randn(result.shape)).sum()

    start = minigrad.zeros(len(shapes), dtype=minigrad.float64, requires_grad=True)
    assert gradcheck(run, [start]) and gradgradcheck(run, [start])


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_match_pytorch_at_kinks_and_far_out(name):
    def program(lib):
        x = lib.tensor([-1e4, -100, -20, -1, 0, 1, 6, 20, 100, 1e4], requires_grad=True)
        return value_and_gradients(lib, getattr(lib.nn, name)()(x), x)

    assert_twins(program)


@pytest.mark.parametrize(
    "name", ["ReLU", "ReLU6", "LeakyReLU", "ELU", "SELU", "SiLU", "Mish", "Hardtanh", "Dropout"]
)
def test_inplace_overwrites_the_input(name):
    def program(lib):
        x = lib.randn(4, 5, requires_grad=True)
        hidden = x * 2
        assert getattr(lib.nn, name)(inplace=True)(hidden) is hidden
        return value_and_gradients(lib, hidden, x)

    assert_twins(program)


@every_layer
def test_a_layer_may_be_followed_by_an_inplace_one(name, args, options, shape):
    layer = getattr(nn, name)(*args, **options)
    x = minigrad.randn(shape, requires_grad=True)
    assert (F.relu(layer(x * 1), inplace=True) >= 0).all()


@pytest.mark.parametrize(("name", "args"), PAIRED)
def test_layers_of_two_inputs(name, args):
    def program(lib):
        layer = getattr(lib.nn, name)(*args)
        a, b = (lib.randn(4, 5, requires_grad=True) for _ in range(2))
        return value_and_gradients(lib, layer(a, b), a, b, *layer.parameters())

    assert_twins(program)
    assert_compiles(with_gradients(getattr(nn, name)(*args)), *minigrad.randn(2, 4, 5).clone())


@pytest.mark.parametrize("settings", [(2,), (3, 2, 1)])
def test_unpooling_puts_the_maxima_back(settings):
    def program(lib):
        x = lib.randn(IMAGES, requires_grad=True)
        pooled, places = lib.nn.MaxPool2d(*settings, return_indices=True)(x)
        unpool = lib.nn.MaxUnpool2d(*settings)
        restored = unpool(pooled, places, x.shape)
        overlapping = len(settings) > 1  # PyTorch then counts a gradient once for each window.
        return places, restored if overlapping else value_and_gradients(lib, restored, x)

    assert_twins(program)


@pytest.mark.parametrize("options", [{"max_norm": 1.5}, {"scale_grad_by_freq": True}])
def test_embedding_options_match_pytorch(options):
    def program(lib):
        layer = lib.nn.Embedding(5, 4, **options)
        return value_and_gradients(lib, layer(lib.tensor([0, 3, 3, 1])), layer.weight), layer.weight

    assert_twins(program)


@pytest.mark.parametrize("hard", [False, True])
def test_gumbel_softmax_matches_pytorch(hard):
    def program(lib):
        x = lib.randn(4, 5, requires_grad=True)
        return value_and_gradients(lib, lib.nn.functional.gumbel_softmax(x, 0.5, hard), x)

    assert_twins(program)


@pytest.mark.parametrize("kind", ["weight_norm", "spectral_norm"])
@pytest.mark.parametrize("name", ["Conv1d", "ConvTranspose1d"])
def test_normalised_weights_match_pytorch(kind, name):
    def program(lib):
        layer = getattr(lib.nn.utils, kind)(getattr(lib.nn, name)(3, 4, 2))
        twice = layer(lib.randn(2, 3, 5)) + layer(lib.randn(2, 3, 5))
        results = value_and_gradients(lib, twice, *layer.parameters()), layer.state_dict()
        return results, getattr(lib.nn.utils, f"remove_{kind}")(layer).state_dict()

    assert_twins(program, atol=1e-5)


def test_lazy_layers_match_pytorch():
    def program(lib):
        nn = lib.nn
        pictures = nn.LazyConv2d(3, 2), nn.LazyBatchNorm2d(), nn.Flatten(2)
        rows = nn.LazyConv1d(2, 3), nn.LazyBatchNorm1d(), nn.LazyLinear(2)
        model = nn.Sequential(*pictures, *rows).double()
        optimizer = lib.optim.SGD(model.parameters(), 0.1)
        for _ in range(2):
            model(lib.rand(IMAGES).double()).square().mean().backward()
            optimizer.step()
        return model.state_dict(), model[-1].in_features

    assert_twins(program)


def lazy_network(nn):
    pictures = nn.LazyConv2d(4, 2, groups=2), nn.LazyBatchNorm2d(affine=False), nn.Flatten()
    return nn.Sequential(*pictures, nn.LazyLinear(2), nn.LazyBatchNorm1d())


def test_a_lazy_layer_becomes_the_ordinary_one():
    def program(lib):
        model = lazy_network(lib.nn)
        model(lib.rand(IMAGES))
        return [type(x).__name__ for x in [*model, *model.parameters()]], repr(model[3])

    assert_twins(program)


def test_a_lazy_layer_loads_a_state_dict_before_its_first_call():
    def program(lib):
        trained, fresh, x = lazy_network(lib.nn), lazy_network(lib.nn), lib.rand(IMAGES)
        trained(x)
        fresh.load_state_dict(trained.state_dict())
        return fresh.state_dict(), lib.rand(2)

    assert_twins(program)
    trained, fresh, x = lazy_network(nn), lazy_network(nn), minigrad.rand(IMAGES)
    trained(x)
    held = list(fresh.parameters())
    with pytest.raises(RuntimeError, match=r"3\.bias has shape"):
        fresh.load_state_dict(trained.state_dict() | {"3.bias": minigrad.ones(5)})
    assert type(fresh[0]) is nn.LazyConv2d and not fresh[0].weight.numel()
    fresh.load_state_dict(trained.state_dict())
    assert fresh(x).equal(trained(x)) and type(fresh[0]) is nn.Conv2d
    assert list(map(id, fresh.parameters())) == list(map(id, held))


def test_a_lazy_layer_cannot_be_initialised_before_it_has_weights():
    with pytest.raises(ValueError, match="Call the network on a batch first"):
        nn.init.xavier_uniform_(nn.LazyLinear(3).weight)


def test_parameters_as_one_vector():
    def program(lib):
        layer = lib.nn.Linear(3, 2)
        vector = lib.nn.utils.parameters_to_vector(layer.parameters())
        lib.nn.utils.vector_to_parameters(vector.flip(0), layer.parameters())
        return vector, layer.state_dict()

    assert_twins(program)


@pytest.mark.parametrize("shape", [(5, 3), (2, 3, 4)])
def test_orthogonal_matches_pytorch(shape):
    assert_twins(lambda lib: lib.nn.init.orthogonal_(lib.empty(shape), 2))


def test_a_transposed_convolution_reaches_a_given_size():
    assert_twins(lambda lib: lib.nn.ConvTranspose2d(4, 1, 3, 2, 1)(lib.rand(IMAGES), (10, 11)))


@pytest.mark.parametrize("padding_idx", [None, 0, -2])
@pytest.mark.parametrize("indices", [[[0, 3, 3], [1, 0, 4]], 3])
def test_embedding_matches_pytorch(padding_idx, indices):
    def program(lib):
        layer = lib.nn.Embedding(5, 4, padding_idx)
        return value_and_gradients(lib, layer(lib.tensor(indices)), layer.weight)

    assert_twins(program)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=6))
def test_embedding_gradient_matches_finite_differences(indices):
    table = minigrad.linspace(-1, 2, 8, dtype=minigrad.float64).reshape(4, 2).requires_grad_()

    def squares(weight):
        return F.embedding(minigrad.tensor(indices), weight) ** 2

    assert gradcheck(squares, [table]) and gradgradcheck(squares, [table])


def test_pretrained_embedding_is_frozen():
    layer = nn.Embedding.from_pretrained(minigrad.eye(3))
    assert layer(minigrad.tensor([2])).tolist() == [[0, 0, 1]]
    assert not layer.weight.requires_grad


def test_every_small_pooling_geometry_matches_pytorch():
    def program(lib):
        results, pools = {}, lib.nn.functional
        sizes = itertools.product([4, 5, 7], [1, 2, 3, 4], [1, 2, 3], [0, 1, 2], [False, True])
        for case in sizes:
            length, kernel, stride, padding, ceil = case
            if padding <= kernel // 2:
                x = lib.rand(1, 1, length, 6) - 1
                results[case] = [
                    pools.max_pool2d(x, kernel, stride, padding, ceil_mode=ceil),
                    pools.avg_pool2d(x, kernel, stride, padding, ceil, True),
                    pools.avg_pool2d(x, kernel, stride, padding, ceil, False),
                ]
        return results

    assert_twins(program)


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("sizes", [(1, 2, 3, 0), (2, -1, -2, 1), (0, 0, 0, 0)])
def test_pad_matches_pytorch(mode, sizes):
    def program(lib):
        x = lib.rand(IMAGES, requires_grad=True)
        padded = lib.nn.functional.pad(x, sizes, mode, 2.5 if mode == "constant" else None)
        return value_and_gradients(lib, padded, x)

    assert_twins(program)


def test_normalize_matches_pytorch():
    def program(lib):
        x = lib.rand(3, 4, requires_grad=True)
        return value_and_gradients(lib, lib.nn.functional.normalize(x), x)

    assert_twins(program)


def test_tied_maxima_give_the_gradient_to_the_first():
    x = minigrad.ones(1, 2, 2, requires_grad=True)
    F.max_pool2d(x, 2).backward()
    assert x.grad.tolist() == [[[1, 0], [0, 0]]]


def test_overlapping_pool_windows_add_up():
    x = minigrad.zeros(1, 1, 5, 5)
    x[0, 0, 2, 2] = 1
    largest, mean = (pool(x.requires_grad_(), 3, 2).sum() for pool in (F.max_pool2d, F.avg_pool2d))
    assert minigrad.autograd.grad(largest, x)[0][0, 0, 2, 2].item() == 4
    assert minigrad.autograd.grad(mean, x)[0][0, 0, 2, 2].item() == pytest.approx(4 / 9)


@pytest.mark.parametrize("function", [F.logsigmoid, F.softplus])
def test_stable_formulas_have_their_gradient_at_zero(function):
    x = minigrad.zeros((), requires_grad=True)
    function(x).backward()
    assert x.grad.item() == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("base", "args"), [(nn.Linear, (2, 2)), (nn.Conv2d, (1, 1, 2)), (nn.LayerNorm, (2,))]
)
def test_a_subclass_sets_its_own_start_values(base, args):
    class Sevens(base):
        def reset_parameters(self):
            nn.init.constant_(self.weight, 7)

    assert (Sevens(*args).weight == 7).all()


@pytest.mark.parametrize("name", ["LayerNorm", "BatchNorm1d"])
def test_half_precision_variances_do_not_overflow(name):
    x = [[300, -300], [-290, 5]]
    assert_twins(lambda lib: getattr(lib.nn, name)(2).half()(lib.tensor(x).half()), atol=1e-3)


def test_layers_take_ndarrays():
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(8, 3))
    images = np.linspace(0, 1, 32, dtype=np.float32).reshape(2, 1, 4, 4)
    assert minigrad.equal(model(images), model(minigrad.tensor(images)))


def test_a_refused_batch_leaves_the_statistics_alone():
    layer = nn.BatchNorm1d(3)
    with pytest.raises(ValueError, match="eval"):
        layer(minigrad.ones(1, 3))
    assert layer.num_batches_tracked.item() == 0 and not layer.running_mean.any()


@pytest.mark.parametrize(
    ("layer", "shape", "message"),
    [
        (lambda: nn.Linear(4, 3), (2, 5), r"\(2, 5\).*in_features"),
        (lambda: nn.Conv2d(1, 3, 3), (2, 8, 8), r"1 input channels.*\(2, 8, 8\) has 2.*unsqueeze"),
        (lambda: nn.Conv2d(1, 3, 3), (2, 64), r"height, width.*\(2, 64\)"),
        (lambda: nn.Conv2d(1, 3, 5), (1, 1, 4, 4), r"\(1, 1, 4, 4\).*larger than the input"),
        (lambda: nn.Conv2d(3, 4, 1, groups=2), (), "groups=2 must divide"),
        (lambda: nn.Conv2d(1, 1, 3, stride=0), (), "stride takes"),
        (lambda: nn.Conv2d(1, 1, 3, 2, "same"), (1, 4, 4), "stride 1"),
        (lambda: nn.MaxPool2d(2, padding=2), (1, 4, 4), "more than half"),
        (lambda: nn.MaxPool2d(5), (1, 4, 4), "larger than the input"),
        (lambda: nn.BatchNorm1d(1), (4, 3), r"\(1,\).*\(4, 3\).*num_features"),
        (lambda: nn.BatchNorm2d(3), (4, 3), r"height, width.*\(4, 3\)"),
        (lambda: nn.LayerNorm(1), (4, 3), r"\(1,\).*\(4, 3\)"),
        (lambda: nn.ConvTranspose2d(1, 3, 3), (2, 8, 8), r"1 input channels.*has 2"),
        (lambda: nn.ConvTranspose1d(1, 1, 3, 2, 0, 2), (1, 8), "below the stride"),
        (lambda: nn.GroupNorm(2, 4), (3, 6), r"\(3, 6\).*\(4,\)"),
        (lambda: nn.Upsample(4, mode="bilinear"), (1, 4, 4), "2 more dimensions"),
        (lambda: nn.Upsample(4, 2), (1, 4, 4), "either size or scale_factor"),
        (lambda: nn.PixelShuffle(2), (3, 4, 4), "multiples of 4"),
        (lambda: nn.Dropout(1.5), (), "not 1.5"),
    ],
)
def test_errors_name_the_cause(layer, shape, message):
    with pytest.raises(ValueError, match=message):
        layer()(minigrad.ones(shape))


@pytest.mark.parametrize("index", [-1, 5])
def test_embedding_refuses_an_index_out_of_range(index):
    with pytest.raises(IndexError, match=f"index {index}, but .* 0 to 4"):
        nn.Embedding(5, 2)(minigrad.tensor([0, index]))


def test_embedding_refuses_a_mask_for_indices():
    with pytest.raises(TypeError, match="integer"):
        nn.Embedding(2, 2)(minigrad.tensor([True, False]))


@every_layer
def test_printing_matches_pytorch(name, args, options, shape):
    ours, theirs = (repr(getattr(lib.nn, name)(*args, **options)) for lib in (minigrad, pytorch()))
    theirs = theirs.replace("(2,)", "2").replace("(0,)", "0") if "Avg" in name else theirs
    assert ours == theirs
