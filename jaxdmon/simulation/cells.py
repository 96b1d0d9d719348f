"""A cell: every setting that decides a row of results."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

from jaxdmon.charts import Chart
from jaxdmon.detection.choices import GROUPS, make_method, method_keys, parts_of
from jaxdmon.detection.method import Method
from jaxdmon.simulation.counts import RANGES
from jaxdmon.simulation.generator.network import Generator, Network
from jaxdmon.simulation.scenarios import large, subtle
from jaxdmon.simulation.scenarios.large import Scenario
from jaxdmon.support.checks import number, require, require_known, whole
from jaxdmon.support.plugins import choose, flatten, keys_of, offered
from jaxdmon.support.settings import Settings, setting

FOR_LIMITS, MOST_RUNS = ("equal_false_alarm", "limit_runs"), RANGES["replications"][1]
OTHER_SEED = 0x9E3779B9
SCENARIOS = (
    *(Scenario(), large.Split(), large.Merge(), large.NewCommunity(), large.AttributeDrift()),
    *(large.Structural(), subtle.Activity(), subtle.Rewiring(), subtle.PairShift()),
    *(subtle.Migration(), subtle.CentreShift(), large.Change()),
)


class Cell(Settings, conf="config"):
    method: Method = field(default=make_method({}))
    chart: Chart | None = None  # it goes into the method, in place of that one's own
    graph: Generator = field(default=Network())
    scenario: Scenario = field(default=Scenario())
    baseline: int = setting(whole, *RANGES["baseline"])
    monitored: int = setting(whole, *RANGES["monitored"])
    replications: int = setting(whole, *RANGES["replications"])
    seed: int = setting(whole, *RANGES["seed"])
    equal_false_alarm: float | None = setting(number, 1e-4, 0.5)
    limit_runs: int | None = setting(whole, *RANGES["replications"])

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.chart is not None:
            vars(self).update(method=make_method(vars(self)), chart=None)
        if type(self.scenario) is Scenario:  # without a change, nothing starts
            vars(self)["scenario"] = Scenario()
        whole("scenario.start", self.scenario.timing.start, 1, self.monitored)
        if isinstance(self.graph, Network):
            self.scenario.check(self.graph.grown(self.baseline + self.monitored))
        else:
            is_own = type(self.scenario) in (Scenario, large.Change)
            require(is_own, f"graph={self.graph.name} makes its own change: give scenario=change")
        attributes = self.graph.attributes if isinstance(self.graph, Network) else 1
        self.method.check(range(self.baseline), attributes)
        if self.equal_false_alarm and self.limit_runs:
            whole("limit_runs", self.limit_runs, math.ceil(1 / self.equal_false_alarm), MOST_RUNS)

    def flat(self) -> dict[str, Any]:
        """The settings under the keys that the command takes, such as `chart` and `chart.alpha`."""
        graph = flatten("graph", self.graph, keys_of(self.graph))
        if type(self.graph) is Network:
            del graph["graph"]
        plain = {name: getattr(self, name) for name in (*RANGES, *FOR_LIMITS)}
        scenario = flatten("scenario", self.scenario, keys_of(self.scenario))
        return method_keys(self.method) | graph | scenario | plain


def limit_cells(cells: Sequence[Cell]) -> tuple[list[Cell], list[int | None]]:
    """The cells without a change that set limits, on other graphs, and which is each cell's."""
    quiet, runs = list[Cell | None](), dict[Cell, int]()
    for cell in cells:
        if not cell.equal_false_alarm:
            quiet.append(None)
            continue
        other: dict[str, Any] = {"seed": cell.seed ^ OTHER_SEED, **dict.fromkeys(FOR_LIMITS)}
        quiet.append(one := dataclasses.replace(cell, scenario=Scenario(), replications=1, **other))
        # Ten runs at least lie beyond the limit.
        usual = min(max(2 * cell.replications, math.ceil(10 / cell.equal_false_alarm)), MOST_RUNS)
        runs[one] = max(runs.get(one, 0), cell.limit_runs or usual)
    places = {cell: place for place, cell in enumerate(runs)}
    made = [dataclasses.replace(cell, replications=count) for cell, count in runs.items()]
    return made, [None if cell is None else places[cell] for cell in quiet]


def _parts(settings: Mapping[str, Any], plugins: Sequence[Any]) -> dict[str, Any]:
    graph = choose("graph", Cell.graph, offered(Generator, [Cell.graph], plugins), settings)
    require(isinstance(graph, Generator), "graph must be a Network or a Generator")
    scenario = choose("scenario", Scenario(), offered(Scenario, SCENARIOS, plugins), settings)
    return {"graph": graph, "scenario": scenario}


def _keys(groups: Mapping[str, Any]) -> list[str]:
    return [f"{group}.{name}" for group, part in groups.items() if part for name in keys_of(part)]


def make_cell(settings: Mapping[str, Any], plugins: Sequence[Any] = ()) -> Cell:
    """A cell from flat settings. A group is given by name or as an object."""
    parts = _parts(settings, plugins)
    others = [key for key in settings if key.partition(".")[0] not in GROUPS]
    require_known(others, [*(item.name for item in dataclasses.fields(Cell)), *_keys(parts)])
    counts = {key: settings[key] for key in others if "." not in key}
    return Cell(make_method(settings, plugins), **counts | parts)


def _own_keys(choices: Mapping[str, Any], plugins: Sequence[Any]) -> set[str]:
    """Those that a cell with these choices has, beside the choices of its parts."""
    taken = parts_of(make_method({"method": choices.get("method")}, plugins))
    method = make_method({at: choices.get(at) for at in ("method", *taken)}, plugins)
    return {*taken, *_keys({"method": method, **parts_of(method), **_parts(choices, plugins)})}


def make_cells(each: Sequence[Mapping[str, Any]], plugins: Sequence[Any] = ()) -> list[Cell]:
    """A key applies to the cells that have it. One that no cell has is refused."""
    found: dict[tuple, set[str]] = {}
    owns = []
    for settings in each:
        choices = {at: settings[at] for at in (*GROUPS, "graph", "scenario") if at in settings}
        kind = tuple((at, one if isinstance(one, str) else id(one)) for at, one in choices.items())
        owns.append(found.get(kind) or found.setdefault(kind, _own_keys(choices, plugins)))
    somewhere = set[str]().union(*found.values())
    # With a single kind of cell, that tells best what is wrong.
    dotted = {key for settings in each for key in settings if "." in key}
    require_known(sorted(dotted) * (len(found) > 1), sorted(somewhere))
    return [
        make_cell(
            {key: one for key, one in settings.items() if key in own or key not in somewhere},
            plugins,
        )
        for settings, own in zip(each, owns, strict=True)
    ]
