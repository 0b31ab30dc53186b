"""How well `minigrad predict` reads real pictures, how honest its confidence is, and how quickly.

    python tests/benchmarks/own_pictures.py [FOLDER...] [--model DIR] [--time PICTURE_OR_FOLDER...]

A picture's digits, in reading order, are the name of its folder, or else start its own name, as
in 05221859_desk.jpg. A picture with neither holds no digit, and should be called unsure.

It always prints the time of a generated line and of a generated A4 page, and then that of the
pictures after `--time`. Each is the median on one core, from the file, with the model loaded.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import numpy as np
from minigrad_models.penmanship import written
from minigrad_models.predict import predict
from minigrad_models.saved import load_model
from PIL import Image
from threadpoolctl import threadpool_limits

A4 = (2480, 3508)  # At 300 dots an inch.
TIMED = 9  # Readings of a lone picture. A folder's pictures are read once each.


def label(file):
    return file.parent.name if file.parent.name.isdigit() else re.match(r"\d*", file.name)[0]


def mistakes(expected, read):
    """The fewest digits to add, drop or change."""
    costs = list(range(len(read) + 1))
    for row, digit in enumerate(expected, 1):
        above, costs = costs, [row]
        for at, other in enumerate(read):
            costs.append(min(above[at] + (digit != other), above[at + 1] + 1, costs[at] + 1))
    return costs[-1]


def report(folder, model):
    readings = [(label(Path(it.file)), it) for it in predict(folder, model=model)]
    if numbers := [(expected, it) for expected, it in readings if expected]:
        count = sum(len(expected) for expected, _ in numbers)
        wrong = sum(
            mistakes(expected, [str(each.digit) for each in it.digits]) for expected, it in numbers
        )
        digits = [digit for _, it in numbers for digit in it.digits]
        print(
            f"{folder}: {count:,} digits in {len(numbers):,} pictures, {wrong} mistakes, "
            f"{1 - wrong / count:.2%} right, "
            f"mean confidence {np.mean([it.confidence for it in digits]):.2%}, "
            f"unsure {np.mean([it.unsure for it in digits]):.1%}"
        )
    if others := [it.unsure for expected, it in readings if not expected]:
        print(f"{folder}: {len(others):,} pictures of no digit, unsure {np.mean(others):.1%}")


def generated_page(size, rows, columns, step):
    """Rows of handwritten digits, each in a square whose side is `step`."""
    rng, page = np.random.default_rng(0), Image.new("L", size, 255)
    for row, column in np.ndindex(rows, columns):
        ink = Image.fromarray(written(int(rng.integers(10)), rng, pen=8)).convert("L")
        corner = (round(step * (0.5 + 0.7 * column)), round(step * (0.25 + 1.5 * row)))
        page.paste(0, corner, ink.resize((step, step)))
    return page


def report_time(title, path, model):
    files = sorted(path.iterdir()) if path.is_dir() else [path] * TIMED
    predict(files[0], model=model)
    seconds = []
    for file in files:
        start = time.perf_counter()
        predict(file, model=model)
        seconds.append(time.perf_counter() - start)
    low, median, high = 1000 * np.quantile(seconds, [0.1, 0.5, 0.9])
    print(f"{title}: {median:.1f} ms (eight in ten took {low:.1f} to {high:.1f})")


def report_times(paths, model):
    generated = {
        "one line of 6 digits, 300x72": generated_page((300, 72), 1, 6, 48),
        "one line of 6 digits, 720x150": generated_page((720, 150), 1, 6, 100),
        "an A4 page of 300 digits": generated_page(A4, 15, 20, 150),
    }
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for title, page in generated.items():
            page.save(file := Path(folder, "page.png"))
            report_time(title, file, model)
        for path in paths:
            report_time(path, path, model)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", metavar="FOLDER")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--time", type=Path, nargs="+", default=[], metavar="PICTURE_OR_FOLDER")
    args = parser.parse_args()
    for folder in args.folders:
        report(folder, load_model(args.model))
    report_times(args.time, load_model(args.model))
