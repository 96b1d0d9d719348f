"""What the tellers share."""

from collections.abc import Mapping
from typing import Any

from jaxdmon.support.wording import percent

Facts = Mapping[str, Any]


def from_to(pair: Facts, show: Any = percent, verb: str = "") -> str:
    verb = verb or ("rose" if pair["after"] > pair["before"] else "fell")
    return f"{verb} from {show(pair['before'])} to {show(pair['after'])}"


def whole_number(count: float) -> str:
    return f"{count:,.0f}"


def capital(text: str) -> str:
    return text[0].upper() + text[1:]


def name_of(facts: Facts, number: int) -> str:
    names = (one["name"] for one in facts["communities"] if one["community"] == number)
    return next(names, f"community {number}")


def movements_of(facts: Facts, statistic: str) -> list[Facts]:
    return [one for one in facts["movements"] if one["statistic"] == statistic]


def events_in(facts: Facts) -> float:
    """As many as make the difference between before and after this precise."""
    before, after = facts["events"].values()
    return before * after / max(before + after, 1)
