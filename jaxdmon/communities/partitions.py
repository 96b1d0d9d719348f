"""Partitions as sparse matrices, which may have as many communities as there are nodes."""

import numpy as np
from scipy.sparse import csr_array, triu


def adjacency(
    senders: np.ndarray, receivers: np.ndarray, weights: np.ndarray, nodes: int
) -> csr_array:
    """Symmetric. A loop adds twice its weight to the diagonal."""
    half = csr_array((weights, (senders, receivers)), shape=(nodes, nodes), dtype=float)
    return half + half.T


def simple_edges(matrix: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each linked pair once, without loops."""
    upper = triu(matrix, 1)
    return upper.row, upper.col


def members(labels: np.ndarray) -> csr_array:
    """[nodes, communities]."""
    return csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))


def by_size(labels: np.ndarray) -> np.ndarray:
    """Numbered from 0, the largest community first."""
    _, places, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[places]


def modularity(matrix: csr_array, shares: csr_array, resolution: float = 1.0) -> float:
    """`graphs.modularity` for sparse shares, in double precision."""
    volume = matrix.sum() or 1
    expected = ((matrix.sum(1) @ shares / volume) ** 2).sum()
    return float((shares * (matrix @ shares)).sum() / volume - resolution * expected)
