"""How a file would be read, before anything is computed from it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxdmon.data.lengths import DAY
from jaxdmon.data.options import InspectOptions
from jaxdmon.data.readers import columns
from jaxdmon.data.readers.attributes import attributes_in
from jaxdmon.data.readers.records import POST_ROLES, Records, events_in, posts_in
from jaxdmon.data.readers.table import Table
from jaxdmon.data.readers.tables import open_table
from jaxdmon.data.readers.times import Clock
from jaxdmon.data.windows import MOST_SNAPSHOTS, Windows, counts_from_zero
from jaxdmon.support.checks import InputError
from jaxdmon.support.settings import given
from jaxdmon.support.wording import counted, markdown, printable

ROWS_SHOWN, COLUMNS_SHOWN = 5, 10
LENGTHS = ("1s", "10s", "1min", "10min", "1h", "6h", "1d", "1w", "1mo", "3mo", "1y")
# A baseline and as much to watch; and more than anyone looks through.
FEWEST_WINDOWS, MOST_WINDOWS = 30, 500


def _first_rows(table: Table) -> str:
    names = [name or f"column {at + 1}" for at, name in enumerate(table.names)]
    rows = [
        [printable((cell or "")[:30]) for cell in row[:COLUMNS_SHOWN]]
        for row in (names, *table.first_rows[:ROWS_SHOWN])
    ]
    more = len(names) - COLUMNS_SHOWN
    return markdown(rows[0], rows[1:]) + f"and {counted(more, 'more column')}\n" * (more > 0)


def _content(table: Table, chosen: InspectOptions) -> str:
    """Events, unless the names speak of one node a row."""
    named = columns.by_name(table, ("target", "node", "text"), {})
    if "target" in named or "node" not in named or chosen.target:
        return "events"
    return "posts" if "text" in named else "attributes"


def _read(table: Table, chosen: InspectOptions, clock: Clock) -> Records:
    content = chosen.content or _content(table, chosen)
    if content == "posts":
        is_timed = "time" in columns.by_name(table, POST_ROLES, chosen.post_columns or {})
        return posts_in(table, chosen.post_columns or {}, clock if is_timed else None)
    if content == "attributes":
        return attributes_in(table, chosen.attribute_columns or {}, clock, chosen.categories)
    roles = columns.edge_roles(table, chosen.event_columns, content == chosen.content)
    is_timed = "time" in roles or not (
        table.has_header or 0 in roles.values() or table.counts_up(0)
    )
    return events_in(table, chosen.event_columns, clock if is_timed else None, chosen.two_mode)


def fitting_windows(times: np.ndarray, nodes: int, zone: str) -> tuple[Windows, np.ndarray]:
    """And their events: the shortest that give each node an event, while there are enough."""
    first, last = times[0], times[-1]
    lengths: Any = LENGTHS
    if counts_from_zero(first, last) and last - first < 10 * MOST_WINDOWS:  # steps, not seconds
        lengths = [f"{digit}e{power}" for power in range(4) for digit in (1, 2, 5)]
    fitting = []
    for windows in (Windows(length, zone) for length in lengths):
        if (last - first) / windows.shortest < MOST_SNAPSHOTS / 10:
            counts = np.diff(np.searchsorted(times, windows.boundaries(first, last)))
            if np.count_nonzero(counts) >= len(counts) / 4 or windows.every == "1y":
                fitting.append((windows, counts))
    enough = [one for one in fitting if len(one[1]) >= FEWEST_WINDOWS] or fitting[:1]
    rich = (one for one in enough if len(one[1]) <= MOST_WINDOWS and np.median(one[1]) >= nodes)
    return next(rich, enough[-1])


def _counts(records: Records, zone: str) -> Iterator[str]:
    rows = records.rows
    codes = [rows[role].array.codes for role in ("source", "target", "node") if role in rows]
    nodes = np.count_nonzero(sum(np.bincount(one, minlength=np.max(codes) + 1) for one in codes))
    told = counted(int(nodes) if records.nodes is None else len(records.nodes), "node")
    if "source" in rows:
        pairs = np.sort(np.minimum(*codes).astype(np.int64) << 32 | np.maximum(*codes))
        told += f", {counted(int(np.count_nonzero(np.diff(pairs))) + 1, 'linked pair')}"
        told += f", {counted(int((codes[0] == codes[1]).sum()), 'loop')}"
        told += f", and a weight of {rows.weight.sum():,.15g} in all"
    yield f"{told}."
    if "time" not in rows:
        yield "It has no evident times. --content events reads it as `monitor` would." * (
            "source" in rows
        )
        return
    times = np.sort(rows.time.to_numpy())
    windows, counts = fitting_windows(times, int(nodes), zone)
    dated = not counts_from_zero(times[0], times[-1])
    yield "From {} to {}.".format(*windows.labels(times[[0, -1]], exact=True, dated=dated))
    if "source" in rows:
        yield (
            f"--every {windows.every} gives {counted(len(counts), 'snapshot')}, typically of "
            f"{counted(int(np.median(counts)), 'event')}; {(counts == 0).sum():,} are empty."
        )


def inspect_file(file: Any, **options: Any) -> str:
    """What `jaxdmon inspect` prints. A refusal is raised with the first rows as its note."""
    chosen = InspectOptions(**given(InspectOptions, options))
    zone, shown = Windows("1d", chosen.timezone).timezone, ""
    own = {
        **chosen.event_columns,
        **(chosen.attribute_columns or {}),
        **(chosen.post_columns or {}),
    }
    known = columns.known_names([*columns.USUAL_NAMES], own)
    try:
        with open_table(file, chosen.content or "events", known, chosen) as table:
            shown = _first_rows(table)
            records = _read(table, chosen, Clock(True, zone, chosen.date_order, window=7 * DAY))
    except InputError as error:
        error.add_note(shown)
        raise
    counts = _counts(records, zone) if len(records.rows) else ()
    return "\n".join([shown, *records.notes, *filter(None, counts)])
