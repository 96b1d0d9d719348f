"""The default method's chart, on series of numbers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import signal, stats

from jaxdmon.charts import calibration, episodes, forecast, recovery, scan, tails
from jaxdmon.charts.readings import Reading
from jaxdmon.charts.reference import Cycles
from jaxdmon.runtime.programs import BALANCED

RUNS, BASELINE, LENGTH = 2000, 40, 90
TIME = np.arange(LENGTH)[:, None]


@jax.jit(static_argnames=("cycles", "frozen"), compiler_options=dict(BALANCED))
def _chart(values, variance, limit, cycles, frozen):
    places = np.zeros((LENGTH, 0), int) if not cycles.sizes else TIME % cycles.sizes[0]

    def run(values, variance):
        ones = jnp.ones((LENGTH, 1))
        series = Reading(values[:, None], variance[:, None], 1e-9 * ones, 0 * ones)
        first, later = (
            jax.tree.map(lambda x, at=at: x[at], series) for at in np.s_[:BASELINE, BASELINE:]
        )
        rules = episodes.Rules(limit, *np.zeros((3, 1), bool), cycles, frozen)

        def step(charts, given):
            charts, verdict, course = episodes.step(rules, charts, *given, np.False_)
            return charts, (verdict.scores[0] / limit[0], course)

        charts = episodes.begin(scan.fit(first, places[:BASELINE], cycles, frozen)[0])
        return jax.lax.scan(step, charts, (later, places[BASELINE:]))[1]

    return jax.vmap(run)(values, variance)


def chart(values, variance=1.0, period=1, frozen=False):
    """Each monitored snapshot's score over a limit for 5%, and the course of the changes."""
    limit = calibration.limits(np.array([values.shape[2] > 1]), np.ones(1), 0.05, 50)
    cycles = Cycles(*[(period,) * (period > 1)] * 2)
    variance = np.broadcast_to(np.float32(variance), values.shape[:2])
    return jax.device_get(_chart(values.astype(np.float32), variance, limit, cycles, frozen))


def noise(runs=RUNS, snapshots=LENGTH, dimensions=1, seed=1):
    return np.random.default_rng(seed).standard_normal((runs, snapshots, dimensions), np.float32)


def share_alarmed(*arguments, **options):
    return (chart(*arguments, **options)[0] > 1).any(1).mean()


@given(st.integers(1, 200), st.integers(5, 2000), st.floats(2, 6))
def test_normal_score_equals_the_f_distributions(above, below, score):
    ratio = stats.f.isf(stats.norm.sf(score), above, below)
    found = tails.normal_score(*(jnp.float32(x) for x in (ratio, above, below)))
    assert float(found) == pytest.approx(score, abs=0.06)


def test_each_filter_is_the_best_linear_forecast_of_its_own_process():
    values, state, places = noise(1, 12)[0], forecast.start(0, 0, 1), np.zeros(0, int)
    everyone = np.ones(state.placed.shape, bool)
    for value in values:
        seen = forecast.predict(state, places, jnp.ones(()))
        state = forecast.correct(state, seen.variance, value - seen.values, everyone, ~state.placed)
    found = forecast.predict(state, places, jnp.ones(()))
    time = np.arange(13)
    walk = np.tril(np.ones((13, 13)), -1)
    for at, one in enumerate(forecast.DYNAMICS):
        fading = one.shock / (1 - one.persistence**2) * one.persistence ** abs(time - time[:, None])
        trend = one.slope * np.outer(time, time) + one.bend * (walk @ walk) @ (walk @ walk).T
        joint = 1e7 + one.noise * np.eye(13) + fading + one.drift * walk @ walk.T + trend
        weights = np.linalg.solve(joint[:12, :12], joint[:12, 12])
        assert found.values[0, at] == pytest.approx(weights @ values, abs=0.01)
        assert found.variance[0, at] == pytest.approx(
            joint[12, 12] - weights @ joint[:12, 12], rel=0.01
        )


def test_one_snapshot_against_a_steady_past_is_near_a_t_test():
    values = noise()
    values[:, BASELINE] = 3.5
    past, limit = values[:, :BASELINE, 0], calibration.limits(np.array([0]), np.ones(1), 0.05, 50)
    t = (3.5 - past.mean(1)) / past.std(1, ddof=1) / (1 + 1 / BASELINE) ** 0.5
    expected = stats.norm.isf(2 * stats.t.sf(t, BASELINE - 1))
    assert np.median(chart(values)[0][:, 0] * limit - expected) == pytest.approx(0, abs=0.1)


def test_a_longer_horizon_adds_the_same_chance_once_the_averages_have_settled():
    hazards = np.array([calibration.hazards(horizon, 1) for horizon in (1, 199, 200, 1200)], float)
    np.testing.assert_allclose(hazards[0], stats.norm.sf(calibration.LIMITS), rtol=1e-5)
    np.testing.assert_allclose(hazards[3] - hazards[2], 1000 * (hazards[2] - hazards[1]), rtol=1e-3)


def test_scores_ignore_sign_origin_and_scale():
    gaps = np.abs(chart(100 - 4 * noise(), 16.0)[0] - chart(noise())[0])
    assert np.quantile(gaps, 0.999) < 0.01


@pytest.mark.parametrize(("dimensions", "decay"), [(1, 0), (9, 0), (9, 1)])
def test_false_alarms_keep_the_promise(dimensions, decay):
    variances = np.arange(1.0, dimensions + 1) ** -decay
    values = noise(dimensions=dimensions) * variances**0.5
    assert 0.02 < share_alarmed(values, variances.sum()) < 0.065


@pytest.mark.parametrize(
    "values",
    [
        signal.lfilter([1.5], [1, -0.5], noise(), axis=1),
        signal.lfilter([0.19**0.5], [1, -0.9], noise(), axis=1),
        noise() + 0.1 * TIME,
        noise() + noise(seed=2).cumsum(1),
        3 * np.random.default_rng(0).standard_t(10, (RUNS, LENGTH, 1)),
    ],
    ids=["fading", "persisting", "trend", "drift", "heavy tails"],
)
def test_a_series_that_moves_is_followed(values):
    assert share_alarmed(values) < 0.11
    assert (chart(values + 25 * (TIME >= 60))[0][:, 20] > 1).mean() > 0.9


def test_a_frozen_chart_keeps_the_promise_and_does_not_follow():
    assert share_alarmed(noise(), frozen=True) < 0.065
    scores, course = chart(noise() + 6 * (TIME >= 60), frozen=True)
    assert (scores[:, -1] > 1).mean() > 0.95
    assert not course.settled.any()


def test_a_small_shift_in_a_steady_series_is_not_taken_for_drift():
    assert share_alarmed(noise() + (TIME >= BASELINE)) > 0.85


def test_a_step_becomes_normal_and_a_spike_ends():
    scores, course = chart(noise() + 10 * (TIME == 45) + 10 * (TIME >= 60))
    assert ((scores > 1).mean(0) > 0.5).nonzero()[0].tolist() == [5, 20, 21, 22]
    assert course.ordinary[:, 6:9].any(1).mean() > 0.95
    assert course.settled[:, 22].mean() > 0.95
    assert (scores[:, 23:] > 1).any(1).mean() < 0.06


def test_an_event_among_the_first_snapshots_does_not_mislead():
    for event in (30 * (TIME == 0), 30 * (TIME == 4), 30 * (TIME >= 5)):
        alarms = chart(noise() + event + 8 * (TIME >= 60))[0] > 1
        assert alarms[:, :20].any(1).mean() < 0.05
        assert alarms[:, 20:22].any(1).mean() > 0.95


def test_snapshots_of_very_different_size_and_missing_ones():
    variance = 10 ** np.random.default_rng(0).uniform(-1, 1, (RUNS, LENGTH))
    values = noise() * variance[..., None] ** 0.5
    values[:, [0, 20, 45]], variance[:, [0, 20, 45]] = np.nan, np.inf
    scores = chart(values, variance)[0]
    assert np.isfinite(scores).all()
    assert not scores[:, 5].any()
    assert (scores > 1).any(1).mean() < 0.09


def test_a_cycle_is_no_change_but_a_break_in_it_is():
    values = noise() + 20 * (TIME % 7 > 4)
    assert share_alarmed(values, period=7) < 0.07
    assert (chart(values - 20 * (TIME == 47), period=7)[0][:, 7] > 1.3).all()


def test_places_in_a_cycle_that_are_always_empty_do_not_narrow_the_limits():
    is_day = TIME % 7 < 3
    assert share_alarmed(is_day * (10 + noise()), is_day[:, 0], period=7) < 0.05


def test_the_dimensions_of_equal_variances_lie_two_standard_errors_low():
    """The 97.5th percentile of the estimates is then about the truth."""
    errors, known = noise(4000, 20, 200), np.ones(20, bool)
    found = jax.vmap(lambda one: tails.dimensions_of(one, known, 20.0)[0])(errors)
    assert np.quantile(found, 0.975) == pytest.approx(200, rel=0.06)


@pytest.mark.parametrize("shift", [1, 2, 4])
def test_a_return_is_seen_and_a_lasting_shift_is_hardly_ever_taken_for_one(shift):
    def evidence(values):
        start = recovery.Recovery(jnp.full(1, 20.0 * shift), 20.0, jnp.zeros(1), 0.0, 0.0)

        def step(state, value):
            return (state := recovery.follow(state, value, 1.0)), state.evidence

        return jax.lax.scan(step, start, values)[1].max()

    lasting, back = (jax.vmap(evidence)(noise(2000, 60) + mean) for mean in (shift, 0))
    assert (lasting >= recovery.RETURN_EVIDENCE).mean() < 60 / 3000
    assert (back >= recovery.RETURN_EVIDENCE).mean() > (0.99 if shift > 1 else 0.85)
