"""Runs the replications of a group of cells through the stages."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from jaxdmon.checks import require
from jaxdmon.simulation import stages
from jaxdmon.simulation.dcsbm import capacity_for
from jaxdmon.simulation.hardware import Layout
from jaxdmon.simulation.metrics import normalised_mutual_information
from jaxdmon.simulation.phases import plan_baseline
from jaxdmon.simulation.programs import FAST_TO_RUN, Stage, program
from jaxdmon.simulation.sharing import Group
from jaxdmon.simulation.streams import plan_streams, stream_capacity


class Replication(NamedTuple):
    """One replication of a group of cells."""

    cells: np.ndarray  # [cells]: their rows in the summary, from 0
    baseline: np.ndarray  # [Phase I snapshots]: the statistic
    monitored: np.ndarray  # [cells, Phase II snapshots]: the statistic
    alarms: np.ndarray  # [cells, Phase II snapshots]: whether the chart is outside its limits
    nmi: np.ndarray  # found against planted communities, on the last Phase I snapshot
    communities_used: np.ndarray


def run_stage(stage: Stage, mesh: Mesh | None, *arrays: Any) -> Any:
    return program(stage, mesh, *arrays).compiled.result()(*arrays)


def _start_compiling(stage: Stage, mesh: Mesh | None, *arrays: Any) -> Any:
    return program(stage, mesh, *arrays).outputs


def pipeline(group: Group, mesh: Mesh | None, numbers: np.ndarray, call: Callable) -> Any:
    """Take a replication, or a batch of them, through all stages, each by means of `call`."""
    seeds = np.full_like(numbers, group.seed)
    # This stage always runs, because its rates decide the shapes in the others.
    key, (first, *second) = run_stage(Stage(stages.populate, (group.design,)), mesh, seeds, numbers)
    capacity = capacity_for(np.asarray(first.population.rates, float).sum((-2, -1)).max() / 2)
    fit = Stage(stages.fit, (group.method, capacity), FAST_TO_RUN)
    fitted = call(fit, mesh, key, first, call(Stage(plan_baseline), mesh, first))
    monitored = []
    for family, phase in zip(group.design.families, second, strict=True):
        capacities = stream_capacity(np.asarray(phase.population.rates, float), family.levels)
        steps = call(Stage(plan_streams, (family.levels,)), mesh, phase)
        monitor = Stage(stages.monitor, (group.method, family, capacities), FAST_TO_RUN)
        monitored.append(call(monitor, mesh, fitted.parameters, phase, steps))
    alarms = [
        call(Stage(stages.alarms, (chart,)), mesh, fitted.modularity, monitored[family])
        for family, chart in _charts(group)
    ]
    return fitted.modularity, fitted.confusion, monitored, alarms


def _charts(group: Group) -> list[tuple[int, Any]]:
    return list(dict.fromkeys((row.family, row.chart) for row in group.rows))


def _assemble(group: Group, outputs: Any) -> Replication:
    baseline, confusion, monitored, charted = outputs
    require(
        all(np.isfinite(scores).all() for scores in (baseline, *monitored)),
        "modularity is not finite: training diverged, or a snapshot overran its edge capacity",
    )
    alarms = dict(zip(_charts(group), charted, strict=True))
    return Replication(
        cells=np.array([row.number for row in group.rows]),
        baseline=baseline,
        monitored=np.stack([monitored[row.family][:, row.cell] for row in group.rows]),
        alarms=np.stack([alarms[row.family, row.chart][:, row.cell] for row in group.rows]),
        nmi=np.asarray(normalised_mutual_information(confusion)),
        communities_used=np.asarray(confusion.any(0).sum()),
    )


def replicate(
    group: Group, numbers: Sequence[int], layout: Layout
) -> Iterator[tuple[int, Replication]]:
    """Yield the replications with these numbers, in order."""

    def as_argument(batch: Sequence[int]) -> np.ndarray:
        padded = np.resize(np.array(batch, np.uint32), layout.batch)
        return padded if layout.mesh is not None else padded.reshape(())

    def compute(batch: Sequence[int]) -> list[tuple[int, Replication]]:
        outputs = jax.device_get(pipeline(group, layout.mesh, as_argument(batch), run_stage))
        if layout.mesh is None:
            return [(batch[0], _assemble(group, outputs))]
        return [
            (number, _assemble(group, jax.tree.map(lambda leaf, at=place: leaf[at], outputs)))
            for place, number in enumerate(batch)
        ]

    pipeline(group, layout.mesh, as_argument(numbers[: layout.batch]), _start_compiling)
    pool = ThreadPoolExecutor(layout.threads, "jaxdmon-replicate")
    running: deque[Future] = deque()
    try:
        for begin in range(0, len(numbers), layout.batch):
            running.append(pool.submit(compute, numbers[begin : begin + layout.batch]))
            if len(running) > 4 * layout.threads:  # a short queue keeps memory level
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
