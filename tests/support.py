"""Small inputs, and dense versions of the formulas to compare with."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxdmon.graphs import make_graph

SMALL = {
    "method": "paper",
    "graph.nodes": 120,
    "graph.attributes": 12,
    "baseline": 8,
    "monitored": 6,
}
SMALL_ARGUMENTS = [f"{key}={value}" for key, value in SMALL.items()]


def random_graph(seed, nodes=20, edges=60, attributes=5):
    """Weighted, with loops and parallel edges."""
    rng = np.random.default_rng(seed)
    ends = rng.integers(nodes, size=(2, edges))
    return make_graph(*ends, rng.normal(size=(nodes, attributes)), rng.uniform(0.1, 2, edges))


def dense(graph):
    half = jnp.zeros((len(graph.nodes),) * 2).at[graph.senders, graph.receivers].add(graph.edges)
    return half + half.T


def dense_logits(parameters, graph):
    adjacency, values = dense(graph), graph.nodes
    degree = adjacency.sum(1)
    scale = jnp.where(degree > 0, jnp.where(degree > 0, degree, 1) ** -0.5, 0)
    for _, layer in sorted(parameters["params"].items()):
        heard = (scale[:, None] * adjacency * scale) @ values @ layer["neighbours"].T
        values = jax.nn.selu(heard + values @ layer["own"].T + layer["bias"])
    return values


def dense_modularity(graph, shares):
    adjacency = dense(graph)
    degree = adjacency.sum(1)
    surplus = adjacency - jnp.outer(degree, degree) / degree.sum()
    return jnp.trace(shares.T @ surplus @ shares) / degree.sum()


def assert_trees_close(left, right, atol=1e-5, rtol=1e-4):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=atol, rtol=rtol), left, right)


def assert_same_traces(left, right, atol=2e-6):
    np.testing.assert_allclose(left.baseline, right.baseline, atol=atol, rtol=0)
    np.testing.assert_allclose(left.monitored, right.monitored, atol=atol, rtol=0)
    np.testing.assert_array_equal(left.alarms, right.alarms)


def stored_files(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }
