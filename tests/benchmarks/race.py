"""Race minigrad against PyTorch and JAX: training steps, inference and scalar graphs.

Every contestant starts from the same weights, takes the same batches, and must reach the same
losses. Rounds are interleaved, and each figure is the median round, in microseconds.
"""

import argparse
import os
import statistics
import time
from dataclasses import replace

for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would slow NumPy down.
    os.environ.pop(variable, None)
os.environ["MINIGRAD_CACHE"] = ""  # So that the time of a first call is that of compiling.

import numpy as np  # noqa: E402
from families import Oscillator  # noqa: E402
from networks import BATCHES, NETWORKS, Network, jax_step, redrawn, training_step  # noqa: E402
from peak import peak  # noqa: E402

import minigrad  # noqa: E402

MANY = f"compiled x{BATCHES}"
RIVALS = {
    "PyTorch": ["eager", "compiled"],
    "torch.compile": ["compiled"],
    "jax.jit": ["compiled"],
    "jax scan": ["compiled", MANY],
}


def looping(library, step, data):
    """A contestant is a function that takes one step on each batch and returns the last loss."""
    pairs = [tuple(map(library.tensor, pair)) for pair in zip(*data)]

    def run():
        for pair in pairs:
            result = step(*pair)
        return result.detach().numpy()

    return run


def many_at_once(step, data):
    """Like JAX's `scan`, this takes all the batches in one call."""
    batches = tuple(map(minigrad.tensor, data))
    steps = minigrad.compile(lambda xs: minigrad.scan(lambda _, x: (None, step(*x)), None, xs)[1])
    return lambda: steps(batches).detach().numpy()[-1]


def jax_contestants(network, data):
    import jax

    whole = tuple(map(jax.numpy.asarray, data))
    pairs = list(zip(*whole))

    def contestant(advance):
        step, state = jax_step(network, network.build(minigrad))
        advance = advance(step)

        def run():
            nonlocal state
            state, loss = advance(state)
            return np.asarray(loss).flat[-1]

        return run

    def step_by_step(step):
        step = jax.jit(step, donate_argnums=0)

        def advance(state):
            for pair in pairs:
                state, loss = step(state, pair)
            return state, loss

        return advance

    def scanned(step):
        scan = jax.jit(lambda state, data: jax.lax.scan(step, state, data), donate_argnums=0)
        return lambda state: scan(state, whole)

    return {"jax.jit": contestant(step_by_step), "jax scan": contestant(scanned)}


def race(contestants, calls, options):
    """Microseconds for each of the `calls` that a contestant makes in one run."""
    results = {name: run() for name, run in contestants.items()}
    for name, result in results.items():
        np.testing.assert_allclose(result, results["eager"], rtol=5e-3, atol=1e-5, err_msg=name)
    rounds = {name: [] for name in contestants}
    for _ in range(options.rounds):
        for name, run in contestants.items():
            time.sleep(0.15)  # Until the last contestant's threads have stopped spinning.
            run()
            runs, start = 0, time.perf_counter()
            while (taken := time.perf_counter() - start) < options.seconds:
                run()
                runs += 1
            rounds[name].append(taken / runs / calls * 1e6)
    return {name: statistics.median(times) for name, times in rounds.items()}


def report(title, times):
    print(title)
    for name, taken in times.items():
        rivals = RIVALS.get(name, [])
        gains = ", ".join(f"{x} {taken / times[x]:.2f}x" for x in rivals if x in times)
        print(f"  {name:14}{taken:10.1f}   {gains}", flush=True)


def training(network, options):
    import torch

    data = network.batches(options.mnist, BATCHES)
    start = time.perf_counter()
    minigrad.compile(training_step(minigrad, network))(*(minigrad.tensor(x[0]) for x in data))
    compiling = time.perf_counter() - start
    contestants = {
        "eager": looping(minigrad, training_step(minigrad, network), data),
        "compiled": looping(minigrad, minigrad.compile(training_step(minigrad, network)), data),
        "PyTorch": looping(torch, training_step(torch, network), data),
    }
    # torch.compile raises an error at a second derivative.
    if options.torch_compile and not isinstance(network, Oscillator):
        torch.compiler.reset()
        contestants["torch.compile"] = looping(
            torch, torch.compile(training_step(torch, network)), data
        )
    if isinstance(network, Network):
        contestants[MANY] = many_at_once(training_step(minigrad, network), data)
    contestants |= jax_contestants(network, data)
    times = race(contestants, BATCHES, options)
    report(f"{network} (compiled in {compiling:.2f} s)", times)
    if isinstance(network, Network) and network.data == "normal":  # Of others, zeros are skipped.
        share = network.operations / times["compiled"] * 1e6 / peak()
        print(f"  compiled, it runs at {share:.0%} of the cores' peak")


def inference(options):
    import torch

    for name in ("digits", "mnist"):
        for rows, count in ((1, 200), (10_000, 1)):
            network = replace(NETWORKS[name], batch=rows)
            data = network.batches(options.mnist, count)[:1]
            contestants = {
                "eager": looping(minigrad, network.build(minigrad), data),
                "compiled": looping(minigrad, minigrad.compile(network.build(minigrad)), data),
                "PyTorch": looping(torch, network.build(torch), data),
            }
            with minigrad.no_grad(), torch.no_grad():
                report(f"inference, {name}, batch {rows}", race(contestants, count, options))


def scalars(options):
    import torch

    def neuron_chain(library):
        """A hundred neurons of three inputs, one number at a time."""
        weights = [library.tensor(x, requires_grad=True) for x in np.linspace(-1, 1, 40).tolist()]

        def run():
            a, b, c = weights[:3]
            for i in range(100):
                w = weights[i % 10 * 4 :]
                a, b, c = b, c, (w[0] * a + w[1] * b + w[2] * c + w[3]).tanh()
            ((c - 0.5) ** 2 / 2).backward()
            return weights[-1].grad.item()

        return run

    contestants = {"eager": neuron_chain(minigrad), "PyTorch": neuron_chain(torch)}
    report("scalar graph, forward and backward, for each op", race(contestants, 703, options))


def main():
    others = {"inference": inference, "scalars": scalars}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", help=f"any of {', '.join([*NETWORKS, *others])}")
    parser.add_argument("--mnist", help="an mnist.npz; by default it is downloaded")
    parser.add_argument("--draw", type=int, metavar="SEED", help="draw new sizes for the networks")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.1, help="the length of a round")
    parser.add_argument("--no-torch-compile", dest="torch_compile", action="store_false")
    options = parser.parse_args()
    for name in options.races or [*NETWORKS, *others]:
        if name in others:
            others[name](options)
        else:
            network = NETWORKS[name]
            training(network if options.draw is None else redrawn(network, options.draw), options)


if __name__ == "__main__":
    main()
