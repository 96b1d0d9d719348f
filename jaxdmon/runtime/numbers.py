"""Settings whose numbers reach a program as arrays.

Another value then compiles nothing, and several values run side by side. Whatever does not depend
on them, such as drawing the graphs, is computed once.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jax.custom_batching import custom_vmap


class Each(NamedTuple):
    """An array or a number with a leading axis over the values that run side by side."""

    values: Any


def _is_each(node: Any) -> bool:
    return type(node) is Each


def one_of_each(tree: Any, place: int) -> Any:
    return jax.tree.map(
        lambda node: node.values[place] if _is_each(node) else node, tree, is_leaf=_is_each
    )


class Tunable:
    @property
    def traced_numbers(self) -> dict[str, Any]:
        return {}

    def with_numbers(self, numbers: Mapping[str, Any]) -> Self:
        """A copy with these values, which are not checked. A dot leads to those of a part."""
        changed = copy.copy(self) if numbers else self
        for name, value in numbers.items():
            name, _, inner = name.partition(".")
            value = getattr(changed, name).with_numbers({inner: value}) if inner else value
            object.__setattr__(changed, name, value)
        return changed

    def without_numbers(self) -> Self:
        return self.with_numbers(dict.fromkeys(self.traced_numbers, 0.0))

    def beside(self, others: Sequence[Self]) -> Self:
        """One setting that stands for all, which differ in their numbers alone."""
        every = [one.traced_numbers for one in (self, *others)]
        columns = {name: tuple(numbers[name] for numbers in every) for name in every[0]}
        return self.with_numbers({at: Each(one) for at, one in columns.items() if len({*one}) > 1})


def separated(settings: tuple, batch: tuple[int, ...]) -> tuple[tuple, dict[int, dict[str, Any]]]:
    """The settings without their numbers, and those by place, repeated for a `batch`."""

    def as_array(value: Any) -> Any:
        if _is_each(value):
            return Each(as_array(value.values))
        return np.full((*batch, *np.shape(value)), value, np.float32)

    tunable = {at: one for at, one in enumerate(settings) if isinstance(one, Tunable)}
    numbers = {
        at: {name: as_array(value) for name, value in one.traced_numbers.items()}
        for at, one in tunable.items()
    }
    bare = (one.without_numbers() if at in tunable else one for at, one in enumerate(settings))
    return (*bare,), numbers


def rejoined(function: Callable, settings: tuple, numbers: Mapping[int, Any], *arrays: Any) -> Any:
    """Calls it with what was `separated`. Results that depend on any `Each` are one too."""

    def call(numbers: Mapping[int, Any], *arrays: Any) -> Any:
        each = enumerate(settings)
        whole = (one.with_numbers(numbers[at]) if at in numbers else one for at, one in each)
        return function(*whole, *arrays)

    return _side_by_side(call, numbers, *arrays)


def _side_by_side(function: Callable, *arguments: Any) -> Any:
    nodes, structure = jax.tree.flatten(arguments, _is_each)
    if not (varying := {at: node.values for at, node in enumerate(nodes) if _is_each(node)}):
        return function(*arguments)
    found: dict[str, Any] = {}

    # `vmap` knows which results vary, and tells only a rule of ours.
    @custom_vmap
    def told(*leaves: Any) -> Any:
        return leaves

    @told.def_vmap
    def _(size: int, batched: list[bool], *leaves: Any) -> Any:
        found["varies"] = batched[1:]
        return leaves, tuple(batched)

    def one_value(values: dict[int, Any]) -> tuple[dict[int, Any], dict[int, Any]]:
        given = jax.tree.unflatten(
            structure, [values.get(at, node) for at, node in enumerate(nodes)]
        )
        leaves, found["structure"] = jax.tree.flatten(function(*given))
        told(next(iter(values.values())), *leaves)
        own = {at: leaf for at, leaf in enumerate(leaves) if found["varies"][at]}
        return own, {at: leaf for at, leaf in enumerate(leaves) if at not in own}

    own, shared = jax.vmap(one_value, out_axes=(0, None))(varying)
    results = shared | {at: Each(leaf) for at, leaf in own.items()}
    return found["structure"].unflatten([results[at] for at in sorted(results)])
