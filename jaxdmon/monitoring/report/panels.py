"""What the control charts show, whoever draws them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxdmon.detection.method import Method

MEASURES = {
    "weight": "Activity: all contact in a snapshot",
    "modularity": "Modularity: how separate the communities are",
}


class Panel(NamedTuple):
    """Arrays have a value for each snapshot, or NaN."""

    title: str
    values: np.ndarray
    raised: np.ndarray  # where it has an alarm
    band: np.ndarray | None = None  # [2, snapshots]: where one snapshot raises none
    limits: np.ndarray | None = None  # [limits, snapshots]
    dots: np.ndarray | None = None  # the values that a chart smooths

    @property
    def extent(self) -> tuple[float, float]:
        """With a usual band, unless that is very wide, as the first ones are."""
        parts = [one for one in (self.values, self.limits, self.dots) if one is not None]
        known = pd.Series(np.concatenate([part.ravel() for part in parts])).dropna()
        low, high = (known.min(), known.max()) if len(known) else (0, 1)
        if self.band is not None:
            usual = pd.DataFrame(self.band.T).median().clip(2 * low - high, 2 * high - low)
            low, high = np.nanmin([low, *usual]), np.nanmax([high, *usual])
        margin = (high - low) / (12 if self.band is None else 6) or abs(high) / 10 or 1
        return float(max(low - margin, 0 if low >= 0 else -np.inf)), float(high + margin)


def _columns(chart: pd.DataFrame, name: str, *endings: str) -> np.ndarray:
    return chart[[f"{name}_{ending}" for ending in endings]].to_numpy(float).T


def measures(chart: pd.DataFrame) -> list[Panel]:
    """In the data's own units."""
    has_modularity = chart.modularity.notna().any() and "modularity_lower" not in chart
    return [
        Panel(
            title,
            chart[name].where(chart.phase != "open").to_numpy(float),
            chart.alarm.to_numpy() > 0,
            _columns(chart, name, "low", "high") if f"{name}_low" in chart else None,
        )
        for name, title in [*MEASURES.items()][: 1 + has_modularity]
    ]


def statistics(method: Method, chart: pd.DataFrame) -> list[Panel]:
    panels, alarms = [], chart.alarm.to_numpy() > 0
    for place, (name, _, ending) in enumerate(column.rpartition("_") for column in chart):
        if not name or ending not in ("score", "lower"):
            continue
        about = method.statistic(name).description
        shown = " score" if ending == "score" else " (dots) and its chart"
        title = name.capitalize() + shown + f": {about}" * bool(about)
        if ending == "score":
            scores, limit = _columns(chart, name, "score", "limit")
            panels.append(Panel(title, scores, alarms & (scores > limit), limits=limit[None]))
        else:  # what the chart plots stands before its limits
            values, dots = (one.to_numpy(float) for one in (chart.iloc[:, place - 1], chart[name]))
            limits = _columns(chart, name, "lower", "upper")
            panels.append(Panel(title, values, alarms, limits=limits, dots=dots))
    return panels


def baseline_length(chart: pd.DataFrame) -> int:
    return int((~chart.phase.isin(["monitoring", "open"])).sum())
