"""Studies as users run them: simulation, with a folder, figures and a cluster around it."""

from jaxdmon.study.cluster import Cluster
from jaxdmon.study.results import Study, Traces
from jaxdmon.study.run import run_study, simulate

__all__ = ["Cluster", "Study", "Traces", "run_study", "simulate"]
