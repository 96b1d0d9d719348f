"""Methods side by side: one false-alarm rate, paired differences, curves, figures and tables."""

import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from jaxdmon import InputError, Study, simulate
from jaxdmon.charts import Shewhart
from jaxdmon.simulation.study.labels import Labels
from tests.support import SMALL
from tests.test_metrics import NORMAL, Known, Shift


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    cases = [{"scenario": "none"}, *({"scenario": Shift(size, start=11)} for size in (1, 2))]
    sweep = {"method": [Known(), Known(Shewhart(1))]}
    options = {"replications": 150, "equal_false_alarm": 0.2, "monitored": 20, "progress": False}
    return simulate(NORMAL, cases=cases, sweep=sweep, out=tmp_path_factory.mktemp("o"), **options)


def test_limits_come_from_other_runs_and_give_the_rate(study):
    for row in study.summary[:2]:
        assert row["false_alarm_rate"] == pytest.approx(0.2, abs=0.08)
    exact = stats.norm.isf((1 - 0.8 ** (1 / 20)) / 2)
    assert study.summary[1]["limit_low"] < exact < study.summary[1]["limit_high"]
    assert study.traces(1).alarms.any(1).mean() == study.summary[1]["false_alarm_rate"]
    assert not {*study._peaks(0).max(1)} & {*study._peaks(study.control(0)).max(1)}


def test_paired_differences_are_those_of_the_frame(study):
    frame = study.frame()
    assert len(frame) == 6 * 150
    delays = frame.pivot(index="replication", columns="cell", values="delay_with_misses")[[2, 3]]
    interval = stats.ttest_rel(*delays.dropna().T.to_numpy()).confidence_interval()
    row = study.differences[1]
    assert (row["delay_with_misses_low"], row["delay_with_misses_high"]) == pytest.approx(interval)
    assert interval.high < 0  # an EWMA is the quicker on a small shift


def test_a_curve_passes_through_the_summary(study):
    points = study.curve(2)
    chances, delays = (
        [one[name] for one in points] for name in ("false_alarm_rate", "delay_with_misses")
    )
    assert delays[0] > delays[-1] + 2
    assert np.interp(0.2, chances, delays) == pytest.approx(
        study.summary[2]["delay_with_misses"], 0.05
    )


@pytest.mark.drawn
def test_a_folder_is_redrawn_from_its_traces(study, main, tmp_path):
    folder = shutil.copytree(study.path, tmp_path / "copy")
    made = {path.name: path.read_bytes() for path in folder.glob("*.*") if path.name[0] != "."}
    assert made.keys() >= {
        "comparison.pdf",
        "curves.png",
        "against_scenario.size.pdf",
        "tables.tex",
    }
    for name in made.keys() - {"run.json"}:
        (folder / name).unlink()
    assert main("redraw", "copy") == 0
    assert {name: (folder / name).read_bytes() for name in made} == made
    assert b"/Type3" not in made["curves.pdf"]


def test_plots_go_onto_the_users_axes(study):
    axes = study.plot_lines("scenario.size", "mean_delay", Figure().subplots(), {"chart": "ewma"})
    expected = [[size, study.summary[row]["mean_delay"]] for size, row in ((1, 2), (2, 4))]
    assert axes.lines[0].get_xydata().tolist() == expected
    with pytest.raises(InputError, match="a heatmap needs"):
        study.plot_heatmap(ax=axes)


def test_a_name_stays_text_in_latex(study):
    other = Study(study.path)
    other.cells[0]["method"] = r"\input{x}_50%"
    assert r"\textbackslash{}input\{x\}\_50\%" in other.latex()


def test_cells_that_differ_only_in_their_number_of_runs_both_get_a_place():
    cells = [{"scenario": "split", "method": "paper", "replications": n} for n in (10, 20)]
    (methods,) = Labels(cells).grid().values()
    assert methods == {"paper replications=10": 0, "paper replications=20": 1}


@pytest.mark.parametrize("start", [1, 6])
def test_lines_and_curves_without_a_single_value_are_drawn(start):
    """Under these limits nothing alarms, or everything does before the start."""
    widths = [1e3, 1e5] if start == 1 else [1e-5, 1e-3]
    settings = SMALL | {"scenario.start": start, "replications": 2}
    sweep = {"chart.width": widths, "scenario": ["none", "rewiring"]}
    empty = simulate(settings, sweep=sweep, progress=False)
    left, right = (figure := Figure()).subplots(1, 2)
    empty.plot_lines("chart.width", "mean_delay", ax=left)
    empty.plot_curves(ax=right)
    figure.draw_without_rendering()
    assert np.isnan(left.lines[-1].get_ydata()).all()
    assert left.get_xlim()[0] < widths[0] < widths[1] < left.get_xlim()[1]
