"""Soft modularity (the paper's Eq 2), without forming the modularity matrix."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxdmon.graphs import sparse
from jaxdmon.graphs.snapshot import Snapshot
from jaxdmon.graphs.tuples import Graph, as_snapshot
from jaxdmon.runtime.programs import PRECISION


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


def contrasts(shares: Array) -> Array:
    """Helmert's, of rows that sum to 1. They have the same modularity, and a column fewer."""
    k = shares.shape[1]
    column, later = np.arange(k)[:, None], np.arange(1, k)
    basis = ((column < later) - later * (column == later)) / np.sqrt(later * (later + 1))
    basis = np.expand_dims(basis, (*range(2, shares.ndim),))
    return sum((shares[:, at, None] * basis[at] for at in range(1, k)), shares[:, :1] * basis[0])


def block_weights(snapshot: Snapshot, labels: Array, k: int) -> Array:
    """CᵀAC for hard labels: [*variants, k, k], whose rows sum to the communities' degrees."""
    edges = snapshot.edges
    if labels.ndim == 1:
        pair = sparse.lookup(labels, edges.senders) * k + sparse.lookup(labels, edges.receivers)
        # In short runs, since float32 loses the small terms of a long sum.
        run = max(256, k * k)
        runs, pair = -(-len(pair) // run), pair + k * k * (jnp.arange(len(pair)) // run)
        half = jax.ops.segment_sum(edges.each, pair, runs * k * k).reshape(runs, k, k).sum(0)
        return half + half.T
    members = jax.nn.one_hot(labels, k, axis=1)
    return jnp.einsum("nrv,nsv->vrs", members, sparse.product(edges, members), precision=PRECISION)


def block_modularity(blocks: Array) -> Array:
    """Modularity from `block_weights`."""
    shares = blocks / jnp.maximum(blocks.sum((-2, -1), keepdims=True), 1e-30)
    return jnp.trace(shares, axis1=-2, axis2=-1) - (shares.sum(-1) ** 2).sum(-1)
