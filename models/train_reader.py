"""Train the detector and the recogniser that ship in the package, on generated handwriting.

python -m minigrad_models.train_reader mnist.npz train_r01_v07 pendigits-orig.tra runs/numbers
"""

import argparse
import gc
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import minigrad
from minigrad import Tensor, nn

from . import datasets
from .images import MNIST_SIZE
from .reading.fitting import Fitting
from .reading.losses import detection_loss, recognition_loss
from .reading.model import NumberReader
from .reading.networks import Detector, Recogniser
from .reading.tapes import pack
from .saved import MODEL, save_model
from .synthetic.glyphs import Glyphs, collect
from .synthetic.scenes import scene
from .synthetic.strips import strip

SCENES = 24  # In a batch of the detector.
STRIPS, TAPES, TAPE_WIDTH = 26, 12, 256  # In a batch of the recogniser.
SAVED_EVERY = 100  # Steps.

Sources = dict[str, Glyphs]


def scene_batch(sources: Sources, random: Random) -> Sequence[NDArray[Any]]:
    return [np.stack(part) for part in zip(*(scene(sources, random) for _ in range(SCENES)))]


def strip_batch(sources: Sources, random: Random) -> Sequence[NDArray[Any]]:
    return pack([strip(sources, random) for _ in range(STRIPS)], TAPES, TAPE_WIDTH)


class Plan(NamedTuple):
    network: Callable[[], nn.Module]
    batch: Callable[[Sources, Random], Sequence[NDArray[Any]]]
    loss: Callable[..., Tensor]
    learning_rate: float
    steps: int


PLANS = {
    "detector": Plan(Detector, scene_batch, detection_loss, 0.005, 10_500),
    "recogniser": Plan(Recogniser, strip_batch, recognition_loss, 0.003, 20_500),
}


def train(plan: Plan, sources: Sources, checkpoint: Path) -> nn.Module:
    """Each batch is decided by its number, so a run goes on from its checkpoint unchanged."""
    minigrad.manual_seed(0)
    fitting = Fitting(plan.network(), plan.loss, plan.learning_rate, plan.steps)
    if checkpoint.exists():
        fitting.load_state_dict(minigrad.load(checkpoint))
    losses = []
    with (
        threadpool_limits(1, "blas"),
        tqdm(desc=checkpoint.stem, total=plan.steps, initial=fitting.steps, mininterval=2) as bar,
    ):
        while fitting.steps < plan.steps:
            losses.append(fitting.step(plan.batch(sources, Random(fitting.steps))))
            bar.update()
            if fitting.steps % SAVED_EVERY == 0 or fitting.steps == plan.steps:
                minigrad.save(fitting.state_dict(), checkpoint)
                bar.set_postfix_str(f"loss {np.mean(losses[-SAVED_EVERY:]):.4f}")
    return fitting.network.eval()


def train_both(sources: Sources, folder: Path) -> None:
    """Write the model into `folder`, going on from any checkpoints that are there."""
    folder.mkdir(parents=True, exist_ok=True)
    model = NumberReader()
    for name, plan in PLANS.items():
        network = train(plan, sources, folder / f"{name}.safetensors")
        model.get_submodule(name).load_state_dict(network.state_dict())
    save_model(model, folder / MODEL)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a reader of numbers like the shipped one.")
    parser.add_argument("mnist", type=Path, help="mnist.npz")
    parser.add_argument("unipen", type=Path, help="the folder train_r01_v07")
    parser.add_argument("pendigits", type=Path, help="pendigits-orig.tra")
    parser.add_argument("out", type=Path, metavar="DIR", help="a new folder, or a stopped run's")
    args = parser.parse_args()
    if (args.out / MODEL).exists():
        parser.error(f"{args.out} already holds a model")
    if not (args.unipen / "data" / "1a").is_dir():
        parser.error(f"{args.unipen} does not hold UNIPEN's folder data/1a")
    mnist = datasets.load(args.mnist, image_size=MNIST_SIZE)
    sources = collect(mnist.train_images, mnist.train_labels, args.unipen, args.pendigits)
    gc.freeze()  # Or the garbage collector would walk all the glyphs again and again.
    train_both(sources, args.out)


if __name__ == "__main__":
    main()
