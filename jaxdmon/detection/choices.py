"""A method from flat keys such as `method`, `method.k` and `chart.alpha`, and back."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from flax.linen import Module

from jaxdmon.charts import CUSUM, EWMA, Chart, Shewhart
from jaxdmon.detection.blocks import Blocks
from jaxdmon.detection.calibrated.method import Calibrated
from jaxdmon.detection.method import Method, Statistic
from jaxdmon.detection.paper import Paper
from jaxdmon.detection.spectral import LAD, SCPD
from jaxdmon.support.checks import require, require_known
from jaxdmon.support.plugins import choose, flatten, keys_of, offered, source_digest

# What is chosen by name: its base class, and the built-in choices. The first method is the default.
GROUPS: dict[str, tuple[type, tuple[Any, ...]]] = {
    "method": (Method, (Calibrated(), Paper(), LAD(), SCPD(), Blocks())),
    "chart": (Chart, (EWMA(), Shewhart(), CUSUM())),
    "encoder": (Module, ()),
}


def parts_of(method: Method) -> dict[str, Any]:
    """Its chart and its encoder, if it takes them."""
    own = keys_of(method).items()
    return {at: one for at, one in own if at in GROUPS and isinstance(one, GROUPS[at][0] | None)}


def own_statistics(method: Method) -> list[Statistic]:
    chosen = keys_of(method).get("statistics") or ()
    return [one for one in chosen if isinstance(one, Statistic)]


def method_keys(method: Method) -> dict[str, Any]:
    parts, statistics = parts_of(method), own_statistics(method)
    values = {name: value for name, value in keys_of(method).items() if name not in parts}
    if statistics:
        values["statistics"] = tuple(getattr(one, "name", one) for one in values["statistics"])
    keys = flatten("method", method, values)
    for group, part in parts.items():
        keys |= {} if part is None else flatten(group, part, keys_of(part))
    sources = "".join(map(source_digest, statistics))
    return keys | ({"statistics_source": sources} if sources else {})


def make_method(keys: Mapping[str, Any], plugins: Sequence[Any] = ()) -> Method:
    """A group is given by name or as an object. Keys of other groups are passed over."""
    for method in [one for one in plugins if isinstance(one, Method)]:
        plugins = [*plugins, *parts_of(method).values(), *own_statistics(method)]
    choices = {group: offered(base, ours, plugins) for group, (base, ours) in GROUPS.items()}
    if isinstance(names := keys.get("method.statistics"), list | tuple | str):
        own = {one.name: one for one in plugins if isinstance(one, Statistic)}
        names = [names] if isinstance(names, str) else names
        keys = {**keys, "method.statistics": tuple(own.get(name, name) for name in names)}
    method = choose("method", GROUPS["method"][1][0], choices["method"], keys)
    require(isinstance(method, Method), f"a method is a jaxdmon.Method, not {method!r}")
    parts = parts_of(method)
    for group in (group for group in GROUPS if group != "method" and keys.get(group) is not None):
        require(group in parts, f"method={method.name} has its own {group}")
    for group, default in parts.items():
        if default is not None or keys.get(group) is not None:
            part = choose(group, default, choices[group], keys)
            method = dataclasses.replace(method, **{group: part})
    groups = {"method": method, **parts_of(method)}
    known = [f"{group}.{name}" for group, one in groups.items() if one for name in keys_of(one)]
    require_known((key for key in keys if key.partition(".")[0] in GROUPS), [*GROUPS, *known])
    return method


def as_method(method: Method | str | None) -> Method:
    return method if isinstance(method, Method) else make_method({"method": method})
