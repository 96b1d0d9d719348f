"""Snapshots as NumPy arrays: read from users' graphs, and padded to the shapes that compile."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import jax
import numpy as np

from jaxdmon.graphs.edges import Edges
from jaxdmon.graphs.snapshot import Snapshot
from jaxdmon.graphs.tuples import FAR, Graph, GraphsTuple, check_values
from jaxdmon.support.checks import require
from jaxdmon.support.matrices import effective_count

# Of nodes and edges. Each shape is compiled, so small networks share one, and have room to grow.
LEAST_ROOM = 255, 4095


def host_snapshot(senders: Any, receivers: Any, weights: Any, attributes: Any, **rest: Any) -> Any:
    nodes, ends = len(attributes), np.array([senders, receivers], np.int32)
    degree = sum(np.bincount(end, weights, nodes) for end in ends)
    floats: Any = [
        np.asarray(attributes),
        *(np.asarray(one, np.float32) for one in (weights, degree)),
    ]
    edges = Edges._make([*ends, floats[1], np.int32(0), np.int32(len(weights)), None])
    rest["events"] = np.float32(rest.get("events") or effective_count(weights))
    if rest.get("sent") is not None:
        rest["sent"] = np.asarray(rest["sent"], np.float32)
    gaps = np.diff(np.unique(floats[1]), prepend=0)
    rest["step"] = np.float32(gaps[gaps > 0].min() if gaps.any() else 1)
    return Snapshot(floats[0], edges, floats[2], present=np.ones(nodes, np.float32), **rest)


def read_graph(graph: Graph) -> Snapshot:
    """Checked, and with the graph's own ids, if it has any."""
    if isinstance(graph, Snapshot):
        return graph
    require(isinstance(graph, GraphsTuple), "a graph must come from make_graph, or from jraph")
    require(len(graph.n_node) == 1, "give one graph at a time, without padding")
    nodes, weights, receivers, senders, shared, _, _ = jax.device_get(graph)
    check_values(nodes, weights)
    weights = np.ones(len(senders)) if weights is None else np.ravel(weights)
    if np.ndim(nodes) == 1:
        return host_snapshot(senders, receivers, weights, np.zeros((len(nodes), 0)), ids=nodes)
    ids = shared.get("ids") if isinstance(shared, dict) else None
    return host_snapshot(senders, receivers, weights, nodes, ids=ids)


def origin_of(series: Sequence[Snapshot]) -> np.ndarray | None:
    """The mean of each attribute that lies too far from 0 for float32, and else 0."""
    rows = np.asarray(max((one.attributes for one in series), key=len, default=[]), float)[:1000]
    if not rows.size:
        return None
    is_far = np.abs(rows.mean(0)) > FAR * np.where(rows.std(0) > 0, rows.std(0), 1)
    return rows.mean(0) * is_far if is_far.any() else None


def numbered(
    snapshot: Snapshot, time: int, numbers: dict[Any, int], origin: Any = None
) -> Snapshot:
    """With each id as its entry in `numbers`, which newcomers join. Rows stand in for no ids."""
    ids = range(len(snapshot.degree)) if snapshot.ids is None else snapshot.ids.tolist()
    entries = np.fromiter(map(numbers.get, ids, repeat(-1)), np.int32, len(ids))
    for place in np.flatnonzero(entries < 0).tolist():
        entries[place] = numbers.setdefault(ids[place], len(numbers))
    values: Any = np.asarray(
        snapshot.attributes if origin is None else snapshot.attributes - origin, np.float32
    )
    return snapshot._replace(attributes=values, ids=entries, time=np.int32(time))


def room_of(series: Iterable[Snapshot], least: tuple[int, ...] = (32, 32)) -> tuple[int, ...]:
    """The most nodes and edges. XLA fails on the very smallest shapes."""
    sizes = ((len(one.degree), len(one.edges.senders)) for one in series)
    return tuple(map(max, zip(least, *sizes, strict=True)))


def padded(snapshot: Snapshot, nodes: int, edges: int) -> Snapshot:
    def grown(size: int, rows: np.ndarray) -> np.ndarray:
        if not rows.ndim:
            return rows
        (larger := np.zeros((size, *rows.shape[1:]), rows.dtype))[: len(rows)] = rows
        return larger

    lists = jax.tree.map(partial(grown, edges), snapshot.edges)
    rest = Snapshot._make([snapshot.attributes, None, *snapshot[2:]])
    return jax.tree.map(partial(grown, nodes), rest)._replace(edges=lists)


def unpadded(snapshot: Snapshot) -> Snapshot:
    snapshot = jax.device_get(snapshot)
    edges, nodes = snapshot.edges, int(snapshot.present.sum())
    used = np.arange(int(edges.start), int(edges.stop))
    used = used if edges.weights is None else used[np.asarray(edges.weights)[used] > 0]
    ends, attributes = (edges.senders[used], edges.receivers[used]), snapshot.attributes[:nodes]
    return host_snapshot(*ends, np.ones(len(used)), attributes, ids=snapshot.ids[:nodes])
