"""Graphs with planted communities."""

from collections.abc import Iterable, Sequence

import numpy as np

from jaxdmon.checks import number, require, whole
from jaxdmon.communities.agm import sample
from jaxdmon.io.networks import Network, named

MOST_NODES, MOST_EDGES = 100_000_000, 200_000_000


def agm(
    communities: Sequence[Iterable[int]],
    chances: float | Sequence[float],
    background: float = 0.0,
    nodes: int | None = None,
    seed: int = 0,
) -> Network:
    """Each community, a set of node numbers, links each pair of its members with its chance."""
    groups = [np.unique(list(group)) for group in communities]
    require(
        all(not len(group) or (group.dtype.kind in "iu" and group[0] >= 0) for group in groups),
        "a community is a collection of node numbers from 0",
    )
    groups = [group.astype(np.int64) for group in groups]
    least = max((int(group.max(initial=0)) + 1 for group in groups), default=1)
    nodes = whole("nodes", least if nodes is None else nodes, least, MOST_NODES)
    require(np.size(chances) == len(groups) or not np.ndim(chances), "give a chance per community")
    each = [number("a chance", chance, 0, 1) for chance in np.broadcast_to(chances, len(groups))]
    background = number("background", background, 0, 1)
    expected = (np.dot([len(group) ** 2 for group in groups], each) + background * nodes**2) / 2
    require(expected <= MOST_EDGES, f"{expected:,.0f} edges are over the limit of {MOST_EDGES:,}")
    rng = np.random.default_rng(whole("seed", seed, 0))
    senders, receivers = sample(nodes, zip(groups, each, strict=True), background, rng)
    return Network(named(range(nodes)), senders, receivers, np.ones(len(senders)))
