"""Fitting BigCLAM: start with too many communities, and drop those that the others can replace."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy.sparse import csr_array

from jaxdmon.communities.affiliations import Affiliations, improve, link_chances, log_likelihood
from jaxdmon.communities.louvain import one_try
from jaxdmon.communities.partitions import by_size, members, simple_edges
from jaxdmon.graphs import Edges
from jaxdmon.runtime.programs import Runner, Stage, computed
from jaxdmon.support.matrices import adjacency

MOST_CHOSEN, HELD_OUT = 160, 0.2
# Large graphs tell their communities apart sooner, and get fewer passes after each drop.
FEWEST_PASSES, MOST_PASSES, EDGES_PER_DROP = 8, 20, 4_000_000
MOST_TRIES, EDGES_FOR_ALL_TRIES = 4, 100_000
# Until the last passes, members are held to about equal strength. Otherwise a community swallows
# those nested in it as its strongest members, and hubs get communities of their own.
SEARCH_REACH = 1.15


class Fit(NamedTuple):
    model: Affiliations
    held_out: dict[int, float]  # the mean log chance of a held-out edge, for each number tried


def _run(function: Callable, *arrays: Any) -> Any:
    return computed(Runner()(Stage(function), *arrays))


def _edges(senders: np.ndarray, receivers: np.ndarray) -> Edges:
    ends = jnp.asarray(senders, jnp.int32), jnp.asarray(receivers, jnp.int32)
    return Edges(*ends, None, jnp.int32(0), jnp.int32(len(senders)))


def _by_community(edges: Edges, labels: np.ndarray) -> tuple[np.ndarray, Edges]:
    """Places for the nodes, and the edges between those, with which rows stay in the cache."""
    places = np.argsort(np.argsort(labels, kind="stable"))
    senders, receivers = np.sort(places[np.array(edges[:2])], 0)
    return places, _edges(*np.divmod(np.sort(senders * len(places) + receivers), len(places)))


class _Search:
    def __init__(self, senders: np.ndarray, receivers: np.ndarray, nodes: int, seed: int) -> None:
        self.matrix = adjacency(senders, receivers, np.ones(len(senders)), nodes)
        self.edges, self.rng = _edges(senders, receivers), np.random.default_rng(seed)
        self._arranged: tuple[Edges, np.ndarray, Edges] | None = None
        self.passes = int(np.clip(EDGES_PER_DROP // len(senders), FEWEST_PASSES, MOST_PASSES))
        self.density = self.matrix.nnz / nodes / (nodes - 1)

    def restart(self) -> None:
        self.resolution = 0.5
        self.refine()

    def refine(self) -> None:
        self.resolution *= 2
        self.labels = by_size(one_try(self.matrix, self.resolution, self.rng)[-1])
        self.found = int((np.bincount(self.labels) >= 3).sum())

    def start(self, k: int) -> Affiliations:
        """Louvain's largest communities, at a resolution that gives enough."""
        while self.found < k and self.resolution < 64:
            self.refine()
        links = (self.matrix @ members(self.labels)[:, :k]).astype(np.float32).toarray()
        links = np.pad(links, ((0, 0), (0, k - links.shape[1])))
        links += 0.1 * links.mean() * self.rng.random(links.shape, np.float32)
        return Affiliations(links / np.sqrt(links.sum(0)), jnp.float32(0.1 * self.density))

    def improved(
        self, model: Affiliations, edges: Edges, rounds: int, reach: float = SEARCH_REACH
    ) -> Affiliations:
        """In one of a few widths, since each is compiled."""
        if not self._arranged or self._arranged[0] is not edges:
            self._arranged = edges, *_by_community(edges, self.labels)
        (_, places, near), (nodes, k) = self._arranged, model.strengths.shape
        rows = np.zeros((nodes, k + -k % 32), np.float32)
        rows[places, :k] = model.strengths
        steps = np.int32(rounds * self.passes), np.float32(reach)
        better = _run(improve, model._replace(strengths=rows), near, *steps)
        return better._replace(strengths=np.asarray(better.strengths)[places])

    def path(self, most: int, fewest: int) -> Iterator[tuple[int, Affiliations]]:
        """Fits with ever fewer communities, which are the first columns."""
        k, model = most, self.improved(self.start(most), self.edges, 3)
        yield k, model
        while k > fewest:
            count = min(max(1, k // 14), k - fewest)
            strengths, k = _without_weakest(np.asarray(model.strengths)[:, :k], count), k - count
            model = self.improved(model._replace(strengths=strengths), self.edges, 1)
            yield k, model


def _without_weakest(strengths: np.ndarray, count: int) -> np.ndarray:
    """Drop the communities whose edges the others predict best, and hand each to its closest."""
    roots = np.sqrt(strengths)
    likeness = (roots.T @ roots).astype(float) ** 2
    inverse = np.linalg.inv(likeness + np.diag(1e-6 * likeness.diagonal() + 1e-20))
    squares, kept = strengths**2, np.ones(strengths.shape[1], bool)
    for _ in range(count):
        # What the others leave unexplained, by share above all: a small community may be real,
        # and half of a large one is not.
        unexplained = 1 / np.maximum(inverse.diagonal(), 1e-300)
        loss = unexplained * (unexplained / (likeness.diagonal() + 1e-20)).clip(0, 1) ** 8
        weakest = np.where(kept, loss, np.inf).argmin()
        kept[weakest] = False
        heirs = np.maximum(-inverse[weakest] / inverse[weakest, weakest], 0) * kept
        if heirs.max() > 0.05:
            squares[:, heirs.argmax()] += min(heirs.max(), 1) * squares[:, weakest]
        inverse -= np.outer(inverse[weakest], inverse[weakest]) / inverse[weakest, weakest]
    return np.sqrt(squares[:, kept])


def _fit(search: _Search, k: int) -> Affiliations:
    search.restart()
    return deque(search.path(k + max(4, min(k // 2, 24)), k), 1)[0][1]


def _choose(search: _Search, held: Edges) -> tuple[int, Affiliations, dict[int, float]]:
    """The fewest communities that predict the held-out edges about as well as any."""
    search.restart()
    limit = min(MOST_CHOSEN, search.matrix.shape[0] // 2)
    most = min(2 * search.found + 4, search.found + 24, limit)
    while True:
        tried, best, worse = {}, None, 0
        for k, model in search.path(most, 1):
            # A floor keeps the few edges that nothing predicts from deciding.
            scores = np.log(np.asarray(_run(link_chances, model, held)) + 0.3 * search.density)
            tried[k] = float(scores.mean())
            best = scores if best is None or tried[k] > best.mean() else best
            gap, error = (best - scores).mean(), (best - scores).std() / np.sqrt(len(scores))
            if gap <= 0.3 * error:
                chosen = k, model
            worse = worse + 1 if gap > 3 * error else 0
            if worse == 3:
                break
        if chosen[0] < 0.8 * most or most == limit:
            return *chosen, tried
        most = min(2 * most, limit)


def bigclam(matrix: csr_array, k: int | None = None, seed: int = 0) -> Fit:
    """Weights and loops play no part."""
    (senders, receivers), nodes = simple_edges(matrix), matrix.shape[0]
    if k is None:
        held = np.random.default_rng(seed).permutation(len(senders)) < HELD_OUT * len(senders)
        search = _Search(senders[~held], receivers[~held], nodes, seed)
        k, model, tried = _choose(search, _edges(senders[held], receivers[held]))
    else:
        search, tried = _Search(senders, receivers, nodes, seed), {}
        # Small graphs have local optima, and time for a few tries.
        count = np.clip(EDGES_FOR_ALL_TRIES // len(senders), 1, MOST_TRIES)
        model, *others = (_fit(search, k) for _ in range(count))
        if others:
            model = max(
                model, *others, key=lambda one: _run(log_likelihood, one, search.edges).item()
            )
    strengths, background = search.improved(model, _edges(senders, receivers), 3, reach=1e9)
    return Fit(Affiliations(np.asarray(strengths)[:, :k], background), tried)


def memberships(strengths: np.ndarray) -> csr_array:
    """The strengths that count as membership, with 0 for the others.

    Where members are about equally strong, a much weaker tie is a stray edge. Where they vary
    widely, as in most real networks, two edges' worth is enough, or most of a node's edges.
    """
    ordered = np.sort(np.add(strengths.T, 1e-20, order="C"))
    running = ordered.cumsum(1, float)  # for quantiles in which each strength weighs as itself
    places = [(running < share * running[:, -1:]).sum(1) for share in (0.5, 0.85)]
    usual, strong = ordered[np.arange(len(ordered)), places]
    edges = strengths * (strengths.sum(0) - strengths)
    is_real = (edges > 2) | (edges >= 0.5 * np.maximum(edges.sum(1, keepdims=True), 0.5))
    in_range = strengths > usual * (1 - 2.5 * np.median(np.log(strong / usual)))
    is_strong = (strengths > 0.3 * usual) & (edges > 0.25)
    member = is_strong | (is_real & in_range)
    # One node is no community, and communities of the same nodes are one.
    firsts = {np.packbits(own).tobytes(): at for at, own in reversed([*enumerate(member.T)])}
    is_kept = np.isin(np.arange(member.shape[1]), [*firsts.values()]) & (member.sum(0) > 1)
    return csr_array(strengths * (member & is_kept))
