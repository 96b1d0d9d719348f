"""Who changed: local alarms, direction, two kinds of node, and what the explanations claim."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.monitoring import local, streams
from benchmarks.monitoring.streams import CHANGE, contacts, events, stepping, watch
from jaxdmon import InputError, Monitor, find_communities, monitor, read_snapshots
from jaxdmon.data.named import from_pairs, named


@pytest.fixture(scope="module")
def found():
    return local.outcomes(3000, 0)


@pytest.mark.parametrize(
    ("name", "what", "said"),
    [
        ("a node starts sending 150 a week", "rose", "What 0 sent rose from"),
        ("a node with 240 stops", "fell", "to 0 a snapshot"),
        ("a node's 240 turn from sent to received", "reversed", "and what 2 received rose"),
        ("two nodes with 240 exchange 80 more", "rose", "Contact between 3 and 4 rose"),
        ("15 nodes become a clique", "joined", "nodes became a dense group"),
    ],
)
def test_a_local_change_is_seen_in_its_second_snapshot_and_named(found, name, what, said):
    (change,) = found[name]
    assert (change["began"], change["snapshot"]) == (local.CHANGE, local.CHANGE + 1)
    right, listed = {*local.CHANGES[name][1]}, {int(one["node"]) for one in change["nodes"]}
    assert right <= listed
    assert len(listed - right) <= 1
    assert change["nodes"][0]["what"] == what
    assert said in change["summary"][0]


def test_what_was_expected_and_what_came(found):
    assert not found["nothing"]
    (node,) = found["a node's 240 turn from sent to received"][0]["nodes"]
    assert node["sent"] == pytest.approx({"expected": 248, "observed": 8}, abs=12)
    assert node["received"] == pytest.approx({"expected": 8, "observed": 248}, abs=30)
    assert found["15 nodes become a clique"][0]["group"]["observed"] == pytest.approx(105, abs=5)
    (pair,) = found["two nodes with 240 exchange 80 more"][0]["pairs"]
    assert (pair["nodes"], pair["observed"]) == (["3", "4"], pytest.approx(80, abs=20))


def edited(edit, first=CHANGE):
    return lambda rng, week: edit(rng, contacts(rng), week) if week >= first else contacts(rng)


def sending(node, count):
    return lambda rng, ends, week: np.hstack(
        [ends, [[node] * count, rng.integers(200, size=count)]]
    )


def test_a_new_hub_is_first_and_becomes_normal():
    (change,) = watch(1, edited(sending(200, 100)), 40)
    assert [(one["node"], one["what"]) for one in change["nodes"]] == [("200", "arrived")]
    assert change["summary"][0] == "200 arrived, with 100 a snapshot."
    assert (change["kind"], change["normal_from"]) == ("lasting", change["snapshot"] + 2)


def test_a_team_that_vanishes_is_first():
    def week(rng, time):
        return np.hstack([contacts(rng), rng.integers(200, 212, (2, 90 * (time < CHANGE)))])

    (change,) = watch(1, week, 32)
    assert {(int(one["node"]), one["what"]) for one in change["nodes"]} == {
        (node, "left") for node in range(200, 212)
    }


def test_one_local_change_does_not_hide_the_next():
    def edit(rng, ends, week):
        ends = sending(7, 100)(rng, ends, week)
        return sending(8, 100)(rng, ends, week) if week >= 34 else ends

    assert [one["nodes"][0]["node"] for one in watch(1, edited(edit), 40)] == ["7", "8"]


def test_nodes_that_are_always_bursty_raise_no_alarm():
    def edit(rng, ends, week):
        for node in np.flatnonzero(np.random.default_rng(week // 2).random(6) < 0.4):
            ends = sending(node, 60)(rng, ends, week)
        return ends

    assert not watch(1, edited(edit, 0), 50)


def test_undirected_ignores_the_order():
    def edit(rng, ends, week):
        return np.hstack(
            [ends, np.array([[0] * 100, rng.integers(200, size=100)])[:: 1 - 2 * (week >= CHANGE)]]
        )

    (change,) = watch(1, edited(edit, 0), 30)
    assert (change["nodes"][0]["node"], change["nodes"][0]["what"]) == ("0", "reversed")
    assert not watch(1, edited(edit, 0), 30, undirected=True)


def test_a_pair_keeps_how_much_went_each_way():
    ends = np.array([[0, 1, 1, 2, 2], [1, 0, 0, 0, 2]])
    graph = from_pairs(named("abc"), *ends, [1, 2, 4, 8, 16], directed=True)
    assert graph.sent.tolist() == [1, 6, 24]
    assert graph.binary().sent.tolist() == [0.5, 0.5, 2]


def test_seven_events_carry_no_claim_but_the_collapse():
    for seed in range(5):
        (change,) = watch(seed, stepping((CHANGE, {"events": 7})), CHANGE + 1)
        assert change["summary"][0].startswith("Activity collapsed from 1,")
        assert [line.split()[0] for line in change["summary"][1:]] == ["The"]
        assert "number of nodes fell" in change["summary"][1]
        assert not change["nodes"]


def test_a_change_in_all_names_no_bystander():
    (change,) = watch(1, stepping((CHANGE, {"events": 2200})), 32)
    assert (change["nodes"], change["pairs"]) == ([], [])


def test_a_slow_change_is_told_as_it_is_at_the_alarm():
    (change,) = watch(0, stepping((40, {"events": 1550})), 75)
    assert change["snapshot"] - change["began"] > 8
    assert change["described_from"] == change["snapshot"] - 1


@pytest.mark.slow
def test_a_node_that_left_long_before_is_not_named():
    def week(rng, time):
        ends = contacts(rng, 1500 * (1 + 0.5 * (time >= 34)))
        return sending(200, 7)(rng, ends, time) if time < 22 else ends

    (change,) = watch(1, week, 38, frozen=True)
    assert (change["snapshot"], change["nodes"]) == (34, [])


def test_a_change_on_top_of_another_is_compared_with_that():
    steps = (CHANGE, {"events": 2000}), (CHANGE + 2, {"halves": 4})
    first, second = watch(1, stepping(*steps), 36)
    assert (first["kind"], first["normal_from"]) == ("lasting", None)
    assert second["weight"] == pytest.approx({"before": 2000, "after": 2000}, rel=0.05)
    assert "Activity" not in " ".join(second["summary"])


@pytest.mark.slow
def test_a_silent_weekend_is_one_change_and_the_nights_are_none():
    hours = pd.date_range("2024-03-05", "2024-03-13", freq="2h")
    busy = hours[(hours.hour >= 8) & (hours.hour < 18) & (hours.day_of_week < 5)]
    rows = events(0, lambda rng, _: contacts(rng, 200 * rng.lognormal(0, 0.4), 40), len(busy))
    outcome = monitor(
        rows.assign(time=busy[rows.time]), every="2h", baseline=42, since=hours[0], until=hours[-1]
    )
    (change,) = outcome.facts
    assert (change["start"], outcome.date(change["ended"])[:10]) == (
        "2024-03-09 08:00:00",
        "2024-03-11",
    )
    assert change["summary"][0].startswith("The network fell silent, from")


def test_pairs_are_kept_only_around_changes_and_of_the_latest_snapshots():
    graphs = read_snapshots(events(1, stepping((CHANGE, {"events": 2200})), 73), every=1, until=73)
    watcher = Monitor(graphs[:20])
    for graph in graphs[20:]:
        watcher.update(graph)
        if graph is graphs[CHANGE + 5]:
            early = watcher.outcome().facts
    kept = [at for at, entry in enumerate(watcher.history.entries) if entry.links]
    assert kept == [*range(CHANGE - 12, CHANGE + 4), *range(49, 73)]
    assert watcher.outcome().facts == early


def shop(week, length=32):
    """Users and items are both numbered from 0."""
    return events(1, week, length).rename(columns={"source": "user_id", "target": "item_id"})


def test_two_kinds_of_node_never_merge_and_share_their_communities():
    rows = shop(streams.steady(), 4)
    for options, nodes in [({}, 400), ({"two_mode": False}, 200)]:
        assert find_communities(rows, **options).memberships.node.nunique() == nodes
    plain = rows.set_axis(["source", "target", "time"], axis=1)
    for method in ("louvain", "dmon"):
        members = find_communities(plain, method, two_mode=True).memberships
        team = members.node.astype(str).str.removeprefix("target:").astype(int) % 4
        assert len(members) == 400
        assert pd.crosstab(team, members.community).max(axis=1).sum() >= 396


def test_an_item_that_takes_off_is_named_as_an_item(tmp_path):
    def week(rng, time):
        count = 60 * (time >= CHANGE)
        return np.hstack([contacts(rng, 1000, 100), [rng.integers(100, size=count), [5] * count]])

    rows = shop(week)
    monitor(rows[rows.time < 24], every=1, baseline=20, out=tmp_path)
    with pytest.raises(InputError, match="earlier calls had two kinds of node"):
        monitor(rows, out=tmp_path, two_mode=False)
    outcome = monitor(rows, out=tmp_path)
    assert [one["node"] for one in outcome.facts[0]["nodes"]] == ["item:5"]
    last = outcome.communities[outcome.communities.snapshot == 25].astype({"node": str})
    team = last.node.str.removeprefix("item:").astype(int) % 4
    assert pd.crosstab(team, last.community).max(axis=1).sum() >= 0.97 * len(last)


def test_attributes_go_to_the_kind_that_their_column_names():
    rows, table = shop(streams.steady(), 2), pd.DataFrame({"item_id": range(200), "price": 3.0})
    options = {"attributes": table, "attribute_columns": {"node": "item_id"}}
    prices = read_snapshots(rows, every=1, until=2, progress=False, **options)[0].attributes.price
    assert (prices.notna() == prices.index.str.startswith("item:")).all()


def test_an_id_that_would_be_of_both_kinds_is_refused():
    with pytest.raises(InputError, match="'file:a' would be a node of both kinds"):
        find_communities(pd.DataFrame({"author": ["file:a", "b"], "file": ["a", "c"]}))
