"""The graphs of one replication on the host: for users, and for methods that JAX cannot trace."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxdmon.detection.detector import Detector, Scored
from jaxdmon.detection.method import Method, Scores, start
from jaxdmon.graphs import GraphsTuple, Snapshot, make_graph
from jaxdmon.graphs.host import read_graph, unpadded
from jaxdmon.runtime.programs import FAST_TO_COMPILE, ONE_CORE, Runner, Stage, computed, inline
from jaxdmon.simulation.cells import Cell
from jaxdmon.simulation.engine.drawing import Planned, as_baseline, prepare
from jaxdmon.simulation.engine.sharing import Design, Family, Group, group_cells
from jaxdmon.simulation.engine.stages import (
    Scanned,
    Trace,
    as_trace,
    planted_labels,
    project,
)
from jaxdmon.simulation.generator.network import Network
from jaxdmon.simulation.generator.phases import Draw, Phase, attendance, attributes_of
from jaxdmon.simulation.generator.streams import Capacity, draw_streams
from jaxdmon.simulation.scenarios.large import Scenario
from jaxdmon.support.checks import require

_run = Runner(None, ONE_CORE)


class Replay(NamedTuple):
    baseline: list[GraphsTuple]
    monitored: list[GraphsTuple]
    labels: Any  # the planted communities in Phase I; None from a generator of one's own
    seed: tuple[int, int]  # with which a `Detector` or a `Monitor` trains as the study did


def _draw_cell(capacity: Capacity, levels: Any, phase: Phase, draw: Draw) -> Snapshot:
    counts = draw.counts[np.arange(2), levels]
    return draw_streams(capacity, phase, draw._replace(counts=counts[:, None]))


def _unprojected(method: Method, capacity: Capacity, state: Any, phase: Phase, draw: Draw) -> Any:
    """With noise also in the directions that the method's model cannot see."""
    basis, _, projected = project(method, state, draw)
    seen = draw_streams(capacity, phase, projected)
    other = attributes_of(jax.random.fold_in(draw.keys[0], 1), phase, draw)[
        attendance(phase, draw)[0]
    ]
    return seen._replace(attributes=other + (seen.attributes - other @ basis) @ basis.T)


def _at(stage: Stage, time: Any, draws: Draw, *arrays: Any) -> Snapshot:
    return inline(stage, *arrays, jax.tree.map(itemgetter(time), draws))


def _snapshots(draw: Any, planned: Planned, *arrays: Any, first: tuple = ()) -> Iterator[Snapshot]:
    stage = Stage(_at, (Stage(draw, (*first, planned.capacity)),))
    for time in np.arange(planned.draws.counts.shape[0], dtype=np.int32):
        yield unpadded(computed(_run(stage, time, planned.draws, *arrays, planned.phase)))


def _as_graph(snapshot: Snapshot) -> GraphsTuple:
    graph = make_graph(*snapshot.edges[:2], snapshot.attributes, ids=snapshot.ids)
    return graph if graph.nodes.shape[1] else graph._replace(nodes=snapshot.ids, globals=None)


def _own_graphs(design: Design, family: Family, *seed: int) -> Iterator[Any]:
    """From a user's generator, one by one."""
    strengths = family.timing.strengths(design.monitored) * (type(family.scenario) is not Scenario)
    strengths = np.pad(strengths, (design.baseline, 0))
    # A method's key comes from the same two numbers, so this one has a third.
    graphs = iter(design.graph.sample(np.array([*seed, 1], np.uint32), strengths))
    for time in range(design.snapshots):
        graph = next(graphs, None)
        require(
            graph is not None, f"graph={design.graph.name} gave {time} of {len(strengths)} graphs"
        )
        yield graph


def replay(cell: Cell, replication: int = 0) -> Replay:
    """The very graphs behind a replication's traces."""
    design = group_cells([cell])[0].design
    if not isinstance(design.graph, Network):
        graphs = [*_own_graphs(design, design.families[0], cell.seed, replication)]
        return Replay(
            graphs[: cell.baseline], graphs[cell.baseline :], None, (cell.seed, replication)
        )
    key, (first, second) = prepare(design, cell.seed, np.array(replication, np.uint32), _run)
    monitored = _snapshots(draw_streams, second)
    if cell.method.shortcuts.project:
        state = start(cell.method, key, as_baseline(design, first), _run).state
        monitored = _snapshots(_unprojected, second, state, first=(cell.method,))
    phases = ([*map(_as_graph, phase)] for phase in (_snapshots(first.sampler, first), monitored))
    labels = np.asarray(first.phase.population.labels)
    return Replay(next(phases), next(phases), labels, (cell.seed, replication))


def _trace(cells: list[list[Scored]]) -> Trace:
    def row(scored: Scored) -> Trace:
        trace = as_trace(scored.scores, numbers=np)
        return trace._replace(modularity=np.float32(scored.seen.modularity))

    def stacked(rows: Iterable[Trace], axis: int) -> Trace:
        return jax.tree.map(lambda *leaves: np.stack(leaves, axis), *rows)

    trace = stacked((stacked(map(row, cell), 0) for cell in cells), 1)
    return trace._replace(modularity=None) if np.isnan(trace.modularity).all() else trace


def _same_edges(first: Any, second: Any) -> bool:
    return all(map(np.array_equal, first.edges, second.edges))


class _Graphs(NamedTuple):
    planted: Any  # as in `Scanned`
    baseline: list[Snapshot]
    families: list[Iterable[Iterable[Snapshot]]]  # each cell's graphs, drawn as they are read


def _draw(design: Design, seed: int, number: np.ndarray) -> _Graphs:
    if isinstance(design.graph, Network):
        _, (first, *changed) = prepare(design, seed, number, _run)
        labels = np.asarray(_run(Stage(planted_labels, (), FAST_TO_COMPILE), *first[1:]))
        families: list = [
            map(partial(_snapshots, _draw_cell, planned), np.array(family.cells, np.int32))
            for family, planned in zip(design.families, changed, strict=True)
        ]
        return _Graphs(labels[labels >= 0], [*_snapshots(first.sampler, first)], families)

    def graphs_of(family: Family) -> Iterator[Snapshot]:
        """Copies, since a generator may yield one graph that it keeps changing."""
        return map(copy.deepcopy, map(read_graph, _own_graphs(design, family, seed, int(number))))

    def monitored(family: Family) -> Iterator[Snapshot]:
        graphs = graphs_of(family)
        cure = "draw all its random numbers from the key, in the order of time"
        is_same = all(map(_same_edges, baseline, graphs))
        require(is_same, f"graph={design.graph.name} gave two baselines for one key: {cure}")
        yield from graphs

    baseline = [*islice(graphs_of(design.families[0]), design.baseline)]
    return _Graphs(None, baseline, [[monitored(family)] for family in design.families])


def _loop(group: Group, number: np.ndarray, graphs: _Graphs) -> Scanned:
    """A `Detector` is fitted once, and each cell gets a copy."""
    fitted = Detector(graphs.baseline, group.method, seed=(group.seed, int(number)))
    traces = [
        _trace([[*map(copy.deepcopy(fitted).score, one)] for one in cells])
        for cells in graphs.families
    ]
    before = [one._replace(scores=Scores(one.scores.ratios)) for one in fitted.baseline]
    return Scanned(_trace([before]), graphs.planted, fitted.baseline[-1].seen.communities, traces)


def loop_replication(groups: Sequence[Group], number: np.ndarray) -> list[Scanned]:
    """Of groups on the same graphs. Each gets its own copy, which its method may change."""
    graphs = _draw(groups[0].design, groups[0].seed, number)
    if len(groups) == 1:
        return [_loop(groups[0], number, graphs)]
    graphs = graphs._replace(families=[[*map(list, cells)] for cells in graphs.families])
    return [_loop(group, number, copy.deepcopy(graphs)) for group in groups]
