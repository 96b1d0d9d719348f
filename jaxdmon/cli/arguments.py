"""From declared options to a parser."""

import dataclasses
import inspect
import re
from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any

from jaxdmon.support.files import as_text
from jaxdmon.support.settings import defaults


def file(text: str) -> str:
    """Checked here, since the readers take most of a second to import. It may be a glob, or lie
    inside an archive."""
    path = Path(text).expanduser()
    if not (path.exists() or {*"*?["} & {*text} or any(one.is_file() for one in path.parents)):
        raise ArgumentTypeError(f"there is no file {text}")
    return text


class OneOrSeveral(Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, values if values[1:] else values[0])


FILES: dict[str, Any] = {"type": file, "nargs": "+", "action": OneOrSeveral}


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _roles(text: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in _names(text)]
    if not all(column for _, _, column in pairs):
        raise ArgumentTypeError("give pairs such as node=author,time=posted")
    return {role.strip(): column.strip() for role, _, column in pairs}


def _snapshots(text: str) -> list[int]:
    spans = [re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", item) for item in _names(text)]
    if not all(span and int(span[1]) <= int(span[2] or span[1]) for span in spans):
        raise ArgumentTypeError("give snapshots such as 3,16-17")
    return [at for span in spans if span for at in range(int(span[1]), int(span[2] or span[1]) + 1)]


def _key_and_value(text: str) -> tuple[str, Any]:
    """As `simulate` reads it."""
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        (override,) = OverridesParser.create().parse_overrides([text])
    except HydraException:
        raise ArgumentTypeError("give a pair such as method.k=4") from None
    return override.key_or_group, override.value()


_FORMS: dict[str, dict[str, Any]] = {
    "N": {"type": int},
    "X": {"type": float},
    "FILE": {"type": file},
    "FILE.py": {"type": file, "action": "append"},
    "NAME,...": {"type": _names},
    "ROLE=COLUMN,...": {"type": _roles},
    "3,16-17": {"type": _snapshots},
    "KEY=VALUE": {"type": _key_and_value, "action": "append"},
}


def add_options(parser: ArgumentParser, *kinds: Any) -> None:
    """A group for each dataclass. Only what the user gives reaches the command."""
    for kind in kinds:
        add = parser.add_argument_group(kind.__doc__).add_argument
        own = inspect.get_annotations(kind)
        for item in (one for one in dataclasses.fields(kind) if one.name in own):
            form, about, default = item.metadata["form"], item.metadata["about"], item.default
            if "key" in item.metadata and "by default" not in about:
                default = defaults("method/calibrated")[item.metadata["key"]]
            how: dict[str, Any] = {"metavar": form, **_FORMS.get(form, {})}
            if not form or isinstance(form, tuple):
                action = BooleanOptionalAction if "negatable" in item.metadata else "store_true"
                how = {"choices": form} if form else {"action": action}
            if form and default not in (None, ()):
                about += f" ({as_text(default).strip('[]')})"
            add(f"--{item.name.replace('_', '-')}", default=SUPPRESS, help=about, **how)
