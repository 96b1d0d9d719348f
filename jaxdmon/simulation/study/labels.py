"""What tells a study's cells apart, in words."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from jaxdmon.detection.choices import GROUPS
from jaxdmon.simulation.scenarios.large import Timing
from jaxdmon.simulation.study.folder import Keys
from jaxdmon.support.checks import require, require_known
from jaxdmon.support.files import as_text
from jaxdmon.support.plugins import is_source

LAMBDAS = ("scenario.lambda_in", "scenario.lambda_out")
TIMING = {f"scenario.{name}": value for name, value in Timing()._asdict().items()}


def is_of_method(key: str) -> bool:
    return key.replace("_", ".").partition(".")[0] in (*GROUPS, "statistics")


def swept_keys(cells: Sequence[Keys]) -> list[str]:
    """The settings that vary, but for counts of runs and what always has a column, and any timing.

    A key such as `method.k` must vary within one method, not merely come with each.
    """
    values: dict[tuple, set[str]] = defaultdict(set)
    for cell in cells:
        for key, value in {"graph": None, **cell}.items():
            if key not in TIMING:
                values[key, cell.get(key.rpartition(".")[0])].add(repr(value))
    varying = dict.fromkeys(key for (key, _), seen in values.items() if len(seen) > 1)
    timed = [key for key, usual in TIMING.items() if any(c.get(key, usual) != usual for c in cells)]
    always = ("scenario", *LAMBDAS, "replications", "limit_runs")
    return [key for key in varying if key not in always and not is_source(key)] + timed


def _background(cells: Sequence[Keys], swept: Iterable[str]) -> Keys:
    """Where keys vary one at a time, the value that most cells share."""
    usual = {}
    for key in (key for key in swept if key not in (*GROUPS, "graph")):
        values = [cell[key] for cell in cells if key in cell]
        text, count = Counter(map(repr, values)).most_common(1)[0]
        if len(values) > 3 and count > 2 * len(values) / 3:
            usual[key] = next(value for value in values if repr(value) == text)
    return usual | TIMING


def describe(cell: Keys, keys: Iterable[str], usual: Keys) -> str:
    """Choices by their name alone. What is `usual` goes without saying."""
    words = []
    for key in (key for key in keys if key in cell and cell[key] != usual.get(key, ...)):
        is_choice = key in ("method", "scenario")
        name = key.removeprefix("scenario.")
        words.append(cell[key] if is_choice else f"{name}={as_text(cell[key]) or 'null'}")
    return " ".join(words)


class Labels:
    """A cell is a method in a situation: a change, on a graph."""

    def __init__(self, cells: Sequence[Keys]) -> None:
        self.cells, self.swept = cells, swept_keys(cells)
        self.usual = _background(cells, self.swept)
        own = [key for key in self.swept if is_of_method(key) and key != "method"]
        self.of_method = ["method", *own]
        self.of_situation = ["scenario", *LAMBDAS, *(k for k in self.swept if not is_of_method(k))]
        for key in ("limit_runs", "replications"):  # only where nothing else tells two cells apart
            if len({cell.get(key) for cell in cells}) > 1:
                self.of_method += [key] * (sum(map(len, self.grid().values())) < len(cells))

    def whole(self, row: int) -> str:
        return describe(self.cells[row], ["scenario", *LAMBDAS, *self.swept], self.usual)

    def method(self, row: int) -> str:
        return describe(self.cells[row], self.of_method, self.usual)

    def situation(self, row: int) -> str:
        return describe(self.cells[row], self.of_situation, self.usual)

    def apart(self, rows: Sequence[int], but: Collection[str] = ()) -> dict[int, str]:
        """By row, all that tells it from the other rows, `but` for these keys."""
        keys = [
            key
            for key in dict.fromkeys([*self.of_method, *self.of_situation, "replications"])
            if key not in but and len({repr(self.cells[row].get(key)) for row in rows}) > 1
        ]
        labels = {row: describe(self.cells[row], keys, self.usual) for row in rows}
        brief = {row: re.sub(r" ?replications=\d+$", "", label) for row, label in labels.items()}
        return brief if len({*brief.values()}) == len({*labels.values()}) else labels

    def grid(self, rows: Iterable[int] | None = None) -> dict[str, dict[str, int]]:
        """By situation and method, the row."""
        grid: dict[str, dict[str, int]] = defaultdict(dict)
        for row in range(len(self.cells)) if rows is None else rows:
            grid[self.situation(row)][self.method(row)] = row
        return dict(grid)


def matching(cells: Sequence[Keys], where: dict[str, Any] | None) -> list[int]:
    """The rows that have these values. A cell that lacks a key passes."""
    asked = {
        key: list(one) if isinstance(one, tuple) else one for key, one in (where or {}).items()
    }
    require_known(asked, {key for cell in cells for key in cell})
    rows = [
        at for at, cell in enumerate(cells) if all(cell.get(k, v) == v for k, v in asked.items())
    ]
    require(rows, f"no cell has {describe(asked, asked, {})}")
    return rows
