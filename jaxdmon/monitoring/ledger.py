"""What one kind of input has brought so far, so that an overlapping export counts once."""

import hashlib
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from jaxdmon.data.readers.attributes import ATTRIBUTE

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _digests(texts: pd.Index | pd.Series) -> np.ndarray:
    each = (hashlib.blake2b(str(text).encode(), digest_size=8).digest() for text in texts.tolist())
    return np.frombuffer(b"".join(each), "<u8")


def _bits(column: pd.Series) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _digests(column.cat.categories)[column.array.codes]
    if column.dtype.kind == "f":
        is_attribute = str(column.name).startswith(ATTRIBUTE)
        return column.to_numpy(np.float32 if is_attribute else float).astype(float).view(np.uint64)
    return _digests(column.fillna(""))


def _stir(marks: np.ndarray, bits: np.ndarray) -> None:
    marks ^= bits
    for _ in range(2):
        marks ^= marks >> np.uint64(32)
        marks *= _GOLDEN


def fingerprints(rows: pd.DataFrame) -> np.ndarray:
    """64 bits a row, the same in every release. Equal rows differ by which of them they are."""
    marks = np.zeros(len(rows), np.uint64)
    for name in sorted(rows.columns):
        _stir(marks, _bits(rows[name]))
    ordered = np.sort(marks)
    repeated = pd.Series(marks).isin(ordered[1:][ordered[1:] == ordered[:-1]]).to_numpy()
    twins = pd.Series(marks[repeated])
    marks[repeated] += twins.groupby(twins).cumcount().to_numpy(np.uint64) * _GOLDEN
    return marks


def _joined(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """With one set of sorted ids in all columns of ids."""
    names = list(new.select_dtypes("category"))
    ids = pd.CategoricalDtype(new[names[0]].cat.categories.union(old[names[0]].cat.categories))
    parts = [part.astype(dict.fromkeys(names, ids)) for part in (old, new)]
    return _in_order(pd.concat(parts, ignore_index=True))


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    return rows if rows.time.is_monotonic_increasing else rows.sort_values("time", kind="stable")


@dataclass
class Ledger:
    times: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of all rows, ascending
    marks: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    waiting: pd.DataFrame | None = None  # the rows that no snapshot has taken yet

    def admit(self, rows: pd.DataFrame) -> np.ndarray:
        """Keep the rows that are new, and return their times."""
        rows = _in_order(rows)
        times, marks = rows.time.to_numpy(), fingerprints(rows)
        overlap = self.marks[np.searchsorted(self.times, times.min(initial=np.inf)) :]
        if len(overlap):
            new = ~pd.Series(marks).isin(overlap).to_numpy()
            rows, times, marks = rows[new], times[new], marks[new]
        places = np.searchsorted(self.times, times, "right")
        self.times = np.insert(self.times, places, times) if len(self.times) else times
        self.marks = np.insert(self.marks, places, marks) if len(self.marks) else marks
        self.waiting = rows if self.waiting is None else _joined(self.waiting, rows)
        return times

    def take(self, before: float) -> pd.DataFrame:
        assert self.waiting is not None
        count = np.searchsorted(self.waiting.time.to_numpy(), before)
        taken, self.waiting = self.waiting.iloc[:count], self.waiting.iloc[count:]
        return taken
