"""The stages that draw a replication's graphs, once for all the methods that read them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdmon.detection.method import Baseline, Method
from jaxdmon.runtime.keys import replication_keys
from jaxdmon.runtime.programs import FAST_TO_COMPILE, Runner, Stage
from jaxdmon.simulation.engine.sharing import Design
from jaxdmon.simulation.generator import phases, streams
from jaxdmon.simulation.generator.dcsbm import capacity_for
from jaxdmon.simulation.generator.phases import Draw, Phase, attributes_of, make_phase
from jaxdmon.simulation.generator.texture import newcomers
from jaxdmon.support.checks import require


class Planned(NamedTuple):
    capacity: Any  # edge slots: of all blocks, or of each stream
    phase: Phase
    draws: Draw

    @property
    def sampler(self) -> Any:
        return streams.draw_streams if isinstance(self.capacity, tuple) else phases.draw_baseline


def populate(design: Design, seed: Array, replication: Array) -> tuple[Array, list[Phase]]:
    """The method's key, then Phase I, then each family's Phase II."""
    keys = replication_keys(seed, replication)
    graph, change, end = design.graph, design.baseline, design.snapshots
    before = graph.populate(keys.population)
    made = [make_phase((keys.baseline, keys.wander), before, graph, range(change), end)]
    second = partial(
        make_phase, (keys.monitored, keys.wander), graph=graph, times=range(change, end), end=end
    )
    for scenario, timing, *_ in design.families:
        after = scenario.change(keys.change, before, graph, design.monitored)
        phase = second(phases.from_its_start(after, timing.start - 1))
        if (strengths := timing.strengths(design.monitored)).min() < 1 or graph.persist:
            unchanged = second(before)
            grain = (phase if phase.size >= unchanged.size else unchanged).texture
            phase = phase._replace(
                texture=grain, unchanged=unchanged, strengths=jnp.asarray(strengths)
            )
        made.append(phase)
    return keys.method, made


def _capacity(phase: Phase, levels: streams.Levels | None) -> Any:
    ceiling = np.asarray(phase.ceiling, float)
    if levels is None:
        return capacity_for(ceiling.sum((-2, -1)).max() / 2)
    room = streams.stream_capacity(ceiling, levels)
    if phase.unchanged:
        return tuple(map(max, room, _capacity(phase.unchanged, streams.UNCHANGED)))
    return room


def prepare(design: Design, seed: int, numbers: Any, run: Runner) -> tuple[Any, list[Planned]]:
    def quickly(function: Any, settings: tuple, *arrays: Any) -> Any:
        return run(Stage(function, settings, FAST_TO_COMPILE, is_lifted=bool(settings)), *arrays)

    key, made = quickly(populate, (design,), np.full_like(numbers, seed), numbers)

    def plan(phase: Phase, levels: streams.Levels | None) -> Draw:
        if levels is None:
            return quickly(phases.plan_baseline, (), phase)
        return quickly(streams.plan_streams, (levels,), phase)

    in_streams = design.graph.persist or design.graph.bursts
    levels = [streams.UNCHANGED if in_streams else None, *(one.levels for one in design.families)]
    plans = [*map(plan, made, levels)]  # they compile before any result is awaited
    planned = [*map(Planned, map(_capacity, made, levels), made, plans)]
    for slots, _, draws in planned:
        fits = (np.asarray(draws.counts).max(-1) <= np.array(slots)).all()
        require(fits, "a snapshot overran its edge capacity")
        require(np.isfinite(draws.centres).all(), "the scenario's centres are not finite")
    return key, planned


def as_baseline(design: Design, planned: Planned) -> Baseline:
    span, draw = range(design.baseline), Stage(planned.sampler, (planned.capacity,))
    ids = design.graph.nodes + newcomers(design.graph, design.snapshots)
    return Baseline(planned.draws, span, (*span,), ids, draw=draw, shared=planned.phase)


def draw_all(capacity: Any, with_attributes: bool, phase: Phase, draws: Draw) -> Draw:
    sample = streams.stream_edges if isinstance(capacity, tuple) else phases.baseline_edges

    def one(draw: Draw) -> tuple:
        attributes = attributes_of(draw.keys[0], phase, draw) if with_attributes else None
        return sample(capacity, phase, draw), attributes

    edges, attributes = lax.map(one, draws)
    return draws._replace(edges=edges, attributes=attributes)


def drawn_for(methods: Sequence[Method], planned: list[Planned], run: Runner) -> list[Planned]:
    """What several methods read is drawn beforehand. One alone draws as it goes, in the cache."""
    if len(methods) == 1:
        return planned
    readers = [one.shortcuts for one in methods if not one.shortcuts.edges_only]
    counts = len(readers), *[sum(not one.project for one in readers)] * (len(planned) - 1)
    return [
        one._replace(draws=run(Stage(draw_all, (one.capacity, count > 1)), one.phase, one.draws))
        for one, count in zip(planned, counts, strict=True)
    ]
