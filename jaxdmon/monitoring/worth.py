"""What the lack of an alarm is worth: how large a change would have been seen."""

import pandas as pd

from jaxdmon.detection.method import Method
from jaxdmon.support.plugins import keys_of
from jaxdmon.support.wording import amount, listing, percent

RECENT = 24


def _typical(chart: pd.DataFrame, name: str) -> tuple[float, float, float] | None:
    """The expected value, and how far the band lies below and above it, in recent snapshots."""
    if f"{name}_low" not in chart:
        return None
    rows = chart[(chart.edges > 0) & chart[f"{name}_low"].notna()].tail(RECENT)
    low, expected, high = (rows[f"{name}_{part}"] for part in ("low", "expected", "high"))
    scale = expected.clip(1e-30) if name == "weight" else 1
    gaps = ((gap / scale).median() for gap in (expected - low, high - expected))
    return (expected.median(), *gaps) if len(rows) else None


def _reach(chart: pd.DataFrame) -> list[str]:
    seen, unseen = [], []
    if weight := _typical(chart, "weight"):
        if weight[2] < 1:
            seen.append(f"a rise in activity of {weight[2]:.0%}")
        elif weight[2] < 100:
            seen.append(f"a rise in activity to {amount(1 + weight[2])} times as much")
        else:
            unseen.append("a rise in activity")
        if weight[1] < 0.99:
            seen.append(f"a fall in activity of {percent(weight[1])}")
        else:
            unseen.append("a fall in activity, even to silence")
    if modularity := _typical(chart, "modularity"):
        # Modularity falls by the share of contact that leaves the communities, and at most to 0.
        if modularity[1] < modularity[0]:
            seen.append(f"{percent(modularity[1])} of all contact turning to other communities")
        else:
            unseen.append("more mixing")
    lines = [f"One snapshot would have shown {listing(seen, last='or')}; less, if it lasted."]
    return lines * bool(seen) + [f"It might not have shown {', nor '.join(unseen)}."] * bool(unseen)


def worth(method: Method, chart: pd.DataFrame) -> list[str]:
    chart = chart[chart.phase != "open"]
    lines = _reach(chart)
    learnt_from = len(chart) if method.follows else (chart.phase != "monitoring").sum()
    if "cycle" in chart and (cycle := chart.cycle.iloc[-1]) > 1:
        lines.append(f"Each snapshot is compared with its place in a cycle of {cycle:,.0f}.")
    cycles = keys_of(method).get("cycles", ()) * (keys_of(method).get("period", 1) == 1)
    for length in [one for one in cycles if learnt_from < 2 * one][:1]:
        lines.append(f"A cycle of {length:,} snapshots could not yet be learnt: that takes two.")
    return lines
