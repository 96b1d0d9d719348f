"""LAD, SCPD and the chart of block rates, against dense formulas and their published results."""

import jax
import numpy as np
import pytest

from benchmarks.detection import ranking
from jaxdmon import LAD, SCPD, Blocks, Detector, make_graph, rank_changes
from jaxdmon.graphs.host import numbered, padded, read_graph
from tests.test_detector import BASELINE, LABELS, NODES, nmi, snapshots

SNAPSHOT = numbered(read_graph(BASELINE[0]), 0, {})
MATRIX = SNAPSHOT.adjacency().toarray()


def signatures(method):
    return jax.jit(method.signatures)(jax.random.key(0), padded(SNAPSHOT, 256, 4096))


@pytest.mark.core
@pytest.mark.parametrize("values", [6, 199])
def test_lad_has_the_laplacians_eigenvalues(values):
    exact = np.linalg.eigvalsh(np.diag(MATRIX.sum(1)) - MATRIX)[::-1][:values]
    found = signatures(LAD(values))["spectrum"]
    np.testing.assert_allclose(found / found[0], exact / exact[0], atol=3e-3)


@pytest.mark.core
def test_scpd_has_the_density_of_the_eigenvalues():
    scale = MATRIX.sum(1) ** -0.5
    eigenvalues, vectors = np.linalg.eigh(-scale[:, None] * MATRIX * scale)
    found = signatures(SCPD(attributes=True))
    exact = np.histogram(eigenvalues, 50, (-1.001, 1))[0]
    assert np.abs(found["spectrum"].cumsum() - exact.cumsum()).max() < 0.08 * NODES
    # An attribute's density has the mean of the eigenvalues, weighted by its share in each.
    first = SNAPSHOT.attributes[:, 0] - SNAPSHOT.attributes[:, 0].mean()
    expected = (vectors.T @ first) ** 2 @ eigenvalues / (first @ first)
    mean = found["attributes"].reshape(50, -1)[:, 0] @ np.linspace(-0.98, 0.98, 50)
    assert mean == pytest.approx(expected, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("method", [None, LAD(499), SCPD()], ids=["ours", "lad", "scpd"])
def test_the_true_steps_of_a_published_benchmark_rank_on_top(method):
    graphs = ranking.generate(ranking.BENCHMARKS["LAD resampled"], 0)[:70]
    assert {*rank_changes(graphs, method=method).order[:3].tolist()} == {*ranking.TRUE_STEPS[:3]}


@pytest.mark.core
def test_blocks_finds_the_communities_and_a_pair_that_talks_more():
    detector = Detector(BASELINE, Blocks())
    seen = [detector.update(graph) for graph in snapshots(1, 10) + snapshots(2, 2, pair=2.5)]
    assert nmi(seen[0].communities, LABELS) == pytest.approx(1)
    assert [one.alarm for one in seen] == [False] * 10 + [True] * 2


@pytest.mark.parametrize("method", ["lad", "scpd", "blocks"])
def test_tiny_and_empty_graphs_score(method):
    rng = np.random.default_rng(0)
    graphs = [make_graph([0, 1], [1, 2], weights=1 + rng.poisson([9, 9])) for _ in range(8)]
    detector = Detector([make_graph([], []), *graphs], method)
    for graph in (make_graph([], []), make_graph([7], [7]), graphs[0]):
        assert np.isfinite(list(detector.update(graph).scores.values())).all()
