"""What differs between what was normal and the first snapshots of a change, in the data's units."""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from jaxdmon.detection.changes import Change
from jaxdmon.detection.method import Method
from jaxdmon.detection.sentences import tell
from jaxdmon.monitoring.comparison import Scene
from jaxdmon.monitoring.culprits import Culprits
from jaxdmon.monitoring.history import LINKS_AFTER, History, Period, means, shares
from jaxdmon.monitoring.profiles import profiles
from jaxdmon.monitoring.regrouping import regrouping
from jaxdmon.monitoring.words import pooled, rising_words

# A change is described by its start, so the description settles while the change goes on.
SNAPSHOTS_BEFORE = 20
MOST_ATTRIBUTES, MOST_POSTS = 8, 6
NOTABLE_DEVIATIONS = 4.0

Facts = dict[str, Any]


def _is_over(row: Facts, statistic: str) -> bool:
    return row["alarm"] and row.get(f"{statistic}_score", 1) >= row.get(f"{statistic}_limit", 0)


def _normal_before(changes: Sequence[Change], ordinary: np.ndarray) -> Iterator[list[int]]:
    """The latest `ordinary` snapshots before each change, since the one before it became normal."""
    first, ordinary = 0, ordinary.copy()
    for at, change in enumerate(changes):
        last = changes[at - 1]
        if at:
            ordinary[last.began : last.ended or last.relearnt or change.began] = False
            if last.relearnt and (last.ended is None or last.regrouped):
                first = last.relearnt
        times = first + np.flatnonzero(ordinary[first : change.began])[-SNAPSHOTS_BEFORE:]
        if at and last.kind != "brief" and not (last.ended or last.relearnt):  # it is still there
            times = np.arange(last.snapshot, change.began)[-2:]
        yield times.tolist() or [max(change.began - 1, 0)]


def explain_all(
    history: History, changes: Sequence[Change], usual: list[int], ids: list[str], method: Method
) -> list[Facts]:
    """`usual` are the baseline snapshots that the model has not trained on."""
    ordinary = np.array([entry.row["phase"] == "monitoring" for entry in history.entries])
    anchors = [one.snapshot if method.follows else int((~ordinary).sum()) for one in changes]
    ordinary[usual] = True
    if method.follows:
        each = _normal_before(changes, ordinary)
        explainers: Any = (Explainer(history, times, ids, method) for times in each)
    else:
        explainers = repeat(changes and Explainer(history, usual, ids, method))
    ends = [*(change.began for change in changes[1:]), len(ordinary)]
    parts = zip(changes, explainers, ends, history.links_before(anchors), strict=False)
    return [explainer.explain(change, end, kept) for change, explainer, end, kept in parts]


class Explainer:
    def __init__(self, kept: History, usual: list[int], ids: list[str], method: Method) -> None:
        """The `usual` snapshots stand for the time before a change."""
        self.history, self.features, self.times = kept.entries, kept.features, usual
        self.ids, self.method = ids, method
        baseline, k = [self.history[time] for time in usual], kept.width
        self.before = Period(baseline, len(ids), k)
        self.posts = pooled([entry.posts for entry in baseline])
        self.usual = self.before.means
        sizes = (np.bincount(one.labels, minlength=k) for one in baseline)
        each = np.array([means(one.sums_of(k), next(sizes)) for one in baseline])
        seen = np.maximum(np.isfinite(each).sum(0) - 1, 1)
        self.deviation = np.sqrt(np.nansum((each - self.usual) ** 2, 0) / seen)

    def _moved_communities(self, after: Period) -> list[Facts]:
        old, new = (profiles(period, self.ids, self.features) for period in (self.before, after))
        known = [one if one["nodes"] else other for one, other in zip(old, new, strict=True)]
        periods = {"before": self.before, "after": after}
        distance = np.abs(shares(self.before.blocks.ravel()) - shares(after.blocks.ravel()))
        distance = distance.reshape(after.blocks.shape).sum(1)
        distance += np.abs(shares(self.before.sizes) - shares(after.sizes))
        return [
            {name: known[at][name] for name in ("community", "name", "mostly")}
            | {
                f"{what}_{when}": float(value)
                for when, period in periods.items()
                for what, value in (
                    ("nodes", period.sizes[at] / len(period.entries)),
                    ("weight", period.blocks[at].sum() / 2 / len(period.entries)),
                    ("within", period.mixing[at, at]),
                )
            }
            for at in np.argsort(-distance, kind="stable")
            if self.before.sizes[at] + after.sizes[at]
        ]

    def _moved_attributes(self, after: Period) -> list[Facts]:
        """Each attribute once: for all nodes if it moved there, or else where it moved most."""
        now, named = after.means, self.features.named
        sizes = np.append(after.sizes.sum(), after.sizes)[:, None] / len(after.entries)
        # One node more or less of a category is not news, however steady the baseline was.
        is_level = np.array([level is not None for _, level in named], bool)
        rounding = 100 * np.finfo(after.entries[0].sums.dtype).eps
        grain = np.where(is_level, 1 / np.maximum(sizes, 1), rounding * np.abs(self.usual) + 1e-30)
        moves = np.nan_to_num(np.abs(now - self.usual) / np.maximum(self.deviation, grain))
        groups = np.where(moves[0] >= NOTABLE_DEVIATIONS, 0, moves.argmax(0))
        return [
            {
                "attribute": named[at][0],
                "level": named[at][1],
                "community": int(groups[at]) - 1 if groups[at] else None,
                "before": float(self.usual[groups[at], at]),
                "after": float(now[groups[at], at]),
            }
            for at in np.argsort(-moves.max(0), kind="stable")[:MOST_ATTRIBUTES]
            if moves[:, at].max() >= NOTABLE_DEVIATIONS
        ]

    def _described(self, change: Change, end: int) -> range:
        """The snapshots that stand for a change: what is true at its alarm."""
        stop = min(change.snapshot + 1 + LINKS_AFTER, end, change.ended or end)
        # From there on, the communities are those of the new model.
        stop = min(stop, change.relearnt or stop) if change.regrouped else stop
        return range(max(change.began, change.snapshot - 1), max(stop, change.snapshot + 1))

    def _expected_weight(self, times: range) -> float:
        """With a cycle, that of these places in it."""
        rows = [self.history[time].row for time in times]
        expected = [row.get("weight_expected", np.nan) for row in rows]
        is_forecast = np.isfinite(expected).all() and rows[0].get("cycle", 1) > 1
        is_forecast &= not all(one.row["alarm"] for one in self.before.entries[-2:])
        return float(np.mean(expected)) if is_forecast else self.before.weight

    def _linked(self, kept: list[int], described: range) -> list[int]:
        """Of the snapshots that have `kept` their pairs, the usual ones, or else the earliest."""
        kept = [time for time in kept if time < described.start]
        times = [time for time in kept if time in self.times] or kept[: LINKS_AFTER + 1]
        return times if all(self.history[time].links for time in (*times, *described)) else []

    def _measures(self, after: Period, usual: float) -> Facts:
        periods = {"before": self.before, "after": after}

        def both(measure: Callable[[Period], Any]) -> Facts:
            return {when: measure(period) for when, period in periods.items()}

        return {
            "weight": {"before": usual, "after": after.weight},
            "events": both(lambda one: round(one.events)),
            "node_count": both(lambda one: float(one.sizes.sum() / len(one.entries))),
            "between_communities": both(lambda one: one.between),
            "between_categories": [
                {"attribute": name}
                | {when: float(np.divide(*one.crossing[at])) for when, one in periods.items()}
                for at, name in enumerate(self.features.categories)
                if self.before.crossing[at, 1] and after.crossing[at, 1]
            ],
            "mixing": both(lambda one: one.mixing.round(4).tolist()),
            "communities": self._moved_communities(after),
            "attributes": self._moved_attributes(after),
        }

    def explain(self, change: Change, end: int, kept: list[int]) -> Facts:
        """`end` is where the next change began, or the history ends."""
        described = self._described(change, end)
        entries, linked = [self.history[at] for at in described], self._linked(kept, described)
        after, usual = Period(entries, *self.before.labels.shape), self._expected_weight(described)
        normal = self.history[change.relearnt] if change.regrouped and change.relearnt else None
        posts = [
            {"snapshot": entry.row["snapshot"], "node": node, "text": text}
            for entry in self.history[change.snapshot : described.stop]
            for node, text in entry.posts.furthest
        ]
        words = rising_words(self.posts, pooled([entry.posts for entry in entries]))
        # Those that joined later would be described by snapshots in which they had not yet moved.
        statistics = [
            name
            for name in dict.fromkeys(moved.statistic for moved in change.movements)
            if any(_is_over(entry.row, name) for entry in entries)
        ]
        local = [one.part for one in change.movements if one.statistic == "local"]
        lately = self.history[max(described.start - SNAPSHOTS_BEFORE, 0) : described.start]
        scene = Scene(self.before, after, lately, [self.history[time] for time in linked])
        facts = {
            "snapshot": change.snapshot,
            "start": self.history[change.snapshot].row["start"],
            "began": change.began,
            "ended": change.ended,
            "kind": change.kind,
            "size": round(change.size, 1),
            "normal_from": change.relearnt if change.ended is None else None,
            "compared_with": self.times,
            "pairs_compared_with": linked,
            "described_from": described.start,
            "described_until": described[-1],
            "statistics": statistics,
            "movements": [
                {"statistic": one.statistic, "direction": one.direction}
                | {"communities": [*one.communities], "part": one.part}
                for one in change.movements
            ],
            "regrouping": regrouping(scene, normal, self.ids),
            **self._measures(after, usual),
            **Culprits(scene, usual, self.ids).named(local * ("local" in statistics)),
            "words": words,
            "posts": posts[:MOST_POSTS] if words or "attributes" in statistics else [],
        }
        first = {moved.statistic: str(moved) for moved in reversed(change.movements)}
        summary = tell(facts, {self.method.statistic(name): first[name] for name in statistics})
        return {"snapshot": change.snapshot, "summary": summary} | facts
