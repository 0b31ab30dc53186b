"""Any kind of number, as any option, behaves as the Python number does."""

import ast
import copy
import inspect
import operator

import pytest
from compiled import assert_close
from layer_cases import LAYERS
from number_kinds import KINDS, as_kind, has_numbers
from public_ops import OPS
from random_programs import SCOPE, Program

import minigrad
from minigrad import distributions, nn, optim
from minigrad.optim import lr_scheduler
from minigrad.vision import transforms

# These are data, whose own dtype counts, as in PyTorch. `max` also tells a tensor from a dimension.
DATA = {"data", "fill_value", "other"}


def options_of(function, args, kwargs):
    """The call's arguments by name, with the defaults. Those that take floats are given floats."""
    signature = inspect.signature(function)
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    for name, value in bound.arguments.items():
        if type(value) is int and signature.parameters[name].annotation in (float, "float"):
            bound.arguments[name] = float(value)
    return bound


def assert_any_kind_will_do(function, args=(), kwargs=None, use=lambda result: result):
    def outcome(name, kind):
        bound = copy.deepcopy(options_of(function, args, kwargs or {}))
        bound.arguments[name] = as_kind(kind, bound.arguments[name])
        minigrad.manual_seed(0)
        return use(function(*bound.args, **bound.kwargs))

    faults = []
    for name, value in options_of(function, args, kwargs or {}).arguments.items():
        for kind in KINDS if has_numbers(value) and name not in DATA else ():
            try:
                assert_close(outcome(name, kind), outcome(name, "Python"))
            except Exception as error:
                faults.append(f"{name} as {kind}: {error!r:.150}")
    assert not faults, "\n".join(faults)


def example_of(template):
    """The line for some float32 operands, and the names that it uses."""
    for number in range(300):
        program = Program(number, "float32", "positive")
        program.learns = False
        shape = [(4, 4, 6, 6), (4, 4, 6), (4, 3), (4, 4), (6,), (2, 4, 4, 6, 6)][number % 6]
        program.start(shape)
        if program.add(template, number=0.5):
            return program.lines[-1][1], SCOPE | program.made
    pytest.skip("it takes no floats")


@pytest.mark.parametrize("template", OPS)
def test_every_op(template):
    line, names = example_of(template)
    for call in ast.walk(ast.parse(line)):
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute):
            function = eval(ast.unparse(call.func), names)
            call.func = ast.parse("lambda *args, **kwargs: (args, kwargs)").body[0].value
            args, kwargs = eval(ast.unparse(call), names)
            if isinstance(owner := getattr(function, "__self__", None), minigrad.Tensor):
                function, args = function.__func__, (owner, *args)
            assert_any_kind_will_do(function, args, kwargs)
            return


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "pow", "mod", "floordiv", "lt", "eq", "iadd", "imul"]
)
def test_every_operator(name):
    def apply(x, number):
        return getattr(operator, name)(x, number)

    assert_any_kind_will_do(apply, [minigrad.arange(1.0, 4), 0.5])


@pytest.mark.parametrize(("name", "args", "options", "shape"), LAYERS, ids=[x[0] for x in LAYERS])
def test_every_layer(name, args, options, shape):
    def use(layer):
        x = minigrad.randn(shape, requires_grad=True)
        (result := layer(x)).sum().backward()
        return result, x.grad, layer.state_dict(), layer.eval()(x)

    assert_any_kind_will_do(getattr(nn, name), args, options, use)


SEQUENCES = [
    (nn.RNN, (4, 3, 2), {"dropout": 0.5}),
    (nn.GRU, (4, 3), {}),
    (nn.LSTM, (4, 5), {"proj_size": 2}),
    (nn.TransformerEncoderLayer, (4, 2, 6), {}),
    (lambda *args: lambda x: nn.MultiheadAttention(*args)(x, x, x), (4, 2, 0.5), {}),
    (lambda *args: lambda x: nn.Embedding(*args)((x > 0).long()), (3, 4, 0, 0.5, 2.0), {}),
]


@pytest.mark.parametrize(("kind", "args", "options"), SEQUENCES)
def test_layers_for_sequences(kind, args, options):
    assert_any_kind_will_do(kind, args, options, lambda layer: layer(minigrad.randn(5, 2, 4)))


def stepped(optimizer, schedule=None):
    params = optimizer.param_groups[0]["params"]

    def loss():
        optimizer.zero_grad()
        (total := sum(x.cos().sum() for x in params)).backward()
        return total

    for step in range(4):
        optimizer.step(loss)
        if schedule is not None:
            schedule.step(*[step] * hasattr(schedule, "patience"))
    return params


def parameters():
    return [minigrad.linspace(0.1, 1, 5).requires_grad_()]


OPTIMIZERS = [x for x in vars(optim).values() if inspect.isclass(x) and x is not optim.Optimizer]


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_every_optimizer(kind):
    terms = {"momentum", "dampening", "weight_decay", "lr_decay", "initial_accumulator_value"}
    options = dict.fromkeys(terms & set(inspect.signature(kind).parameters), 0.25)
    assert_any_kind_will_do(kind, [parameters()], options, stepped)


SCHEDULES = {
    "StepLR": (2, 0.5), "ExponentialLR": (0.9,), "MultiStepLR": ([1, 3],), "LinearLR": (),
    "CosineAnnealingLR": (50, 0.01), "CosineAnnealingWarmRestarts": (2, 2), "ConstantLR": (),
    "PolynomialLR": (), "OneCycleLR": (0.5, 50), "ReduceLROnPlateau": ("min", 0.5, 0),
}  # fmt: skip


@pytest.mark.parametrize("name", SCHEDULES)
def test_schedules(name):
    args = optim.SGD(parameters(), 0.1), *SCHEDULES[name]
    kind = getattr(lr_scheduler, name)
    assert_any_kind_will_do(kind, args, use=lambda each: stepped(each.optimizer, each))


OTHERS = [
    (nn.init.uniform_, minigrad.zeros(3, 4)),
    (nn.init.normal_, minigrad.zeros(3, 4)),
    (nn.init.trunc_normal_, minigrad.zeros(3, 4)),
    (nn.init.constant_, minigrad.zeros(3, 4), 0.5),
    (nn.init.orthogonal_, minigrad.zeros(3, 4)),
    (nn.init.xavier_uniform_, minigrad.zeros(3, 4)),
    (nn.init.kaiming_normal_, minigrad.zeros(3, 4)),
    (nn.functional.scaled_dot_product_attention, *[minigrad.eye(3)] * 3, None, 0.5, False, 0.5),
    (nn.functional.pad, minigrad.eye(3), (1, 2), "constant", 0.5),
    (minigrad.add, minigrad.eye(3), minigrad.eye(3), 0.5),
    (minigrad.arange, 0.0, 2.0, 0.5),
    (minigrad.full, (2, 3), 0.5),
]


@pytest.mark.parametrize("case", OTHERS, ids=lambda case: case[0].__name__)
def test_other_functions(case):
    assert_any_kind_will_do(case[0], case[1:])


@pytest.mark.parametrize("clip", [nn.utils.clip_grad_norm_, nn.utils.clip_grad_value_])
def test_clipping(clip):
    def clipped(limit):
        (x,) = parameters()
        x.grad = x.detach() * 9
        clip([x], limit)
        return x.grad

    assert_any_kind_will_do(clipped, [0.5])


TRANSFORMS = {
    "ColorJitter": (0.5, 0.5, 0.5, 0.25), "GaussianBlur": (3, 0.5), "RandomGrayscale": (0.5,),
    "Normalize": (0.5, 0.25), "CenterCrop": (3,), "Pad": (2, 1), "RandomCrop": (4, 1),
    "RandomErasing": (1.0,), "RandomResizedCrop": (4,), "Resize": (4,), "RandomRotation": (30.0,),
    "RandomAffine": (30.0, (0.25, 0.25), (0.5, 2.0), 5.0),
}  # fmt: skip


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    kind = getattr(transforms, name)
    assert_any_kind_will_do(kind, TRANSFORMS[name], use=lambda each: each(minigrad.rand(3, 6, 7)))


@pytest.mark.parametrize("name", ["Normal", "Uniform", "Bernoulli"])
def test_distributions(name):
    """Their parameters are data, so a tensor or an array keeps its dtype."""
    for kind in "NumPy", "narrow NumPy", "Fraction":
        samples = []
        for each in kind, "Python":
            minigrad.manual_seed(0)
            parameters = as_kind(each, [0.25] if name == "Bernoulli" else [0.25, 2.0])
            samples.append(getattr(distributions, name)(*parameters).sample(as_kind(each, [3])))
        assert_close(*samples)
