"""Panels as the geometry of an SVG drawing, whose size does not grow with the snapshots."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxdmon.monitoring.report.panels import Panel, baseline_length
from jaxdmon.support.wording import amount

LEFT, RIGHT = 70, 14  # margins
MOST_PINS, PIN_WIDTH, PIN_ROWS = 20, 21, 2


def line(x: Any, y: Any) -> str:
    """A path with gaps where a value is missing. Each part begins with a dot."""
    known = np.isfinite(y)
    starts = known & ~np.append(False, known[:-1])
    points = zip(starts[known], np.asarray(x)[known], np.asarray(y)[known], strict=True)
    return "".join(f"M{a:.1f} {b:.1f}h0" if new else f"L{a:.1f} {b:.1f}" for new, a, b in points)


def _round_values(low: float, high: float) -> np.ndarray:
    steps = 10 ** np.floor(np.log10((high - low) / 4)) * np.array([1, 2, 5, 10])
    step = steps[(high - low) / steps <= 4][0]
    return np.arange(np.ceil(low / step), high / step) * step + 0.0


class Plot(NamedTuple):
    title: str
    height: int
    paths: dict[str, str]  # by the class that styles them
    ticks: list[tuple[float, str]]


class Axis:
    """Time, from left to right."""

    def __init__(self, outcome: Any, width: int) -> None:
        self.outcome, self.width, self.count = outcome, width, len(outcome.chart)
        self.left, self.right = LEFT, width - RIGHT
        # Snapshots that share a column are drawn as their lowest and their highest.
        self.columns = np.arange(self.count) * min(self.count, width // 2) // self.count

    def x(self, time: Any) -> Any:
        return np.round(self.left + (time + 0.5) * (self.right - self.left) / self.count, 1)

    def span(self, first: int, stop: int) -> tuple[float, float]:
        """Its left end and its width."""
        return self.x(first - 0.5), round(max(self.x(stop) - self.x(first), 1.5), 1)

    @property
    def baseline(self) -> tuple[float, float]:
        return self.span(0, baseline_length(self.outcome.chart))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """At the starts of years, months or days, whichever first gives a few."""
        dates = self.outcome.chart.start.str.strip()
        most = self.width // 110
        for length in (4, 7, 10) if re.match(r"\d{4}-", dates.iloc[0]) else ():
            marks = dates.str[:length]
            if len(times := np.flatnonzero(marks != marks.shift())[1:]) >= 3:
                times = times[:: -(-len(times) // most)]
                return [(self.x(time - 0.5), marks[time]) for time in times]
        times = np.arange(0, self.count, -(-self.count // most))
        return [(self.x(time), self.outcome.date(time)) for time in times]

    def pins(self, changes: Sequence[dict]) -> list[dict[str, Any]]:
        """For the largest changes, in rows so that none covers another."""
        rows: list[list[float]] = [[] for _ in range(PIN_ROWS)]
        pins = []
        for rank, change in enumerate(changes[:MOST_PINS], 1):
            x = self.x(change["snapshot"])
            free = [
                at for at, row in enumerate(rows) if all(abs(x - to) >= PIN_WIDTH for to in row)
            ]
            for row in free[:1]:
                rows[row].append(x)
                pins.append({"rank": rank, "x": x, "row": row, "change": change})
        return sorted(pins, key=lambda pin: -pin["row"])

    def plot(self, panel: Panel, height: int) -> Plot:
        (low, high), times = panel.extent, np.arange(self.count)

        def y(values: Any) -> Any:
            return height * (high - np.clip(values, low, high)) / (high - low)

        def pooled(values: Any, how: Any) -> np.ndarray:
            return pd.Series(values).groupby(self.columns).agg(how).to_numpy()

        def points(values: np.ndarray) -> str:
            places = np.unique(np.round([self.x(times), y(values)]).T[np.isfinite(values)], axis=0)
            return "".join(f"M{a:.0f} {b:.0f}h0" for a, b in places[:: 1 + len(places) // 2000])

        x, paths = self.x(pooled(times, "mean")), dict[str, str]()
        if panel.band is not None:
            under, over = y(pooled(panel.band[0], "min")), y(pooled(panel.band[1], "max"))
            known = np.flatnonzero(np.isfinite(under + over))
            for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
                outline = np.append(x[run], x[run][::-1]), np.append(over[run], under[run][::-1])
                paths["band"] = paths.get("band", "") + line(*outline)
        if panel.limits is not None:
            paths["limit"] = "".join(line(x, y(pooled(one, "mean"))) for one in panel.limits)
        if panel.dots is not None:
            paths["dots"] = points(panel.dots)
        ends = pooled(panel.values, ["min", "max"])[:, : 1 + (len(x) < self.count)]
        paths["series"] = line(x.repeat(ends.shape[1]), y(ends.ravel()))
        paths["raised"] = points(np.where(panel.raised, panel.values, np.nan))
        ticks = [(round(y(value), 1), amount(value)) for value in _round_values(low, high)]
        return Plot(panel.title, height, paths, ticks)
