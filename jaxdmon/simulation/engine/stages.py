"""The compiled stages of a replication, for any method.

A stage is a pure function, compiled once for a whole study. Its leading arguments are settings,
fixed at compilation, and the rest are arrays.
"""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdmon.charts import Chart
from jaxdmon.detection.charted import chart_step
from jaxdmon.detection.method import Baseline, Method, Scores, advance, start
from jaxdmon.runtime.programs import FAST_TO_COMPILE, Runner, Stage
from jaxdmon.simulation.engine.drawing import Planned, as_baseline, drawn_for, prepare
from jaxdmon.simulation.engine.sharing import Group
from jaxdmon.simulation.generator import phases, streams
from jaxdmon.simulation.generator.phases import Draw, Phase

# Cells that cross the graph together: one AVX-512 register, and tables that stay in the L2 cache.
CELLS_PER_PASS = 16


class Trace(NamedTuple):
    """Of a phase: [snapshots], or [snapshots, cells]."""

    modularity: Any  # None from a method without it
    ratios: Mapping[str, Any]  # of each statistic's highest chart
    highest: Any = None  # which that is, for the statistics with `residuals`
    residuals: Any = None  # as in `Scores`
    charted: Any = None  # the number under the chart, for a method that may `rechart`


class Scanned(NamedTuple):
    """One replication of a group."""

    baseline: Trace
    planted: Any  # the communities of the last baseline snapshot's nodes; -1 for the absent
    found: Any  # None from a method without them
    monitored: list[Trace]  # by `Group.charts`


def as_trace(scores: Scores, lanes: int = 0, numbers: Any = jnp) -> Trace:
    """A statistic's charts come after so many axes. `numbers` is NumPy, or JAX's."""
    ratios, highest, residuals = OrderedDict(), dict[str, Any](), scores.residuals or {}
    for name, given in scores.ratios.items():
        charts = numbers.asarray(given, "float32")
        charts = charts.reshape(*charts.shape[:lanes], -1)
        known = numbers.where(numbers.isnan(charts), -np.inf, charts)
        ratios[name] = numbers.where(numbers.isnan(charts).all(-1), np.nan, known.max(-1))
        highest |= {name: known.argmax(-1)} if name in residuals else {}
    kept, charted = {name: residuals[name] for name in highest}, None
    if len(ratios) == 1 and scores.columns:
        charted = scores.columns.get(*ratios)
    return Trace(scores.modularity, ratios, highest, kept, charted)


def replay_baseline(method: Method, state: Any, baseline: Baseline) -> Scores:
    return baseline.scan(lambda state, snapshot: advance(method, state, snapshot), state)[1]


def planted_labels(phase: Phase, draws: Draw) -> Array:
    """Of the last snapshot's nodes, and -1 for the absent."""
    nodes, present = phases.attendance(phase, jax.tree.map(lambda leaf: leaf[-1], draws))
    return jnp.where(present is None or present > 0, phase.population.labels[nodes], -1)


def review_baseline(scores: Scores, phase: Phase, draws: Draw) -> tuple[Trace, Array, Any]:
    found = None if scores.communities is None else scores.communities[-1]
    return as_trace(scores, 1), planted_labels(phase, draws), found


def project(method: Method, state: Any, draws: Draw) -> tuple[Array, Any, Draw]:
    """Keep only the attribute directions that the model sees. Their noise is still white."""
    basis, model = method.shortcuts.project(state.model)  # type: ignore[misc]
    return basis, state._replace(model=model), draws.projected(basis)


def _fenced(method: Method, state: Any) -> Any:
    """Fused with its copy into the passes' states, a large one would not vectorise.

    One barrier over all arrays is much the fastest. XLA aborts on it if it makes one kernel of a
    tiny loop, so it is only for a step so large that it comes in stages.
    """
    if method.shortcuts.staged_step:
        return lax.optimization_barrier(state)
    return jax.tree.map(lax.optimization_barrier, state)


def monitor(
    method: Method, places: tuple, capacity: Any, more_ids: int, state: Any, *drawn: Any
) -> Trace:
    """Scan `step` over Phase II. Each snapshot is drawn once, and the cells take it in passes."""
    phase, draws = drawn
    state = method.grown(state, phase.size + more_ids)
    if method.shortcuts.project:
        _, state, draws = project(method, state, draws)
    cells = np.array(places)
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
        return _fenced(method, own_part(following)), as_trace(scores, len(lanes))

    if len(cells) == 1:
        whole = partial(streams.draw_streams, capacity, phase)
        trace = lax.scan(lambda own, draw: take(own, whole(draw)), state, draws)[1]
        return jax.tree.map(lambda leaf: leaf[:, None], trace)

    def take_all(states: Any, draw: Draw) -> tuple[Any, Trace]:
        variants = streams.draw_variants(capacity, phase, draw)

        def take_pass(states: Any, given: tuple) -> tuple[Any, Trace]:
            at, levels = given
            own, trace = take(jax.tree.map(itemgetter(at), states), variants.select(levels.T))
            put = partial(lax.dynamic_update_index_in_dim, index=at, axis=0)  # in place
            return jax.tree.map(put, states, own), trace

        return lax.scan(take_pass, states, (np.arange(len(passes), dtype=np.uint32), passes))

    states = jax.tree.map(lambda leaf: lax.broadcast(leaf, passes.shape[:-1]), own_part(state))
    trace = lax.scan(take_all, states, draws)[1]
    by_cell = (len(draws.time), len(cells) + spare)
    return jax.tree.map(
        lambda leaf: leaf.reshape(by_cell + leaf.shape[2 + has_lanes :])[:, spare:], trace
    )


def rechart(chart: Chart, baseline: Trace, monitored: Trace) -> Trace:
    def run(values: Array) -> Scores:
        step = partial(chart_step, chart, *baseline.ratios)
        return lax.scan(step, chart.fit(baseline.charted), values)[1]

    return monitored._replace(ratios=jax.vmap(run, 1, 1)(monitored.charted).ratios)


def _scan(group: Group, key: Any, planned: list[Planned], run: Runner) -> Scanned:
    design, method, (first, *changed) = group.design, group.method, planned
    baseline = as_baseline(design, first)
    state, scores, *_ = start(method, key, baseline, run)
    more_ids = baseline.nodes - design.graph.nodes
    traces = [
        run(Stage(monitor, (method, family.cells, capacity, more_ids)), state, phase, draws)
        for family, (capacity, phase, draws) in zip(design.families, changed, strict=True)
    ]
    scores = scores or run(Stage(replay_baseline, (method,)), state, baseline)
    scores = Scores(*scores[:4])
    review = Stage(review_baseline, (), FAST_TO_COMPILE)
    before, planted, found = run(review, scores, *first[1:])
    monitored = [
        traces[family]
        if chart is None
        else run(Stage(rechart, (chart,), FAST_TO_COMPILE), before, traces[family])
        for family, chart in group.charts
    ]
    return Scanned(before, planted, found, monitored)


def scan_replication(groups: Sequence[Group], numbers: np.ndarray, run: Runner) -> list[Scanned]:
    """A replication, or a batch of them, of groups on the same graphs whose methods JAX traces."""
    key, planned = prepare(groups[0].design, groups[0].seed, numbers, run)
    planned = drawn_for([group.method for group in groups], planned, run)
    return [_scan(group, key, planned, run) for group in groups]
