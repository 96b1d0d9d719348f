"""Where the nodes of a picture stand, and which get their names. Places are complex numbers."""

import numpy as np

WIDTH, HEIGHT = 490, 440
LETTER, LINE = 7, 12  # their width and height
MOST_LETTERS, LONGEST_NAME = 140, 18
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


def around(blocks: np.ndarray, used: list[int]) -> list[int]:
    """An order in which each community stands beside the one that it has most contact with."""
    order, rest = used[:1], used[1:]
    while rest:
        order.append(rest.pop(int(blocks[order[-1], rest].argmax())))
    return order


def layout(discs: np.ndarray, order: list[int], is_marked: np.ndarray) -> tuple[np.ndarray, dict]:
    """Discs on a circle and nodes as a sunflower's seeds."""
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
    middle = complex(WIDTH, np.ptp(corners[1]) * scale + 60) / 2
    centres = middle + scale * (centres - complex(*np.mean(corners, 1)))
    places = np.zeros(len(discs), complex)
    for disc, centre in zip(order, centres, strict=True):
        members = np.flatnonzero(discs == disc)
        seeds = np.arange(len(members))
        # The marked nodes take the outer seeds, which leaves room for their names.
        members = members[np.argsort(is_marked[members], kind="stable")]
        places[members] = centre + scale * np.sqrt(seeds + 0.3) * np.exp(1j * GOLDEN_ANGLE * seeds)
    return places, dict(zip(order, zip(centres, radii * scale, strict=True), strict=True))


def labels(places: np.ndarray, names: list[str], wanted: np.ndarray) -> set[int]:
    """Of the `wanted` nodes, the first whose names do not cover an earlier one's."""
    letters, taken = np.array([len(name) for name in names]).clip(max=LONGEST_NAME), list[int]()
    for at in wanted[letters[wanted].cumsum() <= MOST_LETTERS].tolist():
        gaps, widths = places[taken] - places[at], LETTER / 2 * (letters[taken] + letters[at])
        if not ((np.abs(gaps.imag) < LINE) & (np.abs(gaps.real) < widths)).any():
            taken.append(at)
    return {*taken}
