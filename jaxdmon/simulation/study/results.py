"""A finished study, read from its folder."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxdmon.simulation.engine.replications import Replication
from jaxdmon.simulation.study.folder import Keys, StudyFolder
from jaxdmon.simulation.study.metrics import metrics, moments
from jaxdmon.support.checks import require
from jaxdmon.support.plugins import is_source

_FIRST_COLUMNS = ("scenario", "scenario.lambda_in", "scenario.lambda_out", "replications")


class Traces(NamedTuple):
    """One cell, with a row per replication."""

    baseline: np.ndarray  # modularity in Phase I
    monitored: np.ndarray  # modularity in Phase II
    scores: np.ndarray  # each statistic's chart in Phase II, as a share of its limit
    alarms: np.ndarray
    nmi: np.ndarray
    communities_used: np.ndarray


def swept_keys(cells: Sequence[Keys]) -> list[str]:
    """The settings that vary, but for those that always have a column.

    A key such as `method.k` must vary within one method, not merely come with each.
    """
    values: dict[tuple, set[str]] = defaultdict(set)
    for cell in cells:
        for key, value in cell.items():
            values[key, cell.get(key.rpartition(".")[0])].add(repr(value))
    varying = dict.fromkeys(key for (key, _), seen in values.items() if len(seen) > 1)
    return [key for key in varying if key not in _FIRST_COLUMNS and not is_source(key)]


def _lambda(cell: Keys, name: str) -> float | None:
    """λ in Phase II. A whole matrix has no single value."""
    unchanged = cell[f"graph.{name}"] if cell["graph.rates"] is None else None
    return cell.get(f"scenario.{name}", unchanged)


class Study:
    """The settings, summary and traces of a study."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self._folder = StudyFolder(Path(folder).expanduser().absolute())
        self.path = self._folder.path
        self.cells = self._folder.cells()
        self._groups: list[list[int]] = self._folder.record().get("groups", [])
        require(self._groups, f"the study in {folder} is unfinished: run its command again")

    def replication(self, cell: int, number: int) -> tuple[Replication, int]:
        """A stored replication of the group that a cell is in, and the cell's place in it."""
        require(0 <= cell < len(self.cells), f"cells are numbered from 0 to {len(self.cells) - 1}")
        group = next(index for index, members in enumerate(self._groups) if cell in members)
        return self._folder.read(group, number), self._groups[group].index(cell)

    @cached_property
    def summary(self) -> list[dict[str, Any]]:
        """A row per cell, as in `summary.csv`."""
        totals, swept = dict[int, np.ndarray](), swept_keys(self.cells)
        for group, members in enumerate(self._groups):
            numbers = range(self.cells[members[0]]["replications"])
            each = (moments(self._folder.read(group, number)) for number in numbers)
            totals |= zip(members, sum(each, np.zeros(())), strict=True)
        return [
            {"scenario": cell["scenario"]}
            | {name: _lambda(cell, name) for name in ("lambda_in", "lambda_out")}
            | {key: cell.get(key) for key in swept}
            | metrics(totals[number], cell["monitored"])
            for number, cell in enumerate(self.cells)
        ]

    def _repr_html_(self) -> str:
        import pandas as pd

        table = pd.DataFrame(self.summary).dropna(axis=1, how="all")
        return table.to_html(max_rows=40, float_format="{:.3g}".format, na_rep="")

    def statistics(self, cell: int = 0) -> list[str]:
        """The names of the last axis of a cell's `scores`."""
        return self.replication(cell, 0)[0].statistics.tolist()

    def traces(self, cell: int = 0) -> Traces:
        """Every replication of the cell in that row of the summary."""
        rows, first = [], self.replication(cell, 0)[0]
        for number in range(self.cells[first.cells[0]]["replications"]):
            run, place = self.replication(cell, number)
            own = (field[place].copy() for field in (run.monitored, run.scores, run.alarms))
            rows.append((run.baseline, *own, run.nmi, run.communities_used))
        return Traces._make(np.stack(column) for column in zip(*rows, strict=True))
