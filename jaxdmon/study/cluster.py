"""Sending a study to Slurm, in parts that each take a range of every cell's replications."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jaxdmon.checks import InputError, one_of, require, settle, whole
from jaxdmon.io.study_folder import StudyFolder
from jaxdmon.simulation.hardware import Compute
from jaxdmon.simulation.sharing import Group
from jaxdmon.study.work import Missing, compute_missing, count

SECONDS_BETWEEN_LOOKS = 1
# Asking the scheduler is slow, and a burden on everyone else who uses it.
SECONDS_BETWEEN_QUESTIONS = 30


@dataclass(frozen=True)
class Cluster:
    name: str = "slurm"  # or `local`: the same jobs, as processes on this machine
    jobs: int = 4
    parameters: Mapping[str, Any] = field(default_factory=dict)  # for submitit's AutoExecutor

    def __post_init__(self) -> None:
        one_of("cluster", self.name, ("slurm", "local"))
        settle(self, jobs=whole("cluster.jobs", self.jobs, 1, 1000))


def _split(groups: Sequence[Group], missing: Missing, jobs: int) -> dict[int, Missing]:
    """A replication always falls in the same part, whatever else is missing."""
    parts: dict[int, Missing] = {}
    for index, numbers in missing.items():
        for number in numbers:
            part = 1 + number * jobs // groups[index].replications
            parts.setdefault(part, {}).setdefault(index, []).append(number)
    return dict(sorted(parts.items()))


def _executor(cluster: Cluster, folder: StudyFolder) -> Any:
    import submitit

    logging.getLogger("submitit").setLevel(logging.ERROR)
    # submitit and sbatch both fill in patterns that begin with a percent sign.
    require("%" not in str(folder.path), "a cluster cannot write to a folder with % in its path")
    try:
        executor = submitit.AutoExecutor(folder.path / "cluster", cluster=cluster.name)
        given = {name: value for name, value in cluster.parameters.items() if value is not None}
        executor.update_parameters(**{"name": "jaxdmon", **given})
    except (RuntimeError, NameError, ValueError, AssertionError) as error:
        raise InputError(f"cluster={cluster.name}: {str(error).splitlines()[0]}") from None
    return executor


def check_cluster(cluster: Cluster, folder: StudyFolder) -> None:
    _executor(cluster, folder)


def _still_missing(folder: StudyFolder, part: Missing) -> Missing:
    return {
        group: [number for number in numbers if not folder.has(group, number)]
        for group, numbers in part.items()
    }


def compute_on_cluster(
    cluster: Cluster,
    folder: StudyFolder,
    groups: Sequence[Group],
    missing: Missing,
    compute: Compute,
    advance: Callable[[int], object],
) -> dict[str, object]:
    """Submit the parts that have work left, and wait. Returns the devices of one of them."""
    import submitit

    parts, executor = _split(groups, missing, cluster.jobs), _executor(cluster, folder)
    try:
        with executor.batch():
            jobs = {
                number: executor.submit(compute_missing, folder, groups, part, compute)
                for number, part in parts.items()
            }
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"Slurm refused the jobs: {' '.join(str(error).split())}") from None
    _wait(folder, jobs, parts, advance)
    lost = [
        f"part {number} of {cluster.jobs} (job {jobs[number].job_id}, {count(part)} replications left)"
        for number, part in parts.items()
        if count(part)
    ]
    require(
        not lost,
        f"lost {' and '.join(lost)}: see the logs in {folder.path / 'cluster'}, "
        "then run the same command again to compute only what is missing",
    )
    finished = [job for job in jobs.values() if job.paths.result_pickle.exists()]
    return {
        "cluster": cluster.name,
        "jobs": len(jobs),
        **(finished[0].result() if finished else {}),
    }


def _wait(
    folder: StudyFolder, jobs: dict[int, Any], parts: dict[int, Missing], advance: Callable
) -> None:
    """Wait for the jobs to end, and keep in `parts` what each has left."""
    running, asked = dict(jobs), time.monotonic()
    try:
        while running:
            time.sleep(SECONDS_BETWEEN_LOOKS)
            ask = time.monotonic() - asked > SECONDS_BETWEEN_QUESTIONS
            for number, job in list(running.items()):
                if job.done(force_check=ask):
                    del running[number]
                if ask:  # one answer covers all jobs
                    ask, asked = False, time.monotonic()
                left = _still_missing(folder, parts[number])
                advance(count(parts[number]) - count(left))
                parts[number] = left
    finally:
        for job in running.values():
            job.cancel(check=False)
