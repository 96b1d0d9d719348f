"""Snapshots that are drawn once for all cells that differ only in λ.

Poisson edges add up. A snapshot has one stream of edges within communities and one between them,
and a cell takes a Poisson number of the first edges of each. The first stream is stored backwards
in front of the second, so that every cell is one window of one list.

While a change is under way, the first edges of each stream come from the unchanged population, at
the part of its rates that the change has not reached. Each pair's rate so moves in a straight line.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdmon.graphs import Edges, Snapshot, sparse
from jaxdmon.simulation.generator.alias import AliasTable, scale_word
from jaxdmon.simulation.generator.dcsbm import capacity_for
from jaxdmon.simulation.generator.phases import Draw, Phase, strength_at, with_nodes
from jaxdmon.simulation.generator.poisson import poisson
from jaxdmon.simulation.generator.texture import births, edge_words, lasting_counts

Capacity = tuple[int, int]  # edge slots of the two streams
Levels = tuple[tuple[float, ...], tuple[float, ...]]  # the factors that cells put on each stream
UNCHANGED: Levels = ((1.0,), (1.0,))
AGES = 987  # slots that stand for the ages of all; a Fibonacci number spreads them most evenly


def stream_capacity(rates: np.ndarray, levels: Levels) -> Capacity:
    """Room for the largest cell in any of a stack of rate matrices."""
    within = np.trace(rates, axis1=-2, axis2=-1)
    between = np.maximum(rates.sum((-2, -1)) - within, 0)
    edges = within.max() / 2 * max(levels[0]), between.max() / 2 * max(levels[1])
    return capacity_for(edges[0]), capacity_for(edges[1])


def _tables(phase: Phase) -> tuple[Array, Array]:
    """For each snapshot and stream: its expected edges, and its running shares of the pairs."""
    rates = phase.population.rates
    within = jnp.eye(rates.shape[-1], dtype=bool)
    streams = jnp.where(jnp.stack([within, ~within]), rates[:, None], 0).reshape(len(rates), 2, -1)
    totals = streams.sum(-1, keepdims=True)
    # Shares are whole numbers, so that a pair with rate 0 is never drawn.
    shares = jnp.round(streams / jnp.maximum(totals, 1e-30) * 2.0**31).astype(jnp.uint32)
    return totals / 2, shares.cumsum(-1)


def plan_streams(levels: Levels, phase: Phase) -> Draw:
    """Every snapshot's draw, along a leading axis."""
    (means, pairs), lasting = _tables(phase), phase.texture.lasting
    means *= np.array([np.resize(stream, max(map(len, levels))) for stream in levels], np.float32)
    count_all = jax.vmap(jax.vmap(jax.vmap(poisson, (None, 0))))
    draw = partial(Draw, phase.times, phase.keys)
    count = partial(lasting_counts, lasting) if lasting else partial(count_all, phase.keys[:, 1:3])
    if phase.unchanged is None or phase.strengths is None:
        return draw(phase.population.centres, count(means), pairs)
    reached, (old_means, old_pairs) = phase.strengths[:, None, None], _tables(phase.unchanged)
    if lasting:  # a change reaches an edge when that is drawn anew
        born = jax.vmap(partial(births, lasting, count=AGES))(phase.times)
        reached = strength_at(phase, born).mean(1)[:, None, None]
        counts = old = count(reached * means + (1 - reached) * old_means)
    else:  # before it starts, the edges are those of the cell without a change
        counts = count(jnp.where(reached > 0, reached * means, old_means))
        keys = jax.vmap(jax.vmap(lambda key: jax.random.fold_in(key, 1 << 30)))(phase.keys[:, 1:3])
        old = count_all(keys, (reached > 0) * (1 - reached) * old_means)
        counts, old = counts + old, jnp.where(reached > 0, old, counts)
    unchanged = draw(phase.unchanged.population.centres, old[..., 0], old_pairs)
    return draw(phase.population.centres, counts, pairs, unchanged)


def _ends(words: Array, pairs: Array, nodes: AliasTable) -> tuple[Array, Array]:
    target, method = scale_word(words[:, 0], pairs[-1]), sparse.search_method(len(pairs))
    pair = jnp.searchsorted(pairs[:-1], target, "right", method=method)
    communities = jnp.asarray(len(nodes.size), pair.dtype)
    sending, receiving = lax.div(pair, communities), lax.rem(pair, communities)
    return nodes.draw(sending, words[:, 1]), nodes.draw(receiving, words[:, 2])


def _draw_stream(phase: Phase, draw: Draw, stream: int, count: int) -> Sequence[Array]:
    """Independent edges. The first of them are the same whatever the `count`."""
    assert draw.pairs is not None
    words = edge_words(phase.texture, draw.keys[3 + stream], stream, draw.time, count)
    ends = _ends(words, draw.pairs[stream], phase.nodes)
    if not (phase.unchanged and (old := draw.unchanged)) or old.pairs is None:
        return ends
    is_old = jnp.arange(count) < old.counts[stream]
    if lasting := phase.texture.lasting:
        is_old = (words[:, 3] >> 8) >= 2**24 * strength_at(phase, births(lasting, draw.time, count))
        # A stream that one population lacks has only the other's edges.
        is_old = (is_old | (draw.pairs[stream, -1] == 0)) & (old.pairs[stream, -1] > 0)
    both = zip(_ends(words, old.pairs[stream], phase.unchanged.nodes), ends, strict=True)
    return [jnp.where(is_old, before, after) for before, after in both]


def _windows(capacity: Capacity, draw: Draw) -> tuple[Array, Array]:
    return capacity[0] - draw.counts[0], capacity[0] + draw.counts[1]


def stream_edges(capacity: Capacity, phase: Phase, draw: Draw) -> Edges:
    within, between = (_draw_stream(phase, draw, at, capacity[at]) for at in range(2))
    senders, receivers = (jnp.concatenate([within[end][::-1], between[end]]) for end in range(2))
    starts, stops = _windows(capacity, draw)
    return Edges(senders, receivers, None, starts[0], stops[0])


def draw_streams(capacity: Capacity, phase: Phase, draw: Draw) -> Snapshot:
    """One snapshot at the first level of each stream."""
    return with_nodes(phase, draw, draw.edges or stream_edges(capacity, phase, draw))


class Variants(NamedTuple):
    """One snapshot at every combination of levels."""

    snapshot: Snapshot
    cuts: Array  # [2, levels]: where each level's window starts, and where it stops
    degrees: Array  # [2, levels, nodes]: the degrees from all edges before each cut

    def select(self, cells: Array) -> Snapshot:
        """The variants for `cells`, a [2, count] array of each stream's level."""
        start, stop = (sparse.lookup(self.cuts[stream], cells[stream]) for stream in range(2))
        before, after = (sparse.lookup(self.degrees[stream], cells[stream]) for stream in range(2))
        edges = sparse.narrowed(self.snapshot.edges, start, stop)
        return self.snapshot._replace(edges=edges, degree=(after - before).T)


def draw_variants(capacity: Capacity, phase: Phase, draw: Draw) -> Variants:
    snapshot, cuts = draw_streams(capacity, phase, draw), jnp.stack(_windows(capacity, draw))
    degrees = sparse.prefix_degrees(snapshot.edges, len(snapshot.degree), cuts.ravel())
    snapshot = snapshot._replace(edges=snapshot.edges._replace(start=cuts[0], stop=cuts[1]))
    return Variants(snapshot.bundled(), cuts, degrees.reshape(*cuts.shape, -1))
