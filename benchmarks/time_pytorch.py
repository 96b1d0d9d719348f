"""Times one PyTorch baseline on a sample of one case, and prints the time scaled to all of it."""

import json
import multiprocessing
import os
import resource
import sys
import time
import warnings

import numpy as np
import torch

from benchmarks.cases import CASES, Case
from benchmarks.pytorch import method, plain, shared, tuned

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SAMPLED_CELLS = method.GRID[::10]  # the grid's diagonal, which has its mean number of edges


def _time_batch(kind: str, case: Case, seed: int, batch: int) -> tuple[float, float]:
    """Seconds for every cell of a batch of replications, and the peak bytes of this process."""
    cells = [(17.0, 3.0) if case.scenario == "structural" else method.BASELINE]
    if case.grid:
        cells = {"plain": [(14, 6)], "tuned": SAMPLED_CELLS, "shared": method.GRID}[kind]
    started = trained = time.perf_counter()
    if kind == "plain":
        plain.replicate(seed, case.nodes, case.scenario, cells[0], DEVICE)
    else:
        fitted = tuned.phase_one(seed, batch, case.nodes, case.scenario, DEVICE)
        trained = time.perf_counter()
        tuned.phase_two(
            fitted, cells, shared.monitor_shared if kind == "shared" else tuned.monitor_each
        )
    scale = len(method.GRID) / len(cells) if case.grid else 1
    seconds = trained - started + scale * (time.perf_counter() - trained)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def _warm_up(kind: str) -> None:
    warnings.filterwarnings("ignore", "Sparse")
    torch.set_num_threads(1)
    _time_batch("plain" if kind == "plain" else "tuned", Case("none", 1, 40), 0, 1)


def _process_id(_: int) -> int:
    return os.getpid()


def measure(kind: str, case: Case, launched: float) -> dict[str, object]:
    """A CPU gets a process per core. A GPU gets one process, and batches of replications."""
    if DEVICE == "cuda":
        fitting = max(1, int(torch.cuda.mem_get_info()[0] / (100_000 * case.nodes)))
        workers, batch, batches = 1, 1 if kind == "plain" else min(case.replications, fitting), 2
    else:
        workers, batch = len(os.sched_getaffinity(0)), 1
        batches = max(
            workers, case.sample(1 if kind == "plain" else workers * (4 if case.grid else 12))
        )
    with multiprocessing.get_context("spawn").Pool(workers, _warm_up, (kind,)) as pool:
        pool.map(_process_id, range(workers))
        start_up = time.time() - launched
        tasks = [(kind, case, seed, batch) for seed in range(batches)]
        seconds, peaks = np.array(pool.starmap(_time_batch, tasks, 1)).T
    each = seconds[-1] if DEVICE == "cuda" else seconds.mean()
    warm = each * case.replications / batch / min(workers, case.replications)
    return {
        "cold_seconds": start_up + warm,
        "warm_seconds": warm,
        "peak_gb": workers * peaks.max() / 1e9,
        "device": torch.cuda.get_device_name() if DEVICE == "cuda" else "cpu",
        "scaled_from": f"{batches * batch} replications"
        + ({"plain": " of 1 cell", "tuned": " of 9 cells"}.get(kind, "") if case.grid else ""),
    }


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], CASES[sys.argv[2]], float(sys.argv[3]))))
