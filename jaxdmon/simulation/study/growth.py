"""Filling a folder, with what it held for fewer cells and with what is still to be computed.

More cells renumber rows and groups. The traces are then set aside with their layout, and the new
files are put together from them. A kill at any point loses nothing.
"""

import json
import shutil
import uuid
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxdmon.simulation.cells import Cell
from jaxdmon.simulation.engine.placement import Compute, describe_devices
from jaxdmon.simulation.engine.replications import Replication, replicate
from jaxdmon.simulation.engine.sharing import group_of
from jaxdmon.simulation.engine.work import share_work
from jaxdmon.simulation.study.folder import StudyFolder, read_replication, trace_file
from jaxdmon.support.files import write_json

LAYOUT, EARLIER = "layout.json", ".earlier"
_BY_CELL = ("monitored", "scores", "alarms", "began")

Layout = list[list[tuple[int, str]]]  # by group: each member's row, and its identity
Missing = dict[int, list[int]]  # replication numbers, by group
Sources = dict[str, list[tuple[Path, int, int]]]  # by identity: earlier traces, group and place


def still_missing(folder: StudyFolder, wanted: Mapping[int, Iterable[int]]) -> Missing:
    missing = {
        group: [number for number in numbers if not folder.has(group, number)]
        for group, numbers in wanted.items()
    }
    return {group: numbers for group, numbers in missing.items() if numbers}


def count(missing: Missing) -> int:
    return sum(map(len, missing.values()))


def layout_of(folder: StudyFolder) -> Layout:
    return [[*map(tuple, members)] for members in folder.record().get("layout", [])]


def lay_out(folder: StudyFolder, layout: Layout) -> None:
    if (old := layout_of(folder)) != layout and folder.traces.exists():
        (aside := folder.path / EARLIER / uuid.uuid4().hex).mkdir(parents=True)
        write_json(aside / LAYOUT, old)
        folder.traces.rename(aside / "traces")
    folder.update_record({"layout": layout})


def clear_earlier(folder: StudyFolder) -> None:
    shutil.rmtree(folder.path / EARLIER, ignore_errors=True)


class Task(NamedTuple):
    """What this machine or a cluster's job is to do."""

    folder: StudyFolder
    cells: Sequence[Cell]
    layout: Layout
    missing: Missing
    compute: Compute

    def _sources(self) -> Sources:
        sources: Sources = defaultdict(list)
        for file in self.folder.path.glob(f"{EARLIER}/*/{LAYOUT}"):
            for group, members in enumerate(json.loads(file.read_bytes())):
                for place, (_, identity) in enumerate(members):
                    sources[identity].append((file.with_name("traces"), group, place))
        return dict(sources)

    def _kept(self, sources: Sources, group: int, number: int) -> dict[int, tuple[Path, int]]:
        """By row: the earlier file that has this replication of it, and its place there."""
        found = [
            (row, trace_file(traces, own, number), place)
            for row, identity in self.layout[group]
            for traces, own, place in sources.get(identity, ())
        ]
        whole = {*filter(zipfile.is_zipfile, {file for _, file, _ in found})}
        return {row: (file, place) for row, file, place in found if file in whole}

    def _write(self, sources: Sources, group: int, number: int, new: Replication | None) -> None:
        kept, rows = self._kept(sources, group, number), [row for row, _ in self.layout[group]]
        if kept:
            files = {file: read_replication(file) for file in {file for file, _ in kept.values()}}
            parts = {row: (files[file], place) for row, (file, place) in kept.items()}
            parts |= {row: (new, place) for place, row in enumerate(new.cells)} if new else {}
            ordered = [parts[row] for row in rows]
            joined = {
                name: np.stack([getattr(run, name)[at] for run, at in ordered]) for name in _BY_CELL
            }
            new = ordered[0][0]._replace(cells=np.array(rows), **joined)
        assert new
        self.folder.write(group, number, new)

    def carried_over(self) -> "Task":
        """Writes the files that need no computing, and leaves the rest."""
        sources = self._sources()
        for group, numbers in self.missing.items() if sources else ():
            for number in numbers:
                if len(self._kept(sources, group, number)) == len(self.layout[group]):
                    self._write(sources, group, number, None)
        return self._replace(missing=still_missing(self.folder, self.missing)) if sources else self

    def run(self, advance: Callable[[int], object] = lambda _: None) -> dict[str, object]:
        """Returns the devices that did the work."""
        sources, wanted = self._sources(), []
        for index, numbers in self.missing.items():
            alike = defaultdict(list)
            for number in numbers:
                alike[frozenset(self._kept(sources, index, number) if sources else ())].append(
                    number
                )
            for kept, own in alike.items():
                group = group_of(
                    {row: self.cells[row] for row, _ in self.layout[index] if row not in kept}
                )
                wanted.append((index, group, own))
        for finished in replicate(share_work(wanted, self.compute)):
            self._write(sources, *finished)
            advance(1)
        return describe_devices()
