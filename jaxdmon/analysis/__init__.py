"""One graph with named nodes: its communities and its ties, as tables, pictures and files."""

from jaxdmon.analysis.communities import Communities, find_communities
from jaxdmon.analysis.partition import modularity
from jaxdmon.analysis.planted import agm
from jaxdmon.analysis.ties import Ties, measure_ties

__all__ = ["Communities", "Ties", "agm", "find_communities", "measure_ties", "modularity"]
