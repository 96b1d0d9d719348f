"""The default method's charts in format 1: a regression on the cycle, with AR(1) errors."""

from typing import Any

import numpy as np

from jaxdmon.charts.forecast import DYNAMICS, PERSISTENCE, STATIONARY
from jaxdmon.charts.reference import CLEAR, Cycles, start
from jaxdmon.detection.calibrated.limits import Limits

Data = dict[str, Any]
STATISTICS = ("modularity", "activity", "mixing", "sizes", "attributes")
PARTS = "level", "slope", "deviation"
# The charts of the statistics that format 1 lacks. They learn from the next snapshots.
ADDED = {"splits": 1, "partners": 3, "local": 4}
RULED_OUT = 1e4  # as a log likelihood


def _reference(old: Data, averages: Data, shape: Any, scale: np.ndarray) -> Data:
    """The nearest stationary filter leads each chart. `shape` lays out its dimensions anew."""
    (charts, period, _), filters = old["means"].shape, len(DYNAMICS)
    rows, places, correlation = 1 + (period > 1), period * (period > 1), old["correlation"][:, None]

    def each(values: Any, *tail: int) -> np.ndarray:
        return np.repeat(np.broadcast_to(values, (charts, *tail))[:, None], rows, 1)

    means = shape(old["means"]) * scale[:, None, None]
    level, doubt = means.mean(1, keepdims=True), old["uncertainty"].diagonal(0, 1, 2)
    chosen = np.where(STATIONARY, np.abs(PERSISTENCE - correlation), 1).argmin(1)
    spread = (old["scatter"] * scale**2)[:, None] * (
        1 + PERSISTENCE**2 - 2 * PERSISTENCE * correlation
    )
    spread = np.where(np.arange(filters) == chosen[:, None], spread, spread.max(1, keepdims=True))
    sums, count = shape(averages["sums"][..., :-period]) * scale[:, None, None], old["freedom"]
    levels, zeros = each(level, filters, means.shape[2]), dict.fromkeys(PARTS, each(0, filters))
    forecast = {
        "means": dict.fromkeys(PARTS, 0 * levels) | {"level": levels},
        "covariance": {
            "level": zeros | {"level": each(doubt.mean(1)[:, None] / period, filters)},
            "slope": zeros | {"slope": each([one.slope for one in DYNAMICS], filters)},
            "deviation": zeros | {"deviation": each(PERSISTENCE, filters)},
        },
        "placed": each(True, filters),
        "seasons": (means - level)[:, :places],
        "doubt": doubt[:, :places].clip(1e-3, 1),
        "lively": np.ones((charts, places), bool),
    }
    pooled = {"totals": averages["sums"][..., -period:].sum(-1), "counts": averages["counts"]}
    return {
        "forecast": forecast,
        "averages": {"sums": each(sums[:, None], filters, *sums.shape[1:])}
        | {name: each(values, 3) for name, values in pooled.items()},
        "count": each(count),
        "outliers": each(0),
        "squares": each(count[:, None] * spread, filters),
        "logs": each(
            CLEAR / old["dimensions"][:, None] * (np.arange(filters) != chosen[:, None]), filters
        ),
        "streak": each(0, filters),
        "surprise": each(0) - RULED_OUT * np.arange(rows),
        "age": np.full(charts, 2 * period),
        "usual": np.stack(
            [scale**0, 1 / (old["precision"]["typical"] * scale**2), 1e3 / spread[:, 0]], 1
        ),
        "dimensions": old["dimensions"],
        "tail_dimensions": old["tail_dimensions"],
        "uncertainty": each(0, filters),
    }


def converted_charts(detector: Data, unit: float) -> tuple[Data, Data, list[Data], list[tuple]]:
    """The limits, the charts, the recent residuals, and the charts that carry the open change."""
    tracker, limits = detector["_tracker"], detector["_limits"]
    watched = detector["method"]["statistics"]
    k, old = tracker["k"], limits["baseline"]
    owner = np.repeat(range(5), [1, 3, 1, 1, 1 + k])
    place = np.arange(len(owner)) - np.searchsorted(owner, owner)
    widths = dict(
        zip(STATISTICS, (1, 1, k * (k + 1) // 2, k, detector["_attributes"]), strict=True)
    )
    # All statistics had charts. Row 3 stands in for that of the number of nodes, which stays idle.
    every = np.insert(np.arange(len(owner)), 4, 3)
    is_watched = np.isin(np.take(STATISTICS, owner[every]), watched)
    rows, is_new = every[is_watched], (np.arange(len(every)) == 4)[is_watched]
    first, second = np.triu_indices(k)

    def shape(values: np.ndarray) -> np.ndarray:
        values = values.copy()
        values[4, ..., : len(first)] = values[4][..., np.lexsort((first, second))]
        return values[..., : max(1, *(widths[name] for name in watched))]

    def kept(values: Any) -> Any:
        if isinstance(values, dict):
            return {name: kept(one) for name, one in values.items()}
        return values[rows].astype(bool if values.dtype == bool else np.float32)

    # Activity was the root of the weight over `unit`. Far below its knee, it still is.
    knee = 1e4 * max(np.max(old["means"][1] ** 2), 1)
    reference = kept(
        _reference(old, detector["_memory"], shape, np.where(owner == 1, knee**-0.5, 1))
    )
    reference["count"][is_new] = 0
    recovery = {name: np.zeros_like(old["means"][:, 0]) for name in ("total", "pending")}
    recovery |= {name: np.zeros(len(owner)) for name in ("length", "calm", "evidence")}
    for row, follower in tracker["followers"].items():
        for name, values in recovery.items():
            values[row] = follower["count" if name == "length" else name]
    recovery = kept(recovery | {name: shape(recovery[name]) for name in ("total", "pending")})
    recovery["length"][is_new] = 0
    zeros, age = 0 * recovery["total"], np.float32(bool(tracker["followers"]))
    charts = {"reference": reference, "recovery": recovery, "last": zeros, "jump": zeros}
    relative = limits["relative"] & (owner == 4) & (place > 0)
    fixed = {
        "limit": limits["limits"][owner],
        "relative": relative,
        "knee": owner * 0 + knee * unit,
    }
    recent = [
        {
            name: shape(one)[every[owner[every] == STATISTICS.index(name)], : widths[name]]
            for name in watched
        }
        for one in tracker["recent"]
    ]
    alarmed = [(STATISTICS[owner[row]], int(place[row])) for row in tracker["followers"]]
    return kept(fixed), charts | {"age": age, "since": np.float32(1e6)}, recent, alarmed


def with_added(limits: Data, charts: Data, recent: list[Data], k: int, period: int) -> tuple:
    """The same, with the charts of the `ADDED` statistics, which know nothing yet."""
    cycles, count = Cycles(*[(period,) * (period > 1)] * 2), sum(ADDED.values())

    def longer(old: Any, new: Any) -> Any:
        if isinstance(old, dict):
            return {name: longer(one, getattr(new, name, new)) for name, one in old.items()}
        more = np.broadcast_to(np.asarray(new, old.dtype), (count, *old.shape[1:]))
        return np.concatenate([old, more]) if old.ndim else old

    empty = start(cycles, charts["last"].shape[1])
    charts = longer(charts, 0) | {"reference": longer(charts["reference"], empty)}
    # They take little of the chance of a false alarm, as `splits` and `local` always do.
    limits = longer(limits, Limits._make([limits["limit"].max() + 0.5, False, 1]))
    zeros = {name: np.zeros((rows, k if name == "splits" else 1)) for name, rows in ADDED.items()}
    return limits, charts, [one | zeros for one in recent]
