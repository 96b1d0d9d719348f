import numpy as np
import pytest

from jaxdmon import Calibrated, simulate
from jaxdmon.simulation import Split, replay
from jaxdmon.simulation.cells import make_cell
from tests.support import assert_same_traces

SMALL = {
    "graph.nodes": 200,
    "graph.attributes": 12,
    "baseline": 20,
    "monitored": 6,
    "replications": 3,
}
VARIED = SMALL | {
    "graph.presence": [0.5, 1],
    "graph.wander": 0.05,
    "graph.cycle": [1, 0.5],
    "method.period": 2,
}
CELL = {"scenario": "structural", "scenario.lambda_in": 12.5, "scenario.lambda_out": 4}


def run(settings, **options):
    return simulate(settings, progress=False, **options)


@pytest.fixture(scope="module")
def grid():
    return run(VARIED | CELL, sweep={"scenario.lambda_out": range(2, 20)})


def test_it_is_the_default():
    assert make_cell({}).method == Calibrated()


def test_a_cell_is_the_same_in_a_grid_and_alone(grid):
    alone = run(VARIED | CELL).traces()
    assert_same_traces(alone, grid.traces(2))
    np.testing.assert_allclose(alone.scores, grid.traces(2).scores, atol=5e-3)


@pytest.mark.slow
def test_a_grid_runs_where_nearly_all_nodes_are_new_each_time():
    """Ids then give nothing to go by, so the cells remember no nodes and no pairs."""
    settings = SMALL | CELL | {"graph.turnover": 0.9, "method.k": 4, "replications": 1}
    study = run(settings, sweep={"scenario.lambda_out": [8, 12]})
    assert [row["mean_delay"] for row in study.summary] == [1, 1]


@pytest.mark.slow
def test_false_alarms_and_recovery():
    """The study `false_alarms` measures this closely."""
    settings = {"monitored": 25, "method.horizon": 25, "method.k": 4, "replications": 60}
    (row,) = run(SMALL | settings).summary
    assert row["detection_rate"] <= 0.1
    assert row["recovery_rate"] >= 0.97


@pytest.mark.slow
def test_a_split_is_seen_at_once_in_the_papers_setting():
    """The benchmark `large_changes` has all of them."""
    (row,) = run({"replications": 2, "monitored": 2}, scenario=Split(edges_only=True)).summary
    assert (row["detection_rate"], row["mean_delay"], row["recovery_rate"]) == (1, 1, 1)
    assert row["communities_used"] == 4


@pytest.mark.slow
def test_the_number_of_unequal_communities_is_found():
    graph = {
        "graph.nodes": 600,
        "graph.communities": 7,
        "graph.sizes": [1, 1, 2, 2, 3, 4, 6],
        "graph.attributes": 32,
    }
    (row,) = run(SMALL | graph | {"replications": 4}).summary
    assert (row["communities_used"], row["recovery_rate"]) == (7, 1)


@pytest.mark.slow
def test_variation_has_the_stated_size():
    def edges(settings):
        graphs = replay(
            make_cell(
                {
                    "method": "paper",
                    "method.epochs": 0,
                    "graph.attributes": 1,
                    "baseline": 300,
                    "monitored": 1,
                }
                | settings
            )
        )
        first = [
            (graphs.labels[g.senders] + graphs.labels[g.receivers] == 0).sum()
            for g in graphs.baseline
        ]
        return np.array(first), np.array([len(graph.nodes) for graph in graphs.baseline])

    counts, _ = edges({"graph.wander": 0.1, "graph.cycle": [1, 1, 0.5]})
    relative = counts / 2812.5 / np.resize([1, 1, 0.5], 300)
    assert (relative.mean(), relative.std()) == pytest.approx((1, 0.1), abs=0.025)
    assert np.corrcoef(relative[1:], relative[:-1])[0, 1] == pytest.approx(0.5, abs=0.13)
    _, nodes = edges({"graph.presence": [0.5, 1]})
    np.testing.assert_allclose(np.quantile(nodes, [0.1, 0.5, 0.9]), [550, 750, 950], atol=35)


def test_a_study_shows_itself_in_a_notebook(grid):
    table = grid._repr_html_()
    assert table.count("<tr") == 1 + 18
    assert "detection_rate" in table
