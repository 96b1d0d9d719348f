import csv
import json
import shutil
from pathlib import Path

import filelock
import pytest

from jaxdmon import InputError, Paper, Study, run_study, simulate
from jaxdmon.simulation import Scenario
from jaxdmon.simulation.cells import make_cell
from jaxdmon.simulation.study import growth
from jaxdmon.support.files import as_text
from tests.support import SMALL, assert_same_traces, stored_files


def run(out, **settings):
    return simulate(SMALL | {"replications": 4} | settings, out=out, progress=False)


@pytest.fixture
def finished(tmp_path):
    return run(tmp_path)


def test_what_a_study_stores(finished, tmp_path):
    (row,) = csv.DictReader((tmp_path / "summary.csv").read_text().splitlines())
    assert list(row.items())[:4] == [
        ("scenario", "none"),
        ("lambda_in", "18"),
        ("lambda_out", "2"),
        ("replications", "4"),
    ]
    assert float(row["share_over_limit"]) == pytest.approx(finished.traces().alarms.mean())
    record = json.loads((tmp_path / "run.json").read_text())
    assert record["complete"]
    assert record["seconds"] > 0
    assert (record["settings"]["graph.nodes"], record["device"]["platform"]) == (120, "cpu")
    assert {"jaxdmon", "jax"} <= set(record["versions"])
    assert_same_traces(Study(tmp_path).traces(), finished.traces())


def test_only_missing_and_cut_off_replications_are_computed_again(finished, tmp_path):
    before, files = stored_files(tmp_path), sorted(tmp_path.glob("traces/*/*.npz"))
    files[1].unlink()
    files[3].write_bytes(files[3].read_bytes()[:100])
    run(tmp_path)
    assert json.loads((tmp_path / "run.json").read_text())["computed"] == 2
    after = stored_files(tmp_path)
    assert {name.name for name in before if before[name] != after[name]} == {"run.json"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed=0 there, 1 now"),
        ({"chart.alpha": 0.3}, "chart.alpha=0.2 there"),
        ({"replications": 3}, "replications=4 there"),
    ],
)
def test_other_settings_are_refused_and_change_nothing(finished, tmp_path, change, message):
    before = stored_files(tmp_path)
    with pytest.raises(InputError, match=message):
        run(tmp_path, **change)
    assert stored_files(tmp_path) == before


@pytest.mark.parametrize("name", ["summary.csv", "run.json", "figure1.png"])
def test_a_strangers_files_are_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="choose another folder"):
        run(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_two_runs_cannot_share_a_folder(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="another run"):
        run(tmp_path)


def test_a_folder_of_format_1_opens():
    folder = Path(__file__).with_name("format_1")
    written = list(csv.DictReader((folder / "summary.csv").read_text().splitlines()))
    study = Study(folder)
    for stored, row in zip(written, study.summary, strict=True):
        for name, text in stored.items():
            assert text == as_text(row[name]) or float(text) == pytest.approx(row[name], 1e-12)
    assert [study.traces(cell).scores.shape for cell in (0, 1)] == [(2, 3, 1), (2, 3, 5)]


def test_a_folder_of_format_1_is_redrawn_and_takes_no_graphs_of_another_sampler(tmp_path):
    shutil.copytree(Path(__file__).with_name("format_1"), tmp_path, dirs_exist_ok=True)
    cells, before = [*map(make_cell, Study(tmp_path).cells)], stored_files(tmp_path / "traces")
    (own := tmp_path / "comparison.pdf").write_text("mine")
    with pytest.raises(InputError, match=r"already has comparison\.pdf"):
        Study(tmp_path).redraw()
    own.unlink()
    assert run_study(cells, tmp_path, progress=False).statistics(1)[2] == "mixing"
    assert own.exists()
    assert stored_files(tmp_path / "traces") == before
    (tmp_path / "traces/group_0/replication_000001.npz").unlink()
    with pytest.raises(InputError, match="another revision of the sampler"):
        run_study(cells, tmp_path, progress=False)


def test_a_grown_folder_has_the_files_of_one_run_even_if_its_growth_was_stopped(
    tmp_path, monkeypatch
):
    def study(name, replications, *scenarios):
        cells = [
            make_cell(SMALL | {"scenario": one, "replications": replications}) for one in scenarios
        ]
        return run_study(cells, tmp_path / name, progress=False, figures=False)

    study("grown", 2, "split")
    computed, replicate = [], growth.replicate

    def stopped(works):
        computed.extend((at, len(one.groups[0].rows)) for one in works for at in one.numbers)
        yield next(replicate(works))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(growth, "replicate", stopped)
        study("grown", 4, "none", "split")
    assert computed == [(0, 1), (1, 1), (2, 2), (3, 2)]
    assert study("grown", 2, "split").summary[0]["replications"] == 2  # it can be given up
    grown, whole = (study(name, 4, "merge", "none", "split") for name in ("grown", "whole"))
    files = [stored_files(one.path) for one in (grown, whole)]
    assert files[0].keys() == files[1].keys()
    assert {name.name for name in files[0] if files[0][name] != files[1][name]} == {"run.json"}


def test_a_revised_method_adds_nothing(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(Paper, "revision", 99)
    with pytest.raises(InputError, match="another revision of method=paper"):
        run(tmp_path, replications=5)
    assert Study(tmp_path).summary[0]["replications"] == 4


def test_an_edited_object_or_its_helper_is_other_code():
    def keys(factor, helper):
        names = {"Scenario": Scenario, "__name__": "notebook"}
        change = f"def change(self, key, before, graph, snapshots): return scaled(before, {factor})"
        exec(f"def scaled(before, factor): return {helper}\nclass Own(Scenario):\n {change}", names)
        return make_cell({"scenario": names["Own"]()}).flat()["scenario_source"]

    assert keys(2, "before") == keys(2, "before")
    assert len({keys(2, "before"), keys(3, "before"), keys(2, "factor")}) == 3
