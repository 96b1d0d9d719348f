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

__all__ = [
    "AttributeDrift",
    "Cell",
    "Compute",
    "Merge",
    "Network",
    "NewCommunity",
    "Population",
    "Replay",
    "Scenario",
    "Split",
    "Structural",
    "capacity_for",
    "power_law",
    "replay",
    "sample_graph",
]
