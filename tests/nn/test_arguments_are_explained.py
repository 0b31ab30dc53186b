"""The docstring of a layer, an optimizer and their kind explains each of its arguments.

It may leave some to another docstring, to which it then points with "See `name`".
"""

import inspect
import re

import pytest

from minigrad import distributions, nn, onnx, optim, sklearn, utils, vision

NAMESPACES = [
    nn, nn.functional, nn.init, nn.utils, nn.utils.rnn, optim, optim.lr_scheduler, distributions,
    utils.data, vision.datasets, vision.transforms, vision.transforms.functional, vision.models,
    vision.io, vision.utils, sklearn, onnx,
]  # fmt: skip
PACKAGES = tuple({".".join(namespace.__name__.split(".")[:2]) for namespace in NAMESPACES})
EVIDENT = {"input", "img", "pic", "image", "optimizer", "device", "dtype"}
# These take any number of things of one kind, or any of PyTorch's arguments.
VARIADIC = {"Sequential", "Identity", "TensorDataset", "export"}


def members(namespace):
    for name in getattr(namespace, "__all__", dir(namespace)):
        x = getattr(namespace, name)
        is_ours = str(getattr(x, "__module__", "")).startswith(PACKAGES)
        is_called = inspect.isfunction(x) or (inspect.isclass(x) and inspect.isfunction(x.__init__))
        is_public = not name.startswith(("_", "Uninitialized")) and not hasattr(x, "__members__")
        if is_ours and is_called and is_public:
            yield name, x


def words_about(x, namespace):
    """The words of a docstring, and of those that it points to."""
    scope = {**vars(namespace), **dict(members(namespace)), "nn": nn, "F": nn.functional}
    pointers = re.findall(r"See\s+`([\w.]+)`(?:\s+and\s+`([\w.]+)`)?", x.__doc__)
    others = [eval(name, scope).__doc__ for names in pointers for name in names if name]
    prose = [doc.partition(">>>")[0] for doc in (x.__doc__, *others)]
    return set(re.findall(r"\w+", " ".join(prose)))


@pytest.mark.parametrize("namespace", NAMESPACES, ids=lambda namespace: namespace.__name__)
def test_each_argument_has_a_name_and_an_explanation(namespace):
    assert dict(members(namespace))
    faults = {}
    for name, x in members(namespace):
        parameters = inspect.signature(inspect.unwrap(x)).parameters.values()
        starred = {p.name for p in parameters if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
        named = {p.name for p in parameters if not p.name.startswith("_")} - starred
        unexplained = named - EVIDENT - words_about(x, namespace)
        if unexplained or (starred and name not in VARIADIC):
            faults[name] = sorted(unexplained | starred)
    assert faults == {}
