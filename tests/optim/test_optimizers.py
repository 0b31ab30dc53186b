import copy

import numpy as np
import pytest
from compiled import assert_trains_alike, batch
from twins import assert_same, assert_twins, pytorch

import minigrad
from minigrad import nn, optim

CASES = [
    ("SGD", {"lr": 0.05}),
    ("SGD", {"lr": 0.02, "momentum": 0.9, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.02, "momentum": 0.9, "nesterov": True}),
    ("SGD", {"momentum": 0.5, "dampening": 0.3, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.02, "betas": (0.8, 0.9), "eps": 1e-3, "weight_decay": 0.1, "amsgrad": True}),
    ("AdamW", {"lr": 0.02}),
    ("AdamW", {"weight_decay": 0.5, "maximize": True}),
    ("RMSprop", {}),
    ("RMSprop", {"lr": 1e-3, "alpha": 0.9, "momentum": 0.5, "centered": True, "weight_decay": 0.1}),
    ("RAdam", {"lr": 0.02, "weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("Adamax", {"weight_decay": 0.1, "foreach": False}),
    ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.3, "weight_decay": 0.1}),
    ("Adadelta", {}),
    ("Adadelta", {"lr": 0.5, "rho": 0.5, "weight_decay": 0.1}),
]
every_optimizer = pytest.mark.parametrize(("name", "options"), CASES)


def set_up(lib, name, options, dtype="float32"):
    """A network with a 0-d parameter, and one that is used only now and then."""
    lib.manual_seed(1)
    model = lib.nn.Sequential(lib.nn.Linear(4, 5), lib.nn.Tanh(), lib.nn.Linear(5, 2))
    model.scale, model.seldom = lib.nn.Parameter(lib.tensor(1.0)), lib.nn.Parameter(lib.ones(2))
    model.to(getattr(lib, dtype))
    first, *rest = model.parameters()
    groups = [{"params": rest}, {"params": first, "lr": 0.003}]
    return model, getattr(lib.optim, name)(groups, **options)


def train(lib, model, optimizer, steps):
    for step in steps:
        x = lib.tensor(np.random.default_rng(step).normal(size=(8, 4)), dtype=model.scale.dtype)
        optimizer.zero_grad()
        result = model(x) * model.scale + (model.seldom if step % 3 == 2 else 0)
        lib.nn.functional.mse_loss(result, x[:, :2]).backward()
        optimizer.step()
    return model.state_dict()


@every_optimizer
def test_optimizer_compiles(name, options):
    assert_trains_alike(
        lambda training: [training.run(*batch(seed=seed)) for seed in range(5)],
        optimizer=lambda parameters, lr: getattr(optim, name)(parameters, **options),
    )


@every_optimizer
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_fifty_steps_match_pytorch(name, options, dtype):
    def program(lib):
        model, optimizer = set_up(lib, name, options, dtype)
        for parameter in model.parameters():  # Drawn as float32, they may differ in the last bit.
            parameter.data.uniform_(-0.5, 0.5)
        return train(lib, model, optimizer, range(50))

    assert_twins(program, **({"atol": 1e-5} if dtype == "float32" else {"rtol": 0, "atol": 1e-11}))


@every_optimizer
def test_resuming_from_a_file_is_exact(name, options, tmp_path):
    model, optimizer = set_up(minigrad, name, options)
    train(minigrad, model, optimizer, range(2))
    minigrad.save([model.state_dict(), optimizer.state_dict()], tmp_path / "checkpoint")
    expected = copy.deepcopy(train(minigrad, model, optimizer, range(2, 8)))

    for parts in set_up(minigrad, name, {}), (model, optimizer):  # Afresh, and going back.
        for part, state in zip(parts, minigrad.load(tmp_path / "checkpoint")):
            part.load_state_dict(state)
        assert_same(train(minigrad, *parts, range(2, 8)), expected)


@every_optimizer
def test_resuming_from_pytorchs_state(name, options):
    torch = pytorch()
    theirs, ours = set_up(torch, name, options), set_up(minigrad, name, {})
    train(torch, *theirs, range(4))
    for source, target in zip(theirs, ours):
        target.load_state_dict(source.state_dict())
    expected = train(torch, *theirs, range(4, 8))
    assert_same(train(minigrad, *ours, range(4, 8)), expected, atol=1e-5)


@every_optimizer
def test_allocating_state_early_changes_nothing(name, options):
    model, optimizer = set_up(minigrad, name, options)
    optimizer.allocate_state()
    tensors = [id(x) for state in optimizer.state.values() for x in state.values()]
    expected = train(minigrad, *set_up(minigrad, name, options), range(6))
    assert_same(train(minigrad, model, optimizer, range(6)), expected)
    assert sorted(tensors) == sorted(id(x) for s in optimizer.state.values() for x in s.values())


@every_optimizer
def test_a_step_leaves_the_gradient_alone(name, options):
    x = minigrad.ones(3, requires_grad=True)
    optimizer = getattr(optim, name)([x], **options | {"weight_decay": 0.5})
    x.grad = minigrad.full((3,), 2.0)
    for _ in range(3):
        optimizer.step()
    assert x.grad.tolist() == [2, 2, 2] and (x != 1).all()


@every_optimizer
def test_backward_after_a_step_is_refused(name, options):
    model, optimizer = set_up(minigrad, name, options)
    loss = model(minigrad.ones(1, 4)).sum()
    loss.backward(retain_graph=True)
    optimizer.step()
    with pytest.raises(RuntimeError, match="optimizer step"):
        loss.backward()


@every_optimizer
@pytest.mark.parametrize("kind", [minigrad.tensor, np.float64])
def test_a_learning_rate_may_be_any_kind_of_number(name, options, kind):
    plain, other = (set_up(minigrad, name, options | {"lr": lr}) for lr in (0.01, kind(0.01)))
    assert_same(train(minigrad, *other, range(3)), train(minigrad, *plain, range(3)), atol=1e-6)


def test_only_the_learning_rate_may_be_a_tensor_with_dimensions():
    params = [minigrad.ones(1, requires_grad=True)]
    optim.SGD(params, lr=minigrad.ones(1))
    with pytest.raises(ValueError, match="weight_decay must be a number"):
        optim.SGD(params, weight_decay=minigrad.ones(1))


def test_named_parameters_are_taken_too():
    layer = nn.Linear(1, 1, bias=False)
    (param,) = optim.SGD(layer.named_parameters()).param_groups[0]["params"]
    assert param is layer.weight


def test_a_state_dict_follows_the_steps_until_another_is_loaded():
    def program(lib):
        model, optimizer = set_up(lib, "Adam", {})
        train(lib, model, optimizer, range(1))
        live, kept = optimizer.state_dict(), copy.deepcopy(optimizer.state_dict())
        train(lib, model, optimizer, range(2))
        optimizer.load_state_dict(kept)
        train(lib, model, optimizer, range(1))
        return live["state"], optimizer.state_dict()["state"]

    assert_twins(program)


def test_a_copy_of_both_trains_alike():
    model, optimizer = set_up(minigrad, "Adam", {})
    train(minigrad, model, optimizer, range(3))
    twins = copy.deepcopy((model, optimizer))
    assert_same(train(minigrad, *twins, range(3)), train(minigrad, model, optimizer, range(3)))


def test_state_follows_a_change_of_dtype():
    model, optimizer = set_up(minigrad, "Adam", {})
    train(minigrad, model, optimizer, range(1))
    assert train(minigrad, model.double(), optimizer, range(1))["scale"].dtype == minigrad.float64


def test_a_closure_runs_with_gradients_on():
    x = minigrad.tensor(3.0, requires_grad=True)

    def closure():
        (loss := x * x).backward()
        return loss

    with minigrad.no_grad():
        assert optim.SGD([x], lr=0.5).step(closure).item() == 9
    assert x.item() == 0


def test_an_optimizer_written_as_for_pytorch():
    def program(lib):
        class Signs(lib.optim.Optimizer):
            def __init__(self, params, lr):
                super().__init__(params, {"lr": lr})

            @lib.no_grad()
            def step(self):
                for group in self.param_groups:
                    for p in group["params"]:
                        self.state[p]["count"] = count = self.state[p].get("count", 0) + 1
                        p.add_(p.grad.sign(), alpha=-group["lr"] / count)

        x = lib.randn(4, requires_grad=True)
        optimizer = Signs([x], 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            (x * x).sum().backward()
            optimizer.step()
            optimizer.load_state_dict(optimizer.state_dict())
        return x, optimizer.state_dict()

    assert_twins(program)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: optim.SGD(x), r"\[w\]"),
        (lambda x: optim.SGD(nn.Linear(1, 1)), r"model\.parameters\(\)"),
        (lambda x: optim.SGD([]), "ModuleList"),
        (lambda x: optim.SGD([x * 2]), "not a leaf"),
        (lambda x: optim.SGD([x, x]), "twice"),
        (lambda x: optim.SGD([x], lr=-1), "lr .* -1"),
        (lambda x: optim.SGD([{"params": [x], "lr": float("nan")}]), "lr .* nan"),
        (lambda x: optim.SGD([x], nesterov=True), "needs a momentum"),
        (lambda x: optim.Adam([x], betas=(0.9, 1)), "betas"),
    ],
)
def test_errors_name_the_cause(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make(minigrad.ones(2, requires_grad=True))


def test_a_state_dict_that_does_not_fit_changes_nothing():
    def stepped(kind, *shapes, lr=0.1):
        optimizer = kind([minigrad.ones(shape, requires_grad=True) for shape in shapes], lr=lr)
        optimizer.allocate_state()
        return optimizer

    optimizer = stepped(optim.Adam, 2, 3, lr=0.5)
    before = optimizer.state_dict()
    for other, message in [
        (stepped(optim.Adam, 2), r"\[1\] parameters.*\[2\]"),
        (stepped(optim.Adam, 2, 1), r"\(1,\).*\(3,\)"),
        (stepped(optim.Adam, 2, ()), r"\(\).*\(3,\)"),
        (stepped(optim.SGD, 2, 3), "not Adam's"),
        (nn.Linear(1, 1), "param_groups"),
    ]:
        with pytest.raises(ValueError, match=message):
            optimizer.load_state_dict(other.state_dict())
    assert_same(optimizer.state_dict(), before)
