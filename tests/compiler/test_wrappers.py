"""What `minigrad.compile` takes and returns."""

import copy
import inspect
import pickle

import pytest
from compiled import assert_close, assert_ran, batch

import minigrad
from minigrad import EagerWarning, nn, optim

X, _ = batch()


@minigrad.compile(mode="max-autotune", fullgraph=True, dynamic=False, backend="inductor")
def double(x, by=2):
    """Twice."""
    return x * by


class Net(nn.Module):
    def __init__(self, wrap=lambda module: module):
        super().__init__()
        self.body = wrap(nn.Sequential(nn.Linear(5, 4), nn.BatchNorm1d(4), nn.Dropout()))
        self.head, self.gain = nn.Linear(4, 1), 1

    def forward(self, x):
        return self.head(self.body(x)) * self.gain

    def train(self, mode=True):
        super().train(mode)
        self.head.training = "its own way"
        return self


def test_a_decorated_function_is_still_that_function():
    assert_close(double(X), X * 2)
    assert_ran(double)
    assert (double.__name__, double.__doc__, str(inspect.signature(double))) == (
        "double",
        "Twice.",
        "(x, by=2)",
    )


def test_a_decorated_function_is_pickled_by_name(monkeypatch):
    monkeypatch.setitem(__import__("sys").modules, __name__, inspect.getmodule(Net))
    twin = pickle.loads(pickle.dumps(double))
    assert twin is double
    twin(X)
    assert_ran(twin)


def test_other_arguments():
    assert minigrad.compile(model=len, disable=True) is len
    with pytest.raises(RuntimeError, match="max-autotune"):
        minigrad.compile(len, mode="fastest")
    with pytest.raises(TypeError, match="not a Tensor"):
        minigrad.compile(X)


@pytest.mark.parametrize("whole_step", [False, True])
def test_a_compiled_child_is_trained_saved_and_switched(whole_step):
    def script(wrap):
        minigrad.manual_seed(0)
        net = Net(wrap)
        optimizer = optim.SGD(net.parameters(), 0.1)

        def step(x):
            net(x).square().mean().backward()
            optimizer.step()

        (wrap(step) if whole_step else step)(X)
        with minigrad.no_grad():
            return net, (net.eval()(X), net.state_dict(), len(list(net.modules())))

    net, got = script(minigrad.compile)
    assert_close(got, script(lambda x: x)[1])
    assert_ran(net.body, machine_code=1 if whole_step else 2)


@minigrad.no_grad()
def test_a_compiled_module_shares_all_with_its_module():
    net = Net()
    compiled = minigrad.compile(net)
    assert isinstance(compiled, nn.Module) and list(compiled.state_dict()) == list(net.state_dict())
    assert compiled.eval() is compiled and net.head.training == "its own way"
    for change in (
        lambda: setattr(compiled, "gain", 3),
        lambda: setattr(compiled, "head", nn.Linear(4, 2)),
        lambda: compiled.register_forward_hook(lambda _, inputs, output: -output),
        lambda: compiled.load_state_dict({k: v * 2 for k, v in net.state_dict().items()}),
    ):
        before = compiled(X)
        change()
        assert_close(compiled(X), net(X))
        assert not minigrad.equal(net(X), before)
    assert_ran(compiled, machine_code=8)


@minigrad.no_grad()
@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_compiled_module_has_its_own_weights(twin_of):
    compiled = minigrad.compile(nn.Sequential(nn.Linear(5, 2), nn.Tanh()))
    before, twin = compiled(X), twin_of(compiled)
    compiled[0].weight.zero_()
    assert len(twin) == 2
    assert_close(twin.forward(X), before)
    assert_ran(twin)


def test_under_detect_anomaly():
    compiled = minigrad.compile(lambda x: x + 1)
    with minigrad.autograd.detect_anomaly(), pytest.warns(EagerWarning, match="detect_anomaly"):
        compiled(X)
    compiled(X)
    assert compiled.explain().startswith("Calls: 1 ran machine code, 1 fell back.")


def test_a_compiled_function_may_call_compile():
    outer = minigrad.compile(lambda x: minigrad.compile(lambda: x * 2)() + 1, fullgraph=True)
    assert outer(minigrad.ones(2)).tolist() == [3, 3]
