"""Splits, merges, births and deaths of communities, from where their nodes went."""

from typing import Any

import numpy as np

from jaxdmon.monitoring.history import Entry, Period
from jaxdmon.monitoring.profiles import leading

FEWEST_NODES = 3


def regrouping(
    before: Period, during: Period, normal: Entry | None, ids: list[str]
) -> list[dict[str, Any]]:
    """`normal` is the first snapshot under a model that has learnt other communities."""
    events, k = list[tuple[str, list, Any]](), len(before.sizes)
    sizes, left = (period.sizes / len(period.entries) for period in (before, during))
    rest = left.sum() - left >= (sizes.sum() - sizes) / 2  # it is not the whole network that fell
    is_dead = (sizes >= FEWEST_NODES) & (left <= sizes / 10) & rest
    was_seen, homes = before.labels.sum(1) > 0, before.labels.argmax(1)
    for old in np.flatnonzero(is_dead):
        members = was_seen & (homes == old)
        if during.labels[members].any(1).mean() <= 0.2:
            events.append(("death", [old], round(sizes[old])))
    if normal is not None:
        origins = np.where(was_seen[normal.nodes], homes[normal.nodes], k)
        flows = np.zeros((k + 1, k), int)  # from each community, and from nowhere
        np.add.at(flows, (origins, normal.labels), 1)
        for new in np.flatnonzero(flows.sum(0) >= FEWEST_NODES):
            source, count = flows[:, new].argmax(), flows[:, new].sum()
            if not sizes[new]:
                is_split = source < k and flows[source, new] > count / 2
                events.append(
                    ("split", [source, new], count) if is_split else ("birth", [new], count)
                )
        for old in np.flatnonzero((flows[:k].sum(1) >= FEWEST_NODES) & ~flows.any(0)):
            if flows[old, target := flows[old].argmax()] > flows[old].sum() / 2 and sizes[target]:
                events.append(("merge", [old, target], flows[old].sum()))

    def busiest(event: str, community: int) -> list[str]:
        """Of a new one."""
        if normal is None or event not in ("split", "birth"):
            return []
        inside = normal.labels == community
        return leading(normal.nodes[inside], normal.degree[inside], ids)

    return [
        {"event": name, "communities": [*map(int, of)], "nodes": int(count)}
        | {"busiest": busiest(name, of[-1])}
        for name, of, count in events
    ]
