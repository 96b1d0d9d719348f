"""What is kept of a snapshot: enough to chart it and to explain a change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from jaxdmon.data.features import Features, sum_by
from jaxdmon.data.named import NamedGraph
from jaxdmon.detection.detector import Scored
from jaxdmon.graphs import Snapshot
from jaxdmon.graphs.host import host_snapshot
from jaxdmon.monitoring.words import PostDigest, digest_posts

# Pairs are kept of so many snapshots around a change. The latest may yet have one, and late rows
# may put it 9 snapshots back.
LINKS_BEFORE, LINKS_AFTER, LATEST_LINKS = 12, 3, 24


def _keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)


class Links(NamedTuple):
    """A snapshot's pairs, by the detector's numbers for their nodes, the smaller first."""

    keys: np.ndarray  # first x 2³² + second, ascending
    weights: np.ndarray


class Entry(NamedTuple):
    row: dict[str, Any]  # of the chart
    nodes: np.ndarray  # the detector's numbers for them
    labels: np.ndarray
    contacts: np.ndarray  # node x k + community, wherever that node has contact with that community
    weights: np.ndarray  # of those contacts
    sums: np.ndarray  # [communities, named attributes]
    crossing: np.ndarray  # [categories, 2]: weight between different levels, and between any
    posts: PostDigest
    step: float  # the least by which weights differ
    events: float  # how many independent ones it has, at least
    sent: np.ndarray | None  # by each node, if the network has direction
    links: Links | None

    @property
    def degree(self) -> np.ndarray:
        return np.bincount(self.contacts // len(self.sums), self.weights, len(self.nodes))

    def weights_of(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        assert self.links is not None
        keys, wanted = np.append(self.links.keys, -1), _keys(first, second)
        places = np.searchsorted(self.links.keys, wanted)
        return np.pad(self.links.weights, (0, 1)).astype(float)[places] * (keys[places] == wanted)

    def sums_of(self, k: int) -> np.ndarray:
        return np.pad(self.sums, ((0, k - len(self.sums)), (0, 0)))


def as_snapshot(graph: NamedGraph, features: Features) -> Snapshot:
    rest = {"ids": graph.ids, "events": graph.events, "noise": features.noise(graph)}
    rest |= {"phases": graph.phases or None, "sent": graph.sent}
    return host_snapshot(*graph[1:4], features.matrix(graph), **rest)


def describe(network: NamedGraph, snapshot: int, phase: str) -> dict[str, Any]:
    """The columns of the chart that need no model."""
    sizes = {"nodes": len(network.ids), "edges": len(network.weights)}
    row = {"snapshot": snapshot, "start": network.start, "phase": phase}
    return row | sizes | {"weight": float(network.weights.sum())}


def _crossing(network: NamedGraph, matrix: np.ndarray, features: Features) -> np.ndarray:
    crossing, first = np.zeros((len(features.categories), 2)), len(features.numbers)
    for at, levels in enumerate(features.categories.values()):
        level = matrix[:, first : first + len(levels)] @ np.arange(1, len(levels) + 1)
        here, there = level[network.senders], level[network.receivers]
        known = network.weights * (here * there > 0)
        crossing[at] = known[here != there].sum(), known.sum()
        first += len(levels)
    return crossing


@dataclass
class History:
    features: Features
    attributes: pd.DataFrame | None  # by node, for the graphs that bring none
    entries: list[Entry]
    has_communities: bool  # without them, all nodes count as community 0
    counts_pairs: bool = False  # pairs stand for events, and snapshots for the clock
    phases: dict[int, float] | None = None  # of the last snapshot

    def add(self, graph: NamedGraph, snapshot: Snapshot, scored: Scored, phase: str) -> None:
        (seen, columns, nodes, _), matrix = scored, np.asarray(snapshot.attributes)
        row = describe(graph, seen.snapshot, phase) | {"modularity": seen.modularity} | columns
        row |= {"alarm": int(seen.alarm)} | ({} if len(graph.weights) else {"modularity": np.nan})
        labels = seen.communities if self.has_communities else np.zeros(len(nodes), int)
        k = int(labels.max(initial=0)) + 1
        ends, others = np.concatenate(graph[1:3]), np.concatenate([graph.receivers, graph.senders])
        weights = np.bincount(ends * np.int64(k) + labels[others], np.tile(graph.weights, 2))
        contacts = np.flatnonzero(weights)
        order = np.argsort(
            keys := _keys(nodes[graph.senders], nodes[graph.receivers]), kind="stable"
        )
        entry = Entry(
            row,
            nodes,
            labels.astype(np.int16),
            contacts.astype(np.min_scalar_type(len(nodes) * k)),
            weights[contacts].astype(np.float32),
            sum_by(labels, matrix[:, : len(self.features.named)], k),
            _crossing(graph, matrix, self.features),
            digest_posts(graph, self.features.usual_text),
            float(snapshot.step) if len(keys) else np.inf,
            max(float(snapshot.events), len(keys)),
            snapshot.sent,
            Links(keys[order], graph.weights[order].astype(np.float32)),
        )
        self.entries.append(entry)
        self.phases = graph.phases

    @cached_property
    def width(self) -> int:
        """A bound on the numbers of its communities, for a copy to which nothing is added."""
        return max(len(entry.sums) for entry in self.entries)

    def period(self, times: Iterable[int], nodes: int) -> "Period":
        return Period([self.entries[time] for time in times], nodes, self.width)

    def links_before(self, times: Iterable[int]) -> list[list[int]]:
        """For each time, the snapshots before it that keep their pairs if a change is seen then."""
        busy = [at for at, one in enumerate(self.entries) if one.row["edges"]]
        stops = np.searchsorted(busy, [*times])
        return [busy[max(stop - LINKS_BEFORE, 0) : stop] for stop in stops]

    def forget_links(self, kept: Sequence[int]) -> None:
        """Of all snapshots but those around the `kept` times, and the latest ones with events."""
        near = {at for times in self.links_before(kept) for at in times}
        near |= {at for time in kept for at in range(time, time + LINKS_AFTER + 1)}
        busy = [at for at, one in enumerate(self.entries) if one.links and one.row["edges"]]
        for at in {*busy[:-LATEST_LINKS]} - near:
            self.entries[at] = self.entries[at]._replace(links=None)

    def communities(self, ids: Sequence[str]) -> pd.DataFrame:
        """A row per node and snapshot."""
        nodes, labels = zip(*(entry[1:3] for entry in self.entries), strict=True)
        columns = {
            "snapshot": np.repeat(np.arange(len(nodes), dtype=np.int32), list(map(len, nodes))),
            "node": pd.Categorical.from_codes(np.concatenate(nodes), ids),
            "community": np.concatenate(labels),
        }
        return pd.DataFrame(columns)[: None if self.has_communities else 0]


class Period:
    """Several snapshots, added up."""

    def __init__(self, entries: Sequence[Entry], nodes: int, k: int) -> None:
        self.entries = entries
        self.contacts = np.zeros((nodes, k), np.float32)  # each node's weight to each community
        self.labels = np.zeros((nodes, k), np.int32)  # how often it was in each
        self.blocks = np.zeros((k, k))
        for entry in entries:
            places, communities = np.divmod(entry.contacts.astype(np.int64), len(entry.sums))
            self.contacts[entry.nodes[places], communities] += entry.weights
            self.labels[entry.nodes, entry.labels] += 1
            pairs = entry.labels[places].astype(np.int64) * k + communities
            self.blocks += np.bincount(pairs, entry.weights, k * k).reshape(k, k)
        self.sizes, self.events = self.labels.sum(0), sum(entry.events for entry in entries)
        self.sums = np.sum([entry.sums_of(k) for entry in entries], axis=0, dtype=float)
        self.crossing = np.sum([entry.crossing for entry in entries], axis=0)

    @property
    def means(self) -> np.ndarray:
        return means(self.sums, self.sizes)

    @property
    def homes(self) -> np.ndarray:
        """Each node's commonest community, and -1 for one that was not there."""
        return np.where(self.labels.any(1), self.labels.argmax(1), -1)

    @property
    def weight(self) -> float:
        """Of one snapshot."""
        return float(self.blocks.sum() / 2 / len(self.entries))

    @property
    def mixing(self) -> np.ndarray:
        """[k, k]: the share of each community's contact that goes to each."""
        return shares(self.blocks)

    @property
    def between(self) -> float:
        return float(1 - np.trace(self.blocks) / self.blocks.sum()) if self.weight else 0.0


def means(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """[all and each community, attributes], missing for a community without nodes."""
    sums, sizes = np.vstack([sums.sum(0), sums]), np.append(sizes.sum(), sizes)
    return sums / np.where(sizes > 0, sizes, np.nan)[:, None]


def mean_links(entries: Sequence[Entry], nodes: int) -> csr_array:
    """The upper triangle of the mean adjacency matrix, of entries that have their links."""
    keys, weights = map(np.concatenate, zip(*(entry.links for entry in entries), strict=True))
    return csr_array((weights / len(entries), (keys >> 32, keys & 0xFFFFFFFF)), (nodes, nodes))


def shares(values: np.ndarray) -> np.ndarray:
    """Along the last axis. A row of zeros stays one."""
    return values / np.maximum(values.sum(-1, keepdims=True), 1e-30)
