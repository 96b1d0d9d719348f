"""The calibrated method on a stream of graphs: fit on a baseline, then update."""

import dataclasses
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxdmon.charts.scan import Memory
from jaxdmon.checks import require, whole
from jaxdmon.detection.calibrated import Calibrated, Limits, by_statistic, score
from jaxdmon.detection.changes import Change, Tracker
from jaxdmon.detection.models import AnyModel, Model, own_partition
from jaxdmon.detection.readings import STATISTICS, Summary
from jaxdmon.graphs import GraphsTuple, Snapshot, as_snapshot, block_modularity, pad, stack
from jaxdmon.graphs.precision import precisely
from jaxdmon.keys import replication_key

# With fewer of the held-out nodes known from training, a frozen model has nothing to go by.
LEAST_KNOWN_SHARE = 0.2


class Observation(NamedTuple):
    snapshot: int  # counted from 0, the baseline included
    alarm: bool
    scores: dict[str, float]  # each statistic's chart as a share of its limit
    modularity: float
    communities: np.ndarray  # of the graph's nodes, in their order


@jax.jit(static_argnums=(0, 1))
@precisely
def _learn(
    method: Calibrated, ids: int, key: Array, training: GraphsTuple, choosing: GraphsTuple
) -> Model:
    def prepare(series: GraphsTuple) -> Snapshot:
        return jax.lax.map(as_snapshot, series)

    return method.learn(key, prepare(training), prepare(choosing), ids)


@jax.jit
@precisely
def _observe(model: AnyModel, graph: GraphsTuple) -> tuple[Array, Summary, Array]:
    labels, summary = model.observe(as_snapshot(graph))
    return labels, summary, block_modularity(summary.blocks)


@jax.jit
@precisely
def _score(
    model: AnyModel, limits: Limits, memory: Memory, summary: Summary
) -> tuple[Memory, Array, Array]:
    memory, scores = score(model, limits, memory, summary)
    return memory, scores, by_statistic(model, scores)


_calibrate = jax.jit(precisely(Calibrated.calibrate), static_argnums=0)


class Detector:
    """Watches a series of graphs, and lists each change once in `changes`.

    With `relearn`, a change that lasts as long as the baseline did becomes the new baseline.
    """

    def __init__(
        self,
        baseline: Iterable[GraphsTuple],
        method: Calibrated | None = None,
        *,
        relearn: bool = False,
        seed: int = 0,
    ) -> None:
        graphs = list(baseline)
        self.method = method or Calibrated()
        require(isinstance(self.method, Calibrated), "a Detector takes the calibrated method")
        self.changes: list[Change] = []
        self._time, self._seed = len(graphs), whole("seed", seed, 0, 2**32 - 1)
        self._kept: deque[GraphsTuple] = deque(maxlen=len(graphs) if relearn else 0)
        self._fit(graphs, self.method)

    def _fit(self, graphs: list[GraphsTuple], method: Calibrated) -> None:
        roles = method.roles(len(graphs))
        self._columns = np.shape(graphs[0].nodes)[1:]
        method.check(len(graphs), sum(self._columns))
        for graph in graphs:
            self._check(graph)
        training = [graphs[time] for time in roles.training]
        require(
            any(len(graph.senders) for graph in training),
            f"snapshots {roles.training[0]} to {roles.training[-1]} have no edges to learn from: "
            "start later, or exclude them",
        )
        self._ids = (
            None if self._columns else np.unique(np.concatenate([g.nodes for g in training]))
        )
        self._room = np.max([(len(graph.nodes), len(graph.senders)) for graph in graphs], axis=0)
        if (
            self._ids is None
            or self._known_share(graphs[time] for time in roles.held_out) >= LEAST_KNOWN_SHARE
        ):
            series = (
                stack([self._padded(graphs[time]) for time in times])
                for times in (roles.training, roles.choosing)
            )
            ids = 0 if self._ids is None else len(self._ids)
            learnt = jax.device_get(_learn(method, ids, replication_key(self._seed, 0), *series))
            self.model: AnyModel = learnt.narrowed(method.k or max(2, int(learnt.k)))
        else:
            self.model = own_partition(method.k)
        observed = [self._observe(graph) for graph in graphs]
        summaries = jax.tree.map(
            lambda *leaves: np.stack(leaves), *(summary for _, summary, _ in observed)
        )
        self._limits, self._memory = jax.device_get(
            _calibrate(method, self.model, summaries, method.hazards(len(graphs)))
        )
        charts = self._limits.baseline
        require(charts.freedom.any(), "too few baseline snapshots have edges to set any limit")
        self._deviation = np.sqrt(charts.scatter / charts.dimensions)
        self._tracker = Tracker(
            self.model.width, charts.dimensions, charts.correlation, method.horizon
        )

    def _check(self, graph: GraphsTuple) -> None:
        require(len(graph.n_node) == 1, "give one graph at a time, without padding")
        columns = np.shape(graph.nodes)[1:]
        require(
            columns == self._columns,
            f"a graph has {sum(columns)} attributes, and the first had {sum(self._columns)}",
        )
        finite = all(
            np.isfinite(part).all() for part in (graph.nodes, graph.edges) if part is not None
        )
        require(finite, "a graph has a weight or an attribute that is not finite")

    def _known_share(self, graphs: Iterable[GraphsTuple]) -> float:
        known = np.concatenate([np.isin(graph.nodes, np.asarray(self._ids)) for graph in graphs])
        return known.sum() / max(len(known), 1)

    def _padded(self, graph: GraphsTuple) -> GraphsTuple:
        """In the baseline's shape where it fits, and with ids as rows of the model's table."""
        graph = jax.device_get(graph)._replace(globals=None)
        if graph.edges is None:
            graph = graph._replace(edges=np.ones(len(graph.senders), np.float32))
        if self._ids is not None:
            rows = np.searchsorted(self._ids, graph.nodes)
            graph = graph._replace(
                nodes=np.where(np.isin(graph.nodes, self._ids), rows, len(self._ids))
            )
        nodes, edges = np.maximum(self._room, (len(graph.nodes), len(graph.senders))).tolist()
        return pad(graph, 1 << nodes.bit_length(), 1 << edges.bit_length())

    def _observe(self, graph: GraphsTuple) -> tuple[np.ndarray, Summary, float]:
        labels, summary, modularity = jax.device_get(_observe(self.model, self._padded(graph)))
        return labels[: len(graph.nodes)], summary, float(modularity)

    def _chart(self, memory: Memory, summary: Summary) -> np.ndarray:
        """Advance the charts and the tracker. Returns each statistic's score."""
        self._memory, scores, highest = jax.device_get(
            _score(self.model, self._limits, memory, summary)
        )
        residuals, slots = np.split(self._memory.last, [-self.method.period], axis=1)
        self._tracker.add(
            self._time, residuals / self._deviation[:, None], slots.sum(1) > 0, scores
        )
        return highest

    def update(self, graph: GraphsTuple) -> Observation:
        """Take the next snapshot."""
        self._check(graph)
        labels, summary, modularity = self._observe(graph)
        memory, was_open = self._memory, self._tracker.open
        scores = self._chart(memory, summary)
        if was_open and not self._tracker.open:  # the averages still hold the change that has ended
            scores = self._chart(memory.cleared(), summary)
        time, change = self._time, self._tracker.open
        if change and change is not was_open:
            self.changes.append(change)
        self._time += 1
        self._kept.append(graph)
        if change and self._kept and self._time - change.snapshot >= (self._kept.maxlen or 0):
            self._fit(list(self._kept), dataclasses.replace(self.method, exclude=()))
            change.relearnt = time
        named = dict(zip(STATISTICS, scores.tolist(), strict=True))
        watched = {name: named[name] for name in self.method.statistics}
        return Observation(time, bool(scores.max() > 1), watched, modularity, labels)
