"""From alarms to changes: when one began, what moved, and whether it has ended."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jaxdmon.detection.readings import Channel, channels

# The log likelihood ratio at which a channel counts as back at its baseline.
RETURN_EVIDENCE = 8.0
# A large change that merely shrinks has not ended, so no shift counts as larger than this.
LARGEST_SHIFT = 4.0
# After so many calm snapshots, an alarm from elsewhere is not the return, and must not wait for it.
CALM_BEFORE_THE_NEXT = 3
MOST_PARTS = 3


class Movement(NamedTuple):
    statistic: str
    direction: str  # `up` or `down`
    deviations: float  # the mean shift, in deviations of one baseline snapshot
    communities: tuple[int, ...] = ()  # where it moved most; a pair for mixing
    part: str | int | None = None  # the kind of activity, or an attribute's column

    def __str__(self) -> str:
        if self.statistic == "mixing":
            first, second = self.communities
            where = (
                f"within community {first}"
                if first == second
                else f"between communities {first} and {second}"
            )
            what = f"the share of edges {where}"
        elif self.statistic == "sizes":
            what = f"the size of community {self.communities[0]}"
        elif self.statistic == "attributes":
            what = f"attribute {self.part}" + "".join(
                f" in community {c}" for c in self.communities
            )
        else:
            what = self.statistic + (
                f" {self.part} communities" if self.part in ("within", "between") else ""
            )
        sentence = f"{what} went {self.direction} by {abs(self.deviations):.1f} deviations"
        if self.statistic == "modularity" and self.communities:
            sentence += f", most in community {', '.join(map(str, self.communities))}"
        return sentence


@dataclass
class Change:
    snapshot: int  # where it was seen
    began: int  # the most likely first snapshot
    ended: int | None = None  # the first snapshot that was ordinary again
    relearnt: int | None = None  # the last snapshot of the new baseline, if it became one
    movements: list[Movement] = field(default_factory=list)


def onset(residuals: np.ndarray) -> int:
    """The most likely start of a shift that lasts to the end of [snapshots, dimensions]."""
    tails = residuals[::-1].cumsum(0)
    evidence = (tails**2).sum(1) / np.arange(1, len(tails) + 1)
    return len(tails) - 1 - int(evidence.argmax())


class Follower:
    """One channel during a change: its mean shift, and a CUSUM for its return to the baseline."""

    def __init__(self, residuals: np.ndarray, dimensions: float, correlation: float) -> None:
        self.total, self.count = residuals.sum(0), len(residuals)
        self.dimensions, self.trust = dimensions, 1 - correlation / 2
        self.evidence = 0.0
        self.calm = 0  # how many of the latest snapshots spoke for a return
        self.pending = np.zeros_like(self.total)

    @property
    def shift(self) -> np.ndarray:
        return self.total / self.count

    def add(self, residual: np.ndarray) -> None:
        length = max(float(np.linalg.norm(self.shift)), 1e-9)
        # Part of the estimated shift is noise, which later snapshots will not repeat.
        expected = np.clip(length - self.dimensions / self.count / length, 0.5, LARGEST_SHIFT)
        along = np.clip(residual @ self.shift / length, -expected / 2, None)
        gain = self.trust * expected * (expected / 2 - along)
        self.evidence = float(np.clip(self.evidence + gain, 0, 2 * RETURN_EVIDENCE))
        self.pending, self.calm = self.pending + residual, self.calm + 1
        if self.evidence == 0:
            self.total, self.count = self.total + self.pending, self.count + self.calm
            self.pending, self.calm = 0 * self.pending, 0


def _movements(index: int, shift: np.ndarray, k: int) -> list[Movement]:
    statistic, part = channels(k)[index]
    largest = np.argsort(-np.abs(shift))[: 1 if statistic == "attributes" else MOST_PARTS]
    movements = []
    for place in map(int, largest[np.abs(shift[largest]) >= np.abs(shift).max() / 2]):
        moved = Movement(statistic, "up" if shift[place] > 0 else "down", float(shift[place]))
        if statistic == "mixing":
            moved = moved._replace(
                communities=tuple(int(side[place]) for side in np.triu_indices(k))
            )
        elif statistic == "sizes":
            moved = moved._replace(communities=(place,))
        elif statistic == "attributes":
            moved = moved._replace(communities=(part,) if isinstance(part, int) else (), part=place)
        elif statistic == "activity":
            moved = moved._replace(part=part)
        movements.append(moved)
    return movements


def _locate(moved: Movement, mixing: np.ndarray, k: int) -> Movement:
    """Name the communities whose own share of edges went furthest the way that modularity did."""
    if moved.statistic != "modularity":
        return moved
    rows, columns = np.triu_indices(k)
    within = mixing[: len(rows)][rows == columns] * np.sign(moved.deviations)
    leading = [int(c) for c in np.argsort(-within) if within[c] > max(within.max() / 2, 0)]
    return moved._replace(communities=tuple(leading[:MOST_PARTS]))


class Tracker:
    """Follows each channel that alarms. A change is over when all of them are back."""

    def __init__(self, k: int, dimensions: np.ndarray, correlation: np.ndarray, reach: int) -> None:
        self.k, self.dimensions, self.correlation, self.reach = k, dimensions, correlation, reach
        self.recent: list[np.ndarray] = []  # residuals, as far back as a change may have begun
        self.followers: dict[int, Follower] = {}
        self.changes: list[Change] = []

    @property
    def open(self) -> Change | None:
        return self.changes[-1] if self.followers else None

    def add(self, time: int, residuals: np.ndarray, known: np.ndarray, scores: np.ndarray) -> None:
        """`residuals` are [channels, dimensions] in deviations, and a score above 1 is an alarm."""
        self.recent = [*self.recent[-self.reach :], residuals]
        for index, follower in self.followers.items():
            if known[index]:
                follower.add(residuals[index])
        alarmed = [int(index) for index in np.argsort(-scores) if scores[index] > 1]
        # While all seem to be returning, another alarm is the return itself, or the next change.
        returning = self.followers and all(one.calm for one in self.followers.values())
        for index in alarmed:
            if index not in self.followers and not returning:
                series = np.array([row[index] for row in self.recent])
                series = series[onset(series) :]
                if not self.followers:
                    self.changes.append(Change(time, time + 1 - len(series)))
                self.followers[index] = Follower(
                    series, self.dimensions[index], self.correlation[index]
                )
        if self.open is not None:
            self._review(self.open, time, not set(alarmed) <= set(self.followers))

    def _review(self, change: Change, time: int, next_is_due: bool) -> None:
        followers = self.followers.items()
        latest = self.recent[-(time + 1 - change.began) :]
        mixing = np.sum([row[channels(self.k).index(Channel("mixing"))] for row in latest], axis=0)
        change.movements = [
            _locate(moved, mixing, self.k)
            for index, follower in followers
            for moved in _movements(index, follower.shift, self.k)
        ]
        calm = min(follower.calm for _, follower in followers)
        is_back = all(follower.evidence >= RETURN_EVIDENCE for _, follower in followers)
        if is_back or (next_is_due and calm >= CALM_BEFORE_THE_NEXT):
            change.ended = time + 1 - calm
            self.followers, self.recent = {}, []
