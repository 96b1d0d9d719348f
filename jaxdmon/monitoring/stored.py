"""The classes in a saved monitor. Their names and fields are its format."""

from jaxdmon.charts.control import ChartState
from jaxdmon.charts.scan import Baseline, Memory, Precision
from jaxdmon.detection import Calibrated, Detector, Paper
from jaxdmon.detection.calibrated import Limits
from jaxdmon.detection.changes import Change, Follower, Movement, Tracker
from jaxdmon.detection.inputs import Encoder
from jaxdmon.detection.intake import Intake
from jaxdmon.detection.models import Model, OwnPartition
from jaxdmon.detection.paper_detector import PaperDetector
from jaxdmon.io.features import Features
from jaxdmon.io.feed import Feed
from jaxdmon.io.ledger import Ledger
from jaxdmon.io.windows import Windows
from jaxdmon.monitoring.history import Entry
from jaxdmon.monitoring.words import Talk

PARTS = {
    *(Feed, Windows, Ledger, Features, Entry, Talk),
    *(Detector, Calibrated, Intake, Model, OwnPartition, Encoder),
    *(Limits, Baseline, Precision, Memory, Tracker, Follower, Change, Movement),
    *(PaperDetector, Paper, ChartState),
}
