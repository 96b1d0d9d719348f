"""A chart for a vector whose mean, spread and dynamics are learnt as it goes.

Each value is forecast from its past. Moving averages of several lengths pool the errors, and each
is an F test against the recent errors. Powers of ten in the code only keep float32 finite.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdmon.charts import forecast as forecasts
from jaxdmon.charts.readings import Reading
from jaxdmon.charts.reference import (
    FEWEST_ERRORS,
    GROSS,
    KEPT,
    MEMORY,
    UNBOUNDED,
    Averages,
    Cycles,
    Errors,
    Noise,
    Reference,
    bound_at,
    errors_of,
    high_side,
    learn,
    noise_of,
    shrinkage,
    start,
)
from jaxdmon.charts.tails import chi_square_ratio, dimensions_of, normal_score

# Variation beyond sampling has the tails of Student's t, at first with these degrees of freedom:
# its excess kurtosis of 6 / 26 is a third of the standard error that the MEMORY of errors leaves.
# The share of large errors then adds to their inverse.
HEAVY_TAILS = 30.0
# What is presumed counts as so many errors: that there are no large ones, and that they are as
# large as sampling explains while they seem to be. Ten tell a spread to within a factor of two.
PRESUMED = 10.0
LONGEST = 2.5  # times the median square, which 2% of normal errors in seven dimensions exceed


class Verdict(NamedTuple):
    scores: Array  # [averages], in normal deviations
    known: Array
    expected: Array  # [dimensions]
    deviation: Array  # of one dimension's error
    residual: Array  # [dimensions], in deviations
    chosen: Array  # the filter
    below: Array  # the degrees of freedom of the F test's denominator
    row: Array


@jax.jit
def pool(reference: Reference, noise: Noise, errors: Errors) -> Reference:
    """Into the moving averages. In the longer ones, no single error counts for much."""
    sums, totals, counts = reference.averages
    bound = bound_at(reference, noise, GROSS)[..., None]
    scale = jnp.where(KEPT > 0, shrinkage(errors.squares[..., None], bound), 1)
    scale *= (errors.counted * lax.rsqrt(errors.prediction.variance))[..., None]
    added = scale[..., None] * errors.values[:, :, None]
    taken = errors.counted.any(1, keepdims=True)
    averages = Averages(
        KEPT[:, None] * sums + added, KEPT * totals + taken, KEPT**2 * counts + taken
    )
    return reference._replace(averages=averages)


def score_of(reference: Reference, ratio: Array, below: Array) -> Array:
    """By Pearson's approximation: a chi-square with three moments matched."""
    above = reference.tail_dimensions
    return normal_score(1 + (ratio - 1) * jnp.sqrt(reference.dimensions / above), above, below)


def beyond_sampling(noise: Noise) -> Array:
    """The share of the variance that sampling does not explain."""
    return (1 - noise.trust) * (1 - 1 / noise.excess).clip(0)


def judge(
    reference: Reference, noise: Noise, errors: Errors, doubt: Array, beyond: Any = 0
) -> Verdict:
    """After `pool`. Without `doubt` only the steady filter counts.

    A score is that of the filter which best explains both the past and the latest errors. Other
    charts have the share `beyond` of their variance beyond sampling, and this one may have too.
    """
    row, count = noise.row, reference.count[noise.row]
    sums, totals, counts = (part[row] for part in reference.averages)
    trusted = PRESUMED * noise.trust / reference.dimensions
    spread = (count * noise.spread[row] + trusted * noise.typical) / (count + trusted + 1e-9)
    spread = jnp.maximum(spread, 1e-30)
    variance = counts + totals**2 * reference.uncertainty[row][:, None]
    squares = (sums**2).sum(-1) / jnp.maximum(variance, 1e-6)
    # A steady series has learnt its spread from these errors too. As in a two-sample test, what a
    # shift would explain is taken out again.
    is_within = (KEPT > 0) & (doubt == 0) & (reference.uncertainty[row] == 0)[:, None]
    explained = is_within * (squares - errors.squares[row][:, None]) / (count + trusted + 1e-9)
    ratio = squares / (spread[:, None] - jnp.minimum(explained, spread[:, None] / 2))
    # The excess kurtosis of a mean falls with its length, and that of a sum with its share squared.
    own = beyond_sampling(noise)
    # Errors that fade are worth (Σw)² / Σw² equal ones.
    freedom = reference.tail_dimensions * jnp.maximum(
        count / (1 - count / (2 * MEMORY)) + trusted, 1
    )
    heavy = jnp.maximum(own, beyond) ** 2 / HEAVY_TAILS
    heavy += own**2 * reference.outliers[row] / (count + PRESUMED)
    below = 1 / (1 / freedom + heavy / jnp.maximum(totals**2 / (counts + 1e-9), 1))
    is_free = (noise.lack[row] < 1e8) & ((doubt > 0) | (np.arange(len(ratio)) == 0))
    lack = jnp.where(is_free, noise.lack[row], jnp.inf)
    lack -= lack.min()
    costs = 2 * jnp.where(is_free, doubt * lack, jnp.inf)
    # The logarithms vectorise only in one long row, and apart from what comes before and after.
    length = 16 * math.ceil(ratio.size / 16)
    flat = lax.optimization_barrier([jnp.resize(one, (length,)) for one in (ratio, below)])
    each = lax.optimization_barrier(score_of(reference, flat[0], flat[1]))
    scores = jnp.sqrt((each[: ratio.size].reshape(ratio.shape) ** 2 + costs[:, None]).min(0))
    chosen = lack.argmin()
    known = errors.counted[row, chosen] & (count >= FEWEST_ERRORS - 0.1)
    spread = spread[chosen] * errors.prediction.variance[row, chosen]
    deviation = jnp.sqrt(spread / reference.dimensions)
    residual = known * errors.values[row, chosen] / deviation
    expected = errors.prediction.values[row, chosen]
    return Verdict(known * scores, known, expected, deviation, residual, chosen, below[0], row)


def _median(values: Array, counted: Array) -> Array:
    """Along the first axis; the upper one of two."""
    ordered = jnp.sort(jnp.where(counted, values, UNBOUNDED), 0)
    return jnp.take_along_axis(ordered, counted.sum(0, keepdims=True) // 2, 0, mode="clip")[0]


def _tried(reference: Reference, noise: Noise, reading: Reading, places: Array) -> tuple:
    """A reading is judged and then learnt, whatever the verdict. Also returns its errors."""
    errors = errors_of(reference, noise, reading, places)
    reference = pool(reference, noise, errors)
    verdict = judge(reference, noise, errors, jnp.ones(()))
    best = jnp.arange(len(noise.lack)), noise.lack.argmin(1)
    standard = (errors.values * lax.rsqrt(errors.prediction.variance)[..., None])[best]
    seen = errors.squares, errors.counted, standard
    return learn(reference, noise, errors, reading, places, jnp.zeros((), bool)), (verdict, seen)


def _reviewed(reference: Reference, noise: Noise, seen: tuple) -> tuple[Reference, Array]:
    """The dimensions that a pass's errors show, and the scale by which one of them is large."""
    squares, counted, errors = seen
    scale = _median(squares, counted) / chi_square_ratio(reference.dimensions, 0)
    # An outlier spoils many errors of a slow filter, and only two of a fast one. On noise
    # the fastest has twice the variance, so none is allowed over three times the least.
    scale = jnp.minimum(scale, 3 * scale.min(1, keepdims=True))
    # A median is worth about half as many errors as a mean.
    scale *= high_side(jnp.maximum(counted.sum(0) * reference.dimensions, 1) / 2)
    scale = jnp.maximum(scale, noise.grain)
    chosen = noise.row, noise.lack[noise.row].argmin()
    errors, counted = errors[:, noise.row], counted[:, *chosen]
    # Their directions tell the dimensions, and a few long ones must not hide those.
    most = LONGEST * _median((errors**2).sum(1), counted) + noise.grain
    errors *= (counted * shrinkage((errors**2).sum(1), most))[:, None]
    found = jnp.array(dimensions_of(errors, counted, counted.sum().clip(FEWEST_ERRORS) * 1.0))
    body, tail = jnp.where(varies(noise), found, 1)
    return reference._replace(dimensions=body, tail_dimensions=tail), scale


@jax.jit(static_argnums=(1, 2))
def noises(references: Reference, cycles: Cycles, frozen: bool) -> Noise:
    """Of each chart."""
    return jax.vmap(lambda one: noise_of(one, cycles, frozen))(references)


@jax.jit(static_argnums=(2, 3))
def fit(series: Reading, places: Array, cycles: Cycles, frozen: bool) -> tuple[Reference, Verdict]:
    """From readings of [snapshots, charts]. Each pass shows the next which errors are large."""
    _, charts, width = series.values.shape
    # A `vmap` around the loops would trace their bodies several times.
    empty = jax.vmap(lambda: start(cycles, width), axis_size=charts)()

    def one_pass(known: tuple[Reference, Array], _: None) -> tuple[tuple, Verdict]:
        def take(reference: Reference, given: tuple[Reading, Array]) -> tuple[Reference, tuple]:
            noise = noises(reference, cycles, frozen)._replace(scale=known[1])
            return jax.vmap(_tried, (0, 0, 0, None))(reference, noise, *given)

        shape = {name: getattr(known[0], name) for name in ("dimensions", "tail_dimensions")}
        reference, (verdicts, seen) = lax.scan(take, empty._replace(**shape), (series, places))
        noise = noises(reference, cycles, frozen)
        return jax.vmap(_reviewed, (0, 0, 1))(reference, noise, seen), verdicts

    unbounded = jnp.full(empty.squares.shape, UNBOUNDED, float)
    (reference, _), verdicts = lax.scan(one_pass, (empty, unbounded), length=3)
    reference = jax.vmap(lambda one: _frozen(one, cycles))(reference) if frozen else reference
    return reference.cleared(), jax.tree.map(lambda leaf: leaf[-1], verdicts)


def varies(noise: Noise) -> Array:
    """Whether it moves by more than its grain, and so can give a false alarm."""
    return noise.spread[noise.row, noise.lack[noise.row].argmin()] > 1.001 * noise.grain


def _frozen(reference: Reference, cycles: Cycles) -> Reference:
    """What is unknown of the level and the cycle then stays in every error."""
    forecast, ends = reference.forecast, np.cumsum([0, *cycles.sizes])
    tables = [forecast.doubt[a:b].sum() / (b - a) ** 2 for a, b in pairwise(ends)]
    shared = forecast.covariance.level.level + jnp.array([0, *tables]).cumsum()[:, None]
    covariance = forecasts.diagonal(0 * shared, 0 * shared, forecast.covariance.deviation.deviation)
    uncertainty = shared * (1 - forecasts.PERSISTENCE) ** 2
    return reference._replace(
        forecast=forecast._replace(covariance=covariance), uncertainty=uncertainty
    )


def shift(reference: Reference, noise: Noise, verdict: Verdict) -> tuple[Array, Array]:
    """The average with the highest score, as a total of residuals and their number."""
    which, averages = verdict.scores.argmax(), reference.averages
    deviation = jnp.sqrt(noise.spread[noise.row, verdict.chosen] / reference.dimensions)
    total = averages.sums[noise.row, verdict.chosen, which] / deviation
    return total, jnp.maximum(averages.totals[noise.row, which], 1)


def reach(reference: Reference, verdict: Verdict, limit: Array) -> Array:
    """How far one reading may lie from the expected one without an alarm."""
    ratios = jnp.geomspace(2, 1e5, 64)
    ratio = jnp.exp(jnp.interp(limit, score_of(reference, ratios, verdict.below), jnp.log(ratios)))
    return verdict.deviation * jnp.sqrt(ratio * reference.dimensions)
