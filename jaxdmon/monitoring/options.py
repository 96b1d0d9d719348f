"""The options of `monitor`, in a module light enough for `--help`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any

from jaxdmon.data.options import AttributeOptions, EventOptions, PostOptions
from jaxdmon.support.settings import option

STATE, TOLD = "state/monitor.zip", "state/told.json"


@dataclass(frozen=True)
class DetectorOptions:
    """the detector"""

    method: Any = option("NAME", "calibrated (the default), paper, lad, scpd, blocks, or your own")
    false_alarm: float | None = option("X", "its chance within the horizon", key="false_alarm")
    frozen: bool | None = option("", "compare all snapshots with the baseline alone", key="frozen")
    horizon: int | None = option("N", "in snapshots", key="horizon")
    period: int | None = option("N", "snapshots in a cycle; found by default", key="period")
    statistics: Any = option("NAME,...", "which to watch", key="statistics")
    communities: int | None = option("N", "their number; chosen by default", key="k")
    set: Mapping[str, Any] | None = option("KEY=VALUE", "any key of the method, as in a study")
    plugins: Any = option("FILE.py", "a program with methods, statistics, charts or encoders")
    exclude: Collection[int] = option("3,16-17", "odd baseline snapshots", ())
    seed: int = option("N", "of the random choices", 0)


@dataclass(frozen=True)
class Options(DetectorOptions, PostOptions, AttributeOptions, EventOptions):
    """snapshots"""

    every: Any = option("LENGTH", "of a snapshot: 10min, 1d, 1w, 1mo, or a plain number")
    baseline: int | None = option("N", "how many first snapshots are ordinary; chosen by default")
    undirected: bool = option("", "ignore who is the source, and who the target", False)


# The options that stand for a key of the method.
KEYS = {
    one.name: f"method.{one.metadata['key']}" for one in fields(Options) if "key" in one.metadata
}
