"""Students' engines for the tests of the course: correct ones in other styles, and wrong ones.

Each is code that is run after the solutions, and replaces some of their functions.
"""

# One wrong engine a line is easier to survey.
# ruff: noqa: E501

from typing import NamedTuple

from minigrad.course.folder import MATERIAL

ENGINE, RULES = ((MATERIAL / name).read_text("utf-8") for name in ("engine.py", "rules.py"))


def work(*sources):
    """The names that these sources define."""
    names = {"__name__": "student"}
    for source in sources:
        exec(compile(source, "engine.py", "exec"), names)
    return names


# As micrograd has it: gradients on every tensor, which start as zeros and are added to in place.
# The rules undo broadcasting themselves.
IN_PLACE = """
def apply(op, *inputs):
    parents = []
    for x in inputs:
        if not isinstance(x, Tensor):
            x = Tensor(x)
        parents.append(x)
    out = Tensor(op.forward(*[p.data for p in parents]))
    out.op, out.parents = op, parents
    return out

def unbroadcast(g, shape):
    if g.shape == shape:
        return g
    extra = g.ndim - len(shape)
    axes = tuple(range(extra)) + tuple(extra + i for i, n in enumerate(shape) if n == 1)
    return g.sum(axis=axes).reshape(shape)

add.rule = lambda g, out, a, b: [unbroadcast(g, a.shape), unbroadcast(g, b.shape)]
sub.rule = lambda g, out, a, b: [unbroadcast(g, a.shape), unbroadcast(-g, b.shape)]
mul.rule = lambda g, out, a, b: [unbroadcast(b * g, a.shape), unbroadcast(a * g, b.shape)]
sum_all.rule = lambda g, out, x: [np.broadcast_to(g, x.shape)]
matmul.rule = lambda g, out, a, b: [np.einsum("nm,km->nk", g, b), np.einsum("nk,nm->km", a, g)]

def vjp(tensor, g):
    return tensor.op.rule(g, tensor.data, *[p.data for p in tensor.parents])

def backward(result):
    order = topological_order(result)
    for t in order:
        if t.parents or t.grad is None:
            t.grad = np.zeros_like(t.data)
    result.grad += 1
    for t in order[::-1]:
        if t.parents:
            for p, g in zip(t.parents, vjp(t, t.grad)):
                p.grad += g

def step(self):
    for p in self.parameters:
        if p.grad is not None:
            p.data -= self.lr * p.grad

def zero_grad(self):
    for p in self.parameters:
        p.grad = np.zeros_like(p.data)

SGD.step, SGD.zero_grad = step, zero_grad

def train(model, images, labels):
    optimizer = SGD(model.parameters(), 0.1)
    for epoch in range(8):
        for batch in np.array_split(np.random.permutation(len(labels)), len(labels) // 16):
            targets = (labels[batch, None] == np.arange(10)) * 1.0
            squared_error(model(Tensor(images[batch])), Tensor(targets)).backward()
            optimizer.step()
            optimizer.zero_grad()
        print("epoch", epoch)
"""

# No recursion, generators for lists, dicts by id, and Python's floats where they will do.
COUNTING = """
def uses_in(result):
    uses, stack = {id(result): 0}, [result]
    while stack:
        for p in stack.pop().parents:
            if id(p) not in uses:
                stack.append(p)
            uses[id(p)] = uses.get(id(p), 0) + 1
    return uses

def topological_order(result):
    uses, ready = uses_in(result), [result]
    for t in ready:
        for p in t.parents:
            uses[id(p)] -= 1
            if not uses[id(p)]:
                ready.append(p)
    return reversed(ready)

def vjp(tensor, g):
    for p, d in zip(tensor.parents, tensor.op.rule(g, tensor.data, *(p.data for p in tensor.parents))):
        yield unbroadcast(np.asarray(d), p.shape)

def backward(result):
    arrived = {id(result): [1.0]}
    for t in list(topological_order(result))[::-1]:
        g = sum(arrived[id(t)])
        if not t.parents:
            t.grad = g + (0 if t.grad is None else t.grad)
            continue
        for p, d in zip(t.parents, vjp(t, g)):
            arrived.setdefault(id(p), []).append(d)

def grad(result, leaf):
    users = {}
    for t in topological_order(result):
        for i, p in enumerate(t.parents):
            users.setdefault(p, []).append((t, i))
    def of(t):
        if t is result:
            return Tensor(1.0)
        return sum((u.op.rule(of(u), u, *u.parents)[i] for u, i in users.get(t, [])), Tensor(0))
    return of(leaf)

def parameters(self):
    seen, stack = set(), [self]
    while stack:
        item = stack.pop()
        if id(item) not in seen:
            seen.add(id(item))
            if isinstance(item, Parameter):
                yield item
            stack += vars(item).values() if isinstance(item, Module) else []
            stack += item if isinstance(item, (list, tuple)) else []

def linear(self, inputs, outputs):
    bound = inputs ** -0.5
    self.bias = Parameter(np.random.uniform(-bound, bound, outputs))
    self.weight = Parameter(np.random.uniform(-bound, bound, (inputs, outputs)))

Module.parameters, Linear.__init__ = parameters, linear

def train(model, images, labels):
    optimizer = SGD(model.parameters(), lr=0.1)
    for _ in range(9):
        for i in range(0, len(images), 16):
            optimizer.zero_grad()
            outputs = model(Tensor(images[i : i + 16]))
            backward(squared_error(outputs, Tensor(np.eye(10)[labels[i : i + 16]])))
            optimizer.step()
"""

# As minigrad has it: the newest tensor goes first. Rules are handed copies, and named arguments.
NEWEST_FIRST = """
import itertools
clock = itertools.count(1)

def apply(op, *inputs):
    parents = tuple(x if isinstance(x, Tensor) else Tensor(x) for x in inputs)
    out = Tensor(op.forward(*(p.data for p in parents)), op=op, parents=parents)
    out.time = next(clock)
    return out

def topological_order(result):
    found, todo = {result}, [result]
    while todo:
        new = set(todo.pop().parents) - found
        found |= new
        todo += new
    return sorted(found, key=lambda t: getattr(t, "time", 0))

def vjp(tensor, g):
    gradients = tensor.op.rule(np.copy(g), tensor.data.copy(), *(p.data.copy() for p in tensor.parents))
    return tuple(unbroadcast(d, p.shape) for d, p in zip(gradients, tensor.parents))

sum_all.rule = lambda g, out, x: (g * np.ones(x.shape),)
matmul.rule = lambda g, out, a, b: (np.dot(b, g.T).T, np.dot(g.T, a).T)

def backward(result):
    order = topological_order(result)
    gradients = {t: np.zeros(t.shape) for t in order} | {result: np.array(1.0)}
    while order:
        t = order.pop()
        for p, d in zip(t.parents, vjp(t, gradients[t]) if t.op else ()):
            gradients[p] += d
        t.grad = gradients[t] if t.op or t.grad is None else t.grad + gradients[t]
"""
STYLES = {"in place": IN_PLACE, "counting": COUNTING, "newest first": NEWEST_FIRST}


class Wrong(NamedTuple):
    """The step that must catch an engine, words of the cause that it must name, and the code."""

    step: int
    cause: str
    code: str


def changed(old, new):
    """The solutions with one passage replaced."""
    assert ENGINE.count(old) == 1, old
    return ENGINE.replace(old, new)


ADDING = "gradients[parent] = gradients.get(parent, 0) + gradient\n\n"
WRONG = {
    "parents in a set": Wrong(1, "A set forgets", changed("data, op, parents)", "data, op, set(parents))")),
    "parents are copies": Wrong(
        1, "themselves", changed("x if isinstance(x, Tensor) else", "Tensor(x.data) if isinstance(x, Tensor) else")
    ),
    "forward on tensors": Wrong(1, "plain arrays", changed("(parent.data for parent in parents)", "parents")),
    "no g": Wrong(2, "leaves out `g`", changed("g * b, g * a", "b, a")),
    "own input": Wrong(2, "wrong order", changed("g * b, g * a", "g * a, g * b")),
    "sigmoid of x": Wrong(2, "not `x`", changed("g * out * (1 - out)", "g * x * (1 - x)")),
    "no tuple": Wrong(2, "with the comma", changed("(g * out * (1 - out),)", "g * out * (1 - out)")),
    "rule on tensors": Wrong(2, "plain arrays", changed("rule(g, tensor.data, *arrays)", "rule(g, tensor, *tensor.parents)")),
    "no visited set": Wrong(3, "twice", changed("if tensor not in seen:", "if True:")),
    "backwards": Wrong(3, "runs backwards", changed("    return order\n", "    return order[::-1]\n")),
    "breadth first": Wrong(3, "short and a long path", """
def topological_order(result):
    order = [result]
    for t in order:
        order += [p for p in dict.fromkeys(t.parents) if p not in order]
    return order[::-1]
"""),
    "default argument": Wrong(3, "earlier call", """
def topological_order(t, seen=set()):
    if t in seen:
        return []
    seen.add(t)
    return [x for p in t.parents for x in topological_order(p)] + [t]
"""),
    "never pops": Wrong(3, "never ends", """
def topological_order(result):
    stack = [result]
    while stack:
        top = stack[-1]
"""),
    "starts from zero": Wrong(4, "start from 1", changed("np.ones_like(result.data)", "np.zeros_like(result.data)")),
    "always passes 1": Wrong(4, "must become the `g`", changed("vjp(tensor, g)):", "vjp(tensor, np.ones_like(g))):")),
    "leaves first": Wrong(4, "ran before", """
def backward(result):
    gradients = {result: np.array(1.0)}
    for t in topological_order(result):
        for p, d in zip(t.parents, vjp(t, gradients.get(t, np.array(0.0))) if t.op else ()):
            p.grad = gradients[p] = d
"""),
    "rule of a leaf": Wrong(4, "A leaf has no op", changed("if tensor.op is None:", "if False:")),
    "overwrites": Wrong(5, "only one use", changed(ADDING, "gradients[parent] = gradient\n\n")),
    "recursive": Wrong(5, "counts twice", """
def backward(t, is_result=True):
    if is_result:
        t.grad = np.array(1.0)
    for p, d in zip(t.parents, vjp(t, t.grad) if t.op else ()):
        p.grad = d if p.grad is None else p.grad + d
        backward(p, False)
"""),
    "every path": Wrong(5, "trillion paths", """
def backward(t, g=np.array(1.0)):
    if t.op is None:
        t.grad = g if t.grad is None else t.grad + g
    for p, d in zip(t.parents, vjp(t, g) if t.op else ()):
        backward(p, d)
"""),
    "adds in place": Wrong(5, "in place", changed(ADDING, """if parent in gradients:
                    gradients[parent] += gradient
                else:
                    gradients[parent] = gradient\n\n""")),
    "leaves add in place": Wrong(5, "in place", changed(
        "tensor.grad = g if tensor.grad is None else tensor.grad + g",
        "tensor.grad = g if tensor.grad is None else tensor.grad.__iadd__(g)",
    ).replace(ADDING, "gradients[parent] = gradients[parent] + gradient if parent in gradients else gradient\n\n")
    .replace("gradients.pop(tensor)", "np.asarray(gradients.pop(tensor))")),
    "stale gradients": Wrong(5, "first pass are still", """
def backward(result):
    result.grad = np.array(1.0)
    for t in reversed(topological_order(result)):
        for p, d in zip(t.parents, vjp(t, t.grad) if t.op else ()):
            p.grad = d if p.grad is None else p.grad + d
"""),
    "replaces grad": Wrong(5, "replaces each leaf's", changed("g if tensor.grad is None else tensor.grad + g", "g")),
    "sum passes g": Wrong(6, "shape of `x`", changed("(g * np.ones_like(x),)", "(g,)")),
    "no unbroadcast": Wrong(6, "not undone", "def unbroadcast(g, shape): return g"),
    "only added axes": Wrong(6, "was stretched", changed("if size == 1:", "if False:")),
    "no keepdims": Wrong(6, "keepdims", changed("g.sum(axis=axis, keepdims=True)", "g.sum(axis=axis)")),
    "mean": Wrong(6, "not their mean", changed("g = g.sum(axis=0)", "g = g.mean(axis=0)")),
    "last axis": Wrong(6, "at the front", changed("g = g.sum(axis=0)", "g = g.sum(axis=-1)")),
    "unbroadcasts only leaves": Wrong(6, "not undone", changed(
        "unbroadcast(d, x.shape) for d, x in zip(gradients, arrays)",
        "d if p.op else unbroadcast(d, p.shape) for d, p in zip(gradients, tensor.parents)",
    )),
    "no transposes": Wrong(7, "transposed", changed("g @ b.T, a.T @ g", "g @ b, a @ g")),
    "wrong side": Wrong(7, "transposed", changed("g @ b.T, a.T @ g", "g @ b.T, g.T @ a")),
    "elementwise": Wrong(7, "matrix product", changed("g @ b.T, a.T @ g", "g * b, g * a")),
    "no lists": Wrong(8, "inside lists", changed("value if isinstance(value, list) else [value]", "[value]")),
    "shared twice": Wrong(8, "listed once", changed("list(dict.fromkeys(found))", "found")),
    "zero weights": Wrong(8, "start alike", changed("rng.normal(size=(inputs, outputs))", "np.zeros((inputs, outputs))")),
    "large weights": Wrong(8, "Large weights", changed(" / np.sqrt(inputs)", "")),
    "cut graph": Wrong(8, "not recorded", changed("x @ self.weight + self.bias", "x @ self.weight + self.bias.data")),
    "uphill": Wrong(9, "uphill", changed("parameter.data - self.lr", "parameter.data + self.lr")),
    "new tensor": Wrong(9, "not moved", changed("parameter.data = parameter.data -", "parameter = parameter -")),
    "keeps gradients": Wrong(9, "must clear", changed("parameter.grad = None", "pass")),
    "mean error": Wrong(10, "half of the sum", changed(".sum() * 0.5", ".sum() * 0.25")),
    "no zero_grad": Wrong(10, "`zero_grad` is not", changed("optimizer.zero_grad()", "pass").replace("range(15)", "range(1)")),
    "no step": Wrong(10, "`step` is never", changed("optimizer.step()", "pass").replace("range(15)", "range(1)")),
    "constant out": Wrong(11, "graph is missing", changed("rule(gradients[tensor], tensor, *", "rule(gradients[tensor], tensor.data, *")),
}  # fmt: skip

# The twenty rules again, with loops, Jacobians and other choices at the kinks, and without tuples.
OTHER_RULES = """
log_rule = lambda g, out, x: g * np.exp(-out)
power_rule = lambda g, out, x, n: g * n * np.prod([np.ones_like(x)] + [x] * (n - 1), axis=0)
divide_rule = lambda g, out, a, b: [g * b**-1, g * -a / b**2]
relu_rule = lambda g, out, x: np.where(x >= 0, g, 0)
sum_rule = lambda g, out, x, axis: np.stack([g] * x.shape[axis], axis)
mean_rule = lambda g, out, x, axis: np.broadcast_to(np.expand_dims(g / x.shape[axis], axis), x.shape)
reshape_rule = lambda g, out, x, shape: np.resize(g, x.shape)
transpose_rule = lambda g, out, x, axes: np.moveaxis(g, range(g.ndim), axes)
index_rule = lambda g, out, x, rows: np.eye(len(x))[rows].T @ g
batched_matmul_rule = lambda g, out, a, b: (g @ b.T, np.einsum("bnk,bnm->km", a, g))
softmax_rule = lambda g, out, x: np.array([(np.diag(p) - np.outer(p, p)) @ h for p, h in zip(out, g)])
logsumexp_rule = lambda g, out, x: (softmax_forward(x).T * g).T.astype(np.float32)

def max_rule(g, out, x, axis):
    dx = np.zeros(x.shape)
    np.put_along_axis(dx, x.argmax(axis, keepdims=True), np.expand_dims(g, axis), axis)
    return dx

def cumsum_rule(g, out, x, axis):
    return g.sum(axis, keepdims=True) - g.cumsum(axis) + g

def concatenate_rule(g, out, a, b, axis):
    n = a.shape[axis]
    return g.take(range(n), axis), g.take(range(n, g.shape[axis]), axis)

def cross_entropy_rule(g, out, x, labels):
    p = softmax_forward(x)
    for row, label in enumerate(labels):
        p[row, label] -= 1
    return float(g) * p / len(labels)

def layer_norm_rule(g, out, x, eps):
    return batch_norm_rule(g.T, out.T, x.T, 1, 0, eps)[0].T

def batch_norm_rule(g, out, x, weight, bias, eps):
    n, centred, variance = len(x), x - x.mean(0), x.var(0) + eps
    dvariance = (g * weight * centred).sum(0) * -0.5 * variance**-1.5
    dcentred = g * weight / variance**0.5 + dvariance * 2 * centred / n
    return dcentred - dcentred.sum(0) / n, (g * centred / variance**0.5).sum(0), g.sum(0)

def max_pool_rule(g, out, x):
    dx = np.zeros_like(x)
    for i, j in np.ndindex(out.shape):
        di, dj = divmod(x[2 * i : 2 * i + 2, 2 * j : 2 * j + 2].argmax(), 2)
        dx[2 * i + di, 2 * j + dj] = g[i, j]
    return dx

def conv2d_rule(g, out, x, kernels):
    windows = np.lib.stride_tricks.sliding_window_view
    h, w = kernels.shape[2:]
    padded = windows(np.pad(g, [(0, 0), (h - 1, h - 1), (w - 1, w - 1)]), (h, w), (1, 2))
    dx = np.einsum("fijhw,fchw->cij", padded, kernels[..., ::-1, ::-1])
    return dx, np.einsum("fij,cijhw->fchw", g, windows(x, (h, w), (1, 2)))
"""

# For each wrong rule: its op, words of the cause that must be named, and what it returns.
WRONG_RULES = [
    ("log", "leaves out `g`", "1 / x"),
    ("power", "fails at 0", "g * n * out / x"),
    ("divide", "Only a sign", "g / b, g * out / b"),
    ("divide", "2, not 1", "g / b"),
    ("relu", "not that of `g`", "np.maximum(g, 0)"),
    ("relu", "in place", "np.multiply(g, x > 0, out=g)"),
    ("relu", "any slope", "g * (x > 0) + 2 * g * (x == 0)"),
    ("sum", "lacks the axis", "g * np.ones_like(x)"),
    ("sum", "must be the same", "np.expand_dims(g, axis)"),
    ("mean", "length of the axis", "np.expand_dims(g, axis) * np.ones_like(x) / x.size"),
    ("max", "tie", "np.expand_dims(g, axis) * (x == np.expand_dims(out, axis))"),
    ("cumsum", "from the end", "np.cumsum(g, axis)"),
    ("reshape", "keeps the elements' order", "g.T if g.size > 2 else g.ravel()"),
    ("transpose", "inverse order", "g.transpose(axes)"),
    ("index", "picked twice", "(d := np.zeros_like(x), d.__setitem__(rows, g))[0]"),
    ("concatenate", "same length", "np.split(g, 2, axis)"),
    ("batched_matmul", "over the batch", "g @ b.T, (a.swapaxes(1, 2) @ g)[0]"),
    ("softmax", "lowers all", "g * out * (1 - out)"),
    ("softmax", "Each row", "out * (g - (g * out).sum())"),
    ("logsumexp", "overflows", "g[:, None] * np.exp(x) / np.exp(x).sum(1, keepdims=True)"),
    ("cross_entropy", "a mean", "g * (softmax_forward(x) - np.eye(x.shape[1])[labels])"),
    ("layer_norm", "as constants", "g / np.sqrt(x.var(1, keepdims=True) + eps)"),
    ("batch_norm", "as constants", "g * weight / np.sqrt(x.var(0) + eps), g[0], g[0]"),
    ("max_pool", "tie", "np.kron(g, np.ones((2, 2))) * (x == np.kron(out, np.ones((2, 2))))"),
    ("conv2d", "not flipped", "right(g, out, x, kernels[..., ::-1, ::-1])"),
    ("conv2d", "`return`", "None"),
]
