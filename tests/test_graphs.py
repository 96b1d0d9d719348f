import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, strategies as st

from jaxdmon import InputError
from jaxdmon.graphs import (
    Edges,
    as_snapshot,
    batch,
    block_weights,
    make_graph,
    modularity,
    pad,
    sparse,
)
from jaxdmon.graphs.modularity import contrasts
from tests.support import assert_trees_close, dense, dense_modularity, random_graph

pytestmark = pytest.mark.core
fast_modularity = jax.jit(modularity)
_first_twelve = jax.jit(lambda chosen: sparse.first_places(chosen, 12))


@given(st.integers(0, 10_000), st.floats(0.2, 3))
def test_modularity_equals_networkx(seed, resolution):
    graph, labels = random_graph(seed), np.random.default_rng(seed).integers(3, size=20)
    other = nx.MultiGraph()
    other.add_nodes_from(range(20))
    other.add_weighted_edges_from(zip(graph.senders, graph.receivers, graph.edges, strict=True))
    parts = [np.flatnonzero(labels == label) for label in range(3)]
    expected = nx.community.modularity(other, parts, resolution=resolution)
    assert fast_modularity(graph, np.eye(3)[labels], resolution)[0] == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize(("loops", "expected"), [([], 5 / 14), ([(0, 0)], 0.3671875)])
def test_a_loop_adds_two_to_the_degree(loops, expected):
    pairs = [(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5), (2, 3), *loops]
    graph = make_graph(*np.transpose(pairs), np.zeros((6, 1)))
    assert modularity(graph, np.eye(2)[[0, 0, 0, 1, 1, 1]])[0] == pytest.approx(expected)


def test_a_graph_without_edges_has_modularity_zero():
    assert modularity(make_graph([], [], np.ones((3, 1))), np.eye(3))[0] == 0


@pytest.mark.parametrize("width", [1, 4, 32, 50])
def test_products_and_their_gradients_equal_dense_ones(width):
    graph = random_graph(width, edges=700)
    values = np.random.default_rng(0).normal(size=(20, width)).astype(np.float32) / 8

    def fast(weights, values):
        edges = as_snapshot(graph._replace(edges=weights)).edges
        return jnp.sin(sparse.product(edges, values)).sum() + sparse.quadratic(edges, values).sum()

    def plain(weights, values):
        product = dense(graph._replace(edges=weights)) @ values
        return jnp.sin(product).sum() + (values * product).sum()

    results = [jax.jit(jax.value_and_grad(f, (0, 1)))(graph.edges, values) for f in (fast, plain)]
    assert_trees_close(*results, atol=1e-4)


@jax.jit
def _over_windows(edges, values):
    before = sparse.prefix_degrees(edges, 20, jnp.append(edges.start, edges.stop))
    return sparse.product(edges, values), sparse.quadratic(edges, values), before[8:] - before[:8]


@given(st.lists(st.integers(0, 700), min_size=16, max_size=16), st.sampled_from([2, 5]))
def test_each_window_is_a_graph_of_its_own(cuts, width):
    graph, (start, stop) = random_graph(1, edges=700), np.sort(np.reshape(cuts, (2, 8)), axis=0)
    values = np.random.default_rng(1).random((20, width, 8), np.float32)
    results = _over_windows(Edges(graph.senders, graph.receivers, graph.edges, start, stop), values)
    for index in range(8):
        inside = (start[index] <= np.arange(700)) & (np.arange(700) < stop[index])
        adjacency = np.asarray(dense(graph._replace(edges=graph.edges * inside)))
        product = adjacency @ values[..., index]
        expected = product, (product * values[..., index]).sum(0), adjacency.sum(1)
        found = results[0][..., index], results[1][..., index], results[2][index]
        assert_trees_close(found, expected, atol=1e-4)


def test_vmap_equals_the_loop():
    graphs = [random_graph(seed, attributes=40) for seed in range(3)]
    smooth = jax.jit(lambda graph: as_snapshot(graph).with_smoothed().smoothed)
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *graphs)
    assert_trees_close(jax.vmap(smooth)(stacked), np.stack([smooth(graph) for graph in graphs]))


def test_batched_and_padded_graphs_keep_their_modularity():
    graphs = [random_graph(0, 4, 5), random_graph(1, 10, 25)]
    shares = np.random.default_rng(0).dirichlet(np.ones(3), 16)
    expected = [
        dense_modularity(graphs[0], shares[:4]),
        dense_modularity(graphs[1], shares[4:14]),
        0,
    ]
    assert_trees_close(list(modularity(pad(batch(graphs), 16, 32), shares)), expected)


@pytest.mark.parametrize("width", [4, 32])
def test_a_long_sum_keeps_its_small_terms(width):
    count = 2_000_000
    edges = Edges(
        np.zeros(count, np.int32), np.ones(count, np.int32), None, np.int32(0), np.int32(count)
    )
    total = jax.jit(sparse.quadratic)(edges, jnp.full((2, width), 0.1))
    np.testing.assert_allclose(total, 2 * count * 0.01, rtol=2e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0], [3], np.ones((3, 1))), "from 0 to 2"),
        (([0], [0.5], np.ones((3, 1))), "from 0 to 2"),
        (([0], [1], np.ones(3)), "a row per node"),
        (([0], [1], np.ones((3, 1)), [-1]), "at least 0"),
        (([0, 1], [1], np.ones((3, 1))), "one length"),
        (([0], [1], np.full((3, 1), np.nan)), "finite"),
    ],
)
def test_a_bad_graph_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        make_graph(*arguments)


def test_a_block_of_millions_of_edges_is_summed_precisely():
    ends = np.random.default_rng(0).integers(1000, size=(2, 2_500_000))
    graph = as_snapshot(make_graph(*ends, np.zeros((1000, 0)), np.full(2_500_000, 0.7)))
    found = jax.jit(block_weights, static_argnums=2)(graph, np.zeros(1000, int), 2)
    assert found[0, 0] == pytest.approx(2 * 0.7 * 2_500_000, rel=1e-5)


@jax.jit
def _in_bundles(edges, values):
    """The product, and the gradient of its sines: in a CPU's loop, and as on an accelerator."""

    def both(edges, values):
        edges = sparse.bundled(edges, len(values))
        assert edges.bundles is not None
        sines = jax.grad(lambda values: jnp.sin(sparse.product(edges, values)).sum())
        return sparse.product(edges, values), sines(values)

    one = jax.tree.map(lambda leaf: leaf[None], (edges, values))
    return both(edges, values), jax.tree.map(lambda leaf: leaf[0], jax.vmap(both)(*one))


@pytest.mark.parametrize(
    ("weighted", "width", "variants"), [(0, 4, ()), (1, 1, ()), (1, 11, ()), (0, 3, (5,))]
)
@given(st.integers(0, 1000), st.sampled_from([1, 3, 20]))
def test_bundles_give_the_dense_product(weighted, width, variants, seed, reached):
    rng = np.random.default_rng(seed)
    senders, receivers = rng.integers(reached, size=300), rng.integers(20, size=300)
    weights = rng.uniform(0.1, 2, 300) if weighted else np.ones(300)
    start, stop = np.sort(rng.integers(301, size=(2, *variants)), axis=0)
    values = rng.normal(size=(20, width, *variants)) / 50
    edges = Edges(senders, receivers, weights if weighted else None, start, stop)
    results = _in_bundles(edges, values)
    for at in np.ndindex(variants):
        half, used = np.zeros((20, 20)), slice(start[at], stop[at])
        np.add.at(half, (senders[used], receivers[used]), weights[used])
        product = (half + half.T) @ values[..., *at]
        for found in results:
            expected = product, (half + half.T) @ np.cos(product)
            assert_trees_close(tuple(one[..., *at] for one in found), expected, atol=2e-3)


@given(st.lists(st.booleans(), min_size=40, max_size=40))
def test_first_places_are_numpys(chosen):
    expected = np.append(np.flatnonzero(chosen), [40] * 12)[:12]
    np.testing.assert_array_equal(_first_twelve(np.array(chosen)), expected)
    np.testing.assert_array_equal(jax.vmap(_first_twelve)(np.array([chosen]))[0], expected)


@pytest.mark.parametrize("k", [2, 3, 7])
def test_contrasts_keep_the_modularity(k):
    graph, shares = random_graph(k), np.random.default_rng(k).dirichlet(np.ones(k), 20)
    assert contrasts(shares).shape == (20, k - 1)
    assert_trees_close(modularity(graph, contrasts(shares))[0], dense_modularity(graph, shares))
