"""The control charts for Matplotlib: the paper's Figure 2, for each statistic."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxdmon.monitoring.report.panels import Panel, baseline_length, measures, statistics
from jaxdmon.support.fonts import make_legible

MOST_MARKED_POINTS = 400
INK, ALARM, MUTED = "#1f5f9f", "#c8321e", "0.45"


def _draw(axes: Axes, panel: Panel) -> None:
    times = np.arange(len(panel.values))
    if panel.band is not None:
        low, high = panel.band
        axes.fill_between(times, low, high, color=INK, alpha=0.15, linewidth=0, step="mid")
    if panel.dots is not None:
        axes.plot(panel.dots, ".", color=MUTED, markersize=4)
    if panel.limits is not None:
        axes.plot(panel.limits.T, "k--", linewidth=0.9)
    marker = "." if len(times) <= MOST_MARKED_POINTS else ""
    axes.plot(panel.values, color=INK, linewidth=1.1, marker=marker, markersize=4)
    axes.plot(times[panel.raised], panel.values[panel.raised], "o", color=ALARM, markersize=4)
    axes.set(xlim=(-0.5, len(times) - 0.5), ylim=panel.extent)
    axes.locator_params("y", nbins=4)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(panel.title, loc="left", y=1, size=10, parse_math=False)


def control_charts(outcome: Any) -> Figure:
    chart = outcome.chart
    panels = [*measures(chart), *statistics(outcome.method, chart)]
    rows = (len(panels) + 1) // 2
    height = 1.85 * rows + 0.6
    figure = Figure(figsize=(11, height))
    margins = {"left": 0.06, "right": 0.97, "bottom": 0.55 / height, "top": 1 - 0.3 / height}
    grid = figure.add_gridspec(rows, 2, hspace=0.42, wspace=0.16, **margins)
    ticks = range(0, len(chart), -(-len(chart) // 5))
    dated = [f"{at}\n" + outcome.date(at).replace(" ", "\n") for at in ticks]
    changes = [(began - 0.5, ended - began) for began, ended in outcome.spans]
    for place, panel in enumerate(panels):
        axes = figure.add_subplot(grid[place])
        axes.axvspan(-0.5, baseline_length(chart) - 0.5, color="0.93", linewidth=0)
        axes.broken_barh(changes, (0, 1), transform=axes.get_xaxis_transform(), color="#fcebe8")
        _draw(axes, panel)
        axes.set_xticks(ticks, dated if place >= len(panels) - 2 else list(map(str, ticks)))
    return make_legible(figure)
