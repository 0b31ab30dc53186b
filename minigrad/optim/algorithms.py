"""The optimizers. Each `update` is plain array code, which NumPy runs and the compiler traces."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..ops.primitives import Array
from .optimizer import Group, Optimizer, Params, check_numbers


def _settings(arguments: dict[str, Any]) -> Group:
    """The settings among a constructor's `arguments`, which are its `locals()`.

    Those that choose among PyTorch's implementations change no result, and are left out.
    """
    if arguments["differentiable"]:
        raise ValueError("a step is never recorded: write the update with autograd.grad instead")
    others = "self", "__class__", "params", "foreach", "fused", "capturable", "differentiable"
    return {name: value for name, value in arguments.items() if name not in others}


def _with_weight_decay(group: Group, param: Array, grad: Array) -> Array:
    """The gradient plus that of an L2 penalty on the parameter."""
    return grad + group["weight_decay"] * param if group["weight_decay"] else grad


def _check_adam_settings(group: Group) -> None:
    check_numbers(group, "lr", "eps", "weight_decay")
    if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
        raise ValueError(f"betas are two numbers from 0 to below 1, not {group['betas']}")


def _update_average(average: Array, value: Array, decay: float) -> None:
    """One step of an exponential moving average of `value`, in place."""
    average *= decay
    average += (1 - decay) * value


def _update_square_average(average: Array, value: Array, decay: float) -> None:
    """One step of an exponential moving average of `value ** 2`, in place."""
    square = (1 - decay) * value
    square *= value
    average *= decay
    average += square


class SGD(Optimizer):
    """Stochastic gradient descent: each `step()` does `param -= lr * param.grad`.

    Args:
        params: What to train, usually `model.parameters()`. See `Optimizer` for groups of them.
        lr: The learning rate, which is the size of a step.
        momentum: If above 0, the step follows `buffer = momentum * buffer + (1 - dampening) * grad`
            in place of the gradient. 0.9 is usual.
        dampening: Weakens each gradient but the first, as it enters that buffer.
        weight_decay: Adds this multiple of the parameter to its gradient, as an L2 penalty does.
        nesterov: Step along `grad + momentum * buffer`, which looks one step ahead.
        maximize: Go up the gradient, and not down.

    `foreach`, `fused` and `capturable` are ignored, and `differentiable` must be False.

    >>> w = minigrad.tensor([1.0], requires_grad=True)
    >>> optimizer = optim.SGD([w], lr=0.1)
    >>> optimizer.zero_grad()
    >>> (w**2).sum().backward()
    >>> optimizer.step()
    >>> w
    tensor([0.8000], requires_grad=True)
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, _settings(locals()))

    def check(self, group: Group) -> None:
        check_numbers(group, "lr", "momentum", "weight_decay")
        if group["nesterov"] and (not group["momentum"] or group["dampening"]):
            raise ValueError("nesterov=True needs a momentum above 0, and no dampening")

    def state_names(self, group: Group) -> tuple[str, ...]:
        if not group["momentum"]:
            return ()
        return ("momentum_buffer", "step") if group["dampening"] else ("momentum_buffer",)

    def update(
        self,
        group: Group,
        param: Array,
        grad: Array,
        momentum_buffer: Array = None,
        step: Array = None,
    ) -> None:
        grad = _with_weight_decay(group, param, grad)
        if momentum_buffer is not None:
            if step is not None:  # The first gradient is not dampened.
                step += 1
                grad = np.where(step == 1, grad, (1 - group["dampening"]) * grad)
            momentum_buffer *= group["momentum"]
            momentum_buffer += grad
            if group["nesterov"]:
                grad = grad + group["momentum"] * momentum_buffer
            else:
                grad = momentum_buffer
        param -= group["lr"] * grad


class Adam(Optimizer):
    """The usual first choice of optimizer, which gives each weight a step size of its own.

    It keeps moving averages of each gradient and of its square. Step number `t` computes
    (Kingma and Ba, 2015):

        m = beta1 * m + (1 - beta1) * grad
        v = beta2 * v + (1 - beta2) * grad**2
        param -= lr * (m / (1 - beta1**t)) / (sqrt(v / (1 - beta2**t)) + eps)

    Args:
        params: What to train, usually `model.parameters()`. See `Optimizer` for groups of them.
        lr: The learning rate. A weight moves by about this much in a step, or less.
        betas: The decay rates (beta1, beta2) of the two averages.
        eps: Keeps the divisor above zero.
        weight_decay: Adds this multiple of the parameter to its gradient, as an L2 penalty does.
        amsgrad: Divide by the largest `v` so far.
        maximize: Go up the gradient, and not down.
        decoupled_weight_decay: Apply `weight_decay` as AdamW does.

    `foreach`, `fused` and `capturable` are ignored, and `differentiable` must be False.

    >>> model = nn.Linear(1, 1)
    >>> x = minigrad.linspace(-1, 1, 20).unsqueeze(1)
    >>> optimizer = optim.Adam(model.parameters(), lr=0.1)
    >>> for _ in range(200):
    ...     optimizer.zero_grad()
    ...     loss = F.mse_loss(model(x), 2 * x + 1)
    ...     loss.backward()
    ...     optimizer.step()
    >>> round(model.weight.item(), 1), round(model.bias.item(), 1)
    (2.0, 1.0)
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        decoupled_weight_decay: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, _settings(locals()) | {"betas": tuple(betas)})

    def check(self, group: Group) -> None:
        _check_adam_settings(group)

    def state_names(self, group: Group) -> tuple[str, ...]:
        names = ("step", "exp_avg", "exp_avg_sq")
        return (*names, "max_exp_avg_sq") if group.get("amsgrad") else names

    def update(
        self,
        group: Group,
        param: Array,
        grad: Array,
        step: Array,
        exp_avg: Array,
        exp_avg_sq: Array,
        max_exp_avg_sq: Array = None,
    ) -> None:
        lr, (beta1, beta2) = group["lr"], group["betas"]
        if not group["decoupled_weight_decay"]:
            grad = _with_weight_decay(group, param, grad)
        elif group["weight_decay"]:
            param *= 1 - lr * group["weight_decay"]
        step += 1
        _update_average(exp_avg, grad, beta1)
        _update_square_average(exp_avg_sq, grad, beta2)
        if max_exp_avg_sq is not None:
            max_exp_avg_sq[...] = exp_avg_sq = np.maximum(max_exp_avg_sq, exp_avg_sq)
        self._apply_step(group, param, step.astype(np.float64), exp_avg, exp_avg_sq)

    def _apply_step(
        self, group: Group, param: Array, count: Array, mean: Array, square: Array
    ) -> None:
        """Move `param`, given the number of steps so far and the two moving averages."""
        lr, (beta1, beta2) = group["lr"], group["betas"]
        # Bias correction: both averages start at 0, so at first they are too small. Correcting
        # `rate` and `eps` instead, which are single numbers, saves two passes over the arrays.
        correction = (1 - beta2**count) ** 0.5
        rate = (lr * correction / (1 - beta1**count)).astype(param.dtype)
        denominator = np.sqrt(square)
        denominator += (group["eps"] * correction).astype(param.dtype)
        change = mean / denominator
        change *= rate
        param -= change


class AdamW(Adam):
    """Adam with decoupled weight decay (Loshchilov and Hutter, 2019).

    Each step multiplies a parameter by `1 - lr * weight_decay`. Plain Adam adds the decay to the
    gradient, where the division rescales it.

    See `Adam` for the formula, the other arguments and an example.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        settings = lr, betas, eps, weight_decay, amsgrad
        super().__init__(
            params,
            *settings,
            maximize=maximize,
            decoupled_weight_decay=True,
            differentiable=differentiable,
        )


class RAdam(Adam):
    """Rectified Adam, which needs no warm-up (Liu and others, 2020).

    Adam's divisor is noisy at first. So the first few steps leave it out, and later ones are
    shortened by a factor that tends to 1.

    See `Adam` for the arguments.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        settings = lr, betas, eps, weight_decay
        super().__init__(
            params,
            *settings,
            maximize=maximize,
            decoupled_weight_decay=decoupled_weight_decay,
            differentiable=differentiable,
        )
        del self.defaults["amsgrad"]  # PyTorch's RAdam has no such key in its state dict.

    def _apply_step(
        self, group: Group, param: Array, count: Array, mean: Array, square: Array
    ) -> None:
        beta1, beta2 = group["betas"]
        # The paper's names: rho is the length of the simple moving average that `square` acts
        # like, and rho_max is its limit.
        decay = beta2**count
        rho_max = 2 / (1 - beta2) - 1
        rho = rho_max - 2 * count * decay / (1 - decay)
        ratio = (rho - 4) * (rho - 2) * rho_max / ((rho_max - 4) * (rho_max - 2) * rho)
        rectifier = np.sqrt(ratio * (1 - decay)).astype(param.dtype)
        scale = rectifier / (np.sqrt(square) + group["eps"])
        rate = (group["lr"] / (1 - beta1**count)).astype(param.dtype)
        param -= rate * mean * np.where(rho > 5, scale, 1)


class Adamax(Optimizer):
    """Adam that divides by a decaying maximum of the gradient's size, not by a root mean square.

    The divisor is `u = max(beta2 * u, abs(grad) + eps)`. See `Adam` for the arguments.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        fused: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, _settings(locals()) | {"betas": tuple(betas)})

    def check(self, group: Group) -> None:
        _check_adam_settings(group)

    def state_names(self, group: Group) -> tuple[str, ...]:
        return ("step", "exp_avg", "exp_inf")

    def update(
        self, group: Group, param: Array, grad: Array, step: Array, exp_avg: Array, exp_inf: Array
    ) -> None:
        beta1, beta2 = group["betas"]
        grad = _with_weight_decay(group, param, grad)
        step += 1
        _update_average(exp_avg, grad, beta1)
        exp_inf[...] = np.maximum(exp_inf * beta2, np.abs(grad) + group["eps"])
        rate = group["lr"] / (1 - beta1 ** step.astype(np.float64))
        param -= rate.astype(param.dtype) * exp_avg / exp_inf


class Adagrad(Optimizer):
    """Steps by the gradient, divided by the root of the sum of all squared gradients so far.

    The sum starts at `initial_accumulator_value`, and `eps` is added to its root. After `n` steps,
    the learning rate is `lr / (1 + n * lr_decay)`. See `SGD` for the other arguments.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        fused: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, _settings(locals()))

    def check(self, group: Group) -> None:
        check_numbers(group, "lr", "lr_decay", "weight_decay", "initial_accumulator_value", "eps")

    def state_names(self, group: Group) -> tuple[str, ...]:
        return ("step", "sum")

    def update(self, group: Group, param: Array, grad: Array, step: Array, sum: Array) -> None:
        grad = _with_weight_decay(group, param, grad)
        if group["initial_accumulator_value"]:
            sum += (step == 0).astype(param.dtype) * group["initial_accumulator_value"]
        sum += grad * grad
        rate = group["lr"] / (1 + step.astype(np.float64) * group["lr_decay"])
        param -= rate.astype(param.dtype) * grad / (np.sqrt(sum) + group["eps"])
        step += 1


class RMSprop(Optimizer):
    """Steps by the gradient, divided by the root of a moving average of its square.

        v = alpha * v + (1 - alpha) * grad**2
        param -= lr * grad / (sqrt(v) + eps)

    With `centered`, the divisor is the gradient's standard deviation instead. `momentum` applies to
    the steps after the division. See `SGD` for the other arguments.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, _settings(locals()))

    def check(self, group: Group) -> None:
        check_numbers(group, "lr", "alpha", "eps", "weight_decay", "momentum")

    def state_names(self, group: Group) -> tuple[str, ...]:
        momentum = ("momentum_buffer",) if group["momentum"] else ()
        centering = ("grad_avg",) if group["centered"] else ()
        return ("step", "square_avg", *momentum, *centering)

    def update(
        self,
        group: Group,
        param: Array,
        grad: Array,
        step: Array,
        square_avg: Array,
        momentum_buffer: Array = None,
        grad_avg: Array = None,
    ) -> None:
        grad = _with_weight_decay(group, param, grad)
        step += 1
        _update_square_average(square_avg, grad, group["alpha"])
        variance = square_avg
        if grad_avg is not None:
            _update_average(grad_avg, grad, group["alpha"])
            variance = square_avg - grad_avg * grad_avg
        change = grad / (np.sqrt(variance) + group["eps"])
        if momentum_buffer is not None:
            momentum_buffer *= group["momentum"]
            momentum_buffer += change
            change = momentum_buffer
        param -= group["lr"] * change


class Adadelta(Optimizer):
    """Scales the gradient by the root mean square of recent steps over that of recent gradients.

    `rho` is the decay rate of both moving averages, and `eps` is added to each before its root is
    taken. The step is then multiplied by `lr`. See `SGD` for the other arguments.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, _settings(locals()))

    def check(self, group: Group) -> None:
        check_numbers(group, "lr", "rho", "eps", "weight_decay")
        if group["rho"] > 1:
            raise ValueError(f"rho must be from 0 to 1, not {group['rho']}")

    def state_names(self, group: Group) -> tuple[str, ...]:
        return ("step", "square_avg", "acc_delta")

    def update(
        self,
        group: Group,
        param: Array,
        grad: Array,
        step: Array,
        square_avg: Array,
        acc_delta: Array,
    ) -> None:
        grad, eps = _with_weight_decay(group, param, grad), group["eps"]
        step += 1
        _update_square_average(square_avg, grad, group["rho"])
        change = np.sqrt((acc_delta + eps) / (square_avg + eps)) * grad
        _update_square_average(acc_delta, change, group["rho"])
        param -= group["lr"] * change
