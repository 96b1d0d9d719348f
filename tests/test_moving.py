"""Networks that move, through `monitor`: the benchmark's streams, and what a change is called."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.monitoring import streams
from benchmarks.monitoring.streams import CHANGE, contacts, events, stepping, watch
from jaxdmon import Monitor, monitor, read_snapshots


@pytest.mark.parametrize("name", [name for name in streams.QUIET if "attributes" not in name][:-1])
def test_a_quiet_stream_raises_no_alarm(name):
    assert not watch(1, streams.QUIET[name][0](), 42)


@pytest.mark.parametrize("name", streams.CHANGED)
def test_each_change_is_found_in_time_and_once(name):
    assert streams.is_found(name, 1) == (True, True)


def regrouped(change):
    return lambda rng, week: change(rng, contacts(rng)) if week >= CHANGE else contacts(rng)


def merging(rng, ends):
    is_inside = (ends % 4 < 2).all(0)
    ends[1] ^= is_inside * rng.integers(2, size=ends.shape[1])
    return ends


@pytest.mark.parametrize(
    ("week", "event", "nodes", "communities"),
    [
        (stepping((CHANGE, {"halves": 1})), "split", 25, 5),
        (regrouped(merging), "merge", 50, 3),
        (
            regrouped(lambda rng, ends: np.hstack([ends, rng.integers(200, 240, (2, 300))])),
            "birth",
            40,
            5,
        ),
        (regrouped(lambda rng, ends: ends[:, (ends % 4 > 0).all(0)]), "death", 50, 3),
    ],
)
def test_a_regrouping_is_named_and_the_others_keep_their_numbers(week, event, nodes, communities):
    outcome = monitor(events(1, week, 38), every=1, baseline=20, until=38)
    (change,) = outcome.facts
    assert (change["snapshot"], change["kind"], change["normal_from"]) == (CHANGE, "lasting", 28)
    assert [(one["event"], one["nodes"]) for one in change["regrouping"]] == [(event, nodes)]
    assert outcome.new_alarms == [26, 27, 28]
    labels = (
        outcome.communities.astype({"node": int}).pivot(index="node", columns="snapshot").community
    )
    others = labels[(labels.index % 4 > 1) & (labels.index < 200)]
    assert (others[25] == others[37]).mean() > 0.97
    assert labels[37].nunique() == communities


def test_newcomers_are_placed_when_hardly_anyone_is_left():
    outcome = monitor(events(1, streams.replaced(), 120), every=1, baseline=20, until=120)
    last = outcome.communities[outcome.communities.snapshot == 119].astype({"node": int})
    assert (last.node >= 200).mean() > 0.8
    assert pd.crosstab(last.node % 4, last.community).max(axis=1).sum() >= 198


def test_kinds_and_sizes():
    def week(rng, time):
        ramp = 1.04 ** np.clip(time - 55, 0, 10)
        return contacts(rng, 1500 * ramp * (0.7 if 25 <= time < 30 else 1.3 if time == 22 else 1))

    found = watch(1, week, 72)
    assert [(one["kind"], one["ended"]) for one in found] == [
        ("brief", 23),
        ("brief", 30),
        ("gradual", None),
    ]
    assert found[0]["size"] == pytest.approx(np.log(1.3) * 1500**0.5, rel=0.35)


def test_it_starts_by_itself_despite_an_early_event():
    steps = (3, {"events": 400}), (4, {"events": 1500}), (CHANGE, {"events": 1900})
    outcome = monitor(events(1, stepping(*steps), 32), every=1)
    assert (outcome.chart.phase == "baseline").sum() == 8
    assert outcome.new_changes == [CHANGE]


def test_frozen_keeps_the_distance_from_the_baseline():
    rows = events(1, stepping((CHANGE, {"events": 1900})), 36)
    outcome = monitor(rows, every=1, baseline=20, until=36, frozen=True)
    assert outcome.new_alarms == [*range(CHANGE, 36)]
    assert [(one["kind"], one["normal_from"]) for one in outcome.facts] == [("lasting", None)]


def test_no_change_says_what_it_is_worth():
    outcome = monitor(events(1, streams.steady(), 30), every=1, baseline=20, until=30)
    row = outcome.chart.iloc[-1]
    assert row.weight_high / row.weight_expected - 1 == pytest.approx(4.5 / 1500**0.5, rel=0.3)
    assert "One snapshot would have shown a rise in activity of 1" in str(outcome)
    assert "of all contact turning to other communities" in str(outcome)
    for factor, alarm in ((0.97, False), (1.03, True)):
        graphs = read_snapshots(events(1, streams.steady(), 30), every=1, until=30)
        watcher = Monitor(graphs[:20])
        for graph in graphs[20:29]:
            watcher.update(graph)
        size = round(factor * row.weight_high)
        ends = pd.DataFrame(contacts(np.random.default_rng(0), 3000)[:, :size].T)
        assert (watcher.update(ends).scores["activity"] > 1) == alarm


@pytest.mark.slow
def test_a_cycle_follows_the_local_clock_and_a_longer_one_is_learnt_later():
    """Office hours on weekdays, across the start of summer time."""
    rng, hours = np.random.default_rng(0), pd.date_range("2024-03-11", "2024-04-03", freq="2h")
    busy = hours[(hours.hour >= 8) & (hours.hour < 18) & (hours.day_of_week < 5)]
    rows = events(0, streams.steady(events=200, nodes=40), len(busy))
    rows["time"] = busy[rows.time] + pd.to_timedelta(rng.integers(7200, size=len(rows)), "s")
    options = {"since": "2024-03-11", "until": "2024-04-03", "timezone": "Europe/Paris"}
    outcome = monitor(rows, every="2h", baseline=48, **options)
    assert [one["start"] for one in outcome.facts] == ["2024-03-16 08:00:00", "2024-03-23 08:00:00"]
    assert outcome.chart.cycle.iloc[[48, -1]].tolist() == [12, 84]
    assert "A cycle of 4,380 snapshots could not yet be learnt" in str(outcome)


@pytest.mark.slow
def test_a_model_that_the_network_has_outgrown_is_trained_again():
    def launch(rng, week):
        nodes = min(round(8 * 1.15**week), 200)
        return contacts(rng, 7.5 * nodes, nodes, anyone=1 if week < 2 else 0.15)

    outcome = monitor(events(1, launch, 50), every=1, until=50)
    last = outcome.communities[outcome.communities.snapshot == 49].astype({"node": int})
    assert pd.crosstab(last.node % 4, last.community).max().sum() >= 198
    assert last.community.nunique() == 4
