"""The tuned baseline with jaxdmon's sharing: the cells of a grid have edges and noise in common."""

from itertools import accumulate, pairwise

import torch

from benchmarks.pytorch import method
from benchmarks.pytorch.sampling import Sampler
from benchmarks.pytorch.tuned import Cells, multiply


def _nested(sampler: Sampler, levels: list[float], within: bool) -> tuple[tuple, torch.Tensor]:
    """One stream's matrix and degrees at each level, each with the edges of the one before."""
    steps = [high - low for low, high in pairwise([0, *levels])]
    added = (sampler.edges(step * within, step * (not within)) for step in steps)
    lists = accumulate(added, lambda old, new: torch.cat([old, new], dim=1))
    matrices, degrees = zip(*map(sampler.adjacency, lists), strict=True)
    return matrices, torch.stack(degrees)


def _score_grid(inputs: torch.Tensor, sampler: Sampler, levels: list[list[float]]) -> torch.Tensor:
    """Values are [λ_in, replications, nodes, k, λ_out]."""
    within, within_degree = _nested(sampler, levels[0], True)
    between, between_degree = _nested(sampler, levels[1], False)
    degree = within_degree[..., None] + between_degree.movedim(0, -1)

    def product(values: torch.Tensor) -> torch.Tensor:
        swapped = values.transpose(0, -1).contiguous()
        total = torch.stack([multiply(*pair) for pair in zip(within, values, strict=True)])
        rest = torch.stack([multiply(*pair) for pair in zip(between, swapped, strict=True)])
        return total.add_(rest.transpose(0, -1))

    neighbours, own = inputs[..., None].chunk(2, dim=2)
    scale = degree.clamp(min=1).rsqrt()
    logits = torch.selu_(product(scale * neighbours).mul_(scale).add_(own))
    shares = logits.sub_(logits.amax(3, keepdim=True)).exp_()
    shares /= shares.sum(3, keepdim=True)
    volume = degree.sum((2, 3))
    expected = ((degree * shares).sum(2) / volume[:, :, None]).square().sum(2)
    return (product(shares).mul_(shares).sum((2, 3)) / volume - expected).movedim(1, -1)


@torch.no_grad()
def monitor_shared(parameters: list[torch.Tensor], sampler: Sampler, cells: Cells) -> torch.Tensor:
    """As `monitor_each`, for cells that form a whole grid in sorted order."""
    levels = [sorted(set(values)) for values in zip(*cells, strict=True)]
    weights = torch.cat(parameters[0].chunk(2, dim=1), dim=2)
    bias = torch.cat([torch.zeros_like(parameters[1]), parameters[1]], dim=2)
    means, mixing = sampler.means(0) @ weights + bias, torch.linalg.qr(weights).R
    return torch.stack(
        [
            _score_grid(means + torch.randn_like(means) @ mixing, sampler, levels).flatten(0, 1)
            for _ in range(method.SNAPSHOTS)
        ]
    )
