"""The file of a saved monitor. `docs/saved.md` has its schema."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_type_hints

import msgpack

from jaxdmon.detection.choices import make_method, method_keys
from jaxdmon.detection.detector import Detector, Progress
from jaxdmon.detection.method import Method
from jaxdmon.monitoring.feed import Feed
from jaxdmon.monitoring.history import History
from jaxdmon.monitoring.saved.format1 import convert
from jaxdmon.monitoring.saved.plain import decoded, to_plain, typed
from jaxdmon.support.checks import InputError, SettingError, require
from jaxdmon.support.files import replacing
from jaxdmon.support.plugins import is_source

FORMAT = 2


@dataclass
class Checkpoint:
    """The detector before the windows for which late rows may come."""

    state: Any
    progress: Progress


@dataclass
class Saved:
    method: dict[str, Any]  # its keys, as in a study
    state: Any  # the method's own
    progress: Progress
    history: History
    settings: dict[str, Any] | None = None  # these three only in a folder
    feed: Feed | None = None  # as far as the checkpoint
    checkpoint: Checkpoint | None = None  # none while late rows may still change the baseline

    def chosen_method(self, plugins: Sequence[Any]) -> Method:
        own = "this monitor uses code of your own: give the file that defines it with --plugins"
        try:
            method = make_method(self.method, plugins)
        except SettingError as error:
            raise InputError(f"{own} ({error})") from None
        require({*filter(is_source, self.method)} <= {*method_keys(method)}, own)
        return method

    def detector(self, plugins: Sequence[Any]) -> Detector:
        method = self.chosen_method(plugins)
        return Detector.resumed(method, typed(self.state, _state_type(method)), self.progress)

    def rewound(self, checkpoint: Checkpoint) -> "Saved":
        history = replace(self.history, entries=self.history.entries[: checkpoint.progress.time])
        return replace(self, **vars(checkpoint), history=history)


def _state_type(method: Method) -> Any:
    return get_type_hints(method.init).get("return", Any)


def checkpoint_of(detector: Detector) -> Any:
    """As plain data, which later steps cannot change."""
    state = to_plain(detector.state, _state_type(detector.method))
    plain = {"state": state, "progress": to_plain(detector.progress, Progress)}
    return msgpack.unpackb(msgpack.packb(plain), strict_map_key=False)


def pack(saved: Saved, method: Method, **plain: Any) -> bytes:
    plain["state"] = to_plain(saved.state, _state_type(method))
    return msgpack.packb(to_plain(replace(saved, state=None), Saved) | plain)


def save(path: Path, packed: bytes = msgpack.packb(None)) -> None:
    """As a zip archive, whose checksums show any damage. Only its owner may read it."""
    with replacing(path, durable=True) as file:
        file.touch(0o600)
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo("header.json"), json.dumps({"format": FORMAT}))
            archive.writestr(zipfile.ZipInfo("state.msgpack"), packed)


def load(path: Path) -> tuple[dict[str, Any], Saved | None]:
    """The header, and the content unless a first call was cut short."""
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("header.json"))
            version = header["format"]
            require(version in (1, FORMAT), f"{path} has format {version}: use a newer jaxdmon")
            packed = archive.read("state.msgpack")
        content = msgpack.unpackb(packed, object_hook=decoded, strict_map_key=False)
        saved = typed(convert(content) if version == 1 else content, Saved)
        if not isinstance(saved, Saved | None):
            raise TypeError
        return header, saved
    except InputError:
        raise
    except (zipfile.BadZipFile, LookupError, TypeError, ValueError, AttributeError):
        cure = "restore it, or start a new folder"
        raise InputError(f"{path} is damaged, or not a saved monitor: {cure}") from None
