"""Events, posts and attributes, from a file or a data frame to a clean frame."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxdmon.data.readers import columns, values
from jaxdmon.data.readers.columns import Chosen
from jaxdmon.data.readers.layout import plain_name
from jaxdmon.data.readers.tables import Table, open_table, source_name
from jaxdmon.data.readers.times import Clock
from jaxdmon.support.checks import InputError, require
from jaxdmon.support.wording import counted, listing, quoted

MOST_ROWS = 200_000_000
HEAVIEST = 1e18
# Attributes keep their own names behind this mark, so that none collides with `time` or `node`.
ATTRIBUTE = ":"


class Records(NamedTuple):
    rows: pd.DataFrame
    notes: list[str]  # what was read and how, then what was left out
    date_order: str | None = None
    times: str = ""  # how they were read
    weighted: bool = False
    kind: str = ""  # of events: the name of their second kind of node. Else that of the node column


def _clock_column(table: Table, found: dict[str, int]) -> None:
    """Where `time` is only the time of day, the date stands in a column of its own."""
    dates = [at for at, name in enumerate(table.names) if plain_name(name) in ("date", "day")]
    of_day = re.compile(r"\d\d?:\d\d[\d:.]* ?([ap]m)?$", re.I).match
    if "time" in found and dates and columns.mostly(table.head[found["time"]], of_day):
        found["time of day"], found["time"] = found["time"], dates[0]


def _read(
    table: Table, found: dict[str, int], others: Mapping[str, str], clock: Clock | None
) -> Records:
    """The time, the ids, and the `others`, which are SQL. Each row of the table is still there."""
    ids: list[str] = [role for role in ("source", "target", "node") if role in found]
    wanted = {role: values.text_sql(table, found[role]) for role in ids}
    if clock and "time" in found:
        _clock_column(table, found)
        wanted["time"] = values.time_sql(table, found["time"], found.get("time of day"))
    wanted |= {f"x{at}": sql for at, sql in enumerate(others.values())}
    selected = ", ".join(f"{sql} as {name}" for name, sql in wanted.items())
    table.database.execute(f"create table kept as select {selected} from rows")
    table.check_rejects()
    count = table.value("select count(*) from kept")
    require(count <= MOST_ROWS, f"it has over {MOST_ROWS:,} rows: give it in parts")
    read: dict[str, Any] = dict(zip(ids, values.read_ids(table, ids), strict=True))
    order, how = None, ""
    if clock and "time" in found:
        read["time"], how, order = values.read_times(table, found["time"], clock)
    if others:
        rest = table.sql(f"select {', '.join(f'x{at}' for at in range(len(others)))} from kept")
        read |= dict(zip(others, (column for _, column in rest.df().items()), strict=True))
    # A copy puts many columns in one block, where slicing them is quick.
    kind = columns.noun_of(table, found["node"]) if "node" in found else ""
    return Records(pd.DataFrame(read, copy=len(others) > 1), [], order, how, kind=kind)


def _finish(
    table: Table, records: Records, found: Mapping[str, int], name: str, noun: str
) -> Records:
    """Leave out the rows that lack a time, an id or a text, and say so."""
    rows, needed = records.rows, ("time", "source", "target", "node", "text")
    missing = rows[[role for role in needed if role in rows]].isna()
    lacking, notes = missing.any(axis=1).to_numpy(), table.notes
    if (partly := np.flatnonzero(lacking & ~missing.all(axis=1).to_numpy())).size:
        roles = listing(missing.columns[missing.iloc[partly].any()], last="or")
        require(not lacking.all(), f"no row has a {roles}: check which columns those are")
        first = f"the first is data row {partly[0] + 1:,}"
        notes.append(f"left out {counted(partly.size, 'row')} without a {roles} ({first})")
    if empty := int(lacking.sum() - partly.size):
        notes.append(f"skipped {counted(empty, 'empty row')}")
    rows = rows[~lacking] if lacking.any() else rows
    how = columns.describe(table, found, noun != "row")
    how += f"; times are {records.times}" * bool(records.times)
    told = [f"Read {counted(len(rows), noun)} from {name}: {how}."]
    return records._replace(rows=rows, notes=told + [f"In {name}: {note}." for note in notes])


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
    if not kind or records.kind != kind:
        return records
    nodes = records.rows.node
    marked = f"{kind}:" + nodes.cat.categories
    return records._replace(rows=records.rows.assign(node=nodes.cat.rename_categories(marked)))


def read_events(
    source: Any, chosen: Chosen, clock: Clock | None, two_mode: bool | None = None, kind: str = ""
) -> Records:
    """Columns `source`, `target`, `weight` and, unless there is no `clock`, `time`.

    A second kind of node is called by its column, unless its `kind` is given.
    """
    known = columns.known_names(("time", "source", "target", "weight"), chosen)
    with open_table(source, "events", known) as table:
        found = columns.edge_roles(table, chosen, clock is not None)
        columns.require_roles(table, found, ("time", "source", "target")[clock is None :])
        weight = values.number_sql(table, found["weight"]) if "weight" in found else "1::double"
        records = _read(table, found, {"weight": weight}, clock)
        rows = records.rows
        senseless = ~rows.weight.between(0, HEAVIEST) & rows.source.notna() & rows.target.notna()
        for row in np.flatnonzero(senseless)[:1]:
            rule = f"a weight is a number from 0 to {HEAVIEST:g} without thousands separators"
            cure = "Mend it, or count each row once with --weight none"
            raise table.refuse(row, found["weight"], f"{rule}. {cure}")
        ids = rows.source.cat.categories
        for twin in ids[ids.str.casefold().duplicated()][:1] if len(ids) else ():
            note = f"ids that differ in letter case are two nodes, as {quoted(twin)} is"
            table.notes.append(note)
        role, noun = columns.other_kind(table, found, two_mode)
        if kind := role and (kind or noun):
            rows = _set_apart(rows, role, kind)
            table.notes.append(f"each {role} is another kind of node, written as '{kind}:ID'")
        records = records._replace(rows=rows, weighted="weight" in found, kind=kind)
        noun = "event" if clock else "edge"
        return _finish(table, records, found, source_name(source, "events"), noun)


def read_posts(source: Any, chosen: Chosen, clock: Clock | None) -> Records:
    """Columns `node`, `text` and, unless there is no `clock`, `time`."""
    roles = ("time", "node", "text")[clock is None :]
    with open_table(source, "posts", columns.known_names(roles, chosen)) as table:
        found = columns.by_name(table, roles, chosen)
        if not table.has_header and not found and len(table.names) == len(roles):
            found = {role: at for at, role in enumerate(roles)}
        columns.require_roles(table, found, roles, "--post-columns {}=")
        text = f"nullif(nfc_normalize(trim(c{found['text']}::varchar)), '')"
        records = _read(table, found, {"text": text}, clock)
        return _finish(table, records, found, source_name(source, "posts"), "post")


def read_nodes(source: Any) -> Records:
    """The column `node`, in the table's order."""
    with open_table(source, "nodes", columns.known_names(("node",), {})) as table:
        found = columns.by_name(table, ("node",), {}) or {"node": 0}
        records = _read(table, found, {}, None)
        for node in records.rows.node[records.rows.node.duplicated()].dropna():
            raise InputError(f"it lists node {quoted(node)} twice")
        return _finish(table, records, found, source_name(source, "nodes"), "node")


def _is_numeric(table: Table, column: int) -> bool:
    present = [text for text in table.head[column] if text.lower() not in values.NO_NUMBER]
    amount = re.compile(r"[-+$€£¥\s]*\d[\d.,\s]*(e.?\d+|[%$€£])?$|-?\.\d", re.I)
    return not present or columns.mostly(present, amount.match)


def _is_large(table: Table, column: int) -> bool:
    """Whether float32 might lose the differences between its values, as between Unix times."""
    return any(map(re.compile(r"[-+]?(\d{5}|.*[eE]\+?\d)").match, table.head[column][:20]))


def read_attributes(
    source: Any, chosen: Chosen, clock: Clock | None, categories: Collection[str] = ()
) -> Records:
    """Columns `node`, perhaps `time`, and each attribute as numbers or as text."""
    if isinstance(source, pd.DataFrame) and not (any(source.index.names) or "node" in chosen):
        is_named = {plain_name(str(name)) for name in source} & {*columns.USUAL_NAMES["node"]}
        source = source if is_named else source.rename_axis("node")  # its index holds the nodes
    with open_table(source, "attributes", columns.known_names(("time", "node"), chosen)) as table:
        found = columns.by_name(table, ("time", "node") if clock else ("node",), chosen)
        # A `year` or a `created` beside a node describes the node.
        named = plain_name(table.names[found.get("time", 0)]) in ("time", "timestamp", "ts", "date")
        if not (named or chosen.get("time")):
            found.pop("time", None)
        if not table.names[0] and 0 not in found.values():
            found.setdefault("node", 0)
        columns.require_roles(table, found, ("node",), "--attribute-columns {}=")
        places = {
            table.names[at] or f"column {at + 1}": at
            for at in range(len(table.names))
            if at not in found.values() and (table.names[at] or not table.has_header)
        }
        require(places, "it has no column of attributes beside the node")
        names = [name for name in table.names if name]
        require(len(set(names)) == len(names), "two of its columns have one name: rename one")
        forced = {columns.by_name(table, (), {"category": name})["category"] for name in categories}
        numeric = {
            name for name, at in places.items() if at not in forced and _is_numeric(table, at)
        }
        wanted = {
            ATTRIBUTE + name: values.number_sql(
                table, at, "double" if _is_large(table, at) else "float"
            )
            if name in numeric
            else f"nullif(nfc_normalize(trim({values.text_sql(table, at)})), '')"
            for name, at in places.items()
        }
        records = _read(table, found, wanted, clock)
        for name in (name for name in places if name in numeric):
            for row in np.flatnonzero(np.abs(records.rows[ATTRIBUTE + name].to_numpy()) > HEAVIEST):
                cure = f"mend it, or give --categories {quoted(name)}"
                raise table.refuse(row, places[name], f"the column's others are numbers; {cure}")
        records = _finish(table, records, found, source_name(source, "attributes"), "row")
        if "time" not in records.rows and records.rows.node.duplicated().any():
            records = records._replace(rows=records.rows.drop_duplicates(ignore_index=True))
            for node in records.rows.node[records.rows.node.duplicated()]:
                cure = "keep one, or name a time column with --attribute-columns time=COLUMN"
                raise InputError(f"node {quoted(node)} has rows that differ: {cure}")
        for kind, is_number in (("Numbers", True), ("Categories", False)):
            if chosen_names := [quoted(name) for name in places if (name in numeric) == is_number]:
                records.notes[0] += f" {kind}: {listing(chosen_names, 5)}."
        return records
