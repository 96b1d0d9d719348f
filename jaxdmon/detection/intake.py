"""Users' graphs, checked and brought to the few shapes that the model is compiled for."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxdmon.checks import require
from jaxdmon.graphs import GraphsTuple, pad
from jaxdmon.graphs.tuples import check_values, room_for


def check_graph(graph: GraphsTuple, like: GraphsTuple) -> None:
    require(isinstance(graph, GraphsTuple), "a graph must come from make_graph, or from jraph")
    require(len(graph.n_node) == 1, "give one graph at a time, without padding")
    columns, expected = (np.shape(one.nodes)[1:] for one in (graph, like))
    require(
        columns == expected,
        f"a graph has {sum(columns)} attributes, and the first had {sum(expected)}",
    )
    check_values(graph.nodes, graph.edges)


class Intake:
    def __init__(self, baseline: Sequence[GraphsTuple], training: Sequence[int]) -> None:
        self.room = np.max([(len(graph.nodes), len(graph.senders)) for graph in baseline], axis=0)
        self.ids = None  # those that the model can know, when nodes have no attributes
        if np.ndim(baseline[0].nodes) == 1:
            self.ids = np.unique(np.concatenate([baseline[time].nodes for time in training]))

    @property
    def table_rows(self) -> int:
        """With room for the row of zeros that strangers get."""
        return 0 if self.ids is None else room_for(len(self.ids))

    def known_share(self, graphs: Sequence[GraphsTuple]) -> float:
        if self.ids is None:
            return 1.0
        known = np.concatenate([np.isin(graph.nodes, self.ids) for graph in graphs])
        return known.sum() / max(len(known), 1)

    def prepare(self, graph: GraphsTuple) -> GraphsTuple:
        """In the baseline's shape where it fits, and with ids as rows of the model's table."""
        graph = jax.device_get(graph._replace(globals=None))
        if graph.edges is None:
            graph = graph._replace(edges=np.ones(len(graph.senders), np.float32))
        if self.ids is not None:
            rows, known = np.searchsorted(self.ids, graph.nodes), np.isin(graph.nodes, self.ids)
            graph = graph._replace(nodes=np.where(known, rows, len(self.ids)))
        needed = np.maximum(self.room, (len(graph.nodes), len(graph.senders)))
        return pad(graph, *map(room_for, needed))
