"""A training run that one library has saved goes on in the other as if it had never stopped."""

import warnings

import pytest
from twins import assert_same, pytorch

import minigrad
from minigrad import nn, optim

OPTIMIZERS = [
    "SGD(params, 0.1, momentum=0.9)",
    "Adam(params, 0.1, amsgrad=True)",
    *[f"{name}(params, 0.1)" for name in ("AdamW", "RAdam", "Adamax", "Adagrad", "Adadelta")],
    "RMSprop(params, 0.01, momentum=0.5, centered=True)",
]
SCHEDULES = [
    "StepLR(optimizer, 2)",
    "MultiStepLR(optimizer, [1, 4, 4])",
    "ExponentialLR(optimizer, 0.9)",
    "CosineAnnealingLR(optimizer, 5)",
    "CosineAnnealingWarmRestarts(optimizer, 2, 2)",
    "OneCycleLR(optimizer, 0.1, 10)",
    "LambdaLR(optimizer, lambda step: 1 / (1 + step))",
    "MultiplicativeLR(optimizer, lambda step: 0.5)",
    "LinearLR(optimizer)",
    "ConstantLR(optimizer)",
    "PolynomialLR(optimizer, 9)",
    "ReduceLROnPlateau(optimizer, patience=3)",
    "SequentialLR(optimizer, [LinearLR(optimizer), MultiStepLR(optimizer, [2])], [2])",
]
RUNS = [(x, SCHEDULES[0]) for x in OPTIMIZERS] + [(OPTIMIZERS[0], x) for x in SCHEDULES[1:]]


def parts_of(lib, optimizer, schedule):
    model = lib.nn.Sequential(lib.nn.Linear(2, 3, bias=False), lib.nn.BatchNorm1d(3))
    optimizer = eval(optimizer, {**vars(lib.optim), "params": model.parameters()})
    return (
        model,
        optimizer,
        eval(schedule, {**vars(lib.optim.lr_scheduler), "optimizer": optimizer}),
    )


def train(lib, model, optimizer, schedule):
    x = lib.arange(10.0).reshape(5, 2).sin()
    for _ in range(3):
        optimizer.zero_grad()
        (model(x) - x[:, :1]).square().mean().backward()
        optimizer.step()
        schedule.step(*([1.0] if hasattr(schedule, "patience") else []))
    return model.state_dict(), schedule.get_last_lr()


@pytest.mark.parametrize("way", ["to", "from"])
@pytest.mark.parametrize("run", RUNS, ids=str)
def test_a_run_resumes_in_the_other_library(run, way, tmp_path):
    first, second = (minigrad, pytorch()) if way == "to" else (pytorch(), minigrad)
    first.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        parts, resumed = parts_of(first, *run), parts_of(second, *run)
        train(first, *parts)
        first.save([part.state_dict() for part in parts], tmp_path / "checkpoint.pt")
        for part, state in zip(resumed, second.load(tmp_path / "checkpoint.pt")):
            part.load_state_dict(state)
        assert_same(train(second, *resumed), train(first, *parts), rtol=1e-4, atol=1e-5)


def test_a_checkpoint_of_an_old_pytorch_resumes():
    """It lacks the later settings and batch norm's count, and counts steps with an int."""
    parts, resumed = (parts_of(minigrad, "Adam(params)", SCHEDULES[0]) for _ in range(2))
    train(minigrad, *parts)
    weights, optimizer, schedule = (part.state_dict() for part in parts)
    del weights["1.num_batches_tracked"]
    for name in "amsgrad", "maximize", "decoupled_weight_decay":
        del optimizer["param_groups"][0][name]
    optimizer["state"] = {key: x | {"step": 3} for key, x in optimizer["state"].items()}
    for part, state in zip(resumed, (weights, optimizer, schedule)):
        part.load_state_dict(state)
    train(minigrad, *parts), train(minigrad, *resumed)
    assert_same(list(resumed[0].parameters()), list(parts[0].parameters()))


def test_milestones_that_were_stored_as_a_list_still_load():
    schedule = optim.lr_scheduler.MultiStepLR(optim.SGD(nn.Linear(1, 1).parameters(), 1.0), [9])
    stored = {"milestones": [1, 1], "gamma": 0.5, "base_lrs": [1], "last_epoch": 0, "_last_lr": [1]}
    schedule.load_state_dict(stored)
    schedule.step()
    assert schedule.get_last_lr() == [0.25]


@pytest.mark.parametrize("drawn", [0, 1, 5, 623, 624, 1000])
def test_pytorchs_random_state_is_taken_up(drawn):
    torch = pytorch()
    torch.manual_seed(3)
    torch.rand(drawn), torch.randn(drawn % 2, dtype=torch.float64)
    minigrad.set_rng_state(minigrad.tensor(torch.get_rng_state().numpy()))
    ours, theirs = ((x.randn(3, dtype=x.float64), x.rand(700)) for x in (minigrad, torch))
    assert_same(ours, theirs, rtol=1e-12)
    assert minigrad.initial_seed() == 3
