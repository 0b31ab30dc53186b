"""Twenty gradient rules. Each op's forward function is given, and `steps/rules.md` has hints."""

import numpy as np


# %% log
def log_forward(x):
    return np.log(x)


def log_rule(g, out, x):
    """The gradient of `x`."""
    # Solution
    return (g / x,)


# %% power
def power_forward(x, n):
    return x**n


def power_rule(g, out, x, n):
    """The gradient of `x`. `n` is a whole number, 1 or more."""
    # Solution
    return (g * n * x ** (n - 1),)


# %% divide
def divide_forward(a, b):
    return a / b


def divide_rule(g, out, a, b):
    """The gradients of `a` and of `b`, which have the same shape."""
    # Solution
    return g / b, -g * out / b


# %% relu
def relu_forward(x):
    return np.maximum(x, 0)


def relu_rule(g, out, x):
    """The gradient of `x`."""
    # Solution
    return (g * (x > 0),)


# %% sum
def sum_forward(x, axis):
    return x.sum(axis=axis)


def sum_rule(g, out, x, axis):
    """The gradient of `x`. `axis` is one whole number, and may be negative."""
    # Solution
    return (np.expand_dims(g, axis) * np.ones_like(x),)


# %% mean
def mean_forward(x, axis):
    return x.mean(axis=axis)


def mean_rule(g, out, x, axis):
    """The gradient of `x`."""
    # Solution
    return (np.expand_dims(g, axis) * np.ones_like(x) / x.shape[axis],)


# %% max
def max_forward(x, axis):
    return x.max(axis=axis)


def max_rule(g, out, x, axis):
    """The gradient of `x`."""
    # Solution
    is_largest = x == np.expand_dims(out, axis)
    return (np.expand_dims(g, axis) * is_largest / is_largest.sum(axis, keepdims=True),)


# %% cumsum
def cumsum_forward(x, axis):
    return np.cumsum(x, axis=axis)


def cumsum_rule(g, out, x, axis):
    """The gradient of `x`."""
    # Solution
    return (np.flip(np.cumsum(np.flip(g, axis), axis), axis),)


# %% reshape
def reshape_forward(x, shape):
    return x.reshape(shape)


def reshape_rule(g, out, x, shape):
    """The gradient of `x`."""
    # Solution
    return (g.reshape(x.shape),)


# %% transpose
def transpose_forward(x, axes):
    return x.transpose(axes)


def transpose_rule(g, out, x, axes):
    """The gradient of `x`. Axis `i` of `out` is axis `axes[i]` of `x`, and none is negative."""
    # Solution
    return (g.transpose(np.argsort(axes)),)


# %% index
def index_forward(x, rows):
    return x[rows]


def index_rule(g, out, x, rows):
    """The gradient of `x`. `rows` is an array of whole numbers, with one axis."""
    # Solution
    gradient = np.zeros_like(x)
    np.add.at(gradient, rows, g)
    return (gradient,)


# %% concatenate
def concatenate_forward(a, b, axis):
    return np.concatenate([a, b], axis=axis)


def concatenate_rule(g, out, a, b, axis):
    """The gradients of `a` and of `b`."""
    # Solution
    return tuple(np.split(g, [a.shape[axis]], axis=axis))


# %% batched_matmul
def batched_matmul_forward(a, b):
    return a @ b


def batched_matmul_rule(g, out, a, b):
    """The gradients of `a`, of shape (batch, n, k), and of `b`, of shape (k, m)."""
    # Solution
    return g @ b.T, (a.swapaxes(1, 2) @ g).sum(axis=0)


# %% softmax
def softmax_forward(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def softmax_rule(g, out, x):
    """The gradient of `x`, of shape (batch, classes)."""
    # Solution
    return (out * (g - (g * out).sum(axis=1, keepdims=True)),)


# %% logsumexp
def logsumexp_forward(x):
    largest = x.max(axis=1)
    return largest + np.log(np.exp(x - largest[:, None]).sum(axis=1))


def logsumexp_rule(g, out, x):
    """The gradient of `x`, of shape (batch, classes). `out` has the shape (batch,)."""
    # Solution
    return (g[:, None] * np.exp(x - out[:, None]),)


# %% cross_entropy
def cross_entropy_forward(x, labels):
    return np.mean(logsumexp_forward(x) - x[np.arange(len(x)), labels])


def cross_entropy_rule(g, out, x, labels):
    """The gradient of `x`, of shape (batch, classes). `labels` has each row's right class."""
    # Solution
    one_hot = np.eye(x.shape[1])[labels]
    return (g * (softmax_forward(x) - one_hot) / len(x),)


# %% layer_norm
def layer_norm_forward(x, eps):
    centred = x - x.mean(axis=1, keepdims=True)
    return centred / np.sqrt(x.var(axis=1, keepdims=True) + eps)


def layer_norm_rule(g, out, x, eps):
    """The gradient of `x`, of shape (batch, features)."""
    # Solution
    through_mean = g.mean(axis=1, keepdims=True)
    through_variance = out * (g * out).mean(axis=1, keepdims=True)
    return ((g - through_mean - through_variance) / np.sqrt(x.var(axis=1, keepdims=True) + eps),)


# %% batch_norm
def batch_norm_forward(x, weight, bias, eps):
    normalised = (x - x.mean(axis=0)) / np.sqrt(x.var(axis=0) + eps)
    return normalised * weight + bias


def batch_norm_rule(g, out, x, weight, bias, eps):
    """The gradients of `x`, of shape (batch, features), and of `weight` and `bias`: (features,)."""
    # Solution
    spread = np.sqrt(x.var(axis=0) + eps)
    normalised = (x - x.mean(axis=0)) / spread
    h = g * weight  # The gradient of `normalised`.
    of_x = (h - h.mean(axis=0) - normalised * (h * normalised).mean(axis=0)) / spread
    return of_x, (g * normalised).sum(axis=0), g.sum(axis=0)


# %% max_pool
def max_pool_forward(x):
    height, width = x.shape
    return x.reshape(height // 2, 2, width // 2, 2).max(axis=(1, 3))


def max_pool_rule(g, out, x):
    """The gradient of `x`, a picture whose height and width are even."""
    # Solution
    windows = x.reshape(out.shape[0], 2, out.shape[1], 2)
    is_largest = windows == out[:, None, :, None]
    portions = is_largest / is_largest.sum(axis=(1, 3), keepdims=True)
    return ((g[:, None, :, None] * portions).reshape(x.shape),)


# %% conv2d
def conv2d_forward(x, kernels):
    filters, _, height, width = kernels.shape
    out = np.zeros((filters, x.shape[1] - height + 1, x.shape[2] - width + 1))
    for f, i, j in np.ndindex(out.shape):
        out[f, i, j] = (x[:, i : i + height, j : j + width] * kernels[f]).sum()
    return out


def conv2d_rule(g, out, x, kernels):
    """The gradients of `x`, (channels, rows, columns), and `kernels`, (filters, channels, h, w)."""
    # Solution
    _, _, height, width = kernels.shape
    of_x, of_kernels = np.zeros_like(x), np.zeros_like(kernels)
    for f, i, j in np.ndindex(out.shape):
        of_x[:, i : i + height, j : j + width] += g[f, i, j] * kernels[f]
        of_kernels[f] += g[f, i, j] * x[:, i : i + height, j : j + width]
    return of_x, of_kernels
