"""PyTorch Geometric's DMoN, and the BigCLAMs on PyPI."""

import importlib.util
import sys
import types
from pathlib import Path

import networkx as nx
import numpy as np

from jaxdmon.communities.dmon import DROPOUT, EPOCHS, HIDDEN, LEARNING_RATE, WEIGHT_DECAY


def geometric_dmon(network, attributes, k: int, seed: int) -> np.ndarray:
    """A graph convolution of our width, with cached normalisation and sparse attributes."""
    import torch
    from torch_geometric.nn import DMoNPooling, GCNConv

    torch.manual_seed(seed)
    matrix = torch.tensor(network.adjacency.toarray(), dtype=torch.float32)
    values = torch.tensor(attributes.toarray()).to_sparse_csr()
    edges = matrix.nonzero().T
    layer, pool = GCNConv(values.shape[1], HIDDEN, cached=True), DMoNPooling(HIDDEN, k, DROPOUT)
    parameters = [*layer.parameters(), *pool.parameters()]
    optimiser = torch.optim.Adam(parameters, LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    for _ in range(EPOCHS):
        optimiser.zero_grad()
        *_, spectral, _, cluster = pool(torch.selu(layer(values, edges)), matrix)
        (spectral + cluster).backward()
        optimiser.step()
    return pool.eval()(torch.selu(layer(values, edges)), matrix)[0][0].argmax(1).numpy()


def _module(package: str, name: str) -> types.ModuleType:
    """One module of a package whose other modules need old or heavy dependencies."""
    folder = Path(importlib.util.find_spec(package).origin).parent
    stub = sys.modules[package] = types.ModuleType(package)
    stub.__path__, stub.__spec__ = [str(folder)], None
    sys.modules.setdefault("community", types.ModuleType("community"))  # imported, and not used
    spec = importlib.util.spec_from_file_location(name, folder / f"{name}.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    del sys.modules[package]
    return module


def bigclams(network, k: int, seed: int) -> dict[str, list[set[str]]]:
    graph, found = nx.from_scipy_sparse_array(network.adjacency), {}
    model = _module("karateclub", "community_detection/overlapping/bigclam").BigClam(k, seed=seed)
    model.fit(graph)
    labels = model.get_memberships()
    found["Karate Club"] = [[node for node in labels if labels[node] == at] for at in range(k)]
    for rule in ("argmax", "threshold"):
        np.random.seed(seed)  # noqa: NPY002
        fit = _module("cdlib", "algorithms/internal/BIGCLAM").big_clam_communities
        found[f"CDlib, {rule}"] = fit(graph, k, affiliation_method=rule)
    return {name: [set(network.ids[list(one)]) for one in of] for name, of in found.items()}
