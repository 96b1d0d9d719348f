import re
from dataclasses import dataclass

import jax
import numpy as np
import pytest
import yaml

from jaxdmon import Detector, InputError, simulate
from jaxdmon.graphs import pad
from jaxdmon.runtime.programs import Runner, Stage, _program
from jaxdmon.simulation import Compute, Scenario, replay
from jaxdmon.simulation.cells import make_cell
from jaxdmon.simulation.engine import drawing, replications, stages
from jaxdmon.simulation.engine.sharing import group_cells
from jaxdmon.simulation.engine.work import share_work
from jaxdmon.simulation.generator import streams
from tests.support import SMALL, assert_same_traces, dense_logits, dense_modularity

GRID = {"scenario.lambda_in": [0, 10.5, 12, 17.7, 18], "scenario.lambda_out": [2, 2.05, 6, 10]}


def run(settings=(), **options):
    return simulate(SMALL | {"replications": 3} | dict(settings), progress=False, **options)


def structural(inside, across):
    return {"scenario": "structural", "scenario.lambda_in": inside, "scenario.lambda_out": across}


@pytest.fixture(scope="module")
def grid():
    return run(scenario="structural", sweep=GRID)


@jax.jit
def plain_score(parameters, graph):
    return dense_modularity(graph, jax.nn.softmax(dense_logits(parameters, graph)))


def check_against_plain_model(traces, settings):
    graphs = replay(cell := make_cell(SMALL | settings), 1)
    model = Detector(graphs.baseline, cell.method, seed=graphs.seed).state.model
    for phase, scores in ((graphs.baseline, traces.baseline), (graphs.monitored, traces.monitored)):
        expected = [plain_score(model, pad(graph, 160, 4096)) for graph in phase]
        np.testing.assert_allclose(scores[1], expected, atol=5e-6)


@pytest.mark.core
def test_a_grid_equals_the_dense_model_on_the_same_graphs(grid):
    check_against_plain_model(grid.traces(6), structural(10.5, 6))


@pytest.mark.parametrize("scenario", ["split", "merge", "new_community", "attribute_drift"])
def test_a_scenario_equals_the_dense_model_on_the_same_graphs(scenario):
    check_against_plain_model(run(scenario=scenario).traces(), {"scenario": scenario})


@pytest.mark.slow
def test_hidden_layers_in_a_grid():
    settings = structural(12, 6) | {"method.hidden": [5]}
    study = run(settings, sweep={"scenario.lambda_out": range(2, 11)})
    check_against_plain_model(study.traces(4), settings)


def test_a_cells_graphs_have_its_own_distribution():
    cell = make_cell(SMALL | structural(12.5, 7) | {"monitored": 400})
    graphs = replay(cell)
    labels = graphs.labels
    within = np.array([(labels[g.senders] == labels[g.receivers]).sum() for g in graphs.monitored])
    between = np.array([len(g.senders) for g in graphs.monitored]) - within
    for counts, mean in ((within, 37.5 * 2 * 12.5), (between, 37.5 * 6 * 7)):
        assert counts.mean() == pytest.approx(mean, abs=4 * (mean / 400) ** 0.5)
        assert counts.var() == pytest.approx(mean, rel=0.25)
        assert abs(np.corrcoef(counts[1:], counts[:-1])[0, 1]) < 0.17
    assert abs(np.corrcoef(within, between)[0, 1]) < 0.17
    attributes = np.stack([graph.nodes for graph in graphs.monitored])
    noise = (attributes - attributes.mean(0)).reshape(-1, 12)
    np.testing.assert_allclose(np.cov(noise.T), np.eye(12), atol=0.03)


def test_a_cell_is_the_same_alone_and_in_any_grid(grid):
    assert_same_traces(run(structural(17.7, 2.05)).traces(), grid.traces(13))
    other = run(structural(17.7, 2), sweep={"scenario.lambda_out": [30, 2.05, 1]})
    assert_same_traces(other.traces(1), grid.traces(13))
    assert_same_traces(run(scenario="none").traces(), grid.traces(16))


@pytest.mark.core
@pytest.mark.parametrize("compute", [Compute("cores", 1), Compute("batches", 2)])
def test_a_cell_is_the_same_at_any_batch_size(grid, compute):
    other = run(scenario="structural", sweep=GRID, compute=compute)
    for cell in (0, 13, 19):
        assert_same_traces(other.traces(cell), grid.traces(cell))


def test_nothing_leaks_between_jobs():
    sweep = {"seed": [0, 1], "scenario": ["split", "none"], "chart": ["ewma", "cusum"]}
    together = run(sweep=sweep)
    assert_same_traces(together.traces(7), run(seed=1, chart="cusum").traces())
    assert [(row["seed"], row["chart"]) for row in together.summary[2:5]] == [
        (0, "ewma"),
        (0, "cusum"),
        (1, "ewma"),
    ]
    baselines = np.concatenate([together.traces(cell).baseline for cell in (0, 4)])
    assert len(np.unique(baselines)) == baselines.size


def test_other_seeds_and_more_replications_compile_nothing():
    first = run()
    compiled = _program.cache_info().misses
    more = run(sweep={"seed": [0, 5]}, replications=7)
    assert _program.cache_info().misses == compiled
    np.testing.assert_array_equal(more.traces().monitored[:3], first.traces().monitored)


@dataclass(frozen=True)
class Louder(Scenario):
    name = "louder"
    factor: float = 2.0

    def change(self, key, before, graph, snapshots):
        return before._replace(noise=float(np.sqrt(self.factor)) * before.noise)


@pytest.mark.parametrize(
    ("settings", "others"),
    [
        ("", "graph.noise=2 graph.centre_variance=1 graph.theta_exponent=3 graph.theta_max=20"),
        (
            "graph.presence=[0.6,1] graph.persist=0.5 graph.bursts=0.1 graph.wander=0.1",
            "graph.presence=[0.8,1] graph.persist=0.2 graph.bursts=0.3 graph.wander_correlation=0",
        ),
        (
            "scenario=centre_shift scenario.start=2",
            "scenario.step=3 scenario.start=3 scenario.ramp=2 scenario.duration=1",
        ),
        ("scenario=migration", "scenario.share=0.3"),
        ("scenario=activity scenario.factor=1", "scenario.factor=1.005"),
        ("scenario=louder", "scenario.factor=9"),
    ],
)
def test_numbers_of_a_graph_or_a_scenario_compile_nothing(monkeypatch, settings, others):
    def monitored(line):
        given = {key: yaml.safe_load(value) for key, value in re.findall(r"(\S+)=(\S+)", line)}
        return run(given, replications=1, plugins=[Louder]).traces().monitored

    first = monitored(settings)
    monkeypatch.setattr("jaxdmon.runtime.programs._compile", None)
    for other in others.split():
        assert np.abs(monitored(f"{settings} {other}") - first).max() > 1e-6


@pytest.mark.parametrize(
    ("method", "key"),
    [("paper", "chart.alpha"), ("lad", "chart.alpha"), ("blocks", "method.alpha")],
)
def test_a_charts_values_share_a_run_and_compile_once(monkeypatch, method, key):
    settings, values = structural(16, 3) | {"method": method, "replications": 1}, [0.2, 0.5, 1]
    run(settings, sweep={key: values[:2] if key == "chart.alpha" else values[:1]})
    compiled, scans, scan = _program.cache_info().misses, [], replications.scan_replication
    alone = [run(settings | {key: value}).traces().scores for value in values]
    assert _program.cache_info().misses == compiled
    assert np.abs(alone[0] - alone[2]).max() > 0.05
    monkeypatch.setattr(replications, "scan_replication", lambda *a: scans.append(a) or scan(*a))
    together = run(settings, sweep={key: values})
    assert len(scans) == 1
    for cell, expected in enumerate(alone):
        np.testing.assert_allclose(together.traces(cell).scores, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.core
def test_a_methods_numbers_run_side_by_side_as_they_do_alone(monkeypatch):
    rates, scans, scan = [0.001, 0.02, 0.1], [], replications.scan_replication
    run()
    compiled = _program.cache_info().misses
    alone = [run({"method.learning_rate": rate}).traces() for rate in rates]
    assert _program.cache_info().misses == compiled
    assert np.abs(alone[0].baseline - alone[2].baseline).max() > 0.01
    monkeypatch.setattr(replications, "scan_replication", lambda *a: scans.append(a) or scan(*a))
    together = run(sweep={"method.learning_rate": rates})
    assert len(scans) == 3  # one for each replication
    for cell, expected in enumerate(alone):
        assert_same_traces(together.traces(cell), expected, atol=2e-5)


@pytest.mark.parametrize(
    ("settings", "sweep", "attributes"),
    [
        (structural(16, 3), {"method": ["paper", "blocks"]}, [False, False]),
        ({"scenario": "split", "scenario.ramp": 3}, {"method.k": [3, 4]}, [True, False]),
    ],
)
def test_methods_share_one_draw_and_score_as_they_do_alone(
    monkeypatch, settings, sweep, attributes
):
    """The paper's model draws its own Phase II attributes, in the directions that it sees."""
    drawn, draw = [], stages.drawn_for

    def recorded(*arguments):
        drawn.append(planned := draw(*arguments))
        return planned

    ((key, values),) = sweep.items()
    alone = [run(settings | {key: value}).traces() for value in values]
    monkeypatch.setattr(stages, "drawn_for", recorded)
    together = run(settings, sweep=sweep)
    assert len(drawn) == 3  # once for each replication
    assert all(one.draws.edges for one in drawn[0])
    assert [one.draws.attributes is not None for one in drawn[0]] == attributes
    for cell, expected in enumerate(alone):
        assert_same_traces(together.traces(cell), expected)
        np.testing.assert_allclose(together.traces(cell).scores, expected.scores, atol=1e-3)


def test_graphs_that_are_too_large_to_keep_are_drawn_for_each_method():
    def parts(nodes, widths):
        cells = [
            make_cell({"method": "paper", "graph.nodes": nodes, "method.k": k}) for k in widths
        ]
        wanted = [(at, group, [0]) for at, group in enumerate(group_cells(cells))]
        return [len(work.parts) for work in share_work(wanted, Compute())]

    assert parts(100, range(2, 12)) == [5, 5]
    assert parts(30_000, [2, 3]) == [1, 1]


@pytest.mark.parametrize("module", [drawing, streams])
def test_an_overrun_capacity_stops_the_study(monkeypatch, module):
    monkeypatch.setattr(module, "capacity_for", lambda _: 64)
    with pytest.raises(InputError, match="edge capacity"):
        run()


def test_phase_two_without_edges_scores_zero():
    np.testing.assert_array_equal(run(structural(0, 0)).traces().monitored, 0)


def test_a_scenario_of_ones_own():
    @dataclass(frozen=True)
    class Shuffled(Scenario):
        def change(self, key, before, graph, snapshots):
            return before._replace(rates=before.rates[::-1])

    study = run({"method.learning_rate": 0.05}, scenario=Shuffled())
    assert (study.summary[0]["scenario"], study.summary[0]["mean_delay"]) == ("Shuffled", 1)


def test_an_option_that_xla_refuses_is_dropped():
    stage = Stage(jax.numpy.negative, (), (("xla_no_such_option", True),))
    assert np.asarray(Runner()(stage, np.float32(2))) == -2


def test_the_papers_setting_gives_the_expected_numbers(optimised):
    study = simulate(method="paper", replications=24, progress=False)
    traces = study.traces()
    assert 0.40 < traces.baseline.mean() < 0.48
    recovered = traces.baseline[traces.nmi > 0.98]
    # The planted partition has modularity 0.5, and the trained assignment is still a little soft.
    assert 0.475 < recovered.mean() < 0.5
    assert recovered.std(1, ddof=1).mean() == pytest.approx(0.004, abs=0.0008)
    assert study.summary[0]["share_over_limit"] < 0.03


def test_memory_is_that_of_the_tightest_enclosing_group(tmp_path, monkeypatch):
    from jaxdmon.runtime import machine as memory

    (tmp_path / "job/step").mkdir(parents=True)
    for name, text in {
        "own": "0::/job/step",
        "job/memory.max": "999",
        "job/step/memory.max": "max",
    }.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    assert memory.usable_bytes() == 999


def test_a_scenario_without_finite_centres_stops_the_study():
    @dataclass(frozen=True)
    class Lost(Scenario):
        def change(self, key, before, graph, snapshots):
            return before._replace(centres=before.centres * np.nan)

    with pytest.raises(InputError, match="not finite"):
        run(scenario=Lost())
