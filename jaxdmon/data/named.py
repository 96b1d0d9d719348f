"""A graph whose nodes have names, from whatever users hold."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from jaxdmon.data.embeddings import embed
from jaxdmon.data.options import PostOptions
from jaxdmon.data.readers.attributes import ATTRIBUTE, read_attributes
from jaxdmon.data.readers.ids import tidy_ids
from jaxdmon.data.readers.parts import is_path
from jaxdmon.data.readers.records import read_events, read_posts
from jaxdmon.support.checks import require
from jaxdmon.support.matrices import adjacency, effective_count, listed_edges


class Posts(NamedTuple):
    nodes: np.ndarray  # positions in the network's ids
    texts: list[str]
    vectors: np.ndarray


class NamedGraph(NamedTuple):
    """With each pair of nodes once."""

    ids: pd.Index  # text
    senders: np.ndarray
    receivers: np.ndarray
    weights: np.ndarray
    attributes: pd.DataFrame | None = None  # a row per node; numbers or text, with gaps
    posts: Posts | None = None
    start: str = ""  # of its window
    partial: bool = False  # the data covers only a part of its window
    events: float = 0  # how many of equal weight would be as precise; 0 leaves that to the pairs
    phases: dict[int, Any] | None = None  # how far it lies into each cycle, by that one's length
    forward: np.ndarray | None = None  # with direction: the part of each weight that senders sent

    @property
    def sent(self) -> np.ndarray | None:
        if self.forward is None:
            return None
        count, back = len(self.ids), self.weights - self.forward
        return np.bincount(self.senders, self.forward, count) + np.bincount(
            self.receivers, back, count
        )

    @property
    def edges(self) -> pd.DataFrame:
        ends = (pd.Categorical.from_codes(end, self.ids) for end in (self.senders, self.receivers))
        return pd.DataFrame({"source": next(ends), "target": next(ends), "weight": self.weights})

    @property
    def adjacency(self) -> csr_array:
        return adjacency(self.senders, self.receivers, self.weights, len(self.ids))

    def binary(self) -> "NamedGraph":
        """A pair that is linked both ways has half of its weight in each."""
        forward = self.forward
        if forward is not None:
            forward = (forward > 0) / 2 + (forward >= self.weights) / 2
        return self._replace(weights=np.ones_like(self.weights), events=0, forward=forward)

    def with_nodes(self, first: pd.Index | None) -> "NamedGraph":
        """These nodes come first and in this order, with or without edges."""
        if first is None:
            return self
        ids = first.append(self.ids.difference(first))
        place = ids.get_indexer(self.ids).astype(np.int32)
        table = None if self.attributes is None else self.attributes.reindex(ids)
        ends = {"senders": place[self.senders], "receivers": place[self.receivers]}
        return self._replace(ids=ids, attributes=table, **ends)

    def with_posts(self, nodes: pd.Index, texts: list[str], vectors: np.ndarray) -> "NamedGraph":
        """An author without an edge becomes a node. Call before giving attributes."""
        ids = self.ids.append(nodes.difference(self.ids))
        return self._replace(ids=ids, posts=Posts(ids.get_indexer(nodes), texts, vectors))


def from_pairs(
    ids: pd.Index, senders: Any, receivers: Any, weights: Any, directed: bool = False
) -> NamedGraph:
    """Repeated pairs add up, in either direction."""
    weights = np.asarray(weights, float)
    require((np.isfinite(weights) & (weights >= 0)).all(), "weights must be finite and at least 0")
    count = max(len(ids), 1)
    keys = np.minimum(senders, receivers).astype(np.int64) * count + np.maximum(senders, receivers)
    pairs, places = np.unique(keys, return_inverse=True)
    totals = np.bincount(places, weights, len(pairs))
    first, second = np.divmod(pairs[totals > 0], count)
    ends = first.astype(np.int32), second.astype(np.int32)
    graph = NamedGraph(ids, *ends, totals[totals > 0], events=effective_count(weights))
    if not directed:
        return graph
    forward = np.bincount(places, weights * (senders <= receivers), len(pairs))
    return graph._replace(forward=forward[totals > 0])


def from_events(rows: pd.DataFrame, directed: bool = False) -> NamedGraph:
    """From the rows of `read_events`. Its nodes are those that occur, in the order of their ids."""
    ends = np.concatenate([rows.source.array.codes, rows.target.array.codes])
    places, used = pd.factorize(ends, sort=True)
    senders, receivers = places.reshape(2, -1)
    return from_pairs(rows.source.cat.categories[used], senders, receivers, rows.weight, directed)


def by_node(rows: pd.DataFrame) -> pd.DataFrame:
    """From the rows of `read_attributes`: each node's mean numbers and its last categories."""
    nodes = pd.Index(rows.node.astype(str), name=None)
    table = rows.drop(columns=["node", "time"], errors="ignore").set_axis(nodes)
    table.columns = table.columns.str.removeprefix(ATTRIBUTE)
    if nodes.is_unique:
        return table
    means = table.select_dtypes("number").groupby(level=0).mean()
    return means.join(table.select_dtypes(exclude="number").groupby(level=0).last())[table.columns]


def named(nodes: Any) -> pd.Index:
    ids = pd.Index(tidy_ids(nodes), dtype=str)
    require(ids.is_unique, "two nodes have ids that are the same as text")
    return ids


def _numbered_columns(matrix: Any, ids: pd.Index) -> pd.DataFrame:
    matrix = matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)
    form = f"attributes must be a table by node, or a matrix of numbers with {len(ids):,} rows"
    require(matrix.ndim == 2 and len(matrix) == len(ids) and matrix.dtype.kind in "biuf", form)
    require(not np.isinf(matrix).any(), "attributes must be finite")
    names = [f"attribute {at}" for at in range(matrix.shape[1])]
    return pd.DataFrame(matrix.astype(np.result_type(matrix, np.float32)), ids, names)


def _from_networkx(graph: Any) -> NamedGraph:
    ids, place = named(graph), {node: at for at, node in enumerate(graph)}
    edges = [(place[u], place[v], weight) for u, v, weight in graph.edges(data="weight", default=1)]
    senders, receivers, weights = np.array(edges, float).reshape(-1, 3).T
    network = from_pairs(
        ids, senders.astype(int), receivers.astype(int), weights, graph.is_directed()
    )
    rows = [_flattened(data) for _, data in graph.nodes(data=True)]
    return network._replace(attributes=pd.DataFrame(rows, ids)) if any(rows) else network


def _flattened(data: Mapping[Any, Any]) -> dict[str, Any]:
    """A vector becomes a column for each of its entries."""
    flat: dict[str, Any] = {}
    for name, value in data.items():
        if isinstance(value, list | tuple | np.ndarray):
            flat |= {f"{name} {at}": entry for at, entry in enumerate(value)}
        else:
            flat[str(name)] = value
    return flat


def _from_matrix(matrix: Any) -> NamedGraph:
    """A symmetric matrix lists each edge twice. Any other lists directed ones, which add up."""
    require(matrix.shape == matrix.shape[:1] * 2, "an adjacency matrix is square")
    entries, directed = listed_edges(matrix)
    ids = named(range(matrix.shape[0]))
    return from_pairs(ids, entries.row, entries.col, entries.data, directed)


def _from_jraph(graph: Any) -> NamedGraph:
    require(len(graph.n_node) == 1, "give one graph at a time, without padding")
    given = graph.globals.get("ids") if isinstance(graph.globals, dict) else None
    given = graph.nodes if np.ndim(graph.nodes) == 1 else given
    ids = named(range(int(graph.n_node[0])) if given is None else np.asarray(given).tolist())
    weights = np.ones(len(graph.senders)) if graph.edges is None else np.ravel(graph.edges)
    network = from_pairs(ids, np.asarray(graph.senders), np.asarray(graph.receivers), weights)
    if np.ndim(graph.nodes) < 2:
        return network
    return network._replace(attributes=_numbered_columns(graph.nodes, ids))


def is_table(source: Any) -> bool:
    return is_path(source) or hasattr(source, "columns")


def attribute_table(source: Any) -> pd.DataFrame:
    return by_node(read_attributes(source, {}, None).rows)


def as_network(
    graph: Any, attributes: Any = None, posts: Any = None, text_model: str = PostOptions.text_model
) -> NamedGraph:
    """From an edge list (a file, or a pandas or Polars frame), NetworkX, a matrix or jraph.

    `attributes` is a table by `node`, or a matrix. `posts` is a table of `node` and `text`.
    """
    if isinstance(graph, NamedGraph):
        network = graph
    elif is_table(graph):
        events = read_events(graph, {}, None)
        network = from_events(events.rows, directed=True).with_nodes(events.nodes)
    elif hasattr(graph, "n_node"):
        network = _from_jraph(graph)
    elif hasattr(graph, "is_multigraph"):
        network = _from_networkx(graph)
    else:
        kinds = "a data frame of edges, a NetworkX graph, a SciPy matrix or a jraph graph"
        require(hasattr(graph, "shape"), f"a graph is {kinds}, not {type(graph).__name__}")
        network = _from_matrix(graph)
    table = network.attributes
    if is_table(attributes):
        table = attribute_table(attributes)
    elif attributes is not None:
        table = _numbered_columns(attributes, network.ids)
    if posts is not None:
        rows = read_posts(posts, {}, None).rows
        texts = rows.text.tolist()
        authors = pd.Index(rows.node.astype(str))
        network = network.with_posts(authors, texts, embed(texts, text_model))
    return network._replace(attributes=None if table is None else table.reindex(network.ids))
