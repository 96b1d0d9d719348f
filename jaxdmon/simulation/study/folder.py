"""A study's folder: its settings in `run.json`, and a file for each replication of each group."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jaxdmon.simulation.cells import FOR_LIMITS
from jaxdmon.simulation.engine.replications import Replication
from jaxdmon.simulation.generator.dcsbm import SAMPLER
from jaxdmon.support.checks import InputError, require
from jaxdmon.support.files import as_text, write_json, write_whole
from jaxdmon.support.folders import Folder
from jaxdmon.support.plugins import is_source

FORMAT = 2
# The columns of the traces that do not name them, by their number.
UNNAMED = {1: ["modularity"], 5: ["modularity", "activity", "mixing", "sizes", "attributes"]}
OUTPUTS = ("traces", "summary.csv", "tables.md", "figure1.png", "control_charts.png", "cluster")
_NO_PART_OF_A_TRACE = ("replications", *FOR_LIMITS)

Keys = dict[str, Any]


def condense(cells: Sequence[Keys]) -> tuple[Keys, list[Keys]]:
    """The settings that all cells have in common, and the rest of each."""
    shared = (key for key in cells[0] if all(cell.get(key, ...) == cells[0][key] for cell in cells))
    common = {key: cells[0][key] for key in shared}
    return common, [{key: cell[key] for key in cell if key not in common} for cell in cells]


def identity(cell: Keys) -> str:
    """Cells with the same one have the same traces."""
    keys = {key: value for key, value in cell.items() if key not in _NO_PART_OF_A_TRACE}
    return hashlib.sha256(json.dumps(keys, sort_keys=True).encode()).hexdigest()[:20]


def _differences(old: Keys, new: Keys) -> list[str]:
    """A key that the folder's release lacked was off."""
    was_off = {key for key in new.keys() - old if not is_source(key)}
    was_off = {key for key in was_off if not new[key] or (key, new[key]) == ("scenario.start", 1)}
    return [
        f"{key}={as_text(old.get(key))} there, {as_text(new.get(key))} now"
        for key in {**old, **new}
        if old.get(key) != new.get(key) and key not in was_off
    ]


def _lost(stored: Sequence[Keys], asked: Sequence[Keys]) -> str | None:
    """How a stored cell differs from the nearest one asked for, if its results would be lost."""
    most: dict[str, int] = {}
    for cell in asked:
        most[identity(cell)] = max(most.get(identity(cell), 0), cell["replications"])
    for old in (old for old in stored if most.get(identity(old), 0) < old["replications"]):
        own = old | dict.fromkeys(FOR_LIMITS)
        each = (_differences(own, new | dict.fromkeys(FOR_LIMITS)) for new in asked)
        return [*min(each, key=len), "other code"][0]
    return None


def read_replication(file: Path) -> Replication:
    try:
        with np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        arrays.setdefault("statistics", np.array(UNNAMED.get(arrays["scores"].shape[-1], [])))
        arrays.setdefault("began", np.full(arrays["alarms"].shape, np.nan, np.float32))
        return Replication(**arrays)
    except (FileNotFoundError, EOFError, KeyError, ValueError, TypeError, zipfile.BadZipFile):
        raise InputError(f"{file} is missing or damaged: delete it and rerun the study") from None


def trace_file(traces: Path, group: int, number: int) -> Path:
    return traces / f"group_{group}" / f"replication_{number:06d}.npz"


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    @property
    def _folder(self) -> Folder:
        return Folder(self.path, "run.json", OUTPUTS, ("format", "settings", "cells"))

    @property
    def traces(self) -> Path:
        return self.path / "traces"

    def record(self) -> dict[str, Any]:
        """The content of `run.json`."""
        require(self._folder.is_ours, f"{self.path} holds no study: it has no run.json of one")
        record = json.loads((self.path / "run.json").read_bytes())
        newer = f"{self.path} has format {record['format']}, which needs a newer jaxdmon"
        require(record["format"] in (1, FORMAT), newer)
        return dict(record)

    def cells(self) -> list[Keys]:
        record = self.record()
        return [record["settings"] | cell for cell in record["cells"]]

    def update_record(self, changes: Mapping[str, Any]) -> None:
        write_json(self.path / "run.json", self.record() | dict(changes))

    @contextmanager
    def claimed(self, first: Mapping[str, Any] | None = None) -> Iterator[None]:
        """Keep other runs out. A new folder gets the `first` record."""
        with self._folder.claimed(lambda marker: write_json(marker, first)):
            yield

    def held(self) -> dict[str, list[Keys]]:
        """The cells that it was last finished for, or else begun with. A growth may be given up."""
        record = self.record()
        own = {"cells": self.cells(), "limit_cells": record.get("limit_cells", [])}
        return record.get("before_growth") or own

    def require_room(self, cells: Sequence[Keys], limit_cells: Sequence[Keys]) -> None:
        """Refuse cells that lack any whose results the folder holds."""
        record, (stored, quiet) = self.record(), self.held().values()
        cells = json.loads(json.dumps(cells))
        difference: str | None
        if record["format"] == 1:
            each = (one for pair in zip(stored, cells, strict=False) for one in _differences(*pair))
            counts = f"{len(stored)} cells there, {len(cells)} now" * (len(stored) != len(cells))
            difference = next(each, counts)
        elif (difference := _lost(stored, cells)) is None:
            lost = _lost(quiet, [*limit_cells, *cells])
            runs = max((cell["replications"] for cell in quiet), default=0)
            difference = lost and f"equal_false_alarm with limit_runs={runs} there, fewer now"
        grows = ", or ask for all that it has and more" * (record["format"] > 1)
        other = (
            f"{self.path} holds a study with other settings ({difference}): choose another{grows}"
        )
        require(not difference, other)

    def begin(self, plan: Keys, revisions: Mapping[str, int]) -> None:
        """To add results of these methods. Without `groups`, a study is unfinished."""
        record = self.record()
        old = record.get("revisions", {})
        revised = [f"method={name}" for name, new in revisions.items() if old.get(name, new) != new]
        for what in [*revised, *["the sampler"] * (record.get("sampler", 1) != SAMPLER)]:
            raise InputError(
                f"{self.path} was begun with another revision of {what}, by jaxdmon "
                f"{record['versions']['jaxdmon']}: go on with that, or choose another folder"
            )
        before = self.held() if record.get("groups") else record.get("before_growth")
        begun: Keys = {
            "revisions": revisions,
            "complete": False,
            "groups": [],
            "before_growth": before,
        }
        self.update_record(plan | begun)

    def finish(self, plan: Keys, groups: list[list[int]]) -> None:
        own = plan | {"before_growth": None} if self.record()["format"] == FORMAT else {}
        self.update_record(own | {"groups": groups})

    def has(self, group: int, number: int) -> bool:
        """Whether a replication is stored whole. A power cut can leave a file without its end."""
        return zipfile.is_zipfile(trace_file(self.traces, group, number))

    def write(self, group: int, number: int, replication: Replication) -> None:
        file, content = trace_file(self.traces, group, number), io.BytesIO()
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez(content, allow_pickle=False, **replication._asdict())
        write_whole(file, content.getvalue())

    def read(self, group: int, number: int) -> Replication:
        return read_replication(trace_file(self.traces, group, number))
