"""Which column is which: by the user's word, by its usual name, or by what it holds."""

import re
from collections.abc import Mapping, Sequence

from jaxdmon.data.readers import cells
from jaxdmon.data.readers.cells import mostly, plain_name
from jaxdmon.data.readers.table import Table
from jaxdmon.data.readers.unnamed import roles_by_content
from jaxdmon.support.checks import InputError, require
from jaxdmon.support.wording import listing, quoted

Chosen = Mapping[str, str | int | None]

EDGE_ROLES = ("time", "source", "target", "weight")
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
        f"origin follower id1 user1 i {_ACTORS}",
        "target": "target dst to receiver recipient recipients dest destination v node2 tonode "
        f"targetnode touser dstnid tgt callee followee id2 user2 j i {THINGS}",
        "weight": "weight w count strength frequency",
        "node": f"node id {_ACTORS} screenname name sender source from",
        "text": "text fulltext post tweet content body message subject",
    }.items()
}


def known_names(roles: Sequence[str], chosen: Chosen) -> list[str]:
    for role in chosen:
        require(role in roles, f"there is no {quoted(role)} column to name: use {listing(roles)}")
    given = [plain_name(name) for name in chosen.values() if isinstance(name, str)]
    given = [name for name in given if not name.isdigit() and name != "none"]
    given += [f"column{at}" for at in range(4)]  # as Polars and DuckDB name them
    return given + [name for role in roles for name in USUAL_NAMES[role]]


def _found(table: Table) -> str:
    return f"its columns are {listing(map(table.title, range(len(table.names))), 12)}"


def _given(table: Table, role: str, name: str | int) -> int:
    plain, places = plain_name(str(name)), list(enumerate(table.names))
    is_numbered = "".join(table.names).isdigit()  # by pandas, from 0
    for matches in (
        [at for at, own in places if own == name and not is_numbered],
        [at for at, _ in places if str(at + 1) == str(name)],
        [at for at, own in places if own and plain_name(own) == plain],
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


def with_clock(table: Table, found: Mapping[str, int], chosen: Chosen) -> dict[str, int]:
    """Where `time` is only the time of day, the date stands in a column of its own."""
    plain, time = [plain_name(name) for name in table.names], found["time"]
    is_piece = (
        plain[time] in ("day", "week", "month") and "year" in plain and not chosen.get("time")
    )
    if is_piece and all(text.isdigit() and int(text) < 54 for text in table.head[time]):
        raise InputError(f"its dates are spread over 'year' and {table.title(time)}: join them")
    dates = [at for at, name in enumerate(plain) if name in ("date", "day")]
    if dates and mostly(table.head[time], cells.is_time_of_day):
        return {**found, "time of day": time, "time": dates[0]}
    return dict(found)


def noun_of(table: Table, column: int) -> str:
    """Its name, without `id` or `name`."""
    return re.sub(r"(?<=..)(id|name|path)$", "", plain_name(table.names[column]))


def _check_ends(table: Table, found: Mapping[str, int], chosen: Chosen) -> None:
    """Refuse ends that the user did not name and cannot have meant."""
    for role, other in (("source", "target"), ("target", "source")):
        if chosen.get(role):
            continue
        own, title = found[role], table.title(found[role])
        cure = f"name the columns, as in --{role} {own + 1}"
        require(not mostly(table.head[own], cells.is_date), f"{title} holds times, not ids: {cure}")
        if not table.names[own]:
            values, others = table.head[own], table.head[found[other]]
            is_odd = mostly(values, cells.is_fraction) > mostly(others, cells.is_fraction)
            is_odd |= mostly(values, cells.is_unix_time) and not table.shared(own, found[other])
            require(not is_odd, f"{title} seems to hold times or weights, not ids: {cure}")
            is_cut = mostly(values, re.compile(r"[(\[][^)\]]*").fullmatch)
            require(not is_cut, f"{title} opens brackets that it does not close: remove them")
        if noun_of(table, own) in THINGS.split():
            for rival in (
                at for at in range(min(len(table.names), 20)) if at not in found.values()
            ):
                values = table.head[rival]
                is_rating = (
                    mostly(values, cells.is_number)
                    and max(map(len, values)) < 4
                    and len({*values}) < 11
                )
                if table.names[rival] and not is_rating and table.shared(found[other], rival) > 0.2:
                    either = f"{title} or {table.title(rival)}"
                    raise InputError(f"the {role} may be {either}: name it with --{role}")


def _is_matrix(table: Table) -> bool:
    """Whether its rows are its columns."""
    rows = [tuple(name or None for name in table.names)] * table.has_header + table.first_rows
    side = min(len(rows), len(table.names))
    corner = [row[:side] for row in rows[:side]]
    is_square = len(rows) == len(table.names) or side > 5
    return side > 2 and is_square and corner == [*zip(*corner, strict=True)]


def edge_roles(table: Table, chosen: Chosen, timed: bool) -> dict[str, int]:
    """Where the names do not tell, columns have their roles by content and by order."""
    cure = "give a row for each edge, a Matrix Market file, or --source and --target"
    require(chosen.get("source") or not _is_matrix(table), f"it is an adjacency matrix: {cure}")
    found = by_name(table, EDGE_ROLES, chosen)
    free = [at for at in range(len(table.names)) if at not in found.values()]
    names = [plain_name(name) for name in table.names]
    if table.has_header and names[0] in ("", "unnamed0") and len(free) > 2 and 0 in free:
        free.remove(0)  # a data frame's index
    is_nameless = all(re.fullmatch(r"(column|v)?\d*", names[at]) for at in free)
    if is_nameless or (not timed and len(free) == 2 and not found):
        roles = [role for role in (*EDGE_ROLES, "time of day") if chosen.get(role) != "none"]
        roles_by_content(table, found, free, roles, timed)
    require_roles(table, found, EDGE_ROLES[not timed : 3])
    _check_ends(table, found, chosen)
    return found


def other_kind(table: Table, found: Mapping[str, int], two_mode: bool | None) -> tuple[str, str]:
    """If there are two kinds of node: the column of the second, and its name."""
    nouns = {role: noun_of(table, found[role]) for role in ("source", "target")}
    things = [role for role, noun in nouns.items() if noun in THINGS.split()]
    if not (table.two_mode or len(things) == 1 if two_mode is None else two_mode):
        return "", ""
    role = things[0] if len(things) == 1 else "target"
    return role, nouns[role] if nouns[role][:1].isalpha() else role


def describe(table: Table, found: Mapping[str, int], others: bool = True) -> str:
    """Such as `separated by commas; time from 'ts', source from 'u' ...; 'label' not used`."""
    roles = ", ".join(f"{role} from {table.title(at)}" for role, at in found.items())
    unused = [table.title(at) for at in range(len(table.names)) if at not in found.values()]
    return f"{table.kind}; {roles}" + f"; not used: {listing(unused)}" * bool(unused and others)
