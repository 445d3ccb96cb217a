import re

import pytest

from tests.manual import ROOT, examples_in

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# The pages on stores and frameworks are in test_release.py, and plugins.md has a test of its own.
RUNNABLE = [
    page for page in PAGES if page.parent in (ROOT, ROOT / "docs") and page.stem != "plugins"
]
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in RUNNABLE
    for number, code in enumerate(examples_in(page))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {})


def test_every_link_leads_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    ]
    assert (
        links
        and [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
    )
