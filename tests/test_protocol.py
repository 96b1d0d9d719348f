"""One method gives the same scores in a study, a `Detector` and a `Monitor`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import jaxdmon
from jaxdmon import Calibrated, Detector, InputError, Monitor, Paper, Study, make_graph
from jaxdmon.runtime.programs import Stage
from jaxdmon.simulation import Compute, replay
from jaxdmon.simulation.cells import make_cell
from jaxdmon.support.plugins import load
from tests import own

OWN = Path(own.__file__)
SMALL = {"graph.nodes": 120, "graph.attributes": 12, "baseline": 16, "monitored": 12}
SMALL |= {"scenario": "structural", "scenario.lambda_in": 15, "scenario.lambda_out": 4}
BARE = {"graph.attributes": 0, "graph.presence": [0.6, 0.9]}
EXTENDED = Calibrated(statistics=(*Calibrated().statistics, own.busiest))


def run(settings, **options):
    return jaxdmon.simulate(SMALL | {"replications": 2} | settings, progress=False, **options)


def assert_all_agree(settings, study, row=0, replication=1):
    cell = make_cell(SMALL | settings)
    graphs, traces = replay(cell, replication), study.traces(row)
    for kind in (Detector, Monitor):
        watcher = kind(graphs.baseline, cell.method, seed=graphs.seed)
        seen = [watcher.update(graph) for graph in graphs.monitored]
        assert list(seen[0].scores) == study.statistics(row)
        scores = np.array([list(one.scores.values()) for one in seen])
        np.testing.assert_allclose(scores, traces.scores[replication], atol=5e-3, rtol=1e-3)
        modularity = [one.modularity for one in seen]
        np.testing.assert_allclose(modularity, traces.monitored[replication], atol=1e-5)
        assert [one.alarm for one in seen] == traces.alarms[replication].tolist()
        assert np.ptp(scores, axis=0).max() > 0.05
    return watcher


@pytest.mark.parametrize(
    "settings",
    [
        *({"method": name} for name in ("paper", "lad", "blocks")),
        *({"method": name} | BARE for name in ("lad", "scpd", "blocks")),
        {"method": "scpd", "method.attributes": True},
        {"method": "paper", "graph.presence": [0.6, 0.9]},
        {"method": own.Hubs()} | BARE,
        {"method": own.Volume()} | BARE,
        {"method": own.Linked(), "chart": "cusum"},
        {"method": Paper(encoder=own.Sage()), "chart": "shewhart"},
    ],
    ids=str,
)
def test_a_study_a_detector_and_a_monitor_agree(settings):
    assert_all_agree(settings, run(settings))


@pytest.mark.slow
def test_they_agree_with_a_statistic_of_ones_own_in_a_grid():
    settings = {"method": EXTENDED, "graph.presence": [0.6, 0.9]}
    assert_all_agree(settings, run(settings, sweep={"scenario.lambda_out": [4, 6]}))


def test_a_method_without_lanes_sees_only_its_own_cells_edges():
    sweep = {"scenario.lambda_in": [15, 18], "scenario.lambda_out": [4, 6]}
    study = run({"method": "scpd"} | BARE, sweep=sweep)
    assert_all_agree({"method": "scpd"} | BARE, study)


@pytest.mark.core
def test_they_agree_where_changes_end():
    """Activity follows a cycle that the method is not told of."""
    settings = {"graph.cycle": [1] * 18 + [1.5] * 2 + [1] * 8, "scenario.lambda_in": 18}
    settings |= {"scenario.lambda_out": 2}
    changes = assert_all_agree(settings, run(settings)).changes
    assert (changes.began[0], changes.ended[0]) == (18, 20)


@pytest.mark.slow
def test_they_agree_on_how_much_of_a_sparse_baseline_trains():
    settings = {"graph.mean_degree": 1.2, "graph.attributes": 0}
    study = run(settings | {"replications": 1}, compute=Compute("batches"))
    assert len(assert_all_agree(settings, study, replication=0).detector.progress.training) >= 5


def test_a_batch_whose_replications_decide_differently_is_parted():
    def scaled(factor, state):
        return state._replace(total=factor * state.total)

    @dataclass(frozen=True)
    class Deciding(own.Volume):
        staged = True

        def init(self, key, baseline):
            state = baseline.run(Stage(own.Volume.init, (self,)), key, baseline)
            decided.append(baseline.run.decide(lambda total: int(total) % 2, state.total))
            return baseline.run(Stage(scaled, (1 + decided[-1],)), state)

    decided, settings = [], {"method": Deciding(), "replications": 6}
    together = run(settings, compute=Compute("batches")).traces().scores
    assert sorted(decided) == [0, 1]
    np.testing.assert_allclose(together, run(settings).traces().scores, atol=1e-5)


def test_a_subclass_gets_whole_snapshots():
    @dataclass(frozen=True)
    class Wide(Paper):
        def measure(self, parameters, graph):
            assert graph.attributes.shape == (120, 12)
            return (graph.attributes**2).mean()

    traces = run({"method": Wide()}, sweep={"scenario.lambda_out": [2, 4]}).traces()
    np.testing.assert_allclose(traces.monitored.mean(1), traces.baseline.mean(1), rtol=0.02)


def test_a_charts_own_alarms_count_and_charts_share_a_run(tmp_path):
    settings = {"method": "paper", "method.learning_rate": 0.05}
    study = run(settings, sweep={"chart": ["ewma", own.Rises()]}, out=tmp_path)
    assert study.traces(0).alarms[:, -1].all()  # modularity fell
    assert not study.traces(1).alarms.any()
    assert len(list(tmp_path.glob("traces/*"))) == 1


def test_a_plain_method_is_the_same_in_any_grid_and_in_processes():
    grid = run({"method": own.Hubs()}, sweep={"scenario.lambda_out": [2, 4]})
    alone = run({"method": own.Hubs()}, compute=Compute(batch_size=1))
    np.testing.assert_array_equal(grid.traces(1).scores, alone.traces().scores)
    np.testing.assert_allclose(alone.traces().scores[0, :, 1], np.arange(1, 13) / 1000)
    assert np.isnan(
        [alone.summary[0][name] for name in ("baseline_modularity", "recovery_rate")]
    ).all()


@pytest.mark.wheel
def test_a_files_choices_have_keys_and_run_on_a_cluster(command, main, tmp_path):
    line = ["simulate", "--plugins", OWN, "-m", "graph.nodes=120", "graph.attributes=12"]
    line += ["baseline=16", "monitored=12", "replications=2"]
    assert main(*line, "method=hubs", "method.ranks=[1,2],[3]", "out=a") == 0
    line += ["cluster=local", "cluster.jobs=1"]
    assert [row["method.ranks"] for row in Study(tmp_path / "a").summary] == [[1, 2], [3]]
    command(*line, "method=paper", "encoder=Sage", "encoder.width=4", "chart=rises", "out=b")
    settings = {"method": Paper(encoder=own.Sage(4), chart=own.Rises())}
    settings |= {"scenario.lambda_in": 18, "scenario.lambda_out": 2}
    expected = run(settings).traces().scores
    np.testing.assert_allclose(Study(tmp_path / "b").traces().scores, expected, atol=1e-3)


def test_keys_reach_what_a_file_defines():
    plugins = load(OWN)
    cell = make_cell({"method.statistics": ["busiest", "sizes"]}, plugins)
    assert cell.flat()["method.statistics"] == ("sizes", "busiest")
    assert "statistics_source" in cell.flat()
    assert make_cell({"method": "linked", "chart.alpha": 0.5}, plugins).method.chart.alpha == 0.5


def test_an_edited_method_is_refused_its_old_folder(tmp_path):
    @dataclass(frozen=True)
    class Hubs(own.Hubs):
        name = "hubs"

        def measure(self, snapshot):
            return snapshot.degree[:2]

    run({"method": own.Hubs()}, out=tmp_path, compute=Compute(batch_size=1))
    with pytest.raises(InputError, match=r"other settings \(method_source"):
        run({"method": Hubs()}, out=tmp_path)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ({"x": 0.5}, "must return its state"),
        ((None, {"x": np.nan}), "scores no baseline snapshot"),
        ((None, jaxdmon.Scores({"x": 0.5}, communities=[0.5, 1])), "a whole number"),
    ],
)
def test_a_method_that_breaks_the_protocol_is_told(result, message):
    class Broken(jaxdmon.Method):
        def init(self, key, baseline):
            return None

        def step(self, state, snapshot):
            return result

    with pytest.raises(InputError, match=message):
        Detector([make_graph([0], [1])] * 3, Broken())
