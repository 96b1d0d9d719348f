"""The limit at which several scan charts together keep a promised chance of a false alarm."""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import chdtri, ndtr

from jaxdmon.charts.reference import KEPT

DIMENSIONS = 20  # scores are normalised, so one vector stands for all
LIMITS = np.linspace(1, 9, 161)
SETTLED = 200  # steps, by which the longest average has forgotten its start
# The rates are bounds: the averages cross together, and the spread and the dimensions are estimated
# on their safe sides. In 2,000 runs of normal noise the true limits lie this much lower, for a
# scalar and for a vector. `test_false_alarms_keep_the_promise` repeats those runs.
SPARE = 1.03, 1.1


def _overshoot(step: np.ndarray) -> np.ndarray:
    """Siegmund's ν: the share of a smooth path's crossings that whole steps see."""
    half = step / 2
    return (
        (ndtr(half) - 0.5)
        / half
        / (half * ndtr(half) + np.exp(-(half**2) / 2) / (2 * np.pi) ** 0.5)
    )


@cache
def _crossings(dimensions: int) -> np.ndarray:
    """[steps, limits]: the longer averages' crossings so far, over the limit's tail.

    Each average's squared length is a chi-square process. It crosses a high level u at the rate
    (u - d + 1) β ν times its tail there, where β is the decay of its correlation in one step
    (Siegmund and Yakir, The Statistics of Gene Mapping).
    """
    level, kept = chdtri(dimensions, ndtr(-LIMITS))[:, None, None], KEPT[1:, None].astype(float)
    counts = 1 - kept ** (2 * np.arange(1, SETTLED + 1))
    decay = -np.log(kept**2 * counts[:, :-1] / counts[:, 1:]) / 2
    above = np.maximum(level - dimensions + 1, 1)
    rates = np.minimum(above * decay * _overshoot(above * np.sqrt(2 * decay / level)), 1)
    return np.pad(rates.sum(1).T, ((1, 0), (0, 0))).cumsum(0)


def hazards(horizon: Any, dimensions: int) -> Array:
    """How often each of the `LIMITS` is expected to be crossed within the horizon."""
    table, steps = _crossings(dimensions), jnp.minimum(horizon, SETTLED).astype(int)
    later = (horizon - steps) * jnp.asarray(table[-1] - table[-2])
    return ndtr(-LIMITS) * (horizon + jnp.asarray(table)[steps - 1] + later)


def limits(is_vector: np.ndarray, shares: Array, false_alarm: Any, horizon: Any) -> Array:
    """A limit for each chart, which gets its one of the `shares` of the chance.

    Charts are taken as independent: those that move together alarm less often than that.
    """
    scalar, vector = (-jnp.log(hazards(horizon, dimensions)) for dimensions in (1, DIMENSIONS))
    curves = jnp.where(is_vector[:, None], vector, scalar)
    allowed = -jnp.log(-jnp.log1p(-false_alarm) * shares)
    return jax.vmap(jnp.interp, (0, 0, None))(allowed, curves, LIMITS) / np.take(SPARE, is_vector)
