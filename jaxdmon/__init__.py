"""Tells when the community structure of a changing, attributed network has changed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxdmon.checks import InputError

if TYPE_CHECKING:
    from jaxdmon.study import Cluster, Study, run_study, simulate

__all__ = ["Cluster", "InputError", "Study", "run_study", "simulate"]


def __getattr__(name: str) -> Any:
    """Import JAX at first use, so that `jaxdmon --help` does not wait for it."""
    if name in __all__:
        return getattr(import_module("jaxdmon.study"), name)
    raise AttributeError(f"module 'jaxdmon' has no attribute {name!r}")
