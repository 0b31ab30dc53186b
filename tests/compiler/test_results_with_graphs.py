"""A compiled function whose results keep their graph has a compiled backward pass as well."""

import gc
import weakref

import pytest
from compiled import assert_close, assert_ran, batch, programs

import minigrad
from minigrad import EagerWarning, nn, optim, study
from minigrad.autograd import Function, grad
from minigrad.compiler.capture import compiled_graph
from minigrad.core import fused
from minigrad.core.extension import subgraph_vjp
from minigrad.nn import functional as F

X, Y = batch()


def counting(calls):
    return lambda *args: calls.append(1) or subgraph_vjp(*args)


def assert_alike(make, script, by_rules=False, most_programs=1):
    """`script(module, compiled or not)` must give the same, with the same state and draws."""
    outcomes, copied = [], []
    for wrap in (lambda module: module, minigrad.compile):
        minigrad.manual_seed(0)
        module = make()
        with pytest.MonkeyPatch.context() as patch:
            for home in compiled_graph, fused:
                patch.setattr(home, "subgraph_vjp", counting(copied))
            result = script(module, compiled := wrap(module))
        gradients = [p.grad for p in module.parameters()]
        outcomes.append((result, gradients, module.state_dict(), minigrad.rand(1)))
    assert_close(*reversed(outcomes), tolerance=1e-4)
    assert_ran(compiled)
    assert (bool(copied), programs(compiled) <= most_programs) == (by_rules, True)


def network():
    return nn.Sequential(
        nn.Linear(5, 6), nn.BatchNorm1d(6), nn.Tanh(), nn.Dropout(), nn.Linear(6, 3)
    )


class Reversal(Function):
    @staticmethod
    def forward(ctx, x, by):
        ctx.save_for_backward(x)
        ctx.by, ctx.sign = by, x.sign()
        return x.square()

    @staticmethod
    def backward(ctx, g):
        return -ctx.by * g * ctx.saved_tensors[0] * ctx.sign, None


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.layer = nn.Embedding(3, 5), nn.Linear(5, 5)

    def forward(self, x):
        rows = minigrad.zeros(8, 5)
        for i in range(0, 8, 4):
            rows[i : i + 4] = self.layer(x[i : i + 4]).relu_()
        return Reversal.apply(rows + self.table(Y), 0.5)[:, :3] * self.layer(x).detach().mean()


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(5, 3)

    def forward(self, x):
        return self.lstm(x)[0]


MODELS = {
    "network": network,
    "awkward": Awkward,
    "recurrent": Recurrent,
    "attention": lambda: nn.Sequential(nn.TransformerEncoderLayer(5, 1, 4), nn.Linear(5, 3)),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_compiled_model_trains(name):
    def script(module, model):
        optimizer, losses = optim.SGD(model.parameters(), 0.1), []
        for i in range(3):
            optimizer.zero_grad()
            losses.append(F.cross_entropy(model(X + i), Y) + model(-X).mean())
            losses[-1].backward()
            optimizer.step()
        return losses

    assert_alike(MODELS[name], script)


@pytest.mark.parametrize("name", MODELS)
def test_a_second_derivative_draws_and_updates_nothing_twice(name):
    def script(module, model):
        x = X.clone().requires_grad_()
        scores = model(x * 2)
        module.eval()  # What the function would do now does not matter.
        (slope,) = grad(scores.sin().sum(), x, create_graph=True)
        (slope.square().sum() + scores.sum()).backward()
        return slope, x.grad

    assert_alike(MODELS[name], script, by_rules=True)


def test_hooks_and_a_retained_graph():
    def script(module, model):
        seen = []
        model(X)
        module[0].weight.register_hook(lambda g: seen.append(g) or g * 2)
        scores = model(X)
        scores.register_hook(lambda g: -g)
        scores.retain_grad()
        scores.square().sum().backward(retain_graph=True)
        scores.sum().backward()
        with pytest.raises(RuntimeError, match="already run"):
            scores.sum().backward()
        return seen, scores.grad

    assert_alike(network, script)


class Heads(nn.Module):
    """`code` is on the way to `scores`, and `apart` shares nothing with them."""

    def __init__(self):
        super().__init__()
        self.body, self.head, self.other = nn.Linear(5, 4), nn.Linear(4, 3), nn.Linear(5, 1)

    def forward(self, x):
        code = self.body(x).tanh()
        return {"code": code, "scores": self.head(code), "apart": self.other(x) ** 2, "n": x + 1}


@pytest.mark.parametrize("used", [["scores", "code", "apart"], ["code"], ["scores"], ["apart"]])
def test_results_that_are_not_used_give_no_gradient(used):
    def script(module, model):
        results = model(X)
        sum(results[name].square().sum() for name in used).backward()
        return [x.requires_grad for x in results.values()]

    assert_alike(Heads, script)


def test_separate_results_have_separate_passes():
    def script(module, model):
        results = model(X)
        results["scores"].sum().backward(), results["apart"].sum().backward()
        with pytest.raises(RuntimeError, match="already run"):
            results["code"].sum().backward()

    assert_alike(Heads, script)


@pytest.mark.parametrize("how", ["grad", "hook", "retain"])
def test_the_gradient_of_a_result_on_the_way_to_another(how):
    def script(module, model):
        results = model(X)
        code, loss = results["code"], results["scores"].square().sum() + results["code"].sum()
        if how == "grad":
            return grad(loss, [code, module.body.bias])
        code.register_hook(lambda g: g * 3) if how == "hook" else code.retain_grad()
        loss.backward()
        return module.body.bias.grad if how == "hook" else code.grad

    assert_alike(Heads, script, by_rules=True)


def test_an_unused_result_with_an_infinite_derivative():
    x = minigrad.zeros(2, requires_grad=True)
    compiled = minigrad.compile(lambda x: (x * 3, x.sqrt()))
    compiled(x)[0].sum().backward()
    assert x.grad.tolist() == [3, 3]
    assert_ran(compiled)


def test_only_a_change_that_matters_is_an_error():
    def script(module, model):
        x = X.clone().requires_grad_()
        loss = model(given := x * 1).sum()
        with minigrad.no_grad():
            module[0].bias.add_(1), module[4].bias.add_(1)
        loss.backward()
        for change in (lambda: module[4].weight.mul_(2), lambda: given.mul_(2)):
            loss = model(given := x * 1).sum()
            with minigrad.no_grad():
                change()
            with pytest.raises(RuntimeError, match="changed in place"):
                loss.backward()
        return x.grad

    assert_alike(network, script)


def test_a_result_that_is_changed_in_place():
    weight = minigrad.ones(2, requires_grad=True)
    free, needed = minigrad.compile(lambda: weight.sin()), minigrad.compile(lambda: weight.exp())
    free().mul_(2).sum().backward()
    assert_close(weight.grad, 2 * weight.detach().cos())
    with pytest.raises(RuntimeError, match=r"needs its result.*changed in place"):
        needed().mul_(2).sum().backward()
    assert_ran(free), assert_ran(needed)


def test_a_state_that_is_carried_through_time_and_a_float_that_changes():
    class Carrying(nn.Linear):
        hidden = None

        def forward(self, x, leak):
            self.hidden = super().forward(x).tanh() + (
                0 if self.hidden is None else leak * self.hidden
            )
            return self.hidden

    def script(module, model):
        loss = [model(X * i, i / 10) for i in range(8)][-1].sum()
        (slope,) = grad(loss, module.bias, create_graph=True)
        (loss + slope.sum()).backward()

    assert_alike(lambda: Carrying(5, 2), script, by_rules=True, most_programs=3)


def test_a_jacobian():
    assert_alike(
        lambda: nn.Sequential(nn.Linear(5, 2), nn.Tanh()),
        lambda module, model: minigrad.func.jacrev(model)(X[0]),
        by_rules=True,
    )


def test_forward_mode():
    def script(module, model):
        return minigrad.func.jvp(lambda x: list(model(x).values()), (X,), (X * 2,))

    assert_alike(Heads, script)


def test_study_shows_the_plain_ops():
    def script(module, model):
        loss = model(X[:1])["scores"].sum()
        return study.chain_rule(loss, module.body.bias).total, "tanh" in str(study.draw(loss))

    assert_alike(Heads, script)


def test_saved_values_go_with_the_graph():
    compiled = minigrad.compile(network())
    compiled(X)
    gc.disable()
    try:
        scores = compiled(X)
        call = scores._node.parents[0]
        saved = weakref.ref(call.arrays[-1])
        scores.sum().backward()
        assert saved() is None
        call = weakref.ref(call)
        del scores
        assert call() is None
    finally:
        gc.enable()
    assert_ran(compiled, machine_code=2)


GAIN = 1.0


class Late(Function):
    @staticmethod
    def forward(ctx, x):
        return x * 1

    @staticmethod
    def backward(ctx, g):
        return g * GAIN


def hooked(x):
    (y := x * 1).register_hook(lambda g: g * GAIN)
    return y * 1


@pytest.mark.parametrize(("cause", "function"), [("has a state", Late.apply), ("hook", hooked)])
def test_python_that_must_run_during_backward_runs_eagerly(cause, function, monkeypatch):
    x = minigrad.ones(1, requires_grad=True)
    with pytest.warns(EagerWarning, match=cause):
        y = minigrad.compile(function)(x)
    monkeypatch.setitem(globals(), "GAIN", 5.0)
    y.backward()
    assert x.grad.item() == 5


class Repeated(minigrad.autograd.Function):
    @staticmethod
    def forward(ctx, x, count):
        ctx.count = count
        return x * count

    @staticmethod
    def backward(ctx, g):
        return sum(g for _ in range(ctx.count)), None


def test_a_function_may_keep_an_integer_for_a_second_derivative():
    def curvature(function):
        x = minigrad.ones(3, requires_grad=True)
        (slope,) = minigrad.autograd.grad(function(x, 3).sum(), [x], create_graph=True)
        return minigrad.autograd.grad(slope.sum(), [x])

    def function(x, count):
        return Repeated.apply(x, count) ** 2

    assert_close(curvature(minigrad.compile(function, fullgraph=True)), curvature(function))
