"""The community-affiliation graph model, in time linear in the edges."""

from collections.abc import Iterable

import numpy as np


def _linked_pairs(members: np.ndarray, chance: float, rng: np.random.Generator) -> np.ndarray:
    """[2, edges]: each pair of the sorted `members` with this chance, the higher node first."""
    pairs = len(members) * (len(members) - 1) // 2
    drawn = rng.choice(pairs, rng.binomial(pairs, chance), replace=False, shuffle=False)
    # Pair number i(i-1)/2 + j joins members i and j < i.
    starts = np.arange(len(members)).cumsum() - np.arange(len(members))
    higher = np.searchsorted(starts, drawn, "right") - 1
    return members[np.stack([higher, drawn - starts[higher]])]


def sample(
    nodes: int,
    communities: Iterable[tuple[np.ndarray, float]],
    background: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """A pair is linked if any community that both are in, or the background, links it."""
    groups = [(np.arange(nodes), background), *communities]
    higher, lower = np.hstack([_linked_pairs(*group, rng) for group in groups])
    return np.divmod(np.unique(lower * nodes + higher), nodes)
