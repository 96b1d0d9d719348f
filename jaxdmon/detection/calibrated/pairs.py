"""How familiar a snapshot's pairs are, from a table of fixed size that a sample of them shares."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.graphs import Edges, sparse
from jaxdmon.graphs.sparse import lookup

# The table has room for ten snapshots of the sample, which tells a mean logarithm to within 0.04.
SLOTS, SAMPLED = 1 << 14, 1536
UNFAMILIAR = 0.1  # what a pair that never met counts as, where chance gives 1


def thinning(events: float, nodes: int) -> int:
    """One pair in so many is sampled. It is a power of four, so that replications agree in it."""
    return 4 ** max(0, round(math.log(max(min(events, nodes**2 / 2), 1) / SAMPLED, 4)))


def all_slots(one_in: int) -> int:
    """For a table of all pairs: one for about 24 events, among which 50 more would stand out."""
    return min(max(SAMPLED * one_in // 24, 1 << 10), 1 << 16)


def _hashed(edges: Edges, tags: Array) -> Array:
    """32 bits for each edge's pair, from its nodes' `tags`, by MurmurHash's finishing steps."""
    first, second = (lookup(tags.astype(jnp.uint32), ends) for ends in edges[:2])
    mixed = first * second + (first + second) * np.uint32(0x9E3779B1)
    return (mixed ^ (mixed >> 15)) * np.uint32(0x85EBCA6B)


def slots_of(edges: Edges, tags: Array, slots: int = SLOTS) -> Array:
    mixed = _hashed(edges, tags)
    return ((mixed ^ (mixed >> 13)) % slots).astype(jnp.int32)


def sample(edges: Edges, tags: Array, one_in: int) -> Edges:
    """The edges whose pair is sampled, by its nodes' `tags`."""
    if one_in == 1:
        return edges._replace(bundles=None)
    places = jnp.arange(count := len(edges.senders))
    is_sampled = (_hashed(edges, tags) <= np.uint32(2**32 // one_in)) & (places < edges.stop.max())
    is_sampled &= places >= edges.start.min()
    places = sparse.first_places(is_sampled, 2 * count // one_in + 64)
    columns = jax.tree.map(lambda column: lookup(column, places.clip(0, count - 1)), edges[:3])
    return Edges(*columns, *((places < end[..., None]).sum(-1) for end in edges[3:5]))


def lifts(
    sampled: Edges, tags: Array, past: tuple[Array, Array, Array], degree: Array, step: Any
) -> tuple[Array, Array, Array]:
    """Mean log ratios of a pair's weight to what degrees predict.

    They are of the pairs in the `past` (its table, its degrees and their sum), of the pairs now,
    and of the events now. Also returns how many pairs each is of, and the snapshot's own table.
    Variants are a last axis.
    """
    senders, receivers, slots = *sampled[:2], slots_of(sampled, tags)
    weights = sampled.weigh(jnp.ones((len(slots), *sampled.start.shape)))
    own = sparse.binned(sampled, slots, SLOTS)
    shared = lookup(own, slots)

    def log_ratios(seen: Array, degrees: Array, volume: Array, least: Any) -> tuple[Array, Array]:
        expected = lookup(degrees, senders) / volume.clip(1e-30) * lookup(degrees, receivers)
        ratios = jnp.where(expected > 0, seen / (expected + least), 0)
        return jnp.log(UNFAMILIAR + ratios), expected > 0

    # A pair that is there now has at least one event, however sparse the snapshot.
    now, _ = log_ratios(shared, degree, degree.sum(0), step)
    before, known = log_ratios(lookup(past[0], slots), *past[1:], least=0)
    once = weights / shared.clip(1e-30)
    each = (before, once * known), (now, once), (now, weights)
    means = [(logs * shares).sum(0) / shares.sum(0).clip(1e-30) for logs, shares in each]
    # A mean over events rests on the heavy pairs, as if there were so many of equal weight.
    heavy = weights.sum(0) ** 2 / (weights * shared).sum(0).clip(1e-30)
    return jnp.stack(means), jnp.stack([(once * known).sum(0), once.sum(0), heavy]), own
