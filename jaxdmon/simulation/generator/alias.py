"""Alias tables: draw a node of a given community in proportion to θ, in constant time."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdmon.graphs.sparse import lookup


class AliasTable(NamedTuple):
    """A slot per node, grouped by community. A slot holds its own node and one stand-in."""

    first: Array  # [communities]: where each community's slots begin
    size: Array  # [communities]
    slots: Array  # [nodes, 3]: the chance of the own node in units of 2^-31, it, and the stand-in

    def draw(self, community: Array, word: Array) -> Array:
        """Turn 32 random bits into a node: word x size has the slot above and a coin below."""
        size = lookup(self.size, community).astype(jnp.uint32)
        slot = lookup(self.first, community) + scale_word(word, size).astype(jnp.int32)
        keep = (word * size) >> 1 < lookup(self.slots.ravel(), 3 * slot)
        return lookup(self.slots.ravel(), 3 * slot + jnp.where(keep, 1, 2)).astype(jnp.int32)


def scale_word(word: Array, size: Array) -> Array:
    """⌊word x size / 2^32⌋ in 32 bits. `lax.mulhi` fails to compile in a sharded program."""
    word_high, word_low, size_high, size_low = word >> 16, word & 0xFFFF, size >> 16, size & 0xFFFF
    first = word_high * size_low + (word_low * size_low >> 16)
    second = word_low * size_high + (first & 0xFFFF)
    return word_high * size_high + (first >> 16) + (second >> 16)


@jax.jit(static_argnames="count")
def steady_sums(values: Array, labels: Array, count: int) -> Array:
    """By label, of values that are at least 0, and the same in whatever order a device adds.

    They are added as whole digits below each label's largest value.
    """
    width = min(31 - len(values).bit_length(), 20)
    unit = jnp.ldexp(1.0, jnp.frexp(jax.ops.segment_max(values, labels, count).clip(1e-30))[1])
    places = 2.0 ** (width * np.arange(1, 2 + 40 // width))
    digits = jnp.floor((values / unit[labels])[:, None] * places) % 2**width
    sums = jax.ops.segment_sum(digits.astype(jnp.int32), labels, count)
    return unit * sum(sums[:, at] / place for at, place in enumerate(places))


def _masses(labels: Array, theta: Array, size: Array, full: int) -> Array:
    """θ as whole numbers that average exactly `full` in each community. `labels` ascend."""
    total = partial(jax.ops.segment_sum, segment_ids=labels, num_segments=len(size))
    sums = steady_sums(theta, labels, len(size))
    share = jnp.where(sums[labels] > 0, theta / sums[labels], 1 / size[labels])
    masses = (share * (size * (full * (1 - 2.0**-21)))[labels]).astype(jnp.uint32)
    # What rounding down left over goes evenly to the nodes that have a share.
    takes = (share > 0).astype(jnp.uint32)
    left, takers = size.astype(jnp.uint32) * full - total(masses), total(takes)
    rank = takes.cumsum() - 1 - (takers.cumsum() - takers)[labels]
    each, rest = jnp.divmod(left, jnp.maximum(takers, 1))
    return masses + takes * (each[labels] + (rank < rest[labels]))


@jax.jit(static_argnames="communities")
def alias_table(labels: Array, theta: Array, communities: int) -> AliasTable:
    """Heavy nodes fill the light ones' slots in order, so running totals tell who fills which.

    A heavy node that gives too much is filled by the next. All totals are whole numbers.
    """
    bits = min(31 - (len(labels) - 1).bit_length(), 22)
    size = jax.ops.segment_sum(jnp.ones_like(labels), labels, communities)
    labels, node, theta = lax.sort((labels, jnp.arange(len(labels)), theta), num_keys=2)
    masses = _masses(labels, theta, size, full := 1 << bits)
    kept = jnp.minimum(masses, full)
    lacking, spare = (full - kept).cumsum(), (masses - kept).cumsum()
    find = partial(jnp.searchsorted, method="scan_unrolled")
    is_heavy = masses > full
    overdrawn = jnp.where(is_heavy, lacking[find(lacking, spare)] - spare, 0)
    chance = kept - overdrawn
    donor = node[find(spare, jnp.where(is_heavy, spare, lacking - (full - kept)), "right")]
    slots = chance << (31 - bits), node, jnp.where(chance == full, node, donor)
    return AliasTable(
        size.cumsum() - size, size, jnp.stack([one.astype("uint32") for one in slots], 1)
    )
