"""Training the model again, when the network has left it. Communities keep their numbers."""

import math
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.charts import episodes
from jaxdmon.charts.reference import FEWEST_ERRORS, Reference, start
from jaxdmon.detection.calibrated import nodes
from jaxdmon.detection.calibrated.partition import (
    MOST_CHOSEN_COMMUNITIES,
    Partition,
    learn,
    with_candidates,
)
from jaxdmon.detection.calibrated.roles import is_large
from jaxdmon.detection.calibrated.start import COST_OF_A_COMMUNITY
from jaxdmon.detection.calibrated.statistics import events_of
from jaxdmon.detection.method import Baseline
from jaxdmon.graphs import Snapshot, block_modularity, block_weights
from jaxdmon.runtime.programs import Runner, Stage, computed

STRANGERS_WEIGHT = 0.01  # a community's number stays with those who had it before
SUMS = "count", "outliers", "squares", "logs"
NOISE = *SUMS, "usual", "dimensions", "tail_dimensions"
AS_ONE = 0.8  # of the contact that two communities would have if they were one


def with_room(communities: int) -> int:
    """One of a few widths, since each is compiled."""
    return 8 * math.ceil(communities / 8)


def _labels(partition: Partition, memory: nodes.Memory, series: Snapshot) -> Array:
    def label(snapshot: Snapshot) -> Array:
        has_ids = partition.inputs.table is not None
        return partition.label(
            snapshot, nodes.recall(memory, snapshot).contacts if has_ids else None
        )

    return jax.lax.map(label, series)


def _compared(old: Partition, new: Partition, labels: Array, last: Snapshot) -> tuple:
    """The new model's overlap with the old, the old blocks, and whether it is clearly better."""
    before, after, edges = labels[-1], new.label(last), last.edges
    has_ids = old.inputs.table is not None
    weights = last.degree * jnp.where(has_ids and old.is_stranger(last.ids), STRANGERS_WEIGHT, 1)
    overlap = jnp.zeros((new.width, old.width)).at[after, before].add(weights)
    gain = block_modularity(block_weights(last, after, new.width))
    gain -= block_modularity(blocks := block_weights(last, before, old.width))
    # Only the edges that one model keeps inside and the other does not are noise in that gain.
    inside = [one[edges.senders] == one[edges.receivers] for one in (before, after)]
    share = (edges.each * (inside[0] != inside[1])).sum() / edges.each.sum()
    return overlap, blocks, gain > COST_OF_A_COMMUNITY + 2 * jnp.sqrt(share / events_of(last))


def _only_blurs(overlap: np.ndarray, blocks: np.ndarray) -> bool:
    """Whether the new communities are just old ones joined, which can still be told apart."""
    heirs, is_there = overlap.argmax(0), overlap.any(0)
    if not overlap.any(1).sum() == len({*heirs[is_there]}) < is_there.sum():
        return False
    joined = blocks * (heirs[:, None] == heirs)
    volumes, is_across = joined.sum(1), (heirs[:, None] == heirs) & ~np.eye(len(heirs), dtype=bool)
    expected = np.outer(volumes, volumes / np.bincount(heirs, volumes)[heirs].clip(1e-30))
    return bool(joined[is_across].sum() < AS_ONE * expected[is_across].sum())


def _numbers(overlap: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """For each new community the old one's that it continues, or else one that is free."""
    from scipy.optimize import linear_sum_assignment

    numbers, unused = np.full(len(overlap), -1), np.flatnonzero(taken).max() + 1
    for new, old in zip(*linear_sum_assignment(overlap, maximize=True), strict=True):
        if overlap[new, old] > min(overlap[new].sum(), overlap[:, old].sum()) / 2:
            numbers[new] = old
    # A number comes back into use only when there have been many.
    vacant = [*np.flatnonzero(~taken[:unused]), *(set(np.flatnonzero(taken)) - {*numbers})]
    most = max(MOST_CHOSEN_COMMUNITIES, len(overlap), unused)
    free = [*range(unused, most), *vacant]
    numbers[numbers < 0] = free[: (numbers < 0).sum()]
    return numbers


def _renumbered(partition: Partition, numbers: np.ndarray, width: int) -> Partition:
    columns = np.eye(width, dtype=np.float32)[numbers]
    weights = {at: columns.T @ partition.layer[at][: len(numbers)] for at in ("neighbours", "own")}
    layer = weights | {"bias": partition.layer["bias"][:, : len(numbers)] @ columns}
    return partition._replace(layer=layer, used=columns.any(0))


def _fitted(old: np.ndarray, like: np.ndarray) -> np.ndarray:
    larger = np.zeros(like.shape, old.dtype)
    larger[tuple(map(slice, old.shape))] = old
    return larger


def _carried_over(method: Any, old: Any, rows: np.ndarray, panel: Any) -> Any:
    """The charts keep what they know of noise and dynamics. The next snapshot sets their levels."""
    empty = jax.device_get(start(method.seasons, max(*panel.widths.values(), 1)))
    empty = jax.tree.map(lambda leaf: np.repeat(leaf[None], len(rows), 0), empty)
    kept = jax.tree.map(lambda leaf, like: _fitted(leaf[rows], like), old, empty)
    # The cycles of other communities say nothing of these.
    fresh = empty._replace(**{name: getattr(kept, name) for name in NOISE})
    return episodes.where(panel.is_overall, kept, fresh).cleared().unplaced(np.True_)


def _faded(reference: Reference, which: np.ndarray) -> Reference:
    """As if it had seen the fewest errors."""
    share = jnp.where(which[:, None], FEWEST_ERRORS / reference.count.clip(FEWEST_ERRORS), 1)
    return reference._replace(**{name: (getattr(reference, name).T * share.T).T for name in SUMS})


def _taking_over(method: Any, state: Any, new: Partition, last: Snapshot, run: Runner) -> Any:
    """The state under a new model, which may be wider."""
    (old, limits), charts, memory, habits = state
    blank = nodes.nothing(len(memory.degree), new.width, memory.thinning.shape[1])
    wider = jax.tree.map(_fitted, memory, blank)

    def panel(partition: Partition, memory: nodes.Memory) -> Any:
        """It takes only shapes, from a program that scoring needs anyway."""
        return method.panel(run(method.observing, partition, memory, habits, last)[0].readings)

    before, after = panel(old, memory), panel(new, wider)
    # A new community's chart begins as that of the last one.
    each = zip(before.rows.values(), after.rows.values(), strict=True)
    rows = np.concatenate([own.take(range(len(now)), mode="clip") for own, now in each])
    reference = _carried_over(method, charts.reference, rows, after)
    if charts.since:  # a model that the network has outgrown says little of the next one's noise
        reference = _faded(reference, ~after.is_overall)
    model = state.model._make([new, jax.tree.map(itemgetter(rows), limits)])
    charts = episodes.begin(reference)._replace(since=charts.since)
    return state._replace(model=model, charts=charts, memory=wider)


def renew(method: Any, key: Array, state: Any, recent: Baseline) -> Any:
    old = state.model.partition
    if not old.layer["own"].size:  # each snapshot is partitioned by itself
        return None
    run, series, last = recent.run, recent.items, jax.tree.map(itemgetter(-1), recent.items)
    labels = run(Stage(_labels), old, state.memory, series)
    trainer = with_candidates(method, is_large(series.present))
    stage = Stage(learn, (trainer, len(state.memory.degree), len(recent) - 1))
    new = run(stage, key, series, labels)
    compared = run(Stage(_compared), old, new, labels, last)
    new, (overlap, blocks, is_better) = jax.device_get(computed((new, compared)))
    if not is_better or _only_blurs(overlap, blocks):
        return None
    numbers = _numbers(overlap[new.used], np.asarray(old.used))
    width = old.width if numbers.max() < old.width else with_room(numbers.max() + 1)
    new = new._replace(inputs=new.inputs._replace(whitening=old.inputs.whitening))
    new = _renumbered(new, numbers, width)
    return _taking_over(method, jax.device_get(state), new, last, run)
