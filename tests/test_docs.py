import argparse
import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
SHRUNK = ["graph.nodes=120", "graph.attributes=12", "baseline=8", "monitored=6", "replications=3"]
OWN_GRAPH = [*SHRUNK[2:], "compute.batch_size=1"]


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in titles
            ]


@each_page
def test_quoted_tables_are_those_in_results(page):
    for name, table in re.findall(r"<!-- (\S+) -->\n((?:\|.*\n)*)", page.read_text("utf-8")):
        assert table
        assert table in (ROOT / f"results/{name}.md").read_text("utf-8")


def test_the_manuals_detector_is_short():
    block = re.search(r"```python\n(.*?)```", (ROOT / "docs/own.md").read_text("utf-8"), re.S)[1]
    assert "(jaxdmon.Method)" in block
    assert block.count("\n") <= 30


def parse_benchmark(module, arguments, monkeypatch):
    """Benchmarks take from minutes to an hour, so each stops once its options are read."""
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        parse(parser)
        raise SystemExit(0)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"^0$"):
        patch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
        patch.setattr(sys, "argv", [module, *arguments])
        runpy.run_module(module, run_name="__main__")


def run_line(line, main, monkeypatch):
    match shlex.split(line.replace(".venv/bin/", ""), comments=True):
        case ["jaxdmon", "simulate", *arguments]:
            smaller = {"cluster=slurm": "cluster=local", "cluster.jobs=20": "cluster.jobs=1"}
            smaller["equal_false_alarm=0.1"] = "equal_false_alarm=0.5"
            smaller["method=paper,calibrated,hubs"] = "method=paper,hubs"
            kept = [
                smaller.get(one, one) for one in arguments if not one.startswith("replications=")
            ]
            is_own = "graph=small_world" in kept  # it has neither key, and its processes compile
            assert main("simulate", *kept, *(OWN_GRAPH if is_own else SHRUNK)) == 0
        case ["jaxdmon", *arguments]:
            assert main(*arguments) == 0
        case ["python", "-m", module, *arguments]:
            parse_benchmark(module, arguments, monkeypatch)
        case ["pip", "install", "-e", target]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            assert {*re.findall(r"\w+", target)} <= {*project["optional-dependencies"]}
        case other:
            assert other in (["python3", "-m", "venv", ".venv"], ["pytest", "-n", "2"])  # `.ci/run`


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(
            page, id=page.name, marks=[pytest.mark.slow] * (page.stem in ("own", "studies"))
        )
        for page in PAGES
    ],
)
def test_examples_run(page, tmp_path, monkeypatch, main):
    """All Python and every command. Studies are made small, and Slurm's runs as local jobs."""
    names, text = {"__name__": __name__}, page.read_text("utf-8")
    for place, (language, block) in enumerate(re.findall(r"```(\w+)\n(.*?)```", text, re.S)):
        if language == "python":
            exec(block, names)
            (tmp_path / "mine.py").write_text(block, "utf-8")
            continue
        for number, line in enumerate(re.split(r"\n| && ", block.strip())):
            run_line(line.replace("DIR", f"out_{place}_{number}"), main, monkeypatch)
    for line in re.findall(r"`(python -m benchmarks[^`]*)`", text):
        run_line(line, main, monkeypatch)
