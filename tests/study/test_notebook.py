"""`minigrad tour` writes a notebook, which runs in a real kernel with cells of a student's own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from minigrad_models import cli
from study_drawings import words

DOCS = Path(__file__).parents[2] / "docs"
TYPED = {
    "compiled": """
net = nn.Linear(3, 1)
optimizer = minigrad.optim.SGD(net.parameters(), lr=0.1)

@minigrad.compile
def train_step(rows):
    optimizer.zero_grad()
    error = net(rows).square().mean()
    error.backward()
    optimizer.step()
    return error.detach()

errors = [train_step(minigrad.ones(4, 3)).item() for _ in range(3)]
print(errors[2] < errors[0], tuple(train_step.call_counts))
""",
    "rule": """
%env UNUSED=1
triple = autograd.Op("triple", lambda x: 3 * x, x=lambda g: g + g + g)
slope = minigrad.tensor(2.0, requires_grad=True)
tripled = autograd.apply(triple, slope)
print(*study.steps(tripled))
""",
    "drawing": "study.draw(tripled)",
    "replay": "study.replay(tripled)",
}
RUN = """
import sys, nbclient, nbformat
notebook = nbformat.read("tour.ipynb", 4)
nbformat.validate(notebook)
nbformat.write(nbclient.execute(notebook, timeout=300), "run.ipynb")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["tour"]) == 0
    return tmp_path / "minigrad-tour"


def read(file):
    return json.loads(file.read_text("utf-8"))


def sources(notebook, kind):
    return ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == kind]


def test_it_has_every_chapter_hides_the_solutions_and_its_links_lead_somewhere(folder):
    notebook = read(folder / "tour.ipynb")
    text, code = "\n".join(sources(notebook, "markdown")), "\n".join(sources(notebook, "code"))
    headings = re.findall(r"^#+ (.*)", text, re.M)
    for chapter in DOCS.glob("tour*.md"):
        assert chapter.read_text("utf-8").splitlines()[0].lstrip("# ") in headings
    assert "g * 3 * x**2" in text
    assert "g * 3 * x**2" not in code
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", text)
    assert len(links) > 20
    anchors = {"#" + heading.replace("`", "").replace(" ", "-") for heading in headings}
    assert [x for x in links if x not in anchors and not (folder / x.split("#")[0]).is_file()] == []


def test_it_never_overwrites_a_students_work(folder, capsys):
    (folder / "tour.ipynb").write_text("my answers")
    assert cli.main(["tour"]) == 1
    assert "name a new folder" in capsys.readouterr().err
    assert (folder / "tour.ipynb").read_text() == "my answers"


def test_it_runs_in_a_kernel(folder, tmp_path):
    pytest.importorskip("nbclient")
    pytest.importorskip("ipykernel")
    notebook = read(folder / "tour.ipynb")
    model = next(cell for cell in notebook["cells"] if cell["cell_type"] == "code")
    notebook["cells"] += [model | {"id": name, "source": code} for name, code in TYPED.items()]
    (folder / "tour.ipynb").write_text(json.dumps(notebook), "utf-8")
    homes = dict.fromkeys(["IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"], str(tmp_path))
    command, environment = [sys.executable, "-c", RUN], os.environ | homes
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    outputs = {cell["id"]: cell.get("outputs", []) for cell in read(folder / "run.ipynb")["cells"]}

    def shown(kind, *cells):
        parts = [part for cell in cells for part in outputs[cell]]
        found = (x.get("data", {x.get("name"): x.get("text")}).get(kind) for x in parts)
        return ["".join(text) for text in found if text]

    tour = [cell for cell in outputs if cell not in TYPED]
    assert shown("stderr", *outputs) == []
    assert "training accuracy: 9" in "".join(shown("stdout", *tour))
    names = re.findall(r"\((pictures/.*\.svg)\)", (DOCS / "tour.md").read_text("utf-8"))
    stored = [words((DOCS / name).read_text("utf-8")) for name in names]
    assert len(stored) >= 5
    assert list(map(words, shown("image/svg+xml", *tour))) == stored, "run `make pictures`"
    assert shown("text/html", *tour)[0].startswith("<iframe")
    assert "".join(shown("stdout", "compiled")) == "True (3, 0)\n"
    assert "lambda g: g + g + g" in "".join(shown("stdout", "rule"))
    assert "tripled = triple(slope)" in shown("image/svg+xml", "drawing")[0]
    assert "tripled = triple(slope)" in shown("text/html", "replay")[0]
