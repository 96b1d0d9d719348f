"""The baseline network of a study: its settings, and the population that they give."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.simulation.generator.dcsbm import Population, power_law
from jaxdmon.simulation.generator.normal import autoregressive
from jaxdmon.support.checks import expect, listed, number, positive, require, whole
from jaxdmon.support.settings import Settings, setting

MOST_NODES = 10_000_000


def _rate_matrix(name: str, value: object) -> tuple[tuple[float, ...], ...]:
    matrix = listed(name, value, listed, number, 0)
    is_square = all(len(row) == len(matrix) for row in matrix)
    expect(is_square and matrix == tuple(zip(*matrix, strict=True)), name, "symmetric", value)
    return matrix


@dataclass(frozen=True)
class Generator(Settings):
    """Graphs from plain Python. Subclass it as a frozen dataclass, whose fields are its keys."""

    def sample(self, key: np.ndarray, strengths: np.ndarray) -> Iterable[Any]:
        """A graph for each of the `strengths` of its change, which are 0 in the baseline."""
        raise NotImplementedError(f"{self.name} needs sample(self, key, strengths)")


class Network(Generator, conf="graph/paper"):
    """The block model, which JAX samples. A subclass may `populate` it in another way."""

    nodes: int = setting(whole, 2, MOST_NODES)
    communities: int = setting(whole, 1, 100)
    sizes: tuple[float, ...] | None = setting(listed, positive)
    lambda_in: float = setting(number, 0)
    lambda_out: float = setting(number, 0)
    rates: tuple[tuple[float, ...], ...] | None = setting(_rate_matrix)
    mean_degree: float = setting(positive)
    theta_exponent: float = setting(number, 0, 10)
    theta_min: float = setting(number, 1e-3)
    theta_max: float = setting(number, 0, 1e9)
    attributes: int = setting(whole, 0, 100_000)
    centre_variance: float = setting(number, 0)
    noise: float = setting(number, 0)
    presence: tuple[float, ...] = setting(listed, number, 0, 1)
    wander: float = setting(number, 0, 1)
    wander_correlation: float = setting(number, -1, 1)
    cycle: tuple[float, ...] = setting(listed, number, 0, 1000)
    persist: float = setting(number, 0, 0.999)
    growth: float = setting(number, 0, 1)
    turnover: float = setting(number, 0, 1)
    bursts: float = setting(number, 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        is_range = len(self.presence) == 2 and self.presence[0] <= self.presence[1]
        require(is_range, "graph.presence must be a range, such as [0.5,1]")
        require(any(self.cycle), "graph.cycle needs a factor above 0")
        number("graph.theta_max", self.theta_max, self.theta_min)
        k = self.communities
        for name, values in (("sizes", self.sizes), ("rates", self.rates)):
            is_whole = values is None or len(values) == k
            require(is_whole, f"graph.{name} needs {k} entries, as graph.communities is {k}")
        require(self.propensities.sum() > 0, "the baseline has no edges: every λ in graph is 0")
        are_inhabited = self.community_sizes.min() > 0
        require(are_inhabited, f"graph.nodes={self.nodes} leaves one of the {k} communities empty")

    @property
    def community_sizes(self) -> np.ndarray:
        shares = np.cumsum(self.sizes or np.ones(self.communities))
        return np.diff(np.round(shares / shares[-1] * self.nodes).astype(int), prepend=0)

    @property
    def propensities(self) -> np.ndarray:
        """Λ in the paper's units."""
        planted = np.where(np.eye(self.communities), self.lambda_in, self.lambda_out)
        return planted if self.rates is None else np.array(self.rates)

    @property
    def unit(self) -> float:
        """The Poisson rate per unit of λ that gives the baseline its mean degree."""
        return float(self.mean_degree * self.nodes / self.propensities.sum())

    @property
    def peak_factor(self) -> float:
        """What the cycle and the wandering hardly ever multiply a rate by more than."""
        return max(self.cycle) * (1 + 4 * self.wander)

    def grown(self, snapshots: int) -> "Network":
        """With all the nodes that its last snapshot has."""
        factor = np.exp(min((snapshots - 1) * np.log1p(self.growth), 99))
        too_many = f"graph.growth={self.growth:g} gives over {MOST_NODES:,} nodes"
        require(self.nodes * factor <= MOST_NODES, f"{too_many} in {snapshots:,} snapshots")
        return replace(self, nodes=round(self.nodes * float(factor))) if self.growth else self

    def draw_theta(self, key: Array, count: int) -> Array:
        return power_law(key, count, self.theta_exponent, self.theta_min, self.theta_max)

    def draw_centres(self, key: Array, count: int) -> Array:
        return self.centre_variance**0.5 * jax.random.normal(key, (count, self.attributes))

    def rate_factors(self, key: Array, communities: int, begin: int, end: int) -> Array:
        """[snapshots, communities, communities]: the cycle and the wandering, from `begin` on."""
        cycle = jnp.asarray(np.resize(self.cycle, end)[begin:, None, None])
        if not self.wander:
            return cycle
        # Keyed by pair and drawn from time 0, a block's series runs on through a change.
        low, high = np.sort(np.indices((communities, communities)).reshape(2, -1), axis=0)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, high * (high + 1) // 2 + low)
        noise = jax.vmap(lambda key: jax.random.normal(key, (end + 1,)), out_axes=1)(keys)
        walk = autoregressive(noise, self.wander_correlation)
        return cycle * (1 + self.wander * walk[begin:]).clip(0).reshape(-1, *[communities] * 2)

    def populate(self, key: Array) -> Population:
        theta_key, centre_key = jax.random.split(key)
        ends = np.cumsum(self.community_sizes)[:-1]
        return Population(
            labels=jnp.searchsorted(ends, jnp.arange(self.nodes), "right", method="compare_all"),
            theta=self.draw_theta(theta_key, self.nodes),
            rates=jnp.asarray(self.unit * self.propensities),
            centres=self.draw_centres(centre_key, self.communities),
            noise=jnp.asarray(self.noise, float),
        )
