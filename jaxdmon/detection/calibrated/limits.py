"""All charts of the default method side by side: their limits, and their scores."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.charts import calibration, scan
from jaxdmon.charts.readings import Reading, levelled
from jaxdmon.charts.reference import Reference
from jaxdmon.charts.scan import Verdict
from jaxdmon.detection.calibrated.inputs import InputMap
from jaxdmon.detection.calibrated.roles import FEW_ATTRIBUTES
from jaxdmon.detection.method import Scores, Statistic
from jaxdmon.runtime.programs import BALANCED, FAST_TO_COMPILE, Options

# The measures whose column in the chart has a band, in which a snapshot raises no alarm.
BANDS = {"activity": "weight", "modularity": "modularity"}
# In events. At this size, sampling varies an amount by a third, as much as real ones vary anyway.
KNEE = 10


class Limits(NamedTuple):
    """Each has a leading axis over the charts of all statistics."""

    limit: Array  # in normal deviations
    relative: Array  # whether it is charted less its statistic's first chart
    knee: Array  # of an amount's scale


class Panel:
    """Where each statistic's charts lie among all, which are padded to the widest."""

    def __init__(
        self, statistics: Mapping[str, Statistic], readings: Mapping[str, Reading]
    ) -> None:
        self.widths = {name: one.values.shape[-1] for name, one in readings.items()}
        counts = [one.values.shape[-2] for one in readings.values()]
        self.owner = np.repeat(range(len(counts)), counts)  # each chart's statistic
        self.first = np.searchsorted(self.owner, self.owner)  # and the first chart of that
        self.rows = {name: np.flatnonzero(self.owner == at) for at, name in enumerate(readings)}
        self.statistics = [statistics[name] for name in readings]
        self.is_overall = self.among("overall")

    def among(self, field: str) -> np.ndarray:
        """Whether each chart is among those that this field of its statistic lists."""
        charts = zip(self.owner, np.arange(len(self.first)) - self.first, strict=True)
        return np.array([chart in getattr(self.statistics[of], field) for of, chart in charts])

    def each(self, field: str) -> np.ndarray:
        """A field of the statistics, for each chart."""
        return np.array([getattr(one, field) for one in self.statistics])[self.owner]

    def joined(self, readings: Mapping[str, Reading]) -> Reading:
        widest = max(*self.widths.values(), 1)
        more = {name: ((0, 0), (0, widest - width)) for name, width in self.widths.items()}
        each = [one._replace(values=jnp.pad(one.values, more[at])) for at, one in readings.items()]
        return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *each)

    def charted(self, reading: Reading, relative: Array, knee: Array) -> Reading:
        overall = reading.values[..., self.first, :]
        return levelled(reading._replace(values=reading.values - relative[:, None] * overall), knee)


def chart_options(inputs: InputMap) -> Options:
    """For a stream. All charts are as wide as the attributes, and optimising pays only for many."""
    return BALANCED if inputs.centre.shape[-1] > FEW_ATTRIBUTES else FAST_TO_COMPILE


def _has_shocks(values: Array, variance: Array) -> Array:
    """Whether shocks move a series of means more than sampling does: over twice its variance."""
    known = jnp.isfinite(variance)
    squares = ((values - values.mean(0, where=known[:, None])) ** 2).sum(1)
    return (squares / variance).sum(where=known) > 2 * known.sum()


def calibrate(
    method: Any, panel: Panel, series: Reading, places: Array
) -> tuple[Limits, Reference, Verdict]:
    """From readings of [snapshots, charts], whose variance is infinite where they do not count."""
    owner, first = panel.owner, panel.first
    is_part = panel.each("shared_shocks") & ~panel.is_overall
    relative = is_part & jax.vmap(_has_shocks, 1)(series.values, series.variance)[first]
    counted = (series.variance > 0) & jnp.isfinite(series.variance) & (series.is_amount > 0)
    knee = KNEE * series.grain.min(0, where=counted, initial=jnp.inf)
    knee = jnp.where(counted.any(0), knee, KNEE)
    charted = panel.charted(series, relative, knee)
    reference, verdicts = scan.fit(charted, places, method.seasons, method.frozen)
    # Whatever shocks the whole can shock one of its parts too, so their tails are as heavy.
    most = jnp.where(relative, reference.tail_dimensions[first], jnp.inf)
    body, tail = jnp.minimum(jnp.array([reference.dimensions, reference.tail_dimensions]), most)
    reference = reference._replace(dimensions=body, tail_dimensions=tail)
    varies = jax.vmap(scan.varies)(scan.noises(reference, method.seasons, method.frozen))
    varying = jax.ops.segment_sum(varies.astype(int), owner, len(panel.rows))
    shares = np.array([one.share for one in panel.statistics])
    shares = shares / jnp.maximum((shares * (varying > 0)).sum(), shares.max()) / varying.clip(1)
    is_vector = np.array(list(panel.widths.values())) > 1
    limit = calibration.limits(is_vector, shares, method.false_alarm, method.horizon)[owner]
    return Limits(limit, relative, knee), reference, verdicts


def as_scores(
    method: Any, panel: Panel, limits: Limits, reference: Reference, verdict: Verdict
) -> Scores:
    """From each chart's highest score, in normal deviations."""
    highest, limit = verdict.scores, limits.limit
    ratios, columns = jnp.where(verdict.known, highest / limit, jnp.nan), OrderedDict[str, Array]()
    shares, shifts = OrderedDict[str, Array](), dict[str, Array]()
    for name, rows in panel.rows.items():
        shares[name], shifts[name] = ratios[rows], verdict.residual[rows, : panel.widths[name]]
        if panel.widths[name]:
            columns[f"{name}_score"] = highest[rows].max()
            columns[f"{name}_limit"] = limit[rows[0]]
    reach = jnp.where(verdict.known, jax.vmap(scan.reach)(reference, verdict, limit), jnp.nan)
    for name in (name for name in BANDS if name in panel.rows):
        measure, row = BANDS[name], panel.rows[name][0]
        for part, side in (("low", -1), ("expected", 0), ("high", 1)):
            value = verdict.expected[row, 0] + side * reach[row]
            columns[f"{measure}_{part}"] = (
                limits.knee[row] * jnp.sinh(value.clip(0)) ** 2 if measure == "weight" else value
            )
    if lengths := method.seasons.lengths:
        columns["cycle"] = jnp.array([1, *lengths])[verdict.row.max()]
    return Scores(shares, columns=columns, residuals=shifts)
