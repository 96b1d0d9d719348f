"""Which column is which: by the user's word, by its usual name, or by what it holds."""

import re
from collections.abc import Callable, Mapping, Sequence

from jaxdmon.data.readers.layout import plain_name
from jaxdmon.data.readers.tables import Table
from jaxdmon.support.checks import InputError, require
from jaxdmon.support.wording import listing, quoted

Chosen = Mapping[str, str | int | None]

_ACTORS = "user account author actor person member customer"
# A column with such a name holds things, which are another kind of node than those who use them.
THINGS = (
    "item product movie film song track book article paper page file repo repository project "
    "package video game hashtag tag topic thread subreddit course venue business merchant"
)
# In order of preference. Each may also end in `id` or `name`.
USUAL_NAMES = {
    role: [name + ending for name in names.split() for ending in ("", "id", "name")]
    for role, names in {
        "time": "time timestamp datetime ts t createdat sentat unixtime unixts eventtime date "
        "created sent day week month year snapshot",
        "source": "source src from sender u node1 fromnode sourcenode fromuser srcnid caller "
        f"origin id1 user1 i {_ACTORS}",
        "target": "target dst to receiver recipient dest destination v node2 tonode targetnode "
        f"touser dstnid tgt callee id2 user2 j i {THINGS}",
        "weight": "weight w count strength frequency",
        "node": f"node id {_ACTORS} screenname name sender source from",
        "text": "text fulltext post tweet content body message subject",
    }.items()
}
_DATE = re.compile(r"\d[-/.]\d+[-/.]\d|\d:\d\d|\d [A-Za-z]{3,9},? \d{4}|[A-Za-z]{3} \d+, \d{4}")
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?$", re.I)


def known_names(roles: Sequence[str], chosen: Chosen) -> list[str]:
    for role in chosen:
        require(role in roles, f"there is no {quoted(role)} column to name: use {listing(roles)}")
    given = [plain_name(name) for name in chosen.values() if isinstance(name, str)]
    return given + [name for role in roles for name in USUAL_NAMES[role]]


def _found(table: Table) -> str:
    return f"its columns are {listing(map(table.title, range(len(table.names))), 12)}"


def _given(table: Table, role: str, name: str | int) -> int:
    plain, places = plain_name(str(name)), list(enumerate(table.names))
    for matches in (
        [at for at, own in places if own == name],
        [at for at, own in places if own and plain_name(own) == plain],
        [at for at, _ in places if str(at + 1) == str(name)],
    ):
        if matches:
            return matches[0]
    raise InputError(f"it has no column {quoted(str(name))} for the {role}: {_found(table)}")


def by_name(table: Table, roles: Sequence[str], chosen: Chosen) -> dict[str, int]:
    """A role that is chosen as `none` stays without a column."""
    given = {role: name for role, name in chosen.items() if name is not None}
    found = {role: _given(table, role, name) for role, name in given.items() if name != "none"}
    require(len(set(found.values())) == len(found), f"{listing(found)} must be different columns")
    plain = [plain_name(name) for name in table.names]
    for role in roles:
        free = {name: at for at, name in enumerate(plain) if at not in found.values()}
        name = next((name for name in USUAL_NAMES[role] if name in free), None)
        if name and role not in given:
            require(plain.count(name) == 1, f"two columns are named {name}: rename one")
            found[role] = free[name]
    return found


def require_roles(
    table: Table, found: Mapping[str, int], roles: Sequence[str], option: str = "--{} "
) -> None:
    for role in roles:
        cure = f"name it with {option.format(role)}COLUMN (a name, or a number from 1)"
        require(role in found, f"no {role} column was found: {_found(table)}; {cure}")


def mostly(values: Sequence[str], test: Callable[[str], object]) -> bool:
    return sum(bool(test(value)) for value in values) > len(values) / 2


def holds_dates(table: Table, column: int) -> bool:
    return mostly(table.head[column], _DATE.search)


def holds_numbers(table: Table, column: int) -> bool:
    return mostly(table.head[column], _NUMBER.match)


def _holds_unix_times(table: Table, column: int) -> bool:
    return mostly(table.head[column], re.compile(r"[12]\d{9}(\d{3}){0,3}(\.\d*)?$").match)


def _rises(table: Table, column: int) -> bool:
    values = [float(text.replace(",", ".")) for text in table.head[column] if _NUMBER.match(text)]
    return len(set(values)) > 1 and values == sorted(values)


def _shared(table: Table, first: int, second: int) -> float:
    """The Jaccard index of two columns' values, which is high for the two ends of edges."""
    return table.value(
        f"select count(*) filter (a and b) / count(*) from (select bool_or(side = 0) as a, "
        f"bool_or(side = 1) as b from (select unnest([c{first}::varchar, c{second}::varchar]) "
        f"as id, unnest([0, 1]) as side from rows) group by id)"
    )


def _time_by_content(table: Table) -> int | None:
    """The first column, as in `t i j`, or one after the two ends, as in `u v t` and `u v w t`."""
    places = [at for at in ((3,) if table.konect else (0, 2, 3)) if at < len(table.names)]
    for test in (holds_dates, _holds_unix_times, holds_numbers):
        places = [at for at in places if test(table, at)] or places
        if len(places) == 1 and test(table, places[0]):
            return places[0]
    if 0 in places and len(places) > 1:
        early, late = _shared(table, 0, 1), _shared(table, 1, 2)
        if late > 2 * early and _rises(table, 0):
            return 0
        places = places[1:] if early > 2 * late or not _rises(table, 0) else []
    if len(places) > 1:
        places = [at for at in places if _rises(table, at)]
    return places[0] if len(places) == 1 and holds_numbers(table, places[0]) else None


def edge_roles(table: Table, chosen: Chosen, timed: bool) -> dict[str, int]:
    """Without a header, the columns that are not the time are source, target and weight."""
    found, width = by_name(table, ("time", "source", "target", "weight"), chosen), len(table.names)
    if table.has_header and (timed or "source" in found or "target" in found or width > 2):
        return found
    if "time" not in found and width > 2 and chosen.get("time") != "none":
        time = _time_by_content(table)
        # In a list that need not have times, a third column of small numbers is a weight.
        weighs = not timed and width == 3 and time == 2 and not _holds_unix_times(table, 2)
        if time is not None and time not in found.values():
            found |= {} if weighs and not holds_dates(table, 2) else {"time": time}
    if timed and "time" not in found:
        return found
    free = [at for at in range(width) if at not in found.values()]
    for role in ("source", "target"):
        if role not in found and free:
            found[role] = free.pop(0)
    if len(free) == 1 and not chosen.get("weight") and holds_numbers(table, free[0]):
        found["weight"] = free[0]
    return found


def noun_of(table: Table, column: int) -> str:
    """Its name, without `id` or `name`."""
    return re.sub(r"(?<=..)(id|name|path)$", "", plain_name(table.names[column]))


def other_kind(table: Table, found: Mapping[str, int], two_mode: bool | None) -> tuple[str, str]:
    """If there are two kinds of node: the column of the second, and its name."""
    nouns = {role: noun_of(table, found[role]) for role in ("source", "target")}
    things = [role for role, noun in nouns.items() if noun in THINGS.split()]
    if not (len(things) == 1 if two_mode is None else two_mode):
        return "", ""
    role = things[0] if len(things) == 1 else "target"
    return role, nouns[role] if nouns[role][:1].isalpha() else role


def describe(table: Table, found: Mapping[str, int], others: bool = True) -> str:
    """Such as `separated by commas; time from 'ts', source from 'u' ...; 'label' not used`."""
    roles = ", ".join(f"{role} from {table.title(at)}" for role, at in found.items())
    unused = [table.title(at) for at in range(len(table.names)) if at not in found.values()]
    return f"{table.kind}; {roles}" + f"; not used: {listing(unused)}" * bool(unused and others)
