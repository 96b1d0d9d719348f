"""Choosing by name among the built-in classes and users' own, and back from objects to keys."""

import dataclasses
import hashlib
import inspect
import runpy
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from jaxdmon.support.checks import one_of, require

# No module has this name afterwards, so cluster jobs are sent the classes themselves.
_MODULE = "jaxdmon_plugin"
_file_digests = WeakKeyDictionary[Any, str]()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _kind(choice: Any) -> type:
    return choice if isinstance(choice, type) else type(choice)


def name_of(choice: Any) -> str:
    name = getattr(choice, "name", None)
    return name if isinstance(name, str) else _kind(choice).__name__


def _code(choice: Any) -> Any:
    """A statistic's function, or else the class."""
    return choice if isinstance(choice, type) else vars(choice).get("read") or type(choice)


def _run(file: Path) -> list[Any]:
    require(file.is_file() and file.suffix == ".py", f"--plugins: there is no Python file {file}")
    records = filter(dataclasses.is_dataclass, runpy.run_path(str(file), None, _MODULE).values())
    defined = [value for value in records if _code(value).__module__ == _MODULE]
    require(defined, f"{file} defines no method, statistic, chart, encoder, scenario or generator")
    _file_digests.update(dict.fromkeys(map(_code, defined), _digest(file.read_bytes())))
    return defined


def load(plugins: Any) -> list[Any]:
    """From a file, a class, an object, or a list of those. A file is run."""
    given = plugins if isinstance(plugins, list | tuple) else [plugins] * (plugins is not None)
    each = (_run(Path(at).expanduser()) if isinstance(at, str | PathLike) else [at] for at in given)
    return [value for values in each for value in values]


def _texts(function: Any, seen: set) -> Iterator[str]:
    """Its code, which may not be there as text, and the helpers and constants that it names."""
    function = inspect.unwrap(getattr(function, "fget", None) or function)
    if not inspect.isfunction(function) or function in seen:
        return
    seen.add(function)
    codes = [function.__code__]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    try:
        yield inspect.getsource(function)
    except OSError:
        yield from (
            repr((one.co_code, one.co_names, [*filter(_is_plain, one.co_consts)])) for one in codes
        )
    for name in sorted(
        {name for code in codes for name in code.co_names} & {*function.__globals__}
    ):
        if isinstance(value := function.__globals__[name], str | int | float | tuple) and _is_plain(
            value
        ):
            yield repr(value)
        elif getattr(value, "__module__", None) == function.__module__:
            yield from _texts(value, seen)


def source_digest(choice: Any) -> str:
    """Of a user's file, or else of the functions of their class. Empty for what is built in."""
    if (code := _code(choice)) in _file_digests:
        return _file_digests[code]
    texts, seen = list[str](), set[Any]()
    for kind in getattr(code, "__mro__", [code]):
        members = vars(kind).items() if isinstance(kind, type) else [("", kind)]
        for name, function in () if kind.__module__.startswith(("jaxdmon.", "flax.")) else members:
            is_generated = name.startswith("__") and name not in ("__call__", "__post_init__")
            texts += () if is_generated else _texts(function, seen)
    return _digest("".join(texts).encode()) if texts else ""


def _fields(choice: Any) -> list[dataclasses.Field]:
    """Without the `parent` and the `name` that Flax adds."""
    return [item for item in dataclasses.fields(choice) if item.repr and item.name != "name"]


def offered(base: type, built_in: Iterable[Any], plugins: Iterable[Any]) -> dict[str, Any]:
    """By name. A class whose fields lack defaults is a helper, and no choice."""
    choices = {name_of(choice): choice for choice in built_in}
    taken = {name: type(choice) for name, choice in choices.items()}
    for choice in (one for one in plugins if issubclass(_kind(one), base)):
        name, kind = name_of(choice), _kind(choice)
        require(taken.get(name, kind) is kind, f"the name {name} is taken by a built-in choice")
        is_declared = "__dataclass_fields__" in vars(kind) or not inspect.get_annotations(kind)
        require(is_declared, f"{name} needs @dataclass(frozen=True)")
        lacking = (item.default is item.default_factory for item in _fields(choice))
        if choice is not kind or not any(lacking):
            choices[name] = choice() if choice is kind else choice
    return choices


def _is_plain(value: Any) -> bool:
    """Whether a command line and JSON can spell it."""
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | None)


def keys_of(choice: Any) -> dict[str, Any]:
    return {item.name: getattr(choice, item.name) for item in _fields(choice)}


def _frozen(value: Any) -> Any:
    """Hashable, and without NumPy's types."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def choose(group: str, default: Any, choices: Mapping[str, Any], keys: Mapping[str, Any]) -> Any:
    """The object that flat keys such as `chart` and `chart.alpha` ask for."""
    choice = default if keys.get(group) is None else keys[group]
    if not dataclasses.is_dataclass(choice):
        choice = choices[one_of(group, choice, choices)]
    choice = choice() if isinstance(choice, type) else choice
    asked = {name: keys[key] for name in keys_of(choice) if (key := f"{group}.{name}") in keys}
    return dataclasses.replace(choice, **{name: _frozen(one) for name, one in asked.items()})


def flatten(group: str, choice: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that `choose` takes, and under `<group>_source` the version of a user's code."""
    flat: dict[str, Any] = {group: name_of(choice)}
    for name, value in values.items():
        shown = value if _is_plain(value) else getattr(value, "__qualname__", repr(value))
        flat[f"{group}{'.' if shown is value else '_'}{name}"] = shown
    return flat | ({f"{group}_source": digest} if (digest := source_digest(choice)) else {})


def is_source(key: str) -> bool:
    """Whether a key is the digest of a user's code."""
    return key.endswith("_source") and "." not in key
