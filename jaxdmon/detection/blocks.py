"""One joint EWMA of the weight in each pair of communities, which the summed baseline gives."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdmon.charts import EWMA, ChartState
from jaxdmon.charts.tails import normal_score
from jaxdmon.detection import sentences
from jaxdmon.detection.calibrated.partition import MOST_CHOSEN_COMMUNITIES, communities_of
from jaxdmon.detection.method import Baseline, Method, Scores, Shortcuts, Statistic
from jaxdmon.detection.spectral import lanczos
from jaxdmon.graphs import Snapshot, block_modularity, block_weights
from jaxdmon.graphs.spectral import regularised, summed, unit_rows
from jaxdmon.support.checks import positive, require, whole
from jaxdmon.support.settings import setting


class State(NamedTuple):
    labels: Array  # by id; a stranger's is the number of communities
    chart: ChartState  # of each block
    blocks: Array  # how many of them the baseline used
    length: Array  # of the baseline


class Blocks(Method, conf="method/blocks"):
    traced = True
    k: int | None = setting(whole, 2, 64)
    alpha: float = setting(positive, 1)
    width: float = setting(positive)

    def check(self, baseline: Sequence[int], attributes: int) -> None:
        require(len(baseline) >= 5, "the baseline is too short: give at least 5 snapshots")

    @property
    def _most(self) -> int:
        return self.k or MOST_CHOSEN_COMMUNITIES

    def count(self, labels: Array, snapshot: Snapshot) -> tuple[Array, Array, Array]:
        """The weight in each block, the modularity and the communities. Strangers have no block."""
        k = self._most
        own = labels.at[snapshot.ids].get(mode="fill", fill_value=k)
        blocks, (rows, columns) = block_weights(snapshot, own, k + 1), np.triu_indices(k)
        return blocks[rows, columns] / (1 + (rows == columns)), block_modularity(blocks), own

    def init(self, key: Array, baseline: Baseline) -> State:
        graph = summed(series := baseline.map(), baseline.nodes)
        values, vectors = lanczos(regularised(graph).propagate, graph.degree > 0, self._most)
        rows = unit_rows(vectors * values.clip(0))
        found = communities_of(key, graph, rows, self.k or 2, self._most)
        labels = found.at[graph.ids].set(jnp.where(graph.degree > 0, found, self._most))
        weights = lax.map(partial(self.count, labels), series)[0]
        chart = EWMA().fit(weights)
        # A block that never varied is given the spread of one lightest edge in the whole baseline.
        lightest = jnp.min(edges := jnp.asarray(graph.edges.weights), where=edges > 0, initial=1e30)
        chart = chart._replace(spread=jnp.maximum(chart.spread, lightest / len(baseline) ** 0.5))
        return State(labels, chart, (weights > 0).any(0).sum(), jnp.float32(len(baseline)))

    def step(self, state: State, snapshot: Snapshot) -> tuple[State, Scores]:
        weights, modularity, communities = self.count(state.labels, snapshot)
        average = EWMA(width=1).with_numbers({"alpha": self.alpha})
        chart, points = average.step(state.chart, weights)
        # Each squared score is an F(1, n - 1) with this mean, once the error of the centre counts.
        n, blocks = state.length, jnp.maximum(state.blocks, 1)
        usual = (1 + (2 - self.alpha) / self.alpha / n) * (n - 1) / (n - 3)
        score = normal_score((points.score**2).sum() / (usual * blocks), blocks, blocks * (n - 1))
        residuals = {"blocks": ((weights - chart.centre) / chart.spread)[None]}
        scores = Scores({"blocks": score / self.width}, modularity, communities, None, residuals)
        return state._replace(chart=chart), scores

    @property
    def shortcuts(self) -> Shortcuts:
        """A subclass may need them as plain numbers, and may read attributes."""
        is_plain = type(self) is Blocks
        return Shortcuts(edges_only=is_plain, numbers=("alpha", "width") * is_plain)

    def statistic(self, name: str) -> Statistic:
        told = sentences.structure, sentences.activity
        return Statistic(name, None, "the contact in each pair of communities", tell=told)
