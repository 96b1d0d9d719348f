"""BigCLAM's model: nodes u and v are linked with chance 1 - exp(-F_u · F_v - background)."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxdmon.graphs import Edges, sparse
from jaxdmon.graphs.cpu_loops import LANES

# Inside a clique the likelihood rises for ever.
STRONGEST = 3.0
EDGES_AT_ONCE = 512
# Steps go this much further than the ratio says, which saves a third of the passes.
BOLDNESS = 1.4


class Affiliations(NamedTuple):
    strengths: Any  # F: [nodes, communities]. A column of zeros is unused
    background: Array


def _rates(model: Affiliations, edges: Edges) -> Array:
    def rate(ends: tuple[Array, Array]) -> Array:
        first, second = (sparse.lookup(model.strengths, end) for end in ends)
        # Whole registers add up quickly, and only one is left to be summed across.
        parts = jnp.split(first * second, len(first) // math.gcd(len(first), LANES))
        return sum(parts[1:], parts[0]).sum()

    ends = edges.senders, edges.receivers
    # A CPU would first copy a row for every edge. An accelerator fuses that away.
    in_turns = partial(lax.map, rate, batch_size=EDGES_AT_ONCE)
    return lax.platform_dependent(ends, cpu=in_turns, default=jax.vmap(rate)) + model.background


@jax.jit
def link_chances(model: Affiliations, edges: Edges) -> Array:
    return -jnp.expm1(-_rates(model, edges))


def _pairs(model: Affiliations) -> float:
    return len(model.strengths) * (len(model.strengths) - 1) / 2


@jax.jit
def log_likelihood(model: Affiliations, edges: Edges) -> Array:
    """The sum over non-edges is that over all pairs, from column sums, less that over edges."""
    rates, strengths = _rates(model, edges), model.strengths
    everywhere = ((strengths.sum(0) ** 2).sum() - (strengths**2).sum()) / 2
    everywhere += model.background * _pairs(model)
    return (jnp.log(-jnp.expm1(-rates)) + rates).sum() - everywhere


@jax.jit
def improve(model: Affiliations, edges: Edges, passes: int, reach: float = 1e9) -> Affiliations:
    """Multiply each strength by the ratio of the two parts of its gradient, which needs no step
    size and keeps it positive. Edges pull it up, and all other nodes pull it down.

    No strength exceeds `reach` times the typical one of its community.
    """

    edges = sparse.bundled(edges._replace(weights=edges.each), len(model.strengths))

    def one_pass(_: int, model: Affiliations) -> Affiliations:
        strengths, surprise = model.strengths, 1 / link_chances(model, edges)
        totals = strengths.sum(0)
        pull = sparse.product(edges._replace(weights=surprise), strengths)
        push = jnp.maximum(totals - strengths, 1e-3 * totals + 1e-30)
        moved = strengths * jnp.exp(BOLDNESS * jnp.log(pull / push))
        # Both ends of each edge have made the whole correction of a community's scale.
        moved *= jnp.sqrt(totals / jnp.maximum(moved.sum(0), 1e-30))
        typical = (moved**2).sum(0) / jnp.maximum(moved.sum(0), 1e-30)
        # A strength of exactly 0 could never grow again.
        moved = moved.clip(1e-3 * totals / len(strengths), jnp.minimum(reach * typical, STRONGEST))
        background = model.background * surprise.sum() / _pairs(model)
        return Affiliations(moved, jnp.maximum(background, 0.01 * len(surprise) / _pairs(model)))

    return lax.fori_loop(0, passes, one_pass, model)
