"""The snapshots of one phase, drawn once for all cells that differ only in λ.

Poisson edges add up. A snapshot has one stream of edges within communities and one between them,
and a cell takes a Poisson number of the first edges of each. The first stream is stored backwards
in front of the second, so that every cell is one window of one list.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.graphs import Edges, Snapshot, sparse
from jaxdmon.simulation.alias import AliasTable, alias_table
from jaxdmon.simulation.dcsbm import (
    Population,
    capacity_for,
    draw_attributes,
    draw_endpoints,
    pair_table,
)
from jaxdmon.simulation.poisson import poisson

Capacity = tuple[int, int]  # edge slots of the two streams


class Phase(NamedTuple):
    """What a phase is drawn from."""

    key: Array
    population: Population  # with rates and centres for each snapshot
    levels: Array  # [2, levels]: the factors that cells put on each stream's rates

    def capacity(self) -> Capacity:
        """Room for the largest cell, on the host. Leading axes over replications are allowed."""
        rates, levels = np.asarray(self.population.rates, float), np.asarray(self.levels, float)
        within = np.trace(rates, axis1=-2, axis2=-1)
        streams = (within, rates.sum((-2, -1)) - within)
        first, second = (
            capacity_for(max(stream.max(), 0) / 2 * levels[..., index, :].max())
            for index, stream in enumerate(streams)
        )
        return first, second


class Step(NamedTuple):
    """What is particular to one snapshot."""

    keys: Array  # [3]: for each stream's edges, and for the attributes
    pairs: Array  # [2, communities²]: each stream's table of pairs of communities
    counts: Array  # [2, levels]: edges taken from each stream
    centres: Array


class Series(NamedTuple):
    """A phase, prepared so that any snapshot is cheap to draw."""

    population: Population
    nodes: AliasTable
    steps: Step  # with a leading axis over snapshots


def make_phase(key: Array, population: Population, snapshots: int, levels: np.ndarray) -> Phase:
    def over_time(matrix: Array) -> Array:
        return jnp.broadcast_to(matrix, (snapshots, *matrix.shape[-2:]))

    rates, centres = over_time(population.rates), over_time(population.centres)
    return Phase(key, population._replace(rates=rates, centres=centres), jnp.asarray(levels, float))


def plan(phase: Phase) -> Series:
    population = phase.population
    snapshots, communities = population.rates.shape[:2]
    keys = jax.random.split(phase.key, (snapshots, 5))
    within = jnp.eye(communities, dtype=bool)
    streams = jnp.where(jnp.stack([within, ~within]), population.rates[:, None], 0)
    expected, pairs = jax.vmap(jax.vmap(lambda rates: pair_table(population, rates)))(streams)
    count_all = jax.vmap(jax.vmap(jax.vmap(poisson, (None, 0))))
    counts = count_all(keys[:, 3:], expected[..., None] * phase.levels)
    nodes = alias_table(population.labels, population.theta, communities)
    return Series(population, nodes, Step(keys[:, :3], pairs, counts, population.centres))


def draw(series: Series, step: Step, capacity: Capacity) -> Snapshot:
    """One snapshot at the first level of each stream."""
    within, between = (
        draw_endpoints(step.keys[stream], step.pairs[stream], series.nodes, capacity[stream])
        for stream in range(2)
    )
    senders, receivers = (jnp.concatenate([within[end][::-1], between[end]]) for end in range(2))
    starts, stops = _windows(step, capacity)
    edges = Edges(senders, receivers, None, starts[0], stops[0])
    attributes = draw_attributes(step.keys[2], series.population._replace(centres=step.centres))
    return Snapshot(attributes, edges, sparse.degrees(edges, len(attributes)))


def _windows(step: Step, capacity: Capacity) -> tuple[Array, Array]:
    return capacity[0] - step.counts[0], capacity[0] + step.counts[1]


class Variants(NamedTuple):
    """One snapshot at every combination of levels."""

    snapshot: Snapshot
    cuts: Array  # [2, levels]: where each level's window starts, and where it stops
    degrees: Array  # [2, levels, nodes]: the degrees from all edges before each cut

    def select(self, cells: Array) -> Snapshot:
        """The variants for `cells`, a [2, count] array of each stream's level."""
        start, stop = (sparse.lookup(self.cuts[stream], cells[stream]) for stream in range(2))
        before, after = (sparse.lookup(self.degrees[stream], cells[stream]) for stream in range(2))
        edges = self.snapshot.edges._replace(start=start, stop=stop)
        return self.snapshot._replace(edges=edges, degree=(after - before).T)


def draw_variants(series: Series, step: Step, capacity: Capacity) -> Variants:
    snapshot, cuts = draw(series, step, capacity), jnp.stack(_windows(step, capacity))
    degrees = sparse.prefix_degrees(snapshot.edges, len(snapshot.degree), cuts.ravel())
    return Variants(snapshot, cuts, degrees.reshape(*cuts.shape, -1))


def fits(series: Series, capacity: Capacity) -> Array:
    return (series.steps.counts <= jnp.array(capacity)[:, None]).all()
