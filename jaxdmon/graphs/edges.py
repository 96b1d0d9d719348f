"""An undirected edge list, of which one graph or several may each use a window."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array


class Edges(NamedTuple):
    """Each edge is listed once. Parallel edges add up, and a loop adds twice its weight to A[u, u].

    The graph is made of positions `start` to `stop`. When these are vectors, the list holds
    several variants of a graph on the same nodes, and node values gain a last axis over them.
    """

    senders: Array
    receivers: Array
    weights: Array | None
    start: Array
    stop: Array
    bundles: Any = None  # the same edges by node, from `sparse.bundled`

    @property
    def each(self) -> Array:
        """Each edge's weight, and 0 for the unused slots."""
        return self.weigh(jnp.ones(len(self.senders)))

    def weigh(self, rows: Array) -> Array:
        """Multiply a row per edge by the edge's weight, which is 0 outside the window."""
        column = (-1,) + (1,) * (rows.ndim - 1)
        position = jnp.arange(len(self.senders)).reshape(column)
        if self.weights is not None:
            rows = rows * self.weights.reshape(column)
        return jnp.where((self.start <= position) & (position < self.stop), rows, 0)
