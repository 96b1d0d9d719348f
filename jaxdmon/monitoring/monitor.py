"""A detector for graphs with named nodes, which keeps a history and explains its changes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxdmon.data.features import Features
from jaxdmon.data.named import NamedGraph, as_network, attribute_table
from jaxdmon.detection.choices import as_method, method_keys
from jaxdmon.detection.detector import Detector, Observation
from jaxdmon.detection.method import Method
from jaxdmon.monitoring.explain import explain_all
from jaxdmon.monitoring.history import LINKS_BEFORE, History, as_snapshot
from jaxdmon.monitoring.outcome import Outcome
from jaxdmon.monitoring.profiles import profiles
from jaxdmon.monitoring.saved import archive
from jaxdmon.support import plugins as plugin_files
from jaxdmon.support.checks import require, snapshot_numbers
from jaxdmon.support.files import write_whole
from jaxdmon.support.plugins import keys_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_FEATURES = 4096


def _same(first: NamedGraph, second: NamedGraph) -> bool:
    return (
        all(map(np.array_equal, first[:4], second[:4]))
        and (first.attributes is None or first.attributes.equals(second.attributes))
        and (first.posts and first.posts.texts) == (second.posts and second.posts.texts)
    )


def _check(used: Sequence[NamedGraph], width: int) -> None:
    require(width <= MOST_FEATURES, f"{width:,} attributes are over the limit of {MOST_FEATURES:,}")
    varies = len(used) < 2 or not used[0].weights.size or not all(_same(used[0], g) for g in used)
    require(varies, "the baseline is constant, and shows no ordinary variation: give a longer one")


def _named(graph: Any, attributes: Any, usual: pd.DataFrame | None) -> NamedGraph:
    named = as_network(graph, attributes)
    if named.attributes is None and usual is not None:
        return named._replace(attributes=usual.reindex(named.ids))
    return named


class Monitor:
    """Fits on a baseline of graphs, then takes one at a time. A graph is whatever `as_network`
    takes. `attributes` is a table by `node`, for the graphs that bring none of their own."""

    def __init__(
        self,
        baseline: Iterable[Any],
        method: Method | str | None = None,
        *,
        attributes: Any = None,
        exclude: Iterable[int] = (),
        seed: int | tuple[int, int] = 0,
        find_cycles: bool = True,
        undirected: bool = False,
    ) -> None:
        table = None if attributes is None else attribute_table(attributes)
        graphs = [_named(graph, None, table) for graph in baseline]
        graphs = [graph._replace(forward=None) for graph in graphs] if undirected else graphs
        left_out = {*snapshot_numbers("exclude", [*exclude], len(graphs) - 1)}
        left_out |= {time for time, graph in enumerate(graphs) if graph.partial}
        odd = left_out | {*getattr(method, "exclude", ())}
        used = [graph for time, graph in enumerate(graphs) if time not in odd]
        features = Features.of(used)
        _check(used, features.width)
        series = [as_snapshot(graph, features) for graph in graphs]
        method = as_method(method)
        if graphs and keys_of(method).get("cycles") == () and find_cycles:
            method = replace(method, cycles=tuple(graphs[0].phases or ()))  # type: ignore[call-arg]
        self.detector = Detector(series, method, seed=seed, exclude=left_out)
        has_communities = self.detector.baseline[0].seen.communities is not None
        self.history = History(features, table, [], has_communities)
        for time, (graph, scored) in enumerate(zip(graphs, self.detector.baseline, strict=True)):
            phase = "partial" if graph.partial else "excluded" if time in odd else "baseline"
            self.history.add(graph, series[time], scored, phase)
        self.detector.baseline = []  # the history has it

    @property
    def method(self) -> Method:
        return self.detector.method

    def update(self, graph: Any, attributes: Any = None) -> Observation:
        """Take the next snapshot. The result's `communities` are a Series by node."""
        history = self.history
        named = _named(graph, attributes, history.attributes)
        require(not named.partial, "a snapshot whose window is still open cannot be scored")
        is_described = named.attributes is not None or not history.features.named or named.ids.empty
        require(is_described, "the baseline had attributes, and this graph has none")
        if named.phases is None and history.phases:  # the clock goes on
            named = named._replace(
                phases={n: np.float32((at + 1 / n) % 1) for n, at in history.phases.items()}
            )
        if not self.detector.progress.directed:
            named = named._replace(forward=None)
        counted = named._replace(events=0, phases=None) if history.counts_pairs else named
        scored = self.detector.score(snapshot := as_snapshot(counted, history.features))
        history.add(named, snapshot, scored, "monitoring")
        if scored.seen.snapshot % LINKS_BEFORE == 0:
            self._forget_links()
        if (labels := scored.seen.communities) is not None:
            labels = pd.Series(labels, named.ids, name="community")
        return scored.seen._replace(communities=labels)

    def _forget_links(self) -> None:
        kept = [change.snapshot for change in self.detector.changes]
        if not self.method.follows:  # every change is compared with the baseline
            kept.append(sum(one.row["phase"] != "monitoring" for one in self.history.entries))
        self.history.forget_links(kept)

    @property
    def chart(self) -> pd.DataFrame:
        """A row per snapshot."""
        return pd.DataFrame([entry.row for entry in self.history.entries])

    def outcome(self) -> Outcome:
        """All results so far."""
        chart, progress = self.chart, self.detector.progress
        usual = sorted({*chart.snapshot[chart.phase == "baseline"]} - {*progress.training})
        ids, history = list(progress.nodes), replace(self.history, entries=[*self.history.entries])
        facts = explain_all(history, self.detector.changes, usual, ids, self.method)
        baseline = history.period(usual, len(ids))
        known = profiles(baseline, ids, history.features) if history.has_communities else []
        return Outcome(
            self.method, chart, history.communities(ids), facts, known, usual, history, ids
        )

    def _repr_html_(self) -> str:
        return self.outcome()._repr_html_()

    @property
    def communities(self) -> pd.DataFrame:
        return self.outcome().communities

    @property
    def changes(self) -> pd.DataFrame:
        return self.outcome().changes

    def figure(self) -> "Figure":
        return self.outcome().figure()

    def report(self, path: str | Path) -> None:
        """Write the report as one HTML file."""
        write_whole(Path(path).expanduser(), self.outcome().page())

    def packed(self, settings: Any = None, **plain: Any) -> bytes:
        parts = method_keys(self.method), self.detector.state, self.detector.progress, self.history
        return archive.pack(archive.Saved(*parts, settings), self.method, **plain)

    def save(self, path: str | Path) -> None:
        archive.save(Path(path).expanduser(), self.packed())

    @classmethod
    def resumed(cls, saved: archive.Saved, plugins: Sequence[Any]) -> "Monitor":
        monitor = cls.__new__(cls)
        monitor.detector, monitor.history = saved.detector(plugins), saved.history
        return monitor

    @classmethod
    def load(cls, path: str | Path, plugins: Any = None) -> "Monitor":
        """A method of your own is not in the file: give its file, class or object as `plugins`."""
        saved = archive.load(Path(path).expanduser())[1]
        require(saved, f"{path} is from a call that was cut short: run that again")
        return cls.resumed(saved, plugin_files.load(plugins))  # type: ignore[arg-type]
