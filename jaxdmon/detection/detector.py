"""Any method on a stream of graphs: fit on a baseline, then update."""

import contextlib
import copy
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxdmon.charts.reference import LASTING
from jaxdmon.detection.changes import Change, Tracker
from jaxdmon.detection.choices import as_method
from jaxdmon.detection.method import Baseline, Method, Scores, advance, require_limits, start
from jaxdmon.graphs import Graph, Snapshot
from jaxdmon.graphs.host import LEAST_ROOM, numbered, origin_of, padded, read_graph, room_of
from jaxdmon.graphs.tuples import room_for
from jaxdmon.runtime.keys import replication_keys
from jaxdmon.runtime.programs import FAST_TO_COMPILE, Runner, Stage, computed
from jaxdmon.support.checks import InputError, listed, require, snapshot_numbers, whole
from jaxdmon.support.wording import snapshots

MOST_COMMUNITIES = 1024
# Up to so many edges and ids, or 16 times as many attribute values, optimising does not pay.
SMALL_SNAPSHOT = 1 << 15
FEWEST_IDS = 4096  # each bound on the ids is compiled


class Observation(NamedTuple):
    snapshot: int  # counted from 0, the baseline included
    alarm: bool
    scores: dict[str, float]  # each statistic's chart as a share of its limit
    modularity: float  # NaN from a method without it
    communities: Any  # of the graph's nodes, in their order; None from a method without them


class Scored(NamedTuple):
    seen: Observation
    columns: dict[str, float]  # what its charts draw
    ids: np.ndarray  # the detector's numbers for its nodes
    scores: Scores  # as the method gave them


@dataclass
class Progress:
    """All that a detector knows, as data."""

    attributes: int
    lasting: bool  # whether graphs bring ids
    directed: bool = False  # whether they tell what each node sent
    time: int = 0  # of the next snapshot
    nodes: dict[Any, int] = field(default_factory=dict)  # a number for each id
    room: tuple[int, ...] = (0, 0)  # the most nodes and edges of a baseline snapshot
    training: tuple[int, ...] = ()  # as in `Fitted`
    tracker: Tracker = field(default_factory=Tracker)
    seed: tuple[int, ...] = (0, 0)
    origin: Any = None  # what is taken from the attributes, if float32 would lose their differences
    recent: list[Snapshot] = field(default_factory=list)  # the last ones, if they may be trained on


def _scored(snapshot: Snapshot, scores: Scores, counts: bool = True) -> Scored:
    ratios = {name: float(np.nan_to_num(one).max()) for name, one in scores.ratios.items()}
    columns = scores.columns or {
        f"{name}_{part}": value
        for name, ratio in ratios.items()
        for part, value in (("score", ratio), ("limit", 1))
    }
    labels = scores.communities
    if labels is not None:
        labels = np.asarray(labels)[: len(snapshot.degree)]
        is_sound = labels.shape == snapshot.degree.shape and labels.dtype.kind in "iu"
        form = f"communities must be a whole number below {MOST_COMMUNITIES} for each node"
        require(is_sound and ((labels >= 0) & (labels < MOST_COMMUNITIES)).all(), form)
    modularity = np.nan if scores.modularity is None else np.nan_to_num(scores.modularity)
    alarm = counts and max(ratios.values()) > 1
    seen = Observation(int(snapshot.time), alarm, ratios, float(modularity), labels)
    return Scored(
        seen, {name: float(value) for name, value in columns.items()}, snapshot.ids, scores
    )


def _method_key(seed: Any) -> Any:
    return replication_keys(*seed).method


class Detector:
    """Watches a series of graphs, and lists each change once in `changes`.

    With `relearn`, a change that lasts as long as the baseline did becomes the new baseline.
    The `seed` may be a study's seed and a replication, as `replay` gives them.
    """

    _patience = 0

    def __init__(
        self,
        baseline: Iterable[Graph],
        method: Method | str | None = None,
        *,
        relearn: bool = False,
        seed: int | tuple[int, int] = 0,
        exclude: Collection[int] = (),
    ) -> None:
        graphs = [read_graph(graph) for graph in baseline]
        self.method = as_method(method)
        pair = seed if isinstance(seed, tuple) else (seed, 0)
        self._patience = relearn * len(graphs)
        excluded = snapshot_numbers("exclude", exclude, len(graphs) - 1)
        attributes = graphs[0].attributes.shape[1] if graphs else 0
        self.progress = Progress(attributes, all(graph.ids is not None for graph in graphs))
        self.progress.directed = any(graph.sent is not None for graph in graphs)
        self.progress.origin = origin_of(graphs)
        self.progress.seed = listed("seed", pair, whole, 0, 2**32 - 1)
        self._fit([self._next(graph) for graph in graphs], excluded)

    @classmethod
    def resumed(cls, method: Method, state: Any, progress: Progress) -> "Detector":
        detector = cls.__new__(cls)
        detector.method, detector.state, detector.progress = method, state, progress
        return detector

    @property
    def changes(self) -> list[Change]:
        return self.progress.tracker.changes

    def _next(self, graph: Graph) -> Snapshot:
        snapshot, known = read_graph(graph), self.progress
        count, first = snapshot.attributes.shape[1], known.attributes
        require(count == first, f"a graph has {count} attributes, and the first had {first}")
        require(snapshot.ids is not None or not known.lasting, "only the baseline had node ids")
        known.time += 1
        sent = snapshot.degree / 2 if snapshot.sent is None else snapshot.sent
        snapshot = snapshot._replace(sent=sent if known.directed else None)
        return numbered(snapshot, known.time - 1, known.nodes, known.origin)

    def _runner(self, room: tuple[int, ...]) -> Runner:
        values = room[0] * self.progress.attributes // 16
        is_small = values + max(room[0], len(self.progress.nodes)) + room[1] <= SMALL_SNAPSHOT
        return Runner(None, FAST_TO_COMPILE * is_small)

    def _step(self, state: Any, snapshot: Snapshot, room: tuple[int, ...]) -> tuple[Any, Scores]:
        if not self.method.traced:
            return advance(self.method, state, snapshot)
        snapshot = padded(snapshot, *map(room_for, room_of([snapshot], room)))
        if staged := self.method.shortcuts.staged_step:
            return staged(state, snapshot, self._runner(room))
        return self._runner(room)(Stage(advance, (self.method,)), state, snapshot)

    def _key(self, room: tuple[int, ...]) -> Any:
        seed = np.array(self.progress.seed, np.uint32)
        return self._runner(room)(Stage(_method_key, (), FAST_TO_COMPILE), seed)

    @property
    def _ids(self) -> int:
        """A bound on them, with room for newcomers, since each new bound is compiled."""
        return room_for(max(len(self.progress.nodes), FEWEST_IDS - 1))

    def _stacked(self, series: list[Snapshot], span: range, room: tuple[int, ...]) -> Baseline:
        each = (padded(one, *map(room_for, room)) for one in series)
        items = jax.tree.map(lambda *leaves: np.stack(leaves), *each)
        return Baseline(
            items, span, (*span,), self._ids, self.progress.lasting, self.progress.directed
        )

    def _fit(self, series: list[Snapshot], excluded: tuple[int, ...] = ()) -> None:
        """Changes nothing unless it succeeds."""
        method, known = self.method, self.progress
        used = {int(one.time): one for one in series if one.time not in excluded}
        method.check(list(used), known.attributes)
        require(len(used) >= 2, "a baseline needs at least 2 snapshots")
        run, key = self._runner(room := room_of(series, LEAST_ROOM)), self._key(room)
        if method.traced:
            baseline = self._stacked(series, range(series[0].time, known.time), room)
            fitted = start(method, key, baseline.only(used), run)
            self._step(fitted.state, series[0], room)  # it compiles while the model trains
        else:
            words = np.asarray(jax.random.key_data(computed(key)))
            fitted = start(method, words, list(used.values()), run)
        learnt_from = fitted.training or tuple(used)
        has_edges = any(used[time].degree.any() for time in learnt_from)
        require(has_edges, f"no edges to learn from in {snapshots(learnt_from)}: start later")
        state, stacked = computed(fitted.state), jax.device_get(computed(fitted.scores))
        rows = {time: jax.tree.map(itemgetter(at), stacked) for at, time in enumerate(used)}
        # The others are scored by a copy of the state, which is then dropped.
        trial, scored = state if method.traced else copy.deepcopy(state), []
        for snapshot in series:
            if (scores := rows.get(int(snapshot.time))) is None:
                following, scores = self._computed(self._step(trial, snapshot, room))
                trial = following if int(snapshot.time) in used else trial
            scored.append(scores)
        ratios = (ratio for scores in scored for ratio in scores.ratios.values())
        require_limits(method, any(np.isfinite(ratio).any() for ratio in ratios))
        self.baseline = [_scored(*pair, counts=False) for pair in zip(series, scored, strict=True)]
        self.state, known.room, known.tracker = state, room, Tracker(self.changes)
        known.training = fitted.training

    def _computed(self, result: tuple[Any, Scores]) -> tuple[Any, Scores]:
        state = computed(result[0]) if self.method.traced else result[0]
        return state, jax.tree.map(np.asarray, result[1], is_leaf=lambda one: type(one) is list)

    def _renew(self, recent: list[Snapshot], scores: Scores) -> Scores:
        """A new model takes the last snapshot again, which it has not trained on."""
        room = room_of(recent, self.progress.room)
        stacked = replace(self._stacked(recent, range(len(recent)), room), run=self._runner(room))
        if (state := self.method.renew(self._key(room), self.state, stacked)) is None:
            return scores
        self.state, anew = self._computed(self._step(state, recent[-1], self.progress.room))
        self.progress.tracker.recent = []  # they were residuals of other communities
        if scores.settled:
            self.changes[-1].regrouped = True
        return scores._replace(modularity=anew.modularity, communities=anew.communities)

    def score(self, graph: Graph) -> Scored:
        """`update`, with what a monitor also keeps."""
        snapshot, known = self._next(graph), self.progress
        state = self.method.grown(self.state, self._ids)
        self.state, scores = self._computed(self._step(state, snapshot, known.room))
        known.tracker.add(self.method, int(snapshot.time), scores)
        change, recent = known.tracker.open, [*known.recent, snapshot]
        length = max(self._patience, LASTING * (scores.stale is not None))
        length = (
            min(length, known.time - change.snapshot) if change else LASTING * bool(scores.stale)
        )
        known.recent = recent[-length:] if length and not scores.settled else []
        if scores.stale and len(recent) >= LASTING:
            scores, known.recent = self._renew(recent[-LASTING:], scores), []
        elif change and len(known.recent) == self._patience > 0:
            with contextlib.suppress(InputError):  # a silent network stays a change, not a baseline
                self._fit(known.recent)
                change.relearnt, known.recent = known.time - 1, []
        return _scored(snapshot, scores)

    def update(self, graph: Graph) -> Observation:
        """Take the next snapshot."""
        return self.score(graph).seen
