"""The figures of a study's folder, as wide as a printed page. Each is made only if it has cells."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxdmon.simulation.study import figures
from jaxdmon.simulation.study.figures import typeset
from jaxdmon.simulation.study.labels import LAMBDAS
from jaxdmon.simulation.study.tables import PAPERS, TITLES

WIDTH = 7.2  # inches
MOST_CHARTS, MOST_PANELS, MOST_LINES, MOST_KEYS = 6, 12, 14, 4
STYLE: Any = {"font.size": 9, "axes.titlesize": 9, "pdf.fonttype": 42}  # journals refuse Type 3


def _panels(count: int, most_across: int, height: float) -> tuple[Figure, list]:
    across = min(count, most_across)
    down, width = -(-count // across), WIDTH if across > 1 else 4.5
    figure = Figure(figsize=(width, height * down + 0.3), layout="constrained")
    grid = figure.add_gridspec(down, across)
    return figure, [figure.add_subplot(grid[at]) for at in range(count)]


def _one_legend(figure: Figure) -> Figure:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        entries |= zip(*axes.get_legend_handles_labels()[::-1], strict=True)
        axes.legend_ = None
    if len(entries) > 1:
        across = int(np.clip(15 * figure.get_figwidth() // (max(map(len, entries)) + 7), 1, 6))
        figure.legend(
            entries.values(), entries, loc="outside upper center", ncols=across, frameon=False
        )
    return figure


def _grids(study: Any) -> dict[str, list[int]]:
    rows = [row for row, cell in enumerate(study.cells) if cell["scenario"] == "structural"]
    grids = defaultdict(list)
    for row, label in study.labels.apart(rows, LAMBDAS).items():
        grids[label].append(row)
    return dict([*grids.items()][:MOST_PANELS])


def heatmaps(study: Any, grids: dict[str, list[int]]) -> Figure:
    """The paper's Figure 1, in a row for each grid. Laid out by hand, which halves its time."""
    height = 3.6 * len(grids)
    figure = Figure(figsize=(12, height))
    for line, (label, rows) in enumerate(grids.items()):
        bottom, tall = 1 - (3.6 * line + 3.1) / height, 2.7 / height
        for place, metric in enumerate(PAPERS):
            axes = figure.add_axes((0.045 + place / 3, bottom, 0.235, tall))
            bar = figure.add_axes((0.285 + place / 3, bottom, 0.008, tall))
            figures.heatmap(study, axes, rows, metric, bar)
            bar.set_ylabel("")
            axes.set_title(typeset(", ".join(filter(None, [TITLES[metric], label]))), y=1.05)
    return figure


def grids_side_by_side(study: Any, grids: dict[str, list[int]]) -> Figure:
    figure, panels = _panels(len(grids), 2 if len(grids) == 4 else 3, 2.5)
    figure.set_figwidth(9)
    delays = [study.summary[row]["delay_with_misses"] for rows in grids.values() for row in rows]
    for axes, (label, rows) in zip(panels, grids.items(), strict=True):
        bar = axes is panels[-1] and axes.inset_axes((1.04, 0, 0.05, 1))
        figures.heatmap(study, axes, rows, "delay_with_misses", bar, np.nanmax([1, *delays]))
        axes.set_title(typeset(label), pad=12)
        axes.set_ylabel(axes.get_ylabel() * axes.get_subplotspec().is_first_col())
    return figure


def methods_side_by_side(study: Any, changes: list[int]) -> Figure:
    figure, panels = _panels(2, 2, 0.9 + 0.11 * max(len(changes), 6))
    for axes, metric in zip(panels, ("delay_with_misses", "detection_rate"), strict=True):
        figures.comparison(study, axes, changes, metric)
    panels[1].tick_params(labelleft=False)
    return _one_legend(figure)


def against(study: Any, key: str, metrics: tuple[str, ...]) -> Figure:
    figure, panels = _panels(2, 2, 2.6)
    for axes, metric in zip(panels, metrics, strict=True):
        figures.lines(study, axes, range(len(study.cells)), metric, key)
    return _one_legend(figure)


def trade_offs(study: Any, grid: dict[str, dict[str, int]]) -> Figure:
    figure, panels = _panels(len(grid), 2, 2.4)
    for axes, (situation, methods) in zip(panels, grid.items(), strict=True):
        figures.curves(study, axes, [*methods.values()])
        axes.set_title(typeset(situation))
    return _one_legend(figure)


def stacked(panels: dict[str, Callable[[Any], Any]]) -> Figure:
    """Charts above one another, each drawn by its function under its title."""
    height = 2.5 * len(panels)
    figure = Figure(figsize=(8, height))
    margins = {"left": 0.115, "right": 0.82, "bottom": 0.45 / height, "top": 1 - 0.3 / height}
    column = figure.subplots(len(panels), squeeze=False, gridspec_kw=margins | {"hspace": 0.42})
    for axes, (title, draw) in zip(column.flat, panels.items(), strict=True):
        draw(axes)
        axes.set_title(typeset(title), y=1)
    return figure


def pages(study: Any) -> Iterator[tuple[str, Figure]]:
    """Each with its file's name."""
    rows, grids = range(len(study.cells)), _grids(study)
    changes = [row for row in rows if study.cells[row]["scenario"] != "none"]
    grid = study.labels.grid(changes)
    if grids:
        yield "figure1", heatmaps(study, grids)
    if len(grid) > MOST_PANELS and len(grids) > 1:
        yield "comparison", grids_side_by_side(study, grids)
    elif 0 < len(grid) <= MOST_PANELS and len(grid) < len(changes) <= 100:
        yield "comparison", methods_side_by_side(study, changes)
    if (
        0 < len(grid) <= MOST_PANELS
        and len(changes) <= 100
        and None not in map(study.control, changes)
    ):
        yield "curves", trade_offs(study, grid)
    drawn = 0
    for key in (key for key in (*study.labels.swept, *LAMBDAS) if key != "seed"):
        if (
            len(grid) > MOST_PANELS
            and key in LAMBDAS
            and all(len({study.cells[row].get(k) for row in rows}) > 3 for k in LAMBDAS)
        ):
            continue  # a heatmap shows them
        each = figures.series(study, rows, key).values()
        values = {type(study.cells[row][key]) for own in each for row in own}
        if (
            values <= {int, float}
            and 0 < len(each) <= MOST_LINES
            and min(map(len, each)) > 1
            and drawn < MOST_KEYS
        ):
            metrics = (
                ("delay_with_misses", "detection_rate")
                if changes
                else ("false_alarm_rate", "run_length")
            )
            drawn += 1
            yield f"against_{key}", against(study, key, metrics)
    if len(rows) <= MOST_CHARTS:
        titles = (f"{study.labels.whole(row)}, replication 0" for row in rows)
        charts = (lambda axes, row=row: study.plot_chart(row, ax=axes) for row in rows)
        yield "control_charts", stacked(dict(zip(titles, charts, strict=True)))
