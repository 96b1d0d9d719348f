"""The nodes, pairs and group that account for a change, each with what was expected and what came.

Only those are named that chance would hardly give among as many candidates.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri, ndtri, rel_entr

from jaxdmon.monitoring.history import Entry, Period, mean_links, shares

MOST_NODES, MOST_PAIRS, CANDIDATE_PAIRS = 20, 10, 2000
CHANCE = 0.01  # that a change names any node, or any pair, that has not moved
LATELY = 4  # snapshots with events. A node that was in none of them had left before the change

Facts = dict[str, Any]


class Scene(NamedTuple):
    before: Period
    after: Period
    lately: Sequence[Entry]  # just before those after, whether ordinary or not
    linked: Sequence[Entry]  # ordinary ones with their pairs; none if those after lack theirs


class Shifts(NamedTuple):
    """Of each cell, in one snapshot."""

    expected: np.ndarray
    observed: np.ndarray
    deviations: np.ndarray


def _bound(candidates: int) -> float:
    return float(-ndtri(CHANCE / 2 / max(candidates, 1)))


class Comparison:
    def __init__(self, before: Sequence[Entry], after: Sequence[Entry], usual: float) -> None:
        """`usual` is the weight that a snapshot `after` would have had without a change."""
        self.earlier = np.array([entry.row["weight"] for entry in before])[:, None]
        self.later = np.array([entry.row["weight"] for entry in after])[:, None]
        self.usual, self.step = usual, min(entry.step for entry in (*before, *after))

    def _root(self, weights: np.ndarray) -> np.ndarray:
        """Anscombe's, whose variance is one `step` for a count of such events."""
        return 2 * np.sqrt(weights + 3 / 8 * self.step)

    def shifts(self, before: np.ndarray, after: np.ndarray, counted: Any = True) -> Shifts:
        """From [snapshots, cells]. Only the `counted` snapshots tell what is usual for a cell.

        One that keeps its weight, or its share of a network that grows or falls, has not moved.
        """
        counted = np.broadcast_to(counted, before.shape)
        count = counted.sum(0).clip(1)
        share = before.sum(0) / (counted * self.earlier).sum(0).clip(1e-30)
        errors = self._root(before) - self._root(share * self.earlier)
        own = np.sqrt((counted * errors**2).sum(0) / (count - 1).clip(1))
        # As in the detector, no cell is held to a finer standard than that of a typical event.
        variance = np.maximum(own, own @ share / max(share.sum(), 1e-30)) ** 2
        variance = np.maximum(variance, self.step)
        ends = share * self.usual, share * self.later.mean()
        expected = after.mean(0).clip(np.minimum(*ends), np.maximum(*ends))
        gaps = np.sort([(self._root(after) - self._root(end)).mean(0) for end in ends], 0)
        # Sampling averages out over snapshots. A cell's own swings need not.
        variance += variance / count - self.step * (1 - 1 / len(after))
        deviations = (gaps[0].clip(0) + gaps[1].clip(max=0)) / np.sqrt(variance)
        # Where most of the network is that far out, its past was too short to tell.
        say = np.minimum(ends[1], after.mean(0))
        if say.any():
            usual = np.quantile(np.abs(deviations), 0.5, weights=say, method="inverted_cdf")
            deviations /= max(usual / ndtri(0.75), 1)
        return Shifts(expected, after.mean(0), deviations)


def _turning(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The G statistic of each node's contact with each community, before against after."""
    common = shares(old + new)
    return 2 * sum(rel_entr(one, common * one.sum(1)[:, None]).sum(1) for one in (old, new))


class Culprits:
    def __init__(self, scene: Scene, usual: float, ids: list[str]) -> None:
        """`usual` is the weight that a snapshot would have had without the change."""
        before, after, lately, linked = scene
        self.before, self.after, self.ids, self.usual = before, after, ids, usual
        self.linked = linked, after.entries
        self.earlier = [entry for entry in before.entries if entry.row["weight"]]
        self.nodes = np.flatnonzero(before.contacts.any(1) | after.contacts.any(1))
        self.is_current = after.contacts.any(1)
        for entry in [entry for entry in lately if entry.row["weight"]][-LATELY:]:
            self.is_current[entry.nodes] = True

    @cached_property
    def comparison(self) -> Comparison:
        return Comparison(self.earlier, self.after.entries, self.usual)

    def _rows(self, entries: Sequence[Entry], column: str) -> np.ndarray:
        rows = np.zeros((len(entries), len(self.ids)))
        for row, entry in zip(rows, entries, strict=True):
            row[entry.nodes] = getattr(entry, column)
        return rows[:, self.nodes]

    @cached_property
    def channels(self) -> dict[str, Shifts]:
        periods = self.earlier, self.after.entries
        weights = {"all": [self._rows(entries, "degree") for entries in periods]}
        if all(entry.sent is not None for entries in periods for entry in entries):
            weights["sent"] = [self._rows(entries, "sent") for entries in periods]
            weights["received"] = [
                (whole - sent).clip(0) for whole, sent in zip(*weights.values(), strict=True)
            ]
        # A node's past begins with its first event, unless that is the usual wait for one.
        counted = weights["all"][0].cumsum(0) > 0
        counted |= weights["all"][0].sum(0) < 3 * self.comparison.step * counted.sum(0)
        counted |= ~counted.any(0)
        return {name: self.comparison.shifts(*of, counted) for name, of in weights.items()}

    def _turns(self) -> np.ndarray:
        """As a multiple of its bound, and beyond how far the nodes turned within the time before."""
        step, freedom = self.comparison.step, max((self.before.sizes > 0).sum() - 1, 1)
        evidence = _turning(self.before.contacts[self.nodes], self.after.contacts[self.nodes])
        count = max(min(len(self.after.entries), len(self.earlier) // 2), 1)
        last = Period(self.earlier[-count:], *self.before.contacts.shape).contacts[self.nodes]
        usual = _turning((self.before.contacts[self.nodes] - last).clip(0), last)
        say = last.sum(1)
        spread = max(step, usual @ say / max(say.sum(), 1e-30) / freedom)
        return np.sqrt(evidence.clip(0) / spread / chdtri(freedom, CHANCE / len(self.nodes)))

    @cached_property
    def links(self) -> tuple[Any, Any] | None:
        """The mean weight of each pair, before and after."""
        if not self.linked[0]:
            return None
        before, after = (mean_links(entries, len(self.ids)) for entries in self.linked)
        return before, after

    def group(self) -> np.ndarray:
        """The nodes with a surplus that have most of it with each other."""
        surplus = self.channels["all"].deviations.clip(0, 3)
        if self.links is None or not (places := np.flatnonzero(surplus > 1)).size:
            return np.zeros(0, int)
        gain = (self.links[1] - self.links[0])[self.nodes[places]][:, self.nodes[places]].maximum(0)
        gain, strength = gain + gain.T, surplus[places]
        for _ in range(20):  # the shift keeps a pair or a star from swinging
            strength = surplus[places] * (gain @ strength) + strength * gain.max()
            strength /= max(strength.max(), 1e-30)
        return places[np.argsort(-strength, kind="stable")[: (strength >= 0.4).sum()]]

    def _what(self, place: int, channel: str) -> str:
        whole, own = self.channels["all"], self.channels[channel]
        ways = [one.deviations[place] for one in self.channels.values()]
        if not whole.observed[place]:
            return "left"
        if not self.before.contacts[self.nodes[place]].any():
            return "arrived"
        if min(max(ways), -min(ways)) > abs(own.deviations[place]) / 2:
            return "reversed"
        return "rose" if own.deviations[place] > 0 else "fell"

    def _described(self, place: int, what: str) -> Facts:
        node, periods = self.nodes[place], (self.before, self.after)
        was, now = (shares(period.contacts[node]) for period in periods)
        homes = [int(one.labels[node].argmax()) for one in periods if one.labels[node].any()]
        towards = int((now - was).argmax() if now.any() else was.argmax())
        amounts = {
            name: {"expected": float(one.expected[place]), "observed": float(one.observed[place])}
            for name, one in self.channels.items()
        }
        return {"node": self.ids[node], "what": what, **amounts.pop("all"), **amounts} | {
            "community_before": homes[0],
            "community_after": homes[-1],
            "towards": towards,
            "before": float(was[towards]),
            "after": float(now[towards]),
        }

    def named(self, alarmed: Collection[Any]) -> Facts:
        """`alarmed` are the local charts that did. Each has found at least its likeliest node."""
        if not self.earlier or not self.after.weight:
            return {"nodes": [], "moved": {}, "group": None, "pairs": []}
        names = [*self.channels]
        deviations = np.array([one.deviations for one in self.channels.values()])
        deviations *= self.is_current[self.nodes]
        sizes = np.abs(deviations).max(0) / _bound(deviations.size)
        turns = self._turns()
        merits, first = np.maximum(sizes, turns), []
        for part in alarmed:
            if part in ("rise", "fall"):
                side = (deviations * (1 if part == "rise" else -1)).max(0)
                first += [side.argmax()] * int(side.max() > 0)
        group = self.group() if "group" in alarmed else np.zeros(0, int)
        group = group[: len(group) * (len(group) > 2)]
        clear = np.flatnonzero(merits > max(1, merits.max() / 4))
        clear = clear[np.argsort(-merits[clear], kind="stable")]
        whats = {
            place: "turned"
            if turns[place] > sizes[place] and place not in first
            else self._what(place, names[np.abs(deviations[:, place]).argmax()])
            for place in (*first, *clear)
        }
        if len(group) and sizes[group].max() >= sizes.max() / 2:
            whats = dict.fromkeys(group.tolist(), "joined") | {
                place: what for place, what in whats.items() if place not in group
            }
        kinds, counts = np.unique([*whats.values()], return_counts=True)
        return {
            "nodes": [self._described(*one) for one in [*whats.items()][:MOST_NODES]],
            "moved": dict(zip(kinds.tolist(), counts.tolist(), strict=True)),
            "group": self._within(group) if "joined" in kinds else None,
            "pairs": self._pairs("pair" in alarmed),
        }

    def _within(self, group: np.ndarray) -> Facts:
        assert self.links is not None
        nodes = self.nodes[group]
        before, after = (float(one[nodes][:, nodes].sum()) for one in self.links)
        return {"expected": before, "observed": after}

    def _pairs(self, alarmed: bool) -> list[Facts]:
        if self.links is None or not (gaps := (self.links[1] - self.links[0]).tocoo()).nnz:
            return []
        count = min(CANDIDATE_PAIRS, gaps.nnz)
        chosen = np.sort(np.argpartition(-np.abs(gaps.data), count - 1)[:count])
        ends = gaps.row[chosen], gaps.col[chosen]
        weights = (np.array([entry.weights_of(*ends) for entry in of]) for of in self.linked)
        found = Comparison(*self.linked, self.usual).shifts(*weights)
        merits = np.abs(found.deviations) / _bound(gaps.nnz)
        merits *= self.is_current[ends[0]] & self.is_current[ends[1]]
        count = max((merits > max(1, merits.max() / 4)).sum(), int(alarmed and merits.any()))
        return [
            {
                "nodes": sorted(self.ids[end[at]] for end in ends),
                "expected": float(found.expected[at]),
                "observed": float(found.observed[at]),
            }
            for at in np.argsort(-merits, kind="stable")[: min(count, MOST_PAIRS)]
        ]
