"""Lifts a function's constants out of its program, which then serves any other values of them.

The function stays plain Python: it may compute with its numbers in NumPy, and branch on them.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, Literal, Var

Constants = dict[str, Any]  # one flat array of each type, as every argument costs a call time


class Lifted(NamedTuple):
    function: Callable  # of the constants, then the arrays
    constants: Constants


def _is_number(atom: Any) -> bool:
    """A single integer is mostly an index or a size."""
    return isinstance(atom, Literal) and bool(
        np.ndim(atom.val) or jnp.issubdtype(atom.aval.dtype, jnp.floating)  # type: ignore[attr-defined]
    )


def lift(function: Callable, *shapes: Any) -> Lifted:
    """Those within a loop or a `jit` of the function's own stay where they are."""
    traced, results = jax.make_jaxpr(function, return_shape=True)(*shapes)
    values: dict[Any, Any] = dict(zip(traced.jaxpr.constvars, traced.consts, strict=True))

    def named(atom: Any) -> Any:
        if not _is_number(atom):
            return atom
        values[variable := Var(atom.aval)] = atom.val
        return variable

    steps = [one.replace(invars=[*map(named, one.invars)]) for one in traced.jaxpr.eqns]
    outputs = [*map(named, traced.jaxpr.outvars)]
    inputs, names = [*values, *traced.jaxpr.invars], traced.jaxpr.debug_info.with_unknown_names()
    program = Jaxpr([], inputs, outputs, steps, traced.jaxpr.effects, names)
    by_type = defaultdict(list)
    for variable in values:
        if not jnp.issubdtype(variable.aval.dtype, jax.dtypes.prng_key):
            by_type[variable.aval.dtype.name].append(variable)

    def evaluate(constants: Constants, *arrays: Any) -> Any:
        given = dict(values)
        for kind, variables in by_type.items():
            parts = jax.lax.split(constants[kind], [one.aval.size for one in variables])
            for variable, part in zip(variables, parts, strict=True):
                given[variable] = part.reshape(variable.aval.shape)
        leaves = jax.core.eval_jaxpr(program, [], *given.values(), *jax.tree.leaves(arrays))
        return jax.tree.unflatten(jax.tree.structure(results), leaves)

    constants = {
        kind: np.concatenate([np.asarray(values[one], kind).ravel() for one in variables])
        for kind, variables in by_type.items()
    }
    return Lifted(evaluate, constants)
