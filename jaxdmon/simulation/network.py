"""The baseline network of a study: its settings, and the population that they give."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.checks import listed, number, require, settle, whole
from jaxdmon.simulation.dcsbm import Population, power_law


@dataclass(frozen=True)
class Network:
    nodes: int = 1000
    communities: int = 4
    sizes: tuple[float, ...] | None = None  # relative; equal by default
    lambda_in: float = 18.0
    lambda_out: float = 2.0
    rates: tuple[tuple[float, ...], ...] | None = None  # a whole Λ, in place of the two above
    mean_degree: float = 30.0
    theta_exponent: float = 2.0
    theta_min: float = 4.0
    theta_max: float = 64.0
    attributes: int = 64
    centre_variance: float = 3.0
    noise: float = 1.0

    def __post_init__(self) -> None:
        settle(
            self,
            nodes=whole("graph.nodes", self.nodes, 2, 10_000_000),
            communities=whole("graph.communities", self.communities, 1, 100),
            lambda_in=number("graph.lambda_in", self.lambda_in, 0),
            lambda_out=number("graph.lambda_out", self.lambda_out, 0),
            mean_degree=number("graph.mean_degree", self.mean_degree, 0, ends="(]"),
            theta_exponent=number("graph.theta_exponent", self.theta_exponent, 0, 10),
            theta_min=number("graph.theta_min", self.theta_min, 1e-3),
            attributes=whole("graph.attributes", self.attributes, 1, 100_000),
            centre_variance=number("graph.centre_variance", self.centre_variance, 0),
            noise=number("graph.noise", self.noise, 0),
        )
        settle(self, theta_max=number("graph.theta_max", self.theta_max, self.theta_min, 1e9))
        k = self.communities
        if self.sizes is not None:
            sizes = listed("graph.sizes", self.sizes)
            require(len(sizes) == k, f"graph.sizes needs {k} values, as graph.communities is {k}")
            settle(self, sizes=tuple(number("graph.sizes", size, 0, ends="(]") for size in sizes))
        if self.rates is not None:
            settle(self, rates=rate_matrix("graph.rates", self.rates))
            require(
                len(self.rates) == k, f"graph.rates needs {k} rows, as graph.communities is {k}"
            )
        require(self.propensities.sum() > 0, "the baseline has no edges: every λ in graph is 0")
        require(
            self.community_sizes.min() > 0,
            f"graph.nodes={self.nodes} leaves one of the {k} communities empty",
        )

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

    def draw_theta(self, key: Array, count: int) -> Array:
        return power_law(key, count, self.theta_exponent, self.theta_min, self.theta_max)

    def draw_centres(self, key: Array, count: int) -> Array:
        return self.centre_variance**0.5 * jax.random.normal(key, (count, self.attributes))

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


def rate_matrix(name: str, value: object) -> tuple[tuple[float, ...], ...]:
    rows = [listed(f"each row of {name}", row) for row in listed(name, value)]
    matrix = tuple(tuple(number(name, rate, 0) for rate in row) for row in rows)
    is_square = all(len(row) == len(matrix) for row in matrix)
    require(is_square and matrix == tuple(zip(*matrix, strict=True)), f"{name} must be symmetric")
    return matrix
