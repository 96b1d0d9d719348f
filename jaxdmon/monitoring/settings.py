"""What the first call of `monitor` into a folder fixes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxdmon.data.embeddings import WORDS
from jaxdmon.data.windows import MOST_SNAPSHOTS, Windows
from jaxdmon.detection.choices import GROUPS, make_method, method_keys
from jaxdmon.detection.method import Method
from jaxdmon.monitoring.options import KEYS, Options
from jaxdmon.support.checks import InputError, SettingError, flag, require, snapshot_numbers, whole
from jaxdmon.support.files import as_text
from jaxdmon.support.plugins import is_source


def _flag(key: str) -> str:
    """As the user would give it."""
    name = {key: name for name, key in KEYS.items()}.get(key, key)
    return f"--{name.replace('_', '-')}" if hasattr(Options, name) else name


def settled(options: Options) -> dict[str, Any]:
    """But for the method: checked, and each in one spelling."""
    require(options.every is not None, "give --every, the length of a snapshot, such as 1w")
    windows = Windows(options.every, options.timezone)
    folder = Path(options.text_model).expanduser()
    is_folder = folder.is_dir() and options.text_model != WORDS
    length = options.baseline and whole("--baseline", options.baseline, 2, MOST_SNAPSHOTS)
    return vars(windows) | {
        "baseline": length,
        "since": None if options.since is None else windows.moment("--since", options.since),
        "binary": options.binary,
        "undirected": flag("--undirected", options.undirected),
        "text_model": str(folder.resolve() if is_folder else options.text_model),
        "exclude": snapshot_numbers("--exclude", options.exclude, (length or MOST_SNAPSHOTS) - 1),
        "seed": whole("--seed", options.seed, 0, 2**32 - 1),
    }


def given_keys(options: Options) -> dict[str, Any]:
    """Those of the method, as in a study."""
    named = {key: getattr(options, name) for name, key in (KEYS | {"method": "method"}).items()}
    for key in (others := dict(options.set or ())):
        require(key.partition(".")[0] in GROUPS, f"--set takes keys such as method.k, not {key}")
    return {key: value for key, value in named.items() if value is not None} | others


def chosen_method(keys: Mapping[str, Any], plugins: Sequence[Any]) -> Method:
    try:
        own = method_keys(plain := make_method({"method": keys.get("method")}, plugins))
        for key in (key for key in KEYS.values() if key in keys):
            require(key in own, f"{_flag(key)} is not for --method {plain.name}")
        return make_method(keys, plugins)
    except SettingError as error:
        raise InputError(f"{_flag(error.args[0])} {error.args[1]}") from None


def check_same(
    stored: dict[str, Any], given: dict[str, Any], plugins: Sequence[Any], folder: Path
) -> None:
    """`stored` has the settings and the method's keys."""
    kept = {name: stored[name] for name in ("every", "baseline", "timezone")}
    options = replace(Options(**kept), **given)
    keys = given_keys(options)
    chosen = {group: stored[group] for group in GROUPS if group in stored}
    is_other = keys.get("method", stored["method"]) != stored["method"]
    asked = method_keys(chosen_method(({} if is_other else chosen) | keys, plugins))
    if isinstance(options.method, Method):  # it gives all its keys, but leaves a cycle to be found
        keys |= {key: one for key, one in asked.items() if (key, one) != ("method.cycles", ())}
    asked |= settled(options)
    for key in (key for key in (*given, *keys) if key in asked and not is_source(key)):
        require(
            asked[key] == stored.get(key),
            f"{folder} was begun with another {_flag(key)} "
            f"({as_text(stored.get(key)) or 'none'}): leave it out, or choose another folder",
        )
