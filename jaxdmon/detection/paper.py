"""The paper's method: train DMoN on the baseline, freeze it, and chart soft modularity."""

from collections.abc import Sequence
from dataclasses import field
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxdmon.detection.charted import Charted, State
from jaxdmon.detection.method import Baseline, Fitted, Scores, Shortcuts, Statistic
from jaxdmon.detection.sentences import structure
from jaxdmon.dmon import REGULARISERS, DMoN, Parameters, attribute_basis, train
from jaxdmon.graphs import Graph, Snapshot, as_snapshot, modularity
from jaxdmon.graphs.modularity import contrasts
from jaxdmon.support.checks import listed, number, one_of, positive, require, whole
from jaxdmon.support.settings import setting


class Paper(Charted, conf="method/paper"):
    traced = True
    k: int = setting(whole, 2, 1024)
    hidden: tuple[int, ...] = setting(listed, whole, 1, 8192)
    dropout: float = setting(number, 0, 1, "[)")
    regulariser: str = setting(one_of, REGULARISERS)
    regulariser_weight: float = setting(number, 0)
    epochs: int = setting(whole, 0, 100_000)
    learning_rate: float = setting(positive)
    weight_decay: float = setting(number, 0)
    encoder: Any = field(default=None, kw_only=True)  # that of `DMoN`

    def check(self, baseline: Sequence[int], attributes: int) -> None:
        is_own = self.encoder is not None
        require(attributes or is_own, "the paper's method needs attributes or posts")
        require(not (self.hidden and is_own), "an encoder takes the place of method.hidden")

    @property
    def model(self) -> DMoN:
        return DMoN(self.k, self.hidden, self.dropout, self.encoder)

    def fit(self, key: Array, baseline: Graph) -> Parameters:
        """Train on a stacked series of baseline snapshots."""
        names = ("epochs", "learning_rate", "weight_decay", "regulariser", "regulariser_weight")
        given, model = {name: getattr(self, name) for name in names}, self.model
        return train(model.clone(dropout=0), key, baseline, dropout=model.dropout, **given)[0]

    def assign(self, parameters: Parameters, graph: Graph) -> Array:
        return jnp.asarray(self.model.apply(parameters, graph))

    def measure(self, parameters: Parameters, graph: Graph) -> Array:
        """Graphs after the first in a tuple are its padding."""
        snapshot = as_snapshot(graph)
        shares = self.assign(parameters, snapshot)
        return modularity(
            snapshot, contrasts(shares) if shares.ndim > 2 and self.k < 8 else shares
        )[0]

    def _observe(self, parameters: Parameters, snapshot: Snapshot) -> tuple[Array, Array]:
        value = jnp.where(snapshot.degree.sum(0) > 0, self.measure(parameters, snapshot), jnp.nan)
        return value, self.assign(parameters, snapshot).argmax(1)

    def _for_training(self, snapshot: Snapshot) -> Snapshot:
        """Moving a few columns at each step is quicker than reading twice as many attributes."""
        if not self.shortcuts.lanes:  # other code may change the edges
            return snapshot.with_smoothed()
        is_narrow = snapshot.attributes.shape[1] > 8 * (*self.hidden, self.k)[0]
        return snapshot.bundled() if is_narrow else snapshot.bundled().with_smoothed()

    def init(self, key: Array, baseline: Baseline) -> State | Fitted:
        parameters = self.fit(key, series := baseline.map(self._for_training))
        values, communities = lax.map(partial(self._observe, parameters), series)
        state, scores, *_ = self.charted(parameters, values)
        return Fitted(state, scores and scores._replace(modularity=values, communities=communities))

    def step(self, state: State, snapshot: Snapshot) -> tuple[State, Scores]:
        value, communities = self._observe(state.model, snapshot)
        state, scores = self.chart_next(state, snapshot, value)
        return state, scores._replace(modularity=value, communities=communities)

    @property
    def watched(self) -> str:
        return "modularity"

    def statistic(self, name: str) -> Statistic:
        return Statistic(name, None, "how separate the communities are", tell=(structure,))

    @property
    def shortcuts(self) -> Shortcuts:
        """A subclass, or an encoder, may read more of a snapshot than these leave."""
        if type(self) is not Paper:
            return Shortcuts()
        numbers = "learning_rate", "weight_decay", "regulariser_weight", "dropout"
        if self.encoder is not None:
            return Shortcuts(rechart=True, numbers=numbers)
        return Shortcuts(lanes=True, project=attribute_basis, rechart=True, numbers=numbers)

    def footprint(self, baseline: int) -> tuple[int, int, int]:
        width = max((*self.hidden, self.k))
        return super().footprint(baseline) if self.encoder else (baseline, 0, width)
