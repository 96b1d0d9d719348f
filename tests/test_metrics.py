from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from jaxdmon import Method, simulate
from jaxdmon.charts import CUSUM, EWMA, Chart, Shewhart
from jaxdmon.simulation import Scenario
from jaxdmon.simulation.engine.replications import Replication, normalised_mutual_information
from jaxdmon.simulation.study import metrics
from jaxdmon.simulation.study.metrics import Runs, Terms


def tally(alarms, start=1, last=None):
    terms = Terms._make(np.array([one]) for one in (1, start, last or alarms.shape[1], False))
    scores = 2.0 * alarms[:, None, :, None]
    each = (Replication(0, np.ones(2), 0, run, 0, 1.0, 4, (), run[..., 0]) for run in scores)
    runs = Runs._make(np.array([metrics.outcome(run, terms) for run in each]).T[0])
    return metrics.measures(runs, Terms._make(one[0] for one in terms), alarms.shape[1])


def test_the_three_metrics():
    alarms = np.random.default_rng(0).random((40, 20)) < 0.05
    delays = [list(run).index(True) + 1 for run in alarms if run.any()]
    row = tally(alarms)
    wilson = stats.binomtest(len(delays), 40).proportion_ci(method="wilson")
    found = row["detection_rate"], row["detection_rate_low"], row["detection_rate_high"]
    assert found == pytest.approx((len(delays) / 40, *wilson))
    for name, values in (("mean_delay", delays), ("share_over_limit", alarms.mean(1))):
        interval = stats.ttest_1samp(values, 0).confidence_interval()
        found = row[name], row[f"{name}_low"], row[f"{name}_high"]
        assert found == pytest.approx((np.mean(values), *interval))


def test_delay_counts_from_the_start_and_earlier_alarms_are_false():
    alarms = np.arange(1, 51) == np.array([3, 46, 48, 50, 0])[:, None]
    row = tally(alarms, start=46, last=48)
    assert (row["false_alarm_rate"], row["detection_rate"], row["mean_delay"]) == (0.2, 0.5, 2)
    assert row["delay_with_misses"] == np.mean([1, 3, 4, 4])


def test_without_an_alarm_there_is_no_delay_and_only_a_least_run_length():
    row = tally(np.zeros((3, 5), bool))
    assert (row["detection_rate"], row["share_over_limit"], row["delay_with_misses"]) == (0, 0, 6)
    assert np.isnan([row["mean_delay"], row["run_length"]]).all()
    assert 1 < row["run_length_low"] < 5


def test_two_equal_delays_support_no_narrow_interval():
    row = tally(np.tile(np.arange(1, 51) == 38, (2, 1)))
    assert row["mean_delay_low"] < 10 < row["mean_delay"] < 45 < row["mean_delay_high"]


def test_intervals_of_censored_run_lengths_and_of_limits_cover_the_truth():
    rng = np.random.default_rng(0)
    lengths = [metrics.run_length(3.0 + rng.geometric(1 / 300, 400), 50) for _ in range(400)]
    assert np.mean([low < 303 < high for _, low, high in lengths]) == pytest.approx(0.95, abs=0.03)
    limits = np.array([metrics.limit_for(rng.random(199), 0.05) for _ in range(400)])
    assert 1 - limits[:, 0].mean() == pytest.approx(0.05, abs=0.003)
    assert 0.94 < np.mean((limits[:, 1] < 0.95) & (limits[:, 2] > 0.95)) < 0.995


@dataclass(frozen=True)
class Known(Method):
    """A chart of one normal attribute, whose mean and deviation it is told."""

    traced = True
    chart: Chart = EWMA()

    def init(self, key, baseline):
        return self.chart.init(0, 1)

    def step(self, state, snapshot):
        state, point = self.chart.step(state, snapshot.attributes[0, 0])
        return state, {"normal": abs(point.score)}


@dataclass(frozen=True)
class Shift(Scenario):
    size: float = 0.0

    def change(self, key, before, graph, snapshots):
        return before._replace(centres=before.centres + self.size)


NORMAL = {"graph.nodes": 2, "graph.communities": 1, "graph.mean_degree": 1, "graph.attributes": 1}
NORMAL |= {"graph.centre_variance": 0, "baseline": 2}
PUBLISHED = {
    EWMA(0.2, 2.962, True): {0: 499.74, 1: 10.54},
    CUSUM(0.5, 4): {0: 167.68, 1: 8.383},
    Shewhart(3): {0: 370.4, 1: 43.9},
}


@pytest.mark.parametrize("chart", PUBLISHED, ids=lambda chart: chart.name)
def test_run_lengths_are_the_published_ones(chart):
    sweep = {"scenario.size": [*PUBLISHED[chart]]}
    options = {"method": Known(chart), "scenario": Shift(), "replications": 250, "monitored": 120}
    study = simulate(NORMAL, sweep=sweep, progress=False, **options)
    for row, published in zip(study.summary, PUBLISHED[chart].values(), strict=True):
        # Six intervals of 95% would not all hold, so these are a third wider.
        width = np.log(row["run_length_high"] / row["run_length"])
        assert abs(np.log(published / row["run_length"])) < 1.35 * width < 0.6


@pytest.mark.parametrize(
    ("confusion", "expected"),
    [([[0, 5], [5, 0]], 1), ([[2, 2], [3, 3]], 0), ([[5, 0], [5, 0], [0, 5], [0, 5]], 2 / 3)],
)
def test_normalised_mutual_information(confusion, expected):
    labels = np.indices(np.shape(confusion)).reshape(2, -1).repeat(np.ravel(confusion), 1)
    assert normalised_mutual_information(*labels) == pytest.approx(expected)
