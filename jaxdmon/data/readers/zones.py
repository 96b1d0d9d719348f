"""Local times to instants, by the one zone database that also cuts the windows."""

import zoneinfo
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from jaxdmon.support.checks import TimeError
from jaxdmon.support.wording import quoted

QUARTER = 900  # clocks change on quarters of an hour


def offsets(local: np.ndarray, zone: str) -> np.ndarray:
    """Seconds ahead of UTC. An hour that repeats is its second, and a skipped one moves on."""
    places, quarters = pd.factorize((local // QUARTER).astype(np.int64) * QUARTER)
    naive = pd.DatetimeIndex(quarters.astype("M8[s]"))
    zoned = naive.tz_localize(
        zoneinfo.ZoneInfo(zone), np.zeros(len(naive), bool), timedelta(hours=1)
    )
    return (quarters - zoned.asi8)[places]


def named_offsets(local: np.ndarray, name: str, zone: str) -> np.ndarray | float:
    """Of times that end in a zone's name, or in an abbreviation that the user's `zone` has."""
    if name in ("UTC", "GMT", "UT", "Z"):
        return 0.0
    if "/" in name and name in zoneinfo.available_timezones():
        return offsets(local, name)
    years = pd.unique(local.astype("M8[s]").astype("M8[Y]")).astype(int) + 1970
    own = zoneinfo.ZoneInfo(zone)
    days = [datetime(year, month, 1, tzinfo=own) for year in years for month in range(1, 13)]
    meant = {day.utcoffset() or timedelta() for day in days if day.tzname() == name}
    if not meant:
        cure = "give the --timezone that it belongs to, or write offsets such as +01:00"
        raise TimeError(f"{quoted(name)} is no time zone of {zone}, and may mean several: {cure}")
    return meant.pop().total_seconds() if len(meant) == 1 else offsets(local, zone)
