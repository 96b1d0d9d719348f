"""The attributed degree-corrected stochastic block model (the paper's Eq 9), sampled in O(edges).

Independent Poisson counts for all node pairs are the same as a Poisson count for each pair of
communities, whose edges then each pick a node in either by θ.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.graphs import Edges, GraphsTuple, sparse
from jaxdmon.graphs.tuples import as_tuple
from jaxdmon.simulation.generator.alias import AliasTable, alias_table, steady_sums
from jaxdmon.simulation.generator.normal import normal
from jaxdmon.simulation.generator.poisson import poisson
from jaxdmon.support.checks import require

# A study never mixes the graphs of two. It goes up whenever a seed gives other graphs.
SAMPLER = 2


class Population(NamedTuple):
    """All parameters of the model."""

    labels: Array  # [nodes]: each node's community
    theta: Array  # [nodes]: degree propensities, which sampling normalises per community
    rates: Array  # [communities, communities]: symmetric Λ; a row sums to its community's degree
    centres: Array  # [communities, attributes]
    noise: Array | float = 1.0  # the deviation of attributes around their centre

    def per_community(self, values: Array) -> Array:
        return steady_sums(jnp.asarray(values, float), self.labels, self.rates.shape[-1])

    def expected_degrees(self) -> Array:
        share = self.theta / self.per_community(self.theta)[self.labels]
        return share * self.rates.sum(-1)[self.labels]


def power_law(key: Array, count: int, exponent: float, low: float, high: float) -> Array:
    """Draws with density proportional to x^-exponent on [low, high]."""
    uniform, span = jax.random.uniform(key, (count,)), math.log(high / low)
    if exponent == 1:
        return low * jnp.exp(uniform * span)
    power = 1 - exponent
    return low * jnp.exp(jnp.log1p(uniform * math.expm1(power * span)) / power)


def capacity_for(expected_edges: float) -> int:
    """Edge slots that a Poisson count with this mean overruns less than once in 10^14 draws."""
    needed = math.ceil(expected_edges + 8 * math.sqrt(expected_edges) + 24)
    draw = max(32, 1 << needed.bit_length() >> 6)  # nearby means get one shape, and one program
    return draw * math.ceil(needed / draw)


def usable_rates(population: Population) -> Array:
    """Λ, with 0 for the communities that have no node to take an edge."""
    inhabited = population.per_community(population.theta) > 0
    return jnp.where(inhabited[:, None] & inhabited, population.rates, 0)


def count_blocks(key: Array, rates: Array) -> Array:
    """The running total of edges over the pairs of communities in the upper triangle."""
    rows, columns = np.triu_indices(len(rates))
    expected = rates[rows, columns] / (1 + (rows == columns))
    return jnp.cumsum(jax.vmap(poisson)(jax.random.split(key, len(rows)), expected))


def draw_blocks(key: Array, totals: Array, nodes: AliasTable, capacity: int) -> Edges:
    """Edges in the order of their blocks, which keeps the nodes of a large graph in the cache."""
    method = sparse.search_method(len(totals))
    block = jnp.searchsorted(totals[:-1], jnp.arange(capacity), "right", method=method)
    words = jax.random.bits(key, (capacity, 2), jnp.uint32)
    senders, receivers = (
        nodes.draw(sparse.lookup(jnp.asarray(communities), block), words[:, end])
        for end, communities in enumerate(np.triu_indices(len(nodes.size)))
    )
    return Edges(senders, receivers, None, jnp.int32(0), totals[-1].astype(jnp.int32))


def draw_attributes(key: Array, population: Population) -> Array:
    if not population.centres.shape[-1]:
        return jnp.zeros((len(population.labels), 0))
    means = sparse.lookup(population.centres, population.labels)
    return means + population.noise * normal(key, means.shape)


def _check(population: Population) -> None:
    labels, theta, rates, centres, _ = (np.asarray(field) for field in population)
    k = len(rates)
    require(rates.shape == (k, k) and np.allclose(rates, rates.T), "rates must be symmetric")
    require(np.isfinite(rates).all() and (rates >= 0).all(), "rates must be finite and at least 0")
    require(labels.ndim == 1 and labels.shape == theta.shape, "each node needs a label and a theta")
    require(np.isfinite(theta).all() and (theta >= 0).all(), "theta must be finite and at least 0")
    require(np.isin(labels, range(k)).all(), f"labels must be whole numbers from 0 to {k - 1}")
    require(centres.ndim == 2 and len(centres) == k, "centres must have a row per community")


@jax.jit(static_argnames="capacity")
def _sample(key: Array, population: Population, capacity: int) -> tuple[GraphsTuple, Array]:
    count_key, edge_key, attribute_key = jax.random.split(key, 3)
    nodes = alias_table(population.labels, population.theta, len(population.rates))
    totals = count_blocks(count_key, usable_rates(population))
    edges = draw_blocks(edge_key, totals, nodes, capacity)
    graph = as_tuple(draw_attributes(attribute_key, population), edges)
    return graph._replace(edges=jnp.where(edges.stop > capacity, jnp.nan, graph.edges)), edges.stop


def sample_graph(key: Array, population: Population, capacity: int | None = None) -> GraphsTuple:
    """One snapshot: a multigraph with loops, in `capacity` edge slots, the unused of weight 0.

    `capacity` is needed only when the rates are traced. If the edges do not fit, this raises, or
    under `jit` and `vmap`, where nothing can, makes every weight NaN.
    """
    if not any(isinstance(field, jax.core.Tracer) for field in population):
        _check(population)
    if capacity is None:
        require(not isinstance(population.rates, jax.core.Tracer), "traced rates need a capacity")
        capacity = capacity_for(float(np.sum(population.rates)) / 2)
    labels, *others = population
    arrays = Population(jnp.asarray(labels, jnp.int32), *(jnp.asarray(x, float) for x in others))
    graph, count = _sample(key, arrays, capacity)
    if not isinstance(count, jax.core.Tracer):
        require(count <= capacity, f"the graph has {count} edges: capacity {capacity} is too small")
    return graph
