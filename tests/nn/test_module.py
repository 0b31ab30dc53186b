import copy
import gc
import importlib
import pickle
import weakref

import pytest
from twins import assert_same, assert_twins

import minigrad
from minigrad import nn


def network(lib):
    class Network(lib.nn.Module):
        def __init__(self):
            super().__init__()
            self.first = lib.nn.Linear(2, 2)
            self.register_buffer("offset", lib.ones(2))
            self.register_buffer("scratch", lib.ones(2), persistent=False)
            self.scale = lib.nn.Parameter(lib.ones(2))
            self.constant = lib.ones(2)
            self.blocks = lib.nn.ModuleList([lib.nn.Linear(2, 2), self.first])
            self.heads = lib.nn.ModuleDict({"tied": lib.nn.Linear(2, 2), "act": lib.nn.Tanh()})
            self.heads["tied"].weight = self.first.weight
            self.extra = lib.nn.ParameterList([lib.ones(2)])

        def forward(self, x):
            for block in self.blocks:
                x = self.heads["act"](block(x))
            return self.heads["tied"](x) * self.scale + self.offset + self.extra[0]

    return Network()


def test_names_and_their_order_match_pytorch():
    def program(lib):
        model = network(lib)
        kinds = ["parameters", "buffers", "children", "modules"]
        names = [[name for name, _ in getattr(model, f"named_{kind}")()] for kind in kinds]
        applied = []
        model.apply(lambda module: applied.append(type(module).__name__))
        state = list(model.state_dict().items())
        return names, applied, state, list(model.parameters(False)), model(lib.ones(2))

    assert_twins(program)


def test_editing_a_sequential_matches_pytorch():
    def program(lib):
        model = lib.nn.Sequential(lib.nn.Linear(2, 3), lib.nn.ReLU(), lib.nn.Linear(3, 2))
        model.append(lib.nn.Tanh()).insert(1, lib.nn.Sequential(lib.nn.Linear(3, 3)))
        model[2] = model[-1]
        del model[-1]
        return str(model), str(model[1:]), len(model), model(lib.ones(2)), model.state_dict()

    assert_twins(program)


def test_a_module_used_twice_runs_twice():
    layer = nn.Linear(2, 2)
    x = minigrad.ones(2)
    assert minigrad.equal(nn.Sequential(layer, layer)(x), layer(layer(x)))


def test_appending_to_a_slice_keeps_every_layer():
    tail = nn.Sequential(nn.ReLU(), nn.Tanh(), nn.Sigmoid())[1:].append(nn.GELU())
    assert [type(layer) for layer in tail] == [nn.Tanh, nn.Sigmoid, nn.GELU]


def test_containers_refuse_what_is_not_a_module():
    with pytest.raises(TypeError, match=r"must be a Module, but is <class .*ReLU"):
        nn.Sequential(nn.ReLU)
    with pytest.raises(KeyError, match="taken"):
        nn.ModuleDict({"train": nn.ReLU()})


def test_a_parameter_cannot_quietly_become_a_tensor():
    layer = nn.Linear(2, 2)
    with pytest.raises(TypeError, match=r"nn\.Parameter"):
        layer.weight = layer.weight * 2


def test_a_layer_cannot_quietly_become_a_function():
    model = nn.Sequential({"act": nn.ReLU()})
    with pytest.raises(TypeError, match="Module"):
        model.act = minigrad.tanh


def test_a_buffer_stays_one_when_replaced():
    model = network(minigrad)
    model.offset = model.offset * 3
    assert model.state_dict()["offset"].tolist() == [3, 3]
    with pytest.raises(TypeError, match="Tensor"):
        model.offset = 3.0


def test_modes_and_freezing_reach_every_child():
    model = network(minigrad).eval().requires_grad_(False)
    assert not any(module.training for module in model.modules())
    assert not model(minigrad.ones(2)).requires_grad
    assert all(module.training for module in model.train().modules())


def test_conversion_keeps_the_parameters_and_the_counters():
    layer = nn.BatchNorm1d(2)
    weight = layer.weight
    layer(minigrad.randn(3, 2)).sum().backward()
    assert layer.double().to("cpu").weight is weight
    assert weight.dtype == weight.grad.dtype == layer.running_var.dtype == minigrad.float64
    assert layer.num_batches_tracked.dtype == minigrad.int64
    with pytest.raises(RuntimeError, match="CPU"):
        layer.cuda()
    with pytest.raises(TypeError, match="float"):
        layer.to(minigrad.int64)


def test_zero_grad():
    layer = nn.Linear(2, 1)
    layer(minigrad.ones(2)).backward()
    layer.zero_grad(set_to_none=False)
    assert layer.weight.grad.tolist() == [[0, 0]]
    layer.zero_grad()
    assert layer.weight.grad is None


def test_loading_copies_in_place():
    source, target = network(minigrad), network(minigrad)
    weight = target.first.weight
    target.load_state_dict(source.state_dict())
    assert_same(target.state_dict(), source.state_dict())
    weight.data += 1
    assert target.first.weight is weight and not minigrad.equal(weight, source.first.weight)


def test_loading_may_swap_a_modules_own_tensors():
    layer = nn.LayerNorm(2)
    layer.load_state_dict({"weight": layer.bias, "bias": layer.weight})
    assert (layer.weight.tolist(), layer.bias.tolist()) == ([0, 0], [1, 1])


def test_a_state_dict_that_does_not_fit_changes_nothing():
    model = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 1))
    before = copy.deepcopy(model.state_dict())
    state = {"0.weight": minigrad.ones(3, 2), "0.bias": minigrad.ones(1), "extra": 1}
    with pytest.raises(RuntimeError) as error:
        model.load_state_dict(state)
    for part in "0.bias has shape (1,)", "(3,)", "'1.weight', '1.bias'", "'extra'", "strict=False":
        assert part in str(error.value)
    assert_same(model.state_dict(), before)

    del state["0.bias"]
    keys = model.load_state_dict(state, strict=False)
    assert keys == (["0.bias", "1.weight", "1.bias"], ["extra"])
    assert (model[0].weight == 1).all()


def test_loading_between_forward_and_backward_is_noticed():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
    result = model(minigrad.ones(1, 2))
    model.load_state_dict(model.state_dict())
    with pytest.raises(RuntimeError, match="changed in place"):
        result.backward()


def test_copies_are_separate_and_keep_their_ties():
    model = network(minigrad)
    twin = copy.deepcopy(model)
    assert twin.heads["tied"].weight is twin.first.weight is not model.first.weight
    assert_same(list(twin.parameters()), list(model.parameters()))
    sent = pickle.loads(pickle.dumps(model.blocks))
    assert_same(list(sent.parameters()), list(model.blocks.parameters()))


def test_hooks_see_and_replace_values_until_removed():
    layer, seen, x = nn.ReLU(), [], minigrad.tensor([-1.0, 2.0])
    before = layer.register_forward_pre_hook(lambda module, inputs: -inputs[0])
    with layer.register_forward_hook(lambda *call: seen.append(call) or call[2] * 10):
        assert layer(x).tolist() == [10, 0]
    before.remove()
    assert layer(x).tolist() == [0, 2]
    assert_same(seen, [(layer, (-x,), (-x).relu())])


def test_a_result_knows_its_modules_but_does_not_keep_them():
    model = nn.Sequential(nn.Linear(2, 2), nn.Identity())
    result = model(minigrad.ones(1, 2))
    outer, _, (inner, _, rest, _), _ = result._node.scope
    assert (outer(), inner(), rest) == (model, model[0], None)
    alive = weakref.ref(model)
    gc.disable()
    try:
        del model
        assert alive() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("from_the_input", [False, True])
def test_backward_hooks_match_pytorch(from_the_input):
    def program(lib):
        layer, seen = lib.nn.Bilinear(2, 3, 4), []

        def hook(module, grad_input, grad_output):
            seen.append(
                [[g is not None and g.clone() for g in side] for side in (grad_input, grad_output)]
            )
            return (grad_input[0] * 2, grad_input[1]) if from_the_input else None

        x, y = (lib.rand(5, n, requires_grad=from_the_input) for n in (2, 3))
        with layer.register_full_backward_hook(hook):
            layer(x, y).square().sum().backward()
        layer(x, y).sum().backward()
        return seen, x.grad, layer.weight.grad

    assert_twins(program)


def test_what_programs_do_to_a_modules_insides_matches_pytorch():
    def program(lib):
        model = lib.nn.Sequential(lib.nn.Linear(2, 3), lib.nn.ReLU())
        model._modules["1"] = lib.nn.PReLU()
        model.type(lib.DoubleTensor)
        same = model.get_parameter("0.bias") is model[0]._parameters["bias"]
        return list(model._modules), same, model.state_dict(prefix="m.", keep_vars=True)

    assert_twins(program)


def kept_apart(lib):
    module = lib.nn.Module()
    module.register_buffer("frozen", lib.nn.Parameter(lib.ones(1)))
    for name in ("promoted", "deleted"):
        module.register_buffer(name, lib.ones(1))
    module.promoted = lib.nn.Parameter(lib.ones(1))
    del module.deleted
    module.deleted = lib.ones(1)
    return [
        [name for name, _ in each] for each in (module.named_parameters(), module.named_buffers())
    ]


def with_blanks(lib):
    layers = lib.nn.ModuleList([None, lib.nn.Linear(1, 2)]).append(None).append(lib.nn.Linear(1, 3))
    layers.insert(1, None)
    heads = lib.nn.ModuleDict({"none": None, "one": layers[2]})
    widths = [layers[i] and layers[i].out_features for i in range(-len(layers), len(layers))]
    return widths, list(layers.state_dict()), list(heads), heads["none"]


def lengths_along_a_negative_dim(lib):
    lib.manual_seed(0)
    lengths = lib.nn.utils.weight_norm(lib.nn.Conv1d(2, 3, 4), dim=-2).weight_g
    return tuple(lengths.shape), [round(x, 4) for x in lengths.flatten().tolist()]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("case", [kept_apart, with_blanks, lengths_along_a_negative_dim])
def test_what_a_module_holds_matches_pytorch(case):
    assert case(minigrad) == case(pytest.importorskip("torch"))


def with_extra_state(lib):
    class Counting(lib.nn.Linear):
        """Keeps a tensor of its own through the methods that PyTorch's libraries extend."""

        def __init__(self):
            super().__init__(2, 2)
            self.total = lib.rand(1)

        def state_dict(self, destination=None, prefix="", keep_vars=False):
            state = super().state_dict(destination=destination, prefix=prefix, keep_vars=keep_vars)
            state[prefix + "total"] = self.total
            return state

        def _load_from_state_dict(self, state_dict, prefix, *others):
            self.total = state_dict.pop(prefix + "total")
            super()._load_from_state_dict(state_dict, prefix, *others)
            self.total = self.total + self.bias.detach().sum()

        def _apply(self, fn):
            self.total = fn(self.total)
            return super()._apply(fn)

    return lib.nn.Sequential(lib.nn.Linear(1, 2), Counting())


def test_a_submodule_may_extend_saving_loading_and_converting():
    def program(lib):
        saved, model = with_extra_state(lib), with_extra_state(lib)
        model.load_state_dict(saved.state_dict())
        state = model.double().state_dict()
        return (
            state,
            list(state),
            type(state).__name__,
            next(reversed(model._modules.items()))[0],
        )

    assert_twins(program)


def test_pruning_is_pytorchs():
    def program(lib):
        prune = importlib.import_module(f"{lib.__name__}.nn.utils.prune")
        layer = prune.l1_unstructured(lib.nn.Linear(5, 4), "weight", 0.3)
        prune.l1_unstructured(layer, "weight", 3)(lib.rand(2, 5)).sum().backward()
        before = dict(layer.state_dict()), layer.weight_orig.grad
        return copy.deepcopy(before), prune.remove(layer, "weight").state_dict()

    assert_twins(program)


@pytest.mark.parametrize("kind", ["ModuleList", "Sequential"])
def test_only_a_list_prints_a_run_of_like_layers_once(kind):
    def program(lib):
        layers = [lib.nn.Tanh(), *[lib.nn.Linear(2, 2) for _ in range(3)], lib.nn.Tanh()]
        return repr(getattr(lib.nn, kind)().extend(layers))

    assert_twins(program)
