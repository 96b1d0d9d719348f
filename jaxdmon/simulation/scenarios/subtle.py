"""Small changes, which tell detectors apart."""

import jax
import numpy as np
from jax import Array

from jaxdmon.simulation.generator.dcsbm import Population
from jaxdmon.simulation.generator.network import Network
from jaxdmon.simulation.scenarios.large import Scenario
from jaxdmon.support.checks import number, require
from jaxdmon.support.settings import setting


class Activity(Scenario, conf="scenario/activity"):
    """All rates are multiplied by `factor`."""

    factor: float = setting(number, 0)

    def levels(self, graph: Network) -> tuple[float, float]:
        return self.factor, self.factor

    @property
    def family(self) -> Scenario:
        return Scenario()


def _share_within(graph: Network) -> float:
    return float(np.trace(graph.propensities) / graph.propensities.sum())


class Rewiring(Scenario, conf="scenario/rewiring"):
    """A `share` of all edges moves from within communities to between them."""

    share: float = setting(number, 0, 1)

    def check(self, graph: Network) -> None:
        within = _share_within(graph)
        require(0 < within < 1, "scenario=rewiring needs edges both within and between communities")
        number("scenario.share", self.share, 0, within)

    def levels(self, graph: Network) -> tuple[float, float]:
        within = _share_within(graph)
        return 1 - self.share / within, 1 + self.share / (1 - within)

    @property
    def family(self) -> Scenario:
        return Scenario()


class PairShift(Scenario, conf="scenario/pair_shift"):
    """The first two communities talk more by a `share`, and the last two that much less."""

    share: float = setting(number, 0, 1)

    def check(self, graph: Network) -> None:
        require(graph.communities >= 3, "scenario=pair_shift needs graph.communities of at least 3")

    def change(self, key: Array, before: Population, graph: Network, snapshots: int) -> Population:
        shift = np.zeros(before.rates.shape, np.float32)
        shift[0, 1], shift[-2, -1] = self.share, -self.share
        return before._replace(rates=before.rates * (1 + shift + shift.T))


class Migration(Scenario, conf="scenario/migration"):
    """A `share` of all nodes leaves the other communities for the first."""

    share: float = setting(number, 0, 1)

    def check(self, graph: Network) -> None:
        number("scenario.share", self.share, 0, 1 - graph.community_sizes[0] / graph.nodes)

    def change(self, key: Array, before: Population, graph: Network, snapshots: int) -> Population:
        first = int(graph.community_sizes[0])
        others = first + jax.random.permutation(key, graph.nodes - first)
        stays = np.arange(len(others)) >= round(self.share * graph.nodes)
        return before._replace(labels=before.labels.at[others].multiply(stays.astype(np.int32)))


class CentreShift(Scenario, conf="scenario/centre_shift"):
    """The first community's centre moves by `step` in every attribute, once."""

    step: float = setting(number)

    def check(self, graph: Network) -> None:
        require(graph.attributes, "scenario=centre_shift needs graph.attributes above 0")

    def change(self, key: Array, before: Population, graph: Network, snapshots: int) -> Population:
        return before._replace(centres=before.centres.at[0].add(self.step))
