"""Functions, hooks and the other parts of autograd, each as a program run under both libraries."""

import pytest
from both_libraries import assert_same, torch

import minigrad

PROGRAMS = []
program = PROGRAMS.append


def derivatives(T, loss, x):
    (first,) = T.autograd.grad(loss, x, create_graph=True)
    return first, T.autograd.grad((first**2).sum(), x)


@program
def function_with_several_outputs(T, x, y):
    class Parts(T.autograd.Function):
        @staticmethod
        def forward(ctx, x, y, power):
            grown, order, sign = x.exp(), x.argsort(), x.sign()
            ctx.save_for_backward(x, y, grown)
            ctx.mark_non_differentiable(sign)
            ctx.power = power
            return grown, x**power * y, x * 5, order, sign

        @staticmethod
        def backward(ctx, g, h, unused, *_):
            x, y, grown = ctx.saved_tensors
            of_x = g * grown + h * ctx.power * x ** (ctx.power - 1) * y + 5 * unused
            return of_x, h * x**ctx.power if ctx.needs_input_grad[1] else None, None

    a, b, _, order, sign = Parts.apply(x, y, 3)
    (first,) = T.autograd.grad((a * b + a).sum(), x, create_graph=True)
    through_output = T.autograd.grad(first.sum(), a, retain_graph=True)
    return a, b, order, sign.requires_grad, through_output, derivatives(T, (a * b).sum(), [x])


@program
def function_with_setup_context(T, x, y):
    class Exp(T.autograd.Function):
        @staticmethod
        def forward(x):
            return x.exp()

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(output)

        @staticmethod
        def backward(ctx, g):
            return g * ctx.saved_tensors[0]

    return derivatives(T, (Exp.apply(x * y) ** 2).sum(), x), Exp.apply(y.detach()).requires_grad


@program
def function_in_place(T, x, y):
    class Exp(T.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            ctx.save_for_backward(x.exp_())
            return x

        @staticmethod
        def backward(ctx, g):
            return g * ctx.saved_tensors[0]

    z = x * y
    return Exp.apply(z) is z, derivatives(T, (z * z).sum(), x)


@program
def function_that_runs_backward_inside_backward(T, x, y):
    class Checkpoint(T.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return (x * y).sin()

        @staticmethod
        def backward(ctx, g):
            again = ctx.saved_tensors[0].detach().requires_grad_()
            with T.enable_grad():
                (again * y).sin().backward(g)
            return again.grad

    Checkpoint.apply(x * 2).sum().backward()
    return x.grad, y.grad


@program
def hooks(T, x, y):
    seen = []
    z = x * y
    z.retain_grad()
    z.register_hook(lambda g: g * 2)
    z.register_hook(lambda g: seen.append(g.clone()))
    handle = x.register_hook(lambda g: g + 1)
    for _ in range(2):
        (z[0] + (z * z).sum() + x[1]).backward(retain_graph=True)
        handle.remove()
    return seen, x.grad, y.grad, z.grad


@program
def hooks_under_create_graph(T, x, y):
    z = x * y
    z.register_hook(lambda g: g * 3)
    y.register_hook(lambda g: -g)
    return derivatives(T, z.sin().sum(), y)


@program
def hooks_and_retain_grad_around_a_write(T, x, y):
    seen = []
    z = x * 2
    z.retain_grad()
    z.register_hook(seen.append)
    z *= y
    z[0] = 0
    (z * z).sum().backward()
    return seen, z.grad, x.grad, y.grad


@program
def backward_from_several_outputs_to_some_inputs(T, x, y):
    z = x * y
    T.autograd.backward([z.sum(), z, z], [None, y.detach(), T.ones(3)], inputs=[x, z])
    return x.grad, y.grad, z.grad


@program
def grad_of_intermediate_repeated_and_unused_inputs(T, x, y):
    z = x.exp()
    found = T.autograd.grad(
        z * z, [z, x, x, y], T.ones_like(z), only_inputs=True, allow_unused=True
    )
    return found, x.grad, T.autograd.grad(x.sum(), [x, y], materialize_grads=True)


@program
def gradients_add_up_over_passes(T, x, y):
    x.grad = T.ones_like(x)
    for row in (0, 2, 0):
        (x[row] * y).sum().backward()
    y.grad.zero_()
    y.backward(x.detach())
    return x.grad, y.grad


@program
def updates_by_hand(T, x, y):
    for _ in range(3):
        (x * y).tanh().sum().backward()
        with T.no_grad():
            x -= 0.1 * x.grad
            x[:2].mul_(0.9)
            x[2] += 1
        y.data += -0.1 * y.grad.data
        y.data = y.data.clamp(-1, 1)
        x.grad, _ = None, y.grad.zero_()
    return x, y, x.is_leaf


@program
def third_derivative(T, x, y):
    z = x.sin() * x**3
    for _ in range(3):
        (z,) = T.autograd.grad(z.sum(), x, create_graph=True)
    return z


@program
def grad_modes(T, x, y):
    @T.no_grad()
    def rows():
        sent = yield (x * 2).requires_grad
        yield sent, (x * 2).requires_grad

    @T.set_grad_enabled(False)
    def inside():
        with T.enable_grad():
            nested = T.is_grad_enabled()
        return nested, T.is_grad_enabled()

    body = rows()
    seen = [next(body), T.is_grad_enabled(), body.send(5), list(body), inside()]
    with T.set_grad_enabled(False), T.inference_mode():
        seen.append((x * 2).requires_grad)
    return seen, T.is_grad_enabled()


@program
def jacobians(T, x, y):
    jacobian = T.autograd.functional.jacobian
    return (
        jacobian(lambda x: x.outer(x).sin(), x),
        jacobian(lambda a, b: (a * b.exp(), a.sum()), (x, x)),
        jacobian(lambda x: x * y, x.detach()).requires_grad,
        derivatives(T, jacobian(lambda x: x.softmax(0), x, create_graph=True)[0, 1], x),
    )


@program
def hessians(T, x, y):
    hessian = T.autograd.functional.hessian
    return (
        hessian(lambda x: x.logsumexp(0), x),
        hessian(lambda a, b: (a**2 * b).sum(), (x, y)),
        hessian(lambda x: x.sum(), x),
        derivatives(T, hessian(lambda x: x.prod() ** 2, x, create_graph=True).sum(), x),
    )


@pytest.mark.parametrize("run", PROGRAMS)
def test_program(run):
    def under(T):
        inputs = ([0.5, -1.0, 0.25], [1.5, 0.3, -0.7])
        return run(T, *[T.tensor(x, dtype=T.float64, requires_grad=True) for x in inputs])

    assert_same(under(minigrad), under(torch))


def test_a_function_s_results_are_named_after_its_class():
    class MySplit(minigrad.autograd.Function):
        forward = staticmethod(lambda ctx, x: (x * 1, x * 2))

    results = MySplit.apply(minigrad.ones(1, requires_grad=True))
    assert [y.grad_fn.name() for y in results] == ["MySplitBackward"] * 2
