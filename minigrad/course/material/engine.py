"""An autograd engine, built in the order of the texts in the folder `steps`."""

# %% Given: tensors and ops
import numpy as np


class Op:
    """One kind of computation. `forward` does it on arrays, and `rule` is added in later steps."""

    def __init__(self, name, forward, rule=None):
        self.name = name
        self.forward = forward
        self.rule = rule

    def __repr__(self):
        return self.name


add = Op("add", lambda a, b: a + b)
sub = Op("sub", lambda a, b: a - b)
mul = Op("mul", lambda a, b: a * b)
sigmoid = Op("sigmoid", lambda x: 1 / (1 + np.exp(-x)))
sum_all = Op("sum_all", lambda x: x.sum())
matmul = Op("matmul", lambda a, b: a @ b)


class Tensor:
    """A number or an array that remembers how it was made."""

    __array_ufunc__ = None  # With this, NumPy leaves `array * tensor` to the methods below.

    def __init__(self, data, op=None, parents=()):
        self.data = np.array(data, dtype=float)
        self.op = op  # The op that made this tensor, or None for a leaf.
        self.parents = parents  # The tensors that went into that op, in order.
        self.grad = None  # The backward pass fills this in.

    def __repr__(self):
        return f"Tensor({self.data})"

    @property
    def shape(self):
        return self.data.shape

    def __add__(self, other):
        return apply(add, self, other)

    def __sub__(self, other):
        return apply(sub, self, other)

    def __mul__(self, other):
        return apply(mul, self, other)

    def __matmul__(self, other):
        return apply(matmul, self, other)

    # Python calls these three when a plain number stands on the left, as in `1 - x`.
    def __radd__(self, other):
        return apply(add, other, self)

    def __rsub__(self, other):
        return apply(sub, other, self)

    def __rmul__(self, other):
        return apply(mul, other, self)

    def __neg__(self):
        return self * -1

    def sigmoid(self):
        return apply(sigmoid, self)

    def sum(self):
        return apply(sum_all, self)

    def backward(self):
        backward(self)


# %% Step 1: Record an op
def apply(op, *inputs):
    """Run `op` on the inputs, and return a Tensor that remembers the op and its parents.

    Each input is a Tensor, or a plain number that must first be made into one.
    """
    # Solution
    parents = tuple(x if isinstance(x, Tensor) else Tensor(x) for x in inputs)
    data = op.forward(*(parent.data for parent in parents))
    return Tensor(data, op, parents)


# %% Step 2: Apply a rule
def sub_rule(g, out, a, b):
    """For out = a - b: the gradients of `a` and of `b`, given `g`, the gradient of `out`."""
    return g, -g


def add_rule(g, out, a, b):
    """For out = a + b: the gradients of `a` and of `b`."""
    # Solution
    return g, g


def mul_rule(g, out, a, b):
    """For out = a * b: the gradients of `a` and of `b`."""
    # Solution
    return g * b, g * a


def sigmoid_rule(g, out, x):
    """For out = sigmoid(x): the gradient of `x`, in a tuple of one."""
    # Solution
    return (g * out * (1 - out),)


sub.rule = sub_rule
add.rule = add_rule
mul.rule = mul_rule
sigmoid.rule = sigmoid_rule


def vjp(tensor, g):
    """Given `g`, the gradient of `tensor`, return one gradient for each of its parents."""
    # Solution
    arrays = [parent.data for parent in tensor.parents]
    gradients = tensor.op.rule(g, tensor.data, *arrays)
    gradients = [unbroadcast(d, x.shape) for d, x in zip(gradients, arrays)]  # From step 6 on.
    return gradients


# %% Step 3: Order the graph
def topological_order(result):
    """A list of `result` and all that it was made from: each tensor once, after its parents."""
    # Solution
    order, seen = [], set()

    def visit(tensor):
        if tensor not in seen:
            seen.add(tensor)
            for parent in tensor.parents:
                visit(parent)
            order.append(tensor)

    visit(result)
    return order


# %% Steps 4 and 5: The backward pass, and Accumulate
def backward(result):
    """Work out the gradient of `result`, a single number, and leave it in each leaf's `.grad`."""
    # Solution
    gradients = {result: np.ones_like(result.data)}
    for tensor in reversed(topological_order(result)):
        g = gradients.pop(tensor)
        if tensor.op is None:
            tensor.grad = g if tensor.grad is None else tensor.grad + g
        else:
            for parent, gradient in zip(tensor.parents, vjp(tensor, g)):
                gradients[parent] = gradients.get(parent, 0) + gradient


# %% Step 6: Arrays and broadcasting
def sum_all_rule(g, out, x):
    """For out = x.sum(): the gradient of `x`, in a tuple of one."""
    # Solution
    return (g * np.ones_like(x),)


sum_all.rule = sum_all_rule


def unbroadcast(g, shape):
    """Sum `g` down to `shape`, which is that of an input before it was broadcast."""
    # Solution
    while g.ndim > len(shape):
        g = g.sum(axis=0)
    for axis, size in enumerate(shape):
        if size == 1:
            g = g.sum(axis=axis, keepdims=True)
    return g


# %% Step 7: Matrix products
def matmul_rule(g, out, a, b):
    """For out = a @ b, where both are matrices: the gradients of `a` and of `b`."""
    # Solution
    return g @ b.T, a.T @ g


matmul.rule = matmul_rule

# %% Step 8: A module
rng = np.random.default_rng(0)  # Random numbers that are the same on every run.


class Parameter(Tensor):
    """A leaf that training may change."""


class Module:
    """A piece of a network. Calling it runs its `forward`."""

    def __call__(self, x):
        return self.forward(x)

    def parameters(self):
        """A list of each Parameter in this module, once, however deep inside it is.

        An attribute may be a Parameter, a Module, a list of those, or something to pass over.
        """
        # Solution
        found = []
        for value in vars(self).values():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, Parameter):
                    found.append(item)
                elif isinstance(item, Module):
                    found += item.parameters()
        return list(dict.fromkeys(found))


class Linear(Module):
    """Turns each row of `inputs` numbers into a row of `outputs` numbers."""

    def __init__(self, inputs, outputs):
        """Make `self.weight`, of shape (inputs, outputs), and `self.bias`, of shape (outputs,)."""
        # Solution
        self.weight = Parameter(rng.normal(size=(inputs, outputs)) / np.sqrt(inputs))
        self.bias = Parameter(np.zeros(outputs))

    def forward(self, x):
        # Solution
        return x @ self.weight + self.bias


class Sigmoid(Module):
    def forward(self, x):
        return x.sigmoid()


class Sequential(Module):
    """Passes its input through each of its layers in turn."""

    def __init__(self, *layers):
        self.layers = list(layers)

    def forward(self, x):
        # Solution
        for layer in self.layers:
            x = layer(x)
        return x


# %% Step 9: Gradient descent
class SGD:
    """Moves parameters downhill. `lr` is the learning rate."""

    def __init__(self, parameters, lr):
        self.parameters = list(parameters)
        self.lr = lr

    def step(self):
        """Move each parameter that has a gradient by `lr` times that gradient, against it."""
        # Solution
        for parameter in self.parameters:
            if parameter.grad is not None:
                parameter.data = parameter.data - self.lr * parameter.grad

    def zero_grad(self):
        """Forget the gradients, so that the next backward pass starts from nothing."""
        # Solution
        for parameter in self.parameters:
            parameter.grad = None


# %% Step 10: Read digits
def digits_network():
    """Three Linear layers, from 64 numbers to 256, 64 and 10, with a Sigmoid after each."""
    # Solution
    return Sequential(
        Linear(64, 256),
        Sigmoid(),
        Linear(256, 64),
        Sigmoid(),
        Linear(64, 10),
        Sigmoid(),
    )


def squared_error(outputs, targets):
    """Half of the sum of the squared differences between two Tensors, as a Tensor."""
    # Solution
    difference = outputs - targets
    return (difference * difference).sum() * 0.5


def train(model, images, labels):
    """Train `model`. `images` is an array with 64 numbers a row, and `labels` has their digits."""
    # Solution
    targets = np.eye(10)[labels]
    optimizer = SGD(model.parameters(), lr=0.1)
    for _ in range(15):
        shuffled = rng.permutation(len(images))
        for start in range(0, len(images), 16):
            batch = shuffled[start : start + 16]
            loss = squared_error(model(Tensor(images[batch])), Tensor(targets[batch]))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()


# %% Step 11: Second derivatives
def grad(result, leaf):
    """The gradient of `leaf`, as a Tensor with a graph of its own. Both are single numbers."""
    # Solution
    gradients = {result: Tensor(1.0)}
    for tensor in reversed(topological_order(result)):
        if tensor.op is not None:
            of_parents = tensor.op.rule(gradients[tensor], tensor, *tensor.parents)
            for parent, gradient in zip(tensor.parents, of_parents):
                gradients[parent] = gradients.get(parent, 0) + gradient
    return gradients.get(leaf, Tensor(0.0))
