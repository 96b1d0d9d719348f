"""Attributes of nodes, from a file or a data frame to numbers and categories."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from jaxdmon.data.options import FileOptions
from jaxdmon.data.readers import columns, values
from jaxdmon.data.readers.cells import MINUS, SIGN, mostly, plain_name
from jaxdmon.data.readers.columns import Chosen
from jaxdmon.data.readers.records import HEAVIEST, Records, finish, read_columns
from jaxdmon.data.readers.table import Table
from jaxdmon.data.readers.tables import open_table
from jaxdmon.data.readers.times import Clock
from jaxdmon.support.checks import InputError, require
from jaxdmon.support.wording import listing, quoted

# Attributes keep their own names behind this mark, so that none collides with `time` or `node`.
ATTRIBUTE = ":"


def _is_numeric(table: Table, column: int) -> bool:
    present = [text for text in table.head[column] if text.lower() not in values.NO_NUMBER]
    amount = re.compile(rf"[-+{MINUS}$€£¥\s]*\d[\d.,\s]*(e.?\d+|[%$€£])?$|{SIGN}\.\d", re.I)
    # `(2)` and `2-` are an accountant's negatives, or codes and grades: the others decide.
    others = [text for text in present if not re.fullmatch(r"\(\d[\d.,]*\)|\d[\d.,]*-", text)]
    return not present or mostly(others or present, amount.match)


def _is_large(table: Table, column: int) -> bool:
    """Whether float32 might lose the differences between its values, as between Unix times."""
    return any(map(re.compile(SIGN + r"(\d{5}|.*[eE]\+?\d)").match, table.head[column][:20]))


def attributes_in(
    table: Table, chosen: Chosen, clock: Clock | None, categories: Collection[str] = ()
) -> Records:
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
    numeric = {name for name, at in places.items() if at not in forced and _is_numeric(table, at)}
    wanted = {
        ATTRIBUTE + name: values.number_sql(
            table, at, "double" if _is_large(table, at) else "float"
        )
        if name in numeric
        else f"nullif(nfc_normalize(trim({values.text_sql(table, at)})), '')"
        for name, at in places.items()
    }
    records = read_columns(table, found, chosen, wanted, clock)
    for name in (name for name in places if name in numeric):
        numbers = records.rows[ATTRIBUTE + name].to_numpy()
        for row in np.flatnonzero(np.abs(numbers) > HEAVIEST):
            cure = f"mend it, or give --categories {quoted(name)}"
            complaint = f"the column's others are numbers; {cure}"
            raise values.refuse_number(table, row, places[name], numbers[row], complaint)
    records = finish(table, records, "row")
    if "time" not in records.rows and records.rows.node.duplicated().any():
        records = records._replace(rows=records.rows.drop_duplicates(ignore_index=True))
        for node in records.rows.node[records.rows.node.duplicated()]:
            cure = "keep one, or name a time column with --attribute-columns time=COLUMN"
            raise InputError(f"node {quoted(node)} has rows that differ: {cure}")
    for kind, is_number in (("Numbers", True), ("Categories", False)):
        if chosen_names := [quoted(name) for name in places if (name in numeric) == is_number]:
            records.notes[0] += f" {kind}: {listing(chosen_names, 5)}."
    return records


def read_attributes(
    source: Any,
    chosen: Chosen,
    clock: Clock | None,
    categories: Collection[str] = (),
    options: FileOptions | None = None,
) -> Records:
    """Columns `node`, perhaps `time`, and each attribute as numbers or as text."""
    if isinstance(source, pd.DataFrame) and not (any(source.index.names) or "node" in chosen):
        is_named = {plain_name(str(name)) for name in source} & {*columns.USUAL_NAMES["node"]}
        source = source if is_named else source.rename_axis("node")  # its index holds the nodes
    known = columns.known_names(("time", "node"), chosen)
    with open_table(source, "attributes", known, options) as table:
        return attributes_in(table, chosen, clock, categories)
