"""A graph in the form that the model reads: attributes, edges and degrees."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxdmon.graphs import sparse
from jaxdmon.graphs.edges import Edges
from jaxdmon.support.matrices import adjacency


class Snapshot(NamedTuple):
    """One graph, a batch of graphs side by side, or variants of one graph (see `Edges`).

    The one that a method gets is a single graph, and has `present`, `ids` and `time`.
    """

    attributes: Array  # [nodes, attributes]
    edges: Edges
    degree: Array  # [nodes, *variants]
    n_node: Array | None = None  # nodes of each graph in a batch; None for a single graph
    smoothed: Array | None = None  # Ã @ attributes, when it is worth keeping
    present: Any = None  # [nodes]: 1, and then 0 for the padding, which has no edges
    ids: Any = None  # [nodes]: who each node is, as a number that lasts
    time: Any = None  # the snapshot's number, from 0
    events: Any = None  # how many of equal weight would be as precise; None if weights count them
    step: Any = None  # the least by which weights differ; None if they count events
    phases: Any = None  # how far it lies into each cycle of the clock, from 0 to 1
    noise: Any = None  # [nodes]: the variance of each node's attributes, where 1 is usual
    sent: Any = None  # [nodes]: the part of each degree that it sent; None without direction

    def adjacency(self) -> Any:
        """A as a SciPy array, for a snapshot of NumPy arrays."""
        return adjacency(*self.edges[:3], len(self.degree))

    def over_variants(self, function: Callable) -> Callable:
        """`function`, for arguments with a leading axis over the variants if there are any."""
        return jax.vmap(function) if self.degree.ndim > 1 else function

    def propagate(self, values: Array) -> Array:
        """Ã @ values, with Ã = D^-½ A D^-½ and a row of zeros for a node without edges."""
        connected = self.degree > 0
        scale = jnp.where(connected, jax.lax.rsqrt(jnp.where(connected, self.degree, 1)), 0)
        return scale[:, None] * sparse.scaled_product(self.edges, values, scale)

    def bundled(self) -> "Snapshot":
        """For a snapshot that many products will visit."""
        return self._replace(edges=sparse.bundled(self.edges, len(self.degree)))

    def with_smoothed(self) -> "Snapshot":
        """Propagate the attributes once, for a snapshot that training will visit many times."""
        return self._replace(smoothed=self.propagate(self.attributes))

    def per_graph(self, values: Array) -> Array:
        """Sum a row per node into a row per graph."""
        if self.present is not None:
            values = values * jnp.expand_dims(self.present, range(1, values.ndim))
        if self.n_node is None:
            return values.sum(0, keepdims=True)
        graphs = len(self.n_node)
        owner = jnp.repeat(jnp.arange(graphs), self.n_node, total_repeat_length=len(values))
        return jax.ops.segment_sum(values, owner, graphs, indices_are_sorted=True)

    @property
    def sizes(self) -> Array:
        """The number of nodes of each graph."""
        if self.present is not None:
            return self.per_graph(jnp.ones(len(self.degree)))
        return jnp.array([len(self.degree)]) if self.n_node is None else self.n_node
