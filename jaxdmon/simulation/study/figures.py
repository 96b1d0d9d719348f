"""A study's plots, each onto one pair of axes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from jaxdmon.detection.choices import make_method
from jaxdmon.simulation.study.charts import control_chart, score_chart
from jaxdmon.simulation.study.labels import LAMBDAS, is_of_method, matching
from jaxdmon.simulation.study.tables import TITLES
from jaxdmon.support.checks import one_of, require
from jaxdmon.support.files import as_text
from jaxdmon.support.plugins import is_source

MOST_LABELLED_CELLS = 12  # along one side of a heatmap
MOST_TICKS = 7
# Okabe and Ito's colours, which the colour-blind tell apart, and marks for print without colour.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKS = "os^Dv"
_GREEK = re.compile(r"(?:\b(?:scenario|chart|method)\.|\b)(lambda|alpha)(?:_(in|out))?\b")
Rows = Sequence[int]


def typeset(text: str) -> str:
    """Users' names stay text."""
    plain = text.replace("$", r"\$")
    return _GREEK.sub(
        lambda one: rf"$\{one[1]}" + (rf"_\mathrm{{{one[2]}}}$" if one[2] else "$"), plain
    )


def _styles(study: Any, labels: Sequence[str]) -> dict[str, dict]:
    """A method looks the same in each plot."""
    methods = [*dict.fromkeys(map(study.labels.method, range(len(study.cells))))]
    names = methods if {*labels} <= {*methods} else labels
    each = zip(names, cycle(COLOURS), cycle(MARKS), strict=False)
    return {name: {"color": colour, "marker": mark} for name, colour, mark in each}


def _estimates(rows: Sequence[dict], metric: str) -> np.ndarray:
    return np.array([[row[metric + end] for row in rows] for end in ("", "_low", "_high")])


def _plain_log(axis: Any, wide: bool) -> None:
    axis.set_major_locator(LogLocator(subs=(1,) if wide else (1, 2, 5)))
    axis.set_major_formatter(FormatStrFormatter("%g"))
    axis.set_minor_formatter(NullFormatter())


def _line(axes: Axes, x: Any, estimates: np.ndarray, label: str, **style: Any) -> None:
    value, low, high = estimates
    axes.update_datalim([(one, 0) for one in x], updatey=False)  # also where no value is known
    axes.plot(x, value, label=typeset(label), ms=4, lw=1.2, **style)
    axes.fill_between(x, low, high, color=style["color"], alpha=0.15, lw=0)


def _finish(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92", linewidth=0.6)
    axes.set_axisbelow(True)
    if len(axes.get_legend_handles_labels()[1]) > 1:
        axes.legend(frameon=False, fontsize="small")


def heatmap(
    study: Any, axes: Axes, rows: Rows, metric: str, bar: Any = True, most: float = 0
) -> Any:
    """`bar` may be axes for the colour bar. Delays go up to `most`, or to their largest."""
    rows = [row for row in rows if study.cells[row]["scenario"] == "structural"]
    points = [tuple(study.cells[row][key] for key in LAMBDAS) for row in rows]
    require(rows, "a heatmap needs cells of scenario=structural")
    cure = f"choose one with `where`, by {', '.join(study.labels.swept)}"
    require(len({*points}) == len(points), f"several cells have the same λ: {cure}")
    inside, across = (sorted({*side}) for side in zip(*points, strict=True))
    values = np.full((len(inside), len(across)), np.nan)
    places = {point: (inside.index(point[0]), across.index(point[1])) for point in points}
    for point, row in zip(points, rows, strict=True):
        values[places[point]] = study.summary[row][metric]
    is_share = metric.endswith(("_rate", "_limit"))
    is_log, high = not is_share and metric != "start_error", np.nanmax([2, most, *values.flat])
    palette = colormaps["viridis" if is_share else "viridis_r"].with_extremes(bad="0.85")
    scale: dict = {
        "norm": "log" if is_log else "linear",
        "vmin": is_log,
        "vmax": 1 if is_share else high,
    }
    # A mesh stays sharp in a PDF.
    mesh = axes.pcolormesh(range(len(across)), range(len(inside)), values, cmap=palette, **scale)
    is_fine = np.median(np.nan_to_num(values)) < 1.5
    dark = mesh.to_rgba(values)[..., :3] @ [0.3, 0.6, 0.1] < 0.5
    for place in places.values() if max(values.shape) <= MOST_LABELLED_CELLS else ():
        digits = 2 if is_share or (is_fine and values[place] < 10) else 1
        label = "–" if np.isnan(values[place]) else f"{values[place]:.{digits}f}"
        ink = "white" if dark[place] else "black"
        text = axes.text(*place[::-1], label, color=ink, size="x-small", ha="center", va="center")
        text.set_in_layout(False)
    graph = study.cells[rows[0]]
    if graph["graph.rates"] is None and (
        same := places.get((graph["graph.lambda_in"], graph["graph.lambda_out"]))
    ):
        outline: dict = {"fill": False, "edgecolor": "#D55E00", "linewidth": 2, "clip_on": False}
        axes.add_patch(Rectangle((same[1] - 0.5, same[0] - 0.5), 1, 1, zorder=3, **outline))
        below: dict = {
            "xytext": (0, 3),
            "textcoords": "offset points",
            "ha": "center",
            "size": "x-small",
        }
        axes.annotate(
            "no change", (same[1], same[0] + 0.5), color="#D55E00", annotation_clip=False, **below
        )
    for axis, ticks in ((axes.yaxis, inside), (axes.xaxis, across)):
        shown = range(0, len(ticks), 1 + (len(ticks) - 1) // MOST_LABELLED_CELLS)
        axis.set_ticks(list(shown), [f"{ticks[index]:g}" for index in shown])
    axes.set_xlabel(typeset("lambda_out, between communities"))
    axes.set_ylabel(typeset("lambda_in, within communities"))
    if bar:
        where: dict = {"ax": axes} if bar is True else {"cax": bar}
        colours = axes.figure.colorbar(mesh, label=TITLES[metric], **where)
        if is_log:
            _plain_log(colours.ax.yaxis, high > 200)
    return mesh


def series(study: Any, rows: Rows, key: str) -> dict[str, list[int]]:
    """By label, the rows that differ only in this key."""
    rows = [row for row in rows if key in study.cells[row]]
    if key.startswith("scenario."):  # every scenario has a timing, but it means nothing to this one
        rows = [row for row in rows if study.cells[row]["scenario"] != "none"]
    lines = defaultdict(list)
    for row, label in study.labels.apart(rows, [key]).items():
        lines[label].append(row)
    return dict(lines)


def lines(study: Any, axes: Axes, rows: Rows, metric: str, key: str) -> None:
    each = series(study, rows, key)
    require(each, f"no cell has {key}: the swept keys are {', '.join(study.labels.swept)}")
    values = [study.cells[row][key] for own in each.values() for row in own]
    is_numeric = all(type(value) in (int, float) for value in values)
    names, styles = [*dict.fromkeys(map(as_text, values))], _styles(study, [*each])
    for label, own in each.items():
        given = [study.cells[row][key] for row in own]
        x = np.array(given if is_numeric else [names.index(as_text(one)) for one in given])
        order = x.argsort()
        estimates = _estimates([study.summary[row] for row in own], metric)
        _line(axes, x[order], estimates[:, order], label, **styles[label])
    if not is_numeric:
        axes.set_xticks(range(len(names)), [typeset(name or "null") for name in names])
    else:
        axes.set_xscale("log" if min(values) > 0 and max(values) > 20 * min(values) else "linear")
        if len(names) <= MOST_TICKS:
            axes.set_xticks([*map(float, names)], names)
    axes.set(xlabel=typeset(key.removeprefix("scenario.")), ylabel=TITLES[metric], ylim=(0, None))
    _finish(axes)


def comparison(study: Any, axes: Axes, rows: Rows, metric: str) -> None:
    changes = [row for row in rows if study.cells[row]["scenario"] != "none"] or rows
    grid = study.labels.grid(changes)
    methods = [*dict.fromkeys(method for each in grid.values() for method in each)]
    styles = _styles(study, methods)
    for place, method in enumerate(methods):
        own = {at: each[method] for at, each in enumerate(grid.values()) if method in each}
        value, low, high = _estimates([study.summary[row] for row in own.values()], metric)
        y = np.array([*own]) + 0.7 * ((place + 0.5) / len(methods) - 0.5)
        reach, label = (value - low, high - value), typeset(method)
        axes.errorbar(value, y, xerr=reach, ls="", ms=4, lw=1, label=label, **styles[method])
    axes.set_yticks(range(len(grid)), [*map(typeset, grid)])
    axes.set(xlabel=TITLES[metric], xlim=(0, None), ylim=(len(grid) - 0.5, -0.5))
    _finish(axes)
    axes.grid(False, axis="y")
    axes.hlines(np.arange(len(grid) - 1) + 0.5, 0, axes.get_xlim()[1], "0.85", linewidth=0.6)


def curves(study: Any, axes: Axes, rows: Rows) -> None:
    labels = study.labels.apart([row for row in rows if study.cells[row]["scenario"] != "none"])
    require(labels, "a curve needs a cell with a change")
    styles = _styles(study, [*labels.values()])
    for row, label in labels.items():
        points = study.curve(row)
        x, delays = [one["false_alarm_rate"] for one in points], "delay_with_misses"
        _line(axes, x, _estimates(points, delays), label, markevery=0.15, **styles[label])
    cell = study.cells[next(iter(labels))]
    if cell.get("equal_false_alarm"):
        axes.axvline(cell["equal_false_alarm"], color="0.5", linestyle=":", linewidth=0.9)
    axes.set(xscale="log", ylabel=TITLES["delay_with_misses"], ylim=(0, None))
    axes.set_xlabel(f"Chance of a false alarm in {cell['monitored']} snapshots")
    _plain_log(axes.xaxis, False)
    _finish(axes)


def chart(study: Any, axes: Axes, _: Rows, row: int, number: int) -> None:
    cell, (run, place) = study.cells[row], study.replication(row, number)
    is_plain = (
        not any(is_source(key) and is_of_method(key) for key in cell) and "encoder" not in cell
    )
    if cell["method"] == "paper" and is_plain and not cell.get("equal_false_alarm"):
        method: Any = make_method({key: one for key, one in cell.items() if is_of_method(key)})
        control_chart(method.chart, run.baseline, run.monitored[place], axes)
    else:
        scores = dict(zip(run.statistics, run.scores[place].T, strict=True))
        score_chart(scores, cell["baseline"], study.limit(row)[0], axes)
    if (terms := study.terms(row)).start > 1:
        axes.axvline(
            cell["baseline"] + terms.start - 1.5, color="0.5", linestyle=":", linewidth=0.9
        )


def plot(study: Any, kind: str, axes: Axes | None, where: Any, *choices: Any) -> Axes:
    if kind in ("heatmap", "lines", "comparison"):
        one_of("metric", choices[0], TITLES)
    rows = matching(study.cells, where)
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(layout="constrained")[1]
    plots: dict[str, Any] = {
        one.__name__: one for one in (heatmap, lines, comparison, curves, chart)
    }
    plots[kind](study, axes, rows, *choices)
    return axes
