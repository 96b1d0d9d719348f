from .cells import Cell as Cell
from .engine.placement import Compute as Compute
from .engine.replay import Replay as Replay, replay as replay
from .generator.dcsbm import (
    Population as Population,
    capacity_for as capacity_for,
    power_law as power_law,
    sample_graph as sample_graph,
)
from .generator.network import Generator as Generator, Network as Network
from .scenarios.large import (
    AttributeDrift as AttributeDrift,
    Change as Change,
    Merge as Merge,
    NewCommunity as NewCommunity,
    Scenario as Scenario,
    Split as Split,
    Structural as Structural,
)
from .scenarios.subtle import (
    Activity as Activity,
    CentreShift as CentreShift,
    Migration as Migration,
    PairShift as PairShift,
    Rewiring as Rewiring,
)
