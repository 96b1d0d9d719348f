"""Sending a study to Slurm, in parts that each take a range of every cell's replications."""

import logging
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from jaxdmon.simulation.study.folder import StudyFolder
from jaxdmon.simulation.study.growth import Missing, Task, count, still_missing
from jaxdmon.simulation.study.jobs import Jobs, Share, share_of_machine
from jaxdmon.support.checks import InputError, one_of, require, whole
from jaxdmon.support.settings import defaults

MOST_IDLE_STARTS = 3


@dataclass(frozen=True)
class Cluster:
    name: str = "slurm"  # or `local`: the same jobs, as processes on this machine
    jobs: int = defaults("cluster/slurm")["jobs"]
    parameters: Mapping[str, Any] = field(default_factory=dict)  # for submitit's AutoExecutor

    def __post_init__(self) -> None:
        one_of("cluster", self.name, ("slurm", "local"))
        vars(self)["jobs"] = whole("cluster.jobs", self.jobs, 1, 1000)


@dataclass(frozen=True)
class Part:
    """One job. Started again, it goes on from the replications that are stored."""

    task: Task
    share: Share | None = None
    idle: int = 0  # its last starts that stored nothing

    @property
    def _left(self) -> Task:
        return self.task._replace(missing=still_missing(self.task.folder, self.task.missing))

    def __call__(self) -> dict[str, object]:
        if self.share:
            self.share.take()
        return self._left.run()

    def checkpoint(self) -> Any:
        """submitit calls this before the time limit, and requeues what it returns."""
        from submitit.helpers import DelayedSubmission

        left = self._left
        idle = (self.idle + 1) * (count(left.missing) == count(self.task.missing))
        return (
            DelayedSubmission(replace(self, task=left, idle=idle))
            if idle < MOST_IDLE_STARTS
            else None
        )


def _split(task: Task, jobs: int) -> dict[int, Missing]:
    """A replication always falls in the same part, whatever else is missing."""
    parts: dict[int, Missing] = {}
    for index, numbers in task.missing.items():
        replications = task.cells[task.layout[index][0][0]].replications
        for number in numbers:
            parts.setdefault(1 + number * jobs // replications, {}).setdefault(index, []).append(
                number
            )
    return dict(sorted(parts.items()))


def _executor(cluster: Cluster, logs: Path) -> Any:
    import submitit

    logging.getLogger("submitit").setLevel(logging.ERROR)
    given = {name: value for name, value in cluster.parameters.items() if value is not None}
    try:
        requeues = {f"{cluster.name}_max_num_timeout": 10**6}  # `Part` knows when to give up
        executor = submitit.AutoExecutor(logs, cluster.name, **requeues)
        # A short job must not be told at its start that its time is up.
        warning = int(min(90, 15 * float(given.get("timeout_min", 60))))
        executor.update_parameters(**{"name": "jaxdmon", "slurm_signal_delay_s": warning, **given})
    except (RuntimeError, NameError, ValueError, AssertionError) as error:
        raise InputError(f"cluster={cluster.name}: {str(error).splitlines()[0]}") from None
    return executor


def check_cluster(cluster: Cluster, folder: StudyFolder) -> None:
    # submitit and sbatch both fill in patterns that begin with a percent sign.
    require("%" not in str(folder.path), "a cluster cannot write to a folder with % in its path")
    with tempfile.TemporaryDirectory() as scratch:  # an executor makes its folder at once
        _executor(cluster, Path(scratch))


def compute_on_cluster(cluster: Cluster, task: Task, advance: Callable[[int], object]) -> dict:
    """Submit the parts that have work left, and wait. Returns the devices of one of them."""
    import submitit

    logs, parts, made = task.folder.path / "cluster", _split(task, cluster.jobs), {}
    executor = _executor(cluster, logs)
    shares: list[Any] = [None] * len(parts)
    if cluster.name == "local":
        shares = share_of_machine(len(parts), cluster.parameters.get("gpus_per_node"), os.environ)
    try:
        with executor.batch():
            for (number, missing), share in zip(parts.items(), shares, strict=True):
                made[number] = executor.submit(Part(task._replace(missing=missing), share))
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"Slurm refused the jobs: {' '.join(str(error).split())}") from None

    def left() -> int:
        for number, part in parts.items():
            parts[number] = still_missing(task.folder, part)
            advance(count(part) - count(parts[number]))
        return sum(map(count, parts.values()))

    Jobs(cluster.name, logs, [job.job_id for job in made.values()]).wait(left)
    lost = [
        f"part {number} of {cluster.jobs} (job {made[number].job_id}, {count(part)} left)"
        for number, part in parts.items()
        if count(part)
    ]
    cure = "then run the same command again to compute only what is missing"
    require(not lost, f"lost {' and '.join(lost)}: see the logs in {logs}, {cure}")
    ended = (
        submitit.core.utils.pickle_load(job.paths.result_pickle)
        for job in made.values()
        if job.paths.result_pickle.exists()
    )
    devices: dict = next((result for state, result in ended if state == "success"), {})
    return {"cluster": cluster.name, "jobs": len(made), **devices}
