"""Columns of ids. Each distinct spelling is looked at once, however many rows have it."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxdmon.data.readers.cells import NO_ID
from jaxdmon.data.readers.table import Table
from jaxdmon.support.checks import InputError
from jaxdmon.support.wording import counted, listing, quoted

_ADDRESS = re.compile(r"""[^\s<>,;|"()\[\]{}:@]+@[^\s<>,;|"()\[\]{}:@]+""")
# A comma inside quotes, or between a surname and the name before an address, separates nothing.
_RECIPIENT = re.compile(r'(?:"[^"]*"|[^,;])+(?:,[^,;<@"]*<[^>]*>)?')
_ITEM = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|[^,\s][^,]*""")
_DECIMAL = re.compile(r"-?\d+(\.\d+(e\+\d\d)?|e\+\d\d)", re.I)
_AS_WRITTEN = "give --literal-ids to take it as it is"

Members = dict[str, list[str]]  # the cells that stand for something else than themselves


class Ids(NamedTuple):
    columns: dict[str, pd.Categorical]  # with the same sorted categories
    rows: np.ndarray | None  # where a row has several targets: the table's row of each


class Targets(NamedTuple):
    sources: Collection[str]
    split: str | None
    are_things: bool  # whose titles may have commas


def tidy_ids(ids: Iterable[object]) -> list[str]:
    return [unicodedata.normalize("NFC", str(name).strip()) for name in ids]


def _unquoted(item: str) -> str:
    try:
        return str(json.loads(item)) if item[0] == '"' else item.strip("' ")
    except ValueError:
        return item


def _listed(cells: Iterable[str]) -> Members:
    """As JSON, Python and databases write lists. `[deleted]` and `{6F96-19FF}` are plain ids."""
    enclosed = [cell for cell in cells if cell[:1] + cell[-1:] in ("[]", "{}")]
    objects = {cell for cell in enclosed if re.search(r"""["']\s*:""", cell)}
    for cell in (cell for cell in objects if not _ADDRESS.search(cell)):
        raise InputError(f"{quoted(cell)} is a record, not an id: name another column")
    if not any(re.search(r"""[,"']|^\[[\d ]*\]|^\{\}""", cell) for cell in enclosed):
        return {}
    return {
        cell: _addresses(cell)
        if cell in objects
        else tidy_ids(map(_unquoted, _ITEM.findall(cell[1:-1])))
        for cell in enclosed
    }


def _addresses(text: str) -> list[str]:
    return [address.strip("'") for address in _ADDRESS.findall(text)]


def _addressed(cells: Iterable[str]) -> Members:
    """As in a mail's header: `Bob <bob@x.org>` is `bob@x.org`."""

    def recipients(cell: str) -> Iterable[str]:
        for one in _RECIPIENT.findall(cell):
            yield from _addresses(re.sub(r'"[^"]*"\s*(?=<)', "", one)) or [one.strip()]

    marked = (cell for cell in cells if "@" in cell and re.search(r"[<,;]|@\S+[\s|].*@", cell))
    return {cell: [*recipients(cell)] for cell in marked if _ADDRESS.search(cell)}


def _separated(cells: Collection[str], mark: str, targets: Targets) -> Members:
    """Cells such as `105;68` are lists if their pieces are ids that also stand alone."""
    sources = targets.sources
    split = {cell: [*filter(None, tidy_ids(cell.split(mark)))] for cell in cells if mark in cell}
    of_sources = [cell for cell in split if cell in sources]
    if targets.split or not split:
        return {cell: pieces for cell, pieces in split.items() if cell not in sources}
    pieces = {*chain(*split.values())}
    known = sum(piece in cells for piece in pieces) / max(len(pieces), 1)
    # Commas and spaces also stand in names. So do the others where the sources have them too.
    is_usual = of_sources or (
        mark in " " + "," * targets.are_things and not all(map(str.isdigit, pieces))
    )
    if is_usual and (known <= 0.5 or (of_sources and mark == " ")):
        return {}
    if known > 0.5 and not of_sources:
        return split
    if of_sources:
        raise InputError(f"the source {quoted(of_sources[0])} holds several ids: {_AS_WRITTEN}")
    cure = f"give --split {mark!r} or --literal-ids"
    raise InputError(f"the target {quoted(next(iter(split)))} may be several ids or one: {cure}")


def _whole(cells: Iterable[str]) -> Members:
    """`2.0` is `2`, which a gap in its column made a float, unless there are ids such as `2.1`."""
    numbers = {cell: Decimal(cell) for cell in cells if _DECIMAL.fullmatch(cell)}
    if any(number != int(number) for number in numbers.values()):
        return {}
    for cell, number in numbers.items():
        if "." in cell and (abs(number) >= 2**53 or ("E" in cell and number.as_tuple()[2] > 0)):  # type: ignore[operator]
            raise InputError(f"the id {quoted(cell)} has lost its last digits: export ids as text")
    return {cell: [str(int(number))] for cell, number in numbers.items() if "." in cell}


def _missing(cells: Collection[str]) -> Members:
    is_namibia = "NA" in cells and any(
        re.fullmatch("[A-Z]{2}", one) for one in cells if one != "NA"
    )
    return {
        cell: [] for cell in sorted(NO_ID) if cell in cells and not (cell == "NA" and is_namibia)
    }


def members_of(spelled: Sequence[str], targets: Targets | None) -> Members:
    """Where the cells are no `targets`, only declared lists count as such."""
    members: Members = {}
    cells, everything = dict.fromkeys(spelled), "\0".join(spelled)

    def expand(found: Members) -> None:
        for cell, items in members.items():
            members[cell] = [one for item in items for one in found.get(item, [item])]
        for cell, items in found.items():
            members.setdefault(cell, items)
            del cells[cell]
        cells.update(dict.fromkeys(chain(*found.values())))

    for marks, find in (("[{", _listed), ("@", _addressed)):
        if any(mark in everything for mark in marks):
            expand(find(cells))
    for mark in targets.split or ";|\n, " if targets else "":
        if targets and mark in everything:
            expand(_separated(cells, mark, targets))
    if "." in everything:
        expand(_whole(cells))
    if "" in cells or any(name in cells for name in NO_ID):
        expand(_missing(cells))
    return {cell: [*dict.fromkeys(items)] for cell, items in members.items()}


def _spellings(table: Table, roles: Sequence[str]) -> tuple[list[str], dict[str, np.ndarray]]:
    """And each row's place among them, by role. The last is that of an empty cell."""
    each = " union ".join(f"select {role} as id from kept" for role in roles)
    table.database.execute(f"create table ids as from ({each}) where id notnull")
    spelled, codes = [row[0] for row in table.sql("from ids").fetchall()], {}
    for role in roles:  # a join takes a fifth of the time of a cast to an enum, but keeps no order
        places = "kept.rowid::int as place, ids.rowid::int as code"
        found = table.sql(f"select {places} from kept join ids on {role} = id").fetchnumpy()
        codes[role] = np.full(table.value("select count(*) from kept"), -1, np.int32)
        codes[role][found["place"]] = found["code"]
    return [*tidy_ids(spelled), ""], codes


def _used(codes: np.ndarray, count: int) -> np.ndarray:
    used = np.zeros(count, bool)
    used[codes] = True
    return np.flatnonzero(used)


def read_ids(table: Table, found: Mapping[str, int]) -> Ids:
    """The columns `source` and `target`, or `node`, of the table `kept`."""
    roles = [role for role in ("source", "target", "node") if role in found]
    spelled, codes = _spellings(table, roles)
    single = [spelled[at] for at in _used(codes[roles[0]], len(spelled))]
    members: Members = {"": []}
    if not table.options.literal_ids:
        targets = Targets({*single}, table.options.split, bool(table.two_mode))
        members |= members_of(spelled, targets if "target" in codes else None)
    for cell in (cell for cell in single if len(members.get(cell, ())) > 1):
        raise InputError(f"the {roles[0]} {quoted(cell)} holds several ids: {_AS_WRITTEN}")
    if gaps := [quoted(cell) for cell in members if cell in NO_ID and cell and cell in spelled]:
        table.notes.append(f"took {listing(gaps)} for a missing id (see --literal-ids)")
    each = [members.get(cell, (cell,)) or (None,) for cell in spelled]
    ids, counts = pd.Categorical([*chain(*each)]), np.fromiter(map(len, each), np.int32)
    starts, rows = counts.cumsum() - counts, None
    if counts.max() == 1:
        places = codes
    else:
        times = counts[codes["target"]]
        several = counted(int((times > 1).sum()), "row")
        table.notes.append(f"made an event for each target of {several} with several")
        rows = np.repeat(np.arange(len(times)), times)
        places = {role: starts[codes[role]][rows] for role in roles}
        places["target"] += np.arange(len(rows)) - (times.cumsum() - times)[rows]
    own = ids.codes
    return Ids(
        {role: pd.Categorical.from_codes(own[places[role]], dtype=ids.dtype) for role in roles},
        rows,
    )
