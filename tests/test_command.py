import csv
import json
import os
import signal
import time
from functools import partial

import psutil
import pytest
from hydra import compose, initialize_config_dir

import jaxdmon
from jaxdmon import Study, simulate
from jaxdmon.cli import simulate as cli
from jaxdmon.detection.choices import GROUPS
from jaxdmon.simulation.cells import SCENARIOS, make_cell
from jaxdmon.support.settings import config_folder
from tests.support import SMALL, SMALL_ARGUMENTS, assert_same_traces, stored_files

QUICK = [*SMALL_ARGUMENTS, "replications=3"]


@pytest.fixture
def call(main):
    return partial(main, "simulate")


def summary(folder):
    return list(csv.DictReader((folder / "summary.csv").read_text().splitlines()))


@pytest.mark.slow
def test_figure1_and_its_multirun_form_agree(command, call, tmp_path, optimised):
    finished = command("simulate", "-cn", "figure1", *QUICK, "out=named")
    assert "3/3" in finished.stderr
    grid = ["scenario.lambda_in=range(10,19)", "scenario.lambda_out=range(2,11)"]
    assert call("-m", "scenario=structural", *grid, *QUICK, "out=spelt") == 0
    rows = summary(tmp_path / "named")
    assert rows == summary(tmp_path / "spelt")
    assert [(row["lambda_in"], row["lambda_out"]) for row in rows] == [
        (str(inside), str(across)) for inside in range(10, 19) for across in range(2, 11)
    ]
    assert (tmp_path / "named/figure1.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["named", "spelt"]


@pytest.mark.drawn
def test_tables(call, tmp_path):
    assert call("-cn", "tables", *QUICK, "out=o") == 0
    scenarios = [row["scenario"] for row in summary(tmp_path / "o")]
    assert scenarios == ["split", "merge", "new_community", "attribute_drift", "none"]
    assert "Table 2" in (tmp_path / "o/tables.md").read_text()
    alone = simulate(SMALL, scenario="merge", replications=3, progress=False)
    assert_same_traces(Study(tmp_path / "o").traces(1), alone.traces())


def test_any_key_can_be_swept(call, tmp_path):
    sweeps = ["chart=ewma,shewhart", "chart.width=2,3.5", "graph.sizes=[1,1,1,1],[1,1,2,2]"]
    assert call("-m", *sweeps, "seed=${baseline}", *QUICK, "out=o") == 0
    rows = summary(tmp_path / "o")
    assert len(rows) == 8
    assert [rows[5][key] for key in ("chart", "chart.width", "graph.sizes")] == [
        "shewhart",
        "2",
        "[1,1,2,2]",
    ]
    assert Study(tmp_path / "o").cells[5]["seed"] == 8


@pytest.fixture
def cells_of(call, monkeypatch):
    """Those that a command would run."""

    def cells(*arguments):
        def stop(cells, out, **_):
            found.extend(cell.flat() | {"out": out} for cell in dict.fromkeys(cells))
            raise KeyboardInterrupt

        found = []
        monkeypatch.setattr(jaxdmon, "run_study", stop, raising=False)
        assert call(*arguments) == 130
        return found

    return cells


def test_a_key_applies_to_the_cells_that_have_it(cells_of):
    line = "-m method=paper,blocks chart=cusum chart.slack=1 method.alpha=0.1,0.3 "
    cells = cells_of(*line.split(), "scenario=none,rewiring", "scenario.share=0.01,0.02")
    keys = "method", "chart.slack", "method.alpha", "scenario.share"
    assert {tuple(map(cell.get, keys)) for cell in cells} == {
        (*method, share)
        for method in (("paper", 1, None), ("blocks", None, 0.1), ("blocks", None, 0.3))
        for share in (None, 0.01, 0.02)
    }
    assert len(cells) == 9


@pytest.mark.slow
def test_the_named_studies_have_their_cells(cells_of):
    counts = {name: len(cells_of("-cn", name)) for name in ("corner", "subtle", "false_alarms")}
    assert counts == {"corner": 75, "subtle": 42, "false_alarms": 10}
    assert [cell["method.k"] for cell in cells_of("-cn", "subtle", "method=calibrated")] == [
        None
    ] * 7


def test_hydras_own_forms(cells_of, main, monkeypatch, capsys):
    cells = cells_of(
        "-m", "seed=sort(range(10,15,2),reverse=true)", "hydra.sweep.dir=a/${baseline}"
    )
    assert [(cell["seed"], cell["out"]) for cell in cells] == [
        (seed, "a/50") for seed in (14, 12, 10)
    ]
    assert cells_of("hydra.run.dir=b")[0]["out"] == "b"
    monkeypatch.setenv("COMP_LINE", "jaxdmon simulate seed=1 scenario=sp")
    assert main("-sc", "query=bash") == 0
    assert capsys.readouterr().out.split() == ["scenario=split"]


def test_the_command_line_replaces_a_named_sweep(call, tmp_path):
    overrides = ["scenario.lambda_in=17.7", "scenario.lambda_out=2.05"]
    assert call(*QUICK, "-cn", "figure1", *overrides, "out=o") == 0
    assert [(row["lambda_in"], row["lambda_out"]) for row in summary(tmp_path / "o")] == [
        ("17.7", "2.05")
    ]


@pytest.mark.parametrize(
    "out", ["josé", "run (1)", "runs/lr=1", "2024_01", "a,b", "${seed}", "null"]
)
def test_the_folder_is_taken_literally(call, tmp_path, out):
    assert call(*QUICK, f"out={out}") == 0
    assert {tmp_path / path for path in stored_files(tmp_path) if path.name == "run.json"} == {
        tmp_path / out / "run.json"
    }
    assert len(list(tmp_path.iterdir())) == 1


def test_a_tilde_is_the_home_folder(call, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert call(*QUICK, "out=~/x") == 0
    assert (tmp_path / "home/x/summary.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("replication=3", "did you mean replications"),
        (
            "-m scenario=structural lambda_in=1,2",
            "did you mean graph.lambda_in or scenario.lambda_in",
        ),
        ("scenario=split scenario.lambda_in=3", "scenario.keep_degrees"),
        ("+graph.colour=3", "no setting graph.colour"),
        ("+compute.speed=3", "no setting compute.speed"),
        ("scenario=spilt", "scenario must be one of"),
        ("-m scenario=split,spilt", "scenario must be one of"),
        ("-cn figure2", "false_alarms, figure1"),
        ("-m method=paper,blocks method.colour=1", "no setting method.colour"),
        ("-m scenario=none,split scenario.share=0.1", "no setting scenario.share"),
        ("scenario=split scenario.start=51", "scenario.start must be"),
        ("equal_false_alarm=0.01 limit_runs=50", "limit_runs must be a whole number from 100"),
        ("graph.growth=0.5", "over 10,000,000 nodes"),
        ("seed=1,2", "add -m"),
        ("seed=(", "cannot read"),
        ("seed", "key=value"),
        ("replications=0", "replications must be a whole number from 1"),
        ("replications=many", "replications must be a whole number"),
        ("-m scenario=structural scenario.lambda_in=3,-1", "scenario.lambda_in must be at least 0"),
        ("scenario=structural scenario.lambda_in=nan", "must be a number"),
        ("scenario=structural scenario.lambda_in=1e9", "the limit is 500 million"),
        ("chart=cusum", "has its own chart"),
        ("baseline=5", "give at least 6"),
        ("method=paper graph.attributes=0", "needs attributes"),
        ("method.statistics=[colour]", "must be one of modularity"),
        ("method.exclude=[50]", "from 0 to 49"),
        ("method.dropout=1", "method.dropout must be below 1"),
        ("graph.nodes=3", "empty"),
        ("graph.rates=[[1,2],[3,4]]", "symmetric"),
        ("graph.nodes=10000000 graph.attributes=5000", "one replication needs about"),
        ("-m seed=range(1000) baseline=range(2,1000)", "at most 100,000 cells"),
        ("-m seed=range(5,5)", "no values"),
        ("-m compute.batch_size=1,2", "the same for a whole study"),
        ("cluster=local cluster.jobs=0", "cluster.jobs"),
        ("cluster=local +cluster.colour=red", "colour"),
    ],
)
def test_a_mistake_gets_one_line_and_no_output(call, capsys, tmp_path, arguments, message):
    assert call(*arguments.split(), "out=o") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("group", ["method", "chart", "scenario"])
def test_each_choice_has_the_same_keys_in_hydra_and_in_python(group):
    for choice in SCENARIOS if group == "scenario" else GROUPS[group][1]:
        if choice.name == "change":  # it needs a generator
            continue
        chosen = {group: choice.name} | ({"method": "paper"} if group == "chart" else {})
        with initialize_config_dir(str(config_folder("conf")), version_base="1.3"):
            job = cli.as_job(compose("config", [f"{key}={name}" for key, name in chosen.items()]))
        settings = cli.flatten({key: job[key] for key in job if key not in ("out", "compute")})
        assert make_cell(settings) == make_cell(chosen)
        assert set(settings) == set(make_cell(chosen).flat())


def wait_for(condition, process):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def test_a_killed_sweep_resumes_with_the_same_numbers(command, call, tmp_path, optimised):
    arguments = ["-m", "seed=0,1", *SMALL_ARGUMENTS, "replications=100"]
    with command("simulate", *arguments, "out=killed", wait=False) as process:
        wait_for(lambda: list(tmp_path.glob("killed/traces/*/*_000002.npz")), process)
        process.kill()
    done = len(list(tmp_path.glob("killed/traces/*/*.npz")))
    assert done < 200
    assert call(*arguments, "out=killed") == call(*arguments, "out=whole") == 0
    assert json.loads((tmp_path / "killed/run.json").read_text())["computed"] == 200 - done
    assert summary(tmp_path / "killed") == summary(tmp_path / "whole")


@pytest.mark.slow
def test_a_lost_part_of_a_cluster_is_named_and_alone_run_again(command, call, tmp_path, optimised):
    arguments = [*SMALL_ARGUMENTS, "replications=4"]
    cluster = ["cluster=local", "cluster.jobs=2", "out=parts"]
    with command("simulate", *arguments, *cluster, wait=False) as process:

        def jobs():
            children = psutil.Process(process.pid).children()
            return [job for job in children if job.children()] if len(children) == 2 else None

        victim = wait_for(jobs, process)[0]
        for member in (*victim.children(recursive=True), victim):
            os.kill(member.pid, signal.SIGKILL)
        message = process.stderr.read().splitlines()[-1]
    assert process.returncode == 2
    assert message.count(" of 2 ") == 1
    assert f"job {victim.pid}, 2 left" in message
    command("simulate", *arguments, *cluster)
    record = json.loads((tmp_path / "parts/run.json").read_text())
    assert (record["computed"], record["device"]["jobs"]) == (2, 1)
    assert call(*arguments, "out=local") == 0
    assert stored_files(tmp_path / "parts/traces") == stored_files(tmp_path / "local/traces")
    assert summary(tmp_path / "parts") == summary(tmp_path / "local")


def test_the_papers_other_figures(main, tmp_path):
    assert main("figures", "--out", "o") == 0
    assert {path.name for path in stored_files(tmp_path)} == {
        f"figure{n}.{kind}" for n in (3, 5, 6) for kind in ("png", "pdf")
    }


def test_a_study_of_ones_own(call, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "defaults: [config, override method: paper, _self_]\nout: chosen\n"
        "hydra: {mode: MULTIRUN, sweeper: {params: {chart.alpha: '0.1,0.3'}}}\n"
    )
    assert call("--config-dir", ".", "-cn", "mine", *QUICK) == 0
    assert [row["chart.alpha"] for row in summary(tmp_path / "chosen")] == ["0.1", "0.3"]


OWN = """
from dataclasses import dataclass

from jaxdmon.simulation import Scenario


@dataclass(frozen=True)
class Leak(Scenario):
    extra: float = 0.0

    def change(self, key, before, graph, snapshots):
        return before._replace(rates=before.rates + self.extra)
"""


def test_a_scenario_of_ones_own_is_swept_and_kept_to_one_version(call, capsys, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    line = ["--scenarios", "own.py", "-m", "scenario=Leak", "scenario.extra=0,500", "out=o"]
    line += ["method=paper", "graph.nodes=100", "baseline=20", "monitored=2", "replications=2"]
    assert call(*line) == 0
    same, leaking = (Study(tmp_path / "o").traces(cell).monitored for cell in (0, 1))
    assert (leaking < same / 2).all()
    (tmp_path / "own.py").write_text(OWN.replace("+ self", "- self"))
    assert call(*line) == 2
    assert "other settings (scenario_source" in capsys.readouterr().err


@pytest.mark.parametrize(
    "line", ["--help", "monitor --help", "monitor x --out o", "ties . --out", "simulate seeed=1"]
)
def test_help_and_usage_errors_import_nothing_heavy(command, line):
    imported = command(*line.split(), check=False, PYTHONPROFILEIMPORTTIME="1").stderr
    assert "jaxdmon.cli.main" in imported
    assert not {"jax", "pandas", "numpy"} & set(imported.split())
