"""Slurm's commands are stood in for by scripts, and its jobs by files."""

import os
import time

import pytest

from jaxdmon import InputError, simulate
from jaxdmon.simulation import Compute
from jaxdmon.simulation.cells import make_cell
from jaxdmon.simulation.study import cluster, growth, jobs
from tests.support import SMALL, stored_files


@pytest.fixture
def squeue(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(time, "sleep", lambda seconds: install.waited.append(seconds))

    def install(script):
        (tmp_path / "squeue").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "squeue").chmod(0o755)
        return jobs.Jobs("slurm", tmp_path, ["7_0"])

    install.waited = []
    return install


def test_a_file_that_nfs_hides_for_a_minute_is_waited_for(squeue):
    seen = []
    squeue("true").wait(lambda: seen.append(sum(squeue.waited) <= 70) or seen[-1])
    assert not seen[-1]


def test_without_squeue_the_files_tell(squeue, tmp_path):
    broken = squeue("echo 'no controller' >&2; exit 1")
    broken.wait(lambda: max(100 - len(squeue.waited), 0))
    with pytest.raises(InputError, match=r"squeue fails \(no controller\).* left running"):
        broken.wait(lambda: 1)
    assert (tmp_path / "jobs.json").exists()


def test_the_users_filters_hide_no_job(squeue, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    assert squeue('[ -n "$SQUEUE_PARTITION" ] || echo 7_0')._alive() == ["7_0"]


@pytest.fixture
def unfinished(tmp_path):
    """A folder that lacks its last two replications, and the task that makes them."""
    settings = SMALL | {"replications": 4}
    study = simulate(settings, out=tmp_path / "o", progress=False)
    whole = stored_files(study.folder.traces)
    for file in sorted(study.folder.traces.glob("*/*.npz"))[2:]:
        file.unlink()
    layout, cells = growth.layout_of(study.folder), [make_cell(settings)]
    return growth.Task(study.folder, cells, layout, {0: [0, 1, 2, 3]}, Compute()), settings, whole


def test_a_requeued_job_goes_on_and_one_that_never_gets_anywhere_gives_up(unfinished):
    task, _, whole = unfinished
    again = cluster.Part(task).checkpoint().function
    assert again.task.missing == {0: [2, 3]}
    assert again.checkpoint().function.checkpoint().function.checkpoint() is None
    first = task.folder.traces / "group_0/replication_000000.npz"
    written = first.stat().st_mtime_ns
    cluster.Part(task)()
    assert (stored_files(task.folder.traces), first.stat().st_mtime_ns) == (whole, written)


def test_a_second_command_waits_for_the_jobs_of_the_first(
    unfinished, squeue, monkeypatch, tmp_path
):
    task, settings, _ = unfinished
    (logs := task.folder.path / "cluster").mkdir()
    (logs / "jobs.json").write_text('{"cluster": "slurm", "ids": ["7_0"]}')
    squeue(f"[ -e {tmp_path}/done ] || echo 7_0")
    steps = iter([bool, cluster.Part(task), (tmp_path / "done").touch])
    monkeypatch.setattr(jobs, "time", type("Clock", (), {"sleep": lambda _: next(steps)()}))
    monkeypatch.setattr(growth.Task, "carried_over", lambda _: pytest.fail("it ran them again"))
    assert simulate(settings, out=task.folder.path, progress=False).summary[0]["replications"] == 4
    assert not (logs / "jobs.json").exists()


def test_local_jobs_share_the_machine():
    def of(count, name, **environment):
        return [
            one.environment.get(name) for one in jobs.share_of_machine(count, None, environment)
        ]

    assert of(2, "CUDA_VISIBLE_DEVICES", CUDA_VISIBLE_DEVICES="4,5,6,7") == ["4,5", "6,7"]
    assert of(4, "CUDA_VISIBLE_DEVICES", CUDA_VISIBLE_DEVICES="4,5") == ["4", "5", "4", "5"]
    assert {*of(4, "XLA_PYTHON_CLIENT_MEM_FRACTION", CUDA_VISIBLE_DEVICES="4,5")} == {"0.375"}
    assert of(1, "CUDA_VISIBLE_DEVICES", CUDA_VISIBLE_DEVICES="") == [""]
    first, second = (share.processors for share in jobs.share_of_machine(2, None, {}))
    assert not {*first} & {*second} or len({*first, *second}) == 1
