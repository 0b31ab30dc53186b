"""The examples in the docs run and print what the docs say, and the links lead somewhere."""

import re
from pathlib import Path

import pytest
from study_diagnosis import found_faultless

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A block of Python, and the block of text right after it, if there is one.
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\s*^```text\n(.*?)^```\n)?", re.M | re.S)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def trimmed(text):
    return [line.rstrip() for line in text.strip().splitlines()]


@each_page
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for number, (code, shown) in enumerate(EXAMPLE.findall(page.read_text(encoding="utf-8"))):
        script = tmp_path / f"example{number}.py"  # A file, since some examples quote their source.
        script.write_text(code, encoding="utf-8")
        with found_faultless(code):
            exec(compile(code, str(script), "exec"), names)
        printed = capsys.readouterr().out.replace(f"{tmp_path}/", "")
        assert not shown or trimmed(printed) == trimmed(shown), code


@each_page
def test_links(page):
    prose = re.sub(
        r"^```.*?^```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.M | re.S
    )
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
