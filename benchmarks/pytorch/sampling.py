"""Sparse snapshots of a batch of replications, as one block-diagonal graph, in O(edges)."""

import numpy as np
import scipy.sparse
import torch

from benchmarks.pytorch.method import World

# Endpoints come from a table in which a node's share is rounded. That is faster than an exact draw.
SLOTS_PER_NODE = 256


def symmetric_csr(ends: torch.Tensor, size: int, coalesce: bool) -> torch.Tensor:
    """The adjacency of a [2, edges] list. Only a GPU needs its rows sorted and merged."""
    if coalesce:
        entries = torch.cat([ends, ends.flip(0)], dim=1)
        ones = torch.ones(entries.shape[1], device=ends.device)
        return torch.sparse_coo_tensor(entries, ones, (size, size)).coalesce().to_sparse_csr()
    rows, columns = ends.numpy().ravel(), ends.numpy()[::-1].ravel()
    listed = scipy.sparse.coo_array((np.ones(len(rows), np.float32), (rows, columns)), (size, size))
    listed.has_canonical_format = True  # which skips the sorting and merging
    packed = listed.tocsr()
    return torch.sparse_csr_tensor(packed.indptr, packed.indices, packed.data, (size, size))


class Sampler:
    def __init__(self, worlds: list[World], rng: np.random.Generator, device: str) -> None:
        self.rng, self.device, self.world = rng, device, worlds[0]
        self.batch, self.nodes = len(worlds), len(worlds[0].labels)
        self.coalesce = device != "cpu" or self.batch > 1
        k = worlds[0].centres.shape[1]
        self.slots = 1 << (SLOTS_PER_NODE * self.nodes // k - 1).bit_length()
        offsets = np.arange(self.batch)[:, None]
        groups = (np.stack([world.labels for world in worlds]) + k * offsets).ravel()
        order = np.argsort(groups, kind="stable")
        shares = np.concatenate([world.shares() for world in worlds])[order]
        widths = np.diff(np.round(shares.cumsum() * self.slots).astype(int), prepend=0)
        self.table = self._repeat(order.astype(np.int32), widths)
        self.groups = torch.tensor(groups, device=device)
        centres = np.concatenate([world.centres for world in worlds], axis=1)
        self.centres = torch.tensor(centres, dtype=torch.float32, device=device)
        pairs = np.stack(np.triu_indices(k))
        self.within = np.tile(pairs[0] == pairs[1], self.batch)
        self.first_slots = self.slots * (pairs[:, None] + k * offsets).ravel()
        self.fixed_means = None
        if (centres == centres[0]).all():
            self.fixed_means = self.means(0)

    def _repeat(self, values: np.ndarray, counts: np.ndarray) -> torch.Tensor:
        if not self.coalesce:
            return torch.from_numpy(values.repeat(counts))
        on_device = (torch.tensor(array, device=self.device) for array in (values, counts))
        return torch.repeat_interleave(*on_device, output_size=int(counts.sum()))

    def edges(self, inside: float, across: float) -> torch.Tensor:
        """[2, edges] for the whole batch."""
        counts = self.rng.poisson(self.world.unit * np.where(self.within, inside / 2, across))
        slots = self._repeat(self.first_slots, np.concatenate([counts, counts]))
        if self.coalesce:
            return self.table[slots + torch.randint_like(slots, self.slots)].view(2, -1)
        words = self.rng.bit_generator.random_raw(len(slots) // 2).view(np.uint32)
        chosen = self.table.numpy().take(slots.numpy() + (words & (self.slots - 1)))
        return torch.from_numpy(chosen.reshape(2, -1))

    def adjacency(self, ends: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The matrix and the [batch, nodes, 1] degrees."""
        size = self.batch * self.nodes
        matrix = symmetric_csr(ends, size, self.coalesce)
        if self.coalesce:
            degree = torch.bincount(ends.ravel(), minlength=size).float()
        else:
            degree = torch.from_numpy(np.diff(matrix.crow_indices().numpy()).astype(np.float32))
        return matrix, degree.view(self.batch, -1, 1)

    def means(self, time: int) -> torch.Tensor:
        if self.fixed_means is not None:
            return self.fixed_means
        return self.centres[time].index_select(0, self.groups).view(self.batch, self.nodes, -1)

    def snapshot(self, time: int, cell: tuple[float, float]) -> tuple[torch.Tensor, ...]:
        means = self.means(time)
        return *self.adjacency(self.edges(*cell)), torch.randn_like(means).add_(means)
