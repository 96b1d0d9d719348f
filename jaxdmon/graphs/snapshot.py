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
    present: Array | None = None  # [nodes]: 0 for absent nodes, which have no edges either
    ids: Array | None = None  # [nodes]: who each node is, when that is not its position
    noise: Array | None = None  # [nodes]: the variance of each node's attributes, where 1 is usual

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

    def first_graph(self) -> "Snapshot":
        """A padded graph as a single one, with `present` and `ids` filled in."""
        position = jnp.arange(len(self.degree))
        present = jnp.ones(position.shape) if self.present is None else self.present
        single = self._replace(present=present, ids=position if self.ids is None else self.ids)
        if self.n_node is None:
            return single
        real = position < self.n_node[0]
        edges = self.edges._replace(stop=real[self.edges.senders].sum(dtype=jnp.int32))
        return single._replace(
            edges=edges, degree=self.degree * real, n_node=None, present=present * real
        )
