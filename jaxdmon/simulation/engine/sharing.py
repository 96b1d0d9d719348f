"""Which cells of a study share which work."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from jaxdmon.charts import Chart
from jaxdmon.detection.method import Method
from jaxdmon.simulation.cells import Cell
from jaxdmon.simulation.generator.network import Network
from jaxdmon.simulation.generator.streams import Levels
from jaxdmon.simulation.scenarios.large import Scenario, Timing


class Family(NamedTuple):
    """Cells that share their Phase II edges and attributes."""

    scenario: Scenario
    timing: Timing
    levels: Levels  # distinct, within and between
    cells: tuple[tuple[int, int], ...]  # positions in `levels`, the fewest edges first


class Design(NamedTuple):
    """All that a replication's graphs depend on, but for its key."""

    graph: Any  # a `Network` with all the nodes that it grows to, or a user's `Generator`
    baseline: int
    monitored: int
    families: tuple[Family, ...]

    @property
    def snapshots(self) -> int:
        return self.baseline + self.monitored

    @property
    def steps(self) -> int:
        """The snapshots of all families."""
        return self.baseline + self.monitored * len(self.families)


class Row(NamedTuple):
    """Where a row of the summary finds its statistic."""

    number: int
    family: int
    cell: int
    chart: Chart | None  # where it is not that of the group's method


def _is_compiled(method: Method, graph: Any) -> bool:
    """Otherwise a loop in Python runs it."""
    return method.traced and isinstance(graph, Network)


class Group(NamedTuple):
    """Cells that share Phase I."""

    design: Design
    method: Method
    seed: int
    replications: int
    rows: tuple[Row, ...]

    @property
    def is_compiled(self) -> bool:
        return _is_compiled(self.method, self.design.graph)

    @property
    def charts(self) -> list[tuple[int, Chart | None]]:
        """The distinct pairs of a family and a chart."""
        return list(dict.fromkeys((row.family, row.chart) for row in self.rows))


def _family(scenario: Scenario, timing: Timing, levels: set[tuple[float, float]]) -> Family:
    within, between = (tuple(sorted({pair[stream] for pair in levels})) for stream in range(2))
    ordered = sorted(levels, key=lambda pair: pair[::-1])
    cells = tuple((within.index(inside), between.index(across)) for inside, across in ordered)
    return Family(scenario, timing, (within, between), cells)


def group_of(cells: dict[int, Cell]) -> Group:
    """Of cells that share Phase I, by their rows."""
    members, first = defaultdict(list), next(iter(cells.values()))

    def other_chart(method: Any) -> Chart | None:
        return None if method == first.method else method.chart

    for number, cell in cells.items():
        members[cell.scenario.family, cell.scenario.timing].append(number)
    graph: Any = first.graph
    if isinstance(graph, Network):
        graph = graph.grown(first.baseline + first.monitored)
    levels = {number: cell.scenario.levels(graph) for number, cell in cells.items()}
    families, rows = [], []
    for index, (shared, numbers) in enumerate(members.items()):
        family = _family(*shared, {levels[number] for number in numbers})
        within, between = family.levels
        place = {(within[i], between[j]): place for place, (i, j) in enumerate(family.cells)}
        families.append(family)
        rows += [Row(n, index, place[levels[n]], other_chart(cells[n].method)) for n in numbers]
    design = Design(graph, first.baseline, first.monitored, tuple(families))
    return Group(design, first.method, first.seed, first.replications, tuple(rows))


def group_cells(cells: Sequence[Cell]) -> list[Group]:
    groups: dict[tuple, dict[int, Cell]] = defaultdict(dict)
    for number, cell in enumerate(cells):
        method: Any = cell.method
        if method.shortcuts.rechart and _is_compiled(method, cell.graph):
            method = replace(method, chart=None)
        shared = cell.graph, cell.baseline, method, cell.seed, cell.replications, cell.monitored
        groups[shared][number] = cell
    return [group_of(members) for members in groups.values()]
