"""How the communities flow into each other over time, as the geometry of an SVG drawing."""

from itertools import pairwise
from typing import Any

import numpy as np

from jaxdmon.monitoring.history import Period
from jaxdmon.monitoring.profiles import profiles

WIDTH, HEIGHT, MARGIN, BAR = 1000, 330, 60, 12
MOST_COLUMNS, SNAPSHOTS_A_COLUMN = 10, 8
LEAST_FLOW = 0.1  # of the community that it leaves: fewer nodes are drawn only if they are many


def _cuts(outcome: Any, busy: np.ndarray) -> np.ndarray:
    """Places among the `busy` snapshots: where the largest regroupings were learnt, and between."""
    learnt = [one["normal_from"] for one in outcome.ranked if one["regrouping"]]
    cuts = [0, *np.searchsorted(busy, [time for time in learnt if time][: MOST_COLUMNS - 1])]
    cuts = sorted({*cuts, len(busy)})
    while len(cuts) <= MOST_COLUMNS and max(gaps := np.diff(cuts)) > 3:
        cuts.insert(int(gaps.argmax()) + 1, cuts[gaps.argmax()] + gaps.max() // 2)
    return np.array(cuts)


def _ribbon(left: float, right: float, first: float, second: float, height: float) -> str:
    middle = (left + right) / 2
    curve = "C{0:.0f} {1:.1f} {0:.0f} {2:.1f} {3:.0f} {2:.1f}".format
    there = curve(middle, first, second, right)
    back = curve(middle, second + height, first + height, left)
    return f"M{left:.0f} {first:.1f}{there}v{height:.1f}{back}z"


def flows(outcome: Any) -> dict[str, Any]:
    """A column for each of a few periods, which its first snapshots with events stand for."""
    history, ids = outcome.history, outcome.ids
    busy = np.flatnonzero([entry.row["edges"] for entry in history.entries])
    times = [
        busy[first:stop][:SNAPSHOTS_A_COLUMN] for first, stop in pairwise(_cuts(outcome, busy))
    ]
    homes, named, k = [], [], history.width
    for period in (Period([history.entries[at] for at in of], len(ids), k) for of in times):
        homes.append(period.homes)
        named.append(profiles(period, ids, history.features))
    sizes = np.array([np.bincount(home[home >= 0], minlength=k) for home in homes])
    gap = min(14, HEIGHT / 3 / (sizes > 0).sum(1).max())
    scale = ((HEIGHT - gap * (sizes > 0).sum(1)) / sizes.sum(1)).min()
    rooms = sizes * scale + gap * (sizes > 0)
    tops = rooms.cumsum(1) - rooms + (HEIGHT - rooms.sum(1, keepdims=True) + gap) / 2
    places, ribbons, bars = np.linspace(MARGIN, WIDTH - MARGIN, len(times)), [], []
    for at, (old, new) in enumerate(pairwise(homes)):
        stayed = (old >= 0) & (new >= 0)
        moves = np.bincount(old[stayed] * k + new[stayed], minlength=k * k).reshape(k, k)
        moves *= (moves >= LEAST_FLOW * sizes[at, :, None]) | (moves * scale >= 2)
        leaving, entering = ((moves.cumsum(axis) - moves) * scale for axis in (1, 0))
        for source, target in zip(*moves.nonzero(), strict=True):
            ends = (
                tops[at, source] + leaving[source, target],
                tops[at + 1, target] + entering[source, target],
            )
            path = _ribbon(places[at] + BAR, places[at + 1], *ends, moves[source, target] * scale)
            ribbons.append({"community": source, "path": path})
    labelled: dict[int, set[str]] = {}
    for at, community in zip(*sizes.nonzero(), strict=True):
        profile, height = named[at][community], sizes[at, community] * scale
        # A community is named where it first appears, and again once its leaders are others.
        is_new = height >= 9 and not labelled.get(community, set()) & {*profile["busiest"]}
        if is_new and at < len(times) - 1 and (community not in labelled or at % 3 == 0):
            labelled[community] = {*profile["busiest"]}
        else:
            is_new = False
        box = {
            "x": round(places[at]),
            "y": round(tops[at, community], 1),
            "height": round(height, 1),
        }
        bars.append(profile | box | {"nodes": int(sizes[at, community]), "is_named": is_new})
    dates = [(round(x + BAR / 2), outcome.date(of[0])) for x, of in zip(places, times, strict=True)]
    return {
        "width": WIDTH,
        "height": HEIGHT,
        "bar": BAR,
        "ribbons": ribbons,
        "bars": bars,
        "dates": dates,
    }
