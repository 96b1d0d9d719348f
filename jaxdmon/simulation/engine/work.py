"""Which groups of cells run together, so that a replication's graphs are drawn once for them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxdmon.simulation.engine.placement import (
    Compute,
    Placement,
    can_share_graphs,
    most_side_by_side,
    place_work,
)
from jaxdmon.simulation.engine.sharing import Group

# The programs of all must stay loaded, and none of them is saved until all have run.
MOST_ON_ONE_DRAW = 8

# By their labels: groups that differ only in their methods' numbers, and run side by side.
Part = Mapping[int, Group]


def _as_one(part: Part) -> Group:
    first, *others = part.values()
    return first._replace(method=first.method.beside([one.method for one in others]))


class Work(NamedTuple):
    """Replications of groups that have the same graphs."""

    parts: Sequence[Part]
    numbers: Sequence[int]
    placement: Placement

    @property
    def groups(self) -> list[Group]:
        """One that stands for each part."""
        return [*map(_as_one, self.parts)]

    @property
    def is_compiled(self) -> bool:
        return next(iter(self.parts[0].values())).is_compiled


def _evenly(items: Sequence, most: int) -> Iterator[list]:
    for places in np.array_split(range(len(items)), math.ceil(len(items) / most)):
        yield [items[at] for at in places]


def share_work(wanted: Iterable[tuple[int, Group, Sequence[int]]], compute: Compute) -> list[Work]:
    """From each group's label and the numbers of its replications."""
    alike: dict[tuple, list[tuple[int, Group]]] = defaultdict(list)
    for label, group, numbers in wanted:
        rest = group._replace(method=group.method.without_numbers(), rows=()), *group.charts
        alike[tuple(numbers), rest if group.is_compiled else label].append((label, group))
    on_one_draw: dict[tuple, list[Part]] = defaultdict(list)
    for (numbers, _), members in alike.items():
        first = members[0][1]
        for part in _evenly(members, most_side_by_side(first, compute)):
            graphs = first.design, first.seed, first.is_compiled
            shared = graphs if can_share_graphs(first, compute) else part[0][0]
            on_one_draw[numbers, shared].append(dict(part))
    return [
        Work(parts, numbers, place_work([*map(_as_one, parts)], compute, len(numbers)))
        for (numbers, _), every in on_one_draw.items()
        for parts in _evenly(every, MOST_ON_ONE_DRAW)
    ]
