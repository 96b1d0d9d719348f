"""Changes in a few nodes: each node and pair against its own past, and the most unusual of all.

A deviation counts only as far as it shows in two snapshots running, so a mail to all is none.
The most unusual one is then compared with those of earlier snapshots, so neither many nodes nor
nodes that always come and go raise alarms. Variants of a graph are a leading axis.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxdmon.charts.reference import FEWEST_ERRORS, LARGE
from jaxdmon.detection.calibrated import pairs as pair_tables
from jaxdmon.graphs import Snapshot, sparse

KEPT = 0.9  # of what is remembered, from one snapshot to the next: like a mean of nineteen
CLEAR_SURPLUS = 3.0  # in deviations: a node with this much counts wholly towards a dense group
# Its variance by chance: that of the positive part of the smaller of two normals.
USUAL_SURPLUS = 0.078 / CLEAR_SURPLUS**2
RECORDS = 50  # snapshots whose extremes tell what is usual: the default horizon
MOVED = 2.0  # cells this far out take their new level from a lasting change


class Cells(NamedTuple):
    """Each is [channels, cells], and fades with `KEPT`. A cell begins with its first event."""

    total: Array  # of its weight
    exposure: Array  # the network's weight meanwhile
    squares: Array  # of its errors
    count: Array  # type: ignore[assignment]  # of those
    last: Array  # its weight in the last snapshot, which is learnt once the next raises no alarm


class Habits(NamedTuple):
    nodes: Cells  # by id: all its weight, and with direction what it sent and what it received
    pairs: Cells  # by slot
    volume: Array  # the last snapshot's weight
    is_pending: Array  # whether that one was ordinary
    learnt: Array  # how many snapshots
    extremes: Array  # [4, RECORDS]: of each ordinary snapshot, or of the alarms just before it
    peak: Array  # [4]: since the last ordinary snapshot


class Deviations(NamedTuple):
    """A snapshot's cells."""

    weights: Array
    errors: Array  # of the last snapshot, squared
    lasting: Array  # the smaller of both snapshots' deviations, if they agree in sign


class Seen(NamedTuple):
    nodes: Deviations
    pairs: Deviations
    volume: Array
    extremes: Any = None


def nothing(nodes: int, directed: bool, slots: int) -> Habits:
    shapes = (3 if directed else 1, nodes), (1, slots * (nodes > 0))
    cells = (Cells(*jnp.zeros((5, *shape))) for shape in shapes)
    return Habits._make([*cells, *jnp.zeros(3), jnp.zeros((4, RECORDS)), jnp.zeros(4)])


def _deviations(
    cells: Cells, weights: Array, volumes: tuple[Array, Array], step: Any
) -> Deviations:
    """On Anscombe's scale, where a Poisson count of events of one `step` has that variance."""
    is_known = cells.exposure > 0
    shares = cells.total / cells.exposure.clip(1e-30)
    # A newcomer is compared with those who are there.
    present = is_known & (weights > 0)
    typical = (shares * present).sum(1, keepdims=True) / present.sum(1, keepdims=True).clip(1)
    shares = jnp.where(is_known, shares, typical)

    def error(seen: Array, volume: Array) -> Array:
        gap = jnp.sqrt(seen + 3 / 8 * step) - jnp.sqrt(shares * volume + 3 / 8 * step)
        doubt = jnp.where(is_known, volume / cells.exposure.clip(1e-30), 0)  # of its share
        return 2 * jnp.where(is_known, gap, gap.clip(0)) / jnp.sqrt(1 + doubt)

    now, last = map(error, (weights, cells.last), volumes)
    # No cell is held to a finer standard than that of a typical event, or the least would lead.
    say, own = weights * cells.count, jnp.sqrt(cells.squares / cells.count.clip(1e-30))
    usual = jnp.maximum(((say * own).sum(1) / say.sum(1).clip(1e-30)) ** 2, step)[:, None]
    variance = jnp.maximum(own**2, usual)
    lasting = jnp.minimum(now, last).clip(0) + jnp.maximum(now, last).clip(max=0)
    return Deviations(weights, is_known * last**2, lasting / jnp.sqrt(variance))


def _density(own: Array, heard: Array, events: Array) -> Array:
    """How far a node with a surplus is linked beyond chance to others that have one.

    `heard` is the sum of their surpluses over its `events`.
    """
    volume = events.sum().clip(1e-30)
    mean = events @ own / volume
    variance = jnp.maximum(events @ (own - mean) ** 2 / volume, USUAL_SURPLUS)
    return (own * (heard - events * mean) / jnp.sqrt(events.clip(1) * variance)).max()


def _highest(values: Array, rank: int) -> Array:
    """The second highest, and so on, along the last axis. It is quicker than a sort."""
    for _ in range(rank - 1):
        values = jnp.where(jax.nn.one_hot(values.argmax(-1), RECORDS), 0, values)
    return values.max(-1)


def _usual(extremes: Array) -> Array:
    """What a kind has reached twice, or the nodes and pairs four times in all.

    So one change does not hide the next, and a habit of the network is no news.
    """
    any_kind = _highest(extremes[..., :-1, :].max(-2, keepdims=True), 4)
    return jnp.maximum(_highest(extremes, 2), any_kind).clip(LARGE)


def measure(
    habits: Habits, snapshot: Snapshot, tags: Array, events: Array
) -> tuple[Array, Seen | None]:
    """The largest rise and fall of a node, change of a pair, and density, over the usual ones.

    They are NaN without a past.
    """
    (channels, rows), slots = habits.nodes.last.shape[-2:], habits.pairs.last.shape[-1]
    volume, degree = snapshot.degree.sum(0) / 2, snapshot.degree.T
    if not rows:
        return jnp.full((*volume.shape, 4), jnp.nan), None
    ids = jnp.where(snapshot.present > 0, snapshot.ids, rows)
    step = 1 if snapshot.step is None else snapshot.step

    def compare(habits: Habits, degree: Array, by_slot: Array, volume: Array) -> Seen:
        sent = degree / 2 if snapshot.sent is None else snapshot.sent
        own = jnp.stack([degree, sent, (degree - sent).clip(0)][:channels])
        by_id = jnp.zeros((channels, rows)).at[:, ids].set(own, mode="drop")
        volumes = volume, habits.volume
        nodes = _deviations(habits.nodes, by_id, volumes, step)
        return Seen(nodes, _deviations(habits.pairs, by_slot[None], volumes, step), volume)

    places = pair_tables.slots_of(snapshot.edges, tags, slots)
    by_slot = sparse.binned(snapshot.edges, places, slots)
    seen = snapshot.over_variants(compare)(habits, degree, by_slot.T, volume)
    surplus = seen.nodes.lasting[..., 0, :].at[..., ids].get(mode="fill", fill_value=0)
    surplus = (surplus / CLEAR_SURPLUS).clip(0, 1)
    heard = sparse.product(snapshot.edges, surplus.T[:, None])[:, 0].T
    unit = (volume / events.clip(1e-30)).clip(1e-30)[..., None]
    density = snapshot.over_variants(_density)(surplus, heard / unit, degree / unit)
    nodes, pairs = (one.lasting.reshape(*volume.shape, -1) for one in seen[:2])
    found = jnp.stack([nodes.max(-1), -nodes.min(-1), jnp.abs(pairs).max(-1), density], -1)
    # A spread takes a few snapshots to learn, and the usual extremes as many again.
    found *= (habits.learnt >= FEWEST_ERRORS)[..., None]
    is_ready = (habits.learnt > 2 * FEWEST_ERRORS) & (volume > 0)
    ratios = jnp.where(is_ready[..., None], found / _usual(habits.extremes), jnp.nan)
    return ratios, seen._replace(extremes=found)


def learn(habits: Habits, seen: Seen, is_ordinary: Array, settled: Array) -> Habits:
    """For one variant. A silent snapshot is passed over."""
    volume = seen.volume
    is_taught = is_ordinary & (habits.is_pending > 0)

    def taught(cells: Cells, now: Deviations) -> Cells:
        is_known = cells.exposure > 0
        added = cells.last, (is_known | (cells.last > 0)) * habits.volume, now.errors, is_known
        total, exposure, squares, count = (
            jnp.where(is_taught, KEPT * old + new, old)
            for old, new in zip(cells[:4], added, strict=True)
        )
        anew = settled & (jnp.abs(now.lasting) > MOVED)
        total = jnp.where(anew, cells.last + now.weights, total)
        exposure = jnp.where(anew, habits.volume + volume, exposure)
        return Cells(total, exposure, squares, count, now.weights)

    cells = map(taught, habits[:2], seen[:2])
    peak = jnp.maximum(habits.peak, seen.extremes)
    extremes = jnp.column_stack([peak * is_ordinary, habits.extremes[:, :-1]])
    past = habits.learnt + is_taught, extremes, peak * ~is_ordinary
    following = Habits._make([*cells, volume, 1.0 * is_ordinary, *past])
    return jax.tree.map(lambda new, old: jnp.where(volume > 0, new, old), following, habits)


def grown(habits: Habits, rows: int, pad: Any) -> Habits:
    if not habits.nodes.last.size:
        return habits
    more = (0, 0), (0, rows - habits.nodes.last.shape[1])
    return habits._replace(nodes=Cells._make(pad(table, more) for table in habits.nodes))
