"""Graphs, sparse products and modularity."""

from jaxdmon.graphs.edges import Edges
from jaxdmon.graphs.modularity import block_modularity, block_weights, modularity
from jaxdmon.graphs.snapshot import Snapshot
from jaxdmon.graphs.tuples import (
    Graph,
    GraphsTuple,
    as_snapshot,
    as_tuple,
    batch,
    make_graph,
    pad,
    stack,
)

__all__ = [
    "Edges",
    "Graph",
    "GraphsTuple",
    "Snapshot",
    "as_snapshot",
    "as_tuple",
    "batch",
    "block_modularity",
    "block_weights",
    "make_graph",
    "modularity",
    "pad",
    "stack",
]
