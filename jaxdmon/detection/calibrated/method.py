"""The default method: several statistics, with limits from snapshots that training never saw."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.charts import episodes
from jaxdmon.charts.episodes import Charts, Rules
from jaxdmon.charts.readings import Reading
from jaxdmon.charts.reference import LASTING, Cycles
from jaxdmon.detection.calibrated import local, nodes, pairs, renewal
from jaxdmon.detection.calibrated.limits import Limits, Panel, as_scores, calibrate, chart_options
from jaxdmon.detection.calibrated.local import Habits
from jaxdmon.detection.calibrated.nodes import Memory
from jaxdmon.detection.calibrated.partition import (
    MOST_CHOSEN_COMMUNITIES,
    Partition,
    learn_baseline,
)
from jaxdmon.detection.calibrated.roles import Roles, outline, suited_roles, usual_roles
from jaxdmon.detection.calibrated.statistics import STATISTICS, Summary, events_of, read, summarise
from jaxdmon.detection.method import Baseline, Fitted, Method, Scores, Shortcuts, Statistic
from jaxdmon.graphs import Snapshot, block_modularity
from jaxdmon.runtime.programs import BALANCED, FAST_TO_COMPILE, Stage, inline
from jaxdmon.support.checks import flag, listed, number, one_of, require, snapshot_numbers, whole
from jaxdmon.support.settings import setting

MOST_PLACES = 365  # of a cycle. In a longer one, neighbouring snapshots share a place
# A lasting change in any of these, or with many newcomers, may mean other communities.
STRUCTURAL = ("modularity", "mixing", "sizes", "splits", "partners")
# They may also be when those whom training saw have less than this share of the weight.
# Training is then tried every so many snapshots.
KNOWN, RETRY = 1 / 3, 12
# With less than this, the placing of newcomers moves the statistics, even if the network does not.
STEADY = 0.9


class Model(NamedTuple):
    partition: Partition
    limits: Limits


class State(NamedTuple):
    model: Model
    charts: Charts
    memory: Memory
    habits: Habits


class Signs(NamedTuple):
    volume: Array  # the sum of all degrees
    known: Array  # and of those of the nodes that training saw
    has_edges: Array


class Seen(NamedTuple):
    readings: Mapping[str, Reading]
    modularity: Array
    communities: Array
    places: Array  # in the tables of the cycles
    signs: Signs


class Noted(NamedTuple):
    """Of a snapshot, until its charts tell how to remember it."""

    own: Memory
    cells: local.Seen | None


def _before_any(
    width: int, thinning: int, directed: bool, ids: int, is_local: bool, learnt: Partition
) -> tuple[Partition, tuple[Memory, Habits]]:
    rows = ids * (learnt.inputs.table is not None)
    habits = local.nothing(rows * is_local, directed, pairs.all_slots(thinning))
    return learnt.narrowed(width), (nodes.nothing(rows, width, thinning), habits)


def _remember(
    memory: Memory, habits: Habits, snapshot: Snapshot, noted: Noted, *verdict: Array
) -> tuple[Memory, Habits]:
    """The `verdict` is whether the snapshot is ordinary, and whether a change has settled."""
    if noted.cells is not None:
        habits = snapshot.over_variants(local.learn)(habits, noted.cells, *verdict)
    return nodes.remember(memory, snapshot, noted.own, verdict[0]), habits


def _statistics(key: str, value: Any) -> tuple[str | Statistic, ...]:
    """The built-in ones by name and in their order, then the user's."""

    def known(key: str, one: Any) -> Any:
        return one if getattr(one, "read", None) else one_of(key, one, STATISTICS)

    given = listed(key, [value] if isinstance(value, str | Statistic) else value, known)
    own = {one.name: one for one in given if isinstance(one, Statistic)}
    require(given, f"{key} is empty: choose from {', '.join(STATISTICS)}")
    require(not own.keys() & STATISTICS, "a statistic of your own needs a name of its own")
    return *(name for name in STATISTICS if name in given), *own.values()


class Calibrated(Method, conf="method/calibrated"):
    traced, staged, revision = True, True, 5
    false_alarm: float = setting(number, 1e-6, 0.5)
    horizon: int = setting(whole, 1, 100_000)
    statistics: tuple[str | Statistic, ...] = setting(_statistics)
    period: int = setting(whole, 1, 100_000)
    exclude: tuple[int, ...] = setting(snapshot_numbers)
    k: int | None = setting(whole, 2, 64)
    learning_rate: float | None = setting(number, 0, 10, "(]")
    dropout: float | None = setting(number, 0, 1, "[)")
    steps: int = setting(whole, 0, 100_000)
    training: int | None = setting(whole, 1)
    frozen: bool = setting(flag)
    cycles: tuple[int, ...] = setting(listed, whole, 2)

    @property
    def _watched(self) -> dict[str, Statistic]:
        records = (STATISTICS[one] if isinstance(one, str) else one for one in self.statistics)
        return {one.name: one for one in records}

    def statistic(self, name: str) -> Statistic:
        return self._watched[name]

    @property
    def seasons(self) -> Cycles:
        lengths = (self.period,) if self.period > 1 else self.cycles
        return Cycles(lengths, tuple(min(length, MOST_PLACES) for length in lengths))

    def _places(self, snapshot: Snapshot) -> Array:
        """By the clock where the snapshot tells it, and otherwise by counting."""
        places, first, clock = [], 0, snapshot.phases or {}
        for length, size in zip(*self.seasons, strict=True):
            phase = clock.get(length, (snapshot.time % length + 0.5) / length)
            places.append(first + (phase * size).astype(jnp.int32))
            first += size
        return jnp.array(places, jnp.int32)

    def _usable(self, times: Sequence[int]) -> list[int]:
        return [time for time in times if time not in self.exclude]

    def check(self, baseline: Sequence[int], attributes: int) -> None:
        snapshot_numbers("method.exclude", self.exclude, max(baseline, default=0))
        usual_roles(self._usable(baseline), self.period, self.training)
        can_read = attributes or self.statistics != ("attributes",)
        require(can_read, "the only statistic is attributes, and the graphs have none")

    def init(self, key: Array, baseline: Baseline) -> State | Fitted:
        """In stages, since the data decides the shapes of each next one."""
        run, usable = baseline.run, baseline.only(self._usable(baseline.times))
        rule = partial(suited_roles, usable, self.period, self.training)
        roles = run.decide(rule, run(Stage(outline), usable))
        learnt = learn_baseline(self, roles, key, baseline)

        def fitted(width: int) -> Fitted:
            stage = Stage(Calibrated._calibrate, (self, *roles[:2], baseline.span, baseline.times))
            if baseline.draw:
                observe = Stage(Calibrated._observe_all, (self, width, roles))
                partition, known, seen = run(observe, learnt, baseline)
            else:  # it runs once, where a study runs it for each replication
                partition, known, seen = self._observe_all(width, roles, learnt, baseline, run)
                stage = stage._replace(cpu_options=chart_options(partition.inputs))
            limits, charts, scores = run(stage, seen.readings, seen.places)
            scores = scores._replace(modularity=seen.modularity, communities=seen.communities)
            return Fitted(State(Model(partition, limits), charts, *known), scores, roles.training)

        if self.k:
            return fitted(self.k)
        if not baseline.draw:  # the likeliest width compiles while the model trains
            fitted(renewal.with_room(2))
        width = max(2, int(np.asarray(learnt.used).sum(-1).max()))
        return fitted(width if baseline.draw else renewal.with_room(width))

    def observe(
        self, partition: Partition, memory: Memory, habits: Habits, snapshot: Snapshot
    ) -> tuple[Seen, Noted]:
        own, events = nodes.recall(memory, snapshot), events_of(snapshot)
        labels = partition.label(snapshot, None if partition.inputs.table is None else own.contacts)
        members = (jax.nn.one_hot(labels, partition.width, axis=1).T * snapshot.present).T
        measures, own = nodes.measure(snapshot, own, members, events)
        extremes, cells = local.measure(habits, snapshot, own.tags, events)
        summary = summarise(snapshot, members, partition, measures, extremes)

        def readings(summary: Summary) -> Mapping[str, Reading]:
            summary = summary._replace(snapshot=snapshot, communities=labels)
            return OrderedDict((name, read(one, summary)) for name, one in self._watched.items())

        volume = known = snapshot.degree.sum(0)
        if partition.inputs.table is not None and not self.frozen:
            known = (snapshot.degree.T * ~partition.is_stranger(snapshot.ids)).sum(-1)
        each, signs = snapshot.over_variants(readings)(summary), Signs(volume, known, volume > 0)
        seen = Seen(each, block_modularity(summary.blocks), labels, self._places(snapshot), signs)
        return seen, Noted(own, cells)

    @property
    def observing(self) -> Stage:
        return Stage(type(self).observe, (self,), BALANCED)

    def _observe_all(
        self, width: int, roles: Roles, learnt: Partition, baseline: Baseline, run: Any = inline
    ) -> tuple:
        """With a `Runner`, by the very programs that `step` then needs."""
        settings = width, roles.thinning, roles.directed, baseline.nodes, "local" in self._watched
        partition, known = run(Stage(_before_any, settings, FAST_TO_COMPILE), learnt)

        def take(known: tuple[Memory, Habits], snapshot: Snapshot) -> tuple[tuple, Seen]:
            seen, noted = run(self.observing, partition, *known, snapshot)
            verdict = seen.signs.has_edges, np.False_
            return run(Stage(_remember), *known, snapshot, noted, *verdict), seen

        return partition, *(baseline.scan if run is inline else baseline.loop)(take, known)

    def panel(self, readings: Mapping[str, Reading]) -> Panel:
        return Panel(self._watched, readings)

    def _calibrate(
        self, training: tuple, held_out: tuple, span: range, times: tuple, *seen: Any
    ) -> tuple[Limits, Charts, Scores]:
        """Also the baseline, charted against its own past."""
        (readings, places), panel = seen, self.panel(seen[0])
        trains, is_held_out = (np.isin(span, role)[:, None] for role in (training, held_out))
        # Time passes in excluded snapshots too.
        rows = np.searchsorted(times, span).clip(max=len(times) - 1)
        series = jax.tree.map(lambda leaf: leaf[rows], jax.vmap(panel.joined)(readings))
        variance = jnp.where(is_held_out | (trains & panel.is_overall), series.variance, jnp.inf)
        series = series._replace(variance=variance)
        limits, reference, verdicts = calibrate(self, panel, series, places[rows])
        verdicts = jax.tree.map(lambda leaf: leaf[np.array(times) - span.start], verdicts)
        verdicts = verdicts._replace(scores=verdicts.scores.max(-1))
        scores = jax.vmap(partial(as_scores, self, panel, limits, reference))(verdicts)
        return limits, episodes.begin(reference), scores._replace(residuals=None)

    def _chart(
        self, limits: Limits, time: Array, places: Array, *variants: Any
    ) -> tuple[Charts, Scores, Array]:
        """Also whether the snapshot is ordinary. No shape here depends on the graph's size."""
        panel = self.panel(variants[1])
        kinds = panel.among("relative"), panel.among("counts"), panel.each("lag") > 0
        rules = Rules(limits.limit, *kinds, self.seasons, self.frozen)
        is_structural = np.isin(panel.each("name"), STRUCTURAL)

        def chart(charts: Charts, readings: Mapping[str, Reading], signs: Signs) -> tuple:
            reading = panel.charted(panel.joined(readings), limits.relative, limits.knee)
            silent, moves = ~signs.has_edges, signs.known < STEADY * signs.volume
            charts, verdict, course = episodes.step(rules, charts, reading, places, silent, moves)
            is_ordinary = ~(charts.recovery.length > 0).any() & ~silent
            is_due = is_ordinary & (time % RETRY < LASTING) & (signs.known < KNOWN * signs.volume)
            stale = is_due | (course.settled & (course.carried.any(where=is_structural) | moves))
            scores = as_scores(self, panel, limits, charts.reference, verdict)
            scores = scores._replace(ordinary=course.ordinary, settled=course.settled)
            return charts, scores._replace(further=course.further, stale=stale), is_ordinary

        return (jax.vmap(chart) if variants[2].volume.ndim else chart)(*variants)

    def step(self, state: State, snapshot: Snapshot, run: Any = inline) -> tuple[State, Scores]:
        (partition, limits), charts, *known = state
        seen, noted = run(self.observing, partition, *known, snapshot)
        stage = Stage(Calibrated._chart, (self,), chart_options(partition.inputs))
        given = limits, snapshot.time, seen.places, charts, seen.readings, seen.signs
        charts, scores, is_ordinary = run(stage, *given)
        known = run(Stage(_remember), *known, snapshot, noted, is_ordinary, scores.settled)
        scores = scores._replace(modularity=seen.modularity, communities=seen.communities)
        return State(state.model, charts, *known), scores

    def grown(self, state: State, count: int) -> State:
        if not 0 < (rows := state.memory.degree.shape[-2]) < count:
            return state
        pad = np.pad if isinstance(state.memory.degree, np.ndarray) else jnp.pad
        larger = [pad(table, ((0, count - rows), (0, 0))) for table in state.memory[:4]]
        memory = Memory._make([*larger, *state.memory[4:]])
        return state._replace(memory=memory, habits=local.grown(state.habits, count, pad))

    def renew(self, key: Array, state: State, recent: Baseline) -> State | None:
        return renewal.renew(self, key, state, recent)

    @property
    def follows(self) -> bool:
        return not self.frozen

    @property
    def promise(self) -> str:
        return (
            "Scores are in normal deviations. If the network goes on as it has, the "
            f"chance of any false alarm within {self.horizon:,} snapshots is about "
            f"{100 * self.false_alarm:g}%."
        )

    @property
    def shortcuts(self) -> Shortcuts:
        """A subclass, or a user's statistic, may read the snapshot itself."""
        if type(self) is not Calibrated:
            return Shortcuts()
        numbers = "false_alarm", "horizon", "learning_rate", "dropout"
        lanes = {*self._watched} <= {*STATISTICS}
        return Shortcuts(lanes=lanes, numbers=numbers, staged_step=self.step)

    def footprint(self, baseline: int) -> tuple[int, int, int]:
        roles = usual_roles(self._usable(range(baseline)), self.period, self.training)
        return len(roles.training + roles.choosing), 150, 2 * (self.k or MOST_CHOSEN_COMMUNITIES)
