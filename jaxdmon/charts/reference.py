"""What a scan chart expects: its forecasts, the spread of their errors, and how both are learnt.

Powers of ten in the code only keep float32 finite. What both the baseline's passes and later steps
call is jitted, so that it is traced once.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.charts import forecast as forecasts
from jaxdmon.charts.forecast import COST, STATIONARY, Forecast, Prediction
from jaxdmon.charts.readings import Reading
from jaxdmon.charts.tails import chi_square_ratio

# An average that keeps (m - 1) / (m + 1) has the variance of a mean of m readings. These run from a
# spike to the default horizon in equal ratios, so one is within √7 times any shift's length.
LENGTHS = np.array([1, 7, 49], np.float32)
KEPT = (LENGTHS - 1) / (LENGTHS + 1)
MEMORY = 60  # errors that tell the spread, to within a tenth
FEWEST_ERRORS = 2  # the unbiased traces divide by n - 1
# In normal deviations. An error teaches as if it were no larger than the first, which costs a
# normal series 1% of its variance. Beyond the second it teaches nothing, until LASTING in a row.
LARGE, GROSS, LASTING = 2.8, 4.5, 3
# The log likelihood ratio that shows a series to move, which chance gives once in 2,000 times.
# A cycle needs half of it, since one that is not there costs little.
CLEAR = 6.0
LIKELY = 2.0  # the log likelihood ratio of two standard errors
# Student's degrees of freedom for comparing cycles. A GROSS error then weighs (ν + 1) / 2 x
# log(1 + GROSS² / ν) = 5.7, which is not CLEAR, so no single one decides.
ROBUST = 8.0
UNBOUNDED = 1e34


class Cycles(NamedTuple):
    """From the shortest to the longest."""

    lengths: tuple[int, ...] = ()  # in snapshots
    sizes: tuple[int, ...] = ()  # of their tables


class Averages(NamedTuple):
    sums: Array  # [rows, filters, averages, dimensions]: of errors, discounted
    totals: Array  # [rows, averages]: of the discounts
    counts: Array  # and of their squares


class Reference(NamedTuple):
    """Sums over errors fade with `MEMORY`."""

    forecast: Forecast
    averages: Averages
    count: Array  # type: ignore[assignment]  # [rows]: of errors
    outliers: Array  # [rows]: how many were large, those in changes included
    squares: Array  # [rows, filters]: their sum, each over its variance
    logs: Array  # [rows, filters]: the sum of the logarithms of those variances
    streak: Array  # [rows, filters]: gross errors in a row
    surprise: Array  # [rows]: minus the log likelihood of all errors, less that without a cycle
    age: Array  # snapshots since its cycles began to be learnt
    usual: Array  # the sums of 1, 1 / variance and 1 / grain
    dimensions: Array  # how many independent ones the errors behave like
    tail_dimensions: Array  # the same for the largest errors, which lie in fewer
    uncertainty: Array  # [rows, filters]: of a level that is frozen, which all errors share

    def cleared(self) -> "Reference":
        return self._replace(averages=jax.tree.map(jnp.zeros_like, self.averages))

    def shaken(self, jump: Array, deviation: Array) -> "Reference":
        """A place in a cycle may have moved as far as the level did, up to half its height."""
        seasons, doubt = self.forecast.seasons, self.forecast.doubt
        heights = seasons - seasons.sum(0) / jnp.maximum((doubt > 0).sum(), 1)
        moves = jnp.minimum((heights**2).sum(1) / 4, (jump**2).sum()) / self.dimensions
        doubt += (doubt > 0) * jnp.nan_to_num(moves / deviation**2).clip(0, 1e4)
        return self._replace(forecast=self.forecast._replace(doubt=doubt))

    def loosened(self, variance: Array) -> "Reference":
        """With so much more doubt about the level."""
        covariance = self.forecast.covariance
        level = covariance.level._replace(level=covariance.level.level + variance)
        forecast = self.forecast._replace(covariance=covariance._replace(level=level))
        return self._replace(forecast=forecast)

    def unplaced(self, which: Array) -> "Reference":
        """The next value sets the level of these filters."""
        return self._replace(forecast=self.forecast._replace(placed=self.forecast.placed & ~which))


class Noise(NamedTuple):
    """What the past errors show."""

    typical: Array  # sampling variance
    grain: Array
    spread: Array  # [rows, filters]: the mean square of an error
    lack: Array  # [rows, filters]: log likelihood, below the best filter of the row
    row: Array  # in use
    excess: Array  # how many times larger the spread is than sampling explains
    trust: Array  # that it is no larger, from 0 to 1
    scale: Array  # [rows, filters]: the spread on the high side, by which an error is large
    movement: Array  # the log likelihood against a steady series, from the order of its errors
    width: Array  # and from their size, if it is more than sampling explains


class Errors(NamedTuple):
    prediction: Prediction
    values: Array  # [rows, filters, dimensions]
    squares: Array  # [rows, filters]: over their variances
    counted: Array  # [rows, filters]: whether there was a value, and a forecast of it
    present: Array  # [rows]: whether there was a value


def start(cycles: Cycles, dimensions: int) -> Reference:
    forecast = forecasts.start(len(cycles.sizes), sum(cycles.sizes), dimensions)
    each, one = jnp.zeros(forecast.placed.shape), jnp.ones(())
    rows, counts = each[:, 0], jnp.zeros((len(each), len(KEPT)))
    averages = Averages(jnp.zeros((*each.shape, len(KEPT), dimensions)), counts, counts)
    sums = rows, rows, each, each, each, rows, jnp.zeros(()), jnp.zeros(3)
    return Reference(forecast, averages, *sums, one, one, each)


def high_side(freedom: Array) -> Array:
    """A t statistic's square at 2.6 deviations is this much larger than a normal one's.

    That is Fisher's expansion 1 + (z² + 1) / 2ν, near the bound for a LARGE error.
    """
    return 1 + 4 / freedom


def noise_of(reference: Reference, cycles: Cycles, frozen: bool) -> Noise:
    count, dimensions = jnp.maximum(reference.count, 1e-3)[:, None], reference.dimensions
    # The harmonic mean is not swayed by one tiny snapshot.
    typical, grain = (reference.usual[0] + 1e-30) / (reference.usual[1:3] + 1e-30)
    spread = jnp.maximum(reference.squares / count, grain * (reference.usual[0] > 0) + 1e-30)
    # Drift shows also in errors down to a quarter of the grain.
    fine = jnp.maximum(reference.squares / count, spread / 16)
    misfit = dimensions / 2 * (count * jnp.log(fine / fine[:, :1]) + reference.logs)
    misfit += COST + 1e9 * (frozen & ~STATIONARY)
    lack = misfit - misfit.min(1, keepdims=True)
    is_ready = reference.age >= 2 * jnp.array([0, *cycles.lengths])
    is_ready &= (reference.count >= FEWEST_ERRORS).at[0].set(True)
    row = jnp.where(is_ready, reference.surprise + CLEAR / 2 * np.arange(len(lack)), 1e30).argmin()
    ratios = (spread[row] / typical).clip(1e-9, 1e9)
    against = count[row, 0] * dimensions / 2 * (ratios - 1 - jnp.log(ratios))
    best = lack[row].argmin()
    trust = jnp.exp(jnp.minimum(LIKELY - against[best], 0))
    scale = jnp.maximum(spread * high_side(count * dimensions), trust * typical)
    scale = jnp.where(count < FEWEST_ERRORS - 0.1, UNBOUNDED, scale)
    # A faint cycle that is not in use may hide a drift.
    movement = lack[:, 0].max(where=np.arange(len(lack)) >= row, initial=0)
    evidence = movement, against[0] * (ratios[0] > 1)
    return Noise(typical, grain, spread, lack, row, ratios[best], trust, scale, *evidence)


def _relative_variance(
    reference: Reference, noise: Noise, reading: Reading, expected: Array
) -> Array:
    """Of a reading, beside the usual one's. `expected` is the level that was forecast."""
    sampling = jnp.where(reading.variance > 0, reading.variance / noise.typical, 1).clip(0, 1e6)
    # An amount that falls must not excuse itself by being small: its expected size counts. The
    # slope of its scale is 1 / cosh, which float32 holds up to 44.
    shrinking = (jnp.cosh(reading.values[0].clip(0, 40)) / jnp.cosh(expected.clip(0, 40))) ** 2
    sampling *= jnp.where((reading.is_amount > 0) & (reading.variance > 0), shrinking, 1)
    # An amount's own variation is the same at any size. For a share it is larger in a small
    # snapshot, and less surely smaller in a large one.
    relative = 1 + (sampling - 1) / noise.excess.clip(1)
    shares = jnp.where(sampling > 1, sampling, jnp.minimum(relative, jnp.sqrt(sampling)))
    # One that has been steadier than sampling need not stay so in a snapshot of half the size.
    shares += (sampling - 2).clip(0) * (1 / noise.excess - 1).clip(0)
    relative = jnp.where(reading.is_amount, relative, shares)
    return jnp.where(reference.usual[0] == 0, 1, relative.clip(0, 1e6))


@jax.jit
def errors_of(reference: Reference, noise: Noise, reading: Reading, places: Array) -> Errors:
    forecast = reference.forecast
    expected = forecasts.expect(forecast, places)
    level = expected[noise.row, noise.lack[noise.row].argmin(), 0]
    prediction = forecasts.predict(
        forecast, places, _relative_variance(reference, noise, reading, level)
    )
    # A place in the cycle that stays silent tells nothing of the spread.
    present = jnp.isfinite(reading.variance + reading.values.sum())
    present &= ~(prediction.is_idle & (reading.variance == 0))
    expected = jnp.where(reading.is_amount > 0, expected.clip(0), expected)  # silence is no rise
    values = reading.values - expected * ~prediction.is_idle[:, None, None]
    values = jnp.where(present[:, None, None], values, 0)
    counted = (present & prediction.visited)[:, None] & forecast.placed
    squares = jnp.where(counted, (values**2).sum(-1) / prediction.variance, 0)
    return Errors(prediction, values, squares, counted, present)


def bound_at(reference: Reference, noise: Noise, score: float) -> Array:
    return chi_square_ratio(reference.tail_dimensions, score) * noise.scale


def shrinkage(squares: Array, bound: Array) -> Array:
    """The factor that brings errors within a bound on their squares."""
    return jnp.sqrt(bound / jnp.maximum(squares, bound))


def _surprise(reference: Reference, noise: Noise, errors: Errors, is_open: Array) -> Array:
    """Of each row's best filter, by Student's t. A row without a forecast gets the one before."""
    best = noise.lack.argmin(1)
    squares, spread, variance, counted = (
        part[jnp.arange(len(best)), best]
        for part in (errors.squares, noise.spread, errors.prediction.variance, errors.counted)
    )
    # The first errors count towards their own spread, until Student's t has a finite kurtosis.
    spread += (reference.count < 4) * (squares - spread) / (1 + reference.count)
    spread, dimensions = jnp.maximum(spread, noise.grain), reference.dimensions
    tail = (dimensions + ROBUST) * jnp.log1p(dimensions * squares / spread / ROBUST)
    own = (dimensions * jnp.log(spread / noise.typical * variance) + tail) / 2
    counted |= errors.prediction.is_idle & errors.present[0]  # it has foreseen a silence
    steps = jnp.where(counted[1:] & counted[:-1] & is_open[1:], jnp.diff(own), 0)
    return jnp.nan_to_num(jnp.append(0, steps).cumsum(), posinf=0, neginf=0)


@jax.jit
def learn(
    reference: Reference, noise: Noise, errors: Errors, reading: Reading, places: Array, held: Array
) -> Reference:
    """While `held`, the filters in use only move on. Those of longer cycles may yet explain it."""
    prediction, forecast, best = errors.prediction, reference.forecast, noise.lack.argmin(1)
    rows = jnp.arange(len(best))
    is_open = (errors.present & ~(held & (rows <= noise.row)))[:, None]
    counted, large = errors.counted & is_open, bound_at(reference, noise, LARGE)
    is_gross = errors.squares > bound_at(reference, noise, GROSS)
    streak = jnp.where(counted, is_gross * (reference.streak + 1), reference.streak)
    placing = is_open & (~forecast.placed | (streak >= LASTING)) & (reading.variance > 0)
    is_sound = counted & ~is_gross & ~prediction.is_idle[:, None]
    whole = jnp.where(is_open[..., None], reading.values - prediction.values, 0)
    shrunk = jnp.where(
        is_sound[..., None], errors.values * shrinkage(errors.squares, large)[..., None], whole
    )
    taught = is_sound | (placing & prediction.visited[:, None])
    forecast = forecasts.correct(forecast, prediction.variance, shrunk, taught, placing)
    if len(places):
        parts = shrunk * ~placing[..., None], is_sound / prediction.variance, ~is_sound & ~placing
        moves, weight, is_odd = (part[rows[1:], best[1:]] for part in parts)
        # After one visit, either that or an odd second one may be the exception. The doubt is
        # then its `own` variance, and after two visits half of that.
        doubt, is_lively = forecast.doubt[places], is_open[1:, 0] & (reading.variance > 0)
        own = prediction.relative.clip(1)
        is_set = (doubt == 0) | prediction.is_idle[1:] | (is_odd & (doubt > 0.75 * own))
        seasons = moves, weight * doubt, (is_open[1:, 0] & is_set) * own, is_lively
        forecast = forecasts.learn_seasons(forecast, places, *seasons)
    kept = jnp.where(counted.any(1), 1 - 1 / MEMORY, 1)
    # A gross error by itself is an event, and says nothing of the ordinary spread.
    squares = jnp.minimum(errors.squares, jnp.where(streak == 1, noise.scale, large))
    is_usual = is_open[noise.row, 0] & (reading.variance > 0)
    usual = jnp.array([1, 1 / reading.variance, 1 / reading.grain])
    return reference._replace(
        forecast=forecast,
        count=kept * reference.count + counted.any(1),
        outliers=kept * reference.outliers + (errors.squares > large)[rows, best],
        squares=kept[:, None] * reference.squares + jnp.where(counted, squares, 0),
        logs=kept[:, None] * reference.logs + jnp.where(counted, jnp.log(prediction.variance), 0),
        streak=streak * ~placing,
        surprise=reference.surprise
        + _surprise(reference, noise, errors, ~(held & (rows <= noise.row))),
        age=reference.age + 1,
        usual=jnp.where(is_usual, (1 - 1 / MEMORY) * reference.usual + usual, reference.usual),
    )
