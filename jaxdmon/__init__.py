"""Tells when the community structure of a changing, attributed network has changed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxdmon.checks import InputError

if TYPE_CHECKING:
    from jaxdmon.analysis import agm, find_communities, measure_ties, modularity
    from jaxdmon.detection import Calibrated, Detector, Paper, rank_changes
    from jaxdmon.graphs import make_graph
    from jaxdmon.io.networks import as_network
    from jaxdmon.monitoring import Monitor, monitor, read_snapshots
    from jaxdmon.study import Cluster, Study, run_study, simulate

__all__ = [
    "Calibrated",
    "Cluster",
    "Detector",
    "InputError",
    "Monitor",
    "Paper",
    "Study",
    "agm",
    "as_network",
    "find_communities",
    "make_graph",
    "measure_ties",
    "modularity",
    "monitor",
    "rank_changes",
    "read_snapshots",
    "run_study",
    "simulate",
]


_HOMES = {
    "graphs": ["make_graph"],
    "detection": ["Calibrated", "Detector", "Paper", "rank_changes"],
    "study": ["Cluster", "Study", "run_study", "simulate"],
    "analysis": ["agm", "find_communities", "measure_ties", "modularity"],
    "io.networks": ["as_network"],
    "monitoring": ["Monitor", "monitor", "read_snapshots"],
}


def __getattr__(name: str) -> Any:
    """Import JAX at first use, so that `jaxdmon --help` does not wait for it."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"jaxdmon.{home}"), name)
    raise AttributeError(f"module 'jaxdmon' has no attribute {name!r}")
