"""Recurrent layers, attention and Transformers, against PyTorch and compiled."""

import pytest
from compiled import assert_compiles, with_gradients
from hypothesis import given
from hypothesis import strategies as st
from twins import assert_twins, pytorch, value_and_gradients

import minigrad
from minigrad import nn
from minigrad.nn import functional as F

KINDS = [
    ("RNN", {}),
    ("RNN", {"nonlinearity": "relu"}),
    ("GRU", {}),
    ("LSTM", {}),
    ("LSTM", {"proj_size": 2}),
]
every_kind = pytest.mark.parametrize(("name", "special"), KINDS)
stacks = st.fixed_dictionaries(
    {"num_layers": st.integers(1, 3), "dropout": st.sampled_from([0, 0.3])}
    | dict.fromkeys(["bias", "batch_first", "bidirectional"], st.booleans())
)


def leaves(value):
    if isinstance(value, tuple | list):
        return [leaf for part in value for leaf in leaves(part)]
    return [] if value is None else [value]


def outcome(lib, results, layer, *inputs):
    """The results with their shapes, the weights, and the gradients of inputs and weights."""
    joined = lib.cat([part.reshape(-1) for part in leaves(results)])
    gradients = value_and_gradients(lib, joined, *inputs, *layer.parameters())
    return results, list(layer.state_dict().items()), gradients


@every_kind
@given(options=stacks, shape=st.sampled_from([(5, 2, 3), (1, 4, 3), (4, 3)]))
def test_recurrent_layers_match_pytorch(name, special, options, shape):
    def program(lib):
        layer = getattr(lib.nn, name)(3, 4, **options, **special)
        x = lib.randn(shape, requires_grad=True)
        _, state = layer(x)
        return outcome(lib, layer(x, state), layer, x), repr(layer)

    assert_twins(program, atol=1e-5)


@every_kind
@given(options=stacks, lengths=st.lists(st.integers(1, 4), min_size=1, max_size=4))
def test_packed_sequences_match_pytorch(name, special, options, lengths):
    def program(lib):
        layer, rnn = getattr(lib.nn, name)(3, 4, **options, **special), lib.nn.utils.rnn
        x = lib.randn(len(lengths), 5, 3, requires_grad=True)
        packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        output, state = layer(packed, layer(packed)[1])
        padded, counts = rnn.pad_packed_sequence(output, options["batch_first"], -1.0, 6)
        return outcome(lib, (padded, state), layer, x), counts, packed

    assert_twins(program, atol=1e-5)


@pytest.mark.parametrize("name", ["RNNCell", "GRUCell", "LSTMCell"])
@pytest.mark.parametrize(("shape", "bias"), [((2, 3), True), ((3,), False)])
def test_cells_match_pytorch(name, shape, bias):
    def program(lib):
        cell, x = getattr(lib.nn, name)(3, 4, bias), lib.randn(shape, requires_grad=True)
        return outcome(lib, cell(x, cell(x)), cell, x), repr(cell)

    assert_twins(program)


def test_padding_and_packing_match_pytorch():
    def program(lib):
        rnn, parts = lib.nn.utils.rnn, [lib.randn(n, 2) for n in (3, 2, 2)]
        packed = rnn.pack_sequence(parts)
        padded = rnn.pad_sequence(parts), rnn.pad_sequence(parts, True, 7, "left")
        return padded, packed, rnn.pad_packed_sequence(packed), rnn.unpack_sequence(packed)

    assert_twins(program)


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
def test_recurrent_layers_compile(name):
    layer = getattr(nn, name)(3, 4, 2, dropout=0.2, bidirectional=True, batch_first=True)
    step = with_gradients(lambda x: layer(x)[0], list(layer.parameters()))
    assert_compiles(step, minigrad.randn(2, 2, 3))


def mask(lib, kind, *shape, blocks=True):
    """Of floats or booleans, which leave each query at least the first key."""
    if kind is not bool:
        return kind and lib.randn(shape)
    blocked = (lib.rand(shape) < 0.4) & (lib.arange(shape[-1]) > 0)
    return blocked if blocks else ~blocked


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (None, {}),
        (None, {"is_causal": True, "scale": 0.3}),
        (None, {"enable_gqa": True}),
        (bool, {"dropout_p": 0.3}),
        (float, {}),
    ],
)
def test_scaled_dot_product_attention_matches_pytorch(kind, options):
    def program(lib):
        heads = 2 if options.get("enable_gqa") else 4
        shapes = (2, 4, 3, 5), (2, heads, 6, 5), (2, heads, 6, 7)
        inputs = [lib.randn(shape, requires_grad=True) for shape in shapes]
        allowed = mask(lib, kind, 2, 1, 3, 6, blocks=False)
        result = lib.nn.functional.scaled_dot_product_attention(*inputs, allowed, **options)
        return value_and_gradients(lib, result, *inputs)

    assert_twins(program)


def test_a_query_that_may_look_nowhere_gives_zeros_and_no_nan():
    x = minigrad.randn(2, 3, requires_grad=True)
    result = F.scaled_dot_product_attention(x, x, x, minigrad.tensor([[False] * 2, [True] * 2]))
    result.sum().backward()
    assert not result[0].any() and result[1].all() and x.grad.isfinite().all()


@given(
    options=st.fixed_dictionaries(
        {"dropout": st.sampled_from([0, 0.3]), "kdim": st.sampled_from([None, 5])}
        | dict.fromkeys(["bias", "add_bias_kv", "add_zero_attn", "batch_first"], st.booleans())
    ),
    call=st.fixed_dictionaries(
        dict.fromkeys(["need_weights", "average_attn_weights"], st.booleans())
    ),
    batch=st.sampled_from([(), (3,)]),
    kinds=st.tuples(*[st.sampled_from([None, bool, float])] * 2),
    per_head=st.booleans(),
)
def test_multihead_attention_matches_pytorch(options, call, batch, kinds, per_head):
    def program(lib):
        layer = lib.nn.MultiheadAttention(6, 2, **options)
        inputs = [
            lib.randn(
                *((*batch, n) if options["batch_first"] else (n, *batch)), width
            ).requires_grad_()
            for n, width in [(4, 6), (7, options["kdim"] or 6), (7, 6)]
        ]
        padding = mask(lib, kinds[0], *batch, 7)
        blocked = mask(lib, kinds[1], *[6 if batch else 2][:per_head], 4, 7)
        return outcome(lib, layer(*inputs, padding, attn_mask=blocked, **call), layer, *inputs)

    assert_twins(program, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"norm_first": True, "activation": "gelu", "bias": False},
        {"batch_first": True, "dropout": 0},
        {"batch_first": True},
        {"batch_first": True, "norm_first": True},
    ],
)
def test_transformer_matches_pytorch(options):
    def program(lib):
        model = lib.nn.Transformer(8, 2, 2, 2, 5, **options).double()
        source, target = (lib.randn(3, 3, 8, dtype=lib.double, requires_grad=True) for _ in "st")
        padding, causal = mask(lib, bool, 3, 3), model.generate_square_subsequent_mask(3).double()
        result = model(source, target, None, causal, None, padding, None, padding)
        return outcome(lib, result, model, source, target), causal

    assert_twins(program)


def test_transformer_compiles():
    model = nn.Transformer(4, 2, 1, 1, 5, batch_first=True)

    def run(source, target, padding):
        return model(source, target, src_key_padding_mask=padding, tgt_is_causal=True)

    inputs = minigrad.randn(2, 3, 4), minigrad.randn(2, 5, 4), mask(minigrad, bool, 2, 3)
    assert_compiles(with_gradients(run, list(model.parameters())), *inputs)


def test_an_encoder_loads_pytorchs_weights():
    torch = pytorch()
    ours, theirs = (lib.nn.TransformerEncoderLayer(4, 2, 5).eval() for lib in (minigrad, torch))
    ours.load_state_dict({name: x.numpy() for name, x in theirs.state_dict().items()})
    x = torch.randn(3, 2, 4)
    assert ours(x.numpy()).allclose(minigrad.tensor(theirs(x).detach().numpy()), atol=1e-5)


X = minigrad.ones(5, 2, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.LSTM(3, 4)(X), r"time, batch, 3.*\(5, 2, 4\).*input_size"),
        (lambda: nn.LSTM(4, 4)(X, X[:1]), r"\(1, 2, 4\) and \(1, 2, 4\)"),
        (lambda: nn.GRU(4, 4, batch_first=True)(X, X[:1]), r"\(1, 5, 4\).*\(1, 2, 4\)"),
        (lambda: nn.GRUCell(4, 4)(X[0], X[0, :1]), r"\(2, 4\).*\(1, 4\)"),
        (lambda: nn.GRU(4, 4)(X[:0]), "at least one step"),
        (lambda: nn.RNN(4, 4, nonlinearity="elu"), "'tanh' or 'relu'"),
        (lambda: nn.utils.rnn.pack_padded_sequence(X, [3, 2, 2, 1, 1]), "batch_first"),
        (lambda: nn.utils.rnn.pack_padded_sequence(X, [6, 2]), "from 1 to 5"),
        (lambda: nn.utils.rnn.pack_padded_sequence(X, [2, 3]), "enforce_sorted"),
        (lambda: nn.MultiheadAttention(4, 3), "must divide"),
        (lambda: nn.MultiheadAttention(4, 2)(X, X[:, :1], X[:, :1]), "length, batch"),
        (lambda: nn.MultiheadAttention(4, 2)(X, X, X, X[..., 0]), r"\(5, 2\).*\(2, 5\)"),
        (lambda: nn.MultiheadAttention(4, 2)(X, X, X, attn_mask=X[0]), r"\(2, 4\).*\(5, 5\)"),
        (lambda: F.scaled_dot_product_attention(X, X, X, X.long()), "booleans or floats"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call()


def test_the_names_of_the_weights_are_where_d2l_looks_for_them():
    def program(lib):
        layer = lib.nn.LSTM(2, 3, 2, bidirectional=True, proj_size=1)
        return [(name, layer._parameters[name]) for name in layer._flat_weights_names]

    assert_twins(program)
