"""Runs the replications of groups of cells, on threads, processes or devices."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import groupby, islice
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import jax
import loky
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import xlogy

from jaxdmon.detection.changes import REACH, likeliest_length
from jaxdmon.detection.method import Method, require_limits
from jaxdmon.runtime.numbers import one_of_each
from jaxdmon.runtime.programs import ONE_CORE, Disagreement, Runner, computed
from jaxdmon.simulation.engine.replay import loop_replication
from jaxdmon.simulation.engine.sharing import Group
from jaxdmon.simulation.engine.stages import Scanned, Trace, scan_replication
from jaxdmon.simulation.engine.work import Work

FEWEST_TO_RECOVER = 10  # nodes a community
_OUT_OF_MEMORY = "(?i)RESOURCE_EXHAUSTED|out of memory"
# A process has one core, and leaves any accelerator alone.
_WORKER = {"JAX_PLATFORMS": "cpu", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Replication(NamedTuple):
    """One replication of a group of cells. What a method does not give is NaN."""

    cells: np.ndarray  # [cells]: their rows in the summary, from 0
    baseline: np.ndarray  # [Phase I snapshots]: modularity
    monitored: np.ndarray  # [cells, Phase II snapshots]: modularity
    scores: np.ndarray  # [cells, Phase II snapshots, statistics]: as a share of the limit
    alarms: np.ndarray  # [cells, Phase II snapshots]: whether the chart is outside its limits
    nmi: np.ndarray  # found against planted communities, on the last Phase I snapshot
    communities_used: np.ndarray
    statistics: np.ndarray  # their names
    # [cells, Phase II snapshots]: where a score is the highest so far, and so may be a first alarm,
    # the snapshot with which the change is then thought to have begun, from 1
    began: np.ndarray


def normalised_mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    """Of two partitions, relative to their mean entropy."""

    def entropy(labels: np.ndarray) -> float:
        shares = np.unique(labels, return_counts=True)[1] / len(labels)
        return -xlogy(shares, shares).sum()

    each, joint = entropy(first) + entropy(second), entropy(first * np.int64(2**31) + second)
    return 2 * (each - joint) / each if each > 1e-12 else 1.0


def _modularity(trace: Trace) -> np.ndarray:
    """0 for a snapshot without edges."""
    if trace.modularity is None:
        return np.full(next(iter(trace.ratios.values())).shape, np.nan, np.float32)
    return np.nan_to_num(trace.modularity)


def _began(method: Method, trace: Trace, scores: np.ndarray) -> np.ndarray:
    """By the rule of `Detector.changes`. `scores` are [snapshots, cells, statistics]."""
    peaks, began = scores.max(-1), np.full(scores.shape[:2], np.nan, np.float32)
    is_record = np.diff(np.maximum.accumulate(peaks), axis=0, prepend=-np.inf) > 0
    for place, name in enumerate(trace.ratios):
        times, cells = np.nonzero(is_record & (scores.argmax(-1) == place))
        length = np.ones(len(times))
        if name in trace.residuals and len(times):
            known = np.pad(np.nan_to_num(trace.residuals[name]), [(REACH, 0)] + [(0, 0)] * 3)
            past = np.moveaxis(sliding_window_view(known, REACH + 1, 0)[..., ::-1], -1, -2)
            length = likeliest_length(past[times, cells, trace.highest[name][times, cells]])
        began[times, cells] = times + 2 - length - method.statistic(name).lag
    return began


def _recovery(group: Group, planted: Any, found: Any) -> tuple[float, float]:
    """The NMI and the communities in use. A few nodes would match the planted ones by chance."""
    if found is None or planted is None:
        return np.nan, np.nan if found is None else len(np.unique(found))
    graph, present = group.design.graph, planted >= 0
    if present.sum() < min(FEWEST_TO_RECOVER * graph.communities, graph.nodes / 4):
        return np.nan, np.nan
    return normalised_mutual_information(planted[present], found[present]), len(
        np.unique(found[present])
    )


def _assemble(group: Group, scanned: Scanned) -> Replication:
    before, planted, found, traces = scanned
    require_limits(group.method, np.isfinite(list(before.ratios.values())).any())
    charted = {}
    for pair, trace in zip(group.charts, traces, strict=True):
        scores = np.nan_to_num(np.stack([*trace.ratios.values()], -1))
        charted[pair] = _modularity(trace), scores, _began(group.method, trace, scores)
    monitored, scores, began = (
        np.stack([charted[row.family, row.chart][part][:, row.cell] for row in group.rows])
        for part in range(3)
    )
    cells, alarms = np.array([row.number for row in group.rows]), scores.max(-1) > 1
    results = cells, _modularity(before).ravel(), monitored, scores, alarms
    others = *_recovery(group, planted, found), [*before.ratios], began
    return Replication._make(map(np.asarray, (*results, *others)))


Finished = tuple[int, int, Replication]  # with its group's label and its number


def _in_one_batch(work: Work, batch: Sequence[int]) -> list[Finished]:
    mesh = work.placement.mesh
    numbers = np.resize(np.array(batch, np.uint32), work.placement.batch if mesh else ())
    if not work.is_compiled:
        scanned = loop_replication(work.groups, numbers)
        labelled = zip((item for part in work.parts for item in part.items()), scanned, strict=True)
        return [(label, batch[0], _assemble(group, one)) for (label, group), one in labelled]
    run = Runner(mesh, ONE_CORE, work.placement.room)
    scanned = jax.device_get(computed(scan_replication(work.groups, numbers, run)))
    each = (jax.tree.map(itemgetter(at if mesh else ...), scanned) for at in range(len(batch)))
    return [
        (label, number, _assemble(own, one_of_each(together, place)))
        for number, results in zip(batch, each, strict=True)
        for part, together in zip(work.parts, results, strict=True)
        for place, (label, own) in enumerate(part.items())
    ]


def _compute(work: Work, batch: Sequence[int]) -> list[Finished]:
    """In parts, if the replications need different programs or more memory than there is."""
    size = work.placement.batch
    parts = [batch[begin : begin + size] for begin in range(0, len(batch), size)]
    if len(parts) == 1:
        try:
            return _in_one_batch(work, batch)
        except Disagreement as decisions:
            pairs = list(zip(batch, decisions.args, strict=False))
            parts = [[n for n, own in pairs if own == one] for one in dict.fromkeys(decisions.args)]
        except (MemoryError, jax.errors.JaxRuntimeError) as error:
            if not (isinstance(error, MemoryError) or re.search(_OUT_OF_MEMORY, str(error))):
                raise
            work.placement.shrink(getattr(error, "excess", 2))
    return [finished for part in parts for finished in _compute(work, part)]


def _pool(is_traced: bool, workers: int) -> Executor:
    """Plain Python gets processes: threads would share its interpreter and its random state."""
    if is_traced or workers == 1:
        return ThreadPoolExecutor(workers, "jaxdmon-replicate")
    return loky.ProcessPoolExecutor(workers, env=_WORKER, timeout=10)


def replicate(works: Sequence[Work]) -> Iterator[Finished]:
    """A group compiles while the last replications of the one before still run."""
    for kind, alike in groupby(works, attrgetter("is_compiled", "placement.workers")):
        pool, running = _pool(*kind), deque[Future]()
        try:
            for work in alike:
                numbers = iter(work.numbers)
                while batch := [*islice(numbers, work.placement.batch)]:
                    running.append(pool.submit(_compute, work._replace(numbers=()), batch))
                    if len(running) > 4 * kind[1]:  # a short queue keeps memory level
                        yield from running.popleft().result()
            while running:
                yield from running.popleft().result()
        finally:
            for future in running:
                future.cancel()
            pool.shutdown(wait=False)
