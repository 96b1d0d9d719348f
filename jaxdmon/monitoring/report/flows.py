"""How the communities flow into each other over time, as the geometry of an SVG drawing."""

from itertools import pairwise
from typing import Any

import numpy as np

from jaxdmon.monitoring.history import Period
from jaxdmon.monitoring.profiles import profiles

WIDTH, HEIGHT, MARGIN, BAR, LABEL = 1000, 330, 60, 12, 210
MOST_COLUMNS, SNAPSHOTS_A_COLUMN = 10, 8
LEAST_FLOW = 0.1  # of the community that it leaves: fewer nodes are drawn only if they are many


def _cuts(outcome: Any, busy: np.ndarray) -> np.ndarray:
    """Places among the `busy` snapshots: where the largest changes became normal, and between."""
    learnt = [one["normal_from"] for one in outcome.ranked if one["normal_from"]]
    cuts = [0, *np.searchsorted(busy, learnt[: MOST_COLUMNS - 3])]
    cuts = sorted({*cuts, len(busy) - max(min(SNAPSHOTS_A_COLUMN, len(busy) // 10), 1), len(busy)})
    while len(cuts) <= MOST_COLUMNS and max(gaps := np.diff(cuts)) > 3:
        cuts.insert(int(gaps.argmax()) + 1, cuts[gaps.argmax()] + gaps.max() // 2)
    return np.array(cuts)


def _ribbon(left: float, right: float, first: float, second: float, height: float) -> str:
    middle = (left + right) / 2
    curve = "C{0:.0f} {1:.1f} {0:.0f} {2:.1f} {3:.0f} {2:.1f}".format
    there = curve(middle, first, second, right)
    back = curve(middle, second + height, first + height, left)
    return f"M{left:.0f} {first:.1f}{there}v{height:.1f}{back}z"


def _name(bars: list[dict]) -> None:
    """A community is named where there is first room, and again once its leaders are others."""
    named: list[dict] = []
    for bar in bars:
        bar["middle"] = round(bar["y"] + bar["height"] / 2)
        last = [one for one in named if one["community"] == bar["community"]][-1:]
        is_known = any(
            one["name"] == bar["name"] or {*one["busiest"]} & {*bar["busiest"]} for one in last
        )
        near = (one for one in named if bar["x"] - one["x"] < LABEL)
        is_covered = any(abs(one["middle"] - bar["middle"]) < 13 for one in near)
        bar["is_named"] = not (is_known or is_covered)
        bar["is_late"] = bar["x"] > WIDTH - LABEL
        named += [bar] * bar["is_named"]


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
    counts = (sizes > 0).sum(1)
    whole = min(HEIGHT, 50 * counts.max() + 30)
    gap = min(14, whole / 3 / counts.max())
    scale = ((whole - gap * counts) / sizes.sum(1)).min()
    rooms = sizes * scale + gap * (sizes > 0)
    tops = rooms.cumsum(1) - rooms + (whole - rooms.sum(1, keepdims=True) + gap) / 2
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
    for at, community in zip(*sizes.nonzero(), strict=True):
        top, height = tops[at, community], sizes[at, community] * scale
        box = {"x": round(places[at]), "y": round(top, 1), "height": round(height, 1)}
        bars.append(named[at][community] | box | {"nodes": int(sizes[at, community])})
    _name(bars)
    dates = [(round(x + BAR / 2), outcome.date(of[0])) for x, of in zip(places, times, strict=True)]
    return {
        "width": WIDTH,
        "height": whole,
        "bar": BAR,
        "ribbons": ribbons,
        "bars": bars,
        "dates": dates,
    }
