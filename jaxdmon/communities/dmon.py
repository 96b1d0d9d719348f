"""DMoN on one graph."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.sparse import csr_array, issparse, triu

from jaxdmon.dmon import DMoN, train
from jaxdmon.graphs import Edges, Snapshot, as_snapshot, make_graph
from jaxdmon.graphs.sparse import SparseMatrix
from jaxdmon.graphs.spectral import leading_vectors, unit_rows
from jaxdmon.runtime.keys import replication_key
from jaxdmon.runtime.programs import Runner, Stage

EPOCHS, HIDDEN, DROPOUT = 500, 32, 0.5
LEARNING_RATE, WEIGHT_DECAY, COLLAPSE_WEIGHT = 0.003, 5e-4, 0.5
# A large graph's gradient is less noisy, so it takes fewer and longer steps.
FEWEST_EPOCHS, EDGE_VISITS = 150, 100_000_000
# The rate and the decay suit rows of this length.
ROW_LENGTH = 4.0
DENSEST_SPARSE = 0.05


def _scaled(attributes: np.ndarray | csr_array) -> Array | SparseMatrix:
    """Columns on one scale. Sparse ones are not centred, which would fill them."""
    rows, columns = attributes.shape
    if not issparse(attributes) and np.count_nonzero(attributes) > DENSEST_SPARSE * rows * columns:
        centred = attributes - attributes.mean(0)
        spread = centred.std(0)
        return jnp.asarray(ROW_LENGTH * centred / np.where(spread > 0, spread, 1) / columns**0.5)
    entries = csr_array(attributes, dtype=np.float32)
    entries = entries[:, np.unique(entries.indices)].tocoo()  # an empty column needs no weights
    values = entries.data / np.maximum(abs(entries).max(0).toarray(), 1e-30)[entries.col]
    values *= ROW_LENGTH * np.sqrt(rows / max((values**2).sum(), 1e-30))
    ends = (jnp.asarray(end, jnp.int32) for end in (entries.col, entries.row))
    edges = Edges(next(ends), next(ends), jnp.asarray(values), jnp.int32(0), jnp.int32(len(values)))
    return SparseMatrix(edges, entries.shape)


def _fit(k: int, epochs: int, key: Array, graph: Snapshot, attributes: Array) -> Array:
    snapshot, (spectrum_key, training_key) = as_snapshot(graph).bundled(), jax.random.split(key)
    if not isinstance(attributes, SparseMatrix) and attributes.shape[1] < k:
        nodes = len(snapshot.degree)
        start = jax.random.normal(spectrum_key, (nodes, min(nodes, max(k, 8))))
        places = ROW_LENGTH * unit_rows(leading_vectors(start, snapshot))
        attributes = jnp.hstack([attributes, places])
    snapshot = snapshot._replace(attributes=attributes)
    if not isinstance(attributes, SparseMatrix):
        snapshot = snapshot.with_smoothed()
    model = DMoN(k, (HIDDEN,), DROPOUT)
    trained = train(
        model,
        training_key,
        jax.tree.map(lambda leaf: leaf[None], snapshot),
        epochs=epochs,
        learning_rate=LEARNING_RATE * EPOCHS / epochs,
        weight_decay=WEIGHT_DECAY,
        regulariser="collapse",
        regulariser_weight=COLLAPSE_WEIGHT,
    )
    return jnp.asarray(model.apply(trained.parameters, snapshot))


def dmon(
    matrix: csr_array, attributes: np.ndarray | csr_array | None, k: int, seed: int
) -> np.ndarray:
    """[nodes, k]: soft assignments. Fewer than k attributes are joined by eigenvectors."""
    upper = triu(matrix)
    weights = upper.data / (1 + (upper.row == upper.col)) / upper.data.mean()
    graph = make_graph(upper.row, upper.col, np.zeros((matrix.shape[0], 0)), weights)
    graph = graph if np.ptp(weights) else graph._replace(edges=None)
    inputs = graph.nodes if attributes is None or not abs(attributes).sum() else _scaled(attributes)
    epochs = int(np.clip(EDGE_VISITS // upper.nnz, FEWEST_EPOCHS, EPOCHS))
    stage = Stage(_fit, (k, epochs))
    return np.asarray(Runner()(stage, replication_key(seed, 0), graph, inputs))
