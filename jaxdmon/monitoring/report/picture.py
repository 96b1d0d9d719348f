"""The network before and after a change, in one layout, as the geometry of two SVG drawings.

Each community is a disc of its busiest nodes and of those that moved. Where that is only a sample,
bands between the discs show all of their contact.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxdmon.monitoring.history import Period, mean_links, shares
from jaxdmon.monitoring.report.layout import WIDTH, around, labels, layout

MOST_NODES, MOST_PARTNERS, MOST_LINES, MOST_LABELS, MOST_DISCS = 210, 50, 350, 6, 16
SMALL = 45  # in a network of so few nodes, the busiest are named too
MOVED = 1.5  # contact is marked where it rose or fell by this factor


class Side(NamedTuple):
    period: Period
    links: Any  # the mean adjacency matrix
    homes: np.ndarray


def _sides(outcome: Any, facts: dict) -> tuple[Side, Side]:
    """Of equally many snapshots, so that their density compares."""
    after = range(facts["described_from"], facts["described_until"] + 1)
    sides = []
    for times in (facts["pairs_compared_with"][-len(after) :], after):
        period = outcome.history.period(times, len(outcome.ids))
        half = mean_links(period.entries, len(outcome.ids))
        sides.append(Side(period, half + half.T, period.homes))
    if facts["normal_from"] and facts["regrouping"]:  # the model learnt them only then
        learnt, homes = outcome.history.entries[facts["normal_from"]], sides[1].homes
        homes[learnt.nodes] = np.where(homes[learnt.nodes] < 0, -1, learnt.labels)
    return sides[0], sides[1]


def _chosen(sides: tuple[Side, Side], discs: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """The marked nodes, the partners that they won or lost, and the busiest of each community."""
    gaps = abs(sides[1].links[marked] - sides[0].links[marked]).sum(0)
    partners = np.argsort(-gaps, kind="stable")[: min(np.count_nonzero(gaps), MOST_PARTNERS)]
    activity = np.maximum(*(side.links.sum(0) for side in sides))
    present = np.flatnonzero(discs >= 0)
    order = present[np.lexsort((-activity[present], discs[present]))]
    sizes = np.bincount(discs[order])
    depth = (np.arange(len(order)) - (sizes.cumsum() - sizes)[discs[order]]) / sizes[
        discs[order]
    ] ** 0.5
    busiest = order[np.argsort(depth, kind="stable")[:MOST_NODES]]
    wanted = [node for node in (*marked, *partners, *busiest) if discs[node] >= 0]
    return np.array([*dict.fromkeys(wanted)][:MOST_NODES], int)


def _moved_blocks(facts: dict, k: int) -> np.ndarray:
    """[k, k]: 1 or -1 where the share of contact between two communities clearly rose or fell."""
    weights = {when: np.zeros((k, 1)) for when in facts["mixing"]}
    for one in facts["communities"]:
        for when, column in weights.items():
            column[one["community"]] = one[f"weight_{when}"]
    was, now = (shares((of * facts["mixing"][when]).ravel()) for when, of in weights.items())
    is_clear = np.abs(np.sqrt(now) - np.sqrt(was)) * facts["events"]["after"] ** 0.5 > 1.5
    moved = np.sign(now - was) * is_clear * ((now > MOVED * was) | (was > MOVED * now))
    return moved.reshape(k, k) * (1 - np.eye(k))


def _segment(first: complex, second: complex) -> str:
    return f"M{first.real:.0f} {first.imag:.0f}L{second.real:.0f} {second.imag:.0f}"


def _lines(weights: list, marks: np.ndarray, places: np.ndarray) -> list[list[dict]]:
    """The heaviest pairs, by one threshold on both sides. A path for each mark and thickness."""
    pairs = np.triu_indices(len(places), 1)
    ties = 1 + 1e-3 * np.random.default_rng(0).random(len(pairs[0]))
    each = [matrix[pairs] * ties for matrix in weights]

    def bound(among: Any, count: int) -> float:
        return max(np.sort(np.append(one * among, np.zeros(count)))[-count] for one in each)

    # Marked pairs get lines of their own, or the heavier ones within communities would hide them.
    usual, has_mark = bound(True, MOST_LINES), marks[pairs] != 0
    least = np.where(has_mark, min(usual, bound(has_mark, MOST_LINES // 2)), usual)
    heaviest, drawn = np.array(each).max(initial=1e-30), []
    for sign, own in zip((-1, 1), each, strict=True):
        is_marked, paths = marks[pairs] == sign, dict[tuple, str]()
        for at in np.flatnonzero(own > least):
            style = bool(is_marked[at]), max(round(5 * np.sqrt(own[at] / heaviest)), 1) * 0.4
            paths[style] = paths.get(style, "") + _segment(*(places[end[at]] for end in pairs))
        drawn.append(
            [
                {"marked": key[0], "width": round(key[1], 2), "path": paths[key]}
                for key in sorted(paths)
            ]
        )
    return drawn


def _bands(sides: tuple[Side, Side], discs: np.ndarray, circles: dict, moved: np.ndarray) -> list:
    k, blocks = len(moved), []
    for side in sides:
        links = side.links.tocoo()
        first, second = (discs[ends] for ends in links.coords)
        known = (first >= 0) & (first < second)
        blocks.append(
            np.bincount(first[known] * k + second[known], links.data[known], k * k).reshape(k, k)
        )
    scale = 16 / max(float(np.max(blocks)), 1e-30)
    return [
        [
            {"marked": moved[a, b] == sign, "width": round(own[a, b] * scale, 1)}
            | {"path": _segment(circles[a][0], circles[b][0])}
            for a in circles
            for b in circles
            if own[a, b] * scale >= 0.5
        ]
        for sign, own in zip((-1, 1), blocks, strict=True)
    ]


def _discs(facts: dict, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Each node's: the finer of its two communities, so that a split or a merge shows."""
    born = [one["communities"][-1] for one in facts["regrouping"] if one["busiest"]]
    discs = np.where((old < 0) | np.isin(new, born), new, old)
    largest = np.argsort(-np.bincount(discs[discs >= 0]), kind="stable")[:MOST_DISCS]
    return np.where(np.isin(discs, largest), discs, -1)


def _marks(
    facts: dict, weights: list, growth: float, discs: Any, is_marked: Any, moved: Any
) -> Any:
    """[nodes, nodes]: 1 for contact that the change won, and -1 for that which it lost."""
    old, new = weights
    ways = 1 * (new > MOVED * max(growth, 1) * old) - (MOVED * new < min(growth, 1) * old)
    touches = (np.logical_and if facts["group"] else np.logical_or).outer(is_marked, is_marked)
    marks = np.where(touches, ways, moved[np.ix_(discs, discs)] * (not is_marked.any()))
    if growth > MOVED and not facts["regrouping"]:
        marks[new > MOVED * old] = 1
    if growth < 1 / MOVED and not facts["regrouping"]:
        marks[old > MOVED * new] = -1
    for one in (one for one in facts["regrouping"] if one["event"] == "split"):
        apart = np.outer(*(discs == part for part in one["communities"]))
        marks[apart | apart.T] = -1
    return marks


def picture(outcome: Any, facts: dict) -> dict[str, Any] | None:
    """None for a change whose pairs were not kept."""
    if not facts["pairs_compared_with"]:
        return None
    before, after = sides = _sides(outcome, facts)
    discs = _discs(facts, before.homes, after.homes)
    named = [one["node"] for one in facts["nodes"] if one["what"] != "turned"]
    named = named or [node for pair in facts["pairs"][:1] for node in pair["nodes"]]
    marked = np.array([outcome.ids.index(node) for node in named], int)
    nodes = _chosen(sides, discs, marked)
    is_marked, is_small = np.isin(nodes, marked), len(nodes) <= SMALL
    order = around(before.period.blocks + after.period.blocks, np.unique(discs[nodes]).tolist())
    places, circles = layout(discs[nodes], order, is_marked)
    names = [outcome.ids[node] for node in nodes]
    wanted = np.arange(len(nodes)) if is_small else np.flatnonzero(is_marked)[:MOST_LABELS]
    labelled = labels(places, names, wanted)

    weights = [side.links[nodes][:, nodes].toarray() for side in sides]
    growth = max(after.period.weight / before.period.weight, 1e-9)
    moved = _moved_blocks(facts, len(before.period.sizes))
    lines = _lines(weights, _marks(facts, weights, growth, discs[nodes], is_marked, moved), places)
    bands = _bands(sides, discs, circles, moved) if len(nodes) < (discs >= 0).sum() else [[], []]

    def drawn(at: int, side: Side) -> dict[str, Any]:
        dots = [
            {"place": places[node], "name": names[node], "community": home}
            | {"marked": is_marked[node], "labelled": node in labelled}
            for node, home in enumerate(side.homes[nodes])
            if home >= 0 or is_marked[node]
        ]
        times = [entry.row["snapshot"] for entry in side.period.entries]
        return {"times": times, "bands": bands[at], "lines": lines[at], "dots": dots}

    return {
        "width": WIDTH,
        "height": round(max(centre.imag + radius for centre, radius in circles.values()) + 15),
        "shown": len(nodes),
        "nodes": int(((before.homes >= 0) | (after.homes >= 0)).sum()),
        "radius": 5 if is_small else 3.2,
        "discs": circles,
        "sides": [drawn(*one) for one in enumerate(sides)],
    }
