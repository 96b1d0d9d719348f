"""What puts a snapshot's nodes in communities: a frozen DMoN, or the snapshot by itself."""

import math
from itertools import product
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdmon.detection.calibrated.inputs import InputMap, embed, fit_inputs, from_table
from jaxdmon.detection.calibrated.roles import Roles
from jaxdmon.detection.calibrated.start import find_start, nearest
from jaxdmon.detection.method import Baseline
from jaxdmon.dmon import DMoN, train
from jaxdmon.graphs import Snapshot, block_modularity, block_weights
from jaxdmon.runtime.keys import replication_key
from jaxdmon.runtime.programs import Stage

MOST_CHOSEN_COMMUNITIES = 16
LEARNING_RATES, DROPOUTS = (0.01, 0.05), (0.0, 0.3)
# Enough to keep a community from fading, and too little to make unequal ones equal.
COLLAPSE_WEIGHT = 0.05
START_CONFIDENCE = 2.0


def communities_of(key: Array, graph: Snapshot, rows: Array, fewest: int, most: int) -> Array:
    """From a row of its leading eigenvectors for each node. They are numbered by size."""
    encoded = graph._replace(attributes=rows).with_smoothed()
    series = jax.tree.map(lambda leaf: leaf[None], encoded)
    count, directions = find_start(key, series, 1, fewest, most)
    return nearest(encoded, directions * (jnp.arange(most) < count)[:, None])


class Partition(NamedTuple):
    inputs: InputMap
    layer: dict[str, Array]  # DMoN's one convolution. With no inputs, each snapshot stands alone
    used: Array  # which of its columns are; each is a community's number

    @property
    def width(self) -> int:
        return self.layer["bias"].shape[-1]

    def narrowed(self, width: int) -> "Partition":
        weights = {name: self.layer[name][:width] for name in ("neighbours", "own")}
        layer = weights | {"bias": self.layer["bias"][:, :width]}
        return self._replace(layer=layer, used=self.used[:width])

    def label_encoded(self, snapshot: Snapshot, prior: Array | None = None) -> Array:
        model, parameters = DMoN(self.width), {"params": {"layer_0": self.layer}}
        logits = model.apply(parameters, snapshot, used=self.used, prior=prior, method="logits")
        return jnp.asarray(logits).argmax(1)

    def is_stranger(self, ids: Array) -> Array:
        table = self.inputs.table
        return ~table.at[ids].get(mode="fill", fill_value=0).any(1)  # type: ignore[union-attr]

    def label(self, snapshot: Snapshot, contacts: Array | None = None) -> Array:
        """A node that training never saw is placed by its past `contacts` with each community."""
        if not self.layer["own"].size:
            keys = jax.random.split(replication_key(0, 0))
            return communities_of(keys[1], snapshot, embed(keys[0], snapshot), 1, self.width)
        if contacts is None:
            return self.label_encoded(self.inputs.encode(snapshot))
        volumes = contacts.sum(0)
        surplus = contacts / contacts.sum(1, keepdims=True).clip(1e-30)
        surplus -= surplus.sum(1, keepdims=True) * volumes / volumes.sum(0).clip(1e-30)
        surplus *= lax.rsqrt((surplus**2).sum(1, keepdims=True) + 1e-4)
        prior = START_CONFIDENCE * (surplus.T * self.is_stranger(snapshot.ids)).T
        return self.label_encoded(self.inputs.encode(snapshot), prior)


def with_candidates(method: Any, is_large: bool) -> Any:
    """A large graph's gradient has little noise, so the boldest candidate suits it."""
    boldest = {"learning_rate": LEARNING_RATES[-1], "dropout": DROPOUTS[-1]}
    unset = {name: value for name, value in boldest.items() if getattr(method, name) is None}
    return method.with_numbers(unset) if is_large else method


def learn(
    method: Any, ids: int, trained_on: int, key: Array, series: Snapshot, standing: Any = None
) -> Partition:
    """Train every candidate in one batch on the first snapshots, and keep the best on the others.

    The search begins at the `standing` communities of their nodes, which are -1 without any.
    """
    k, rate, dropout = method.k, method.learning_rate, method.dropout
    training = jax.tree.map(lambda leaf: leaf[:trained_on], series)
    if not (ids or training.attributes.shape[-1]):
        width = k or MOST_CHOSEN_COMMUNITIES // 2
        nothing, bias = jnp.zeros((width, 0)), jnp.zeros((1, width))
        layer = {"neighbours": nothing, "own": nothing, "bias": bias}
        return Partition(from_table(None), layer, jnp.ones(width, bool))
    inputs_key, start_key, training_key = jax.random.split(key, 3)
    inputs = fit_inputs(inputs_key, training, ids)
    series = lax.map(lambda snapshot: inputs.encode(snapshot).bundled().with_smoothed(), series)
    training, choosing = (
        jax.tree.map(itemgetter(part), series) for part in np.s_[:trained_on, trained_on:]
    )
    width = k or MOST_CHOSEN_COMMUNITIES
    count, directions = find_start(start_key, series, trained_on, k or 2, width, standing)
    used = jnp.arange(width) < count
    weights = START_CONFIDENCE * directions
    layer = {"neighbours": weights, "own": weights, "bias": jnp.zeros((1, width))}

    def attempt(rate: Array, dropout: Array) -> tuple[dict[str, Array], Array]:
        trained = train(
            DMoN(width),
            training_key,
            training,
            epochs=math.ceil(method.steps / len(training.degree)),
            learning_rate=rate,
            regulariser="collapse",
            regulariser_weight=COLLAPSE_WEIGHT,
            start={"params": {"layer_0": layer}},
            dropout=dropout,
            used=used,
        ).parameters["params"]["layer_0"]
        label = Partition(inputs, trained, used).label_encoded
        blocks = lax.map(lambda held: block_weights(held, label(held), width), choosing)
        return trained, block_modularity(blocks.sum(0))

    rates = LEARNING_RATES if rate is None else (rate,)
    candidates = product(rates, DROPOUTS if dropout is None else (dropout,))
    attempts, merits = jax.vmap(attempt)(*jnp.array(list(candidates)).T)
    # Among equals the first wins, and rounding must not say otherwise.
    best = (merits >= merits.max() - 1e-5).argmax()
    return Partition(inputs, jax.tree.map(lambda leaf: leaf[best], attempts), used)


def _draw_and_learn(method: Any, roles: Roles, key: Array, baseline: Baseline) -> Partition:
    return learn(method, roles.ids, len(roles.training), key, baseline.map())


def learn_baseline(method: Any, roles: Roles, key: Array, baseline: Baseline) -> Partition:
    """From given snapshots, by the program that trains again if they are as many."""
    used = baseline.only(roles.training + roles.choosing)
    method = with_candidates(method, roles.is_large)
    if baseline.draw:
        return baseline.run(Stage(_draw_and_learn, (method, roles)), key, used)
    places = np.array(used.times) - baseline.span.start
    series = jax.tree.map(itemgetter(places), baseline.items)
    stage = Stage(learn, (method, baseline.nodes * (roles.ids > 0), len(roles.training)))
    return baseline.run(stage, key, series, np.full(series.degree.shape, -1, np.int32))
