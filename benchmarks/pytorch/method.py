"""What the PyTorch baselines have in common: the scenarios, the weights and the chart."""

from dataclasses import dataclass, replace

import numpy as np
import torch

COMMUNITIES, ATTRIBUTES, SNAPSHOTS, EPOCHS, DROPOUT = 4, 64, 50, 5, 0.5
BASELINE = (18.0, 2.0)
GRID = [(inside, across) for inside in range(10, 19) for across in range(2, 11)]


@dataclass(frozen=True)
class World:
    """The nodes of one replication in one phase."""

    labels: np.ndarray
    theta: np.ndarray
    centres: np.ndarray  # [snapshots, communities, attributes]
    unit: float  # the Poisson rate per unit of λ

    def rates(self, inside: float, across: float) -> np.ndarray:
        return self.unit * np.where(np.eye(self.centres.shape[1]), inside, across)

    def shares(self) -> np.ndarray:
        return self.theta / np.bincount(self.labels, self.theta)[self.labels]


def _theta(rng: np.random.Generator, count: int) -> np.ndarray:
    return 64 / rng.uniform(1, 16, count)


def _centres(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.repeat(rng.normal(0, 3**0.5, (1, count, ATTRIBUTES)), SNAPSHOTS, axis=0)


def make_worlds(rng: np.random.Generator, nodes: int, scenario: str) -> tuple[World, World]:
    """Phase I and Phase II."""
    labels = np.arange(nodes) * COMMUNITIES // nodes
    before = World(labels, _theta(rng, nodes), _centres(rng, COMMUNITIES), 30 * nodes / 96)
    theta, centres = before.theta, before.centres
    if scenario == "split":
        members = rng.permutation(np.flatnonzero(labels == 3))
        labels = np.where(np.isin(np.arange(nodes), members[::2]), 4, labels)
        centres = np.concatenate([centres[:, :3], _centres(rng, 2)], axis=1)
    elif scenario == "merge":
        labels = labels.clip(max=2)
        centres = np.concatenate([centres[:, :2], centres[:, 2:].mean(1, keepdims=True)], axis=1)
    elif scenario == "new_community":
        labels = np.append(labels, np.full(nodes // 4, 4))
        theta = np.append(theta, _theta(rng, nodes // 4))
        centres = np.concatenate([centres, _centres(rng, 1)], axis=1)
    elif scenario == "attribute_drift":
        centres = centres + rng.random(centres.shape).cumsum(0)
    return before, replace(before, labels=labels, theta=theta, centres=centres)


def initial_weights(replications: int, device: str) -> list[torch.Tensor]:
    """W stacked on W', each with Xavier's range, and the bias."""
    bound = (6 / (ATTRIBUTES + COMMUNITIES)) ** 0.5
    weights = torch.empty(replications, 2 * ATTRIBUTES, COMMUNITIES, device=device)
    return [weights.uniform_(-bound, bound), weights.new_zeros(replications, 1, COMMUNITIES)]


def make_optimiser(parameters: list[torch.Tensor]) -> torch.optim.Adam:
    trainable = [parameter.requires_grad_() for parameter in parameters]
    return torch.optim.Adam(trainable, lr=1e-3, weight_decay=5e-4, fused=True)


def ewma_alarms(baseline: np.ndarray, monitored: np.ndarray) -> np.ndarray:
    """Time is the first axis of both."""
    centre, spread = baseline.mean(0, dtype=float), baseline.std(0, ddof=1, dtype=float)
    average, alarms = centre, []
    for step, values in enumerate(monitored, 1):
        average = 0.2 * values + 0.8 * average
        alarms.append(abs(average - centre) > 3 * spread * (0.2 / 1.8 * (1 - 0.64**step)) ** 0.5)
    return np.array(alarms)
