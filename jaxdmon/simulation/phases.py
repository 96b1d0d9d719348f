"""A phase of a replication, and the baseline's snapshots."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxdmon.graphs import Edges, Snapshot, sparse
from jaxdmon.simulation.alias import AliasTable, alias_table
from jaxdmon.simulation.dcsbm import (
    Population,
    count_blocks,
    draw_attributes,
    draw_blocks,
    usable_rates,
)


class Phase(NamedTuple):
    """What the snapshots of a phase are drawn from."""

    keys: Array  # [snapshots, 5]: for the attributes, then two for counts and two for edges
    population: Population  # with rates and centres for each snapshot
    nodes: AliasTable


class Step(NamedTuple):
    """What is particular to one snapshot."""

    keys: Array
    centres: Array
    counts: Array  # edges: of each block in Phase I, and of each stream and level in Phase II
    pairs: Array | None = None  # Phase II's table of pairs of communities for each stream


def make_phase(key: Array, population: Population, snapshots: int) -> Phase:
    def over_time(matrix: Array) -> Array:
        return jnp.broadcast_to(matrix, (snapshots, *matrix.shape[-2:]))

    rates, centres = over_time(usable_rates(population)), over_time(population.centres)
    return Phase(
        jax.random.split(key, (snapshots, 5)),
        population._replace(rates=rates, centres=centres),
        alias_table(population.labels, population.theta, rates.shape[-1]),
    )


def with_attributes(phase: Phase, step: Step, edges: Edges) -> Snapshot:
    attributes = draw_attributes(step.keys[0], phase.population._replace(centres=step.centres))
    return Snapshot(attributes, edges, sparse.degrees(edges, len(attributes)))


def plan_baseline(phase: Phase) -> Step:
    """Every snapshot's step, along a leading axis."""
    counts = jax.vmap(count_blocks)(phase.keys[:, 1], phase.population.rates)
    return Step(phase.keys, phase.population.centres, counts)


def draw_baseline(capacity: int, phase: Phase, step: Step) -> Snapshot:
    return with_attributes(
        phase, step, draw_blocks(step.keys[3], step.counts, phase.nodes, capacity)
    )
