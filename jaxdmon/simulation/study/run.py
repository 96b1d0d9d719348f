"""Running a study into a folder, from where it last stopped."""

import platform
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from tqdm import tqdm

from jaxdmon.simulation.cells import Cell, limit_cells, make_cells
from jaxdmon.simulation.engine.placement import Compute, place_work
from jaxdmon.simulation.engine.sharing import group_cells
from jaxdmon.simulation.generator.dcsbm import SAMPLER
from jaxdmon.simulation.study import growth
from jaxdmon.simulation.study.cluster import Cluster, check_cluster, compute_on_cluster
from jaxdmon.simulation.study.folder import FORMAT, StudyFolder, condense, identity
from jaxdmon.simulation.study.growth import Task, count, still_missing
from jaxdmon.simulation.study.jobs import wait_for_earlier
from jaxdmon.simulation.study.outputs import write_outputs
from jaxdmon.simulation.study.results import Study
from jaxdmon.support.checks import combinations, require
from jaxdmon.support.plugins import load


def _versions() -> dict[str, str]:
    packages = ("jaxdmon", "jax", "jaxlib", "flax", "optax", "numpy")
    return {name: version(name) for name in packages} | {"python": platform.python_version()}


def _progress_bar(total: int, left: int, shown: bool) -> tqdm:
    interval = 0.2 if sys.stderr.isatty() else 3  # a log file keeps every update
    counts = {"total": total, "initial": total - left, "unit": ""}
    return tqdm(desc="replications", disable=not shown, mininterval=interval, **counts)


def _still_to_come(folder: StudyFolder) -> Callable[[], int]:
    """Counts the files that the folder's own record calls for, and that it lacks."""
    layout, record = growth.layout_of(folder), folder.record()
    cells = folder.cells() + record.get("limit_cells", [])
    missing = {
        at: [*range(cells[members[0][0]]["replications"])] for at, members in enumerate(layout)
    }

    def left() -> int:
        nonlocal missing
        return count(missing := still_missing(folder, missing))

    return left


def _fill(task: Task, cluster: Cluster | None, progress: bool, figures: bool) -> dict[str, Any]:
    """Returns what the record says of that."""
    total = sum(task.cells[members[0][0]].replications for members in task.layout)
    with _progress_bar(total, count(task.missing), progress) as bar:

        def done(replications: int) -> None:
            bar.update(replications)
            if figures:  # they take a second to import, and the cores are busy
                import_module("jaxdmon.simulation.study.pages")

        device = compute_on_cluster(cluster, task, done) if cluster else task.run(done)
    return {"device": device, "computed": count(task.missing)}


def run_study(
    cells: Sequence[Cell],
    out: str | PathLike[str],
    *,
    compute: Compute | None = None,
    cluster: Cluster | None = None,
    progress: bool = True,
    figures: bool = True,
) -> Study:
    """Run any list of cells. Those that can share work do."""
    started, compute = time.perf_counter(), compute or Compute()
    require(len(cells) > 0, "a study needs at least one cell")
    require(str(out) != "", "out is empty: give a folder")
    cells = list(dict.fromkeys(cells))
    quiet, limit_places = limit_cells(cells)
    folder, groups = StudyFolder(Path(out).expanduser().absolute()), group_cells([*cells, *quiet])
    if cluster is None:
        for group in groups:
            place_work([group], compute, group.replications)
    else:
        check_cluster(cluster, folder)
    keys, quiet_keys = ([cell.flat() for cell in part] for part in (cells, quiet))
    identities = [*map(identity, keys + quiet_keys)]
    layout = [[(row.number, identities[row.number]) for row in group.rows] for group in groups]
    revisions = {group.method.name: group.method.revision for group in groups}
    plan = dict(zip(("settings", "cells"), condense(keys), strict=True)) | {
        "timings": [cell.scenario.timing[:2] for cell in cells],
        "limit_cells": quiet_keys,
        "limit_rows": [None if at is None else len(cells) + at for at in limit_places],
    }
    facts = {"format": FORMAT, "complete": False, "seconds": 0, "versions": _versions()}
    with folder.claimed(facts | {"revisions": revisions, "sampler": SAMPLER} | plan):
        folder.require_room(keys, quiet_keys)
        wait_for_earlier(folder.path / "cluster", _still_to_come(folder))
        missing = {index: [*range(group.replications)] for index, group in enumerate(groups)}
        if folder.record()["format"] == 1 or growth.layout_of(folder) == layout:
            missing = still_missing(folder, missing)
        if missing:
            folder.begin(plan, revisions)
            growth.lay_out(folder, layout)
            task = Task(folder, [*cells, *quiet], layout, missing, compute).carried_over()
            folder.update_record(_fill(task, cluster, progress, figures) if task.missing else {})
        folder.finish(plan, [[row for row, _ in members] for members in layout])
        growth.clear_earlier(folder)
        write_outputs(study := Study(folder.path), figures)
        if not folder.record()["complete"]:
            seconds = round(time.perf_counter() - started, 3)
            folder.update_record({"complete": True, "seconds": seconds})
    return study


def simulate(
    settings: Mapping[str, Any] | None = None,
    *,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    cases: Iterable[Mapping[str, Any]] = ({},),
    out: str | PathLike[str] | None = None,
    compute: Compute | None = None,
    cluster: Cluster | None = None,
    progress: bool = True,
    plugins: Any = None,
    **named: Any,
) -> Study:
    """`jaxdmon simulate`, with its keys: as keywords, or in `settings` when they have a dot.

    Each of the `cases` has keys of its own, and is swept. Without `out`, the traces last as long
    as the result does, and no figure is drawn.
    """
    fixed, own = {**(settings or {}), **named}, load(plugins)
    swept = combinations(sweep or {})
    cells = make_cells([fixed | {**case} | values for case in cases for values in swept], own)
    if out is not None:
        return run_study(cells, out, compute=compute, cluster=cluster, progress=progress)
    require(cluster is None, "a cluster needs out: a folder that all of its nodes can see")
    scratch = tempfile.TemporaryDirectory(prefix="jaxdmon-")
    study = run_study(cells, scratch.name, compute=compute, progress=progress, figures=False)
    weakref.finalize(study, scratch.cleanup)
    return study
