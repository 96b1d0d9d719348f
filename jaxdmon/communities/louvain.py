"""Louvain, from scikit-network, one level at a time."""

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sknetwork.clustering import Louvain

from jaxdmon.communities.partitions import by_size, members, modularity

# The order of the nodes matters most in small graphs, where more tries cost nothing.
MOST_TRIES, ENTRIES_FOR_ALL_TRIES = 50, 1_000_000


def one_try(matrix: csr_array, resolution: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Each node's community at each level, from the finest to the last."""
    levels = [np.arange(matrix.shape[0])]
    while matrix.shape[0] > 1:
        moves = Louvain(
            resolution,
            modularity="newman",
            tol_optimization=1e-4,
            n_aggregations=1,
            shuffle_nodes=True,
            return_probs=False,
            return_aggregate=False,
            random_state=int(rng.integers(2**32)),
        )
        labels = moves.fit_predict(csr_matrix(matrix / matrix.max()))
        if labels.max() + 1 == len(labels):
            break
        levels.append(labels[levels[-1]])
        matrix = members(labels).T @ matrix @ members(labels)
    return levels[1:] or levels


def louvain(matrix: csr_array, resolution: float = 1.0, seed: int = 0) -> list[np.ndarray]:
    """The levels of the best of several tries."""
    rng, count = np.random.default_rng(seed), ENTRIES_FOR_ALL_TRIES // max(matrix.nnz, 1)
    tries = (one_try(matrix, resolution, rng) for _ in range(np.clip(count, 1, MOST_TRIES)))
    best = max(tries, key=lambda levels: modularity(matrix, members(levels[-1]), resolution))
    return [by_size(labels) for labels in best]
