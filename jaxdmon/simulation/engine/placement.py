"""How replications are spread over cores or accelerators, within their memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import jax
import numpy as np
from jax.sharding import Mesh

from jaxdmon.runtime.machine import cores, usable_bytes
from jaxdmon.simulation.engine.sharing import Group
from jaxdmon.simulation.engine.stages import CELLS_PER_PASS
from jaxdmon.simulation.generator.network import Network
from jaxdmon.simulation.scenarios.large import Structural
from jaxdmon.support.checks import one_of, require, whole
from jaxdmon.support.settings import Settings, setting

USABLE_MEMORY = 0.7
# Beyond this a batch is no faster, and progress and checkpoints only grow rare.
LARGEST_BATCH = 256
MOST_SIDE_BY_SIDE = 8
MOST_EDGES = 500_000_000
MOST_DRAWN_BYTES = 1e9  # of one replication


class Compute(Settings, conf="compute/default"):
    """Choices that decide speed and memory, and never results."""

    mode: str = setting(one_of, ("auto", "cores", "batches"))
    batch_size: int | None = setting(whole, 1)


@dataclass
class Placement:
    mesh: Mesh | None  # None when each worker runs replications one by one
    workers: int
    batch: int
    room: float = math.inf  # the bytes that a compiled program may take on each device

    def shrink(self, factor: float) -> None:
        """For this and all later batches. One replication on each device gets all that is left."""
        devices = self.mesh.size if self.mesh else 1
        if self.batch <= devices and self.room == math.inf:
            raise MemoryError
        self.room = math.inf if self.batch <= devices else self.room
        self.batch = max(int(self.batch / devices / factor), 1) * devices


def describe_devices() -> dict[str, object]:
    devices = jax.local_devices()
    kind = {"platform": devices[0].platform, "kind": devices[0].device_kind}
    return {**kind, "count": len(devices), "cores": cores()}


def most_edges(group: Group) -> float:
    """About the largest expected number of edges in any snapshot."""
    graph = group.design.graph
    within = np.trace(graph.propensities)
    between = graph.propensities.sum() - within
    most = within + between
    for family in group.design.families:
        k = graph.communities
        rates = (k, k * (k - 1)) if isinstance(family.scenario, Structural) else (within, between)
        most = max(most, np.dot(rates, [max(stream) for stream in family.levels]))
    drawn = (1 + graph.growth) ** (group.design.snapshots - 1)  # most end at nodes yet to come
    return float(graph.unit * most / 2 * graph.peak_factor * drawn)


def replication_bytes(group: Group, batched: bool) -> float:
    """An estimate of one replication's peak memory. For a batch, the compiled programs decide."""
    graph, method, edges = group.design.graph, group.method, 1.5 * most_edges(group)
    cells = max(len(family.cells) for family in group.design.families)
    steps = group.design.steps
    snapshots, derived, width = method.footprint(group.design.baseline)
    lanes = min(cells, CELLS_PER_PASS) if method.shortcuts.lanes else 1
    row, columns = max(graph.attributes, width * lanes), 2 * graph.attributes + derived
    kept = snapshots * graph.nodes * (columns + 1.2 * graph.mean_degree)
    k = graph.communities
    tables = steps * (k * (100 * k + 8 * graph.attributes) + 100 * cells)
    # Only loops on a CPU are sure not to hold a row for every edge.
    working = graph.nodes * (8 * row + 4 * cells) + edges * (3 * row if batched else 32)
    tables += bool(graph.turnover) * 4 * steps * graph.nodes
    return 4 * ((2 if batched else 1.1) * kept + tables + working)


def _drawn_bytes(group: Group) -> float:
    """Of a replication's graphs, if all are kept. A loop in Python has each cell's, and a copy."""
    design, graph = group.design, group.design.graph
    cells = sum(len(family.cells) for family in design.families)
    steps = design.steps if group.is_compiled else 2 * (design.baseline + design.monitored * cells)
    return 4 * steps * (4 * most_edges(group) + graph.nodes * graph.attributes)


def _device_bytes() -> float:
    statistics = jax.local_devices()[0].memory_stats()
    if statistics and "bytes_limit" in statistics:
        return statistics["bytes_limit"]
    return usable_bytes() / jax.local_device_count()


def _room(group: Group, compute: Compute, is_drawn: bool = False) -> tuple[bool, float, int]:
    """Whether it runs in batches, the memory for that, and how many replications fit in it."""
    edges = most_edges(group)
    require(edges <= MOST_EDGES, f"a snapshot has {edges:.2g} edges: the limit is 500 million")
    on_cpu = jax.default_backend() == "cpu"
    batched = compute.mode == "batches" or (compute.mode == "auto" and not on_cpu)
    batched &= group.method.traced
    needed = replication_bytes(group, batched)
    memory = _device_bytes() if batched or not on_cpu else usable_bytes()
    sizes = f"about {needed / 1e9:,.0f} GB and there are {memory / 1e9:,.0f} GB"
    cure = "lower graph.nodes, graph.mean_degree, graph.attributes or baseline"
    require(needed <= memory, f"one replication needs {sizes}: {cure}")
    needed += is_drawn * _drawn_bytes(group)
    return batched, USABLE_MEMORY * memory, max(1, int(USABLE_MEMORY * memory / needed))


def most_side_by_side(group: Group, compute: Compute) -> int:
    """Each value is given the memory of a whole replication, on every core."""
    if not group.is_compiled:
        return 1
    return int(np.clip(_room(group, compute)[2] // cores(), 1, MOST_SIDE_BY_SIDE))


def can_share_graphs(group: Group, compute: Compute) -> bool:
    """With other methods, for which they stay in memory."""
    if not isinstance(group.design.graph, Network):
        return True
    is_small = _drawn_bytes(group) <= MOST_DRAWN_BYTES
    return is_small and _room(group, compute, True)[2] >= 2 * cores()


def place_work(groups: Sequence[Group], compute: Compute, replications: int) -> Placement:
    """For groups that share their graphs."""
    if not isinstance(groups[0].design.graph, Network):
        return Placement(None, min(compute.batch_size or cores(), cores()), 1)
    rooms = (_room(group, compute, len(groups) > 1) for group in groups)
    batched, memory, fitting = min(rooms, key=lambda room: room[2])
    if not batched:
        return Placement(None, min(compute.batch_size or cores(), cores(), fitting), 1)
    devices = jax.local_devices()[: min(replications, compute.batch_size or replications)]
    most = compute.batch_size or len(devices) * min(fitting, LARGEST_BATCH)
    room = math.inf if compute.batch_size else memory
    # Equal batches need one program, and waste the least on padding the last.
    batch = math.ceil(replications / math.ceil(replications / most) / len(devices)) * len(devices)
    return Placement(Mesh(np.array(devices), ("replications",)), 1, batch, room)
