"""A finished study, read from its folder."""

from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxdmon.simulation.engine.replications import Replication
from jaxdmon.simulation.study import metrics, tables
from jaxdmon.simulation.study.folder import Keys, StudyFolder, identity
from jaxdmon.simulation.study.labels import Labels
from jaxdmon.simulation.study.metrics import Estimate, Runs, Terms
from jaxdmon.support.checks import require

MOST_METHODS_IN_PAIRS = 8  # more are each compared with the first
CHANCES = np.geomspace(0.002, 0.5, 40)
Where = dict[str, Any] | None


class Traces(NamedTuple):
    """One cell, with a row per replication."""

    baseline: np.ndarray  # modularity in Phase I
    monitored: np.ndarray  # modularity in Phase II
    scores: np.ndarray  # each statistic's chart in Phase II, as a share of the method's own limit
    alarms: np.ndarray  # by the limit of `equal_false_alarm`, if that is set
    nmi: np.ndarray
    communities_used: np.ndarray


def _lambda(cell: Keys, name: str) -> float | None:
    """λ in Phase II. A whole matrix has no single value."""
    unchanged = cell.get(f"graph.{name}") if cell.get("graph.rates") is None else None
    return cell.get(f"scenario.{name}", unchanged)


def _but_the_change(cell: Keys) -> str:
    return identity({key: one for key, one in cell.items() if not key.startswith("scenario")})


def _figures() -> Any:
    return import_module("jaxdmon.simulation.study.figures")  # Matplotlib takes a while to import


class Study:
    """The settings, summary and traces of a study. A cell is given by its row in the summary."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = StudyFolder(Path(folder).expanduser().absolute())
        self.path, self.cells, record = self.folder.path, self.folder.cells(), self.folder.record()
        self._groups: list[list[int]] = record.get("groups", [])
        require(self._groups, f"the study in {folder} is unfinished: run its command again")
        self._all = self.cells + record.get("limit_cells", [])
        self._limit_rows = record.get("limit_rows") or [None] * len(self.cells)
        self._places = {
            row: (at, place) for at, of in enumerate(self._groups) for place, row in enumerate(of)
        }
        self._quiet_peaks: dict[int, np.ndarray] = {}
        self.labels = Labels(self.cells)

    def _checked(self, cell: int) -> int:
        require(0 <= cell < len(self.cells), f"cells are numbered from 0 to {len(self.cells) - 1}")
        return cell

    def replication(self, cell: int, number: int) -> tuple[Replication, int]:
        """A stored replication of the group that a cell is in, and the cell's place in it."""
        group, place = self._places[self._checked(cell)]
        return self.folder.read(group, number), place

    def _peaks(self, row: int) -> np.ndarray:
        """[replications, snapshots]: the highest score."""
        (group, place), count = self._places[row], self._all[row]["replications"]
        return np.array([self.folder.read(group, at).scores[place].max(-1) for at in range(count)])

    def _quiet(self, row: int) -> np.ndarray:
        if row not in self._quiet_peaks:
            self._quiet_peaks[row] = self._peaks(row).max(1)
        return self._quiet_peaks[row]

    def limit(self, cell: int = 0) -> Estimate:
        """The score above which the cell alarms, and its interval if it was set on quiet runs."""
        if (row := self._limit_rows[self._checked(cell)]) is None:
            return 1, np.nan, np.nan
        return metrics.limit_for(self._quiet(row), self.cells[cell]["equal_false_alarm"])

    def terms(self, cell: int) -> Terms:
        keys = self.cells[cell]
        start, duration = self._timings[cell]
        last = min(start - 1 + (duration or keys["monitored"]), keys["monitored"])
        return Terms._make(
            map(np.array, (self.limit(cell)[0], start, last, keys["scenario"] == "none"))
        )

    @cached_property
    def _timings(self) -> list[Sequence[int]]:
        return self.folder.record().get("timings") or [(1, 0)] * len(self.cells)

    @cached_property
    def runs(self) -> list[Runs]:
        """By cell."""
        found: dict[int, Runs] = {}
        for group, members in enumerate(self._groups):
            if members[0] < len(self.cells):
                terms = Terms._make(map(np.array, zip(*map(self.terms, members), strict=True)))
                numbers = range(self.cells[members[0]]["replications"])
                each = [metrics.outcome(self.folder.read(group, at), terms) for at in numbers]
                found |= zip(members, map(Runs._make, np.array(each).T), strict=True)
        return [found[row] for row in range(len(self.cells))]

    def _keys(self, cell: int) -> dict[str, Any]:
        keys = self.cells[cell]
        lambdas = {name: _lambda(keys, name) for name in ("lambda_in", "lambda_out")}
        return (
            {"scenario": keys["scenario"]} | lambdas | {k: keys.get(k) for k in self.labels.swept}
        )

    @cached_property
    def summary(self) -> list[dict[str, Any]]:
        """A row per cell, as in `summary.csv`."""
        has_limits = any(row is not None for row in self._limit_rows)
        return [
            self._keys(row)
            | metrics.measures(runs, self.terms(row), self.cells[row]["monitored"])
            | (metrics.columns({"limit": self.limit(row)}) if has_limits else {})
            for row, runs in enumerate(self.runs)
        ]

    @cached_property
    def differences(self) -> list[dict[str, Any]]:
        """Between methods in the same situation, as in `differences.csv`."""
        rows = []
        for situation, methods in self.labels.grid().items():
            pairs = [*combinations(methods, 2)]
            for one, other in pairs[
                : len(methods) - 1 if len(methods) > MOST_METHODS_IN_PAIRS else None
            ]:
                runs = self.runs[methods[one]], self.runs[methods[other]]
                names = {"situation": situation, "method": one, "minus": other}
                rows.append(names | metrics.paired(*runs, self.terms(methods[one])))
        return rows

    def frame(self) -> Any:
        """A pandas frame with a row per replication of each cell."""
        import pandas as pd

        keys = pd.DataFrame(
            [
                {"cell": row, "method": cell["method"]} | self._keys(row)
                for row, cell in enumerate(self.cells)
            ]
        )
        counts = [len(runs.nmi) for runs in self.runs]
        rows = keys.loc[keys.index.repeat(counts)].reset_index(drop=True)
        outcomes = zip(Runs._fields, np.concatenate(self.runs, 1), strict=True)
        return rows.assign(replication=rows.groupby("cell").cumcount(), **dict(outcomes))

    @cached_property
    def _controls(self) -> dict[str, int]:
        quiet = ((row, cell) for row, cell in enumerate(self.cells) if cell["scenario"] == "none")
        return {_but_the_change(cell): row for row, cell in quiet}

    def control(self, cell: int) -> int | None:
        """The row of the same method and graph without a change; first one that sets limits."""
        row = self._limit_rows[self._checked(cell)]
        return self._controls.get(_but_the_change(self.cells[cell])) if row is None else row

    def curve(self, cell: int) -> list[dict[str, float]]:
        """Delay against the chance of a false alarm, as the limit moves over the stored scores."""
        row = self.control(cell)
        require(
            row is not None, "a curve needs scenario=none among the cells, or equal_false_alarm"
        )
        quiet, peaks, terms, points = self._quiet(row or 0), self._peaks(cell), self.terms(cell), []
        for limit in dict.fromkeys(metrics.limit_for(quiet, chance)[0] for chance in CHANCES):
            delays = metrics.delays(peaks, terms._replace(limit=np.array(limit)))[1]
            delay = metrics.mean(delays, 1, terms.last - terms.start + 2)
            chance = ((quiet > limit).sum() + 1) / (len(quiet) + 1)
            point = {"limit": float(limit), "false_alarm_rate": float(chance)}
            points.append(point | metrics.columns({"delay_with_misses": delay}))
        return points

    def statistics(self, cell: int = 0) -> list[str]:
        """The names of the last axis of a cell's `scores`."""
        return self.replication(cell, 0)[0].statistics.tolist()

    def traces(self, cell: int = 0) -> Traces:
        """Every replication of the cell."""
        rows, limit = [], self.limit(cell)[0]
        for number in range(self.cells[cell]["replications"]):
            run, place = self.replication(cell, number)
            own = run.monitored[place].copy(), run.scores[place].copy()
            rows.append((run.baseline, *own, own[1].max(-1) > limit, run.nmi, run.communities_used))
        return Traces._make(np.stack(column) for column in zip(*rows, strict=True))

    def latex(self) -> str:
        """The tables of `tables.tex`, for the package booktabs."""
        return tables.as_latex(tables.of_study(self))

    def _repr_html_(self) -> str:
        import pandas as pd

        table = pd.DataFrame(self.summary).dropna(axis=1, how="all")
        return table.to_html(max_rows=40, float_format="{:.3g}".format, na_rep="")

    def plot_heatmap(self, metric: str = "mean_delay", ax: Any = None, where: Where = None) -> Any:
        """Over λ_in and λ_out. Like the other plots, it returns its axes."""
        return _figures().plot(self, "heatmap", ax, where, metric)

    def plot_lines(
        self, key: str, metric: str = "delay_with_misses", ax: Any = None, where: Where = None
    ) -> Any:
        """A measure with its interval against a key, in a line for each setting of the others."""
        return _figures().plot(self, "lines", ax, where, metric, key)

    def plot_comparison(
        self, metric: str = "delay_with_misses", ax: Any = None, where: Where = None
    ) -> Any:
        """The methods side by side, for each change."""
        return _figures().plot(self, "comparison", ax, where, metric)

    def plot_curves(self, ax: Any = None, where: Where = None) -> Any:
        """Delay against false alarms, for each cell with a change."""
        return _figures().plot(self, "curves", ax, where)

    def plot_chart(self, cell: int = 0, replication: int = 0, ax: Any = None) -> Any:
        return _figures().plot(self, "chart", ax, None, self._checked(cell), replication)

    def redraw(self) -> None:
        """Write the folder's summary, tables and figures anew, from its traces."""
        from jaxdmon.simulation.study.outputs import write_outputs

        with self.folder.claimed():
            write_outputs(self, True)
