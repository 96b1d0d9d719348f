"""A table in DuckDB, whatever it was read from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import duckdb
import numpy as np
import pandas as pd
from duckdb import DuckDBPyConnection as Database

from jaxdmon.data.options import FileOptions
from jaxdmon.data.readers.layout import COMMENT
from jaxdmon.support.checks import InputError, require
from jaxdmon.support.wording import counted, quoted

HEAD_ROWS, HEAD_CELLS, MOST_COLUMNS, MOST_ROWS = 2000, 100_000, 10_000, 200_000_000
TOTAL = r"(?i)\s*((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|合计|合計)\s*:?\s*"
# Rows that are no data, by their number in the column `aside`. Data has 0.
ASIDE = {1: "comment line", 2: "repeated header", 3: "row of totals", 4: "empty row"}


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@dataclass
class Table:
    """The view `rows` has the columns `c0`, `c1`, ... and `aside`."""

    database: Database
    names: list[str]  # empty for a column without one
    kind: str
    has_header: bool = True
    options: FileOptions = field(default_factory=FileOptions)
    name: str = ""
    konect: bool = False  # its third column is a weight, and its fourth a time
    two_mode: bool | None = None  # where its format declares it
    nodes: pd.DataFrame | None = None  # likewise: `node`, and its attributes
    first_line: int = 0  # of the file, that DuckDB counts as its first
    parts: dict[str, int] = field(default_factory=dict)  # of several files: the rows of each
    notes: list[str] = field(default_factory=list)
    skipped: dict[int, int] = field(default_factory=lambda: dict.fromkeys(ASIDE, 0))

    def sql(self, query: str) -> duckdb.DuckDBPyRelation:
        return self.database.sql(query)

    def value(self, query: str) -> Any:
        rows = self.sql(query).fetchall()
        return rows[0][0] if rows else None

    @cached_property
    def types(self) -> list[str]:
        return [str(kind) for kind in self.sql("from rows").types]

    @cached_property
    def first_rows(self) -> list[tuple[str | None, ...]]:
        count = min(HEAD_ROWS, max(HEAD_CELLS // len(self.names), 50))
        cells = "trim(columns('^c')::varchar)"
        rows = self.sql(f"select aside, {cells} from rows limit {count}").fetchall()
        return [row[1:] for row in rows if not row[0] and any(row)]

    @cached_property
    def head(self) -> list[list[str]]:
        """The first values of each column that are not empty."""
        return [
            [cell for row in self.first_rows if (cell := row[at])] for at in range(len(self.names))
        ]

    def rises(self, column: int) -> bool:
        values = pd.to_numeric(
            pd.Series(self.head[column]).str.replace(",", "."), "coerce"
        ).dropna()
        return values.nunique() > 1 and values.is_monotonic_increasing

    def counts_up(self, column: int) -> bool:
        """As a data frame's index does."""
        return self.head[column] == [*map(str, range(len(self.head[column])))]

    def shared(self, first: int, second: int) -> float:
        """The Jaccard index of two columns' values, which is high for the two ends of edges."""
        both = f"unnest([c{first}::varchar, c{second}::varchar]) as id, unnest([0, 1]) as side"
        each = (
            f"select count(distinct side) as sides from (select {both} from rows where aside = 0)"
        )
        return self.value(f"select avg(sides - 1) from ({each} where id notnull group by id)") or 0

    def title(self, column: int) -> str:
        name = self.names[column]
        return quoted(name) if name else f"column {column + 1}"

    def place(self, row: int | np.integer) -> str:
        """Of a row of the view, counted from 0."""
        for name, count in self.parts.items():
            if row < count:
                return f"data row {row + 1:,} of {name}"
            row -= count
        return f"data row {row + 1:,}"

    def refuse(self, row: int | np.integer, column: int, complaint: str) -> InputError:
        value = self.value(f"select c{column}::varchar from rows limit 1 offset {row}")
        found = quoted(value) if value and value.strip() else "empty"
        return InputError(f"in {self.place(row)}, {self.title(column)} is {found}: {complaint}")

    def check_rejects(self) -> None:
        """Call after a whole pass over the view. A line that does not fit must be no data."""
        if not self.value("select count(*) from duckdb_tables where table_name = 'reject_errors'"):
            return
        patterns = {4: "[\\s,;|]*", 1: f"{COMMENT}.*", 3: f"{TOTAL}([,;|\\t].*)?"}
        kinds = (f"when regexp_full_match(text, '{one}') then {at}" for at, one in patterns.items())
        aside = f"case when error_type = 'UNQUOTED VALUE' then 0 {' '.join(kinds)} else 0 end"
        for kind, count, number, text, reason in self.sql(
            f"select {aside} as kind, count(distinct line), min(line), arg_min(text, line), "
            f"arg_min(error_message, line) from (select *, trim(csv_line, chr(10)) as text "
            f"from reject_errors) group by kind"
        ).fetchall():
            if "utf-8" in reason.lower():
                raise UnicodeError
            line = f"line {self.first_line + number:,} ({quoted(text)})"
            cause = f"{line} does not fit the table: {reason.rstrip('.').lower()}"
            require(kind, f"{cause}. Mend or delete it")
            self.skipped[kind] += count
        self.database.execute("drop table reject_errors; drop table reject_scans")

    def remarks(self) -> list[str]:
        plurals = {3: "rows of totals"}
        counts = ((count, ASIDE[kind], plurals.get(kind)) for kind, count in self.skipped.items())
        return self.notes + [f"skipped {counted(*one)}" for one in counts if one[0]]


def as_view(database: Database, source: str, aside: str = "0") -> list[str]:
    """Make `rows` of a relation, and return its names, which thus never enter a query."""
    names = database.sql(f"from {source}").columns
    require(len(names) <= MOST_COLUMNS, f"it has more than {MOST_COLUMNS:,} columns")
    columns = ", ".join(f"#{at + 1} as c{at}" for at in range(len(names)))
    rows = f"select *, ({aside})::utinyint as aside from (select {columns} from {source})"
    database.execute(f"create or replace view rows as {rows}")
    return names
