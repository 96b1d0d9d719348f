"""A phase of a replication: what its snapshots are drawn from, and their nodes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.graphs import Edges, Snapshot, sparse
from jaxdmon.simulation.generator import dcsbm, texture
from jaxdmon.simulation.generator.alias import AliasTable, alias_table
from jaxdmon.simulation.generator.dcsbm import Population, draw_attributes, draw_blocks
from jaxdmon.simulation.generator.network import Network
from jaxdmon.simulation.generator.normal import normal
from jaxdmon.simulation.generator.texture import Texture


class Phase(NamedTuple):
    keys: Array  # [snapshots, 6]: for attributes, two for counts, two for edges, and for presence
    population: Population  # with rates and centres for each snapshot
    nodes: AliasTable
    ceiling: Array  # rates that no snapshot exceeds, and that replications nearly always share
    times: Array  # the snapshots' numbers
    texture: Texture
    # Unless a change holds in full throughout: the phase without it, and how far it has come.
    unchanged: "Phase | None" = None
    strengths: Array | None = None

    @property
    def size(self) -> int:
        """The nodes of either population."""
        return max(len(self.population.labels), self.unchanged.size if self.unchanged else 0)


class Draw(NamedTuple):
    """What is particular to one snapshot."""

    time: Array
    keys: Array
    centres: Array
    counts: Array  # edges: of each block, or of each stream and level
    pairs: Array | None = None  # each stream's table of pairs of communities
    unchanged: "Draw | None" = None  # whose `counts` are the first edges of each stream
    # Where several methods read them, these are drawn beforehand, in the population's order.
    edges: Edges | None = None
    attributes: Array | None = None

    def projected(self, basis: Array) -> "Draw":
        unchanged = self.unchanged and self.unchanged.projected(basis)
        return self._replace(centres=self.centres @ basis, unchanged=unchanged, attributes=None)


def make_phase(
    keys: tuple[Array, Array], population: Population, graph: Network, times: range, end: int
) -> Phase:
    """`keys` are the phase's own, and one for what runs through all `end` snapshots."""
    snapshots, steady = len(times), dcsbm.usable_rates(population)
    rates = steady * graph.rate_factors(keys[1], steady.shape[-1], times.start, times.stop)
    centres = jnp.broadcast_to(population.centres, (snapshots, *population.centres.shape[-2:]))
    grain = texture.make_texture(keys[1], graph, len(population.labels), times, end)
    if grain.arrived is not None:  # both ends of an edge must have arrived, and degrees stay
        rates /= grain.arrived[:, None, None]
    return Phase(
        jax.random.split(keys[0], (snapshots, 6)),
        population._replace(rates=rates, centres=centres),
        alias_table(population.labels, population.theta, rates.shape[-1]),
        jnp.maximum(rates, steady * graph.peak_factor).max(0),
        jnp.arange(times.start, times.stop),
        grain,
    )


def from_its_start(population: Population, delay: int) -> Population:
    """Rates and centres that vary over snapshots wait for so many."""

    def delayed(series: Array) -> Array:
        return series[(np.arange(len(series)) - delay).clip(0)] if series.ndim > 2 else series

    return population._replace(rates=delayed(population.rates), centres=delayed(population.centres))


def strength_at(phase: Phase, times: Array) -> Array:
    assert phase.strengths is not None
    return jnp.where(times < phase.times[0], 0, phase.strengths[(times - phase.times[0]).clip(0)])


def attendance(phase: Phase, draw: Draw) -> tuple[Array, Array | None]:
    """The nodes' places in the population, the absent last, and which of them are present."""
    nodes = jnp.arange(phase.size)
    tests = texture.attending(phase.texture, draw.keys[5], draw.time - phase.times[0], phase.size)
    if phase.unchanged and phase.unchanged.size != len(phase.population.labels):
        strength = strength_at(phase, draw.time)
        tests.append((nodes < phase.unchanged.size) | (strength > 0))
        tests.append((nodes < len(phase.population.labels)) | (strength < 1))
    if not tests:
        return nodes, None
    here = jnp.array(tests).all(0)
    places = jnp.where(here, here.cumsum(), here.sum() + (~here).cumsum()) - 1
    return nodes.at[places].set(nodes), (nodes < here.sum()).astype(float)


def attributes_of(key: Array, phase: Phase, draw: Draw) -> Array:
    """In the population's order. Those of a change under way lie between the old and the new."""
    new = phase.population._replace(centres=draw.centres)
    if not (phase.unchanged and draw.unchanged and draw.centres.shape[-1]):
        return draw_attributes(key, new._replace(labels=jnp.resize(new.labels, (phase.size,))))
    old, nodes = phase.unchanged.population, jnp.arange(phase.size)[:, None]
    strength = jnp.where(
        nodes < len(old.labels), strength_at(phase, draw.time) * (nodes < len(new.labels)), 1
    )
    noise = normal(key, (phase.size, draw.centres.shape[-1]))
    before, after = (
        sparse.lookup(own.centres, jnp.resize(one.labels, (phase.size,))) + one.noise * noise
        for one, own in ((old, draw.unchanged), (new, draw))
    )
    return (1 - strength) * before + strength * after


def with_nodes(phase: Phase, draw: Draw, edges: Edges) -> Snapshot:
    """Add the attributes. Absent nodes become padding, as a `Detector` would see the graph."""
    ids, present = attendance(phase, draw)
    if (attributes := draw.attributes) is None:
        attributes = attributes_of(draw.keys[0], phase, draw)
    if present is not None:
        places = ids.at[ids].set(jnp.arange(len(ids)))
        senders, receivers = (sparse.lookup(places, ends) for ends in edges[:2])
        both = (jnp.maximum(senders, receivers) < present.sum()).astype(float)
        edges = edges._replace(senders=senders, receivers=receivers, weights=both)
        attributes = attributes[ids] * present[:, None]
    if phase.texture.ids is not None:
        ids = phase.texture.ids[draw.time - phase.times[0], ids]
    degree, present = (
        sparse.degrees(edges, len(ids)),
        jnp.ones(len(ids)) if present is None else present,
    )
    return Snapshot(attributes, edges, degree, present=present, ids=ids, time=draw.time)


def plan_baseline(phase: Phase) -> Draw:
    """Every snapshot's draw, along a leading axis."""
    counts = jax.vmap(dcsbm.count_blocks)(phase.keys[:, 1], phase.population.rates)
    return Draw(phase.times, phase.keys, phase.population.centres, counts)


def baseline_edges(capacity: int, phase: Phase, draw: Draw) -> Edges:
    return draw_blocks(draw.keys[3], draw.counts, phase.nodes, capacity)


def draw_baseline(capacity: int, phase: Phase, draw: Draw) -> Snapshot:
    return with_nodes(phase, draw, draw.edges or baseline_edges(capacity, phase, draw))
