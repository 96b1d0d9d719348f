"""What became of each replication, and the measures of a cell, with 95% intervals."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, stdtrit

from jaxdmon.simulation.engine.replications import Replication

RECOVERED_NMI, Z = 0.98, 1.959963984540054
FEWEST_LATE_ALARMS = 5  # from which to tell how soon the runs without one would have alarmed

Estimate = tuple[float, float, float]  # with the ends of its interval


class Runs(NamedTuple):
    """Each along the replications. What does not apply to a run is NaN."""

    first_alarm: np.ndarray  # the monitored snapshot, from 1
    false_alarm: np.ndarray  # 1 if that is before the change starts, or there is none
    # These four leave out runs that alarmed before the start.
    detected: np.ndarray
    delay: np.ndarray  # 1 for an alarm in the change's first snapshot
    delay_with_misses: np.ndarray  # a miss counts as one more than the change's snapshots
    start_error: np.ndarray  # the estimated less the true start
    share_over_limit: np.ndarray  # of the change's snapshots
    baseline_modularity: np.ndarray
    nmi: np.ndarray
    communities_used: np.ndarray


class Terms(NamedTuple):
    """By which a cell's scores are judged. Each may be a vector over cells."""

    limit: np.ndarray
    start: np.ndarray
    last: np.ndarray  # of the change's snapshots that are monitored
    is_quiet: np.ndarray


def delays(peaks: np.ndarray, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
    """The first alarm, and the delay with misses, from each snapshot's highest score."""
    alarms = peaks > np.expand_dims(terms.limit, -1)
    first = np.where(alarms.any(-1), alarms.argmax(-1) + 1, np.nan)
    counted = np.fmin(first, terms.last + 1) - terms.start + 1
    return first, np.where(counted > 0, counted, np.nan)


def outcome(run: Replication, terms: Terms) -> np.ndarray:
    """[the fields of `Runs`, cells]"""
    peaks, times = run.scores.max(-1), np.arange(1, run.scores.shape[1] + 1)
    first, counted = delays(peaks, terms)
    is_early, is_found = first < terms.start, (terms.start <= first) & (first <= terms.last)
    began = run.began[np.arange(len(first)), np.nan_to_num(first).astype(int) - 1]
    during = (terms.start[:, None] <= times) & (times <= terms.last[:, None])
    each = Runs(
        first,
        is_early | (terms.is_quiet & is_found),
        np.where(is_early, np.nan, is_found),
        np.where(is_found, counted, np.nan),
        counted,
        np.where(is_found & ~terms.is_quiet, began - terms.start, np.nan),
        (peaks > terms.limit[:, None]).mean(-1, where=during),
        run.baseline.mean(dtype=float),
        run.nmi,
        run.communities_used,
    )
    return np.array(np.broadcast_arrays(*each), float)


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def rate(values: np.ndarray) -> Estimate:
    """With Wilson's interval."""
    if not (count := len(values := _known(values))):
        return math.nan, math.nan, math.nan
    share, more = values.mean(), Z**2 / count
    half = math.sqrt(more * (share * (1 - share) + more / 4))
    low, high = ((share + more / 2 + side * half) / (1 + more) for side in (-1, 1))
    return share, low if share else 0, high if share < 1 else 1


def mean(values: np.ndarray, least: float, most: float) -> Estimate:
    """With Student's interval, cut to the values that are possible.

    Where all values are equal, it allows for as many others as could have gone unseen.
    """
    if (count := len(values := _known(values))) < 2:
        return values[0] if count else math.nan, math.nan, math.nan
    centre, unseen = values.mean(), 1 - 0.025 ** (1 / count)
    if not np.ptp(values):
        return centre, centre - unseen * (centre - least), centre + unseen * (most - centre)
    half = stdtrit(count - 1, 0.975) * values.std(ddof=1) / math.sqrt(count)
    return centre, max(least, centre - half), min(most, centre + half)


def run_length(lengths: np.ndarray, window: int) -> Estimate:
    """The mean, where those above `window` are censored.

    These are taken to alarm from then on as often as runs did in the window's second half. The
    interval is by the delta method. Too few such alarms leave only a lower bound.
    """
    lengths = _known(lengths)
    if not (is_censored := lengths > window).any():
        value, low, high = mean(lengths, 1, window)
        return value, low, high
    seen, half = np.minimum(lengths, window), window // 2
    exposure, alarms = (seen - half).clip(0), (lengths > half) & ~is_censored
    if alarms.sum() < FEWEST_LATE_ALARMS:
        return math.nan, mean(seen, 1, window)[1], math.nan
    parts = np.array([is_censored, exposure, alarms])
    tail = is_censored.mean() * exposure.mean() / alarms.mean()
    influence = seen + tail * ([1, 1, -1] @ (parts / parts.mean(1, keepdims=True)))
    value = seen.mean() + tail
    factor = math.exp(Z * influence.std(ddof=1) / math.sqrt(len(seen)) / value)
    return value, value / factor, value * factor


def limit_for(peaks: np.ndarray, chance: float) -> Estimate:
    """Of runs without a change: the score that a further one exceeds with at most that chance."""
    count, ordered = len(peaks), np.sort(peaks)
    rank = min(math.ceil((1 - chance) * (count + 1) - 1e-9), count)
    low, high = np.searchsorted(bdtr(np.arange(count + 1), count, 1 - chance), [0.025, 0.975])
    ends = np.pad(ordered.astype(float), 1, constant_values=np.nan)
    return ends[rank], ends[low], ends[min(high + 1, count + 1)]


def columns(estimates: dict[str, Estimate]) -> dict[str, float]:
    return {
        name + end: float(value)
        for name, values in estimates.items()
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }


def measures(runs: Runs, terms: Terms, monitored: int) -> dict[str, float]:
    """Of one cell."""
    window, unknown = int(terms.last - terms.start + 1), (math.nan,) * 3
    row = {"replications": len(runs.nmi)} | columns(
        {
            "detection_rate": rate(runs.detected),
            "mean_delay": mean(runs.delay, 1, window),
            "share_over_limit": mean(runs.share_over_limit, 0, 1),
        }
    )
    recovered = np.where(np.isnan(runs.nmi), np.nan, runs.nmi > RECOVERED_NMI)
    shared = runs.baseline_modularity, recovered, runs.communities_used
    names = "baseline_modularity", "recovery_rate", "communities_used"
    row |= {name: float(mean(of, 0, 1)[0]) for name, of in zip(names, shared, strict=True)}
    can_err = terms.is_quiet or terms.start > 1
    return row | columns(
        {
            "false_alarm_rate": rate(runs.false_alarm) if can_err else unknown,
            "delay_with_misses": mean(runs.delay_with_misses, 1, window + 1),
            "run_length": run_length(runs.delay_with_misses, window)
            if terms.last == monitored
            else unknown,
            "start_error": mean(np.abs(runs.start_error), 0, monitored),
        }
    )


def paired(first: Runs, second: Runs, terms: Terms) -> dict[str, float]:
    """The first less the second, on the same graphs, where neither alarmed before the start."""
    count, window = min(len(first.nmi), len(second.nmi)), int(terms.last - terms.start + 1)
    found, late = (
        getattr(first, name)[:count] - getattr(second, name)[:count]
        for name in ("detected", "delay_with_misses")
    )
    estimates = {
        "detection_rate": mean(found, -1, 1),
        "delay_with_misses": mean(late, -window, window),
    }
    return {"pairs": len(_known(found))} | columns(estimates)
