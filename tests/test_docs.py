"""The examples and the manual say what is so."""

import re
import runpy
from pathlib import Path

import pytest

import downslope as ds

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_PYTHON = [page for page in PAGES if "```python" in page.read_text("utf-8")]


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_prints_what_its_docstring_shows(script, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    shown = runpy.run_path(str(script))["__doc__"].split("\n\n", 1)[1]
    assert capsys.readouterr().out == shown


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda path: path.name)
def test_the_python_on_a_page_runs(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for block in re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        exec(compile(block, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_the_links_on_a_page_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert not [name for name in ds.__all__ if not re.search(rf"`{name}\b", reference)]
    assert all(getattr(ds, name).__doc__ for name in ds.__all__)
