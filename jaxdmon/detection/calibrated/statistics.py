"""The default method's statistics: what each reads from a snapshot, and how precisely.

Of n events, a count's square root has the variance 1/4, a share's square root 1 / 4n, and a share
itself at most that. The grain is half a sampling deviation for modularity and activity, one
block's for mixing, and one node in each community for sizes and attributes. An event is there the
smallest step that the weights show.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.charts.readings import Reading
from jaxdmon.detection import sentences
from jaxdmon.detection.calibrated.nodes import Measures
from jaxdmon.detection.calibrated.partition import Partition
from jaxdmon.detection.method import Part, Statistic
from jaxdmon.graphs import Snapshot, block_modularity
from jaxdmon.support.wording import listing

Shifts = Mapping[str, np.ndarray]
_LIFTS = "familiarity", "repetition", "concentration"
_EXTREMES = {
    "rise": "the steadiness of the node that rose most",
    "fall": "the steadiness of the node that fell most",
    "pair": "the steadiness of the pair that moved most",
    "group": "the looseness of the densest small group",
}
# Of their logarithms. The largest of n deviations varies by 0.64 / log n of itself (Gumbel): 0.12
# for 200. Only a fall has a bound; the others have longer tails, and get half as much again.
EXTREME_DEVIATIONS = 0.12 * np.array([1.5, 1, 1.5, 1.5])


class Summary(NamedTuple):
    """A snapshot by community. Variants, if any, are a leading axis."""

    blocks: Array  # [k, k]: twice the weight within each community, and the weight between two
    sizes: Array  # [k]
    used: Array  # how many of the k communities the model has
    events: Array  # how many of equal weight would be as precise as the snapshot's own
    means: Array  # [1 + k, attributes]: of all nodes and of each community, whitened
    counts: Array  # [1 + k]: how many nodes of usual noise would give as precise a mean
    steps: Array  # how many of the smallest events its weight makes
    halves: Array  # [k]: how much better than chance each community divides in two
    lifts: Array  # [3]: mean log ratios of its pairs to chance, in the past and in itself
    pairs: Array  # [3]: how many each is of
    burst: Array  # the weight by which its most unusual node exceeds its ordinary range
    lone: Array  # how many of its nodes have a single event
    extremes: Array  # [4]: see `local.measure`
    snapshot: Any = None
    communities: Any = None  # [nodes]

    @property
    def weight(self) -> Array:
        return self.blocks.sum() / 2

    @property
    def shares(self) -> Array:
        """Of the weight, in each pair of communities. A further community adds its pairs last."""
        rows, columns = np.tril_indices(len(self.sizes))
        return self.blocks[rows, columns] / (1 + (rows == columns)) / self.weight.clip(1e-30)


def events_of(snapshot: Snapshot) -> Array:
    return snapshot.degree.sum(0) / 2 if snapshot.events is None else snapshot.events


def summarise(
    snapshot: Snapshot, members: Array, partition: Partition, seen: Measures, extremes: Array
) -> Summary:
    inputs, sizes = partition.inputs, members.sum(0).T

    def totals(values: Array) -> Array:
        sums = jnp.tensordot(members, values, (0, 0)).swapaxes(0, -2)
        return jnp.concatenate([sums.sum(-2, keepdims=True), sums], -2)

    counts = jnp.concatenate([sizes.sum(-1, keepdims=True), sizes], -1)
    means = totals(snapshot.attributes - inputs.centre) @ inputs.whitening
    means /= jnp.maximum(counts, 1)[..., None]
    if snapshot.noise is not None:
        counts = counts**2 / jnp.maximum(totals(snapshot.noise[:, None])[..., 0], 1e-30)
    weight, events = seen.blocks.sum((-2, -1)) / 2, events_of(snapshot)
    steps = weight if snapshot.step is None else jnp.maximum(weight / snapshot.step, events)
    # One node's burst, such as a mail to all, is as uncertain as a single event of that weight.
    events /= 1 + events * (seen.burst / weight.clip(1e-30)) ** 2
    used = jnp.broadcast_to(partition.used.sum(), events.shape)
    return Summary(seen.blocks, sizes, used, events, means, counts, steps, *seen[1:], extremes)


def _modularity(summary: Summary) -> list[Reading]:
    value = block_modularity(summary.blocks)[None]
    return [Reading(value, 1 / (4 * summary.events), 1 / (16 * summary.steps))]


def _activity(summary: Summary) -> list[Reading]:
    within = jnp.trace(summary.blocks) / 2
    unit, step = (summary.weight / count.clip(1e-30) for count in (summary.events, summary.steps))
    weights = summary.weight, within, (summary.weight - within).clip(0)
    nodes = summary.sizes.sum()
    charts = [Reading(weight[None], unit * weight, step, True) for weight in weights]
    charts = [one._replace(variance=jnp.maximum(one.variance, unit * step)) for one in charts]
    # A node or two are no news, and the lone ones came by chance, or with a burst.
    burst = (summary.burst / step.clip(1e-30)).clip(0, summary.lone)
    variance = (4 + summary.lone + burst**2) * (summary.weight > 0)
    return [*charts, Reading(nodes[None], variance, 9 / nodes.clip(9), True)]


def _mixing(summary: Summary) -> list[Reading]:
    pairs = summary.used * (summary.used + 1) / 2
    return [
        Reading(
            jnp.sqrt(summary.shares), (pairs - 1) / (4 * summary.events), 1 / (4 * summary.steps)
        )
    ]


def _sizes(summary: Summary) -> list[Reading]:
    nodes, used = summary.sizes.sum(), summary.used
    roots = jnp.sqrt(summary.sizes / jnp.maximum(nodes, 1))
    return [Reading(roots, (used - 1) / (4 * nodes), (used / (2 * nodes)) ** 2)]


def _attributes(summary: Summary) -> list[Reading]:
    width, sizes = summary.means.shape[1] or jnp.inf, jnp.append(summary.sizes.sum(), summary.sizes)
    groups = zip(summary.means, summary.counts, sizes, strict=True)
    return [Reading(mean, width / count, width / size**2) for mean, count, size in groups]


def _splits(summary: Summary) -> list[Reading]:
    values = jnp.sqrt(summary.blocks.sum(1) / (2 * summary.weight).clip(1e-30)) * summary.halves
    return [Reading(values, summary.used / summary.events, 1 / summary.events)]


def _partners(summary: Summary) -> list[Reading]:
    """The log ratios of a pair that has met and of one that has not differ by about 3."""
    burst = (3 * summary.burst / summary.weight.clip(1e-30)) ** 2
    each = zip(summary.lifts, summary.pairs, strict=True)
    return [Reading(lift[None], 2 / count + burst, 1 / (4 * count)) for lift, count in each]


def _local(summary: Summary) -> list[Reading]:
    values = -jnp.log(summary.extremes.clip(1))
    each = zip(jnp.nan_to_num(values), jnp.isnan(values), EXTREME_DEVIATIONS**2, strict=True)
    return [
        Reading(one[None], jnp.where(lacks, jnp.inf, least), least) for one, lacks, least in each
    ]


def _pairs(shifts: Shifts) -> tuple[np.ndarray, ...]:
    return np.tril_indices(math.isqrt(2 * shifts["mixing"].shape[1]))[::-1]


def _loosest(chart: int, place: int, shifts: Shifts) -> Part:
    """The communities whose own share of edges went furthest the way that modularity did."""
    if "mixing" not in shifts:
        return Part("modularity")
    within = shifts["mixing"][0, np.equal(*_pairs(shifts))] * np.sign(shifts["modularity"][0, 0])
    leading = [int(at) for at in np.argsort(-within)[:3] if within[at] > max(within.max() / 2, 0)]
    where = f", most in community {listing(leading)}," * bool(leading)
    return Part(f"modularity{where}", tuple(leading))


def _kind(chart: int, place: int, shifts: Shifts) -> Part:
    kind = ("all", "within", "between", "nodes")[chart]
    subject = "activity" + f" {kind} communities" * (chart > 0)
    return Part("the number of nodes" if kind == "nodes" else subject, part=kind)


def _pair(chart: int, place: int, shifts: Shifts) -> Part:
    first, second = (int(side[place]) for side in _pairs(shifts))
    where = f"between communities {first} and" if first != second else "within community"
    return Part(f"the share of edges {where} {second}", (first, second))


def _community(chart: int, place: int, shifts: Shifts) -> Part:
    return Part(f"the size of community {place}", (place,))


def _attribute(chart: int, place: int, shifts: Shifts) -> Part:
    where = f" in community {chart - 1}" * (chart > 0)
    return Part(f"attribute {place}{where}", (chart - 1,) * (chart > 0), place)


def _divided(chart: int, place: int, shifts: Shifts) -> Part:
    return Part(f"the division within community {place}", (place,))


def _extreme(chart: int, place: int, shifts: Shifts) -> Part:
    part, subject = [*_EXTREMES.items()][chart]
    return Part(subject, part=part)


_structure, _volume = (sentences.structure,), (sentences.activity, sentences.structure)
_blocks = sentences.structure, sentences.mixing
_ALL = (
    Statistic("modularity", _modularity, "how separate communities are", _loosest, _structure),
    Statistic(
        "activity",
        _activity,
        "how much contact there is",
        _kind,
        _volume,
        overall=(0, 3),
        counts=(0, 1, 2),
    ),
    Statistic("mixing", _mixing, "which communities are in contact", _pair, _blocks),
    Statistic("sizes", _sizes, "how large the communities are", _community, (sentences.sizes,)),
    Statistic(
        *("attributes", _attributes, "what the nodes are like, and what they post", _attribute),
        tell=(sentences.attributes,),
        overall=(0,),
        shared_shocks=True,
    ),
    # It is 0 until a community clearly divides, so it needs little of the chance of a false alarm.
    Statistic(
        "splits", _splits, "whether a community is two", _divided, (sentences.splits,), share=0.1
    ),
    Statistic(
        *("partners", _partners, "how familiar and how concentrated the pairs are"),
        locate=lambda chart, *_: Part(f"the {_LIFTS[chart]} of pairs", part=_LIFTS[chart]),
        tell=(sentences.partners,),
        overall=(0, 1, 2),
        relative=(0,),
    ),
    Statistic(
        *("local", _local, "the most unusual node, pair or small group", _extreme),
        tell=(sentences.culprits,),
        overall=(0, 1, 2, 3),
        relative=(0, 1, 2, 3),
        share=0.1,
        lag=1,
    ),
)
STATISTICS = {one.name: one for one in _ALL}


def read(statistic: Statistic, summary: Summary) -> Reading:
    """Its charts, along a leading axis."""
    charts = statistic.read(summary)  # type: ignore[misc]
    if not (isinstance(charts, list) and isinstance(charts[0], Reading)):
        # Bare values may owe all their variance to dependence, and are as fine as float32.
        values = jnp.asarray(charts, float).ravel()
        known, grain = jnp.isfinite(values).all(), 1e-12 * (values**2).sum() + 1e-30
        charts = [Reading(jnp.nan_to_num(values), jnp.where(known, 1e-20, jnp.inf), grain)]
    return jax.tree.map(lambda *leaves: jnp.array(leaves, float), *charts)
