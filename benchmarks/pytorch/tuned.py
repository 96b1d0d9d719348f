"""The study as a careful PyTorch user would write it.

Sparse products, propagated attributes kept for training, one product for modularity and its
gradient, and one Phase I for all cells. Tensors are [replications, nodes, columns].
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from benchmarks.pytorch import method
from benchmarks.pytorch.sampling import Sampler

Snapshot = tuple[torch.Tensor, ...]  # adjacency, degree and attributes
Cells = Sequence[tuple[float, float]]


def multiply(adjacency: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    return (adjacency @ values.reshape(adjacency.shape[0], -1)).view(values.shape)


def propagate(snapshot: Snapshot, values: torch.Tensor) -> torch.Tensor:
    scale = snapshot[1].clamp(min=1).rsqrt()
    return multiply(snapshot[0], scale * values).mul_(scale)


def stack_inputs(snapshot: Snapshot) -> Snapshot:
    """The snapshot with [ÃX, X] in place of X."""
    return *snapshot[:2], torch.cat([propagate(snapshot, snapshot[2]), snapshot[2]], dim=2)


def modularity_parts(assignment: torch.Tensor, snapshot: Snapshot) -> tuple[torch.Tensor, ...]:
    """Q, and half of its gradient BC / 2w."""
    adjacency, degree, _ = snapshot
    volume = degree.sum(1, keepdim=True)
    pull = multiply(adjacency, assignment).sub_(degree * (degree.mT @ assignment / volume))
    pull /= volume
    return (assignment * pull).sum((1, 2)), pull


def _logits(parameters: list[torch.Tensor], stacked: Snapshot) -> torch.Tensor:
    return torch.selu(torch.baddbmm(parameters[1], stacked[2], parameters[0]))


def loss(parameters: list[torch.Tensor], stacked: Snapshot, dropout: float) -> torch.Tensor:
    """Summed over the batch, whose replications each have weights of their own."""
    dropped = torch.nn.functional.dropout(_logits(parameters, stacked), dropout)
    roots = (dropped.mT.log_softmax(1).mT / 2).exp()
    assignment = roots.square()
    value, pull = modularity_parts(assignment.detach(), stacked)
    modularity = 2 * (assignment * pull).sum() - value.sum()  # Q, with the gradient of Q
    return (roots.sum(1).norm(dim=1) / roots.shape[1] ** 0.5 - 1).sum() - modularity


def train(parameters: list[torch.Tensor], baseline: list[Snapshot], dropout: float) -> None:
    optimiser = method.make_optimiser(parameters)
    for stacked in baseline * method.EPOCHS:
        optimiser.zero_grad()
        loss(parameters, stacked, dropout).backward()
        optimiser.step()


def _modularity(logits: torch.Tensor, snapshot: Snapshot) -> torch.Tensor:
    return modularity_parts(logits.mT.softmax(1).mT, snapshot)[0]


@torch.no_grad()
def score(parameters: list[torch.Tensor], snapshot: Snapshot) -> torch.Tensor:
    neighbours, own = (snapshot[2] @ half for half in parameters[0].chunk(2, dim=1))
    return _modularity(torch.selu(propagate(snapshot, neighbours) + own + parameters[1]), snapshot)


def monitor_each(parameters: list[torch.Tensor], sampler: Sampler, cells: Cells) -> torch.Tensor:
    """[snapshots, cells, replications], with graphs of its own for each cell."""
    return torch.stack(
        [
            torch.stack([score(parameters, sampler.snapshot(time, cell)) for cell in cells])
            for time in range(method.SNAPSHOTS)
        ]
    )


def phase_one(seed: int, batch: int, nodes: int, scenario: str, device: str) -> tuple:
    """The trained weights, the [snapshots, replications] statistic, and Phase II's sampler."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    worlds = zip(*(method.make_worlds(rng, nodes, scenario) for _ in range(batch)), strict=True)
    before, after = (Sampler(list(phase), rng, device) for phase in worlds)
    times = range(method.SNAPSHOTS)
    baseline = [stack_inputs(before.snapshot(time, method.BASELINE)) for time in times]
    parameters = method.initial_weights(batch, device)
    train(parameters, baseline, method.DROPOUT)
    with torch.no_grad():
        scores = [_modularity(_logits(parameters, stacked), stacked) for stacked in baseline]
    return parameters, torch.stack(scores).cpu().numpy(), after


def phase_two(fitted: tuple, cells: Cells, monitor: Callable = monitor_each) -> tuple:
    """The statistic and the alarms."""
    parameters, baseline, sampler = fitted
    monitored = monitor(parameters, sampler, cells).cpu().numpy()
    return monitored, method.ewma_alarms(baseline, monitored)
