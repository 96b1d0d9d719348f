"""The graphs of one replication, for looking at or for giving to another detector."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxdmon.dmon import PRECISION, Parameters
from jaxdmon.graphs import GraphsTuple, Snapshot, make_graph
from jaxdmon.simulation import stages
from jaxdmon.simulation.dcsbm import draw_attributes
from jaxdmon.simulation.engine import pipeline, run_stage
from jaxdmon.simulation.phases import Phase, Step, draw_baseline
from jaxdmon.simulation.programs import FAST_TO_RUN, Stage
from jaxdmon.simulation.settings import Cell
from jaxdmon.simulation.sharing import group_cells
from jaxdmon.simulation.streams import Capacity, draw_streams


class Replay(NamedTuple):
    baseline: list[GraphsTuple]
    monitored: list[GraphsTuple]
    labels: np.ndarray  # the planted communities in Phase I
    parameters: Parameters  # the model that the study trained


def _draw_unprojected(
    capacity: Capacity, parameters: Parameters, phase: Phase, step: Step
) -> Snapshot:
    """A Phase II snapshot, with noise also in the directions that the study has no need to draw."""
    basis, _, projected = stages.project(parameters, step)
    seen = draw_streams(capacity, phase, projected)
    population = phase.population._replace(centres=step.centres)
    other = draw_attributes(jax.random.fold_in(step.keys[0], 1), population)
    correction = seen.attributes - jnp.matmul(other, basis, precision=PRECISION)
    return seen._replace(attributes=other + jnp.matmul(correction, basis.T, precision=PRECISION))


def _graphs(stage: Stage, steps: Step, *arrays: Any) -> Iterator[GraphsTuple]:
    for time in range(len(steps.counts)):
        step = jax.tree.map(lambda leaf, time=time: leaf[time], steps)
        attributes, edges, *_ = jax.device_get(run_stage(stage, None, *arrays, step))
        used = slice(edges.start, edges.stop)
        yield make_graph(edges.senders[used], edges.receivers[used], attributes)


def replay(cell: Cell, replication: int = 0) -> Replay:
    """The very graphs and model behind a replication's traces."""
    calls = {}

    def note(stage: Stage, mesh: None, *arrays: Any) -> Any:
        calls[stage.function] = stage.settings[-1:], arrays
        return run_stage(stage, mesh, *arrays)

    pipeline(group_cells([cell])[0], None, np.array(replication, np.uint32), note)
    capacity, (_, first, steps) = calls[stages.fit]
    baseline = list(_graphs(Stage(draw_baseline, capacity, FAST_TO_RUN), steps, first))
    capacity, (parameters, second, steps) = calls[stages.monitor]
    stage = Stage(_draw_unprojected, capacity, FAST_TO_RUN)
    monitored = list(_graphs(stage, steps, parameters, second))
    return Replay(baseline, monitored, np.asarray(first.population.labels), parameters)
