"""Times a case through the Python API, in a process that has compiled it already."""

import json
import sys
import time

import jax
import numpy as np

import jaxdmon
from benchmarks.cases import CASES, Case

CHECKED_REPLICATIONS = 4


def run(case: Case, replications: int, seed: int = 0) -> jaxdmon.Study:
    grid = {"scenario.lambda_in": range(10, 19), "scenario.lambda_out": range(2, 11)}
    return jaxdmon.simulate(
        {"graph.nodes": case.nodes, "method.k": 4},
        method=case.method,
        scenario=case.scenario,
        replications=replications,
        seed=seed,
        sweep=grid if case.grid else None,
        progress=False,
    )


def measure(case: Case) -> dict[str, object]:
    on_cpu = jax.default_backend() == "cpu"
    # An accelerator compiles for the size of its batch, so it cannot be timed on a sample.
    count = case.sample(40 if case.grid else 200) if on_cpu else case.replications
    run(case, min(2, count) if on_cpu else count)
    started = time.perf_counter()
    study = run(case, count)
    seconds = (time.perf_counter() - started) * case.replications / count
    scaled = (
        {"scaled_from": f"{count} replications, when warm"} if count < case.replications else {}
    )
    first = study.traces(0).monitored[:CHECKED_REPLICATIONS]
    return {
        "warm_seconds": seconds,
        "device": jax.devices()[0].device_kind,
        "first": first.tolist(),
    } | scaled


if __name__ == "__main__":
    chosen = CASES[sys.argv[1]]
    if sys.argv[2:] == ["reference"]:
        traces = run(chosen, min(CHECKED_REPLICATIONS, chosen.replications)).traces(0).monitored
        print(json.dumps({"first": np.asarray(traces).tolist()}))
    else:
        print(json.dumps(measure(chosen)))
