"""Training loops for `study.diagnose`: some with a mistake, and some that are merely unusual.

Each function builds a fresh model and returns one step. In those with a mistake, the comment
`# Here` marks the line that the report should point to.
"""

import copy

import minigrad
import minigrad.nn.functional as F
from minigrad import autograd, func, nn, optim

WRONG, RIGHT = {}, {}
_random = minigrad.Generator().manual_seed(0)
X = minigrad.randn(32, 6, generator=_random)
LABELS, TARGETS = X[:, :3].argmax(1), X[:, :3] * 2


def wrong(kind, line="Here"):
    def register(build):
        WRONG[build.__name__] = build, kind, f"# {line}"
        return build

    return register


def right(build):
    RIGHT[build.__name__] = build
    return build


def network(*last):
    return nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 3), *last)


def loss_of(model, rows=slice(None)):
    return F.cross_entropy(model(X[rows]), LABELS[rows])


def usual(model, optimizer=None, loss=loss_of):
    optimizer = optimizer or optim.SGD(model.parameters(), lr=0.1)

    def step():
        optimizer.zero_grad()
        loss(model).backward()
        optimizer.step()  # Here, for any mistake of an optimizer.

    return step


def with_optimizer(kind=optim.SGD):
    model = network()
    return model, kind(model.parameters(), lr=0.1)


class Halves(nn.Module):
    def __init__(self, between):
        super().__init__()
        self.body, self.head, self.between = nn.Linear(6, 8), nn.Linear(8, 3), between

    def forward(self, x):
        return self.head(self.between(self.body(x)))


def adversaries(clears_critic=True, steps_forger=True):
    forger, critic = nn.Linear(6, 6), network()
    forging, judging = (optim.Adam(net.parameters(), lr=0.01) for net in (forger, critic))

    def step():
        fake = forger(minigrad.randn(32, 6))
        with minigrad.no_grad():
            for weight in critic.parameters():
                weight.clamp_(-0.3, 0.3)
        if clears_critic:
            judging.zero_grad()
        F.softplus(-critic(X)).mean().backward()  # Here, if the critic's are not cleared.
        F.softplus(critic(fake.detach())).mean().backward()
        judging.step()
        forging.zero_grad()
        F.softplus(-critic(fake)).mean().backward()  # For a forger with no step.
        if steps_forger:
            forging.step()

    return step


# Mistakes.


@wrong("no zero_grad")
def no_zero_grad():
    model, optimizer = with_optimizer()

    def step():
        loss_of(model).backward()  # Here
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()

    return step


@wrong("no zero_grad")
def no_zero_grad_by_hand():
    w = minigrad.zeros(6, 3, requires_grad=True)

    def step():
        (X @ w - TARGETS).square().mean().backward()  # Here
        w.data -= 0.1 * w.grad

    return step


@wrong("no zero_grad")
def no_zero_grad_in_a_closure():
    model = network()
    optimizer = optim.LBFGS(model.parameters(), lr=0.01, max_iter=2)

    def closure():
        (loss := loss_of(model)).backward()  # Here
        return loss

    return lambda: optimizer.step(closure)


@wrong("no zero_grad")
def no_zero_grad_for_a_critic():
    return adversaries(clears_critic=False)


@wrong("zero_grad too late")
def zero_grad_too_late():
    model, optimizer = with_optimizer()

    def step():
        loss_of(model).backward()
        optimizer.zero_grad()  # Here
        optimizer.step()

    return step


@wrong("no backward")
def no_backward():
    model, optimizer = with_optimizer(optim.Adam)

    def step():
        optimizer.zero_grad()
        loss_of(model).item()
        optimizer.step()  # Here

    return step


@wrong("no step")
def no_step():
    model, optimizer = with_optimizer()

    def step():
        optimizer.zero_grad()
        loss_of(model).backward()  # Here

    return step


@wrong("no step")
def only_backward():
    model = network()
    return lambda: loss_of(model).backward()  # Here


@wrong("no step", line="For a forger")
def no_step_for_a_forger():
    return adversaries(steps_forger=False)


@wrong("wrong optimizer")
def optimizer_of_another_model():
    return usual(network(), with_optimizer()[1])


@wrong("wrong optimizer")
def layer_replaced_after_the_optimizer():
    model, optimizer = with_optimizer()
    model[2] = nn.Linear(16, 3)
    return usual(model, optimizer)


@wrong("plain list")
def plain_list():
    class Stack(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = [nn.Linear(6, 6) for _ in range(2)]  # Here
            self.head = nn.Linear(6, 3)

        def forward(self, x):
            for layer in self.layers:
                x = layer(x).tanh()
            return self.head(x)

    return usual(Stack())


@wrong("plain tensor")
def plain_tensor():
    class Scaled(nn.Linear):
        def __init__(self):
            super().__init__(6, 3)
            self.scale = minigrad.ones(3, requires_grad=True)  # Here

        def forward(self, x):
            return super().forward(x) * self.scale

    return usual(Scaled())


@wrong("softmax before the loss")
def softmax_function():
    def loss(model):
        probabilities = model(X).softmax(1)  # Here
        return nn.CrossEntropyLoss()(probabilities, LABELS)

    return usual(network(), loss=loss)


@wrong("softmax before the loss")
def softmax_layer():
    return usual(network(nn.Softmax(1)), loss=lambda net: F.nll_loss(net(X), LABELS))  # Here


@wrong("sigmoid before the loss")
def sigmoid_layer():
    def loss(model):
        return nn.BCEWithLogitsLoss()(model(X)[:, 0], (LABELS == 0).float())  # Here

    return usual(network(nn.Sigmoid()), loss=loss)


@wrong("cut graph")
def detached():
    return usual(Halves(lambda h: h.detach()))  # Here


@wrong("cut graph")
def through_numpy():
    return usual(Halves(lambda h: minigrad.tensor(h.data.numpy())))  # Here


@wrong("cut graph")
def compared():
    return usual(Halves(lambda h: (h > 0).float()))  # Here


@wrong("cut graph")
def loss_of_argmax():
    def loss(model):
        guesses = model(X).argmax(1)  # Here
        return (guesses - LABELS).float().square().mean().requires_grad_()

    return usual(network(), loss=loss)


@wrong("cut graph")
def forward_under_no_grad():
    model, optimizer = with_optimizer()

    def step():
        optimizer.zero_grad()
        with minigrad.no_grad():
            loss = loss_of(model)
        loss.requires_grad_().backward()  # Here
        optimizer.step()

    return step


@wrong("zero gradient")
def rounded():
    model, optimizer = with_optimizer()

    def step():
        optimizer.zero_grad()
        F.mse_loss(model(X).round(), TARGETS).backward()  # Here
        optimizer.step()

    return step


@wrong("rate too high")
def diverging():
    model = nn.Linear(6, 3)
    optimizer = optim.SGD(model.parameters(), lr=30)
    return usual(model, optimizer, lambda net: F.mse_loss(net(X), TARGETS))


@wrong("rate too high")
def thrown_about():
    model = nn.Sequential(nn.Linear(6, 32), nn.Tanh(), nn.Linear(32, 3))
    return usual(model, optim.Adam(model.parameters(), lr=30))


@wrong("loss not finite")
def log_of_a_negative():
    model, optimizer = with_optimizer()

    def step():
        optimizer.zero_grad()
        model(X).log().mean().backward()  # Here
        optimizer.step()

    return step


@wrong("dead units")
def dead_from_the_start():
    model = network()
    model[0].bias.data[1:] = -50
    return usual(model, loss=lambda net: F.cross_entropy(net(X), LABELS))  # Here


@wrong("dead units")
def dead_channels():
    model = nn.Conv2d(1, 4, 3)
    model.bias.data[:] = -50
    return usual(model, loss=lambda net: net(X.view(8, 1, 4, 6)).relu().mean() + 1)  # Here


# No mistakes.


@right
def plain():
    return usual(network())


@right
def accumulation():
    model, optimizer = with_optimizer()

    def step():
        for start in range(0, 32, 4):
            (loss_of(model, slice(start, start + 4)) / 8).backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)

    return step


@right
def frozen_layer():
    model = network()
    model[0].requires_grad_(False)
    return usual(model)


@right
def layer_left_out_of_the_optimizer():
    model = network()
    return usual(model, optim.SGD(model[2].parameters(), lr=0.1))


@right
def features_detached_on_purpose():
    model = Halves(lambda h: h.detach())
    return usual(model, optim.SGD(model.head.parameters(), lr=0.1))


@right
def output_that_is_not_used():
    model = nn.ModuleList([network(), nn.Linear(6, 1), nn.Linear(6, 1)])
    return usual(model, loss=lambda net: (net[1](X), loss_of(net[0]))[1])


@right
def gan():
    return adversaries()


@right
def by_hand():
    model = network()

    def step():
        model.zero_grad()
        loss_of(model).backward()
        with minigrad.no_grad():
            for weight in model.parameters():
                weight -= 0.1 * weight.grad

    return step


@right
def new_weights_each_step():
    weights = [minigrad.zeros(6, 3, requires_grad=True)]

    def step():
        (X @ weights[0] - TARGETS).square().mean().backward()
        weights[0] = (weights[0] - 0.1 * weights[0].grad).detach().requires_grad_()

    return step


@right
def momentum_kept_in_grad():
    w = minigrad.zeros(6, 3, requires_grad=True)

    def step():
        (X @ w - TARGETS).square().mean().backward()
        w.data -= 0.1 * w.grad
        w.grad *= 0.9

    return step


@right
def gradients_assigned():
    model, optimizer = with_optimizer()

    def step():
        weights = dict(model.named_parameters())
        found = func.grad(lambda w: loss_of(lambda x: func.functional_call(model, w, x)))(weights)
        for name, weight in weights.items():
            weight.grad = found[name].detach()
        optimizer.step()

    return step


@right
def lbfgs():
    model = network()
    optimizer = optim.LBFGS(model.parameters(), max_iter=3, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        (loss := loss_of(model)).backward()
        return loss

    return lambda: optimizer.step(closure)


@right
def warm_up_and_evaluation():
    model, optimizer = with_optimizer(optim.AdamW)
    scheduler = optim.lr_scheduler.LambdaLR(optimizer, lambda step: step / 10)
    train = usual(model, optimizer)

    def step():
        train()
        scheduler.step()
        model(X).softmax(1).argmax(1).tolist()
        with minigrad.no_grad():
            F.cross_entropy(model(X).softmax(1), LABELS)

    return step


@right
def target_network():
    model, optimizer = with_optimizer()
    target = copy.deepcopy(model)

    def step():
        optimizer.zero_grad()
        F.mse_loss(model(X), TARGETS + 0.5 * target(X)).backward()
        optimizer.step()
        for slow, fast in zip(target.parameters(), model.parameters()):
            slow.data.lerp_(fast.data, 0.1)

    return step


@right
def list_given_to_the_optimizer():
    model = nn.Identity()
    model.layers = [nn.Linear(6, 3)]
    optimizer = optim.SGD(model.layers[0].parameters(), lr=0.1)
    return usual(model, optimizer, lambda net: loss_of(lambda x: net.layers[0](net(x))))


@right
def gradient_penalty():
    def loss(model):
        x = X.clone().requires_grad_()
        (slope,) = autograd.grad(model(x).sum(), x, create_graph=True)
        return loss_of(model) + slope.square().mean()

    return usual(network(), loss=loss)


@right
def hinge_that_is_satisfied():
    return usual(network(), loss=lambda net: loss_of(net) + (net(X).abs() - 99).relu().sum())


@right
def climbing():
    model = nn.Linear(6, 3)
    optimizer = optim.SGD(model.parameters(), lr=3, maximize=True)
    return usual(model, optimizer, lambda net: net(X).square().mean())


@right
def saliency():
    model = network()
    return lambda: model(X.clone().requires_grad_()).sum().backward()


@right
def log_softmax_and_one_example_at_a_time():
    rows = iter(range(999))

    def loss(model):
        row = next(rows) % 32
        return loss_of(model, slice(row, row + 1))

    return usual(network(nn.LogSoftmax(1)), loss=loss)
