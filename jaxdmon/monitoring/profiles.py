"""What to call a community: by the category that sets it apart, or by its leading members."""

from typing import Any

import numpy as np

from jaxdmon.data.features import Features
from jaxdmon.monitoring.history import Period
from jaxdmon.support.wording import listing

# A category is typical of a community if this share of it has that, and so many times that of all.
COMMON, ABOVE_ALL = 0.25, 1.3


def leading(members: np.ndarray, activity: np.ndarray, ids: list[str]) -> list[str]:
    return [ids[node] for node in members[np.argsort(-activity, kind="stable")[:3]]]


def profiles(period: Period, ids: list[str], features: Features) -> list[dict[str, Any]]:
    """Each with its usual size, the categories that much of it has, and its busiest nodes."""
    homes, activity, means = period.homes, period.contacts.sum(1), period.means
    found: list[dict[str, Any]] = []
    for community, size in enumerate(period.sizes):
        members, own = np.flatnonzero(homes == community), means[1 + community]
        typical: dict[str, list[str]] = {}
        for at in np.flatnonzero((own >= COMMON) & (own > ABOVE_ALL * means[0])):
            name, level = features.named[at]
            if level is not None:
                typical.setdefault(name, []).append(level)
        mostly = "; ".join(f"{name} {listing(of)}" for name, of in typical.items())
        facts = {"community": community, "nodes": float(size / len(period.entries))}
        found.append(
            facts | {"mostly": mostly, "busiest": leading(members, activity[members], ids)}
        )
    marks = [one["mostly"].partition("; ")[0] for one in found]
    for one, mark in zip(found, marks, strict=True):
        one["name"] = f"community {one['community']}"
        if mark and marks.count(mark) == 1:
            one["name"] = f"the community of {mark}"
        elif one["busiest"]:
            one["name"] = f"the community around {listing(one['busiest'][:2])}"
    return found
