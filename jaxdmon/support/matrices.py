"""Lists of edges, for the parts that need no JAX."""

from typing import Any

import numpy as np


def adjacency(senders: Any, receivers: Any, weights: Any, nodes: int) -> Any:
    """A symmetric SciPy array. A loop adds twice its weight to the diagonal."""
    from scipy.sparse import csr_array  # most studies never need it

    half = csr_array((weights, (senders, receivers)), shape=(nodes, nodes), dtype=float)
    return half + half.T


def effective_count(weights: Any) -> float:
    """How many events of equal weight would give as precise a sum: (Σw)² / Σw²."""
    weights = np.asarray(weights, float)
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def listed_edges(matrix: Any) -> tuple[Any, bool]:
    """Its entries, and whether they have a direction. A symmetric matrix has each edge twice."""
    from scipy.sparse import coo_array, triu

    matrix = coo_array(matrix, dtype=float)
    directed = matrix.shape[0] != matrix.shape[1] or bool((matrix != matrix.T).nnz)
    return matrix if directed else triu(matrix), directed
