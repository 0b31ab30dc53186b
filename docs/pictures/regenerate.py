"""Make all the pictures of the docs again, by running the pages' code and the commands.

`make pictures` runs this. It needs Chromium for the screenshots.
"""

import contextlib
import io
import re
import shutil
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
from minigrad_models import cli, draw, penmanship
from minigrad_models.images import as_bytes
from minigrad_models.pictures.files import open_picture
from minigrad_models.predict import predict
from minigrad_models.saved import load_model
from PIL import Image, ImageOps

import minigrad
from minigrad import optim, study

PICTURES = Path(__file__).resolve().parent
sys.path.append(str(PICTURES.parents[1] / "tests" / "support"))
SWEEP = "sweep digits --epochs 30 --lr 0.001 0.01 0.1 --widths 32 256,64 --optimizer adamw sgd"
TWO = [(0.3, 0.32), (0.4, 0.2), (0.56, 0.18), (0.68, 0.3), (0.62, 0.48), (0.3, 0.8), (0.75, 0.78)]


def run_page(name):
    """Run a page's code in the current folder, and return its variables."""
    page = (PICTURES.parent / name).read_text("utf-8")
    variables = {}
    with contextlib.redirect_stdout(io.StringIO()):
        exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), variables)
    return variables


def plot_classic_flow(page):
    """Train the network that study.md builds, as its recipe says, and measure it on the way."""
    model, recipe, images, labels = (page[n] for n in ("classic", "RECIPE", "images", "labels"))
    optimizer = optim.SGD(model.parameters(), lr=recipe.settings.learning_rate)
    flows = {}
    for epoch in range(201):
        if epoch % 100 == 0:
            accuracy = (model(images).argmax(1) == labels).float().mean()
            flows[f"epoch {epoch}: training accuracy {accuracy:.0%}"] = page["measure"]()
        for rows in minigrad.randperm(len(labels)).split(recipe.settings.batch_size):
            optimizer.zero_grad()
            recipe.loss(model(images[rows]), labels[rows]).backward()
            optimizer.step()
    study.plot_flows(flows, PICTURES / "classic-flow.png")


def photograph_replay(tab, file):
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.goto(file.resolve().as_uri())
    for _ in range(2):
        tab.keyboard.press("ArrowRight")
    tab.screenshot(path=PICTURES / "replay.png")


def photograph_drawing_page(tab):
    with draw.Server(load_model()) as server:
        threading.Thread(target=server.serve_forever).start()
        tab.set_viewport_size({"width": 1100, "height": 620})
        tab.goto(server.url)
        pad = tab.locator("#pad").bounding_box()
        for x, y in TWO:
            tab.mouse.move(pad["x"] + x * pad["width"], pad["y"] + y * pad["height"], steps=4)
            if (x, y) == TWO[0]:
                tab.mouse.down()
        tab.mouse.up()
        tab.wait_for_selector("body[aria-busy=false]")
        tab.screenshot(path=PICTURES / "draw.png")
        server.shutdown()


def show_photographs(side=96):
    """One simulated photograph of each digit, above what the network sees of it."""
    import scenes

    random, sheet = np.random.default_rng(0), Image.new("RGB", (1000, 2 * side + 4), "white")
    for digit in range(10):
        content = scenes.photograph(penmanship.written(digit, random), random)
        picture = ImageOps.exif_transpose(open_picture(io.BytesIO(content)))
        seen = Image.fromarray(as_bytes(predict(picture)[0].seen))
        sheet.paste(ImageOps.pad(picture, (side, side), color="white"), (100 * digit, 0))
        sheet.paste(seen.resize((side, side), Image.Resampling.NEAREST), (100 * digit, side + 4))
    sheet.save(PICTURES / "photographs.png")


def run_commands():
    for command in ["train", "train digits-classic", "evaluate --model runs/digits-classic", SWEEP]:
        assert cli.main(command.split()) == 0
    shutil.copy("runs/digits/curves.png", PICTURES / "training.png")
    shutil.copy("runs/digits-classic/confusion.png", PICTURES)
    shutil.copy("runs/sweep-digits/sweep.png", PICTURES)


def main():
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for chapter in PICTURES.parent.glob("tour*.md"):
            run_page(chapter.name)
        plot_classic_flow(run_page("study.md"))
        mistake = run_page("course.md")["course"].check(5, "ada")
        Path("course-mistake.svg").write_text(mistake.drawing, "utf-8")
        for drawing in Path().glob("*.svg"):
            shutil.copy(drawing, PICTURES)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            tab = browser.new_page(reduced_motion="reduce")
            photograph_replay(tab, Path("pass.html"))
            photograph_drawing_page(tab)
        show_photographs()
        run_commands()


if __name__ == "__main__":
    main()
