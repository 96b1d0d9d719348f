"""Delays on subtle changes, with each detector's limit set to 5% on runs without a change."""

import multiprocessing
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxdmon
from benchmarks.detection import peers
from jaxdmon.charts import EWMA
from jaxdmon.graphs import GraphsTuple
from jaxdmon.report.tables import markdown
from jaxdmon.simulation import (
    Activity,
    CentreShift,
    Migration,
    Network,
    PairShift,
    Population,
    Rewiring,
    Scenario,
    Structural,
    sample_graph,
)
from jaxdmon.simulation.hardware import cores

CHANGES = {
    "λ_in 17.7": Structural(17.7, 2),
    "λ_out 2.05": Structural(18, 2.05),
    "0.3% rewired": Rewiring(),
    "rates +1%": Activity(),
    "pairs ±10%": PairShift(),
    "2% move": Migration(),
    "centre +0.03": CentreShift(),
}
GRAPH, SNAPSHOTS, LAD_VALUES = Network(), 50, 6
LIMIT = "CUSUM told the change"


def _changed(key: jax.Array, before: Population, scenario: Scenario) -> Population:
    after = jax.device_get(scenario.change(key, before, GRAPH, SNAPSHOTS))
    return after._replace(rates=after.rates * np.where(np.eye(4), *scenario.levels(GRAPH)))


@jax.jit
def _sample(key: jax.Array, population: Population) -> GraphsTuple:
    return jax.lax.map(
        lambda key: sample_graph(key, population, 16384), jax.random.split(key, SNAPSHOTS)
    )


def _series(key: jax.Array, population: Population) -> list[GraphsTuple]:
    stacked = jax.device_get(_sample(key, population))
    return [jax.tree.map(lambda leaf, time=time: leaf[time], stacked) for time in range(SNAPSHOTS)]


def _ewma(baseline: np.ndarray, monitored: np.ndarray) -> np.ndarray:
    """[snapshots, columns], in deviations."""
    chart = EWMA(width=1)
    return np.asarray(chart.over_phases(baseline, monitored)[1].score)


def _likelihood_cusum(
    graphs: list[GraphsTuple], before: Population, after: Population
) -> np.ndarray:
    """The CUSUM of the exact log likelihood ratio, of edges and attributes together."""

    def log_likelihood(population: Population, graph: GraphsTuple) -> float:
        labels, theta, rates, centres = (np.asarray(field) for field in population[:4])
        shares, u, v = theta / np.bincount(labels, theta)[labels], graph.senders, graph.receivers
        edges = graph.edges @ np.log(rates[labels[u], labels[v]] * shares[u] * shares[v])
        return (
            edges - rates.sum() / 2 - np.square(graph.nodes - centres[labels]).sum(dtype=float) / 2
        )

    walk = np.cumsum(
        [log_likelihood(after, graph) - log_likelihood(before, graph) for graph in graphs]
    )
    # Without the floor at 0, a change that is never mistaken for none still has a limit to set.
    return walk - np.minimum.accumulate(np.append(0, walk[:-1]))


def _replicate(seed: int, changed: int, number: int) -> dict[str, dict[str, np.ndarray]]:
    """Each peer's chart without a change and, in the first `changed` replications, with each."""
    keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), number), 4)
    rng, before = np.random.default_rng([seed, number]), jax.device_get(GRAPH.populate(keys[0]))
    baseline = _series(keys[1], before)
    labels = peers.spectral_labels(
        sum(peers.adjacency(graph, GRAPH.nodes) for graph in baseline), 4, rng
    )

    def signatures(graphs: list[GraphsTuple]) -> list[np.ndarray]:
        matrices = [peers.adjacency(graph, GRAPH.nodes) for graph in graphs]
        return [
            np.array([peers.lad_signature(matrix, LAD_VALUES) for matrix in matrices], float),
            np.array([peers.scpd_signature(matrix, rng) for matrix in matrices], float),
            np.array([peers.block_counts(graph, labels, 4) for graph in graphs]),
        ]

    usual = signatures(baseline)

    def charts(graphs: list[GraphsTuple]) -> dict[str, np.ndarray]:
        seen = signatures(graphs)
        lad, scpd = (
            _ewma(*(np.sqrt(np.abs(peers.departure(x, past))) for x in (past, now)))
            for past, now in zip(usual[:2], seen[:2], strict=True)
        )
        blocks = _ewma(usual[2], seen[2])
        return {
            "LAD": lad,
            "SCPD": scpd,
            "block rates, an EWMA each": np.abs(blocks).max(1),
            "block rates, one joint EWMA": (blocks**2).sum(1),
        }

    quiet = _series(keys[2], before)
    results = {"none": charts(quiet)}
    for name, scenario in CHANGES.items():
        after = _changed(keys[3], before, scenario)
        results["none"][name] = _likelihood_cusum(quiet, before, after)
        if number < changed:
            graphs = _series(keys[2], after)
            results[name] = charts(graphs) | {LIMIT: _likelihood_cusum(graphs, before, after)}
    return results


def _delay(quiet: np.ndarray, changed: np.ndarray) -> float:
    alarms = changed > np.quantile(quiet.max(1), 0.95)
    return float(np.where(alarms.any(1), alarms.argmax(1) + 1, SNAPSHOTS + 1).mean())


def _own_delays(method: str, seed: int, quiet: int, changed: int) -> dict[str, float]:
    run = partial(jaxdmon.simulate, method=method, seed=seed, progress=False)
    none = run(replications=quiet).traces().scores.max(-1)
    study = run(replications=changed, sweep={"scenario": CHANGES.values()})
    return {
        name: _delay(none, study.traces(row).scores.max(-1)) for row, name in enumerate(CHANGES)
    }


def measure(seed: int, scale: float) -> tuple[dict[str, Any], str]:
    own_quiet, quiet, changed = (max(2, round(count * scale)) for count in (600, 200, 60))
    delays = {name: _own_delays(name, seed, own_quiet, quiet) for name in ("calibrated", "paper")}
    with multiprocessing.get_context("spawn").Pool(cores()) as pool:
        runs = pool.map(partial(_replicate, seed, changed), range(quiet), 1)
    for peer in runs[0][next(iter(CHANGES))]:
        delays[peer] = {
            name: _delay(
                np.array([run["none"][name if peer == LIMIT else peer] for run in runs]),
                np.array([run[name][peer] for run in runs[:changed]]),
            )
            for name in CHANGES
        }
    means = {who: float(np.exp(np.log(list(row.values())).mean())) for who, row in delays.items()}
    table = markdown(
        ["Detector", *CHANGES, "Geometric mean", "calibrated / this"],
        [
            [
                who,
                *(f"{x:.1f}" for x in (*row.values(), means[who])),
                f"{means['calibrated'] / means[who]:.2f}",
            ]
            for who, row in delays.items()
        ],
    )
    note = (
        f"Mean delay; a miss counts as 51. The first two rows set their limits on {own_quiet} "
        f"replications and have {quiet} of each change; the others {quiet} and {changed}.\n"
    )
    return {"delays": delays, "geometric_means": means}, f"{table}\n{note}"
