"""Values as plain data and back. No class is named in it, and reading it never runs code.

A record is a map of its fields. Its class comes from the annotation of the place where it stands.
"""

import dataclasses
import sys
from collections import OrderedDict, namedtuple
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import jax
import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from jaxdmon.runtime.keys import as_key
from jaxdmon.support.checks import InputError

KIND = "@"
_CONTAINERS: Any = dict, list, tuple
_PLAIN = {str, int, float, bool, bytes, type(None)}


@cache
def _members(kind: Any) -> dict[str, Any]:
    """The fields of a record, with their types. Other types have none."""
    names = getattr(kind, "_fields", ())
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        names = [item.name for item in dataclasses.fields(kind)]
    return {name: get_type_hints(kind).get(name, Any) for name in names}


@cache
def _first(kind: Any) -> Any:
    return get_args(kind)[0] if isinstance(kind, UnionType) else kind


@cache
def _arguments(kind: Any) -> list[Any]:
    return [one for one in get_args(kind) if one is not ...] or [Any]


def _inner(kind: Any, place: int = -1) -> Any:
    """The type of a container's items."""
    types = _arguments(kind)
    return types[min(place, len(types) - 1)]


def _array(kind: str, value: Any) -> dict[str, Any]:
    array = np.asarray(value, order="C")
    if array.dtype.kind not in "biufU":
        raise InputError(
            f"a {type(value).__name__} cannot be saved. A state holds numbers, text, arrays, "
            "tensors, lists, sets, dicts, named tuples, and the dataclass that `init` is annotated "
            "to return"
        )
    content = array.ravel().view(np.uint8).data
    return {KIND: kind, "type": array.dtype.str, "shape": list(array.shape), "bytes": content}


def to_plain(value: Any, kind: Any = Any) -> Any:
    # A long history is many small values, so the commonest are tried first.
    if type(value) in _PLAIN:
        return value
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return _array("array", value)
    kind = _first(kind)
    if isinstance(value, np.float64 | np.int64 | np.bool | np.str_):
        return value.item()
    if isinstance(value, str | int | float | bytes):
        return value
    if _members(kind) and isinstance(value, kind):
        return {name: to_plain(getattr(value, name), of) for name, of in _members(kind).items()}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return {KIND: "record", "items": to_plain(value._asdict())}
    if type(value) in (dict, OrderedDict):
        if (
            {*map(type, value)} <= {str}
            and {*map(type, value.values())} <= _PLAIN
            and KIND not in value
        ):
            return dict(value)
        if _inner(kind) is int:  # ids and words may be many
            return value
        if all(isinstance(key, str | int) and key != KIND for key in value):
            return {to_plain(key): to_plain(item, _inner(kind)) for key, item in value.items()}
        return {KIND: "map", "items": [to_plain([*pair]) for pair in value.items()]}
    if type(value) in (list, tuple, set):
        items = [to_plain(item, _inner(kind, at)) for at, item in enumerate(value)]
        return items if isinstance(value, list) else {KIND: type(value).__name__, "items": items}
    if isinstance(value, pd.DataFrame):
        index = None if value.index.dtype.kind == "i" else value.index.tolist()
        columns = [[name, to_plain(column.array)] for name, column in value.items()]
        return {KIND: "frame", "index": index, "columns": columns}
    if isinstance(value, pd.Categorical):
        return {KIND: "ids", "codes": to_plain(value.codes), "ids": value.categories.tolist()}
    if isinstance(value, pd.api.extensions.ExtensionArray) and value.dtype.kind != "f":
        return {KIND: "text", "items": value.to_numpy(object, na_value=None).tolist()}
    if issparse(value):
        matrix = csr_array(value)
        parts = (matrix.data, matrix.indices, matrix.indptr), matrix.shape
        return {KIND: "sparse", "items": to_plain([*parts])}
    if isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
        return _array("tensor", value.detach().cpu())  # type: ignore[union-attr]
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        return _array("key", jax.random.key_data(value))
    return _array("array", value if hasattr(value, "__array__") else np.array(None))


def decoded(fields: dict[Any, Any]) -> Any:
    """What a map with a kind stands for. Users' words and ids are keys too, but never of text."""
    kind, items = fields.get(KIND), fields.get("items", ())
    match kind:
        case None:
            pass
        case "array" | "key" | "tensor":
            array = np.frombuffer(fields["bytes"], fields["type"]).reshape(fields["shape"]).copy()
            if kind == "tensor":
                import torch

                return torch.from_numpy(array)
            return as_key(array) if kind == "key" else array[()]
        case "tuple" | "set" | "map":
            return {"tuple": tuple, "set": set, "map": dict}[kind](items)
        case "record":
            return _record(*items)(**items)
        case "sparse":
            return csr_array(*items)
        case "text":
            return pd.array(items, dtype="str")
        case "ids":
            return pd.Categorical.from_codes(fields["codes"], pd.Index(fields["ids"], dtype=str))
        case "frame":
            index = None if fields["index"] is None else pd.Index(fields["index"], dtype=str)
            return pd.DataFrame(dict(fields["columns"]), index)
    return fields


@cache
def _record(*names: str) -> Any:
    return namedtuple("Record", names)


def typed(value: Any, kind: Any) -> Any:
    """Decoded data, with each map as the record that `kind` has in its place."""
    if not isinstance(value, _CONTAINERS):
        return value
    kind = _first(kind)
    if _members(kind) and isinstance(value, dict):
        return kind(**{name: typed(value[name], of) for name, of in _members(kind).items()})
    if get_origin(kind) is dict and _inner(kind) not in (int, Any):
        return {key: typed(item, _inner(kind)) for key, item in value.items()}
    if get_origin(kind) in (list, tuple):
        return get_origin(kind)(typed(item, _inner(kind, at)) for at, item in enumerate(value))
    return value
