"""Each page's Python blocks run in order, and so do the commands after a `$`."""

import re
import shlex
from pathlib import Path

import pytest

from jaxnet.cli import main
from scripts.manual import EXAMPLE, FIGURE, term_index

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))],
    ids=lambda p: p.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": __name__}
    for language, code in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), scope)
        for command in re.findall(r"^\$ jaxnet (.*)", code, re.MULTILINE):
            assert main(shlex.split(command)) == 0
    for name in FIGURE.findall(page.read_text("utf-8")):
        assert (tmp_path / name).exists()


def test_the_index_of_terms_is_current():
    assert (ROOT / "docs" / "term-index.md").read_text("utf-8") == term_index()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
