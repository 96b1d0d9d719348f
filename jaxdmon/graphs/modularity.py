"""Soft modularity (the paper's Eq 2), without forming the modularity matrix."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxdmon.graphs import sparse
from jaxdmon.graphs.tuples import Graph, as_snapshot


def modularity(graph: Graph, assignment: ArrayLike, resolution: float = 1.0) -> Array:
    """Tr(CᵀBC) / 2w of each graph in the tuple, for `assignment` C with a row per node.

    A graph without edges has modularity 0.
    """
    snapshot, shares = as_snapshot(graph), jnp.asarray(assignment, float)
    if snapshot.n_node is None:
        within = sparse.quadratic(snapshot.edges, shares)[None]
    else:
        within = snapshot.per_graph(shares * sparse.product(snapshot.edges, shares))
    volume = snapshot.per_graph(snapshot.degree[:, None])
    volume = jnp.where(volume == 0, 1, volume)
    expected = snapshot.per_graph(snapshot.degree[:, None] * shares) / volume
    return (within / volume - resolution * expected**2).sum(1)
