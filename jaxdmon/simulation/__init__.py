"""The generator, the scenarios and the batched engine of simulation studies."""

from jaxdmon.simulation.dcsbm import Population, capacity_for, power_law, sample_graph
from jaxdmon.simulation.hardware import Compute
from jaxdmon.simulation.inspection import Replay, replay
from jaxdmon.simulation.network import Network
from jaxdmon.simulation.scenarios import (
    AttributeDrift,
    Merge,
    NewCommunity,
    Scenario,
    Split,
    Structural,
)
from jaxdmon.simulation.settings import Cell
from jaxdmon.simulation.subtle import Activity, CentreShift, Migration, PairShift, Rewiring

__all__ = [
    "Activity",
    "AttributeDrift",
    "Cell",
    "CentreShift",
    "Compute",
    "Merge",
    "Migration",
    "Network",
    "NewCommunity",
    "PairShift",
    "Population",
    "Replay",
    "Rewiring",
    "Scenario",
    "Split",
    "Structural",
    "capacity_for",
    "power_law",
    "replay",
    "sample_graph",
]
