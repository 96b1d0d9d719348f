"""The control charts of one replication."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from jaxdmon.charts import Chart

BESIDE: dict = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}


def control_chart(chart: Chart, baseline: np.ndarray, monitored: np.ndarray, axes: Axes) -> None:
    """The paper's Figure 6. The chart starts again at the centre with Phase II."""
    values, split = np.concatenate([baseline, monitored]), len(baseline)
    phases = [np.array(points) for points in chart.over_phases(baseline, monitored)]
    value, lower, upper, _, alarm = np.concatenate(phases, axis=1)
    time = np.arange(len(values))
    raised = (alarm > 0) & (time >= split)
    axes.axvspan(-0.5, split - 0.5, color="0.93", label="Phase I")
    axes.plot(time, values, ".", color="0.55", markersize=4, label="modularity")
    for phase, named in ((slice(split), True), (slice(split, None), False)):
        axes.plot(time[phase], value[phase], "C0", label=chart.name.upper() * named)
        axes.plot(time[phase], lower[phase], "k--", linewidth=0.9, label="limits" * named)
        axes.plot(time[phase], upper[phase], "k--", linewidth=0.9)
    axes.plot(time[raised], value[raised], "o", color="C3", markersize=4, label="alarm")
    axes.set(xlabel="snapshot", ylabel="modularity", xlim=(-0.5, len(values) - 0.5))
    axes.legend(**BESIDE)


def score_chart(scores: Mapping[str, np.ndarray], first: int, limit: float, axes: Axes) -> None:
    """A method's charts from snapshot `first` on, each as a share of its limit."""
    for name, values in scores.items():
        axes.plot(
            first + np.arange(len(values)), values, ".-", ms=3, lw=1, label=name.replace("$", r"\$")
        )
    axes.axhline(limit, color="k", linestyle="--", linewidth=0.9, label="limit")
    axes.set(
        xlabel="snapshot",
        ylabel="score / own limit",
        ylim=(0, max(1.2 * limit, axes.get_ylim()[1])),
    )
    axes.legend(**BESIDE)
