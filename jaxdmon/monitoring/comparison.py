"""How far nodes or pairs lie from their own past, in the snapshots of a change."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from jaxdmon.monitoring.history import Entry, Period

SHORT = 5  # snapshots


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
        # A short past does not tell the spread, so the other cells do.
        say = np.minimum(ends[1], after.mean(0))
        if len(before) < SHORT and say.any():
            usual = np.quantile(np.abs(deviations), 0.5, weights=say, method="inverted_cdf")
            deviations /= max(usual / ndtri(0.75), 1)
        return Shifts(expected, after.mean(0), deviations)
