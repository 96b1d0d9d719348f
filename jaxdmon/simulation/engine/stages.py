"""The compiled stages of a replication, for any method.

A stage is a pure function, compiled once for a whole study. Its leading arguments are settings,
fixed at compilation, and the rest are arrays.
"""

from collections import OrderedDict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdmon.charts import Chart
from jaxdmon.detection.charted import chart_step
from jaxdmon.detection.method import Baseline, Method, Scores, advance, start
from jaxdmon.runtime.keys import replication_keys
from jaxdmon.runtime.programs import FAST_TO_COMPILE, Runner, Stage
from jaxdmon.simulation.engine.sharing import Design, Family, Group
from jaxdmon.simulation.generator import phases, streams
from jaxdmon.simulation.generator.dcsbm import capacity_for
from jaxdmon.simulation.generator.phases import Draw, Phase, make_phase
from jaxdmon.support.checks import require

# Cells that cross the graph together: one AVX-512 register, and tables that stay in the L2 cache.
CELLS_PER_PASS = 16


class Planned(NamedTuple):
    capacity: Any  # edge slots
    phase: Phase
    draws: Draw


class Trace(NamedTuple):
    """Of a phase: [snapshots], or [snapshots, cells]."""

    modularity: Any  # None from a method without it
    ratios: Mapping[str, Any]


class Scanned(NamedTuple):
    """One replication of a group."""

    baseline: Trace
    planted: Any  # the communities of the last baseline snapshot's nodes; -1 for the absent
    found: Any  # None from a method without them
    monitored: list[Trace]  # by `Group.charts`


def populate(design: Design, seed: Array, replication: Array) -> tuple[Array, list[Phase]]:
    """The method's key, then Phase I, then each family's Phase II."""
    keys = replication_keys(seed, replication)
    graph, change, end = design.graph, design.baseline, design.baseline + design.monitored
    before = graph.populate(keys.population)
    made = [make_phase(keys.baseline, keys.wander, before, graph, range(change))]
    for family in design.families:
        after = family.scenario.change(keys.change, before, graph, design.monitored)
        made.append(make_phase(keys.monitored, keys.wander, after, graph, range(change, end)))
    return keys.method, made


def prepare(design: Design, seed: int, numbers: Any, run: Runner) -> tuple[Any, list[Planned]]:
    def quickly(function: Any, settings: tuple, *arrays: Any) -> Any:
        return run(Stage(function, settings, FAST_TO_COMPILE), *arrays)

    key, (first, *second) = quickly(populate, (design,), np.full_like(numbers, seed), numbers)
    capacity = capacity_for(np.asarray(first.ceiling, float).sum((-2, -1)).max() / 2)
    planned = [Planned(capacity, first, quickly(phases.plan_baseline, (), first))]
    for family, phase in zip(design.families, second, strict=True):
        capacities = streams.stream_capacity(np.asarray(phase.ceiling, float), family.levels)
        draws = quickly(streams.plan_streams, (family.levels,), phase)
        planned.append(Planned(capacities, phase, draws))
    for slots, _, draws in planned:
        fits = (np.asarray(draws.counts).max(-1) <= np.array(slots)).all()
        require(fits, "a snapshot overran its edge capacity")
        require(np.isfinite(draws.centres).all(), "the scenario's centres are not finite")
    return key, planned


def as_baseline(design: Design, planned: Planned) -> Baseline:
    span, draw = range(design.baseline), Stage(phases.draw_baseline, (planned.capacity,))
    return Baseline(
        planned.draws, span, (*span,), design.graph.nodes, draw=draw, shared=planned.phase
    )


def _trace(scores: Scores, lanes: int = 0) -> Trace:
    """With the highest of a statistic's charts, which come after so many axes."""
    ratios = {name: jnp.asarray(one, float) for name, one in scores.ratios.items()}
    highest = {name: jnp.nanmax(one, range(lanes, one.ndim)) for name, one in ratios.items()}
    return Trace(scores.modularity, OrderedDict(highest))


def replay_baseline(method: Method, state: Any, baseline: Baseline) -> Scores:
    return baseline.scan(lambda state, snapshot: advance(method, state, snapshot), state)[1]


def review_baseline(scores: Scores, phase: Phase, draws: Draw) -> tuple[Trace, Array, Any]:
    ids, present = phases.attendance(phase, draws.keys[-1])
    planted = jnp.where(present > 0, phase.population.labels[ids], -1)
    found = None if scores.communities is None else scores.communities[-1]
    return _trace(scores, 1), planted, found


def project(method: Method, state: Any, draws: Draw) -> tuple[Array, Any, Draw]:
    """Keep only the attribute directions that the model sees. Their noise is still white."""
    basis, model = method.shortcuts.project(state.model)  # type: ignore[misc]
    return basis, state._replace(model=model), draws._replace(centres=draws.centres @ basis)


def monitor(method: Method, family: Family, capacity: Any, state: Any, *drawn: Any) -> Trace:
    """Scan `step` over Phase II. Each snapshot is drawn once, and the cells take it in passes."""
    phase, draws = drawn
    state = method.grown(state, len(phase.population.labels))
    if method.shortcuts.project:
        _, state, draws = project(method, state, draws)
    cells = np.array(family.cells)
    has_lanes = method.shortcuts.lanes and len(cells) > 1
    lanes = (min(CELLS_PER_PASS, len(cells)),) * has_lanes
    # Cells come smallest first, so the pass with spare places is the cheapest one.
    spare = -len(cells) % max((1, *lanes))
    passes = np.pad(cells, ((spare, 0), (0, 0)), "edge").reshape(-1, *lanes, 2)

    def own_part(whole: Any) -> Any:
        return whole._replace(model=None) if has_lanes else whole

    def take(own: Any, snapshot: Any) -> tuple[Any, Trace]:
        whole = own._replace(model=state.model) if has_lanes else own
        following, scores = advance(method, whole, snapshot)
        # Fused with its copy into the passes' states, a large one would not vectorise.
        return lax.optimization_barrier(own_part(following)), _trace(scores, len(lanes))

    if len(cells) == 1:
        whole = partial(streams.draw_streams, capacity, phase)
        trace = lax.scan(lambda own, draw: take(own, whole(draw)), state, draws)[1]
        return jax.tree.map(lambda leaf: leaf[:, None], trace)

    def take_all(states: Any, draw: Draw) -> tuple[Any, Trace]:
        variants = streams.draw_variants(capacity, phase, draw)
        return lax.map(lambda one: take(one[0], variants.select(one[1].T)), (states, passes))

    states = jax.tree.map(lambda leaf: lax.broadcast(leaf, passes.shape[:-1]), own_part(state))
    trace = lax.scan(take_all, states, draws)[1]
    return jax.tree.map(lambda leaf: leaf.reshape(len(leaf), -1)[:, spare:], trace)


def rechart(chart: Chart, baseline: Trace, monitored: Trace) -> Trace:
    def run(values: Array) -> Scores:
        step = partial(chart_step, chart, *baseline.ratios)
        return lax.scan(step, chart.fit(baseline.modularity), values)[1]

    return monitored._replace(ratios=jax.vmap(run, 1, 1)(monitored.modularity).ratios)


def scan_replication(group: Group, numbers: np.ndarray, run: Runner) -> Scanned:
    """A replication, or a batch of them, of a method that JAX traces."""
    design, method = group.design, group.method
    key, (first, *changed) = prepare(design, group.seed, numbers, run)
    baseline = as_baseline(design, first)
    state, scores, *_ = start(method, key, baseline, run)
    traces = [
        run(Stage(monitor, (method, family, capacity)), state, phase, draws)
        for family, (capacity, phase, draws) in zip(design.families, changed, strict=True)
    ]
    scores = scores or run(Stage(replay_baseline, (method,)), state, baseline)
    scores = Scores(*scores[:3])
    before, planted, found = run(Stage(review_baseline, (), FAST_TO_COMPILE), scores, *first[1:])
    monitored = [
        traces[family]
        if chart is None
        else run(Stage(rechart, (chart,), FAST_TO_COMPILE), before, traces[family])
        for family, chart in group.charts
    ]
    return Scanned(before, planted, found, monitored)
