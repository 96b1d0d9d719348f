"""Events, posts and nodes, from a file or a data frame to a clean frame."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxdmon.data.options import FileOptions
from jaxdmon.data.readers import columns, values
from jaxdmon.data.readers.cells import is_number, mostly, plain_name
from jaxdmon.data.readers.columns import EDGE_ROLES, Chosen
from jaxdmon.data.readers.ids import read_ids, tidy_ids
from jaxdmon.data.readers.table import MOST_ROWS, TOTAL, Table
from jaxdmon.data.readers.tables import open_table
from jaxdmon.data.readers.times import Clock, read_times, time_sql
from jaxdmon.support.checks import InputError, require
from jaxdmon.support.wording import counted, listing, quoted

HEAVIEST = 1e18
POST_ROLES = ("time", "node", "text")


class Records(NamedTuple):
    rows: pd.DataFrame  # by the table's row, from 0
    notes: list[str]  # what was read and how, then what was left out
    found: dict[str, int]  # the column of each role
    date_order: str | None = None
    times: str = ""  # how they were read
    origin: str = ""  # the same, with their column and their file
    noun: str = ""  # the name of the column of nodes
    second_kind: str = ""  # of node, among events
    nodes: pd.Index | None = None  # all, where the format lists them


def _keep(table: Table, found: Mapping[str, int], wanted: Mapping[str, str]) -> None:
    """Make the table `kept`. A row that is no data stays in its place, and is empty."""
    ids = [role for role in ("source", "target", "node") if role in found]
    first = min(found.values())
    # `Total` may be a node, but not with a missing or odd partner, as a time, or after all others.
    is_odd = " or ".join(f"coalesce(trim(c{found[role]}::varchar), '') = ''" for role in ids)
    if "target" in found and not mostly(table.head[found["target"]], is_number):
        is_odd += f" or try_cast(c{found['target']}::varchar as double) notnull"
    is_odd = is_odd if first in map(found.get, ids) and len(ids) > 1 else "true"
    is_total = f"c{first}[1] in ('T', 't', 'G', 'g', 'S', 's', '合')"  # which spares the pattern
    is_total += f" and regexp_full_match(c{first}, '{TOTAL}') and ({is_odd})"
    may_total = table.types[first] == "VARCHAR" and first != found.get("text")
    aside = f"if(aside = 0 and {is_total}, 3::utinyint, aside)" if may_total else "aside"
    selected = ", ".join(f"{sql} as {name}" for name, sql in wanted.items())
    table.database.execute(f"create table kept as select {selected}, {aside} as aside from rows")
    table.check_rejects()
    count = table.value("select count(*) from kept")
    require(count <= MOST_ROWS, f"it has over {MOST_ROWS:,} rows: give it in parts")
    if first == found.get("node"):
        last = "select max(rowid) from kept where node notnull"
        table.database.execute(f"update kept set aside = 0 where aside = 3 and rowid < ({last})")
    if counts := table.sql(
        "select aside, count(*) from kept where aside > 0 group by 1"
    ).fetchall():
        emptied = ", ".join(f"{name} = null" for name in wanted)
        table.database.execute(f"update kept set {emptied} where aside > 0")
    for kind, count in counts:
        table.skipped[kind] += count
        table.skipped[4] -= count  # they will be counted again among the empty rows


def read_columns(
    table: Table,
    found: dict[str, int],
    chosen: Chosen,
    others: Mapping[str, str],
    clock: Clock | None,
) -> Records:
    """The time, the ids, and the `others`, which are SQL. Each row of the table is still there."""
    ids = [role for role in ("source", "target", "node") if role in found]
    wanted: dict[str, str] = {role: values.text_sql(table, found[role]) for role in ids}
    if clock and "time" in found:
        found = columns.with_clock(table, found, chosen)
        wanted["time"] = time_sql(found["time"], found.get("time of day"))
    _keep(table, found, wanted | {f"x{at}": sql for at, sql in enumerate(others.values())})
    records, read = Records(pd.DataFrame(), [], found), dict[str, Any]()
    if clock and "time" in found:
        read["time"], how, order = read_times(table, found["time"], clock)
        origin = f"The times are from {table.title(found['time'])} of {table.name}, read as {how}"
        records = records._replace(date_order=order, times=how, origin=origin)
    if others:
        rest = table.sql(f"select {', '.join(f'x{at}' for at in range(len(others)))} from kept")
        each = (pd.Series(column, copy=False) for column in rest.fetchnumpy().values())
        read |= dict(zip(others, each, strict=True))
    named, places = read_ids(table, found)
    if places is not None:
        read = {name: np.asarray(column)[places] for name, column in read.items()}
    # A copy puts many columns in one block, where slicing them is quick.
    rows = pd.DataFrame(named | read, places, copy=len(others) > 1)
    noun = columns.noun_of(table, found["node"]) if "node" in found else ""
    return records._replace(rows=rows, noun=noun)


def _once(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """Files that have the very same rows for a stretch of time are exports that overlap."""
    part = np.searchsorted(np.cumsum([*table.parts.values()]), rows.index, "right")
    repeated, reach, earlier = np.zeros(len(rows), bool), -np.inf, np.zeros(0, int)
    times, marks = rows.time.to_numpy(), np.zeros(0, np.uint64)
    for own in sorted(rows.groupby(part).indices.values(), key=lambda own: times[own].min()):
        start, end = times[own].min(), min(reach, times[own].max())
        earlier = earlier[times[earlier] >= start]
        if start < end:
            marks = (
                marks if len(marks) else pd.util.hash_pandas_object(rows, index=False).to_numpy()
            )
            # An export may begin or end amid the rows of one moment.
            inner = [
                np.sort(marks[at[(times[at] > start) & (times[at] < end)]]) for at in (own, earlier)
            ]
            if len(inner[0]) and np.array_equal(inner[0], inner[1]):
                ranks = pd.Series(marks[own]).groupby(marks[own]).cumcount().to_numpy()
                had = pd.Series(marks[earlier]).value_counts().reindex(marks[own], fill_value=0)
                repeated[own] = ranks < had.to_numpy()
        earlier, reach = np.append(earlier, own[~repeated[own]]), max(reach, times[own].max())
    if repeated.any():
        table.notes.append(f"left out {counted(repeated.sum(), 'row')} where the files overlap")
    return rows[~repeated]


def finish(table: Table, records: Records, noun: str) -> Records:
    """Leave out the rows that lack a time, an id or a text, and say so."""
    rows, needed = records.rows, ("time", "source", "target", "node", "text")
    missing = rows[[role for role in needed if role in rows]].isna()
    if (lacking := missing.any(axis=1).to_numpy()).any():
        if (partly := np.flatnonzero(lacking & ~missing.all(axis=1).to_numpy())).size:
            roles = listing(missing.columns[missing.iloc[partly].any()], last="or")
            require(not lacking.all(), f"no row has a {roles}: check which columns those are")
            first = f"the first is {table.place(rows.index[partly[0]])}"
            table.notes.append(
                f"left out {counted(partly.size, 'row')} without a {roles} ({first})"
            )
        table.skipped[4] += int(lacking.sum() - partly.size)
        rows = rows[~lacking]
    if table.parts and "time" in rows and len(rows):
        rows = _once(table, rows)
    how = columns.describe(table, records.found, noun != "row")
    how += f"; times are {records.times}" * bool(records.times)
    told = [f"Read {counted(len(rows), noun)} from {table.name}: {how}."]
    notes = [f"In {table.name}: {note}." for note in table.remarks()]
    return records._replace(rows=rows, notes=told + notes)


def _set_apart(rows: pd.DataFrame, role: str, kind: str) -> pd.DataFrame:
    """The ids in one column get their `kind` before them, so that they are other nodes."""
    ends = {name: rows[name].cat.remove_unused_categories() for name in ("source", "target")}
    ends[role] = ends[role].cat.rename_categories(f"{kind}:" + ends[role].cat.categories)
    first, second = (end.cat.categories for end in ends.values())
    for clash in first.intersection(second)[:1]:
        raise InputError(f"{quoted(clash)} would be a node of both kinds: rename it")
    ids = pd.CategoricalDtype(first.union(second))
    return rows.assign(**{name: end.astype(ids) for name, end in ends.items()})


def of_kind(records: Records, kind: str) -> Records:
    """Nodes in a column that is named for the second `kind` get their ids as in the events."""
    if not kind or records.noun != kind:
        return records
    nodes = records.rows.node
    marked = f"{kind}:" + nodes.cat.categories
    return records._replace(rows=records.rows.assign(node=nodes.cat.rename_categories(marked)))


def _check_ids(table: Table, records: Records) -> None:
    rows, found = records.rows, records.found
    ids = rows.source.cat.categories
    folded = pd.Index([name.casefold() for name in ids.tolist()], object)
    for twin in ids[folded.duplicated()][:1]:
        table.notes.append(f"ids that differ in letter case are two nodes, as {quoted(twin)} is")
    names = [table.names[found[role]].casefold() for role in ("source", "target")]
    if all(name in folded for name in names) and table.nodes is None:
        like = [rows[role].isin(ids[folded.isin(names)]) for role in ("source", "target")]
        for row in rows.index[like[0] & like[1]][:1] if len(names[0]) > 1 else ():
            raise table.refuse(
                row, found["source"], "another header. Give the exports as two files"
            )
    is_unsaid = not table.has_header and table.options.header is None and "spaces" not in table.kind
    if not table.has_header and table.options.header is None and len(rows) > 3 and table.first_rows:
        nodes, *_, edges = map(str, table.first_rows[0])
        # The two numbers themselves may have been taken for ids.
        is_count = edges == str(len(rows) - 1) and nodes in map(
            str, range(len(ids) - 2, len(ids) + 1)
        )
        cure = "give --header to pass over it, or --no-header"
        require(not is_count, f"its first row may count its nodes and edges: {cure}")
    if is_unsaid and table.first_rows[:1] == [("0", "1")]:
        table.notes.append("its first row is read as an edge; if pandas wrote it, give --header")


def events_in(
    table: Table, chosen: Chosen, clock: Clock | None, two_mode: bool | None = None, kind: str = ""
) -> Records:
    found = columns.edge_roles(table, chosen, clock is not None)
    role, noun = columns.other_kind(table, found, two_mode)
    table.two_mode = bool(role)
    weight = values.number_sql(table, found["weight"]) if "weight" in found else "1::double"
    records = read_columns(table, found, chosen, {"weight": weight}, clock)
    rows = records.rows
    senseless = ~rows.weight.between(0, HEAVIEST) & rows.source.notna() & rows.target.notna()
    for row in rows.index[senseless][:1]:
        rule = f"a weight is a number from 0 to {HEAVIEST:g}"
        cure = "Mend it, or count each row once with --weight none"
        raise values.refuse_number(table, row, found["weight"], rows.weight[row], f"{rule}. {cure}")
    _check_ids(table, records)
    if kind := role and (kind or noun):
        rows = _set_apart(rows, role, kind)
        table.notes.append(f"each {role} is another kind of node, written as '{kind}:ID'")
    nodes = None if table.nodes is None else pd.Index(tidy_ids(table.nodes.node), str).unique()
    records = records._replace(rows=rows, second_kind=kind, nodes=nodes)
    return finish(table, records, "event" if clock else "edge")


def read_events(
    source: Any,
    chosen: Chosen,
    clock: Clock | None,
    two_mode: bool | None = None,
    kind: str = "",
    options: FileOptions | None = None,
) -> Records:
    """Columns `source`, `target`, `weight` and, unless there is no `clock`, `time`.

    A second kind of node is called by its column, unless its `kind` is given.
    """
    with open_table(source, "events", columns.known_names(EDGE_ROLES, chosen), options) as table:
        return events_in(table, chosen, clock, two_mode, kind)


def posts_in(table: Table, chosen: Chosen, clock: Clock | None) -> Records:
    roles = POST_ROLES[clock is None :]
    found = columns.by_name(table, roles, chosen)
    if not table.has_header and not found and len(table.names) == len(roles):
        found = {role: at for at, role in enumerate(roles)}
    columns.require_roles(table, found, roles, "--post-columns {}=")
    text = f"nullif(nfc_normalize(trim(c{found['text']}::varchar)), '')"
    return finish(table, read_columns(table, found, chosen, {"text": text}, clock), "post")


def read_posts(
    source: Any, chosen: Chosen, clock: Clock | None, options: FileOptions | None = None
) -> Records:
    """Columns `node`, `text` and, unless there is no `clock`, `time`."""
    known = columns.known_names(POST_ROLES[clock is None :], chosen)
    with open_table(source, "posts", known, options) as table:
        return posts_in(table, chosen, clock)


def read_nodes(
    source: Any, linked: pd.Index | None = None, options: FileOptions | None = None
) -> Records:
    """The column `node`, in the table's order. `linked` are the nodes that have edges."""
    with open_table(source, "nodes", columns.known_names(("node",), {}), options) as table:
        is_indexed = table.has_header and not table.names[0] and len(table.names) == 2
        found = columns.by_name(table, ("node",), {}) or {"node": int(is_indexed)}
        records = finish(table, read_columns(table, found, {}, {}, None), "node")
        nodes = records.rows.node
        for node in nodes[nodes.duplicated()]:
            raise InputError(f"it lists node {quoted(node)} twice")
        if linked is not None and not table.has_header and len(nodes):
            cure = "put a header with `node` on top"
            require(nodes.isin(linked).any(), f"none of its nodes has an edge: {cure}")
            is_sure = nodes.iloc[0] in linked or not plain_name(nodes.iloc[0]).isalpha()
            require(is_sure, f"{quoted(nodes.iloc[0])} may be a header, or a lone node: {cure}")
        return records
