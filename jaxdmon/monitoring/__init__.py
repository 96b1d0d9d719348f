"""Real networks: from named nodes to explained changes, one export after another."""

from jaxdmon.monitoring.job import monitor, read_snapshots
from jaxdmon.monitoring.outcome import Outcome
from jaxdmon.monitoring.stream import Monitor

__all__ = ["Monitor", "Outcome", "monitor", "read_snapshots"]
