"""A beginner's mistakes get their true cause, and correct programs get no advice."""

import copy
import pickle
import traceback

import numpy as np
import pytest
from PIL import Image

import minigrad
from minigrad import nn, ones
from minigrad.api import ShapeError
from minigrad.nn import functional as F
from minigrad.vision import transforms


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU())
        self.head = nn.Sequential(nn.Linear(2 * 6 * 6, 10))

    def forward(self, x):
        return self.head(self.features(x))


def files_in_traceback(error):
    return {frame.filename for frame in traceback.extract_tb(error.__traceback__)}


def test_a_forgotten_flatten_names_the_shape_the_layer_and_the_cure():
    with pytest.raises(ShapeError) as caught:
        Net()(ones(5, 1, 8, 8))
    cause, place = str(caught.value).splitlines()
    assert "(5, 2, 6, 6)" in cause and "nn.Flatten()" in cause
    assert "Net.head[0], which is Linear(in_features=72" in place
    frames = traceback.extract_tb(caught.value.__traceback__)
    assert [(frame.filename, frame.name) for frame in frames[1:]] == [(__file__, "forward")]
    assert caught.value.__context__ is None
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_compiled_model_gives_the_same_message():
    with pytest.raises(ShapeError, match=r"nn.Flatten\(\).*\n.*Net.head\[0\]"):
        minigrad.compile(Net())(ones(5, 1, 8, 8))


@pytest.mark.parametrize(
    ("layer", "shape", "cure"),
    [
        (nn.Linear(64, 3), (5, 1, 8, 8), "x.flatten(1)"),
        (nn.Linear(1, 3), (5,), "x.unsqueeze(1)"),
        (nn.Linear(4, 3), (5, 4, 7), "x.transpose(1, 2)"),
        (nn.Sequential(nn.Flatten(), nn.Linear(64, 3)), (8, 8), "x.unsqueeze(0)"),
        (nn.Conv2d(1, 2, 3), (5, 8, 8), "x.unsqueeze(1)"),
        (nn.Conv2d(1, 2, 3), (8, 8), "x[None, None]"),
        (nn.Conv2d(1, 2, 3), (5, 64), "x.reshape(-1, 1, 8, 8)"),
        (nn.Conv2d(3, 2, 3), (5, 8, 8, 3), "x.permute(0, 3, 1, 2)"),
        (nn.Conv2d(3, 2, 3), (8, 8, 3), "x.permute(2, 0, 1)"),
        (nn.Conv1d(3, 2, 3), (5, 8, 3), "x.permute(0, 2, 1)"),
        (nn.ConvTranspose2d(3, 2, 3), (5, 8, 8, 3), "x.permute(0, 3, 1, 2)"),
        (nn.BatchNorm1d(3), (5, 8, 3), "x.permute(0, 2, 1)"),
        (nn.BatchNorm1d(3).eval(), (3,), "x.unsqueeze(0)"),
        (nn.BatchNorm2d(3), (3, 8, 8), "x.unsqueeze(0)"),
    ],
)
def test_the_advised_change_of_the_input_cures_it(layer, shape, cure):
    x = ones(shape)
    with pytest.raises(ShapeError) as caught:
        layer(x)
    assert cure in str(caught.value) and str(shape) in str(caught.value)
    assert files_in_traceback(caught.value) == {__file__}
    assert layer(eval(cure)).isfinite().all()


@pytest.mark.parametrize(
    ("layer", "shape", "cure"),
    [
        (nn.Linear(9, 3), (5, 7), "in_features=7"),
        (nn.Linear(9, 3), (5, 2, 4, 4), "in_features=32"),
        (nn.Conv2d(3, 2, 3), (5, 1, 8, 8), "in_channels=1"),
        (nn.BatchNorm2d(3), (5, 2, 8, 8), "num_features=2"),
    ],
)
def test_a_wrong_size_is_told_the_right_one(layer, shape, cure):
    with pytest.raises(ShapeError, match=f"[Ss]et {cure}"):
        layer(ones(shape))


def test_a_wrong_bias_is_not_blamed_on_the_input():
    with pytest.raises(ShapeError, match=r"cannot take shape .*\(7,\)"):
        F.linear(ones(5, 4), ones(3, 4), ones(7))


def test_an_index_outside_a_table_names_the_table():
    with pytest.raises(IndexError, match=r"index 9.*\n.*Sequential\[0\], which is Embedding\(4"):
        nn.Sequential(nn.Embedding(4, 2))(minigrad.tensor([9]))


@pytest.mark.parametrize("recording", [True, False])
def test_the_pair_from_an_lstm_has_to_be_unpacked(recording):
    model = nn.Sequential(nn.LSTM(3, 4), nn.Linear(4, 2))
    with minigrad.set_grad_enabled(recording), pytest.raises(Exception, match="unpack it"):
        model(ones(5, 3))


def test_other_errors_keep_their_message_and_their_frames():
    class Own(nn.Module):
        def forward(self, x):
            raise TypeError("mine")

    with pytest.raises(TypeError, match=r"^mine$") as caught:
        nn.Sequential(Own())(ones(1))
    assert len(files_in_traceback(caught.value)) > 1


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.uint8])
def test_float64_and_integer_inputs_train_as_float32_ones_do(dtype):
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten(2), nn.LSTM(4, 3))
    other = copy.deepcopy(model)
    x = np.random.default_rng(0).integers(0, 9, (5, 1, 4, 4))
    model(minigrad.tensor(x.astype(dtype)))[0].sum().backward()
    other(minigrad.tensor(x).float())[0].sum().backward()
    for ours, plain in zip(model.parameters(), other.parameters()):
        assert ours.grad.dtype == minigrad.float32
        assert ours.grad.allclose(plain.grad, atol=1e-4)


def modules_of(package):
    found = {name: getattr(package, name) for name in dir(package)}
    kinds = {name: x for name, x in found.items() if isinstance(x, type)}
    return {name: x for name, x in kinds.items() if issubclass(x, nn.Module)}


def test_every_module_refuses_to_be_built_from_its_input():
    x = ones(5, 3)
    take_tensors = {"Module", "Identity", "ParameterList", "DataParallel", "Sequential"}
    for name, kind in modules_of(nn).items():
        if name not in take_tensors:
            with pytest.raises(TypeError, match=f"{name}.* Build it first"):
                kind(x, x) if name.endswith("Loss") else kind(x)
    for name, kind in modules_of(transforms).items():
        with pytest.raises(TypeError, match=f"{name}.* Build it first"):
            kind(Image.new("L", (4, 4)))


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: nn.ReLU(minigrad.tensor(1.0)), "Build it first"),
        (lambda: nn.Softmax(np.ones(3), dim=0), "Build it first"),
        (lambda: nn.MSELoss(input=ones(1), target=ones(1)), "Build it first"),
        (lambda: nn.Sequential(ones(3)), "Build the network first"),
        (lambda: nn.Sequential(nn.ReLU), r"write ReLU\(...\)"),
        (lambda: nn.Sequential(F.relu), r"nn.ReLU\(\) for F.relu"),
        (lambda: nn.Sequential([nn.ReLU()]), r"Sequential\(\*layers\)"),
        (lambda: minigrad.optim.SGD(nn.Linear(1, 1).parameters), "Call it"),
    ],
)
def test_mixing_up_building_and_calling(mistake, advice):
    with pytest.raises(TypeError, match=advice):
        mistake()


def test_settings_may_still_be_tensors():
    labels = minigrad.tensor([0, 2])
    assert nn.Linear(4, labels.max() + 1)(ones(4)).shape == (3,)
    assert nn.Dropout(minigrad.tensor(0.25)).p == 0.25
    assert nn.CrossEntropyLoss(ones(3))(ones(2, 3), labels).item() == pytest.approx(np.log(3))
    assert nn.BCEWithLogitsLoss(pos_weight=ones(2, 3)).pos_weight.shape == (2, 3)
    assert transforms.Normalize(ones(3, 1, 1), np.ones((3, 1, 1)))(ones(3, 2, 2)).sum() == 0


class NoReturn(nn.Module):
    def forward(self, x):
        x.relu()


class Counter(nn.Module):
    def forward(self, x) -> None:
        self.total.add_(x.sum())


def test_a_forward_without_return_is_named_at_the_users_line():
    with pytest.warns(UserWarning, match="NoReturn.forward returned None") as caught:
        assert nn.Sequential(NoReturn())(ones(2)) is None
    assert [each.filename for each in caught] == [__file__]


def test_a_forward_that_means_to_return_nothing_is_quiet_and_compiles():
    counter = Counter()
    counter.register_buffer("total", minigrad.tensor(0.0))
    step = minigrad.compile(lambda x: counter(nn.ReLU()(x)), fullgraph=True)
    for _ in range(3):
        step(ones(2))
    assert counter.total == 6


@pytest.mark.parametrize("loss", [nn.CrossEntropyLoss(), F.nll_loss, F.multi_margin_loss])
@pytest.mark.parametrize("shape", [(4,), (4, 1)])
def test_swapped_scores_and_labels(loss, shape):
    with pytest.raises(ShapeError, match="seem to be swapped"):
        loss(ones(shape).long(), ones(4, 3))


@pytest.mark.parametrize(
    "loss", [F.cross_entropy, F.binary_cross_entropy, nn.BCEWithLogitsLoss(), F.kl_div]
)
def test_swapped_arguments_of_one_shape_get_a_warning(loss):
    labels, output = minigrad.eye(3), minigrad.full((3, 3), 1 / 3, requires_grad=True)
    with pytest.warns(UserWarning, match="seem to be swapped") as caught:
        loss(labels, output)
    assert caught[0].filename == __file__
    loss(output, labels)
    loss(output.detach(), output)  # A learned target is no mistake.


@pytest.mark.parametrize("loss", [F.cross_entropy, F.binary_cross_entropy_with_logits, F.kl_div])
def test_a_loss_with_a_learned_target_still_compiles_and_maps(loss):
    x, target = minigrad.rand(2, 3, 3), minigrad.rand(2, 3, 3, requires_grad=True)
    for function in loss, minigrad.vmap(loss):
        with minigrad.no_grad():
            assert minigrad.compile(function)(x, target).allclose(function(x, target), atol=1e-6)


def test_an_argmax_in_place_of_the_scores():
    with pytest.raises(ShapeError, match="not its argmax"):
        F.cross_entropy(ones(4, 3).argmax(1), ones(4).long())


@pytest.mark.parametrize(
    "softmax", [F.softmax, F.log_softmax, F.softmin, nn.Softmax(), nn.LogSoftmax(), nn.Softmin()]
)
def test_a_softmax_without_dim_warns_at_the_users_line(softmax):
    with pytest.warns(UserWarning, match="no dim.* takes dim=1") as caught:
        result = softmax(ones(2, 4))
    assert result[0, 0].item() in (0.25, pytest.approx(np.log(0.25)))
    assert [each.filename for each in caught] == [__file__]


def test_a_softmax_without_dim_still_compiles():
    step = minigrad.compile(lambda x: F.softmax(x), fullgraph=True)
    with pytest.warns(UserWarning, match="no dim") as caught:
        assert step(ones(2, 4)).tolist() == [[0.25] * 4] * 2
    assert caught[0].filename == __file__
