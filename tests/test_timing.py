"""Changes in time, networks like real ones, and generators of one's own."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pytest

from jaxdmon import Detector, InputError, Method, make_graph, simulate
from jaxdmon.simulation import Cell, Generator, Rewiring, Scenario, replay
from jaxdmon.simulation.cells import make_cell
from tests.support import SMALL, assert_same_traces

LONG = SMALL | {"method": "blocks", "monitored": 40}
STRUCTURAL = {"scenario": "structural", "scenario.lambda_in": 6, "scenario.lambda_out": 6}


def graphs_of(settings):
    return replay(make_cell(LONG | settings))


def pairs(graph):
    ends = (graph.globals["ids"][end].tolist() for end in (graph.senders, graph.receivers))
    return Counter(zip(*ends, strict=True))


def between(graphs):
    labels = graphs.labels
    return np.array([(labels[g.senders] != labels[g.receivers]).sum() for g in graphs.monitored])


def test_a_change_starts_rises_and_ends():
    timed = graphs_of(
        STRUCTURAL | {"scenario.start": 6, "scenario.ramp": 20, "scenario.duration": 30}
    )
    strengths = np.r_[np.zeros(5), np.arange(1, 21) / 20, np.ones(10), np.zeros(5)]
    means = 37.5 * 6 * (2 + 4 * strengths)
    assert 0.6 < np.mean((between(timed) - means) ** 2 / means) < 1.5
    quiet, whole = graphs_of({}).monitored, graphs_of(STRUCTURAL).monitored
    for at, same in ((4, quiet), (24, whole), (34, whole), (35, quiet)):
        assert pairs(timed.monitored[at]) == pairs(same[at])


def test_newcomers_and_drift_wait_for_the_start():
    graphs = graphs_of({"scenario": "new_community", "scenario.start": 3, "scenario.duration": 2})
    assert [len(graph.nodes) for graph in graphs.monitored[:6]] == [120, 120, 150, 150, 120, 120]
    drifting = graphs_of({"scenario": "attribute_drift", "scenario.start": 11}).monitored
    means = np.array([graph.nodes.mean() for graph in drifting])
    np.testing.assert_allclose(means - means[0], (np.arange(40) - 9).clip(0) / 2, atol=0.8)


@pytest.mark.slow
def test_a_late_change_in_a_grid_is_found_and_dated_as_a_detector_does():
    settings = SMALL | STRUCTURAL | {"baseline": 20, "monitored": 50, "scenario.start": 46}
    settings |= {"replications": 6, "chart.width": 5}
    study = simulate(settings, sweep={"scenario.lambda_in": [6, 17]}, progress=False)
    assert_same_traces(study.traces(), simulate(settings, progress=False).traces())
    row = study.summary[0]
    assert (row["detection_rate"], row["start_error"]) == (1, 0)
    assert 1 <= row["mean_delay"] < 1.5
    graphs = replay(cell := make_cell(settings | {"scenario.lambda_in": 17}), 2)
    detector = Detector(graphs.baseline, cell.method, seed=graphs.seed)
    for graph in graphs.monitored:
        detector.update(graph)
    change, runs = detector.changes[0], study.runs[1]
    assert (change.snapshot - 19, change.began - 19 - 46) == (
        runs.first_alarm[2],
        runs.start_error[2],
    )


def test_edges_persist_through_both_phases_and_take_a_change_as_they_are_renewed():
    graphs = graphs_of(STRUCTURAL | {"graph.persist": 0.9, "scenario.start": 11})
    series = [*map(pairs, graphs.baseline + graphs.monitored[:10])]
    kept = [(old & new).total() / old.total() for old, new in pairwise(series)]
    np.testing.assert_allclose(kept, 0.91, atol=0.03)  # a new edge may meet an old one's pair
    means = 37.5 * 6 * (2 + 4 * ((np.arange(40) - 9) / 10).clip(0, 1))
    assert np.abs((between(graphs) - means) / np.sqrt(means)).max() < 3.5


def test_growth_turnover_and_bursts():
    graphs = graphs_of({"graph.growth": 0.01, "graph.turnover": 0.05, "graph.bursts": 0.2})
    series = graphs.baseline + graphs.monitored
    nodes = np.array([len(graph.nodes) for graph in series])
    np.testing.assert_allclose(nodes, 120 * 1.01 ** np.arange(48), atol=3)
    degrees = 2 * np.array([len(graph.senders) for graph in series]) / nodes
    np.testing.assert_allclose([degrees[:10].mean(), degrees[-10:].mean()], 30, rtol=0.2)
    ids = [{*graph.globals["ids"].tolist()} for graph in series]
    assert [*map(len, ids)] == nodes.tolist()
    assert np.mean([len(old - new) / len(old) for old, new in pairwise(ids)]) == pytest.approx(
        0.05, 0.2
    )
    assert not (ids[0] - ids[1]) & set().union(*ids[2:])
    busiest = [Counter(graph.senders.tolist()).most_common(4) for graph in series[-10:]]
    assert np.mean([sum(n for _, n in top) for top in busiest]) > 0.14 * len(series[-1].senders)
    assert len({top[0][0] for top in busiest}) > 4


def test_a_nearly_empty_graph_has_no_recovery_rate():
    study = simulate(SMALL | {"graph.presence": [0.15, 0.2]}, replications=2, progress=False)
    assert np.isnan(study.summary[0]["recovery_rate"])


def test_a_scenario_that_reads_its_own_start_applies_it_itself():
    @dataclass(frozen=True)
    class Late(Scenario):
        start: int = 0

        def change(self, key, before, graph, snapshots):
            return before._replace(noise=self.start)

    @dataclass(frozen=True)
    class Later(Scenario):
        start: int = 30

    assert [one.timing.start for one in (Late(), Later(), Rewiring(start=7))] == [1, 30, 7]
    assert Cell(scenario=Scenario(start=9)) == Cell()
    with pytest.raises(InputError, match=r"scenario.start must be .* to 50, not 51"):
        Cell(scenario=Rewiring(start=51))


@dataclass(frozen=True)
class Ring(Generator):
    extra: int = 10
    is_seeded: bool = True

    def sample(self, key, strengths):
        rng = np.random.default_rng(key if self.is_seeded else None)
        for strength in strengths:
            senders = rng.integers(30, size=50 + round(strength * self.extra))
            yield make_graph(senders, (senders + 1) % 30)


@dataclass(frozen=True)
class Surplus(Method):
    def init(self, key, baseline):
        return baseline[0].degree.sum()

    def step(self, state, snapshot):
        return state, {"edges": (snapshot.degree.sum() - state) / 9}


def test_a_generator_of_ones_own():
    from jaxdmon.simulation import Compute

    options = {"method": Surplus(), "replications": 2, "progress": False, "baseline": 3}
    options |= {"compute": Compute(batch_size=1), "sweep": {"scenario": ["none", "change"]}}
    timing = {"scenario.start": 20, "scenario.ramp": 10}
    quiet, changed = simulate(timing, graph=Ring(), **options).summary
    assert (quiet["detection_rate"], changed["mean_delay"]) == (0, 5)
    with pytest.raises(InputError, match="two baselines for one key"):
        simulate(graph=Ring(is_seeded=False), **options)
    with pytest.raises(InputError, match="give scenario=change"):
        simulate(graph=Ring(), scenario="split")


def test_each_cell_of_ones_own_generator_has_its_chart():
    from jaxdmon.simulation import Compute

    options = {"method": "lad", "graph": Ring(), "baseline": 6, "monitored": 4, "replications": 1}
    options |= {"compute": Compute(batch_size=1), "progress": False}
    study = simulate(sweep={"chart.width": [1, 4]}, **options)
    assert study.traces(0).scores.max() > 0
    np.testing.assert_allclose(study.traces(0).scores, 4 * study.traces(1).scores, rtol=1e-5)


DRAWN = []


class Counted(Ring):
    def sample(self, key, strengths):
        DRAWN.append(strengths.any())
        return super().sample(key, strengths)


class Careless(Surplus):
    def step(self, state, snapshot):
        result = super().step(state, snapshot)
        snapshot.degree[:] = 0
        return result


def test_methods_in_python_get_their_own_copies_of_graphs_that_are_drawn_once():
    from jaxdmon.simulation import Compute

    options = {"graph": Counted(), "scenario": "change", "baseline": 3, "monitored": 4}
    options |= {"replications": 1, "compute": Compute(batch_size=1), "progress": False}
    alone = simulate(method=Surplus(), **options).traces().scores
    once = len(DRAWN)
    study = simulate(sweep={"method": [Careless(), Surplus()]}, **options)
    assert len(DRAWN) == 2 * once
    np.testing.assert_allclose(alone, 20 / 9)
    for cell in (0, 1):
        np.testing.assert_array_equal(study.traces(cell).scores, alone)
