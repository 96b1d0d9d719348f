"""Methods that watch one number under a control chart."""

from collections import OrderedDict
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.charts import EWMA, Chart, ChartState
from jaxdmon.detection.method import Fitted, Method, Scores
from jaxdmon.graphs import Snapshot


class State(NamedTuple):
    model: Any
    chart: ChartState


@jax.jit(static_argnums=1)
def chart_step(chart: Chart, name: str, state: ChartState, value: Array) -> tuple[Any, Scores]:
    following, point = chart.step(state, value)
    # A chart's own rule for alarms has the last word.
    ratio = jnp.abs(point.score)
    ratio = jnp.where(point.alarm, jnp.maximum(ratio, 1 + 1e-6), jnp.minimum(ratio, 1))
    ratio = jnp.where(jnp.isfinite(value), ratio, jnp.nan)
    drawn = {chart.name: point.value, "lower": point.lower, "upper": point.upper}
    columns = {name: value} | {f"{name}_{part}": line for part, line in drawn.items()}
    residual = (value - state.centre) / jnp.maximum(state.spread, 1e-30)
    residuals = {name: residual[None, None]}
    return following, Scores({name: ratio}, columns=OrderedDict(columns), residuals=residuals)


@jax.jit(static_argnums=1)
def _chart_baseline(chart: Chart, name: str, values: Array) -> tuple[ChartState, Scores]:
    state = chart.fit(values)
    return state, jax.lax.scan(partial(chart_step, chart, name), state, values)[1]


@dataclass(frozen=True)
class Charted(Method):
    """Subclasses give `measure`, and `fit` if it needs a model."""

    chart: Chart = field(default=EWMA(), kw_only=True)

    def fit(self, key: Any, baseline: Any) -> Any:
        """The model, from snapshots along a leading axis if `traced`, and else in a list."""

    def measure(self, model: Any, snapshot: Snapshot) -> Any:
        """The number, or NaN if the snapshot has none."""
        raise NotImplementedError(f"{self.name} needs measure(self, model, snapshot)")

    @property
    def watched(self) -> str:
        """The name of the number."""
        return self.name

    @property
    def promise(self) -> str:
        return f"The limits are those of the {self.chart.name.upper()} chart, set on the baseline."

    @property
    def traced_numbers(self) -> dict[str, Any]:
        own = self.chart.traced_numbers if self.traced and self.shortcuts.rechart else {}
        return super().traced_numbers | {f"chart.{name}": value for name, value in own.items()}

    def init(self, key: Any, baseline: Any) -> State | Fitted:
        if not self.traced:
            model = self.fit(key, baseline)
            return self.charted(model, np.array([self.measure(model, one) for one in baseline]))
        model = self.fit(key, series := baseline.map())
        return self.charted(model, jax.lax.map(partial(self.measure, model), series))

    def charted(self, model: Any, values: Any) -> Fitted:
        """With limits from the baseline's values."""
        chart, scores = _chart_baseline(self.chart, self.watched, values.astype(np.float32))
        return Fitted(State(model, chart), scores)

    def step(self, state: State, snapshot: Snapshot) -> tuple[State, Scores]:
        return self.chart_next(state, snapshot, self.measure(state.model, snapshot))

    def chart_next(self, state: State, snapshot: Snapshot, value: Any) -> tuple[State, Scores]:
        step = snapshot.over_variants(partial(chart_step, self.chart, self.watched))
        chart, scores = step(state.chart, value if self.traced else np.float32(value))
        return State(state.model, chart), scores
