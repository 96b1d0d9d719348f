"""The graphs of one replication, for looking at or for giving to another detector."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.dmon import PRECISION, Parameters
from jaxdmon.graphs import GraphsTuple, Snapshot, make_graph
from jaxdmon.simulation import stages
from jaxdmon.simulation.engine import run_stage
from jaxdmon.simulation.programs import FAST_TO_RUN, Stage
from jaxdmon.simulation.series import Capacity, Series, Step, draw, plan
from jaxdmon.simulation.settings import Cell
from jaxdmon.simulation.sharing import group_cells


class Replay(NamedTuple):
    baseline: list[GraphsTuple]
    monitored: list[GraphsTuple]
    labels: np.ndarray  # the planted communities in Phase I
    parameters: Parameters  # the model that the study trained


def _draw_unprojected(
    capacity: Capacity, parameters: Parameters, series: Series, step: Step
) -> Snapshot:
    """A Phase II snapshot, with noise also in the directions that the study has no need to draw."""
    basis, _, projected = stages.project(parameters, series._replace(steps=step))
    seen = draw(projected, projected.steps, capacity)
    noise = jax.random.normal(jax.random.fold_in(step.keys[2], 1), (len(seen.degree), len(basis)))
    other = step.centres[series.population.labels] + series.population.noise * noise
    correction = seen.attributes - jnp.matmul(other, basis, precision=PRECISION)
    return seen._replace(attributes=other + jnp.matmul(correction, basis.T, precision=PRECISION))


def _draw(capacity: Capacity, series: Series, step: Step) -> Snapshot:
    return draw(series, step, capacity)


def _graphs(stage: Stage, series: Series, *arrays: Parameters) -> Iterator[GraphsTuple]:
    for time in range(len(series.steps.counts)):
        step = jax.tree.map(lambda leaf, time=time: leaf[time], series.steps)
        attributes, edges, *_ = jax.device_get(run_stage(stage, None, *arrays, series, step))
        used = slice(edges.start, edges.stop)
        yield make_graph(edges.senders[used], edges.receivers[used], attributes)


def replay(cell: Cell, replication: int = 0) -> Replay:
    """The very graphs and model behind a replication's traces."""
    (group,) = group_cells([cell])
    numbers: Array | np.ndarray = np.array([cell.seed, replication], np.uint32)
    key, (first, second) = run_stage(Stage(stages.populate, (group.design,)), None, *numbers)
    before, after = (run_stage(Stage(plan), None, phase) for phase in (first, second))
    fit = Stage(stages.fit, (cell.method, first.capacity()), FAST_TO_RUN)
    parameters = run_stage(fit, None, key, before).parameters
    return Replay(
        list(_graphs(Stage(_draw, (first.capacity(),), FAST_TO_RUN), before)),
        list(
            _graphs(Stage(_draw_unprojected, (second.capacity(),), FAST_TO_RUN), after, parameters)
        ),
        np.asarray(first.population.labels),
        parameters,
    )
