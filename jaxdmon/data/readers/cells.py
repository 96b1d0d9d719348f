"""What the text of a cell looks like."""

import re
from collections.abc import Callable, Sequence
from typing import Any

# What databases, spreadsheets and data frames write for a missing id.
NO_ID = {"", "NULL", "null", "\\N", "#N/A", "N/A", "n/a", "NA", "<NA>", "NaN", "nan", "None"}
MINUS = "\N{MINUS SIGN}"
SIGN = f"[-+{MINUS}]?"
_DAY = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
_SPELLED = r"([a-z]+,? )?(\d\d?[ -][a-z]{3,9},?[ -]|[a-z]{3,9} \d\d?,? ([\d:]{8} \S+ )?)\d{4}"
is_date = re.compile(rf"({_DAY}|{_SPELLED})($|[ T,])", re.I).match
is_number = re.compile(rf"{SIGN}[\d.,]*\d(e{SIGN}\d+)?", re.I).fullmatch
is_fraction = re.compile(rf"{SIGN}\d*[.,]\d*[1-9]\d*").fullmatch
is_unix_time = re.compile(r"[12]\d{9}(\d{3}){0,3}(\.\d*)?").fullmatch
is_year = re.compile(r"(19|20)\d\d").fullmatch
is_time_of_day = re.compile(r"\d\d?:\d\d[\d:.]* ?([ap]m)?", re.I).fullmatch


def mostly(values: Sequence[Any], test: Callable[[Any], object]) -> bool:
    return sum(bool(test(value)) for value in values) > len(values) / 2


def plain_name(name: str) -> str:
    """`Source ID` and `source_id` are one name."""
    return re.sub(r"[\W_]+", "", name.casefold())
