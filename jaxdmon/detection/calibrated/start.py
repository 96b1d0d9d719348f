"""Where training starts: many small clusters, merged for as long as held-out modularity gains.

From a random start DMoN often gives two communities one label and never recovers.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxdmon.graphs import Snapshot, block_modularity, block_weights
from jaxdmon.graphs.spectral import unit_rows

SAMPLED_NODES = 2048
# What one more community must add to modularity, or noise would decide between equal partitions.
COST_OF_A_COMMUNITY = 0.003


def _places(snapshot: Snapshot) -> Array:
    """Where a node and its neighbours lie, as a direction. A node without edges has none."""
    assert snapshot.smoothed is not None
    return unit_rows(snapshot.attributes + snapshot.smoothed) * (snapshot.degree > 0)[:, None]


def nearest(snapshot: Snapshot, directions: Array) -> Array:
    return (_places(snapshot) @ unit_rows(directions).T).argmax(1)


def _small_clusters(key: Array, points: Array, given: Array) -> Array:
    """Spherical k-means from the `given` seeds, and k-means++ for their rows of zeros.

    Returns the sum of each cluster's points.
    """
    real, count = (points**2).sum(1), len(given)

    def pick(gaps: Array, offered: tuple[Array, Array]) -> tuple[Array, Array]:
        (seed, uniform), running = offered, gaps.cumsum()
        seed = jnp.where(seed.any(), seed, points[(running < uniform * running[-1]).sum()])
        return jnp.minimum(gaps, jnp.maximum(real - points @ seed, 0)), seed

    def improve(_: int, sums: Array) -> Array:
        return jax.nn.one_hot((points @ unit_rows(sums).T).argmax(1), count).T @ points

    seeds = lax.scan(pick, 2 * real, (given, jax.random.uniform(key, (count,))))[1]
    return lax.fori_loop(0, 5, improve, seeds)


def _merge_order(blocks: Array) -> Array:
    """[clusters, clusters, groups]: the memberships before each greedy merge."""
    count = len(blocks)
    shares = blocks / jnp.maximum(blocks.sum(), 1e-30)

    def merge(members: Array, _: None) -> tuple[Array, Array]:
        merged = members.T @ shares @ members
        volume = merged.sum(1)
        possible = jnp.triu((volume > 0)[:, None] & (volume > 0), 1)
        gain = jnp.where(possible, merged - jnp.outer(volume, volume), -jnp.inf)
        kept, absorbed = jnp.divmod(gain.argmax(), count)
        target = jnp.where(jnp.arange(count) == absorbed, kept, jnp.arange(count))
        return members @ jax.nn.one_hot(target, count), members

    return lax.scan(merge, jnp.eye(count), length=count)[1]


def find_start(
    key: Array, series: Snapshot, trained_on: int, fewest: int, most: int, standing: Any = None
) -> tuple[Array, Array]:
    """The number of communities, and `most` directions of which that many come first, by size.

    The snapshots after those `trained_on` choose the number, or without any these themselves.
    """
    training = jax.tree.map(lambda leaf: leaf[:trained_on], series)
    sample_key, seed_key = jax.random.split(key)
    places = jax.vmap(_places)(training).reshape(-1, training.attributes.shape[-1])
    running = (training.degree > 0).ravel().cumsum()
    drawn = jax.random.uniform(sample_key, (SAMPLED_NODES,)) * running[-1]
    clusters = max(32, 2 * most)
    seeds = jnp.zeros((clusters, places.shape[1]))
    if standing is not None:
        seeds = unit_rows(jax.ops.segment_sum(places, standing[:trained_on].ravel(), clusters))
    sums = _small_clusters(seed_key, places[jnp.searchsorted(running, drawn, "right")], seeds)

    def weights(snapshot: Snapshot) -> Array:
        return block_weights(snapshot, nearest(snapshot, sums), clusters)

    blocks = lax.map(weights, series)
    trained = blocks[:trained_on].sum(0)
    held = blocks[trained_on:].sum(0) if len(blocks) > trained_on else trained
    members = _merge_order(trained)
    volumes = trained.sum(1) @ members
    counts = (volumes > 0).sum(1)
    merit = block_modularity(members.mT @ held @ members) - COST_OF_A_COMMUNITY * counts
    best = (merit - 2 * jnp.abs(counts - counts.clip(fewest, most))).argmax()
    order = jnp.argsort(-volumes[best])[:most]
    return counts[best].clip(1, most), unit_rows(members[best].T @ sums)[order]
