"""What the default method remembers of each node, and the measures of a snapshot that need it.

Arrays have a row per node, and may end in an axis over variants.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxdmon.detection.calibrated import pairs
from jaxdmon.graphs import Snapshot, sparse
from jaxdmon.graphs.spectral import regularised
from jaxdmon.runtime.keys import replication_key

ROUNDS = 5
KEPT = 0.85  # of what is remembered, from one snapshot to the next: like a mean of twelve
# Twice Parisi's constant. No random graph of mean degree d has two halves that keep a greater
# surplus of their edges than this over √d (Dembo, Montanari and Sen 2017).
CHANCE_BISECTION = 1.526
# A Poisson count hardly ever exceeds its mean by more deviations.
ORDINARY_SURPLUS = 4.0
# This share of a node's weight counts as further contact with its community, or a hub that talks to
# all alike would carry its weight to another one each time.
LOYALTY = 0.2


class Memory(NamedTuple):
    """Degrees and pairs are those of ordinary snapshots alone."""

    degree: Array  # [nodes, 1]
    division: Array  # [nodes, 1]: its entry in the vector that best divides its community
    tag: Array  # [nodes, 1]: a random number that it keeps
    contacts: Array  # [nodes, k]: its weight to each community
    pairs: Array  # [slots]: their weight
    thinning: Array  # [0, n]: one pair in n has a slot. It is a shape, since it decides others
    volume: Array  # the sum of all degrees

    @property
    def tags(self) -> Array:
        """[nodes]. Variants share them."""
        return self.tag.reshape(len(self.tag), -1)[:, 0]


def nothing(nodes: int, k: int, thinning: int = 1) -> Memory:
    rows = (jnp.zeros((nodes, width)) for width in (1, 1, 1, k))
    return Memory._make(
        [*rows, jnp.zeros(pairs.SLOTS * (nodes > 0)), jnp.zeros((0, thinning)), jnp.zeros(())]
    )


def _by_node(snapshot: Snapshot, values: Array) -> Array:
    """[nodes] or [nodes, columns], to fit [nodes, columns, *variants]."""
    return jnp.expand_dims(values, range(values.ndim, snapshot.degree.ndim + 1))


def recall(memory: Memory, snapshot: Snapshot) -> Memory:
    """The rows of the snapshot's nodes. A newcomer draws its numbers by its time and place."""
    present, lanes = _by_node(snapshot, snapshot.present), snapshot.degree.ndim > 1

    def rows(table: Array) -> Array:
        table = jnp.moveaxis(table, 0, -1) if lanes else table
        if not len(table):
            return jnp.zeros((len(present), *table.shape[1:]))
        return table.at[snapshot.ids].get(mode="fill", fill_value=0) * present

    degree, division, tag, contacts = map(rows, memory[:4])
    drawn = jax.random.uniform(replication_key(1, snapshot.time), (len(present), 2))
    drawn = _by_node(snapshot, drawn) * present
    # A little noise lets the search leave a division that is no longer the best.
    division += 2 * drawn[:, :1] - present
    tag = jnp.where(tag == 0, jnp.floor(drawn[:, 1:] * 2**23) + present, tag)
    return Memory(degree, division, tag, contacts, *memory[4:])


def remember(memory: Memory, snapshot: Snapshot, own: Memory, is_ordinary: Array) -> Memory:
    """`own` is what `measure` gave."""
    lanes = snapshot.degree.ndim > 1
    if not memory.degree.size:
        return memory
    ids = jnp.where(snapshot.present > 0, snapshot.ids, memory.degree.shape[-2])
    tables = [jnp.moveaxis(table, 0, -1) if lanes else table for table in memory[:4]]
    kept = jnp.where(is_ordinary, KEPT, 1)
    tables[0] = (kept * tables[0]).at[ids].add(is_ordinary * own.degree, mode="drop")
    tables[1:] = (
        one.at[ids].set(rows, mode="drop") for one, rows in zip(tables[1:], own[1:4], strict=True)
    )
    tables = [jnp.moveaxis(table, -1, 0) if lanes else table for table in tables]
    table = kept[..., None] * memory.pairs + is_ordinary[..., None] * own.pairs
    volume = kept * memory.volume + is_ordinary * own.volume
    return Memory._make([*tables, table, memory.thinning, volume])


class Measures(NamedTuple):
    """Variants are a leading axis."""

    blocks: Array  # [k, k]
    halves: Array  # [k]: how much better than chance each community divides in two
    lifts: Array  # [3]: see `pairs.lifts`
    pairs: Array  # [3]: how many each is of
    burst: Array  # the weight by which the most unusual node exceeds its ordinary range
    lone: Array  # how many nodes have a single event


def _centred(values: Array, weights: Array, members: Array) -> Array:
    """Less each community's weighted mean."""
    means = (weights * values).sum(0) / weights.sum(0).clip(1e-30)
    return values - (members * means).sum(1, keepdims=True)


def _division(snapshot: Snapshot, start: Array, members: Array) -> Array:
    """Each community's second eigenvector, of size 1. Sharing no node, they share a column."""
    weights = members * snapshot.degree[:, None]
    inverse = 1 / regularised(snapshot).degree[:, None].clip(1e-30)

    def improve(_: int, values: Array) -> Array:
        # The shift lets the top of the spectrum outgrow the bottom.
        return inverse * sparse.product(snapshot.edges, values) + 0.1 * values

    values = lax.fori_loop(0, ROUNDS, improve, _centred(start, weights, members))
    values = _centred(values, weights, members)
    size = (weights * values**2).sum(0) / weights.sum(0).clip(1e-30)
    scale = (members * lax.rsqrt(size + 1e-20)).sum(1, keepdims=True)
    return jnp.where(snapshot.degree[:, None] > 0, values * scale, 0)


def _standing_out(surplus: Array) -> Array:
    """The largest, less the third largest: what many nodes do is the network's doing."""
    rest = surplus = surplus.clip(0)
    for _ in range(2):
        rest = jnp.where(jax.nn.one_hot(rest.argmax(0), len(rest), axis=0), 0, rest)
    return surplus.max(0) - rest.max(0)


def measure(
    snapshot: Snapshot, own: Memory, members: Array, events: Array
) -> tuple[Measures, Memory]:
    """`members` is [nodes, k]. Also returns what is to be remembered of the snapshot."""
    degree = snapshot.degree[:, None]
    weights, is_linked = members * degree, degree > 0
    volumes, unit = weights.sum(0), degree.sum((0, 1)) / (2 * events).clip(1e-30)
    division = _division(snapshot, own.division, members)
    sides = _centred(jnp.sign(division), weights, members)
    heard, contacts = jnp.split(
        sparse.product(snapshot.edges, jnp.hstack([sides, members])), [1], 1
    )

    mean_degree = volumes / unit.clip(1e-30) / (members * is_linked).sum(0).clip(1)
    surplus = (members * sides * heard).sum(0) / volumes.clip(1e-30)
    halves = (surplus - CHANCE_BISECTION * lax.rsqrt(mean_degree.clip(1e-9))).clip(0)

    lifts, table = jnp.zeros((*degree.shape[2:], 3)), own.pairs
    counts = lifts
    if table.size:
        step = 1 if snapshot.step is None else snapshot.step
        sampled = pairs.sample(snapshot.edges, own.tags, own.thinning.shape[-1])
        past = table.T, own.degree[:, 0], own.volume
        found = pairs.lifts(sampled, own.tags, past, snapshot.degree, step)
        lifts, counts, table = (one.T for one in found)

    usual = own.degree * degree.sum(0) / own.degree.sum(0).clip(1e-30)
    burst = _standing_out(
        (degree - usual - ORDINARY_SURPLUS * jnp.sqrt(unit * (usual + unit)))[:, 0]
    )
    lone = (is_linked & (degree < 1.5 * unit)).sum((0, 1))
    blocks = jnp.einsum("nr...,ns...->...rs", members, contacts)
    measures = Measures(blocks, halves.T, lifts, counts, burst * (own.volume > 0), lone)
    contacts += KEPT * own.contacts + LOYALTY * weights
    return measures, Memory(
        degree, division, own.tag, contacts, table, own.thinning, volumes.sum(0)
    )
