"""The scenario without a change, which all others extend, and the paper's changes."""

from dataclasses import KW_ONLY, dataclass, fields
from itertools import takewhile
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdmon.simulation.generator.dcsbm import Population
from jaxdmon.simulation.generator.network import Network
from jaxdmon.support.checks import InputError, flag, number, positive, require, whole
from jaxdmon.support.settings import Settings, setting

_NO_CODE = (lambda: None).__code__


class Timing(NamedTuple):
    start: int = 1  # the monitored snapshot, from 1
    duration: int | None = None
    ramp: int = 0

    def strengths(self, snapshots: int) -> np.ndarray:
        """How far the change has come in each monitored snapshot, from 0 to 1."""
        age = np.arange(1, snapshots + 1) - self.start + 1
        return (age / max(self.ramp, 1)).clip(0, 1) * (age <= (self.duration or snapshots))


class Scenario(Settings, conf="scenario/none"):
    """No change. Subclass it, as a frozen dataclass, for a change of your own."""

    _: KW_ONLY
    start: int = setting(whole, 1)
    duration: int | None = setting(whole, 1)
    ramp: int = setting(whole, 0)

    @property
    def timing(self) -> Timing:
        """A subclass that declares one of these fields and reads it applies that one itself."""
        kinds = takewhile(lambda kind: kind is not Scenario, type(self).__mro__)
        members = [one for kind in kinds for name, one in vars(kind).items() if name[:2] != "__"]
        read = {name for one in members for name in getattr(one, "__code__", _NO_CODE).co_names}
        own = {item.name for item in fields(self) if not item.metadata and item.name in read}
        return Timing(**{name: getattr(self, name) for name in Timing._fields if name not in own})

    def change(self, key: Array, before: Population, graph: Network, snapshots: int) -> Population:
        """The changed population. Its rates and centres may have a leading axis over
        `snapshots`, counted from the start."""
        return before

    def check(self, graph: Network) -> None:
        """Refuse a network that this change cannot apply to."""

    def levels(self, graph: Network) -> tuple[float, float]:
        """Factors on the changed rates within and between communities."""
        return 1.0, 1.0

    @property
    def family(self) -> "Scenario":
        """Scenarios of one family differ only in their levels, and so share their edges."""
        return self


class Change(Scenario, conf="scenario/change"):
    """Whatever a `Generator` of one's own makes of the change's strength."""

    def check(self, graph: Network) -> None:
        raise InputError("scenario=change is for a graph of your own: choose what changes")


class Structural(Scenario, conf="scenario/structural"):
    """New values of λ, in the baseline's units."""

    lambda_in: float = setting(number, 0)
    lambda_out: float = setting(number, 0)

    def change(self, key: Array, before: Population, graph: Network, snapshots: int) -> Population:
        return before._replace(rates=jnp.full_like(before.rates, graph.unit))

    def levels(self, graph: Network) -> tuple[float, float]:
        return self.lambda_in, self.lambda_out

    @property
    def family(self) -> Scenario:
        return Structural(1, 1)


class AttributeDrift(Scenario, conf="scenario/attribute_drift"):
    """Before each snapshot, each centre moves by fresh U(0, step) noise in every attribute."""

    step: float = setting(number, 0)

    def check(self, graph: Network) -> None:
        require(graph.attributes, "scenario=attribute_drift needs graph.attributes above 0")

    def change(self, key: Array, before: Population, graph: Network, snapshots: int) -> Population:
        moves = self.step * jax.random.uniform(key, (snapshots, *before.centres.shape))
        return before._replace(centres=before.centres + moves.cumsum(0))


@dataclass(frozen=True)
class _Regrouping(Scenario):
    """A change in who belongs where. Normalising θ again changes degrees, unless they are kept."""

    keep_degrees: bool
    edges_only: ClassVar[Any]  # a last field of each subclass

    def regroup(self, key: Array, before: Population, graph: Network) -> Population:
        raise NotImplementedError

    def change(self, key: Array, before: Population, graph: Network, snapshots: int) -> Population:
        after = self.regroup(key, before, graph)
        if not (self.keep_degrees or self.edges_only):
            return after
        degrees = before.expected_degrees()
        newcomers = after.theta[len(degrees) :]
        degrees = jnp.concatenate(
            [degrees, newcomers * before.rates.sum() / before.per_community(before.theta).sum()]
        )
        rates = _fit_rows(after.rates, after.per_community(degrees))
        return after._replace(theta=degrees, rates=rates)


def _fit_rows(rates: Array, totals: Array) -> Array:
    """Scale rows and columns alike (Sinkhorn) until each row sums to its total."""

    def improve(_: int, rates: Array) -> Array:
        scale = jnp.sqrt(totals / jnp.maximum(rates.sum(1), 1e-30))
        return rates * jnp.outer(scale, scale)

    return jax.lax.fori_loop(0, 200, improve, rates)


def _typical_rates(graph: Network) -> tuple[float, float]:
    """The mean rate within a community, and between two."""
    rates, within = graph.unit * graph.propensities, np.eye(graph.communities, dtype=bool)
    between = rates[~within].mean() if graph.communities > 1 else graph.unit * graph.lambda_out
    return rates[within].mean(), between


class Split(_Regrouping, conf="scenario/split"):
    """The last community splits at random into halves, each with a new centre."""

    keep_degrees: bool = setting(flag)
    edges_only: bool = setting(flag)  # type: ignore[misc]

    def check(self, graph: Network) -> None:
        require(graph.community_sizes[-1] >= 2, "scenario=split needs a community of 2 nodes")

    def regroup(self, key: Array, before: Population, graph: Network) -> Population:
        member_key, centre_key = jax.random.split(key)
        k, size = graph.communities, int(graph.community_sizes[-1])
        leavers = graph.nodes - size + jax.random.permutation(member_key, size)[: size // 2]
        parent = np.append(np.arange(k), k - 1)
        rates = before.rates[np.ix_(parent, parent)]
        centres = jnp.concatenate([before.centres[:-1], graph.draw_centres(centre_key, 2)])
        return before._replace(
            labels=before.labels.at[leavers].set(k),
            rates=rates.at[[k - 1, k], [k, k - 1]].set(_typical_rates(graph)[1]),
            centres=before.centres[parent] if self.edges_only else centres,
        )


class Merge(_Regrouping, conf="scenario/merge"):
    """The last two communities become one, with the mean of their centres."""

    keep_degrees: bool = setting(flag)
    edges_only: bool = setting(flag)  # type: ignore[misc]

    def check(self, graph: Network) -> None:
        require(graph.communities >= 2, "scenario=merge needs graph.communities of at least 2")

    def regroup(self, key: Array, before: Population, graph: Network) -> Population:
        if self.edges_only:  # two labels keep the centres apart, and the edges know neither
            block = before.rates[-2:, -2:]
            mixed = jnp.outer(block.sum(0), block.sum(0)) / block.sum()
            return before._replace(rates=before.rates.at[-2:, -2:].set(mixed))

        def average_last_two(rows: Array) -> Array:
            return jnp.concatenate([rows[:-2], rows[-2:].mean(0, keepdims=True)])

        rates = average_last_two(average_last_two(before.rates).T)
        return before._replace(
            labels=jnp.minimum(before.labels, graph.communities - 2),
            rates=rates.at[-1, -1].set(before.rates.diagonal()[-2:].mean()),
            centres=average_last_two(before.centres),
        )


class NewCommunity(_Regrouping, conf="scenario/new_community"):
    """New nodes, `growth` times as many as there were, join as a community with a new centre."""

    keep_degrees: bool = setting(flag)
    growth: float = setting(positive, 10)
    edges_only: bool = setting(flag)  # type: ignore[misc]

    def check(self, graph: Network) -> None:
        require(round(self.growth * graph.nodes) > 0, f"scenario.growth={self.growth} adds no node")
        require(
            not self.edges_only or self.growth < 1, "with edges_only, scenario.growth is below 1"
        )

    def regroup(self, key: Array, before: Population, graph: Network) -> Population:
        if self.edges_only:
            return self._from_within(key, before, graph)
        theta_key, centre_key = jax.random.split(key)
        count, (within, between) = round(self.growth * graph.nodes), _typical_rates(graph)
        return before._replace(
            labels=jnp.pad(before.labels, (0, count), constant_values=graph.communities),
            theta=jnp.concatenate([before.theta, graph.draw_theta(theta_key, count)]),
            rates=jnp.pad(before.rates, (0, 1), constant_values=between).at[-1, -1].set(within),
            centres=jnp.concatenate([before.centres, graph.draw_centres(centre_key, 1)]),
        )

    def _from_within(self, key: Array, before: Population, graph: Network) -> Population:
        """Nodes of every community form it. A label for each of those keeps their centres."""
        k, (within, between) = graph.communities, _typical_rates(graph)
        is_founder = np.arange(graph.nodes) < round(self.growth * graph.nodes)
        labels = before.labels.at[jax.random.permutation(key, graph.nodes)].add(k * is_founder)
        across = jnp.full((k, k), between / k)
        rates = jnp.block([[before.rates, across], [across, jnp.full((k, k), within / k**2)]])
        return before._replace(labels=labels, rates=rates, centres=jnp.tile(before.centres, (2, 1)))
