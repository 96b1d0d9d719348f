"""Waiting for a cluster's jobs, also those of a command that has ended, and sharing one machine."""

import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from jaxdmon.runtime.machine import SHARERS, cores
from jaxdmon.support.checks import InputError
from jaxdmon.support.files import write_json
from jaxdmon.support.wording import counted

# Each look asks the scheduler, which everyone on the cluster shares.
SECONDS_BETWEEN_LOOKS = {"slurm": 10, "local": 0.5}
# NFS may hide a new file for a minute.
LOOKS_FOR_FILES = {"slurm": 8, "local": 0}
LOOKS_WITHOUT_NEWS = 60


class Share(NamedTuple):
    """A local job's part of the machine."""

    processors: list[int]
    environment: dict[str, str | None]

    def take(self) -> None:
        """Call before JAX looks for devices."""
        with suppress(AttributeError):  # macOS has no affinity
            psutil.Process().cpu_affinity(self.processors)
        for name, value in self.environment.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


def share_of_machine(
    jobs: int, gpus_each: int | None, environment: Mapping[str, str]
) -> list[Share]:
    """submitit itself would give all jobs the first GPU, or hide every one."""
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    count = len([*Path("/dev").glob("nvidia[0-9]*")]) or (gpus_each or 0) * jobs
    gpus = [*map(str, range(count))] if visible is None else [*filter(None, visible.split(","))]
    each = min(gpus_each or max(len(gpus) // jobs, 1), len(gpus))
    processors = getattr(psutil.Process(), "cpu_affinity", lambda: [*range(cores())])()
    shares = []
    for job in range(jobs):
        own = ",".join(gpus[(job * each + at) % len(gpus)] for at in range(each))
        settings = {SHARERS: str(jobs), "CUDA_VISIBLE_DEVICES": own or visible}
        settings["LOKY_MAX_CPU_COUNT"] = str(max(cores() // jobs, 1))
        if gpus:
            name, crowd = "XLA_PYTHON_CLIENT_MEM_FRACTION", math.ceil(jobs * each / len(gpus))
            settings[name] = f"{float(environment.get(name, 0.75)) / crowd:.3f}"
        shares.append(Share(processors[job % len(processors) :: jobs], settings))
    return shares


class Jobs(NamedTuple):
    cluster: str
    logs: Path
    ids: list[str]

    def _process(self, job: str) -> psutil.Process | None:
        with suppress(psutil.Error):
            if str(self.logs) in (process := psutil.Process(int(job))).cmdline():
                return process
        return None

    def _alive(self) -> list[str]:
        """Raises `OSError` where the scheduler does not tell."""
        if self.cluster == "local":
            return [*filter(self._process, self.ids)]
        # submitit would ask sacct, which a cluster without accounting never answers.
        question = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
        unfiltered = {
            name: one for name, one in os.environ.items() if not name.startswith("SQUEUE_")
        }
        try:
            queue = subprocess.run(
                question, capture_output=True, text=True, env=unfiltered, timeout=120
            )
        except subprocess.TimeoutExpired:
            raise OSError("it does not answer") from None
        if queue.returncode:
            raise OSError(" ".join(queue.stderr.split()) or f"exit status {queue.returncode}")
        return [job for job in self.ids if job in queue.stdout.split()]

    def _cancel(self) -> None:
        if self.cluster == "slurm":
            with suppress(OSError, subprocess.TimeoutExpired):  # a later command finds them
                subprocess.run(["scancel", *self.ids], capture_output=True, timeout=30)
            return
        for process in filter(None, map(self._process, self.ids)):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGINT)

    def _look(self, left: Callable[[], int]) -> None:
        missing, unanswered, ended = -1, 0, 0
        while ended <= LOOKS_FOR_FILES[self.cluster]:
            time.sleep(SECONDS_BETWEEN_LOOKS[self.cluster])
            missing, before = left(), missing
            try:
                is_over, unanswered = not self._alive(), 0
            except OSError as error:
                is_over, unanswered = not missing, (unanswered + 1) * (missing == before)
                if unanswered > LOOKS_WITHOUT_NEWS:
                    cure = "the jobs are left running, and the same command waits for them again"
                    raise InputError(
                        f"squeue fails ({error}) and no result comes: {cure}"
                    ) from None
            if is_over and not missing:
                return
            ended = (ended + 1) * is_over

    def wait(self, left: Callable[[], int]) -> None:
        """Until they have ended, and nothing is `left` or none of it comes. Ctrl-C cancels them."""
        write_json(self.logs / "jobs.json", {"cluster": self.cluster, "ids": self.ids})
        try:
            self._look(left)
        except KeyboardInterrupt:
            self._cancel()
            raise
        (self.logs / "jobs.json").unlink()


def wait_for_earlier(logs: Path, left: Callable[[], int]) -> None:
    """Jobs outlive a command whose terminal hangs up."""
    if (file := logs / "jobs.json").exists():
        stored = json.loads(file.read_bytes())
        jobs = Jobs(stored["cluster"], logs, [*map(str, stored["ids"])])
        print(
            f"Waiting for {counted(len(jobs.ids), 'job')} of an earlier command.", file=sys.stderr
        )
        jobs.wait(left)
