"""A study's tables, for Markdown and for LaTeX."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxdmon.support.wording import markdown

TITLES = {
    "detection_rate": "Detection rate",
    "mean_delay": "Mean delay",
    "share_over_limit": "Share over limit",
    "false_alarm_rate": "False-alarm rate",
    "delay_with_misses": "Delay, misses counted",
    "run_length": "Average run length",
    "start_error": "Error of the start",
}
PAPERS = ("detection_rate", "mean_delay", "share_over_limit")
_DIGITS = {"share_over_limit": 3, "false_alarm_rate": 3, "run_length": 0}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"[": "{[}", "]": "{]}", "<": "$<$", ">": "$>$", "|": "$|$", "*": "{*}"}
MOST_COMPARED = 12


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def with_interval(row: Mapping[str, Any], metric: str) -> str:
    value, low, high = (row[metric + end] for end in ("", "_low", "_high"))
    digits = _DIGITS.get(metric, 2)
    if math.isnan(value):
        lacking = "no alarm" if metric == "mean_delay" else ""
        return lacking if math.isnan(low) else f"over {low:.{digits}f}"
    interval = "" if math.isnan(low) else f" ({low:.{digits}f} to {high:.{digits}f})"
    return f"{value:.{digits}f}{interval}"


def measures(study: Any, title: str, rows: Iterable[int], metrics: Sequence[str]) -> Table:
    """A measure that none of the cells has is left out."""
    cells = {
        row: {name: with_interval(study.summary[row], name) for name in metrics} for row in rows
    }
    shown = [name for name in metrics if any(cell[name] for cell in cells.values())]
    lines = [
        [study.labels.whole(row), *map(cell.__getitem__, shown)] for row, cell in cells.items()
    ]
    return Table(title, ["Scenario", *map(TITLES.__getitem__, shown)], lines)


def _side_by_side(study: Any, changes: Sequence[int]) -> list[Table]:
    grid = study.labels.grid(changes)
    methods = [*dict.fromkeys(method for each in grid.values() for method in each)]
    is_full = all(len(each) == len(methods) for each in grid.values())
    if not (is_full and len(methods) > 1 and len(grid) <= MOST_COMPARED):
        return []
    rows = [
        [study.summary[each[one]]["delay_with_misses"] for one in methods] for each in grid.values()
    ]
    rows.append(np.exp(np.log(rows).mean(0)).tolist())
    names = [*grid, "Geometric mean"][: len(grid) + (len(grid) > 1)]
    lines = [[name, *(f"{x:.1f}" for x in row)] for name, row in zip(names, rows, strict=False)]
    return [Table("Delay of each method, misses counted", ["Change", *methods], lines)]


def of_study(study: Any) -> list[Table]:
    """The paper's Table 1 and Table 2, then what it lacks."""
    rows = range(len(study.cells))
    quiet = [row for row in rows if study.cells[row]["scenario"] == "none"]
    changes = [row for row in rows if study.cells[row]["scenario"] != "none"]
    others = "false_alarm_rate", "delay_with_misses", "start_error"
    header = ["Scenario", "Method", "Minus", TITLES["detection_rate"], TITLES["delay_with_misses"]]
    pairs = [
        [*map(one.get, ("situation", "method", "minus"))]
        + [with_interval(one, name) for name in ("detection_rate", "delay_with_misses")]
        for one in study.differences
    ]
    tables = [
        measures(study, "Table 1: changes", changes, PAPERS),
        measures(study, "Table 2: no change", quiet, (*PAPERS, "run_length")),
        measures(study, "Earlier alarms, misses and the estimated start", changes, others),
        *_side_by_side(study, changes),
        Table("Paired differences", header, pairs),
    ]
    return [table for table in tables if table.rows]


def as_markdown(tables: Iterable[Table]) -> str:
    parts = [f"## {title}\n\n{markdown(header, rows)}" for title, header, rows in tables]
    return "\n".join([*parts, "Brackets give 95% intervals.\n"])


def _latex_line(cells: Iterable[str]) -> str:
    def escaped(text: str) -> str:
        text = re.sub(r"[\\~^\[\]<>|*&%$#_{}]", lambda one: _LATEX.get(one[0], "\\" + one[0]), text)
        text = re.sub(r"(?<![\w=.])-(?=\d)", "$-$", text)
        return re.sub(r"\blambda\\_(in|out)=", r"$\\lambda_\\mathrm{\1}$=", text)

    return " & ".join(map(escaped, cells)) + " \\\\\n"


def _latex_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    caption, columns = title.rpartition(": ")[2].capitalize(), "l" + "r" * (len(header) - 1)
    return (
        f"\\begin{{table}}\n\\centering\n\\footnotesize\n\\caption{{{caption}}}\n"
        f"\\begin{{tabular}}{{{columns}}}\n\\toprule\n{_latex_line(header)}\\midrule\n"
        f"{''.join(map(_latex_line, rows))}\\bottomrule\n\\end{{tabular}}\n\\end{{table}}\n"
    )


def as_latex(tables: Iterable[Table]) -> str:
    note = "% Needs \\usepackage{booktabs}. Brackets give 95% intervals.\n"
    return note + "\n".join(_latex_table(*table) for table in tables)
