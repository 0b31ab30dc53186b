import numpy as np
import pytest
from study_graphs import MARKUP, leaf, named, recurrence

import minigrad
from minigrad import nn, study


@pytest.fixture(autouse=True)
def seeded():
    minigrad.manual_seed(0)


def rms(x):
    return pytest.approx(float(x.square().mean().sqrt()), rel=1e-4)


def test_sizes_are_those_of_the_real_activations_and_gradients():
    model = nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 2))
    hidden = model[0](minigrad.randn(9, 4))
    hidden.retain_grad()
    loss = model[2](model[1](hidden)).square().sum()
    layers = study.gradient_flow(loss).layers
    assert [layer.name for layer in layers] == ["0: Linear", "1: Tanh", "2: Linear"]
    assert model[0].weight.grad is None
    loss.backward()
    parameters = minigrad.cat([x.grad.flatten() for x in model[0].parameters()])
    first = layers[0]
    assert (first.activation, first.spread) == (rms(hidden), rms(hidden - hidden.mean(0)))
    assert (first.gradient, first.parameter_gradient) == (rms(hidden.grad), rms(parameters))
    assert layers[1].parameter_gradient is None


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda: nn.Linear(3, 4), (200, 3)),
        (lambda: nn.Linear(3, 4), (40, 5, 3)),
        (lambda: nn.Conv1d(3, 4, 2), (40, 3, 7)),
        (lambda: nn.Conv2d(3, 4, 2), (10, 3, 7, 7)),
    ],
)
def test_dead_units_are_named(layer, shape):
    model = nn.Sequential(layer(), nn.ReLU())
    model[0].bias.data.copy_(minigrad.tensor([0.0, -100, 0, -100]))
    flow = study.gradient_flow(model(minigrad.randn(*shape)).sum())
    assert flow.findings() == ["1: ReLU has 2 of 4 units dead: 1, 3"]


@pytest.mark.parametrize("relu", [minigrad.relu, nn.ReLU()])
def test_one_relu_after_two_layers_counts_as_two(relu):
    layers = nn.ModuleList([nn.Linear(3, 3), nn.Linear(3, 3)])
    layers[0].bias.data.copy_(minigrad.tensor([-100.0, 5, 5]))
    layers[1].bias.data.copy_(minigrad.tensor([50.0, 50, -100]))
    loss = relu(layers[1](relu(layers[0](minigrad.randn(20, 3))))).sum()
    assert [layer.dead for layer in study.gradient_flow(loss).layers] == [[], [0], [], [2]]


def test_parameters_without_a_gradient_are_named_with_the_cause():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            for name in "cut", "frozen", "silenced", "fine", "spare":
                setattr(self, name, nn.Linear(2, 2, bias=False))
            self.frozen.requires_grad_(False)

        def forward(self, x):
            return self.fine(self.frozen(self.cut(x).detach()) + 0 * self.silenced(x))

    model = Model()
    unreached = study.gradient_flow(model(minigrad.randn(3, 2)).sum()).unreached
    causes = {"cut": "detach", "frozen": "frozen", "silenced": "zero", "spare": "unused"}
    assert list(unreached) == [f"{name}.weight" for name in causes]
    assert all(cause in why for cause, why in zip(causes.values(), unreached.values()))


def test_a_loop_without_modules_pools_its_turns():
    layers = study.gradient_flow(recurrence(50)[0]).layers
    assert [layer.name for layer in layers] == ["matmul(w)", "tanh after w"]


def test_the_plot_holds_the_numbers_and_the_findings(tmp_path):
    w = named(leaf([[1.0, -1.0]]), MARKUP + r"$\oops$")
    flow = study.gradient_flow((minigrad.tensor([[1.0], [3.0]]) @ w).relu().sum())
    figure = flow.plot(tmp_path / "flow.png")
    for axes, measure in zip(figure.axes, ["activation", "spread", "gradient"], strict=True):
        assert list(axes.lines[0].get_xdata()) == [getattr(x, measure) for x in flow.layers]
    assert "1 of 2 units dead" in figure.get_supxlabel()
    assert (tmp_path / "flow.png").read_bytes()[:4] == flow._repr_png_()[:4] == b"\x89PNG"


@pytest.mark.parametrize("value", [0.0, np.nan, np.inf, 1e150])
def test_sizes_at_the_ends_of_a_log_axis_can_be_plotted(value, tmp_path):
    flow = study.gradient_flow((leaf([[value, value]], "w") * value).sum())
    figure = study.plot_flows({"$\\a$": flow, "_b": flow}, tmp_path / "flow.svg")
    assert [text.get_text() for text in figure.legends[0].texts] == ["$\\a$", "_b"]


def test_a_graph_of_single_numbers_has_no_layers():
    with pytest.raises(ValueError, match="no layers"):
        study.gradient_flow(leaf(1.0).tanh())
