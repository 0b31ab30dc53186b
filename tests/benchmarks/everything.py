"""Measure every figure of docs/speed.md again. Leave the machine alone meanwhile."""

import argparse
import subprocess
import sys
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--mnist", help="an mnist.npz; by default it is downloaded")
parser.parse_args()

for name in ("race", "commands", "estimators", "sharing", "cost"):
    print(f"\n## {name}\n", flush=True)
    options = [] if name == "cost" else sys.argv[1:]
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *options], check=True)
