import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"\W+", "-", title.lower()) for title in titles]


@each_page
def test_quoted_tables_are_those_in_results(page):
    for name, table in re.findall(r"<!-- (\S+) -->\n((?:\|.*\n)*)", page.read_text("utf-8")):
        assert table
        assert table in (ROOT / f"results/{name}.md").read_text("utf-8")


@each_page
def test_examples_run(page, tmp_path, monkeypatch, command):
    """All Python, and each command but the full studies, which other tests run in small."""
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            exec(block, names)
            (tmp_path / "mine.py").write_text(block, "utf-8")
            continue
        for line in re.findall(r"^(?:\.venv/bin/)?jaxdmon (.*)", block, re.M):
            if not re.search(r"DIR|results/|-cn ", line):
                assert command(*shlex.split(line)).stdout
