"""Columns as text and as numbers."""

import math
import re
from typing import Any

from jaxdmon.data.readers.cells import MINUS, SIGN
from jaxdmon.data.readers.table import Table, literal

NO_NUMBER = ("", "-", MINUS, "#n/a", "n/a", "na", "<na>", "nan", "none", "null", "\\n")


def _grouped(mark: str) -> str:
    return rf"{SIGN}[1-9]\d{{0,2}}(\{mark}\d{{3}})+"


def text_sql(table: Table, column: int) -> str:
    """A whole number is the same id in a column of floats, which a gap makes of it in pandas."""
    cell, kind = f"c{column}", table.types[column]
    if kind in ("DOUBLE", "FLOAT"):
        is_whole = f"{cell} % 1 = 0 and abs({cell}) < 2 ** 53"
        return f"if({is_whole}, {cell}::bigint::varchar, nullif({cell}::varchar, 'nan'))"
    return f"to_json({cell})::varchar" if kind.endswith("]") else f"{cell}::varchar"


def _decimal_mark(values: list[str]) -> str | None:
    """Of the numbers that read only one way."""
    for mark in ",.":
        with_fraction = re.compile(rf"{SIGN}[\d.,]*\{mark}\d+(e{SIGN}\d+)?", re.I).fullmatch
        if any(with_fraction(one) and not re.fullmatch(_grouped(mark), one) for one in values):
            return mark
    return None


def number_sql(table: Table, column: int, kind: str = "double") -> str:
    """NaN for a missing number, and infinity for one that cannot be read, or reads two ways."""
    cell = f"c{column}"
    if table.types[column] != "VARCHAR":
        return f"coalesce(try_cast({cell} as {kind}), if({cell} is null, 'nan', 'inf')::{kind})"
    values = table.head[column][: max(20_000 // len(table.names), 50)]
    mark, number = table.options.decimal or _decimal_mark(values), f"try_cast({cell} as {kind})"
    missing = f"coalesce(lower(trim({cell})), '') in ({', '.join(map(literal, NO_NUMBER))})"
    otherwise = f"if({missing}, 'nan', 'inf')::{kind}"

    def has(pattern: str) -> str:
        return f"regexp_full_match(trim({cell}), '{pattern}')"

    def read(text: str, is_sound: str, fallback: str) -> str:
        return f"coalesce(if({is_sound}, try_cast({text} as {kind}), null), {fallback})"

    hyphenated = f"replace({cell}, '{MINUS}', '-')"
    if mark:
        other = "." if mark == "," else ","
        is_sound = f"not contains({cell}, '{other}') or " + has(rf"{_grouped(other)}(\{mark}\d*)?")
        otherwise = read(f"translate({cell}, '{MINUS}{mark}{other}', '-.')", is_sound, otherwise)
        if mark == ",":
            return otherwise
    elif (semicolons := "semicolons" in table.kind) or any(map(str.isdigit, values)):
        # Beside `950`, no program writes 1.2 as `1.200`.
        doubtful = has(_grouped(".") if semicolons else SIGN + r"[1-9]\d{0,2}\.\d\d0")
        is_sound = f"not ({cell} like '%.___' and {doubtful})"
        return read(cell, is_sound, read(hyphenated, is_sound, otherwise))
    else:
        otherwise = read(hyphenated, "true", otherwise)
    return f"if({number} notnull, {number}, {otherwise})"  # `coalesce` would copy every number


def refuse_number(table: Table, row: Any, column: int, read: float, otherwise: str) -> Exception:
    text = table.value(f"select trim(c{column}::varchar) from rows limit 1 offset {row}") or ""
    is_unread = math.isinf(read) and not table.options.decimal
    if is_unread and re.fullmatch(SIGN + r"\d+([.,]\d+)+", text):
        otherwise = "it reads two ways. Name the decimal mark: --decimal . or --decimal ,"
    return table.refuse(row, column, otherwise)
