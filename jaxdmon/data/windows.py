"""Cutting time into windows that align to the clock, and whether events cover one whole."""

import math
import re
import zoneinfo
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxdmon.data.lengths import DAY, MONTHS, SECONDS, is_plain, parse_length
from jaxdmon.data.options import EventOptions
from jaxdmon.data.readers.times import FIRST_UNIX_TIME, LATEST
from jaxdmon.support.checks import InputError, TimeError, require
from jaxdmon.support.wording import quoted

MOST_SNAPSHOTS = 100_000


@dataclass
class Windows:
    every: str
    timezone: str = EventOptions.timezone

    def __post_init__(self) -> None:
        count, unit = parse_length(self.every)
        self.every = f"{count.normalize():f}{unit}"
        if self.timezone != "UTC":
            zones = {name.casefold(): name for name in zoneinfo.available_timezones()}
            form = f"--timezone is a name such as Europe/Paris, not {quoted(str(self.timezone))}"
            require(str(self.timezone).casefold() in zones, form)
            self.timezone = zones[self.timezone.casefold()]

    @property
    def dated(self) -> bool:
        return bool(parse_length(self.every)[1])

    @property
    def shortest(self) -> float:
        """The length of a window, or of one that holds February."""
        count, unit = parse_length(self.every)
        return float(count) * (SECONDS.get(unit) or MONTHS.get(unit, 0) * 28 * DAY or 1)

    def moment(self, option: str, value: Any) -> float:
        """A time that the user typed."""
        text = str(value).strip()
        try:
            is_date = re.fullmatch(r"(19|20)\d\d(\d{4})?", text) or not is_plain(text)
            if not (self.dated and is_date):
                require(abs(float(text)) < (LATEST if self.dated else math.inf), "")
                return float(text)
            require(re.match(r"\d{4}", text), "")  # any other order could be misread
            stamp = pd.Timestamp(text)
        except ValueError:
            example = "a time such as 2024-01-31 or 2024-01-31T14:30" if self.dated else "a number"
            raise InputError(f"{option} must be {example}, not {quoted(text)}") from None
        return stamp.timestamp() if stamp.tz else self._instants(pd.DatetimeIndex([stamp]))[0]

    def _local(self, times: Any) -> pd.DatetimeIndex:
        stamps = np.floor(np.atleast_1d(times)).astype(np.int64).astype("datetime64[s]")
        return pd.DatetimeIndex(stamps, tz="UTC").tz_convert(self.timezone).tz_localize(None)

    def _instants(self, local: pd.DatetimeIndex, summer: bool = True) -> np.ndarray:
        """`summer` chooses the first of two readings, where clocks go back."""
        zoned = local.tz_localize(self.timezone, np.full(len(local), summer), "shift_forward")
        return zoned.as_unit("s").asi8.astype(float)

    def boundaries(self, first: float, last: float) -> np.ndarray:
        """From the start of the window that holds `first` to the end of that which holds `last`."""
        count, unit = parse_length(self.every)
        length = self.shortest
        if (needed := (last - first) / length) > MOST_SNAPSHOTS:
            span = " to ".join(self.labels([first, last], exact=True))
            raise TimeError(
                f"--every {self.every} cuts {span} into {needed:,.0f} snapshots, and the limit is "
                f"{MOST_SNAPSHOTS:,}: use longer windows, or set --since and --until"
            )
        steps = np.arange(-1, int(needed) + 4)
        if not unit:
            edges = np.array([float((math.floor(first / length) + int(n)) * count) for n in steps])
        else:
            edges = self._by_the_clock(first, steps, int(count), unit)
        inside = np.searchsorted(edges, [first, last], "right")
        return edges[inside[0] - 1 : inside[1] + 1]

    def _by_the_clock(self, first: float, steps: np.ndarray, count: int, unit: str) -> np.ndarray:
        start = self._local(first)[0]
        if unit in MONTHS:
            months = count * MONTHS[unit]
            local = ((start.year * 12 + start.month - 1) // months + steps) * months - 1970 * 12
            return self._instants(pd.DatetimeIndex(local.astype("M8[M]").astype("M8[s]")))
        length = count * SECONDS[unit]
        origin = start.normalize() - pd.Timedelta(days=start.weekday() * (unit == "w"))
        slack = np.arange(1, 7200 // length + 2)  # for the hour that clocks skip or repeat
        steps = np.concatenate([steps[0] - slack[::-1], steps, steps[-1] + slack])
        steps = steps + int((start - origin).total_seconds()) // length
        local = pd.DatetimeIndex(np.datetime64(origin, "s") + (steps * length).astype("m8[s]"))
        return np.union1d(self._instants(local), self._instants(local, summer=length > 3600))

    def cycles(self) -> dict[int, str]:
        """The day, the week and the year, where windows fit them, by their lengths in windows."""
        count, unit = parse_length(self.every)
        if not unit or unit in MONTHS:
            months = int(count) * MONTHS.get(unit, 0)
            return {12 // months: "year"} if 0 < months < 12 and 12 % months == 0 else {}
        length, spans = int(count) * SECONDS[unit], {DAY: "day", 7 * DAY: "week"}
        cycles = {
            span // length: name
            for span, name in spans.items()
            if span > length and span % length == 0
        }
        return cycles | ({round(365 * DAY / length): "year"} if length < 90 * DAY else {})

    def phases(self, boundaries: np.ndarray) -> list[dict[int, float]]:
        """How far the middle of each window lies into each cycle, by the local clock."""
        cycles = self.cycles()
        if not cycles:
            return [{}] * (len(boundaries) - 1)
        local = self._local((boundaries[:-1] + boundaries[1:]) / 2)
        day = (local - local.normalize()).total_seconds().to_numpy() / DAY
        days = local.day_of_year - 1 - (local.is_leap_year & (local.day_of_year > 59))
        each = {"day": day, "week": (local.day_of_week + day) / 7, "year": (days + day) / 365}
        rows = np.array([each[name] for name in cycles.values()], np.float32).T
        return [dict(zip(cycles, row, strict=True)) for row in rows]

    def labels(self, times: Any, exact: bool = False, dated: bool = True) -> list[str]:
        """Local ISO times, as fine as the windows. Times that are not `dated` stay numbers."""
        count, unit = parse_length(self.every)
        if not (unit and dated):
            return [f"{time:.15g}" for time in times]
        by_day = unit in MONTHS or count * SECONDS[unit] % DAY == 0
        form = "%Y-%m-%d" if by_day and not exact else "%Y-%m-%d %H:%M:%S"
        return list(self._local(times).strftime(form))


def counts_from_zero(first: float, last: float) -> bool:
    """Whether times are seconds since a recording began, and so have no dates worth showing."""
    return 0 <= first < 30 * DAY and last < FIRST_UNIX_TIME


# So few events may be missing by chance from a window that is whole.
FEW_EVENTS = 5


def looks_whole(times: np.ndarray, others: np.ndarray, first: float, last: float) -> bool:
    """Whether a window seen only from share `first` to share `last` of its length lacks too few
    events to matter. `others` are the boundaries of whole windows, and `times` ascend."""
    starts, lengths = others[:-1], np.diff(others)
    counts = np.diff(np.searchsorted(times, others))
    if not counts.any():
        return False
    slack = 1e-9 * lengths  # for the rounding of a share
    seen = np.searchsorted(times, np.minimum(starts + last * lengths + slack, others[1:] - slack))
    seen -= np.searchsorted(times, starts + first * lengths - slack)
    typical = np.median(counts[counts > 0])
    spread = 1.48 * np.median(np.abs(counts[counts > 0] - typical))
    missing = typical * (1 - seen.sum() / counts.sum())
    return bool(missing <= max(min(FEW_EVENTS, typical / 4), min(typical / 10, spread / 2)))


def stray_ends(times: np.ndarray, window: float, late: int) -> tuple[int, int]:
    """How many of the first and of the last times lie so far from the rest as to be mistakes.

    A last one is already too far when the real ones would be more than `late` windows behind it.
    """
    few = min(max(len(times) // 100, int(len(times) > 20)), 1000)
    if not few:
        return 0, 0
    rest = times[few:-few]
    far = max(10 * (rest[-1] - rest[0]), 50 * window)
    ahead = min(far, max(late * window, 10 * np.diff(rest[-100_000:]).max()))
    early, last = np.diff(times[: few + 1]) > far, np.diff(times[-few - 1 :]) > ahead
    return int(early.any() * (few - early[::-1].argmax())), int(last.any() * (few - last.argmax()))
