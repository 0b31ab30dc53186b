"""Measure the figures of docs/speed.md again. Leave the machine alone meanwhile.

`loading.py` is left out, since it needs torchvision.
"""

import argparse
import subprocess
import sys
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--mnist", help="an mnist.npz; by default it is downloaded")
parser.parse_args()

WITH_MNIST = ["race --draw 2", "on_avx2 race --draw 2", "commands --rounds 3"]
WITH_MNIST += ["estimators", "sharing"]
OTHERS = ["peak", "waiting", "changing_sizes 7", "each_op", "transforms", "files", "own_pictures"]
OTHERS += ["course_checks", "exporting", "cost"]
for command in [*WITH_MNIST, *OTHERS]:
    print(f"\n## {command}\n", flush=True)
    name, *options = command.split()
    options += sys.argv[1:] if command in WITH_MNIST else []
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *options], check=True)
