"""Where the table is in a text file. DuckDB's sniffer cannot tell: it knows neither spaces nor
titles, and takes any first row of words for a header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from jaxdmon.data.readers.cells import NO_ID, is_date, is_number, is_year, mostly, plain_name
from jaxdmon.support.checks import InputError, require
from jaxdmon.support.wording import quoted

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
COMMENT, WORD = r"\s*(#|%|sep=.$)", r'"(?:[^"]|"")*"|\S+'
Rows = dict[range, tuple[str, ...]]  # by their lines


class Layout(NamedTuple):
    separator: str
    width: int
    header: list[str] | None
    first_line: int  # of the data, from 0
    skipped: int  # rows above the table


def _split(lines: Sequence[str], separator: str) -> Iterator[tuple[range, tuple[str, ...]]]:
    lines = [line.replace("\t", " ").strip() for line in lines] if separator == " " else lines
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    with suppress(csv.Error):  # a quote that this separator leaves open
        for cells in reader:
            yield range(start, start := reader.line_num), tuple(map(str.strip, cells))


def _names(row: Sequence[str]) -> list[str]:
    return [row[0].lstrip("#% ")] * (row[0] not in ("#", "%")) + [*row[1:]]


def _rank(cell: str) -> int:
    """How unlike a column's name it is."""
    return 2 if is_number(cell) or is_date(cell) else bool(re.search(r"[\d@]", cell))


def _are_numbered(rows: list[tuple]) -> bool:
    return [row[0] for row in rows[:2]] in (["0", "1"], ["1", "2"])


def _is_header(row: tuple, below: list[tuple], named: bool, spaced: bool) -> bool | None:
    """None where the content allows both."""
    seen = Counter(cell for other in below if other != row for cell in other if cell not in NO_ID)
    below_by_column = zip(*below, strict=False)
    columns = [(one, of) for one, of in zip(row, below_by_column, strict=False) if one not in NO_ID]
    words = any(mostly([*map(_rank, of)], _rank(one).__lt__) for one, of in columns)
    numbers = [cell for cell in row if _rank(cell) == 2]
    if not row[0] and _are_numbered(below):
        return True
    if below and numbers[1:] and numbers == [*map(str, range(len(numbers)))]:  # as pandas has them
        is_edge = seen["0"] and below[0][0] in ("0", "1") and not numbers[2:] and row not in below
        is_sure = not row[0] or not all(map(str.isdigit, below[0]))
        return named or (not spaced and (is_sure or (False if is_edge else None)))
    if numbers or any(seen[cell] for cell in row):
        return bool(named and numbers and (words or is_year(numbers[0])) and not seen[row[0]])
    is_alike = any(_rank(one) and mostly(of, _rank) for one, of in columns)
    return named or words or (False if is_alike or {*seen.values()} <= {1} else None)


def as_one_column(lines: list[str], known: Collection[str]) -> Layout | None:
    """Under one `known` name, the spaces in ids separate nothing."""
    top, name = next((at, line.strip()) for at, line in enumerate(lines) if line.strip())
    is_alone = plain_name(name) in known and {*lines[top]} & {*SEPARATORS} <= {" "}
    return Layout("\t", 1, [name], top + 1, 0) if is_alone else None


def find_layout(lines: list[str], known: Collection[str], header: bool | None, cure: str) -> Layout:
    """From a file's first lines. `known` are the plain names that columns usually have."""

    def reading(separator: str) -> tuple[float, str, int, Rows, Rows, range | None]:
        rows = {at: row for at, row in _split(lines, separator) if any(row)}
        bare = {at: row for at, row in rows.items() if not re.match(COMMENT, row[0])} or rows
        widths, seen = (
            Counter(map(len, bare.values())),
            Counter(c for r in {*bare.values()} for c in r),
        )
        width, named = max(widths, key=lambda one: (widths[one], one), default=1), Counter[range]()
        for place, (at, row) in enumerate([*rows.items()][: 50 * (header is not False)]):
            # A name that comes again is an id, unless it is a whole word in the first row.
            names = [name for name in _names(row) if seen[name] < 2 or (name[1:] and not place)]
            count = sum(plain_name(name) in known for name in names) * (
                not any(map(is_number, row))
            )
            fits = abs(len(_names(row)) - width) <= (at in bare)
            named[at] = count * (fits and count > (1 if at in bare else width / 2))
        merit = (width > 1) * widths[width] / max(len(bare), 1) * (2 if +named else 1)
        if separator == " ":  # they also stand inside dates and names
            merit *= 1.01 if all(map(is_number, sum([*bare.values()][-20:], ()))) else 0.45
        return merit, separator, width, rows, bare, max(+named, key=named.__getitem__, default=None)

    found = [one for one in SEPARATORS if one in "".join(lines).replace("\t", "\t ")] or ","
    _, separator, width, rows, bare, titled = max(map(reading, found), key=lambda one: one[0])
    require(rows, "it has no rows")
    filled = sorted(sum(map(bool, row)) for row in bare.values())[len(bare) // 2]
    has_tags = separator != " " or any("#" in row[-1][:1] for row in bare.values())
    data = (
        at for at, row in rows.items() if at in bare or (has_tags and re.match("#[^# ]", row[0]))
    )
    full = (at for at in data if len(rows[at]) == width and 2 * sum(map(bool, rows[at])) > filled)
    first, above = (
        (first := titled or next(full, next(iter(bare)))),
        [*rows][: [*rows].index(first)],
    )
    below, names = [row for at, row in bare.items() if at[0] > first[0]], _names(rows[first])
    if not titled and header is None:
        named = any(plain_name(name) in known for name in names)
        header = _is_header(rows[first], below, named, separator == " ")
        require(
            header is not None, f"{quoted(lines[first[0]].strip())} may be a header or data: {cure}"
        )
    ids = {cell for row in below for cell in row[:2] if cell}
    for at in (at for at in above if at in bare and len(ids & {*rows[at]}) > 1):
        raise InputError(f"line {at.stop} ({quoted(lines[at[0]].strip())}) does not fit the table")
    if not (titled or header):
        return Layout(separator, width, None, first.start, len(above))
    while len(names) > width and not names[-1]:
        names.pop()
    if len(names) == width - 1 and _are_numbered(below):
        names.insert(0, "")  # R and pandas may write no name for their row numbers
    return Layout(separator, len(names), names, first.stop, len(above))
