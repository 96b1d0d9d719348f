"""Running a contestant in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

NO_CACHE = {"JAX_ENABLE_COMPILATION_CACHE": "false"}


class Finished(NamedTuple):
    seconds: float
    peak_gb: float
    output: str

    @property
    def answer(self) -> dict[str, Any]:
        return json.loads(self.output.splitlines()[-1])


def python(*arguments: str, **environment: str) -> Finished:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments], stdout=output, stderr=errors, env=os.environ | environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, status
        output.seek(0)
        errors.seek(0)
        if status:
            raise RuntimeError(f"{' '.join(arguments)} failed:\n{errors.read()}")
        return Finished(seconds, usage.ru_maxrss * 1024 / 1e9, output.read())


def simulate(*arguments: str, **environment: str) -> Finished:
    with tempfile.TemporaryDirectory() as out:
        return python("-m", "jaxdmon", "simulate", *arguments, f"out={out}", **environment)


def quickest(contestants: Sequence[Callable[[], Finished]], rounds: int = 3) -> list[Finished]:
    """Each one's best run. They take turns, so that a slow spell of the machine meets all."""
    runs = [[run() for run in contestants] for _ in range(rounds)]
    return [min(own, key=attrgetter("seconds")) for own in zip(*runs, strict=True)]
