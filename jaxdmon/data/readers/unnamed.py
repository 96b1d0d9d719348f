"""Which column is which in a list of edges that does not say. It must read only one way."""

from collections.abc import Callable, Collection

from jaxdmon.data.readers import cells
from jaxdmon.data.readers.table import Table
from jaxdmon.support.checks import require
from jaxdmon.support.wording import listing

TELLING_ROWS = 30  # fewer tell nothing by the values that their columns share


def _first_is_no_end(table: Table, columns: list[int], timed: bool) -> bool:
    """Whether three columns of whole numbers are a time or a row number, and then the ends."""
    (first, second, third), values = columns[:3], table.head[columns[0]]
    is_index = "spaces" not in table.kind and values[2:] and table.counts_up(first)
    if not (table.rises(first) and (timed or is_index or len(values) >= TELLING_ROWS)):
        return False
    early, late = table.shared(first, second), table.shared(second, third)
    is_clear, doubt = late > max(4 * early, 0.2), early / 2 if timed else max(2 * early, 0.2)
    cure = (
        f"--source {first + 1} --target {second + 1} or --source {second + 1} --target {third + 1}"
    )
    unsure = f"its first column may be the source, or a time or a row number: give {cure}"
    require(is_clear or not (is_index or late > doubt), unsure)
    return is_clear


def roles_by_content(
    table: Table, found: dict[str, int], free: list[int], roles: Collection[str], timed: bool
) -> None:
    """Moves `free` columns into `found`, for those of the `roles` that lack one."""

    def holding(test: Callable[[str], object]) -> list[int]:
        return [at for at in free if cells.mostly(table.head[at], test)]

    def take(role: str, columns: list[int], strict: bool = False) -> None:
        if role in roles and role not in found:
            cure = listing((f"--{role} {at + 1}" for at in columns), last="or")
            require(not (strict and columns[1:]), f"several columns may be the {role}: give {cure}")
            found.update({role: free.pop(free.index(columns[0]))} if len(columns) == 1 else {})

    for role, column in zip(("weight", "time"), free[2:] * table.konect, strict=False):
        take(role, [column])
    ends = [role for role in ("source", "target") if role not in found]
    years = [at for at in free if all(map(cells.is_year, table.head[at] or [""]))]
    for times in (holding(cells.is_date), holding(cells.is_unix_time), years):
        take("time", times * (len(free) > len(ends)))
    take("time of day", holding(cells.is_time_of_day) * ("time" in found))
    numeric, skip = holding(cells.is_number), False
    if ends[1:] and free[2:]:
        kinds = [at in numeric for at in free[:3]]
        is_whole = all(kinds) and not {*free[1:3]} & {*holding(cells.is_fraction)}
        skip = kinds == [True, False, False]
        skip |= is_whole and _first_is_no_end(table, free, timed and "time" not in found)
        is_triple = not any(kinds) and table.shared(free[0], free[2]) > 2 * table.shared(*free[:2])
        is_triple |= (
            kinds == [False, True, True]
            and table.head[free[0]][1:] == table.head[free[0]][:-1] != []
        )
        require(not is_triple, "a column may name a relation: give --source and --target")
    for role in ends:
        take(role, free[skip:][:1])
    rest = [at for at in holding(cells.is_number) if at or (timed and not table.counts_up(at))]
    take("time", [at for at in rest if table.rises(at)] * (timed or len(rest) > 1))
    take("time", rest * timed, strict=True)
    take("weight", [at for at in rest if at in free], strict=True)
