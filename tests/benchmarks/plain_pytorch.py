"""The five recipes as a plain PyTorch script, for commands.py to race against.

It trains, measures and writes what `minigrad train` does. A batch is one lookup, because a
DataLoader would slow PyTorch down.

    python plain_pytorch.py RECIPE SETTINGS_AS_JSON OUT [mnist.npz]
"""

import json
import math
import sys
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional as F
from tqdm import trange

recipe, settings, out = sys.argv[1], json.loads(sys.argv[2]), Path(sys.argv[3])
classic = recipe.endswith("classic")


def load_small_digits():
    from sklearn.datasets import load_digits
    from sklearn.preprocessing import StandardScaler

    pixels, labels = load_digits(return_X_y=True)
    test, train = np.split(np.random.default_rng(0).permutation(len(labels)), [360])
    pixels = StandardScaler().fit(pixels[train]).transform(pixels) if classic else pixels / 16
    images, labels = torch.tensor(pixels).float().view(-1, 1, 8, 8), torch.tensor(labels)
    return images[train], labels[train], images[test], labels[test]


def load_mnist():
    archive = np.load(sys.argv[4])
    for part in ("train", "test"):
        yield torch.from_numpy(archive[f"x_{part}"]).unsqueeze(1).float().div_(255)
        yield torch.from_numpy(archive[f"y_{part}"]).long()


def network(side, widths):
    layers, channels = [], 1
    if recipe == "mnist-cnn":
        for width, kernel, pool in (widths[0], 5, 2), (widths[1], 3, 2), (2 * widths[1], 3, 1):
            layers.append(nn.Conv2d(channels, width, kernel, bias=False))
            layers += [nn.MaxPool2d(pool)] if pool > 1 else []
            layers += [nn.BatchNorm2d(width), nn.ReLU()]
            channels, side = width, (side - kernel + 1) // pool
        widths = widths[2:]
    layers.append(nn.Flatten())
    for before, after in pairwise([channels * side * side, *widths, 10]):
        linear = nn.Linear(before, after)
        if recipe == "digits-classic":
            nn.init.normal_(linear.weight, std=0.01)
            nn.init.normal_(linear.bias, std=0.01)
        elif recipe == "mnist-classic":
            nn.init.trunc_normal_(linear.weight, std=0.1, a=-0.2, b=0.2)
            nn.init.zeros_(linear.bias)
        layers += [linear, {"digits-classic": nn.Sigmoid, "mnist": nn.SiLU}.get(recipe, nn.ReLU)()]
    return nn.Sequential(*(layers if recipe == "digits-classic" else layers[:-1]))


def distorter(side, shift, turn, zoom, stretch, bend, fade):
    places = (torch.arange(side) + 0.5) / side - 0.5
    y, x = torch.meshgrid(places, places, indexing="ij")
    none, every = torch.zeros_like(y), torch.ones_like(y)
    motions = [(shift * every, none), (none, shift * every), (turn * x, -turn * y)]
    motions += [(zoom * y, zoom * x), (stretch * y, -stretch * x), (stretch * x, stretch * y)]
    for row, column in product([-0.3, -0.1, 0.1, 0.3], repeat=2):
        bump = bend * torch.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * 0.12**2))
        motions += [(bump, none), (none, bump)]
    basis = torch.stack([2 * torch.stack([across, down], -1).flatten() for down, across in motions])
    still = 2 * torch.stack([x, y], -1).flatten()

    def distort(images, share_done):
        strength = min(1, 0.3 + 0.7 * (1 - share_done) / fade) if fade else 1
        amounts = 2 * torch.rand(len(images), len(basis)) - 1
        grid = torch.addmm(still, amounts, basis, alpha=strength)
        return F.grid_sample(images, grid.view(-1, side, side, 2), align_corners=False)

    return distort


def loss_of(outputs, labels):
    if recipe == "digits-classic":
        return F.mse_loss(outputs, F.one_hot(labels, 10).float(), reduction="sum") / 2
    if recipe == "mnist-classic":
        return F.mse_loss(outputs, F.one_hot(labels, 10).float())
    return F.cross_entropy(outputs, labels, label_smoothing=0.1, reduction="none")


def batches(epoch):
    size, count = settings["batch_size"], len(x_train)
    if not (epoch and settings["hard_share"]):
        yield from torch.randperm(count).split(size)
        return
    for part in torch.arange(count).split(size * math.ceil(count / size / 3)):
        hard = int(settings["hard_share"] * len(part))
        rows = recent.argsort(descending=True)
        rows = torch.cat([rows[:hard], rows[hard:][torch.randperm(count - hard)]])
        yield from rows[torch.randperm(len(part))].split(size)


@torch.no_grad()
def measure(name):
    images, labels = (x_test, y_test) if name == "test_accuracy" else (x_train, y_train)
    model.eval()
    outputs = torch.cat([model(chunk) for chunk in images.split(250)])
    model.train()
    if name == "cross_entropy":
        return -outputs.gather(1, labels[:, None]).clamp(1e-7, 1 - 1e-7).log().mean().item()
    return (outputs.argmax(1) == labels).double().mean().item()


x_train, y_train, x_test, y_test = load_mnist() if "mnist" in recipe else load_small_digits()
# As many as `minigrad train` sets aside for validation.
trained = len(x_train) - int((y_train.bincount() // 10).clamp(max=200).sum())
x_train, y_train = x_train[:trained], y_train[:trained]
torch.manual_seed(0)
model = network(x_train.shape[-1], settings["widths"])
rate, epoch_steps = settings["learning_rate"], math.ceil(len(x_train) / settings["batch_size"])
if classic:
    optimizer = torch.optim.SGD(model.parameters(), rate)
else:
    optimizer = torch.optim.AdamW(
        model.parameters(), rate, tuple(settings["betas"]), weight_decay=0.05
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer,
        rate,
        settings["epochs"] * epoch_steps,
        pct_start=settings["cycle"][0],
        anneal_strategy=settings["cycle"][1],
        cycle_momentum=False,
    )
    distort = distorter(x_train.shape[-1], **settings["distortion"])

intervals = {name: n or epochs * epoch_steps for name, (epochs, n) in settings["reports"].items()}
history, losses, steps = {name: [] for name in intervals}, [], 0
recent = torch.zeros(len(x_train))
for epoch in trange(settings["epochs"]):
    for rows in batches(epoch):
        optimizer.zero_grad()
        share_done = steps / (settings["epochs"] * epoch_steps)
        images = x_train[rows] if classic else distort(x_train[rows], share_done)
        each = loss_of(model(images), y_train[rows])
        if settings["hard_share"]:
            recent[rows] = (recent[rows] + each.detach()) / 2
        loss = each if classic else each.mean()
        loss.backward()
        optimizer.step()
        if not classic:
            schedule.step()
        losses.append(loss.item())
        steps += 1
        for name, interval in intervals.items():
            if steps % interval == 0:
                value = sum(losses[-interval:]) / interval if name == "loss" else measure(name)
                history[name].append((steps / epoch_steps, value))

out.mkdir(parents=True)
save_file(model.state_dict(), out / "model.safetensors")
metrics = {name: measure(name) for name in ("train_accuracy", "test_accuracy")}
(out / "metrics.json").write_text(json.dumps(metrics | {"history": history}))
figure = Figure(figsize=(10, 4))
panels = figure.subplots(1, 2)
for name, points in history.items():
    panel = panels[int("accuracy" in name)]
    panel.plot(*zip(*points), label=name)
    panel.legend(loc="right")
figure.savefig(out / "curves.png")
