"""Running a contestant in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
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
