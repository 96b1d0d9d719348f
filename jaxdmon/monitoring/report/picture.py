"""The network before and after a change, in one layout, as the geometry of two SVG drawings.

Each community is a disc of its busiest nodes and of those that moved. Where that is only a sample,
bands between the discs show all of their contact.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxdmon.monitoring.history import Period, mean_links, shares

WIDTH, HEIGHT = 490, 440
MOST_NODES, MOST_PARTNERS, MOST_LINES, MOST_LABELS, MOST_DISCS = 210, 50, 350, 6, 16
SMALL, MOST_LETTERS = 45, 140  # in a network of so few nodes, the busiest are named too
MOVED = 1.5  # contact is marked where it rose or fell by this factor
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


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


def _around(blocks: np.ndarray, used: list[int]) -> list[int]:
    """An order in which each community stands beside the one that it has most contact with."""
    order, rest = used[:1], used[1:]
    while rest:
        order.append(rest.pop(int(blocks[order[-1], rest].argmax())))
    return order


def _layout(discs: np.ndarray, order: list[int], is_marked: np.ndarray) -> tuple[np.ndarray, dict]:
    """Discs on a circle and nodes as a sunflower's seeds, in complex numbers."""
    radii = np.sqrt(np.bincount(discs)[order]) + 0.6
    arcs = 2 * np.pi * radii / radii.sum()
    directions = np.exp(1j * (arcs.cumsum() - arcs / 2 - arcs[0] / 2 + np.pi))
    apart = np.abs(directions[:, None] - directions) + np.diag(np.full(len(order), np.inf))
    centres = directions * (1.3 * (radii[:, None] + radii) / apart).max()
    corners = [
        np.array([(part - radii).min(), (part + radii).max()])
        for part in (centres.real, centres.imag)
    ]
    scale = min((WIDTH - 40) / np.ptp(corners[0]), (HEIGHT - 50) / np.ptp(corners[1]), 45)
    centres = (centres - complex(*np.mean(corners, 1))) * scale + complex(
        WIDTH, np.ptp(corners[1]) * scale + 60
    ) / 2
    places = np.zeros(len(discs), complex)
    for disc, centre in zip(order, centres, strict=True):
        members = np.flatnonzero(discs == disc)
        seeds = np.arange(len(members))
        # The marked nodes take the outer seeds, which leaves room for their names.
        members = members[np.argsort(is_marked[members], kind="stable")]
        places[members] = centre + scale * np.sqrt(seeds + 0.3) * np.exp(1j * GOLDEN_ANGLE * seeds)
    return places, dict(zip(order, zip(centres, radii * scale, strict=True), strict=True))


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
    least = max(np.sort(np.append(one, np.zeros(MOST_LINES + 1)))[-MOST_LINES - 1] for one in each)
    heaviest, drawn = max(one.max(initial=1e-30) for one in each), []
    for sign, own in zip((-1, 1), each, strict=True):
        is_marked, paths = marks[pairs] == sign, dict[tuple, str]()
        most = np.sort(np.append(own * is_marked, np.zeros(MOST_LINES // 2)))[-MOST_LINES // 2]
        for at in np.flatnonzero(np.where(is_marked, own > min(least, most), own > least)):
            style = bool(is_marked[at]), max(round(5 * np.sqrt(own[at] / heaviest)), 1) * 0.6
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
    scale = 16 / max(np.max(blocks), 1e-30)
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


def _labels(places: np.ndarray, wanted: np.ndarray, names: list[str]) -> set[int]:
    """Of the `wanted` nodes, those whose names do not cover an earlier one's."""
    taken: list[int] = []
    for at in wanted.tolist():
        gaps = places[taken] - places[at]
        widths = np.array(
            [3.5 * (min(len(names[one]), 18) + min(len(names[at]), 18)) for one in taken]
        )
        if not ((np.abs(gaps.imag) < 12) & (np.abs(gaps.real) < widths)).any():
            taken.append(at)
    return {*taken}


def picture(outcome: Any, facts: dict) -> dict[str, Any] | None:
    """None for a change whose pairs were not kept."""
    if not facts["pairs_compared_with"]:
        return None
    sides, k = _sides(outcome, facts), outcome.history.width
    old, new = (side.homes for side in sides)
    # A node stands in the finer of its two communities, so that a split or a merge shows.
    is_born = np.isin(
        new, [one["communities"][-1] for one in facts["regrouping"] if one["busiest"]]
    )
    discs = np.where((old < 0) | is_born, new, old)
    sizes = np.bincount(discs[discs >= 0], minlength=k)
    discs[~np.isin(discs, np.argsort(-sizes, kind="stable")[:MOST_DISCS])] = -1
    named = [one["node"] for one in facts["nodes"] if one["what"] != "turned"]
    named += [node for pair in facts["pairs"][:1] * (not named) for node in pair["nodes"]]
    marked = np.array([outcome.ids.index(node) for node in named], int)
    nodes = _chosen(sides, discs, marked)
    is_marked, blocks = np.isin(nodes, marked), sides[0].period.blocks + sides[1].period.blocks
    order = _around(blocks, np.unique(discs[nodes]).tolist())
    places, circles = _layout(discs[nodes], order, is_marked)

    weights, moved = (
        [side.links[nodes][:, nodes].toarray() for side in sides],
        _moved_blocks(facts, k),
    )
    growth = max(sides[1].period.weight / sides[0].period.weight, 1e-9)
    ways = 1 * (weights[1] > MOVED * max(growth, 1) * weights[0])
    ways -= MOVED * weights[1] < min(growth, 1) * weights[0]
    touches = (np.logical_and if facts["group"] else np.logical_or).outer(is_marked, is_marked)
    marks = np.where(touches, ways, moved[np.ix_(discs[nodes], discs[nodes])] * (not named))
    if not 1 / MOVED < growth < MOVED and not facts["regrouping"]:  # all of it rose or fell
        is_moved = np.maximum(*weights) > MOVED * np.minimum(*weights)
        marks = np.where(
            is_moved & ((weights[1] > weights[0]) == (growth > 1)), np.sign(growth - 1), marks
        )
    for one in (one for one in facts["regrouping"] if one["event"] == "split"):
        apart = np.outer(*(discs[nodes] == part for part in one["communities"]))
        marks[apart | apart.T] = -1
    is_sample = len(nodes) < (discs >= 0).sum()
    bands = _bands(sides, discs, circles, moved) if is_sample else [[], []]
    names = [outcome.ids[node] for node in nodes]
    is_small = len(nodes) <= SMALL
    wanted = np.arange(len(nodes)) if is_small else np.flatnonzero(is_marked)[:MOST_LABELS]
    wanted = wanted[np.cumsum([len(names[at][:18]) for at in wanted]) <= MOST_LETTERS]
    labelled = _labels(places, wanted, names)

    def dots(side: Side) -> list[dict]:
        return [
            {"x": round(place.real), "y": round(place.imag), "name": names[at]}
            | {
                "community": side.homes[nodes[at]],
                "marked": is_marked[at],
                "labelled": at in labelled,
            }
            for at, place in enumerate(places)
            if side.homes[nodes[at]] >= 0 or is_marked[at]
        ]

    drawn = zip(sides, bands, _lines(weights, marks, places), strict=True)
    return {
        "width": WIDTH,
        "height": round(max(centre.imag + radius for centre, radius in circles.values()) + 15),
        "shown": len(nodes),
        "nodes": int(((old >= 0) | (new >= 0)).sum()),
        "radius": 5 if is_small else 3.2,
        "discs": [
            {
                "community": disc,
                "x": round(centre.real),
                "y": round(centre.imag),
                "radius": round(radius),
            }
            for disc, (centre, radius) in circles.items()
        ],
        "sides": [
            {"times": [entry.row["snapshot"] for entry in side.period.entries]}
            | {"bands": own, "lines": lines, "dots": dots(side)}
            for side, own, lines in drawn
        ],
    }
