"""Make the pictures of docs/study.md and docs/tour.md again, by running the code on those pages."""

import contextlib
import io
import re
import shutil
import tempfile
from pathlib import Path

import minigrad
from minigrad import optim, study

PICTURES = Path(__file__).resolve().parent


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


def photograph_replay(file):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1280, "height": 720}, reduced_motion="reduce")
        tab.goto(file.resolve().as_uri())
        for _ in range(2):
            tab.keyboard.press("ArrowRight")
        tab.screenshot(path=PICTURES / "replay.png")


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run_page("tour.md")
        plot_classic_flow(run_page("study.md"))
        photograph_replay(Path("pass.html"))
        for drawing in Path().glob("*.svg"):
            shutil.copy(drawing, PICTURES)


if __name__ == "__main__":
    main()
