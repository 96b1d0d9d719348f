from .communities.find import find_communities as find_communities
from .communities.planted import agm as agm
from .communities.scoring import modularity as modularity
from .communities.ties import measure_ties as measure_ties
from .data.inspection import inspect_file as inspect_file
from .data.named import as_network as as_network
from .detection.blocks import Blocks as Blocks
from .detection.calibrated.method import Calibrated as Calibrated
from .detection.charted import Charted as Charted
from .detection.detector import Detector as Detector
from .detection.method import Method as Method, Scores as Scores, Statistic as Statistic
from .detection.paper import Paper as Paper
from .detection.spectral import LAD as LAD, SCPD as SCPD
from .graphs import make_graph as make_graph
from .monitoring.job import monitor as monitor, read_snapshots as read_snapshots
from .monitoring.monitor import Monitor as Monitor
from .monitoring.ranking import rank_changes as rank_changes
from .simulation.study.cluster import Cluster as Cluster
from .simulation.study.results import Study as Study
from .simulation.study.run import run_study as run_study, simulate as simulate
from .support.checks import InputError as InputError
