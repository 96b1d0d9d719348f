"""Made-up exports of weekly networks with eight communities, which mix more from week 34."""

from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

WEEKS, BASELINE, CHANGE, COMMUNITIES = 44, 24, 34, 8
WEEK = 7 * 86_400


def _write(rows: pd.DataFrame, week: np.ndarray, stem: Path) -> None:
    """All weeks but the last in one file, and the last as the next export."""
    for part, chosen in (("", week < WEEKS), ("_next", week == WEEKS)):
        duckdb.from_df(rows[chosen]).write_csv(f"{stem}{part}.csv")


def _dates(seconds: np.ndarray) -> np.ndarray:
    return np.datetime64("2024-01-01") + seconds.astype("m8[s]")


def write_events(stem: Path, nodes: int, events: int) -> None:
    rng, count = np.random.default_rng(0), events * (WEEKS + 1) // WEEKS
    seconds = np.sort(rng.integers((WEEKS + 1) * WEEK, size=count))
    senders = (nodes * rng.random(count) ** 1.5).astype(int)
    mates = senders % COMMUNITIES + COMMUNITIES * rng.integers(nodes // COMMUNITIES, size=count)
    anyone = rng.random(count) < np.where(seconds >= CHANGE * WEEK, 0.3, 0.2)
    receivers = np.where(anyone, rng.integers(nodes, size=count), mates)
    ids = pd.Categorical([f"user{node}" for node in range(nodes)])
    rows = pd.DataFrame({"time": _dates(seconds), "source": ids[senders], "target": ids[receivers]})
    _write(rows, seconds // WEEK, stem)


def write_attributes(stem: Path, nodes: int, width: int) -> None:
    """Fresh values for each node and week."""
    rng = np.random.default_rng(1)
    week, node = np.divmod(np.arange((WEEKS + 1) * nodes), nodes)
    values = rng.standard_normal((len(node), width), np.float32)
    values += 0.3 * rng.standard_normal((COMMUNITIES, width), np.float32)[node % COMMUNITIES]
    rows = pd.DataFrame(values.round(5)).add_prefix("x")
    rows.insert(0, "node", pd.Categorical([f"user{at}" for at in range(nodes)])[node])
    rows.insert(0, "time", _dates(week * WEEK))
    _write(rows, week, stem)
