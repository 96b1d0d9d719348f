"""LAD and SCPD (Huang et al. 2020 and 2023), and block rates of a spectral clustering, on SciPy."""

import numpy as np
import scipy.sparse as sp
from scipy.cluster.vq import kmeans2
from scipy.sparse.linalg import eigsh

from jaxdmon.graphs import GraphsTuple

MOMENTS, PROBES, BINS = 20, 100, 50


def adjacency(graph: GraphsTuple, nodes: int) -> sp.csr_array:
    ends = np.asarray(graph.senders), np.asarray(graph.receivers)
    if np.ndim(graph.nodes) == 1:
        ends = graph.nodes[ends[0]], graph.nodes[ends[1]]
    half = sp.csr_array((np.asarray(graph.edges), ends), shape=(nodes, nodes))
    return half + half.T


def normalised(matrix: sp.csr_array) -> sp.csr_array:
    scale = sp.diags_array(np.maximum(matrix.sum(1), 1) ** -0.5)
    return scale @ matrix @ scale


def lad_signature(matrix: sp.csr_array, values: int | None = None) -> np.ndarray:
    """The largest singular values of the Laplacian: by default all but one."""
    laplacian = sp.diags_array(matrix.sum(1)) - matrix
    if values is None:
        return np.linalg.eigvalsh(laplacian.toarray())[:0:-1]
    start = np.cos(np.arange(matrix.shape[0], dtype=np.float32))
    return np.sort(eigsh(laplacian, values, v0=start, tol=1e-3, return_eigenvectors=False))[::-1]


def _density(matrix: sp.csr_array, vectors: np.ndarray) -> np.ndarray:
    """[bins, vectors]: the spectral density that each vector sees, by Chebyshev moments."""
    operator, last = -normalised(matrix), vectors
    current = operator @ last
    moments = [np.einsum("nv,nv->v", last, last), np.einsum("nv,nv->v", last, current)]
    for _ in range(1, MOMENTS // 2):  # T_2j and T_2j+1 follow from T_j and T_j+1
        last, current = current, 2 * (operator @ current) - last
        moments.append(2 * np.einsum("nv,nv->v", last, last) - moments[0])
        moments.append(2 * np.einsum("nv,nv->v", last, current) - moments[1])
    order, turn = np.arange(MOMENTS), np.pi / (MOMENTS + 1)
    jackson = (MOMENTS - order + 1) * np.cos(order * turn) + np.sin(order * turn) / np.tan(turn)
    damped = np.array(moments) * jackson[:, None] / (MOMENTS + 1)
    angles = np.arccos(np.linspace(-1, 1, BINS + 1))[:, None]
    waves = np.sin(order[1:] * angles) / order[1:]
    return np.diff(damped[0] * (1 - angles / np.pi) - 2 / np.pi * waves @ damped[1:], axis=0)


def scpd_signature(matrix: sp.csr_array, rng: np.random.Generator) -> np.ndarray:
    connected = matrix.sum(1)[:, None] > 0
    probes = (2 * rng.integers(2, size=(len(connected), PROBES), dtype=np.int8) - 1) * connected
    return np.maximum(_density(matrix, probes.astype(np.float32)).mean(1), 0)


def scpd_attribute_signature(matrix: sp.csr_array, attributes: np.ndarray) -> np.ndarray:
    centred = attributes - attributes.mean(0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-20)
    return np.maximum(_density(matrix, unit), 0).ravel()


def departure(signatures: np.ndarray, past: np.ndarray) -> np.ndarray:
    """1 - |cosine| to the typical signature of `past`."""
    signatures, past = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in (signatures, past))
    return 1 - np.abs(signatures @ np.linalg.svd(past, full_matrices=False)[2][0])


def window_scores(signatures: np.ndarray, windows: tuple[int, int] = (5, 10)) -> np.ndarray:
    """The ranking of both detectors."""
    signatures = np.asarray(signatures, float)
    times = range(windows[1], len(signatures))
    distances = [[departure(signatures[t], signatures[t - w : t]) for t in times] for w in windows]
    return np.pad(np.diff(distances).max(0), (windows[1] + 1, 0))


def spectral_labels(matrix: sp.csr_array, k: int, rng: np.random.Generator) -> np.ndarray:
    vectors = eigsh(normalised(matrix), k, which="LA", v0=rng.random(matrix.shape[0]))[1]
    points = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)
    tries = [kmeans2(points, k, minit="++", seed=rng) for _ in range(5)]
    return min(tries, key=lambda found: ((points - found[0][found[1]]) ** 2).sum())[1]


def block_counts(graph: GraphsTuple, labels: np.ndarray, k: int) -> np.ndarray:
    first, second = labels[graph.senders], labels[graph.receivers]
    pairs = np.minimum(first, second) * k + np.maximum(first, second)
    return np.bincount(pairs, graph.edges, k * k).reshape(k, k)[np.triu_indices(k)]
