"""Checks on what users type. Each failure is one line that names the setting."""

import difflib
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

MOST_CELLS = 100_000


class InputError(ValueError):
    """A mistake in a setting or an input, which the command prints without a traceback."""


class TimeError(InputError):
    """One about times or windows. Whoever knows the column that they came from adds it."""


class SettingError(InputError):
    """A key and what is wrong with its value, apart, since an option may stand for the key."""

    def __str__(self) -> str:
        return " ".join(self.args)


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def expect(condition: object, name: str, what: str, value: object) -> None:
    if not condition:
        raise SettingError(name, f"must be {what}, not {value!r}")


def whole(name: str, value: Any, least: int, most: int = 2**31 - 1) -> int:
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    is_within = is_whole and not isinstance(value, bool) and least <= value <= most
    expect(is_within, name, f"a whole number from {least:,} to {most:,}", value)
    return int(value)


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, ends: str = "[]"
) -> float:
    """A finite number in an interval, whose `ends` are written as in mathematics."""
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    expect(is_real and math.isfinite(value), name, "a number", value)
    above = value >= low if ends[0] == "[" else value > low
    below = value <= high if ends[1] == "]" else value < high
    expect(above, name, f"{'at least' if ends[0] == '[' else 'above'} {low:g}", value)
    expect(below, name, f"{'at most' if ends[1] == ']' else 'below'} {high:g}", value)
    return float(value)


def positive(name: str, value: Any, high: float = math.inf) -> float:
    return number(name, value, 0, high, "(]")


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    expect(isinstance(value, str) and value in choices, name, f"one of {', '.join(choices)}", value)
    return str(value)


def flag(name: str, value: Any) -> bool:
    expect(isinstance(value, bool), name, "true or false", value)
    return bool(value)


def listed(name: str, value: Any, check: Callable[..., Any], *limits: Any) -> tuple[Any, ...]:
    is_list = hasattr(value, "__len__") and not isinstance(value, str | dict)
    expect(is_list, name, "a list, such as [1,2]", value)
    return tuple(check(name, item, *limits) for item in value)


def snapshot_numbers(name: str, value: Any, most: int = 2**31 - 1) -> tuple[int, ...]:
    return tuple(sorted({*listed(name, value, whole, 0, most)}))


def unknown_key(key: str, known: Collection[str]) -> str:
    group = key.rpartition(".")[0]
    siblings = [name for name in known if name.rpartition(".")[0] == group]
    inside = [name for name in known if name.endswith(f".{key}")]
    if close := inside or difflib.get_close_matches(key, known, 1, 0.85):
        return f"there is no setting {key}: did you mean {' or '.join(close)}?"
    hint = f"choose from {', '.join(siblings)}" if siblings else f"choose a {group} that has it"
    return f"there is no setting {key}: {hint}"


def require_known(keys: Iterable[str], known: Collection[str]) -> None:
    for key in keys:
        if key not in known:
            raise InputError(unknown_key(key, known))


def combinations(sweep: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    """Every combination of the swept values, the last key varying fastest."""
    axes, count = [], 1
    for key, values in sweep.items():
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        require(is_list, f"the sweep of {key} must be a list of values")
        axes.append(list(itertools.islice(values, MOST_CELLS + 1)))
        count *= len(axes[-1])
        require(count > 0, f"the sweep of {key} has no values")
        require(count <= MOST_CELLS, f"a sweep may have at most {MOST_CELLS:,} cells")
    return [dict(zip(sweep, values, strict=True)) for values in itertools.product(*axes)]
