"""The benchmark is fair only if every program does the same work."""

from functools import cache

import jax
import numpy as np
import pytest
from scipy import stats

torch = pytest.importorskip("torch")

from benchmarks.pytorch import method, plain, shared, tuned  # noqa: E402
from benchmarks.pytorch.sampling import symmetric_csr  # noqa: E402
from jaxdmon import (  # noqa: E402
    Paper,
    simulate,
)
from jaxdmon.charts import EWMA  # noqa: E402
from jaxdmon.dmon import dmon_loss  # noqa: E402
from jaxdmon.graphs import stack  # noqa: E402
from jaxdmon.simulation import Network, Structural, sample_graph  # noqa: E402
from tests.support import assert_trees_close, dense  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")
torch.set_num_threads(1)
KEY, NODES, PAPER = jax.random.key(0), 100, Paper(dropout=0)


@pytest.fixture(scope="module")
def graphs():
    """Ten snapshots of a baseline, then ten with a small change."""
    before = Network(nodes=NODES).populate(KEY)
    after = before._replace(
        rates=Network(nodes=NODES, lambda_in=14).unit * Network(lambda_in=14).propensities
    )
    keys = jax.random.split(KEY, 20)
    return [sample_graph(key, before if t < 10 else after, 2048) for t, key in enumerate(keys)]


def to_torch(parameters):
    layer = jax.device_get(parameters["params"]["layer_0"])
    weights = np.concatenate([layer["neighbours"].T, layer["own"].T])
    return [torch.tensor(array[None], requires_grad=True) for array in (weights, layer["bias"])]


def convert(program, graph):
    adjacency, attributes = (torch.tensor(np.asarray(x)) for x in (dense(graph), graph.nodes))
    if program is plain:
        return adjacency, attributes
    ends = np.stack([graph.senders, graph.receivers])[:, np.asarray(graph.edges) > 0]
    return (
        symmetric_csr(torch.tensor(ends), NODES, False),
        adjacency.sum(1)[None, :, None],
        attributes[None],
    )


def for_training(program, graph):
    return convert(plain, graph) if program is plain else tuned.stack_inputs(convert(tuned, graph))


def detached(tensors):
    return [tensor.detach().numpy() for tensor in tensors]


@pytest.mark.parametrize("program", [plain, tuned])
def test_loss_and_gradient_agree(program, graphs):
    def loss(parameters):
        return dmon_loss(graphs[0], PAPER.model.apply(parameters, graphs[0], method="logits"))[0]

    parameters = PAPER.model.init(KEY, graphs[0])
    value, gradient = jax.jit(jax.value_and_grad(loss))(parameters)
    weights = to_torch(parameters)
    other = program.loss(weights, for_training(program, graphs[0]), 0)
    assert other.item() == pytest.approx(float(value), rel=1e-5)
    assert_trees_close(detached(torch.autograd.grad(other, weights)), detached(to_torch(gradient)))


@pytest.mark.parametrize("program", [plain, tuned])
def test_trained_model_and_chart_agree(program, graphs):
    weights = to_torch(PAPER.model.init(KEY, graphs[0]))
    program.train(weights, [for_training(program, graph) for graph in graphs[:10]], 0)
    trained = PAPER.fit(KEY, stack(graphs[:10]))
    assert_trees_close(detached(weights), detached(to_torch(trained)), atol=5e-5)
    ours = np.array([jax.jit(PAPER.measure)(trained, graph) for graph in graphs])
    theirs = np.array([float(program.score(weights, convert(program, graph))) for graph in graphs])
    np.testing.assert_allclose(ours, theirs, atol=2e-5)
    alarms = method.ewma_alarms(theirs[:10], theirs[5:])
    assert 0 < alarms.sum() < len(alarms)
    np.testing.assert_array_equal(EWMA().over_phases(ours[:10], ours[5:])[1].alarm, alarms)


def assert_same_distribution(traces, baseline, monitored, alarms):
    """Rows are replications."""

    def features(baseline, monitored, alarms):
        return (
            baseline.mean(1),
            baseline.std(1),
            monitored.mean(1) / baseline.mean(1),
            alarms.mean(1),
        )

    ours = features(traces.baseline, traces.monitored, traces.alarms)
    for left, right in zip(ours, features(baseline, monitored, alarms), strict=True):
        assert stats.ks_2samp(left, right, method="asymp").pvalue > 1e-3


@cache
def ours(scenario):
    settings = {"graph.nodes": NODES}
    return simulate(
        settings, method="paper", scenario=scenario, replications=100, progress=False
    ).traces()


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["split", "attribute_drift"])
def test_batched_studies_agree_in_distribution(scenario, optimised):
    """A batch takes the code that a GPU does."""
    fitted = tuned.phase_one(0, 30, NODES, scenario, "cpu")
    monitored, alarms = tuned.phase_two(fitted, [method.BASELINE])
    assert_same_distribution(ours(scenario), fitted[1].T, monitored[:, 0].T, alarms[:, 0].T)


@pytest.mark.slow
@pytest.mark.parametrize("monitor", [tuned.monitor_each, shared.monitor_shared])
def test_grids_agree_in_distribution(monitor, optimised):
    runs, cells = [], [(12, 2), (12, 3), (17, 2), (17, 3)]
    for seed in range(12):
        fitted = tuned.phase_one(seed, 1, NODES, "structural", "cpu")
        monitored, alarms = tuned.phase_two(fitted, cells, monitor)
        runs.append((fitted[1][:, 0], monitored[:, 1, 0], alarms[:, 1, 0]))
    assert_same_distribution(ours(Structural(12, 3)), *map(np.array, zip(*runs, strict=True)))


@pytest.mark.slow
def test_the_plain_study_agrees_in_distribution():
    runs = [plain.replicate(seed, NODES, "structural", (12, 3), "cpu") for seed in range(12)]
    assert_same_distribution(ours(Structural(12, 3)), *map(np.array, zip(*runs, strict=True)))
