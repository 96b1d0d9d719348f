"""A graph in the form that the model reads: attributes, edges and degrees."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxdmon.graphs import sparse
from jaxdmon.graphs.edges import Edges


class Snapshot(NamedTuple):
    """One graph, a batch of graphs side by side, or variants of one graph (see `Edges`)."""

    attributes: Array  # [nodes, attributes]
    edges: Edges
    degree: Array  # [nodes, *variants]
    n_node: Array | None = None  # nodes of each graph in a batch; None for a single graph
    smoothed: Array | None = None  # Ã @ attributes, when it is worth keeping

    def propagate(self, values: Array) -> Array:
        """Ã @ values, with Ã = D^-½ A D^-½ and a row of zeros for a node without edges."""
        connected = self.degree > 0
        scale = jnp.where(connected, jax.lax.rsqrt(jnp.where(connected, self.degree, 1)), 0)
        return scale[:, None] * sparse.product(self.edges, scale[:, None] * values)

    def with_smoothed(self) -> "Snapshot":
        """Propagate the attributes once, for a snapshot that training will visit many times."""
        return self._replace(smoothed=self.propagate(self.attributes))

    def per_graph(self, values: Array) -> Array:
        """Sum a row per node into a row per graph."""
        if self.n_node is None:
            return values.sum(0, keepdims=True)
        graphs = len(self.n_node)
        owner = jnp.repeat(jnp.arange(graphs), self.n_node, total_repeat_length=len(values))
        return jax.ops.segment_sum(values, owner, graphs, indices_are_sorted=True)

    @property
    def sizes(self) -> Array:
        """The number of nodes of each graph."""
        return jnp.array([len(self.degree)]) if self.n_node is None else self.n_node
