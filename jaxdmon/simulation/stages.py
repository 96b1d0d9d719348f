"""One replication, as pure functions that are each compiled once for a whole study.

In each, the leading arguments are settings, fixed at compilation, and the rest are arrays.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdmon.charts import Chart
from jaxdmon.detection import Paper
from jaxdmon.dmon import PRECISION, Parameters, attribute_basis
from jaxdmon.simulation.keys import replication_key
from jaxdmon.simulation.phases import Phase, Step, draw_baseline, make_phase
from jaxdmon.simulation.sharing import Design, Family
from jaxdmon.simulation.streams import Capacity, draw_streams, draw_variants

# Cells that cross the graph together: one AVX-512 register, and tables that stay in the L2 cache.
CELLS_PER_PASS = 16


class Fitted(NamedTuple):
    parameters: Parameters
    modularity: Array  # [baseline snapshots]
    confusion: Array  # [planted, found]: nodes of the last baseline snapshot


def populate(design: Design, seed: Array, replication: Array) -> tuple[Array, list[Phase]]:
    """The training key, then Phase I, then each family's Phase II."""
    keys = jax.random.split(replication_key(seed, replication), 5)
    population_key, change_key, training_key, baseline_key, monitored_key = keys
    before = design.graph.populate(population_key)
    phases = [make_phase(baseline_key, before, design.baseline)]
    for family in design.families:
        after = family.scenario.change(change_key, before, design.graph, design.monitored)
        phases.append(make_phase(monitored_key, after, design.monitored))
    return training_key, phases


def fit(method: Paper, capacity: int, key: Array, phase: Phase, steps: Step) -> Fitted:
    baseline = lax.map(lambda step: draw_baseline(capacity, phase, step).with_smoothed(), steps)
    parameters = method.fit(key, baseline)
    scores = lax.map(lambda snapshot: method.measure(parameters, snapshot), baseline)
    found = method.assign(parameters, jax.tree.map(lambda leaf: leaf[-1], baseline)).argmax(1)
    confusion = phase.population.per_community(jax.nn.one_hot(found, method.k))
    return Fitted(parameters, jnp.where(steps.counts[:, -1] > capacity, jnp.nan, scores), confusion)


def project(parameters: Parameters, steps: Step) -> tuple[Array, Parameters, Step]:
    """Keep only the attribute directions that the model sees. Their noise is still white."""
    basis, parameters = attribute_basis(parameters)
    centres = jnp.matmul(steps.centres, basis, precision=PRECISION)
    return basis, parameters, steps._replace(centres=centres)


def monitor(
    method: Paper,
    family: Family,
    capacity: Capacity,
    parameters: Parameters,
    phase: Phase,
    steps: Step,
) -> Array:
    """[snapshots, cells]: the statistic of every Phase II snapshot in each cell of a family."""
    _, parameters, steps = project(parameters, steps)
    cells = np.array(family.cells).T
    width = min(CELLS_PER_PASS, cells.shape[1])
    # Cells come smallest first, so the pass with spare places is the cheapest one.
    spare = -cells.shape[1] % width
    passes = np.pad(cells, ((0, 0), (spare, 0)), "edge").reshape(2, -1, width).swapaxes(0, 1)

    def measure(step: Step) -> Array:
        if width == 1:
            return method.measure(parameters, draw_streams(capacity, phase, step))[None]
        variants = draw_variants(capacity, phase, step)
        scores = lax.map(lambda cells: method.measure(parameters, variants.select(cells)), passes)
        return scores.ravel()[spare:]

    overrun = (steps.counts > jnp.array(capacity)[:, None]).any()
    return jnp.where(overrun, jnp.nan, lax.map(measure, steps))


def alarms(chart: Chart, baseline: Array, monitored: Array) -> Array:
    return chart.over_phases(baseline, monitored)[1].alarm
