"""Forecasts of a vector from its own past, by several Kalman filters side by side.

A filter's state is a level, a slope and a fading deviation. There is a row of filters without a
cycle, and one more for each cycle, which adds a table of its places to those of the shorter ones.
Variances are in units of a filter's usual squared error, and are the same for all dimensions.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


class Dynamics(NamedTuple):
    """How a series moves. All but `persistence` are variances."""

    noise: float = 1.0
    persistence: float = 0.0  # the share of a deviation that is left a snapshot later
    shock: float = 0.0  # what is added to the deviation
    drift: float = 0.0  # and to the level
    slope: float = 0.0  # before any data
    bend: float = 0.0  # what is added to the slope


def _wandering(rate: float, **more: float) -> Dynamics:
    """The level for which smoothing at this rate is best, with errors of variance 1 (Muth)."""
    return Dynamics(noise=1 - rate, drift=rate**2, **more)


# A slope of a seventh of a deviation is the least that twenty snapshots can show.
SLOPE = 0.02
DYNAMICS = (
    Dynamics(),
    Dynamics(0.01, 0.5, 1.0),
    Dynamics(0.01, 0.85, 1.0),
    Dynamics(slope=SLOPE, bend=1e-6),
    Dynamics(0.01, 0.5, 0.9, drift=0.02, slope=SLOPE),
    _wandering(0.1),
    _wandering(0.3, slope=SLOPE),
    _wandering(0.5, slope=25 * SLOPE, bend=0.01),
    _wandering(0.6),
    _wandering(0.95),
)
_ALL = Dynamics._make(np.array(DYNAMICS, np.float32).T)
STATIONARY, PERSISTENCE = np.asarray(_ALL.drift + _ALL.slope == 0), np.asarray(_ALL.persistence)
# Before any data, each way of moving costs this much log likelihood, as in Akaike's criterion.
COST = np.count_nonzero([_ALL.shock, _ALL.drift, _ALL.slope, _ALL.bend > 1e-3], 0).astype(
    np.float32
)
# A place in a cycle stays as uncertain as a mean of ten visits, so the cycle may change slowly.
LEAST_DOUBT = 0.1
_UNKNOWN = 1e4  # as good as an infinite variance, within float32


class Parts(NamedTuple):
    """They are arrays of their own, since XLA does not vectorise slices of one."""

    level: Any
    slope: Any
    deviation: Any

    @property
    def observed(self) -> Any:
        return self.level + self.deviation

    def advanced(self, persistence: Any) -> "Parts":
        return Parts(self.level + self.slope, self.slope, persistence * self.deviation)


class Covariance(NamedTuple):
    level: Parts
    slope: Parts
    deviation: Parts


class Forecast(NamedTuple):
    means: Parts  # of [rows, filters, dimensions]
    covariance: Covariance  # of [rows, filters]
    placed: Array  # [rows, filters]: whether it has a level. If not, the next value sets it
    seasons: Array  # [places of all cycles, dimensions]
    doubt: Array  # [places]: the variance of each, and 0 before its first visit
    lively: Array  # [places]: whether it ever had an event


class Prediction(NamedTuple):
    values: Array  # [rows, filters, dimensions]
    variance: Array  # [rows, filters]
    visited: Array  # [rows]: whether its place in the cycle has been
    is_idle: Array  # [rows]: and has always been silent, as nights are
    relative: Array  # the value's own variance


def start(cycles: int, places: int, dimensions: int) -> Forecast:
    shape = 1 + cycles, len(DYNAMICS)
    zero, means = jnp.zeros(shape), Parts(*jnp.zeros((3, *shape, dimensions)))
    covariance = diagonal(zero, zero + _ALL.slope, zero + _ALL.shock / (1 - _ALL.persistence**2))
    tables = jnp.zeros((places, dimensions)), jnp.zeros(places), jnp.zeros(places, bool)
    return Forecast(means, covariance, jnp.zeros(shape, bool), *tables)


def diagonal(level: Any, slope: Any, deviation: Any) -> Covariance:
    zero = 0 * level
    return Covariance(
        Parts(level, zero, zero), Parts(zero, slope, zero), Parts(zero, zero, deviation)
    )


def _by_row(values: Array, first: float = 0) -> Array:
    return jnp.concatenate([jnp.full((1, *values.shape[1:]), first, values.dtype), values])


def expect(forecast: Forecast, places: Array) -> Array:
    """[rows, filters, dimensions], at these `places` of the tables."""
    return forecast.means.observed + _by_row(forecast.seasons[places]).cumsum(0)[:, None]


def predict(forecast: Forecast, places: Array, relative: Array) -> Prediction:
    """For a value whose variance is `relative` to the usual."""
    doubt, lively = _by_row(forecast.doubt[places]), _by_row(forecast.lively[places], True)
    noise = _ALL.noise * jnp.minimum(relative, 1) + jnp.maximum(relative - 1, 0)
    own = Parts(*(row.observed for row in forecast.covariance)).observed
    visited = _by_row(forecast.doubt[places] > 0, True)
    variance = own + noise + doubt.cumsum()[:, None]
    return Prediction(expect(forecast, places), variance, visited, visited & ~lively, relative)


def correct(
    forecast: Forecast, variance: Array, errors: Array, taught: Array, placing: Array
) -> Forecast:
    """The `taught` filters learn from their errors, and those `placing` take them as their level.

    Then all move on to the next snapshot.
    """
    unknown = _UNKNOWN * (placing & taught)
    first, *others = forecast.covariance
    covariance = [first._replace(level=first.level + unknown), *others]
    shared = [row.observed for row in covariance]
    gains = [taught * one / (variance + unknown) for one in shared]
    steps = (jnp.where(placing, at == 0, gain)[..., None] * errors for at, gain in enumerate(gains))
    means = Parts(*map(jnp.add, forecast.means, steps)).advanced(PERSISTENCE[:, None])
    rows = [
        Parts(*(old - gain * one for old, one in zip(row, shared, strict=True))).advanced(
            PERSISTENCE
        )
        for row, gain in zip(covariance, gains, strict=True)
    ]
    moved = Covariance(
        *(Parts(*column).advanced(PERSISTENCE) for column in zip(*rows, strict=True))
    )
    moved = jax.tree.map(jnp.add, moved, diagonal(_ALL.drift, _ALL.bend, _ALL.shock))
    return forecast._replace(means=means, covariance=moved, placed=forecast.placed | placing)


def learn_seasons(
    forecast: Forecast, places: Array, errors: Array, gain: Array, anew: Array, lively: Array
) -> Forecast:
    """From an error for each row with a cycle. Given a variance, a place begins `anew`."""
    is_set = anew > 0
    doubt, gain = forecast.doubt[places], jnp.where(is_set, 1, gain)
    moves, shorter = [], jnp.zeros(errors.shape[1])
    for cycle in range(len(places)):
        moves.append(gain[cycle] * (errors[cycle] - shorter * is_set[cycle]))
        shorter += moves[-1]
    doubt = jnp.where(is_set, anew, jnp.maximum(doubt * (1 - gain), LEAST_DOUBT * (doubt > 0)))
    return forecast._replace(
        seasons=forecast.seasons.at[places].add(jnp.stack(moves)),
        doubt=forecast.doubt.at[places].set(doubt),
        lively=forecast.lively.at[places].max(lively),
    )
