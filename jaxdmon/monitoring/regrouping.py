"""Splits, merges, births and deaths of communities, from where their nodes went."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxdmon.monitoring.comparison import Scene
from jaxdmon.monitoring.history import Entry, mean_links
from jaxdmon.monitoring.profiles import leading

FEWEST_NODES = 3
# A new model may cut the same network otherwise. Parts have split or merged only if their share of
# contact with each other has moved by this factor.
MOVED = 1.5
Event = tuple[str, list[Any], Any]


def _deaths(scene: Scene) -> Iterator[Event]:
    sizes, left = (period.sizes / len(period.entries) for period in scene[:2])
    rest = left.sum() - left >= (sizes.sum() - sizes) / 2  # it is not the whole network that fell
    homes = scene.before.homes
    for old in np.flatnonzero((sizes >= FEWEST_NODES) & (left <= sizes / 10) & rest):
        if (members := homes == old).any() and scene.after.labels[members].any(1).mean() <= 0.2:
            yield "death", [old], round(sizes[old])


def _closeness(scene: Scene, first: np.ndarray, second: np.ndarray) -> Iterator[float]:
    """Before and after: the share of the contact among two sets of nodes that joins them."""
    for entries in (scene.linked, scene.after.entries):
        half, both = mean_links(entries, len(first)), 1.0 * (first | second)
        yield (first @ (half @ second) + second @ (half @ first)) / max(both @ (half @ both), 1e-30)


def _relabelled(scene: Scene, normal: Entry) -> Iterator[Event]:
    homes, sizes = scene.before.homes, scene.before.sizes
    flows = np.zeros((len(sizes) + 1, len(sizes)), int)  # from each community, and from nowhere
    np.add.at(flows, (homes[normal.nodes], normal.labels), 1)
    for new in np.flatnonzero((flows.sum(0) >= FEWEST_NODES) & (sizes == 0)):
        source, count = flows[:, new].argmax(), flows[:, new].sum()
        members = np.isin(np.arange(len(homes)), normal.nodes[normal.labels == new])
        if flows[-1, new] >= count / 2:
            yield "birth", [new], count
        elif scene.linked:
            was, now = _closeness(scene, members, (homes == source) & ~members)
            if was > MOVED * now:
                yield "split", [source, new], count
    for old in np.flatnonzero((flows[:-1].sum(1) >= FEWEST_NODES) & ~flows.any(0)):
        target = flows[old].argmax()
        if flows[old, target] > flows[old].sum() / 2 and sizes[target] and scene.linked:
            was, now = _closeness(scene, homes == old, homes == target)
            if now > MOVED * was:
                yield "merge", [old, target], flows[old].sum()


def regrouping(scene: Scene, normal: Entry | None, ids: list[str]) -> list[dict[str, Any]]:
    """`normal` is the first snapshot under a model that has learnt other communities."""

    def busiest(event: str, community: int) -> list[str]:
        """Of a new one."""
        if normal is None or event not in ("split", "birth"):
            return []
        inside = normal.labels == community
        return leading(normal.nodes[inside], normal.degree[inside], ids)

    return [
        {"event": name, "communities": [*map(int, of)], "nodes": int(count)}
        | {"busiest": busiest(name, of[-1])}
        for name, of, count in (*_deaths(scene), *(_relabelled(scene, normal) if normal else ()))
    ]
