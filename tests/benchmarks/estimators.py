"""Race minigrad's estimators against scikit-learn's, with the same arguments and the same epochs.

    python tests/benchmarks/estimators.py [--mnist mnist.npz] [--rounds 3] [--only NAME ...]

Every fit has a new process, so minigrad's time includes importing its compiler and compiling.
The two take turns, each round has its own seed, and the table gives medians of the times and
means of the test scores. Given float64, scikit-learn computes in it, and minigrad in float32. In
the races named float32 and all-float64, both compute in the same precision.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
import warnings
from importlib import import_module

import numpy as np
from minigrad_models.datasets import mnist_file

LIBRARIES = {"scikit-learn": "sklearn.neural_network", "minigrad": "minigrad.sklearn"}
SMALL = {"hidden_layer_sizes": (256, 64), "batch_size": 32, "max_iter": 100}
LARGE = {"hidden_layer_sizes": (256, 128), "batch_size": 100, "max_iter": 10}
# The data, its dtype, and the arguments that differ from the defaults.
RACES = {
    "digits": ("digits", "float64", {}),
    "digits-float32": ("digits", "float32", {}),
    "digits-all-float64": ("digits", "float64", {"precision": "data"}),
    "digits-256-64": ("digits", "float64", SMALL),
    "digits-search": ("digits", "float64", {}),
    "mnist": ("mnist", "float64", {"max_iter": 10}),
    "mnist-float32": ("mnist", "float32", {"max_iter": 10}),
    "mnist-all-float64": ("mnist", "float64", {"max_iter": 10, "precision": "data"}),
    "mnist-256-128": ("mnist", "float64", LARGE),
    "mnist-256-128-float32": ("mnist", "float32", LARGE),
}
SEARCH = {"alpha": [1e-4, 1e-2], "learning_rate_init": [1e-3, 1e-2]}


def load(name, dtype, mnist):
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    if name == "digits":
        x, y = load_digits(return_X_y=True)
        return train_test_split((x / 16).astype(dtype), y, test_size=0.2, random_state=0)
    with np.load(mnist or mnist_file()) as file:
        x = [file[part].reshape(-1, 784) / np.array(255, dtype) for part in ("x_train", "x_test")]
        return *x, file["y_train"], file["y_test"]


def fit_once(race, library, seed, mnist):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.model_selection import GridSearchCV

    warnings.simplefilter("ignore", ConvergenceWarning)
    data, dtype, arguments = RACES[race]
    x_train, x_test, y_train, y_test = load(data, dtype, mnist)
    classifier = import_module(LIBRARIES[library]).MLPClassifier
    arguments = {name: x for name, x in arguments.items() if hasattr(classifier(), name)}
    model = classifier(**arguments, random_state=seed, n_iter_no_change=np.inf)  # Every epoch.
    if race.endswith("search"):
        model = GridSearchCV(model, SEARCH, cv=3)
    began = time.perf_counter()
    model.fit(x_train, y_train)
    return time.perf_counter() - began, model.score(x_test, y_test)


def run_race(race, rounds, mnist):
    results = {library: [] for library in LIBRARIES}
    for seed in range(rounds):
        for library in LIBRARIES:
            command = [
                sys.executable,
                __file__,
                "--child",
                json.dumps([race, library, seed, mnist]),
            ]
            results[library].append(json.loads(subprocess.check_output(command)))
    theirs, ours = (statistics.median(time for time, _ in runs) for runs in results.values())
    scores = (statistics.fmean(score for _, score in runs) for runs in results.values())
    cells = [race, f"{theirs:.2f} s", f"{ours:.2f} s", f"{theirs / ours:.1f}x"]
    print("|", " | ".join(cells + [f"{score:.2%}" for score in scores]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mnist", metavar="PATH", help="an mnist.npz; by default it is downloaded")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=RACES, metavar="NAME", help=", ".join(RACES))
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(fit_once(*json.loads(args.child))))
        return
    print("| race | scikit-learn | minigrad | faster by | its accuracy | our accuracy |")
    print("|---|---|---|---|---|---|")
    for race in args.only or RACES:
        run_race(race, args.rounds, args.mnist)


if __name__ == "__main__":
    main()
