"""Changes in a few nodes of a large firm, through `Monitor`: if they are seen, and who is named."""

import copy
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd

import jaxdmon
from benchmarks.monitoring.streams import BASELINE, contacts
from jaxdmon.cli.main import tune_process
from jaxdmon.data.named import NamedGraph, from_pairs, named
from jaxdmon.support.wording import markdown

CHANGE, DEGREE = 24, 16
SIZES = {3_000: 20, 100_000: 20}  # nodes, and seeds
SURGING, SILENT, TURNING, PAIR, GROUP = 0, 1, 2, (3, 4), np.arange(10, 25)
Edit = Callable[[np.random.Generator, np.ndarray, int], np.ndarray]


def _mails(rng: np.random.Generator, node: int, count: int, nodes: int) -> np.ndarray:
    targets = rng.integers(nodes, size=rng.poisson(count))
    return np.array([np.full(len(targets), node), targets])


def week(rng: np.random.Generator, nodes: int) -> np.ndarray:
    """Four nodes send 240 messages, beside their share of the others."""
    busy = (_mails(rng, node, 240, nodes) for node in (SILENT, TURNING, *PAIR))
    return np.hstack([contacts(rng, nodes * DEGREE / 2, nodes), *busy])


# Each edits a week's [2, events], and has the nodes that are right to name.
CHANGES: dict[str, tuple[Edit, list[int]]] = {
    "nothing": (lambda rng, ends, nodes: ends, []),
    "a node starts sending 150 a week": (
        lambda rng, ends, nodes: np.hstack([ends, _mails(rng, SURGING, 150, nodes)]),
        [SURGING],
    ),
    "a node with 240 stops": (lambda rng, ends, nodes: ends[:, ends[0] != SILENT], [SILENT]),
    "a node's 240 turn from sent to received": (
        lambda rng, ends, nodes: np.where(ends[0] == TURNING, ends[::-1], ends),
        [TURNING],
    ),
    "two nodes with 240 exchange 80 more": (
        lambda rng, ends, nodes: np.hstack([ends, np.tile(PAIR, (rng.poisson(80), 1)).T]),
        [*PAIR],
    ),
    "15 nodes become a clique": (
        lambda rng, ends, nodes: np.hstack([ends, GROUP[np.array(np.triu_indices(15, 1))]]),
        [*GROUP],
    ),
}


def _graph(ids: pd.Index, ends: np.ndarray) -> NamedGraph:
    places, present = pd.factorize(ends.ravel(), sort=True)
    return from_pairs(ids[present], *places.reshape(2, -1), np.ones(ends.shape[1]), directed=True)


def outcomes(nodes: int, seed: int) -> dict[str, list[dict]]:
    """What is known of each change after its second snapshot. They share the weeks before."""
    rng, ids = np.random.default_rng(seed), named(range(nodes))
    graphs = [_graph(ids, week(rng, nodes)) for _ in range(CHANGE)]
    shared, found = jaxdmon.Monitor(graphs[:BASELINE]), {}
    for graph in graphs[BASELINE:]:
        shared.update(graph)
    weeks = [week(rng, nodes) for _ in range(2)]
    for name, (edit, _) in CHANGES.items():
        watcher = copy.deepcopy(shared)
        for ends in weeks:
            watcher.update(_graph(ids, edit(rng, ends, nodes)))
        found[name] = [facts for facts in watcher.outcome().facts if facts["snapshot"] >= CHANGE]
    return found


def _tally(nodes: int, seed: int) -> list[tuple[bool, bool]]:
    def is_right(name: str, found: list[dict]) -> bool:
        return any(int(one["node"]) in CHANGES[name][1] for f in found for one in f["nodes"][:1])

    return [(bool(found), is_right(name, found)) for name, found in outcomes(nodes, seed).items()]


def measure() -> str:
    with ProcessPoolExecutor(2, get_context("spawn"), tune_process) as pool:
        sums = [np.sum([*pool.map(partial(_tally, n), range(SIZES[n]))], 0) for n in SIZES]
    header = [title for n in SIZES for title in (f"Alarm, {n:,} nodes", "with a right node first")]
    rows = [[name, *map(str, row)] for name, row in zip(CHANGES, np.hstack(sums), strict=True)]
    runs = " and ".join(map(str, dict.fromkeys(SIZES.values())))
    note = f"Of {runs} runs, within two snapshots. The mean degree is {DEGREE} at both sizes.\n"
    return f"{markdown(['Change', *header], rows)}\n{note}"
