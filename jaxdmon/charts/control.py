"""Control charts, as `init` and `step` over a state, so one step serves a series and a stream."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import fields
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxdmon.runtime.numbers import Tunable
from jaxdmon.support.checks import flag, number, positive, require
from jaxdmon.support.settings import Settings, setting


class ChartState(NamedTuple):
    centre: Array
    spread: Array
    steps: Array  # values seen so far
    memory: Array  # [2, ...]: what the chart has accumulated, in deviations


class Point(NamedTuple):
    """What a chart draws for a step."""

    value: Array
    lower: Array
    upper: Array
    score: Array  # the distance from the centre, as a share of the distance to the limit
    alarm: Array


class Chart(Settings, Tunable, ABC):
    """A two-sided chart. Time is the first axis of a series, and other axes are parallel charts."""

    def __init_subclass__(cls, conf: str = "") -> None:
        """It is a pytree of its numbers, so other values compile nothing."""
        super().__init_subclass__(conf)
        jax.tree_util.register_pytree_node(
            cls,
            lambda chart: ([chart.traced_numbers], chart.without_numbers()),
            lambda bare, numbers: bare.with_numbers(*numbers),
        )

    @property
    def traced_numbers(self) -> dict[str, Any]:
        """A user's own chart may need them as plain numbers."""
        own = fields(self) if type(self) in (EWMA, Shewhart, CUSUM) else ()
        return {item.name: getattr(self, item.name) for item in own if item.type is float}

    @abstractmethod
    def remember(self, memory: Array, score: Array) -> Array:
        """The memory after one more standardised value."""

    @abstractmethod
    def limit(self, steps: Array) -> Array | float:
        """How far, in deviations, the plotted value may be from the centre."""

    def plotted(self, memory: Array) -> Array:
        return memory[0]

    def init(self, centre: ArrayLike, spread: ArrayLike) -> ChartState:
        """Start from a known mean and standard deviation."""
        centre, spread = jnp.broadcast_arrays(*(jnp.asarray(x, float) for x in (centre, spread)))
        if not isinstance(spread, jax.core.Tracer):
            require((spread > 0).all(), "the baseline does not vary, so it gives no control limits")
        return ChartState(centre, spread, jnp.zeros_like(centre), jnp.zeros((2, *centre.shape)))

    def fit(self, baseline: ArrayLike) -> ChartState:
        """Start from the mean and sample deviation of a baseline, skipping missing values."""
        values = jnp.asarray(baseline, float)
        known = jnp.isfinite(values)
        if not isinstance(known, jax.core.Tracer):
            require(values.ndim and known.sum(0).min() >= 2, "a baseline needs at least 2 values")
            if missing := int((~known).sum()):
                warnings.warn(f"skipped {missing} missing baseline values", stacklevel=2)
        # Measured from one of its own values, a constant baseline has a spread of exactly 0.
        anchor = values.max(0, where=known, initial=-jnp.inf)
        offsets = values - anchor
        return self.init(anchor + offsets.mean(0, where=known), offsets.std(0, ddof=1, where=known))

    @jax.jit
    def step(self, state: ChartState, value: ArrayLike) -> tuple[ChartState, Point]:
        """Take one value. A missing one (NaN) leaves the chart where it was, and never alarms."""
        state = _widen(state, jnp.shape(value))
        known, change = jnp.isfinite(value), value - state.centre
        # Under `jit` a constant baseline cannot be refused. Any change from it then alarms.
        remembered = self.remember(state.memory, change / jnp.maximum(state.spread, 1e-30))
        memory, steps = jnp.where(known, remembered, state.memory), state.steps + known
        plotted, limit = self.plotted(memory), self.limit(jnp.maximum(steps, 1))
        drawn = (state.centre + state.spread * score for score in (plotted, -limit, limit))
        point = Point._make([*drawn, plotted / limit, known & (jnp.abs(plotted / limit) > 1)])
        return state._replace(steps=steps, memory=memory), point

    def run(self, state: ChartState, values: ArrayLike) -> tuple[ChartState, Point]:
        """Take a whole series."""
        series = jnp.asarray(values, float)
        return _scan(self, _widen(state, series.shape[1:]), series)

    @jax.jit
    def over_phases(self, baseline: ArrayLike, monitored: ArrayLike) -> tuple[Point, Point]:
        """The chart of each phase, both from the baseline's centre and with its limits."""
        state = self.fit(baseline)
        return self.run(state, baseline)[1], self.run(state, monitored)[1]


_scan = jax.jit(lambda chart, *arrays: jax.lax.scan(chart.step, *arrays))


def _widen(state: ChartState, shape: tuple[int, ...]) -> ChartState:
    """Let one baseline serve many parallel series."""
    shape = jnp.broadcast_shapes(state.centre.shape, shape)
    *others, memory = state
    memory = jnp.stack([jnp.broadcast_to(side, shape) for side in memory])
    return ChartState._make([*(jnp.broadcast_to(field, shape) for field in others), memory])


class EWMA(Chart, conf="chart/ewma"):
    """The exponentially weighted moving average, with the limits of the paper's Eq 7 and 8."""

    alpha: float = setting(positive, 1)
    width: float = setting(positive)
    fixed_limits: bool = setting(flag)

    def remember(self, memory: Array, score: Array) -> Array:
        return self.alpha * score + (1 - self.alpha) * memory

    def limit(self, steps: Array) -> Array:
        settled = 1 if self.fixed_limits else -jnp.expm1(2 * steps * jnp.log1p(-self.alpha))
        return self.width * jnp.sqrt(self.alpha / (2 - self.alpha) * settled)


class Shewhart(Chart, conf="chart/shewhart"):
    """Each value by itself."""

    width: float = setting(positive)

    def remember(self, memory: Array, score: Array) -> Array:
        return jnp.broadcast_to(score, memory.shape)

    def limit(self, steps: Array) -> float:
        return self.width


class CUSUM(Chart, conf="chart/cusum"):
    """Sums of rises and of falls beyond `slack` (k) deviations, against `threshold` (h)."""

    slack: float = setting(number, 0)
    threshold: float = setting(positive)

    def remember(self, memory: Array, score: Array) -> Array:
        return jnp.maximum(memory + jnp.stack([score, -score]) - self.slack, 0)

    def plotted(self, memory: Array) -> Array:
        rise, fall = memory
        return jnp.where(rise >= fall, rise, -fall)

    def limit(self, steps: Array) -> float:
        return self.threshold
