"""Times jaxdmon beside PyTorch, on the GPU if there is one, and writes a report."""

import argparse
import os
import platform
import re
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks import sweeps
from benchmarks.cases import CASES, Case
from benchmarks.processes import NO_CACHE, python, simulate
from benchmarks.report import write_report

Timing = dict[str, Any]

MOST_DENSE_NODES = 1000
GRID = ("scenario.lambda_in=range(10,19)", "scenario.lambda_out=range(2,11)")


def _overrides(case: Case) -> list[str]:
    return [
        f"method={case.method}",
        "method.k=4",
        f"scenario={case.scenario}",
        f"replications={case.replications}",
        f"graph.nodes={case.nodes}",
    ]


def _command(*arguments: str) -> Timing:
    finished = simulate(*arguments, **NO_CACHE)
    return {"cold_seconds": finished.seconds, "peak_gb": finished.peak_gb}


def _pytorch(kind: str, name: str) -> Timing:
    return python("-m", "benchmarks.time_pytorch", kind, name, str(time.time())).answer


def _yardstick(script: Path, case: Case) -> Timing:
    answer = python(str(script)).answer
    per_hundred = answer["figure1_seconds" if case.grid else "one_cell_seconds"]
    return {"warm_seconds": per_hundred * case.replications / 100, "scaled_from": "its own sample"}


def _contestants(name: str, yardstick: Path | None) -> dict[str, Callable[[], Timing]]:
    case = CASES[name]
    arguments = ["-cn", "figure1"] * case.grid + _overrides(case)
    timers = {"jaxdmon": partial(_command, *arguments), "tuned": partial(_pytorch, "tuned", name)}
    if case.grid and case.headline:
        timers["jaxdmon -m"] = partial(_command, "-m", *_overrides(case), *GRID)
        timers["shared"] = partial(_pytorch, "shared", name)
    if (case.headline or case.grid) and yardstick:
        timers["yardstick"] = partial(_yardstick, yardstick, case)
    return timers


def _warm(name: str) -> Timing:
    timing = python("-m", "benchmarks.time_jaxdmon", name, **NO_CACHE).answer
    first = timing.pop("first")
    if timing["device"] != "cpu" and CASES[name].headline:
        on_cpu = python("-m", "benchmarks.time_jaxdmon", name, "reference", JAX_PLATFORMS="cpu")
        timing["largest_difference_from_cpu"] = np.abs(
            np.subtract(first, on_cpu.answer["first"])
        ).max()
    return timing


def _cached(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        settings = {"XDG_CACHE_HOME": cache, "JAX_ENABLE_COMPILATION_CACHE": "true"}
        return [simulate(*arguments, **settings).seconds for _ in range(2)][-1]


def measure(name: str, rounds: int, yardstick: Path | None) -> dict[str, Any]:
    case, timers = CASES[name], _contestants(name, yardstick)
    rounds = rounds if case.headline else 1
    runs = [{who: timer() for who, timer in timers.items()} for _ in range(rounds)]
    best = {}
    for who in timers:
        key = "cold_seconds" if who.startswith("jaxdmon") else "warm_seconds"
        seconds = [run[who][key] for run in runs]
        best[who] = runs[int(np.argmin(seconds))][who] | {"rounds": seconds}
    best["jaxdmon"] |= _warm(name)
    if case.grid and case.headline:
        best["jaxdmon"]["cached_seconds"] = _cached("-cn", "figure1")
    if case.nodes <= MOST_DENSE_NODES and case.method == "paper":
        best["plain"] = _pytorch("plain", name)
    return case._asdict() | {"timings": best}


def _lowered() -> str:
    return python("-m", "benchmarks.lowered", JAX_PLATFORMS="cpu").output


def hardware() -> dict[str, Any]:
    details = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", details)
    return {
        "processor": model[1] if model else platform.machine(),
        "avx512": "avx512f" in details,
        "cores": len(os.sched_getaffinity(0)),
        "memory_gb": round(psutil.virtual_memory().total / 1e9),
        "versions": {name: version(name) for name in ("jaxdmon", "jax", "torch")}
        | {"python": platform.python_version()},
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark"))
    names = [*CASES, "sweeps", "lowered"]
    parser.add_argument("--cases", nargs="+", choices=names, default=names, metavar="CASE")
    parser.add_argument("--rounds", type=int, default=3, help="of the headline cases and sweeps")
    parser.add_argument(
        "--yardstick",
        type=Path,
        help="another implementation: a script that prints JSON with figure1_seconds "
        "and one_cell_seconds, both for 100 replications",
    )
    options = parser.parse_args()
    report: dict[str, Any] = {"hardware": hardware(), "cases": {}}
    tables = {"sweeps": partial(sweeps.measure, options.rounds), "lowered": _lowered}
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.cases:
        print(name, flush=True)
        if name in tables:
            (options.out / f"{name}.md").write_text(tables[name]())
            continue
        report["cases"][name] = measure(name, options.rounds, options.yardstick)
        write_report(report, options.out)
    print(f"The tables are in {options.out}.")


if __name__ == "__main__":
    main()
