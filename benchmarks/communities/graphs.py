"""Made-up graphs with planted communities, and how well others match them."""

import numpy as np
import pandas as pd

import jaxdmon


def planted(name: str, seed: int) -> tuple[object, list[set[str]]]:
    rng = np.random.default_rng(seed)

    def drawn(nodes: int, sizes) -> list:
        return [rng.choice(nodes, size, replace=False) for size in sizes]

    if name == "6 of 120 among 400 nodes":
        groups, chances, background = drawn(400, [120] * 6), 0.3, 0.01
    elif name == "5 nested among 500 nodes":
        spans = [(0, 200), (0, 60), (170, 400), (300, 350), (380, 500)]
        groups = [range(*span) for span in spans]
        chances, background = [0.12, 0.5, 0.12, 0.5, 0.2], 0.003
    elif name == "50 of 20 to 150 among 3,000 nodes":
        sizes = rng.integers(20, 150, 50)
        groups, chances, background = drawn(3000, sizes), np.minimum(12 / sizes, 0.6), 3e-4
    else:
        sizes = rng.integers(1000, 3000, 64)
        groups, chances, background = drawn(100_000, sizes), 15.5 / sizes, 1e-5
    network = jaxdmon.agm(groups, chances, background, seed=seed)
    return network, [set(map(str, group)) for group in groups]


def power_law(edges: int = 1_300_000, nodes: int = 100_000) -> pd.DataFrame:
    """Degrees with exponent 2.3 in 100 communities. Repeated pairs leave about a million edges."""
    rng = np.random.default_rng(0)
    pull = np.arange(1, nodes + 1) ** (-1 / 1.3)
    source, anyone = rng.choice(nodes, (2, edges), p=pull / pull.sum())
    target = np.where(rng.random(edges) < 0.3, anyone, anyone // 100 * 100 + source % 100)
    return pd.DataFrame({"source": source, "target": target})


def as_sets(found) -> list[set[str]]:
    return [set(rows.node) for _, rows in found.memberships.groupby("community")]


def best_match_f1(found: list[set], truth: list[set]) -> float:
    """Each set's best F1 against the other side, averaged over both sides."""
    scores = np.array([[2 * len(a & b) / (len(a) + len(b)) for a in found if a] for b in truth])
    return float(scores.max(0).mean() + scores.max(1).mean()) / 2
