"""Which baseline snapshots train the default method's model, and which set its limits."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from jaxdmon.detection.calibrated.pairs import thinning
from jaxdmon.detection.method import Baseline
from jaxdmon.graphs import Snapshot
from jaxdmon.graphs.host import LEAST_ROOM
from jaxdmon.graphs.tuples import room_for
from jaxdmon.support.checks import require, whole

# Below this mean degree, the summed training graph tells the communities poorly.
LEAST_TRAINING_DEGREE, MOST_TRAINING, FEWEST_HELD_OUT = 6, 20, 4
# Whitening fitted to more flatters the snapshots that train, so those stay few.
FEW_ATTRIBUTES = 100
# With fewer of the later nodes known from an earlier snapshot, ids give nothing to go by.
LEAST_KNOWN_SHARE = 0.2
MANY_NODES = 16_000  # over fifteen for each of the model's weights


class Roles(NamedTuple):
    """The earliest snapshots train, so the held-out ones lie in the model's future too."""

    training: tuple[int, ...]
    held_out: tuple[int, ...]
    ids: int = 0  # rows of the model's table of nodes, if it has one
    thinning: int = 1  # it remembers one pair in so many
    directed: bool = False
    is_large: bool = False

    @property
    def choosing(self) -> tuple[int, ...]:
        """Only a few choose the settings, so that the choice hardly flatters the limits."""
        return self.held_out[: max(1, min(3, len(self.held_out) // 4))]


def is_large(present: Any) -> bool:
    """From [snapshots, nodes]."""
    return bool(present.sum(1).max() >= MANY_NODES)


def _training_count(usable: int) -> int:
    """A few snapshots are enough to learn from, and every other one tightens the limits."""
    return max(2, min(round(0.85 * math.sqrt(usable)), MOST_TRAINING))


def usual_roles(times: Sequence[int], period: int, training: int | None) -> Roles:
    shortest = max(2 + FEWEST_HELD_OUT, 2 * period)
    short = f"a baseline of {len(times)} usable snapshots is too short: give at least {shortest}"
    require(len(times) >= shortest, short)
    count = training or _training_count(len(times))
    whole("method.training", count, 1, len(times) - FEWEST_HELD_OUT)
    return Roles(tuple(times[:count]), tuple(times[count:]))


def outline(baseline: Baseline) -> tuple[Array, ...]:
    """Each snapshot's ids, which of them are present, its events, and no row of its attributes."""

    def of(one: Snapshot) -> tuple[Array, ...]:
        events = one.edges.each.sum() if one.events is None else one.events
        return one.ids, one.present > 0, events, one.attributes[:0]

    return baseline.map(of)


def suited_roles(baseline: Baseline, period: int, training: int | None, outlined: tuple) -> Roles:
    """A sparse network of lasting nodes trains on more of its baseline, up to half."""
    (ids, present, events, attributes), times = outlined, baseline.times

    first = np.full(baseline.nodes, len(times))
    for at in reversed(range(len(times))):
        first[ids[at][present[at]]] = at
    again = (first[ids] < np.arange(len(times))[:, None])[1:][present[1:]]
    lasts = baseline.lasting and again.sum() >= LEAST_KNOWN_SHARE * max(len(again), 1)

    def lasting(count: int) -> np.ndarray:
        return np.flatnonzero((first < count) & lasts)

    count, half = len(usual_roles(times, period, training).training), len(times) // 2
    if not training and attributes.shape[-1] <= FEW_ATTRIBUTES and (nodes := len(lasting(half))):
        wanted = int(np.searchsorted(2 * events.cumsum() / nodes, LEAST_TRAINING_DEGREE)) + 1
        count = max(count, min(wanted, half, len(times) - 8, MOST_TRAINING))
    known = lasting(count)
    rows = room_for(max(known[-1], LEAST_ROOM[0])) if len(known) else 0
    one_in = thinning(events.max(), present.sum(1).max())
    return Roles(times[:count], times[count:], rows, one_in, baseline.directed, is_large(present))
