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
from jaxdmon.simulation.series import (
    Capacity,
    Phase,
    Series,
    Step,
    draw,
    draw_variants,
    fits,
    make_phase,
)
from jaxdmon.simulation.sharing import Design, Family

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
    # With equally many levels, one program plans every phase.
    width = max(len(stream) for family in design.families for stream in family.levels)
    phases = [make_phase(baseline_key, before, design.baseline, np.ones((2, width)))]
    for family in design.families:
        after = family.scenario.change(change_key, before, design.graph, design.monitored)
        levels = np.array([np.resize(stream, width) for stream in family.levels])
        phases.append(make_phase(monitored_key, after, design.monitored, levels))
    return training_key, phases


def fit(method: Paper, capacity: Capacity, key: Array, series: Series) -> Fitted:
    baseline = lax.map(lambda step: draw(series, step, capacity).with_smoothed(), series.steps)
    parameters = method.fit(key, baseline)
    scores = lax.map(lambda snapshot: method.measure(parameters, snapshot), baseline)
    found = method.assign(parameters, jax.tree.map(lambda leaf: leaf[-1], baseline)).argmax(1)
    confusion = series.population.per_community(jax.nn.one_hot(found, method.k))
    return Fitted(parameters, jnp.where(fits(series, capacity), scores, jnp.nan), confusion)


def project(parameters: Parameters, series: Series) -> tuple[Array, Parameters, Series]:
    """Keep only the attribute directions that the model sees. Their noise is still white."""
    basis, parameters = attribute_basis(parameters)
    centres = jnp.matmul(series.steps.centres, basis, precision=PRECISION)
    return basis, parameters, series._replace(steps=series.steps._replace(centres=centres))


def monitor(
    method: Paper, family: Family, capacity: Capacity, parameters: Parameters, series: Series
) -> Array:
    """[snapshots, cells]: the statistic of every Phase II snapshot in each cell of a family."""
    _, parameters, series = project(parameters, series)
    cells = np.array(family.cells).T
    width = min(CELLS_PER_PASS, cells.shape[1])
    # Cells come smallest first, so the pass with spare places is the cheapest one.
    spare = -cells.shape[1] % width
    passes = np.pad(cells, ((0, 0), (spare, 0)), "edge").reshape(2, -1, width).swapaxes(0, 1)

    def measure(step: Step) -> Array:
        if width == 1:
            return method.measure(parameters, draw(series, step, capacity))[None]
        variants = draw_variants(series, step, capacity)
        scores = lax.map(lambda cells: method.measure(parameters, variants.select(cells)), passes)
        return scores.ravel()[spare:]

    return jnp.where(fits(series, capacity), lax.map(measure, series.steps), jnp.nan)


def alarms(chart: Chart, baseline: Array, monitored: Array) -> Array:
    return chart.over_phases(baseline, monitored)[1].alarm
