"""How time and memory grow with the size of a job: python tests/benchmarks/cost.py

Each job runs at two sizes. If its cost is linear, the figures for one unit are alike at both.
"""

import argparse
import gc
import statistics
import subprocess
import sys
import time
import tracemalloc

import minigrad
from minigrad import nn

WIDTH = 64


def chain(count):
    y = x = minigrad.ones(4, requires_grad=True)
    for _ in range(count // 2):
        y = y * 0.5 + x
    y.sum().backward()


def second_order(count):
    y = x = minigrad.ones(4, requires_grad=True)
    for _ in range(count // 2):
        y = y.sin() + x
    (slope,) = minigrad.autograd.grad(y.sum(), x, create_graph=True)
    slope.sum().backward()


def wide(count):
    x = minigrad.ones(4, requires_grad=True)
    minigrad.cat([x * 2 for _ in range(count)]).sum().backward()


# In these, the table has as many rows as the loop has turns.


def read_rows(count):
    table = minigrad.ones(count, WIDTH, requires_grad=True) * 2
    sum(table[row] for row in range(count)).sum().backward()


def read_rows_through_a_view(count):
    table = minigrad.ones(count, WIDTH, requires_grad=True) * 2
    sum(table.T[:, row] for row in range(count)).sum().backward()


def read_rows_one_pass_each(count):
    table = minigrad.ones(count, WIDTH, requires_grad=True)
    for row in range(count):
        table[[row]].sum().backward()


def assign_rows(count):
    table, w = minigrad.zeros(count, WIDTH), minigrad.ones(WIDTH, requires_grad=True)
    for row in range(count):
        table[row] = w
    table.sum().backward()


def assign_rows_from_rows(count):
    table, w = minigrad.zeros(count, WIDTH), minigrad.ones(WIDTH, requires_grad=True)
    for row in range(1, count):
        table[[row]] = (table[row - 1] + w).tanh()
    table.sum().backward()


def add_to_rows(count):
    table, w = minigrad.zeros(count, WIDTH), minigrad.ones(1, WIDTH, requires_grad=True)
    for row in range(count):
        table.index_add_(0, [row], w)
    table.sum().backward()


JOBS = [
    chain,
    second_order,
    wide,
    read_rows,
    read_rows_through_a_view,
    read_rows_one_pass_each,
    assign_rows,
    assign_rows_from_rows,
    add_to_rows,
]


def seconds(job, count):
    gc.collect()
    start = time.perf_counter()
    job(count)
    return time.perf_counter() - start


def peak_bytes(job, count):
    tracemalloc.start()
    job(count)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def report(measure, scale, unit):
    print(f"{unit + ' for each op or row':<36}{'10,000':>10}{'100,000':>10}")
    for job in JOBS:
        figures = [measure(job, count) / count * scale for count in (10_000, 100_000)]
        print(f"{job.__name__:<36}{figures[0]:>10.1f}{figures[1]:>10.1f}", flush=True)


def training():
    model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 1))
    optimizer = minigrad.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    x, y = minigrad.randn(8, 4), minigrad.randn(8, 1)
    gc.disable()
    tracemalloc.start()
    for step in range(1, 100_001):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()
        if step in (1_000, 10_000, 100_000):
            held = tracemalloc.get_traced_memory()[0]
            print(f"held after {step:,} training steps, with gc off: {held:,} bytes")
    tracemalloc.stop()
    gc.enable()


def importing():
    script = (
        "import time, numpy; start = time.perf_counter(); import minigrad; "
        "print(time.perf_counter() - start)"
    )
    runs = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(9)]
    print(f"import minigrad, after NumPy: {statistics.median(runs) * 1e3:.1f} ms (median of 9)")


PARTS = {
    "time": lambda: report(seconds, 1e6, "microseconds"),
    "memory": lambda: report(peak_bytes, 1, "peak bytes"),
    "training": training,
    "import": importing,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    for part in parser.parse_args().only:
        PARTS[part]()
