"""The nodes, pairs and group that account for a change, each with what was expected and what came.

Only those are named that chance would hardly give among as many candidates.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import chdtri, ndtri, rel_entr

from jaxdmon.monitoring.comparison import Comparison, Scene, Shifts
from jaxdmon.monitoring.history import Entry, Period, mean_links, shares

MOST_NODES, MOST_PAIRS, CANDIDATE_PAIRS = 20, 10, 2000
CHANCE = 0.01  # that a change names any node, or any pair, that has not moved
LATELY = 4  # snapshots with events. A node that was in none of them had left before the change
FEWEST_IN_A_GROUP = 3

Facts = dict[str, Any]


def _bound(candidates: int) -> float:
    return float(-ndtri(CHANCE / 2 / max(candidates, 1)))


def _clearest(merits: np.ndarray, fewest: int = 0) -> np.ndarray:
    """Those beyond their bound, but for any that are small beside the first."""
    count = max((merits > max(1, merits.max() / 4)).sum(), int(fewest and merits.any()))
    return np.argsort(-merits, kind="stable")[:count]


def _turning(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The G statistic of each node's contact with each community, before against after."""
    common = shares(old + new)
    both = np.array([old, new])
    return 2 * rel_entr(both, common * both.sum(2, keepdims=True)).sum((0, 2))


class Culprits:
    def __init__(self, scene: Scene, usual: float, ids: list[str]) -> None:
        """`usual` is the weight that a snapshot would have had without the change."""
        before, after, lately, linked = scene
        self.before, self.after, self.ids, self.usual = before, after, ids, usual
        self.linked = linked, after.entries
        self.earlier = [entry for entry in before.entries if entry.row["weight"]]
        self.nodes = np.flatnonzero(before.contacts.any(1) | after.contacts.any(1))
        self.is_current = after.contacts.sum(1) > 0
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
        return {
            name: self.comparison.shifts(old, new, counted) for name, (old, new) in weights.items()
        }

    def _turns(self) -> np.ndarray:
        """As a multiple of its bound, beyond how far nodes turned within the time before."""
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

    def _group(self) -> np.ndarray:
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

    def _what(self, place: int) -> str:
        ways = [one.deviations[place] for one in self.channels.values()]
        if not self.channels["all"].observed[place]:
            return "left"
        if not self.before.contacts[self.nodes[place]].any():
            return "arrived"
        gaps = [one.observed[place] - one.expected[place] for one in self.channels.values()]
        if min(max(gaps), -min(gaps)) > abs(gaps[0]):
            return "reversed"
        return "rose" if max(ways) > -min(ways) else "fell"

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

    def _moved(self, alarmed: Collection[Any]) -> tuple[dict[int, str], np.ndarray]:
        """What happened to each place that clearly moved, the clearest first, and the group."""
        deviations = np.array([one.deviations for one in self.channels.values()])
        deviations *= self.is_current[self.nodes]
        sizes, turns = np.abs(deviations).max(0) / _bound(deviations.size), self._turns()
        ways = {"rise": deviations.max(0), "fall": -deviations.min(0)}
        first = [ways[part].argmax() for part in alarmed if part in ways and ways[part].max() > 0]
        moved = {place: self._what(place) for place in first}
        for place in _clearest(np.maximum(sizes, turns)).tolist():
            moved.setdefault(place, "turned" if turns[place] > sizes[place] else self._what(place))
        group = self._group() if "group" in alarmed else np.zeros(0, int)
        if len(group) < FEWEST_IN_A_GROUP or sizes[group].max() < sizes.max() / 2:
            return moved, group[:0]
        joined = dict.fromkeys(group.tolist(), "joined")
        return joined | moved | joined, group

    def named(self, alarmed: Collection[Any]) -> Facts:
        """`alarmed` are the local charts that did. Each has found at least its likeliest node."""
        if not self.earlier or not self.after.weight:
            return {"nodes": [], "moved": {}, "group": None, "pairs": []}
        moved, group = self._moved(alarmed)
        return {
            "nodes": [self._described(*one) for one in islice(moved.items(), MOST_NODES)],
            "moved": dict(Counter(moved.values())),
            "group": self._within(group) if len(group) else None,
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
        return [
            {
                "nodes": sorted(self.ids[end[at]] for end in ends),
                "expected": float(found.expected[at]),
                "observed": float(found.observed[at]),
            }
            for at in _clearest(merits, alarmed)[:MOST_PAIRS]
        ]
