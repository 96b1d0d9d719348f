"""From scores to changes: when one began, what moved, and what became of it."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jaxdmon.charts.episodes import BRIEF
from jaxdmon.charts.reference import LASTING
from jaxdmon.detection.method import Method, Part, Scores, Statistic

# How far back a change may have begun: the longest moving average of the default method.
REACH = 50
MOST_PARTS = 3
# A change is gradual if a ramp is this much likelier than a step, as a logarithm.
RAMP_EVIDENCE = 1.0


class Movement(NamedTuple):
    statistic: str
    direction: str  # `up` or `down`
    deviations: float  # the mean shift, in deviations of one baseline snapshot; NaN if unknown
    communities: tuple[int, ...] = ()  # where it moved most; a pair for mixing
    part: str | int | None = None  # the kind of activity, or an attribute's column
    subject: str = ""

    def __str__(self) -> str:
        if math.isnan(self.deviations):
            return f"{self.subject} went over its limit"
        return f"{self.subject} went {self.direction} by {abs(self.deviations):.1f} deviations"


@dataclass
class Change:
    snapshot: int  # where it was seen
    began: int  # the most likely first snapshot
    ended: int | None = None  # the first snapshot that was ordinary again
    relearnt: int | None = None  # the snapshot with which it became the new normal
    movements: list[Movement] = field(default_factory=list)
    kind: str = "brief"  # so far; or `lasting`, or `gradual`
    regrouped: bool = False  # the model learnt other communities from it

    @property
    def size(self) -> float:
        """Its largest movement, in deviations; 0 if that is unknown."""
        return float(np.nan_to_num([0, *(abs(one.deviations) for one in self.movements)]).max())


@dataclass
class Alarm:
    """A chart that has alarmed during the open change."""

    statistic: str
    chart: int
    snapshot: int
    began: int
    movements: list[Movement]


def _step_merits(residuals: np.ndarray) -> np.ndarray:
    """Twice the log likelihood of a shift in the first n of [..., snapshots, dimensions]."""
    totals = residuals.cumsum(-2, dtype=float)
    return (totals**2).sum(-1) / np.arange(1, totals.shape[-2] + 1)


def likeliest_length(residuals: np.ndarray) -> Any:
    return 1 + _step_merits(residuals).argmax(-1)


def _is_ramp(residuals: np.ndarray) -> bool:
    """Whether [snapshots, dimensions] end in a ramp of over `LASTING`, rather than a step."""
    backwards, lengths = residuals[::-1], np.arange(1, len(residuals) + 1)
    ramps = (lengths[:, None] - np.arange(len(lengths))).clip(0)
    merits = ((ramps @ backwards) ** 2).sum(1) / (ramps**2).sum(1)
    step = _step_merits(backwards).max()
    return bool(merits.argmax() >= LASTING and merits.max() - step > 2 * RAMP_EVIDENCE)


def _movements(statistic: Statistic, chart: int, shifts: dict[str, np.ndarray]) -> list[Movement]:
    shift, movements = shifts[statistic.name][chart], []
    for place in np.argsort(-np.abs(shift))[:MOST_PARTS].tolist():
        if abs(size := float(shift[place])) >= np.abs(shift).max() / 2:
            part = Part(statistic.name)
            if statistic.locate:
                part = statistic.locate(chart, place, shifts)
            elif len(shift) > 1:
                part = Part(f"value {place} of {statistic.name}", part=place)
            direction = "up" if size > 0 else "down"
            movements.append(Movement(statistic.name, direction, size, *part[1:], part.subject))
    return movements


@dataclass
class Tracker:
    changes: list[Change] = field(default_factory=list)
    alarms: list[Alarm] = field(default_factory=list)
    recent: list[dict[str, np.ndarray]] = field(default_factory=list)  # residuals
    alarmed: int = -1  # the last snapshot with an alarm

    @property
    def open(self) -> Change | None:
        return self.changes[-1] if self.alarms else None

    def add(self, method: Method, time: int, scores: Scores) -> None:
        charts = [
            (ratio, name, chart)
            for name, ratios in scores.ratios.items()
            for chart, ratio in enumerate(np.ravel(ratios).tolist())
            if not math.isnan(ratio)
        ]
        over = sorted((one for one in charts if one[0] > 1), reverse=True)
        ordinary = int(bool(charts) and not over if scores.ordinary is None else scores.ordinary)
        residuals = {name: np.nan_to_num(rows) for name, rows in (scores.residuals or {}).items()}
        if self.open and ordinary:
            self._end(max(time + 1 - ordinary, self.alarmed + 1))
        elif ordinary and scores.ordinary is not None and self.changes:  # the last one is undone
            self.changes[-1].ended, self.changes[-1].kind = time, "brief"
        elif self.open and scores.further:
            self._give_way(residuals)
        self.recent = [*self.recent[-REACH:], residuals]
        self.alarmed = time if over else self.alarmed
        for _, name, chart in over:
            if all((alarm.statistic, alarm.chart) != (name, chart) for alarm in self.alarms):
                past = self._series(name)[::-1, chart] if name in residuals else np.zeros((1, 1))
                length = int(likeliest_length(past)) + method.statistic(name).lag
                if not self.alarms:
                    self.changes.append(Change(time, time + 1 - length))
                unknown = Movement(name, "up", math.nan, subject=name)
                self.alarms.append(Alarm(name, chart, time, time + 1 - length, [unknown]))
        if change := self.open:
            self._describe(method, time)
            if scores.settled or (
                change.kind == "brief" and over and time - change.snapshot >= LASTING - 1
            ):
                lead = self.alarms[0]
                is_ramp = lead.statistic in residuals and _is_ramp(
                    self._series(lead.statistic)[:, lead.chart]
                )
                change.kind = "gradual" if is_ramp else "lasting"
            if scores.settled:
                change.relearnt, self.alarms, self.recent = time, [], []

    def _end(self, ended: int) -> None:
        change = self.changes[-1]
        # What alarmed after that was the return itself.
        earlier = (alarm for alarm in self.alarms if alarm.snapshot < ended)
        change.ended, change.movements = ended, [m for one in earlier for m in one.movements]
        change.kind = "brief" if ended - change.snapshot < LASTING + BRIEF else change.kind
        self.alarms, self.recent = [], []

    def _give_way(self, residuals: dict[str, np.ndarray]) -> None:
        """To a new change. The open one lasts if half of it is still there."""
        lead = self.alarms[0]
        before, now = (one[lead.statistic][lead.chart] for one in (self.recent[-1], residuals))
        if now @ before > before @ before / 2 and self.changes[-1].kind == "brief":
            self.changes[-1].kind = "lasting"
        self.alarms, self.recent = [], []

    def _series(self, name: str) -> np.ndarray:
        return np.array([residuals[name] for residuals in self.recent])

    def _describe(self, method: Method, time: int) -> None:
        """Each alarm by the snapshots that its shift has lasted, until those are out of reach."""
        series = {name: self._series(name) for name in self.recent[-1]}
        for alarm in self.alarms:
            first = (
                len(self.recent) - 1 - (time - alarm.began) + method.statistic(alarm.statistic).lag
            )
            if first >= 0 and alarm.statistic in series:
                stop = first + likeliest_length(series[alarm.statistic][first:, alarm.chart])
                shifts = {name: rows[first:stop].mean(0) for name, rows in series.items()}
                alarm.movements = _movements(method.statistic(alarm.statistic), alarm.chart, shifts)
        self.changes[-1].movements = [moved for one in self.alarms for moved in one.movements]
