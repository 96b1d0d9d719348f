"""Tells when the community structure of a changing, attributed network has changed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxdmon.checks import InputError

if TYPE_CHECKING:
    from jaxdmon.detection import Calibrated, Detector, Paper, rank_changes
    from jaxdmon.graphs import make_graph
    from jaxdmon.study import Cluster, Study, run_study, simulate

__all__ = [
    "Calibrated",
    "Cluster",
    "Detector",
    "InputError",
    "Paper",
    "Study",
    "make_graph",
    "rank_changes",
    "run_study",
    "simulate",
]


def __getattr__(name: str) -> Any:
    """Import JAX at first use, so that `jaxdmon --help` does not wait for it."""
    if name in __all__:
        for package in ("graphs", "detection", "study"):
            if name in (module := import_module(f"jaxdmon.{package}")).__all__:
                return getattr(module, name)
    raise AttributeError(f"module 'jaxdmon' has no attribute {name!r}")
