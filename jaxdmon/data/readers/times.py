"""Times as people write them, to seconds since 1970 or to plain numbers."""

import re
from itertools import product
from typing import NamedTuple

import numpy as np

from jaxdmon.data.lengths import DAY
from jaxdmon.data.readers import zones
from jaxdmon.data.readers.cells import NO_ID
from jaxdmon.data.readers.table import Table, literal
from jaxdmon.support.checks import InputError, TimeError
from jaxdmon.support.wording import listing, quoted

# Numbers below this count seconds from the start of a recording, not from 1970.
FIRST_UNIX_TIME = 1e8
LATEST = 9e9  # in 2255; as far before 1970 is 1684
_UNIX_UNITS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_ORDERS = {
    "dmy": ["%d/%m/%y", "%d-%m-%y", "%d.%m.%y", "%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"],
    "mdy": ["%m/%d/%y", "%m-%d-%y", "%m/%d/%Y", "%m-%d-%Y"],
    "ymd": ["%y/%m/%d", "%y-%m-%d"],
}
_NAMED = ["%d %b %y", "%d-%b-%y", "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]
_NAMED += ["%a %d %b %Y", "%a %b %d %Y", "%A %B %d %Y", "%A %d %B %Y"]
_YEAR_FIRST = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y-%m"]
_CLOCKS = [" %H:%M", " %H:%M:%S", " %H:%M:%S.%n", " %I:%M %p", " %I:%M:%S %p", "T%H:%M:%S"]
_WHOLE = ["%a %b %d %H:%M:%S %z %Y", "%a %b %d %H:%M:%S %Y", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%S"]
_ISO = "case when regexp_matches(text, '^\\d{4}[-/]') then try_cast(text as timestamptz) end"
# DuckDB would look a zone's name up in its own database, where BST is Bangladesh's.
_UNNAMED = "(text[-1] <= '9' or text[-1] = 'Z')"
_ZONE = r"(\d|[AaPp][Mm])( ?\(?)([A-Z][a-z]+/[\w/+-]+|[A-Z]{3,5}|UT|Z|[B-OQ-Z]T)\)?($| \d{4}$)"
_OFFSET = r"\d:?\d\d(\.\d+)? ?([AaPp][Mm] ?)?(Z|[-+]\d\d(:?\d\d)?)( \d{4})?$"
_FIRST_SHEET_DAY = -25_569  # spreadsheets count days from 1899-12-30


class Clock(NamedTuple):
    """How to read times. Only windows that are given as plain numbers leave `dated` false."""

    dated: bool = True
    timezone: str = "UTC"
    date_order: str | None = None  # the user's
    usual_order: str | None = None  # that of earlier files, for one that reads two ways
    window: float = DAY  # in seconds; 0 where earlier files counted seconds from 0


class Times(NamedTuple):
    values: np.ndarray  # NaN where a time is empty
    how: str
    order: str | None = None


def _column(table: Table, expression: str, where: str = "cells") -> np.ndarray:
    """NaN for an empty cell, and infinity for one that cannot be read."""
    missing = "case when text is null then 'nan'::double else 'inf'::double end"
    found = table.sql(f"select coalesce({expression}, {missing}) as x from {where}")
    return found.fetchnumpy()["x"]


def _formats(table: Table, dates: list[str]) -> str:
    """SQL that tries those formats which read some of the examples. Each try costs time."""
    clocks = ["", *(clock + zone for clock, zone in product(_CLOCKS, ("", " %z", "%z")))]
    forms = _WHOLE + [date + clock for date, clock in product(dates, clocks)]
    tries = [f"try_strptime(text, {literal(form)})::timestamptz" for form in forms]
    # A year of two digits must not be read as one of the first century.
    tries = [f"case when {attempt} > '1000-01-01' then {attempt} end" for attempt in tries]
    hits = table.sql(f"select {', '.join(f'count({one})' for one in tries)} from examples")
    used = [attempt for attempt, count in zip(tries, hits.fetchall()[0], strict=True) if count]
    return f"epoch_us(coalesce({', '.join([f'if({_UNNAMED}, {_ISO}, null)', *used])})) / 1e6"


def _spelled_dates(table: Table, clock: Clock) -> Times:
    tidy = "regexp_replace(replace(nfc_normalize(text), ',', ' '), '[\\s\\pZ]+', ' ', 'g')"
    # As in `GMT+0100 (Central European Time)`, where the offset says all.
    offset = r" ?(?:GMT|UTC)?([-+]\d\d:?\d\d)( \(.*\)| [A-Z]+)$| ?(?:GMT|UTC)([-+][\d:]+)$"
    tidy = f"regexp_replace({tidy}, '{offset}', ' \\1\\3')"
    name = f"regexp_extract(text, '{_ZONE}', 3)"
    unnamed = f"regexp_replace(text, '{_ZONE}', '\\1\\4')"
    table.database.execute(
        f"create table tidy as select {unnamed} as text, {name} as zone "
        f"from (select {tidy} as text from cells); create table examples as select "
        f"unnest([min(text), max(text)]) as text from tidy "
        f"group by regexp_replace(text, '\\d', '9', 'g') order by count(*) desc limit 2000"
    )
    numeric = "select count(*) from examples where regexp_matches(text, '^\\d\\d?[-/.]\\d')"
    if not table.value(numeric):
        return Times(_column(table, _formats(table, _NAMED + _YEAR_FIRST), "tidy"), "dates")
    readings = {
        order: _column(table, _formats(table, _ORDERS[order] + _NAMED + _YEAR_FIRST), "tidy")
        for order in ([clock.date_order] if clock.date_order else _ORDERS)
    }
    unread = {order: np.isinf(values).sum() for order, values in readings.items()}
    best = [order for order in readings if unread[order] == min(unread.values())]
    best = [order for order in best if order == clock.usual_order] or best
    first = readings[best[0]]
    for other in best[1:]:
        if (differs := np.flatnonzero((readings[other] != first) & ~np.isnan(first))).size:
            text = table.value(f"select text from cells limit 1 offset {differs[0]}")
            cure = listing((f"--date-order {order}" for order in best), last="or")
            raise TimeError(f"dates such as {quoted(text)} read two ways: give {cure}")
    return Times(first, f"dates in the order {best[0]}", best[0])


def _as_instants(table: Table, times: Times, clock: Clock, where: str | None) -> Times:
    """Times without an offset were read as UTC. `where` has their `text` and the `zone` in it."""
    values, is_local = times.values.copy(), np.abs(times.values) <= LATEST
    if where == "tidy":
        names = table.sql("select zone from tidy").df().zone.fillna("")
        for name, rows in names[is_local & (names != "")].groupby(names).groups.items():
            values[rows] -= zones.named_offsets(values[rows], name, clock.timezone)
            is_local[rows] = False
    if clock.timezone != "UTC":
        if where:
            is_told = f"regexp_matches(text, '{_OFFSET}') and regexp_matches(text, ':|T\\d')"
            is_local &= _column(table, f"({is_told})::double", where) == 0
        values[is_local] -= zones.offsets(values[is_local], clock.timezone)
    return times._replace(
        values=values, how=f"{times.how} ({clock.timezone} unless they say otherwise)"
    )


def _from_numbers(table: Table, values: np.ndarray, typical: float, clock: Clock) -> Times:
    """Numbers that as seconds would all lie in one window are in another unit, if one fits."""
    if typical < FIRST_UNIX_TIME and (is_read := np.isfinite(values)).any():
        read, dates = values[is_read], values.copy()
        low, high, is_whole = read.min(), read.max(), (read % 1 == 0).all()
        years, months = np.divmod(read, 100) if low > 9999 else (read, np.ones_like(read))
        is_calendar = (
            1000 <= years.min() <= years.max() < 2255 and 1 <= months.min() <= months.max() <= 12
        )
        if is_whole and is_calendar and clock.window >= 7 * DAY:
            steps = (years - 1970) * 12 + months - 1
            dates[is_read] = steps.astype(np.int64).astype("M8[M]").astype("M8[s]").astype(float)
            return _as_instants(
                table, Times(dates, "months" if low > 9999 else "years"), clock, None
            )
        if 20_000 < low <= high < min(low + clock.window, 60_000):
            dates = np.round((values + _FIRST_SHEET_DAY) * DAY)
            return _as_instants(table, Times(dates, "a spreadsheet's day numbers"), clock, None)
    name = next((name for name, per in _UNIX_UNITS.items() if typical < 1e11 * per), "nanoseconds")
    how = f"Unix times in {name}" if typical >= FIRST_UNIX_TIME else "seconds from 0"
    return Times(values / _UNIX_UNITS[name], how)


def _parse(table: Table, clock: Clock) -> Times:
    head = [row[0] for row in table.sql("from cells where text is not null limit 99").fetchall()]
    compact = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])(\d{6})?$")
    numbers = [abs(float(text)) for text in head if re.match(r"-?\d+\.?\d*(e.?\d+)?$", text, re.I)]
    if not clock.dated:
        return Times(_column(table, "try_cast(text as double)"), "plain numbers")
    if len(numbers) > len(head) / 2 and not all(map(compact.match, head)):
        values = _column(table, "try_cast(text as double)")
        return _from_numbers(table, values, float(np.median(numbers)), clock)
    times = Times(_column(table, f"if({_UNNAMED}, epoch_us({_ISO}) / 1e6, null)"), "dates")
    if np.isinf(times.values).any():
        return _as_instants(table, _spelled_dates(table, clock), clock, "tidy")
    return _as_instants(table, times, clock, "cells")


def time_sql(column: int, clock_column: int | None = None) -> str:
    text = f"c{column}::varchar"
    if clock_column is not None:
        text = f"{text} || ' ' || trim(c{clock_column}::varchar)"
    return f"nullif(trim({text}), '')"


def read_times(table: Table, column: int, clock: Clock) -> Times:
    """The column `time` of the table `kept`, which is the file's `column`."""
    gaps = ", ".join(map(literal, sorted(NO_ID | {"NaT"})))
    text = f"if(strlen(time) < 5 and time in ({gaps}), null, time)"
    table.database.execute(f"create view cells as select {text} as text from kept")
    try:
        times = _parse(table, clock)
    except TimeError as error:
        raise InputError(f"in {table.title(column)}, {error}") from None
    for row in np.flatnonzero(np.abs(times.values) > (LATEST if clock.dated else 1e300))[:1]:
        dated = "that is no time. Write it like the others, or like 2024-01-31 14:30"
        if np.isfinite(times.values[row]):
            dated = "that is no time from 1685 to 2254. For plain numbers, give --every a number"
        plain = "that is no number. For dates, --every needs a unit and --since a date"
        raise table.refuse(row, column, dated if clock.dated else plain)
    return times
