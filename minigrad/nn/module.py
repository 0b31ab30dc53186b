"""Module: a piece of a network, which finds its parameters among its own attributes."""

from __future__ import annotations

import textwrap
from collections import OrderedDict
from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any, Self, TypeVar
from weakref import ref

from ..api import Operand, Tensor, as_operand
from ..api.call_marks import nodes_since
from ..api.creation import zeros
from ..api.layer_marks import constants_among
from ..api.left_out import PROCESSES, LeftOut
from ..api.printing import describe
from ..api.public import init_leaf
from ..core import dtypes
from ..core.extension import mode, node_of, tick
from . import mistakes
from .hooks import BackwardHook, ForwardHook, forward_with_hooks
from .state_dicts import IncompatibleKeys, copy_into, misfits, missing_from

T = TypeVar("T")


class Parameter(Tensor):
    """A tensor that a module trains: as an attribute of one, it is listed by `parameters()`.

    It shares the memory of `data`. With `requires_grad=False` it is frozen, and gets no gradient.

    >>> class Scale(nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.factor = nn.Parameter(minigrad.ones(3))
    ...
    ...     def forward(self, x):
    ...         return x * self.factor
    >>> [name for name, _ in Scale().named_parameters()]
    ['factor']
    """

    def __init__(self, data: Operand | None = None, requires_grad: bool = True) -> None:
        init_leaf(self, zeros(0) if data is None else as_operand(data), requires_grad)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        copy = super().__deepcopy__(memo)
        copy.grad = None  # Or the copy's first backward would add to the original's gradient.
        return copy

    def __repr__(self) -> str:
        return f"Parameter containing:\n{describe(self)}"


class UninitializedParameter(Parameter):
    """A lazy layer's parameter, until the layer has inferred its shape."""

    def __repr__(self) -> str:
        return "<UninitializedParameter>"


class Module:
    """The base class of layers and networks.

    Subclass it, keep layers and Parameters as attributes, and write `forward`. Then call the module
    itself, which runs `forward` and any hooks.

    Keep a list of layers in an `nn.ModuleList`, since `parameters()` does not look into a plain
    one.

    >>> class Net(nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.hidden = nn.Linear(784, 64)
    ...         self.output = nn.Linear(64, 10)
    ...
    ...     def forward(self, x):
    ...         return self.output(F.relu(self.hidden(x)))
    >>> model = Net()
    >>> model(minigrad.randn(32, 784)).shape
    (32, 10)
    """

    training = True
    _buffers: Mapping[str, bool] = {}  # Each buffer's name, and whether it is persistent.
    _call_hooks: tuple[ForwardHook, ...] = ()
    _repr_attributes: tuple[str, ...] = ()  # The attributes that `extra_repr` lists.

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # Only minigrad's own layers are checked, since a user's may be built from any tensor.
        is_ours = cls.__module__.startswith(("minigrad.nn.", "minigrad.vision."))
        if is_ours and ("__init__" in vars(cls) or cls.__init__ is object.__init__):
            init = vars(cls).get("__init__", _takes_no_settings)
            cls.__init__ = mistakes.refusing_inputs(init)  # type: ignore[method-assign]

    if TYPE_CHECKING:  # `register_buffer` and `add_module` make attributes that no class declares.

        def __getattr__(self, name: str) -> Any: ...

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the module's output, which the docstring of its class describes.

        A subclass defines this, with the arguments that it needs. To run it, call the module
        itself, as in `model(x)`, so that hooks run too.
        """
        raise NotImplementedError(
            f"{type(self).__name__} has no forward method to call. Define one in the class, and "
            f"check its spelling and its indentation."
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        began = tick()
        try:
            if self._call_hooks:
                result = forward_with_hooks(self, args, kwargs)
            else:
                result = self.forward(*args, **kwargs)
        except Exception as error:
            mistakes.locate_error(error, self, args)
            raise
        # Mark the nodes of the results with this call, so that a drawing can box each layer.
        if isinstance(result, Tensor):
            if (node := node_of(result)) is not None and node.time > began:
                inputs = constants_among(args) if mode.trace is None else ()
                node.scope = (ref(self), began, node.scope, inputs)
        elif isinstance(result, tuple):
            inputs = constants_among(args) if mode.trace is None else ()
            for node in nodes_since(began, result):
                node.scope = (ref(self), began, node.scope, inputs)
        elif result is None and (args or kwargs):  # With no input, it is called for its effect.
            mistakes.warn_of_no_result(self)
        return result

    def __setattr__(self, name: str, value: Any) -> None:
        """Refuse to replace a parameter, submodule or buffer by a value of another kind.

        It would silently drop out of training and of the state dict.
        """
        old = vars(self).get(name)
        for kind in (Tensor,) if name in self._buffers else (Parameter, Module):
            if isinstance(old, kind) and value is not None and not isinstance(value, kind):
                advice = "Assign nn.Parameter(...), or copy_ into it." if kind is Parameter else ""
                raise TypeError(
                    f"{type(self).__name__}.{name} is a {kind.__name__}, so a "
                    f"{type(value).__name__} cannot replace it. {advice}".strip()
                )
        if isinstance(value, Parameter):
            self._unlist_buffer(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._unlist_buffer(name)

    def _unlist_buffer(self, name: str) -> None:
        if name in self._buffers:
            self._buffers = {key: value for key, value in self._buffers.items() if key != name}

    def register_buffer(self, name: str, tensor: Operand | None, persistent: bool = True) -> None:
        """Keep a tensor that is not trained, such as a running mean, as the attribute `name`.

        `to` converts it with the parameters. If it is `persistent`, the state dict holds it too.
        """
        self._register(name, None if tensor is None else as_operand(tensor), Tensor)
        self._buffers = {**self._buffers, name: persistent}

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Keep a Parameter, or None, as the attribute `name`."""
        self._register(name, param, Parameter)

    def add_module(self, name: str, module: Module | None) -> None:
        """Keep a submodule, or None, as the attribute `name`."""
        self._register(name, module, Module)

    register_module = add_module

    def _register(self, name: str, value: Any, kind: type) -> None:
        if value is not None and not isinstance(value, kind):
            advice = mistakes.why_not_a_module(value) if kind is Module else ""
            given = "a Tensor" if isinstance(value, Tensor) else repr(value)
            raise TypeError(f"{name!r} must be a {kind.__name__}, but is {given}.{advice}")
        if not name or "." in name or hasattr(type(self), name):
            raise KeyError(f"{name!r} is empty, has a dot, or is taken by {type(self).__name__}")
        setattr(self, name, value)

    # What a module holds.

    def _own(self, kind: type) -> dict[str, Any]:
        """This module's attributes of one kind, by name, without those of its submodules."""
        return {name: value for name, value in vars(self).items() if isinstance(value, kind)}

    def _own_parameters(self) -> dict[str, Parameter]:
        return {name: x for name, x in self._own(Parameter).items() if name not in self._buffers}

    def _own_buffers(self) -> dict[str, Tensor]:
        return {name: x for name, x in self._own(Tensor).items() if name in self._buffers}

    # Private in PyTorch too, but programs use them.
    _modules = property(lambda self: _Members(self, Module))
    _parameters = property(lambda self: _Members(self, Parameter))

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """(name, module) for each direct submodule."""
        return _without_duplicates(iter(self._own(Module).items()))

    def named_modules(self, *, prefix: str = "") -> Iterator[tuple[str, Module]]:
        """(path, module) for this module and all below it. One that is used twice comes once."""
        return _without_duplicates(self._walk(prefix))

    def _walk(self, path: str) -> Iterator[tuple[str, Module]]:
        """Like `named_modules`, but a module that is used twice comes under each of its paths."""
        yield path, self
        for name, child in self._own(Module).items():
            yield from child._walk(_join_path(path, name))

    def _tensors(
        self, own: Callable[[Module], Mapping[str, Any]], prefix: str, recurse: bool
    ) -> Iterator[tuple[str, Any]]:
        """(path, tensor) for all that `own` finds in this module and, with `recurse`, below it."""
        for path, module in self._walk(prefix) if recurse else [(prefix, self)]:
            for name, tensor in own(module).items():
                yield _join_path(path, name), tensor

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """(path, parameter) for each parameter, with paths such as "layer1.0.weight".

        Without `recurse`, those of submodules are left out. A shared parameter comes once, unless
        `remove_duplicate` is False.

        Each path starts with `prefix`, if there is one.

        >>> [name for name, _ in nn.Sequential(nn.Linear(4, 2)).named_parameters()]
        ['0.weight', '0.bias']
        """
        named = self._tensors(Module._own_parameters, prefix, recurse)
        return _without_duplicates(named) if remove_duplicate else named

    def named_buffers(self, prefix: str = "", recurse: bool = True) -> Iterator[tuple[str, Tensor]]:
        """(path, buffer) for each buffer of this module and, with `recurse`, of all below it."""
        return _without_duplicates(self._tensors(Module._own_buffers, prefix, recurse))

    def children(self) -> Iterator[Module]:
        """The direct submodules."""
        return (child for _, child in self.named_children())

    def modules(self) -> Iterator[Module]:
        """This module and all below it, each once."""
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters of this module and, with `recurse`, of all below it, each once.

        This is what an optimizer takes, as in `optim.SGD(model.parameters(), lr=0.1)`.

        >>> sum(parameter.numel() for parameter in nn.Linear(784, 10).parameters())
        7850
        """
        return (parameter for _, parameter in self.named_parameters("", recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The buffers of this module and, with `recurse`, of all below it, each once."""
        return (buffer for _, buffer in self.named_buffers("", recurse))

    def get_submodule(self, target: str) -> Module:
        """The module at a path such as "encoder.layers.0"."""
        return self._look_up("module", dict(self._walk("")), target)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a path such as "encoder.norm.weight"."""
        parameters = dict(self.named_parameters(remove_duplicate=False))
        return self._look_up("parameter", parameters, target)

    def _look_up(self, kind: str, named: dict[str, T], target: str) -> T:
        if target not in named:
            raise AttributeError(f"{type(self).__name__} has no {kind} {target!r}")
        return named[target]

    # Changing a module together with its submodules.

    def apply(self, fn: Callable[[Module], Any]) -> Self:
        """Call `fn` on every submodule and on this module, children before their parents."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Switch this module and all below it to training mode or, with `mode=False`, out of it.

        This trains nothing. It only sets `training`, on which dropout and batch norm depend. It
        returns the module.
        """
        if mode not in (True, False):
            raise TypeError("train() only switches the mode, so it takes True or False")
        if self.training != mode:
            self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Switch to evaluation mode, in which dropout is off and batch norm uses its averages.

        Call it before you predict, and `train()` before you train again. It returns the module.
        Gradients are still recorded: `minigrad.no_grad()` stops that.
        """
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze all parameters, with False, or make them trainable again."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear every parameter's gradient: set it to None or, if not `set_to_none`, to zeros."""
        for parameter in self.parameters():
            parameter.grad = None if set_to_none else zeroed(parameter.grad)

    def to(self, *targets: Any, **options: Any) -> Self:
        """Convert the floating-point parameters and buffers in place, and return the module.

        It takes what `Tensor.to` takes: a dtype, the device "cpu", or a tensor whose dtype to copy.

        >>> nn.Linear(4, 2).to(minigrad.float64).weight.dtype == minigrad.float64
        True
        """
        if not zeros(0).to(*targets, **options).is_floating_point():
            raise TypeError("a module can be converted to a float dtype only")
        return self._apply(lambda x: _converted(x, *targets, **options))

    def _apply(self, fn: Callable[[Tensor], Tensor]) -> Self:
        """Give each parameter and buffer the values `fn(it)`.

        As in PyTorch, a subclass with other tensors extends this. Some tell by the name of `fn`
        which method made it, so `half` and its kind each make their own.
        """
        for child in self.children():
            child._apply(fn)
        for tensor in [*self.parameters(recurse=False), *self.buffers(recurse=False)]:
            if (changed := fn(values := tensor.detach())) is not values:
                tensor.data = changed
        return self

    def cpu(self) -> Self:
        """Return this module, which is always on the CPU."""
        return self

    def cuda(self, device: Any = None) -> Self:
        """Raise an error, since minigrad runs on the CPU alone."""
        return self.to("cuda")

    share_memory = LeftOut("share_memory", PROCESSES)

    def half(self) -> Self:
        """Convert the floating-point parameters and buffers to float16, in place."""
        return self._apply(lambda x: _converted(x, dtypes.float16))

    def float(self) -> Self:
        """Convert the floating-point parameters and buffers to float32, in place."""
        return self._apply(lambda x: _converted(x, dtypes.float32))

    def double(self) -> Self:
        """Convert the floating-point parameters and buffers to float64, in place."""
        return self._apply(lambda x: _converted(x, dtypes.float64))

    # Saving and restoring.

    def _own_state(self) -> dict[str, Tensor]:
        kept = {name: x for name, x in self._own_buffers().items() if self._buffers[name]}
        return {**self._own_parameters(), **kept}

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Tensor]:
        """Every parameter and persistent buffer, by its path.

        The tensors share the module's memory, so deepcopy or save the dict to keep their present
        values. They are detached, unless `keep_vars` is set.

        Each key starts with `prefix`, and goes into `destination` if given. To store a model, call
        `minigrad.save(model.state_dict(), file)`.

        >>> list(nn.Linear(4, 2).state_dict())
        ['weight', 'bias']
        """
        state: dict[str, Tensor] = OrderedDict() if destination is None else destination
        for name, x in self._own_state().items():
            state[prefix + name] = x if keep_vars else x.detach()
        for name, child in self._own(Module).items():  # Its class may add to its state dict.
            child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy the values of a state dict into the parameters and buffers.

        With `strict`, its keys must be exactly this module's. Otherwise the missing and unexpected
        keys are returned. If anything does not fit, this raises and changes nothing.

        >>> trained, fresh = nn.Linear(4, 2), nn.Linear(4, 2)
        >>> fresh.load_state_dict(trained.state_dict())
        <All keys matched successfully>
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict takes a dict, not a {type(state_dict).__name__}")
        given = dict(state_dict)
        keys = IncompatibleKeys([], [])
        problems: list[str] = []
        ordinary = []  # The prefix and module of each that does not load its own state.
        for path, module in self._walk(""):
            prefix = _join_path(path, "")
            if type(module)._load_from_state_dict is Module._load_from_state_dict:
                ordinary.append((prefix, module, module._shaped_for(given, prefix)))
            else:
                module._load_from_state_dict(given, prefix, {}, strict, *keys, problems)
        own = _own_states((prefix, shaped) for prefix, _, shaped in ordinary)
        keys.missing_keys.extend(missing_from(given, own))
        keys.unexpected_keys.extend(name for name in given if name not in own)
        problems += misfits(own, given)
        if strict:
            problems += [f"{kind}: {names}" for kind, names in keys._asdict().items() if names]
        if problems:
            raise RuntimeError(
                f"this state dict does not fit {type(self).__name__}:\n  "
                + "\n  ".join(problems)
                + "\nBuild the module as it was when saved. To load a part, pass only the keys "
                "that fit, with strict=False."
            )
        for module, shaped in {module: shaped for _, module, shaped in ordinary}.items():
            if shaped is not module:
                module._take_shapes(shaped)
        copy_into(_own_states((prefix, module) for prefix, module, _ in ordinary), given)
        return keys

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: Any,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own tensors, and take their keys out of `state_dict`.

        As in PyTorch, a subclass with more state extends this. It is called only for such a one.
        """
        own = _own_states([(prefix, self)])
        missing_keys += missing_from(state_dict, own)
        error_msgs += misfits(own, state_dict)
        if not error_msgs:
            copy_into(own, state_dict)
        for name in own:
            state_dict.pop(name, None)

    def _shaped_for(self, state_dict: Mapping[str, Any], prefix: str) -> Module:
        """This module or, for a lazy layer, a new ordinary one that fits the state dict."""
        return self

    def _take_shapes(self, other: Module) -> None:
        """Turn a lazy layer into the ordinary layer `other`, which `_shaped_for` has made."""
        raise NotImplementedError

    # Hooks. Each method returns a handle, whose `remove()` unregisters the hook.

    def register_forward_hook(self, hook: Callable[[Any, Any, Any], Any]) -> ForwardHook:
        """Call `hook(module, inputs, output)` after `forward`. It may return a new output.

        The hook runs until `remove()` is called on the handle that this returns.

        >>> layer = nn.Linear(4, 2)
        >>> handle = layer.register_forward_hook(lambda module, inputs, out: print(out.shape))
        >>> _ = layer(minigrad.ones(5, 4))
        (5, 2)
        >>> handle.remove()
        """
        return ForwardHook(self, hook, before=False)

    def register_forward_pre_hook(self, hook: Callable[[Any, Any], Any]) -> ForwardHook:
        """Call `hook(module, inputs)` before `forward`. It may return new inputs."""
        return ForwardHook(self, hook, before=True)

    def register_full_backward_hook(self, hook: Callable[[Any, Any, Any], Any]) -> BackwardHook:
        """Call `hook(module, grad_input, grad_output)` during the backward pass.

        Both are tuples, with a gradient or None for each positional input and for each output. The
        hook may return a new `grad_input`.
        """
        return BackwardHook(self, hook)

    register_backward_hook = register_full_backward_hook

    def extra_repr(self) -> str:
        """The settings that `print` shows after the class's name. A subclass may override this."""
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in self._repr_attributes)

    def _get_name(self) -> str:
        return type(self).__name__

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._own(Module).items()]

    def __repr__(self) -> str:
        lines = self.extra_repr().splitlines()
        children = self._child_lines()
        if not children and len(lines) < 2:
            return f"{self._get_name()}({''.join(lines)})"
        inside = textwrap.indent("\n".join(lines + children), "  ")
        return f"{self._get_name()}(\n{inside}\n)"

    def type(self, dst_type: Any) -> Self:  # Last, since its name hides Python's own.
        """Convert the floating-point parameters and buffers to `dst_type`, in place."""
        return self.to(zeros(0).type(dst_type))


def _takes_no_settings(self: Module) -> None:
    """Build the module, which has no settings."""


class _Members(MutableMapping[str, Any]):
    """A module's submodules or parameters, as a dict through which they can be changed."""

    def __init__(self, module: Module, kind: type) -> None:
        self.module, self.kind = module, kind

    def __getitem__(self, name: str) -> Any:
        return self.module._own(self.kind)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self.module._register(name, value, self.kind)

    def __delitem__(self, name: str) -> None:
        delattr(self.module, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.module._own(self.kind))

    def __len__(self) -> int:
        return len(self.module._own(self.kind))

    def items(self) -> ItemsView[str, Any]:
        return self.module._own(self.kind).items()  # Unlike a mapping's, they can be reversed.


def zeroed(gradient: Tensor | None) -> Tensor | None:
    """A gradient, detached and filled with zeros in place. None stays None."""
    return None if gradient is None else gradient.detach_().zero_()


def _converted(x: Tensor, *targets: Any, **options: Any) -> Tensor:
    return x.to(*targets, **options) if x.is_floating_point() else x


def _own_states(modules: Iterable[tuple[str, Module]]) -> dict[str, Tensor]:
    """The tensors of these modules, but not of their submodules, each under its module's prefix."""
    return {
        prefix + name: x.detach()
        for prefix, module in modules
        for name, x in module._own_state().items()
    }


def _join_path(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _without_duplicates(named: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, value in named:
        if id(value) not in seen:
            seen.add(id(value))
            yield name, value
