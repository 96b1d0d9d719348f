import io
import json
from itertools import combinations

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st

import jaxdmon
from benchmarks.communities.graphs import as_sets, best_match_f1, planted
from jaxdmon import InputError, find_communities, graphs, measure_ties, modularity
from jaxdmon.communities import affiliations, ties
from jaxdmon.communities.dmon import _scaled
from jaxdmon.data.example import example

KARATE = nx.Graph(list(nx.karate_club_graph().edges))


@st.composite
def weighted_graphs(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    ends = rng.integers(draw(st.integers(2, 25)), size=(draw(st.integers(0, 90)), 2)).tolist()
    graph = nx.Graph()
    graph.add_weighted_edges_from((*pair, int(rng.integers(1, 9))) for pair in [(0, 1), *ends])
    return graph


@given(weighted_graphs(), st.floats(0.2, 3))
def test_modularity_equals_networkx_in_every_form(graph, resolution):
    labels = {node: node % 3 for node in graph}
    sets = [{node for node in graph if labels[node] == at} for at in range(3)]
    expected = nx.community.modularity(graph, sets, resolution=resolution)
    in_order = list(labels.values())
    for partition in (sets, labels, pd.Series(labels), in_order, np.eye(3)[in_order]):
        assert modularity(graph, partition, resolution) == pytest.approx(expected)
    by_number = np.arange(25) % 3
    assert modularity(nx.to_pandas_edgelist(graph), by_number, resolution) == pytest.approx(
        expected
    )


def test_soft_modularity_equals_the_one_that_dmon_trains_on():
    shares = np.random.default_rng(0).dirichlet([0.3] * 4, 34)
    graph = jaxdmon.make_graph(*np.array(KARATE.edges).T)
    assert modularity(graph, shares) == pytest.approx(
        graphs.modularity(graph, shares).item(), abs=1e-6
    )


def test_a_loop_adds_two_to_the_degree():
    graph = nx.Graph([(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5), (3, 5), (0, 0)])
    assert modularity(graph, [0, 0, 0, 1, 1, 1]) == 0.3671875
    assert find_communities(graph).modularity == 0.3671875


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.bounds
def test_louvain_reaches_the_karate_clubs_optimum(seed):
    found = find_communities(KARATE, seed=seed)
    assert found.modularity == pytest.approx(0.4198, abs=1e-4)
    assert found.memberships.equals(find_communities(KARATE, seed=seed).memberships)


def test_louvains_levels_nest_and_follow_weights_and_resolution():
    ring = nx.ring_of_cliques(30, 5)
    levels = find_communities(ring).levels
    assert levels.level_0.nunique() == 30 > levels.iloc[:, -1].nunique()  # the resolution limit
    assert (levels.groupby("level_0").level_1.nunique() == 1).all()
    assert find_communities(ring, resolution=3).summary["communities"] == 30
    square = pd.DataFrame({"source": [*"abcd"], "target": [*"bcda"], "weight": [1e-9, 1e-8] * 2})
    assert sorted(map(sorted, as_sets(find_communities(square)))) == [["a", "d"], ["b", "c"]]


def test_dmon_finds_a_ring_of_cliques_from_most_starts():
    cliques = [set(map(str, range(first, first + 10))) for first in range(0, 40, 10)]
    each = (find_communities(nx.ring_of_cliques(4, 10), "dmon", seed=seed) for seed in range(8))
    assert np.median([best_match_f1(as_sets(found), cliques) for found in each]) == 1


def test_sparse_attributes_give_the_dense_ones_output_and_gradient():
    from jaxdmon.dmon import DMoN

    words = sp.random_array((34, 50), density=0.2, rng=0, dtype=np.float32)
    snapshot = graphs.as_snapshot(jaxdmon.make_graph(*np.array(KARATE.edges).T, words.toarray()))
    model, sparse = DMoN(3), _scaled(words)
    parameters = model.init(jax.random.key(0), snapshot)

    def gradient(attributes):
        graph = snapshot._replace(attributes=attributes)
        return jax.tree.leaves(jax.grad(lambda p: (model.apply(p, graph) ** 2).sum())(parameters))

    dense = sparse @ jnp.eye(50)
    assert ((dense != 0) == (words.toarray() != 0)).all()
    for ours, plain in zip(gradient(sparse), gradient(dense), strict=True):
        assert np.allclose(ours, plain, atol=1e-5)


def test_dmon_places_nodes_without_edges_by_their_attributes(tmp_path):
    edges = nx.to_pandas_edgelist(nx.disjoint_union(nx.complete_graph(10), nx.complete_graph(10)))
    side = np.array([0] * 10 + [1] * 10 + [0, 1])
    sp.save_npz(tmp_path / "words.npz", sp.csr_array((np.ones(22), (range(22), side * 99_999))))
    table = pd.DataFrame({"node": range(22), "side": np.array(["left", "right"])[side]})
    for attributes in (tmp_path / "words.npz", table):
        found = find_communities(edges, "dmon", communities=2, attributes=attributes).memberships
        labels = found.community.to_numpy()[np.argsort(found.node.astype(int))]
        assert (labels == side).all() or (labels != side).all()


def test_agm_links_each_pair_with_its_chance():
    groups, draws = [range(4), range(2, 6), [2, 3]], 3000
    counts = sum(
        jaxdmon.agm(groups, [0.2, 0.4, 0.5], 0.1, 7, seed).adjacency for seed in range(draws)
    )
    for u, v in combinations(range(7), 2):
        shared = [
            1 - p for group, p in zip(groups, [0.2, 0.4, 0.5], strict=True) if {u, v} <= {*group}
        ]
        chance = 1 - 0.9 * np.prod(shared)
        assert abs(counts[u, v] / draws - chance) < 4 * np.sqrt(chance * (1 - chance) / draws)
    assert not counts.diagonal().any()


def test_agm_never_visits_all_pairs():
    network = jaxdmon.agm([], [], background=1e-7, nodes=500_000)
    assert len(network.weights) == pytest.approx(12_500, abs=450)


def test_bigclam_ends_where_the_likelihood_over_all_pairs_is_flat():
    network = jaxdmon.agm([range(40), range(25, 60)], 0.4, 0.05)
    edges = graphs.as_snapshot(jaxdmon.make_graph(network.senders, network.receivers)).edges
    linked = network.adjacency.toarray() > 0

    def likelihood(strengths, background):
        rates = strengths @ strengths.T + background
        return jnp.triu(jnp.where(linked, jnp.log1p(-jnp.exp(-rates)), -rates), 1).sum()

    start = affiliations.Affiliations(np.random.default_rng(0).uniform(0.1, 0.5, (60, 2)), 0.05)
    fitted = affiliations.improve(start, edges, 500)
    assert likelihood(*fitted) > likelihood(*start)
    assert np.isclose(affiliations.log_likelihood(fitted, edges), likelihood(*fitted), rtol=1e-4)
    slope = jax.grad(likelihood)(*fitted)
    assert np.abs(slope[fitted.strengths > 0.02]).max() < 0.05
    assert slope.max() < 0.05


@pytest.mark.parametrize(
    ("name", "k"), [("6 of 120 among 400 nodes", None), ("5 nested among 500 nodes", 5)]
)
def test_bigclam_recovers_planted_communities(name, k):
    network, truth = planted(name, 0)
    found = find_communities(network, "bigclam", communities=k)
    assert found.summary["communities"] == len(truth)
    assert best_match_f1(as_sets(found), truth) > 0.9
    assert "modularity" not in found.summary


@given(weighted_graphs())
def test_ties_equal_plain_sets(graph):
    found = measure_ties(graph)
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    assert len(found.edges) == graph.size()
    for row in found.edges.itertuples():
        u, v = int(row.source), int(row.target)
        both, either = {*graph[u]} & {*graph[v]}, ({*graph[u]} | {*graph[v]}) - {u, v}
        assert row.overlap == (len(both) / len(either) if either else 0)
        assert row.weight == graph[u][v]["weight"]
    assert found.summary["local_bridges"] == len(list(nx.local_bridges(graph)))
    assert found.nodes.clustering.tolist() == pytest.approx(list(nx.clustering(graph).values()))
    assert found.summary["transitivity"] == pytest.approx(nx.transitivity(graph))


def test_two_hubs_cost_only_their_edges(monkeypatch):
    monkeypatch.setattr(ties, "ENTRIES_AT_ONCE", 50_000)
    leaves = np.arange(2, 100_002)
    senders = np.concatenate([[0], 0 * leaves, 0 * leaves + 1])
    counts = ties.common_neighbours(senders, np.concatenate([[1], leaves, leaves]), 100_002)
    assert counts.tolist() == [100_000] + [1] * 200_000


@given(weighted_graphs())
def test_the_giant_component_equals_networkx(graph):
    network = jaxdmon.as_network(graph)
    count, order = len(network.ids), np.random.default_rng(0).permutation(len(network.weights))
    shares = ties.giant_component(network.senders, network.receivers, count, order, len(order))
    for removed, share in enumerate(shares):
        left = nx.Graph(np.column_stack(network[1:3])[order[removed:]].tolist())
        assert share == max(map(len, nx.connected_components(left)), default=1) / count


def test_weak_ties_hold_cliques_together():
    graph = nx.ring_of_cliques(10, 6)
    nx.set_edge_attributes(
        graph, {(u, v): 1 + 4 * (u // 6 == v // 6) for u, v in graph.edges}, "weight"
    )
    found = measure_ties(graph)
    weak, strong = found.by_strength.itertuples()
    assert (weak.overlap, weak.edges, strong.edges) == (0, 10, 150)
    assert weak.permuted == pytest.approx(found.summary["mean_overlap"], abs=0.25)
    after = found.removal.iloc[7]
    assert (after.low_strength_first, after.low_overlap_first) == (0.1, 0.1)
    assert (after.high_strength_first, after.high_overlap_first) == (1, 1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: find_communities(KARATE, communities=3), "own number"),
        (lambda: find_communities(KARATE, "dmon", communities=99), "from 2 to 34"),
        (lambda: find_communities(KARATE, "dmon", attributes=np.ones((3, 2))), "3 rows"),
        (lambda: find_communities(nx.empty_graph(3)), "no edges"),
        (lambda: find_communities(nx.path_graph(3), "bigclam"), "give --communities"),
        (lambda: measure_ties(KARATE, since=3), "table of events"),
        (lambda: modularity(KARATE, {0: 1}), "lacks node '1'"),
        (lambda: modularity(KARATE, [{*range(34)}, {0}]), "in two"),
        (lambda: jaxdmon.agm([range(10**6)], 0.5), "over the limit"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_the_commands_read_a_time_range_and_guard_their_folder(command, tmp_path):
    events = example()["events"]
    events.assign(source="=" + events.source, target="=" + events.target).to_csv(tmp_path / "e.csv")
    span = ["e.csv", "--since", "2024-02-01", "--until", "2024-03-01", "--out", "out"]
    command("communities", *span)
    command("ties", *span)
    table = pd.read_csv(tmp_path / "out/communities.csv")
    assert (table.groupby("community").node.agg(lambda ids: ids.str[:-3].nunique()) == 1).all()
    assert table.node.str.startswith("'=").all()
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["modularity"] == pytest.approx(1 - 0.1125 - 0.25, abs=0.02)
    assert pd.read_csv(tmp_path / "out/ties.csv").weight.sum() == (events.time.dt.month == 2).sum()
    assert (tmp_path / "out/communities.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "out/summary.json").write_text('{"mine": 1}')
    assert "choose another folder" in command("communities", *span, check=False).stderr


def test_a_star_has_at_most_one_overlapping_community(tmp_path):
    found = jaxdmon.find_communities(nx.star_graph(29), "bigclam")
    found.write(tmp_path, graphml=True)
    assert found.summary["communities"] <= 1


@pytest.mark.filterwarnings("error")
def test_ids_in_any_script_are_legible_in_a_picture():
    figure = jaxdmon.find_communities(nx.Graph([("张三", "李四"), ("李四", "\U00030000")])).figure()
    figure.savefig(io.BytesIO())  # a letter that its font lacks would warn
    texts = {text.get_text() for text in figure.axes[0].texts}
    assert texts & {"张三", "U+5F20 U+4E09 "}
