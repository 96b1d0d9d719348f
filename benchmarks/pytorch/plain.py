"""The study as the method is usually written down: dense matrices, and each cell by itself."""

import numpy as np
import torch

from benchmarks.pytorch import method
from benchmarks.pytorch.method import World

Snapshot = tuple[torch.Tensor, torch.Tensor]  # adjacency and attributes


def sample(world: World, time: int, cell: tuple[float, float], device: str) -> Snapshot:
    shares, rates, centres = (
        torch.tensor(array, dtype=torch.float32, device=device)
        for array in (world.shares(), world.rates(*cell), world.centres[time][world.labels])
    )
    half = torch.poisson(rates[world.labels][:, world.labels] * torch.outer(shares, shares) / 2)
    return half + half.T, centres + torch.randn_like(centres)


def logits(parameters: list[torch.Tensor], snapshot: Snapshot) -> torch.Tensor:
    (weights, bias), (adjacency, attributes) = parameters, snapshot
    neighbours, own = weights[0].chunk(2)
    scale = adjacency.sum(1).pow(-0.5).nan_to_num(posinf=0)
    normalised = scale[:, None] * adjacency * scale
    return torch.selu(normalised @ (attributes @ neighbours) + attributes @ own + bias[0])


def modularity(assignment: torch.Tensor, adjacency: torch.Tensor) -> torch.Tensor:
    degree = adjacency.sum(1)
    surplus = adjacency - torch.outer(degree, degree) / degree.sum()
    return torch.trace(assignment.T @ surplus @ assignment) / degree.sum()


def loss(parameters: list[torch.Tensor], snapshot: Snapshot, dropout: float) -> torch.Tensor:
    dropped = torch.nn.functional.dropout(logits(parameters, snapshot), dropout)
    roots = (dropped.log_softmax(1) / 2).exp()
    penalty = roots.sum(0).norm() / len(roots) ** 0.5 - 1
    return penalty - modularity(dropped.softmax(1), snapshot[0])


def train(parameters: list[torch.Tensor], baseline: list[Snapshot], dropout: float) -> None:
    optimiser = method.make_optimiser(parameters)
    for snapshot in baseline * method.EPOCHS:
        optimiser.zero_grad()
        loss(parameters, snapshot, dropout).backward()
        optimiser.step()


@torch.no_grad()
def score(parameters: list[torch.Tensor], snapshot: Snapshot) -> float:
    return modularity(logits(parameters, snapshot).softmax(1), snapshot[0]).item()


def replicate(
    seed: int, nodes: int, scenario: str, cell: tuple[float, float], device: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The statistic in both phases, and the alarms."""
    torch.manual_seed(seed)
    before, after = method.make_worlds(np.random.default_rng(seed), nodes, scenario)
    times = range(method.SNAPSHOTS)
    snapshots = [sample(before, time, method.BASELINE, device) for time in times]
    parameters = method.initial_weights(1, device)
    train(parameters, snapshots, method.DROPOUT)
    baseline = np.array([score(parameters, snapshot) for snapshot in snapshots])
    monitored = np.array([score(parameters, sample(after, time, cell, device)) for time in times])
    return baseline, monitored, method.ewma_alarms(baseline, monitored)
