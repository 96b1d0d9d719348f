"""The calibrated method on a stream of graphs: fit on a baseline, then update."""

import contextlib
import dataclasses
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxdmon.cache import enable_compilation_cache
from jaxdmon.charts.scan import Memory
from jaxdmon.checks import InputError, require, whole
from jaxdmon.detection.calibrated import Calibrated, Limits, by_statistic, score
from jaxdmon.detection.changes import Change, Tracker
from jaxdmon.detection.intake import Intake, check_graph
from jaxdmon.detection.models import AnyModel, Model, own_partition
from jaxdmon.detection.readings import STATISTICS, Summary
from jaxdmon.graphs import GraphsTuple, Snapshot, as_snapshot, block_modularity, stack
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


def _fit_model(
    method: Calibrated, intake: Intake, graphs: list[GraphsTuple], seed: int
) -> AnyModel:
    roles = method.roles(len(graphs))
    require(
        any(len(graphs[time].senders) for time in roles.training),
        f"snapshots {roles.training[0]} to {roles.training[-1]} have no edges to learn from: "
        "start later, or exclude them",
    )
    if intake.known_share([graphs[time] for time in roles.held_out]) < LEAST_KNOWN_SHARE:
        return own_partition(method.k)
    training, choosing = (
        stack([intake.prepare(graphs[time]) for time in times])
        for times in (roles.training, roles.choosing)
    )
    model = _learn(method, intake.table_rows, replication_key(seed, 0), training, choosing)
    return jax.device_get(model).narrowed(method.columns_needed(model))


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
        for graph in graphs:
            check_graph(graph, graphs[0])
        self.method.check(len(graphs), sum(np.shape(graphs[0].nodes)[1:]) if graphs else 0)
        self._first = graphs[0]
        enable_compilation_cache()
        self._fit(graphs, self.method)

    def _fit(self, graphs: list[GraphsTuple], method: Calibrated) -> None:
        """Changes nothing unless it succeeds."""
        intake = Intake(graphs, method.roles(len(graphs)).training)
        model = _fit_model(method, intake, graphs, self._seed)
        each = (jax.device_get(_observe(model, intake.prepare(graph))[1]) for graph in graphs)
        summaries = jax.tree.map(lambda *leaves: np.stack(leaves), *each)
        limits, memory = _calibrate(method, model, summaries, method.hazards(len(graphs)))
        charts = jax.device_get(limits.baseline)
        require(charts.freedom.any(), "too few baseline snapshots have edges to set any limit")
        self.model, self._intake, self._limits, self._memory = model, intake, limits, memory
        self._deviation = np.sqrt(charts.scatter / charts.dimensions)
        self._tracker = Tracker(model.width, charts.dimensions, charts.correlation, method.horizon)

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
        check_graph(graph, self._first)
        labels, summary, modularity = _observe(self.model, self._intake.prepare(graph))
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
            with contextlib.suppress(InputError):  # a silent network stays a change, not a baseline
                self._fit(list(self._kept), dataclasses.replace(self.method, exclude=()))
                change.relearnt = time
        named = dict(zip(STATISTICS, scores.tolist(), strict=True))
        watched = {name: named[name] for name in self.method.statistics}
        communities = np.asarray(labels)[: len(graph.nodes)]
        return Observation(time, bool(scores.max() > 1), watched, float(modularity), communities)
