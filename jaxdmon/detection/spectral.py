"""LAD and SCPD (Huang et al. 2020 and 2023): a spectrum as the signature of a snapshot.

As published they only rank snapshots. To alarm, they chart the signature's distance from that of
the baseline.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdmon.detection.charted import Charted, State
from jaxdmon.detection.method import Baseline, Fitted, Part, Shortcuts, Statistic
from jaxdmon.graphs import Snapshot, sparse
from jaxdmon.graphs.host import padded, room_of
from jaxdmon.graphs.tuples import room_for
from jaxdmon.runtime.keys import replication_key
from jaxdmon.runtime.machine import cores
from jaxdmon.runtime.programs import ONE_CORE, Runner, Stage, computed
from jaxdmon.support.checks import flag, require, whole
from jaxdmon.support.settings import setting

MOMENTS, PROBES, BINS = 20, 100, 50  # as published


def _unit(rows: Any) -> Any:
    return rows / (((rows**2).sum(-1, keepdims=True)) ** 0.5).clip(1e-30)


def _typical(signatures: Any) -> Any:
    """Their leading singular vector, in NumPy or in JAX. Signatures are never negative."""
    linalg = signatures.__array_namespace__().linalg
    return abs(linalg.svd(_unit(signatures), full_matrices=False)[2][0])


def _distance(signatures: Any, typical: Any) -> Any:
    """√(1 - cosine), in a form that float32 can hold."""
    return (((_unit(signatures) - typical) ** 2).sum(-1) / 2) ** 0.5


def _bisected(matrix: Array) -> Array:
    """Eigenvalues in half the time of `eigvalsh`, which also computes their vectors."""
    _, diagonal, beside, _ = lax.linalg.tridiagonal(matrix)
    return jax.scipy.linalg.eigh_tridiagonal(diagonal, beside, eigvals_only=True)


def lanczos(product: Callable[[Array], Array], sizes: Array, count: int) -> tuple[Array, Array]:
    """A symmetric operator's top eigenvalues and their vectors, from a start of these `sizes`."""
    steps = 24 + 4 * count

    def extend(state: tuple[Array, Array], step: Any) -> tuple[tuple, Array]:
        basis, vector = state
        basis, image = basis.at[step].set(vector), product(vector[:, None])[:, 0]
        column = basis @ image
        rest = image - column @ basis
        rest -= (basis @ rest) @ basis  # once more, for what rounding left
        is_new = rest @ rest > 1e-12 * (image @ image)
        return (basis, is_new * _unit(rest)), column

    signs = jnp.cos(jnp.arange(len(sizes)) ** 1.5)
    start = _unit(sizes * (signs + jnp.sign(signs)))
    (basis, _), columns = lax.scan(
        extend, (jnp.zeros((steps, len(start))), start), np.arange(steps)
    )
    values, turn = jnp.linalg.eigh(columns, UPLO="L", symmetrize_input=False)
    return values[::-1][:count], basis.T @ turn[:, ::-1][:, :count]


@dataclass(frozen=True)
class Spectral(Charted):
    traced = True

    def signatures(self, key: Array, snapshot: Snapshot) -> dict[str, Array]:
        """By what they describe."""
        raise NotImplementedError

    def _signature(self, key: Array, snapshot: Snapshot) -> Array:
        return jnp.concatenate([_unit(part) for part in self.signatures(key, snapshot).values()])

    def init(self, key: Array, baseline: Baseline) -> State | Fitted:
        typical = _typical(series := baseline.map(partial(self._signature, key)))
        return self.charted({"key": key, "typical": typical}, _distance(series, typical))

    def measure(self, model: dict[str, Array], snapshot: Snapshot) -> Array:
        return _distance(self._signature(model["key"], snapshot), model["typical"])

    def rises(self, series: list[Snapshot], window: int) -> dict[str, np.ndarray]:
        """The published ranking: the rise in 1 - cosine to a short and a long window's typical
        signature. The papers do not join structure and attributes, so each is scaled to 1."""
        require(len(series) > 2 * window + 1, f"{self.name} needs {2 * window + 2} snapshots")
        stage, key = Stage(type(self).signatures, (self,)), replication_key(0, 0)
        (nodes, edges), run = room_of(series), Runner(None, ONE_CORE)
        room = nodes, room_for(edges)
        with ThreadPoolExecutor(cores()) as pool:
            each = [*pool.map(lambda one: computed(run(stage, key, padded(one, *room))), series)]
        scores, times = {}, range(2 * window, len(series))
        for name in each[0]:
            rows = np.array([one[name] for one in each], float)
            distances = [
                [_distance(rows[time], _typical(rows[time - length : time])) ** 2 for time in times]
                for length in (window, 2 * window)
            ]
            rises = np.pad(np.diff(distances).max(0), (2 * window + 1, 0))
            scores[name] = rises / max(rises.max(), 1e-30)
        return scores

    @property
    def shortcuts(self) -> Shortcuts:
        """A subclass may take its steps otherwise."""
        is_plain = type(self) in (LAD, SCPD)
        return Shortcuts(edges_only=is_plain and not vars(self).get("attributes"), rechart=is_plain)

    @property
    def watched(self) -> str:
        return "spectrum"

    def statistic(self, name: str) -> Statistic:
        part = Part("the spectrum's distance from the baseline")
        return Statistic(name, None, "its distance from the baseline", lambda *_: part)


class LAD(Spectral, conf="method/lad"):
    """The largest eigenvalues of the Laplacian D - A."""

    values: int = setting(whole, 1, 1000)

    def signatures(self, key: Array, snapshot: Snapshot) -> dict[str, Array]:
        degree, edges = snapshot.degree, snapshot.edges
        scale = jnp.maximum(degree.max(), 1e-30)  # so that no square overflows
        if len(degree) <= 5 * self.values:  # as small as the basis of Lanczos would be
            half = jnp.zeros((len(degree),) * 2).at[edges.senders, edges.receivers].add(edges.each)
            matrix = (jnp.diag(degree) - half - half.T) / scale
            found = lax.platform_dependent(matrix, cpu=_bisected, default=jnp.linalg.eigvalsh)[::-1]
        else:

            def laplacian(vector: Array) -> Array:
                return (degree[:, None] * vector - sparse.product(edges, vector)) / scale

            found = lanczos(laplacian, (degree / scale) ** 4, self.values)[0]  # they lie on hubs
        return {"spectrum": jnp.pad(jnp.abs(found), (0, self.values))[: self.values]}


def _histogram_of_moments() -> np.ndarray:
    """[bins, moments]: Chebyshev's density with Jackson's damping, integrated over each bin."""
    order, turn = np.arange(MOMENTS), np.pi / (MOMENTS + 1)
    jackson = (MOMENTS - order + 1) * np.cos(order * turn) + np.sin(order * turn) / np.tan(turn)
    angles = np.arccos(np.linspace(-1, 1, BINS + 1))[:, None]
    below = np.hstack([1 - angles / np.pi, -2 / np.pi * np.sin(order[1:] * angles) / order[1:]])
    return np.diff(below, axis=0) * jackson / (MOMENTS + 1)


def density(snapshot: Snapshot, vectors: Array) -> Array:
    """[bins, vectors]: the spectrum of the normalised Laplacian, as each vector sees it."""

    def recur(pair: tuple, factor: Any) -> tuple[tuple, Array]:
        """T_j and T_j+1 give the moments 2j and 2j + 1, so half the products are enough."""
        before, last = pair
        following = -factor * snapshot.propagate(last) - before
        return (last, following), jnp.stack([last * last, last * following]).sum(1)

    factors = np.minimum(np.arange(MOMENTS // 2) + 1, 2).astype(np.float32)
    products = lax.scan(recur, (0 * vectors, vectors), factors)[1]
    return _histogram_of_moments() @ (2 * products - products[0]).reshape(MOMENTS, -1)


class SCPD(Spectral, conf="method/scpd"):
    """A smoothed histogram of the normalised Laplacian's eigenvalues."""

    attributes: bool = setting(flag)

    def signatures(self, key: Array, snapshot: Snapshot) -> dict[str, Array]:
        key, shape = jax.random.fold_in(key, snapshot.time), (len(snapshot.degree), PROBES // 25)
        bits = jax.random.bits(key, shape, jnp.uint32)[..., None] >> jnp.arange(25, dtype="uint32")
        probes = (2.0 * (bits & 1) - 1).reshape(-1, PROBES) * (snapshot.degree > 0)[:, None]
        found = {"spectrum": jnp.maximum(density(snapshot, probes).mean(1), 0)}
        if self.attributes and snapshot.attributes.shape[1]:
            mean = snapshot.per_graph(snapshot.attributes) / jnp.maximum(snapshot.sizes, 1)
            centred = (snapshot.attributes - mean) * snapshot.present[:, None]
            found["attributes"] = jnp.maximum(density(snapshot, _unit(centred.T).T), 0).ravel()
        return found
