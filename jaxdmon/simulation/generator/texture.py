"""What real networks have and the block model lacks: absence, growth, turnover, edges that
persist, and bursts. Each snapshot can still be drawn by itself."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdmon.simulation.generator.dcsbm import capacity_for
from jaxdmon.simulation.generator.network import Network
from jaxdmon.simulation.generator.normal import autoregressive

_GOLDEN = np.uint32(0x9E3779B9)
BURSTING = 0.01  # the share of the nodes


class Lasting(NamedTuple):
    """Each edge slot keeps its random words for 1 / `renewal` snapshots. The slots take turns."""

    key: Array
    renewal: Array
    wobble: Array  # [snapshots, 2]: the streams' counts in deviations, an AR(1) series


class Texture(NamedTuple):
    """Each is None where it is off."""

    presence: Array | None  # the range of the share of nodes that a snapshot keeps
    arrived: Array | None  # [snapshots]: the share of the nodes
    ids: Array | None  # [snapshots, nodes]: who has each place in the population
    lasting: Lasting | None
    bursts: tuple[Array, Array] | None  # their share of the edges, and their nodes in a community


def _spread(count: int) -> Array:
    """From 0 to 1, and even in any stretch: multiples of the golden ratio."""
    return (jnp.arange(count, dtype=jnp.uint32) * _GOLDEN >> 8) / 2**24


def newcomers(graph: Network, snapshots: int) -> int:
    """A bound on the ids that turnover adds."""
    return capacity_for(graph.turnover * graph.nodes * snapshots) if graph.turnover else 0


def _ids(key: Array, graph: Network, nodes: int, times: range, end: int) -> Array:
    """Nodes that a scenario adds come after all who replace another, and stay."""
    leaves = jax.random.uniform(key, (times.stop, graph.nodes)).at[0].set(1) < graph.turnover
    fresh = graph.nodes - 1 + leaves.cumsum().reshape(leaves.shape)
    ids = lax.cummax(jnp.where(leaves, fresh, jnp.arange(graph.nodes)), 0)[times.start :]
    added = jnp.arange(graph.nodes, nodes) + newcomers(graph, end)
    return jnp.hstack([ids, jnp.broadcast_to(added, (len(ids), len(added)))])


def _lasting(key: Array, persist: float, times: range) -> Lasting:
    word_key, count_key = jax.random.split(key)
    walk = autoregressive(jax.random.normal(count_key, (times.stop + 1, 2)), persist)
    return Lasting(word_key, jnp.float32(1 - persist), walk[times.start :])


def make_texture(key: Array, graph: Network, nodes: int, times: range, end: int) -> Texture:
    # The wandering of the blocks has the key's low numbers.
    id_key, edge_key = (jax.random.fold_in(key, 2**31 - at) for at in (1, 2))
    bursting = max(round(BURSTING * graph.nodes / graph.communities), 1)
    return Texture(
        None if min(graph.presence) == 1 else jnp.array(graph.presence),
        jnp.asarray((1 + graph.growth) ** (np.array(times) + 1.0 - end)) if graph.growth else None,
        _ids(id_key, graph, nodes, times, end) if graph.turnover else None,
        _lasting(edge_key, graph.persist, times) if graph.persist else None,
        (jnp.float32(graph.bursts), jnp.uint32(bursting)) if graph.bursts else None,
    )


def attending(texture: Texture, key: Array, place: Array, nodes: int) -> list[Array]:
    """The tests that a node must pass to be in the snapshot at this place of its phase."""
    tests = [] if texture.arrived is None else [_spread(nodes) < texture.arrived[place]]
    if texture.presence is not None:
        (low, high), uniform = texture.presence, jax.random.uniform(key, (nodes + 1,))
        tests.append(uniform[1:] < low + (high - low) * uniform[0])
    return tests


def _terms(lasting: Lasting, time: Array, count: int) -> tuple[Array, Array, Array]:
    """The first term that a slot may be in, whether each is in the next, and since when."""
    first, part = jnp.divmod(time * lasting.renewal, 1)
    is_later = _spread(count) + part >= 1
    since = jnp.ceil((first + is_later - _spread(count)) / lasting.renewal).astype(jnp.int32)
    return first.astype(jnp.int32), is_later, jnp.minimum(since, time)


def births(lasting: Lasting, time: Array, count: int) -> Array:
    """The snapshot in which each slot's edge was drawn."""
    return _terms(lasting, time, count)[2]


def edge_words(texture: Texture, key: Array, stream: int, time: Array, count: int) -> Array:
    """[count, 3] for a pair of communities and the two ends; for lasting edges, one more."""
    if texture.lasting is None:
        words = jax.random.bits(key, (count, 3), jnp.uint32)
    else:
        first, is_later, _ = _terms(texture.lasting, time, count)
        keys = (jax.random.fold_in(texture.lasting.key, 2 * (first + at) + stream) for at in (1, 0))
        later, earlier = (jax.random.bits(one, (count, 4)) for one in keys)
        words = jnp.where(is_later[:, None], later, earlier)
    if texture.bursts is None:
        return words
    (share, senders), coins = (
        texture.bursts,
        jax.random.bits(jax.random.fold_in(key, 0), (count + 1,)),
    )
    bursting = coins[0] + coins[1:] % senders * _GOLDEN
    return words.at[:, 1].set(jnp.where((coins[1:] >> 8) < share * 2**24, bursting, words[:, 1]))


def lasting_counts(lasting: Lasting, means: Array) -> Array:
    """[snapshots, 2, levels]: Poisson's quantiles of the `wobble`, by Cornish and Fisher."""
    wobble = lasting.wobble[..., None]
    counts = means + jnp.sqrt(means) * wobble + (means > 0) * (wobble**2 - 1) / 6
    return jnp.round(counts).clip(0).astype(jnp.int32)
