import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from jaxdmon import InputError
from jaxdmon.runtime.keys import replication_key
from jaxdmon.simulation import Population, power_law, sample_graph
from jaxdmon.simulation.generator.alias import alias_table, scale_word, steady_sums
from jaxdmon.simulation.generator.normal import normal
from jaxdmon.simulation.generator.poisson import poisson
from tests.support import assert_trees_close, dense

KEY = jax.random.key(0)
POPULATION = Population(
    labels=np.array([0, 1, 2, 0, 1, 0, 2, 1, 0]),
    theta=np.array([1.0, 2, 3, 4, 5, 6, 7, 0, 9]),
    rates=np.array([[40.0, 6, 0], [6, 20, 3], [0, 3, 10]]),
    centres=np.array([[0.0, 1], [2, 3], [-4, 5]]),
    noise=0.5,
)
draw_counts = jax.jit(jax.vmap(poisson, (0, None)))


@pytest.fixture(scope="module")
def samples():
    graphs = jax.vmap(lambda key: sample_graph(key, POPULATION))(jax.random.split(KEY, 20_000))
    return np.asarray(jax.vmap(dense)(graphs)), np.asarray(graphs.nodes)


@pytest.mark.core
def test_pairs_are_independent_poisson_counts_as_in_equation_9(samples):
    labels, theta, rates, *_ = POPULATION
    share = theta / np.bincount(labels, theta)[labels]
    halved = 1 + np.eye(9)  # a loop is counted twice on the diagonal
    upper = np.triu_indices(9)
    means = (rates[np.ix_(labels, labels)] * np.outer(share, share) / halved)[upper]
    counts = (samples[0] / halved)[:, *upper]
    assert not counts[:, means == 0].any()
    scores = (counts - means)[:, means > 0] / np.sqrt(means[means > 0])
    assert np.abs(scores.mean(0)).max() < 4 / 20_000**0.5
    np.testing.assert_allclose(scores.var(0), 1, atol=0.1)
    assert np.abs(np.corrcoef(scores.T) - np.eye(scores.shape[1])).max() < 0.035


def test_block_counts_degrees_and_attributes(samples):
    adjacency, attributes = samples
    members = np.eye(3)[POPULATION.labels]
    np.testing.assert_allclose(members.T @ adjacency.mean(0) @ members, POPULATION.rates, atol=0.2)
    np.testing.assert_allclose(adjacency.sum(1).mean(0), POPULATION.expected_degrees(), rtol=0.02)
    np.testing.assert_allclose(attributes.mean(0), members @ POPULATION.centres, atol=0.015)
    np.testing.assert_allclose(attributes.std(0), 0.5, rtol=0.025)


def test_jit_vmap_and_capacity_leave_a_graph_alone():
    keys = jax.random.split(KEY, 2)
    traced = jax.jit(jax.vmap(lambda key, p: sample_graph(key, p, 160), (0, None)))(
        keys, POPULATION
    )
    alone = sample_graph(keys[1], POPULATION, 96)
    np.testing.assert_array_equal(jax.vmap(dense)(traced)[1], dense(alone))
    assert_trees_close(traced.nodes[1], alone.nodes)


def test_running_out_of_capacity_is_never_silent():
    with pytest.raises(InputError, match="capacity 8 is too small"):
        sample_graph(KEY, POPULATION, 8)
    assert np.isnan(jax.jit(lambda key: sample_graph(key, POPULATION, 8))(KEY).edges).all()


def test_an_asymmetric_matrix_is_refused():
    with pytest.raises(InputError, match="symmetric"):
        sample_graph(KEY, POPULATION._replace(rates=np.triu(POPULATION.rates)))


@pytest.mark.parametrize("rate", [0.3, 9.9, 10, 47.5, 18_750, 1.1e6, 1.1e7, 2e8])
def test_poisson_counts_fit_their_distribution(rate):
    counts = np.asarray(draw_counts(jax.random.split(KEY, 100_000), rate), float)
    assert counts.var() / rate == pytest.approx(1, abs=0.02)
    edges = np.unique(stats.poisson.ppf(np.linspace(0.001, 0.999, 40), rate))
    observed = np.bincount(np.searchsorted(edges, counts), minlength=len(edges) + 1)
    expected = np.diff([0, *stats.poisson.cdf(edges, rate), 1]) * len(counts)
    assert stats.chisquare(observed, expected).pvalue > 1e-3


def test_a_rate_of_zero_gives_no_edges():
    assert not draw_counts(jax.random.split(KEY, 100_000), 0.0).any()


@given(st.integers(0, 2**32 - 1), st.integers(0, 2**32 - 1))
def test_scale_word(word, size):
    assert scale_word(jnp.uint32(word), jnp.uint32(size)) == word * size >> 32


def implied_shares(labels, theta, communities):
    table = jax.jit(alias_table, static_argnums=2)(
        jnp.asarray(labels), jnp.asarray(theta), communities
    )
    chance, own, other = np.asarray(table.slots, np.int64).T
    assert (labels[own] == np.sort(labels)).all()
    assert (labels[other] == np.sort(labels)).all()
    mass = np.bincount(own, chance / 2**31, len(labels)) + np.bincount(
        other, 1 - chance / 2**31, len(labels)
    )
    return mass / np.bincount(labels)[labels]


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(1e-3, 1e3)), min_size=12, max_size=12))
def test_alias_tables_give_each_node_its_share(nodes):
    labels, theta = (np.array(column) for column in zip(*nodes, strict=True))
    expected = theta / np.bincount(labels, theta)[labels]
    np.testing.assert_allclose(implied_shares(labels, theta, 4), expected, atol=1e-6)


def test_alias_tables_stay_accurate_for_many_nodes():
    labels, theta = np.arange(100_000) % 4, np.asarray(power_law(KEY, 100_000, 2, 4, 64), float)
    expected = theta / np.bincount(labels, theta)[labels]
    np.testing.assert_allclose(implied_shares(labels, theta, 4), expected, rtol=5e-3)


def test_sums_are_the_same_in_any_order():
    rng = np.random.default_rng(0)
    labels, theta = rng.integers(4, size=100_000), rng.pareto(1, 100_000).astype(np.float32)
    orders = (np.arange(100_000), rng.permutation(100_000))
    sums = [jax.jit(steady_sums, static_argnums=2)(theta[at], labels[at], 5) for at in orders]
    np.testing.assert_array_equal(*sums)
    np.testing.assert_allclose(sums[0], np.bincount(labels, theta, 5), rtol=2e-7)


@pytest.mark.parametrize(
    ("exponent", "law"),
    [
        (2, stats.truncpareto(1, 16, scale=4)),
        (1, stats.loguniform(4, 64)),
        (0, stats.uniform(4, 60)),
    ],
)
def test_power_law(exponent, law):
    assert stats.kstest(power_law(KEY, 20_000, exponent, 4, 64), law.cdf).pvalue > 1e-3


@pytest.mark.core
def test_unrolled_keys_give_the_numbers_of_jax():
    def numbers(key):
        return jax.random.bits(jax.random.split(jax.random.fold_in(key, 7), (2, 3))[1, 2], (4, 5))

    np.testing.assert_array_equal(numbers(replication_key(0, 42)), numbers(jax.random.key(42)))


@pytest.mark.core
def test_normals_are_those_of_jax():
    key, shape = jax.random.key(5), (500, 400)
    found = jax.jit(normal, static_argnums=1)(key, shape)
    assert np.abs(found).max() > 4  # the tails have a polynomial of their own
    np.testing.assert_allclose(found, jax.random.normal(key, shape), atol=2e-6, rtol=2e-4)
