import copy

import jax
import numpy as np
import pandas as pd
import pytest

from jaxdmon import Calibrated, Detector, InputError, make_graph, rank_changes
from jaxdmon.detection.calibrated.partition import with_candidates
from jaxdmon.detection.calibrated.roles import is_large
from jaxdmon.simulation.engine.replications import normalised_mutual_information as nmi

NODES = 200
SIZES = [80, 60, 40, 20]  # communities are numbered by size, and so keep these numbers
LABELS = np.repeat(np.arange(4), SIZES)
CENTRES = np.random.default_rng(0).normal(size=(4, 8)) * 3


def snapshots(
    seed,
    count,
    *,
    labels=LABELS,
    volume=1.0,
    pair=1.0,
    shift=0.0,
    attributes=True,
    present=1.0,
    ids=0,
):
    """Drawn pair by pair, without the package's generator."""
    rng, (first, second) = np.random.default_rng(seed), np.triu_indices(NODES, 1)
    rates = 0.02 + np.diag(20 / np.array(SIZES))
    rates[1, 2] = rates[2, 1] = 0.02 * pair
    graphs = []
    for time in range(count):
        here = rng.random(NODES) < present
        weights = (
            rng.poisson(volume * rates[labels[first], labels[second]]) * here[first] * here[second]
        )
        ends, values = (
            np.stack([first, second])[:, weights > 0],
            CENTRES[labels] + rng.normal(size=(NODES, 8)),
        )
        values[labels == 1, 5] += shift
        given = (ends, values) if attributes else (7 * ends + ids * (seed + time), None)
        graphs.append(make_graph(*given[0], given[1], weights[weights > 0]))
    return graphs


BASELINE, FROZEN = snapshots(0, 30), Calibrated(frozen=True)


def watch(*parts, baseline=BASELINE, method=None, **options):
    detector = Detector(baseline, method, **options)
    return detector, [detector.update(graph) for part in parts for graph in part]


def test_a_quiet_series_has_its_communities_and_no_change():
    detector, seen = watch(snapshots(1, 15))
    assert detector.changes == []
    assert [(one.snapshot, one.alarm) for one in seen] == [(time, False) for time in range(30, 45)]
    np.testing.assert_array_equal(seen[0].communities, LABELS)


@pytest.mark.parametrize(
    ("change", "statistic", "direction", "communities", "part"),
    [
        ({"pair": 4}, "mixing", "up", (1, 2), None),
        ({"volume": 0.8}, "activity", "down", (), "all"),
        ({"shift": -1.5}, "attributes", "down", (1,), 5),
        ({"labels": np.repeat(np.arange(4), [80, 60, 30, 30])}, "sizes", "up", (3,), None),
    ],
)
def test_a_lasting_change_is_reported_once_and_explained(
    change, statistic, direction, communities, part
):
    detector, _ = watch(snapshots(1, 5), snapshots(2, 40, **change))
    (found,) = detector.changes
    assert (found.snapshot, found.began, found.ended) == (35, 35, None)
    moved = [(m.statistic, m.direction, m.communities, m.part) for m in found.movements]
    assert (statistic, direction, communities, part) in moved


def test_a_small_change_is_dated_before_it_is_seen():
    detector, _ = watch(snapshots(1, 10), snapshots(2, 50, volume=1.035))
    (found,) = detector.changes
    assert found.snapshot > 41
    assert abs(found.began - 40) <= 3


def test_changes_end_and_the_chart_goes_on():
    parts = (
        snapshots(1, 3),
        snapshots(2, 1, volume=3),
        snapshots(3, 8),
        snapshots(4, 4, pair=6),
        snapshots(5, 8),
    )
    detector, seen = watch(*parts)
    assert [(found.began, found.ended) for found in detector.changes] == [(33, 34), (42, 46)]
    assert not any(one.alarm for one in seen[6:12] + seen[-5:])
    assert "between communities 1 and 2 went up" in " ".join(
        map(str, detector.changes[1].movements)
    )


@pytest.mark.slow
def test_a_lasting_change_becomes_the_new_baseline():
    parts = snapshots(1, 40, volume=0.7), snapshots(2, 3, volume=0.7, pair=6)
    detector, seen = watch(*parts, method=FROZEN, relearn=True)
    assert [(found.snapshot, found.relearnt) for found in detector.changes] == [
        (30, 59),
        (70, None),
    ]
    assert not any(one.alarm for one in seen[30:40])


def test_an_empty_snapshot_is_a_fall_in_activity_and_leaves_no_trace():
    detector, seen = watch([make_graph([], [], BASELINE[0].nodes)], snapshots(1, 6))
    (found,) = detector.changes
    assert (found.began, found.ended) == (30, 31)
    assert (seen[0].modularity, seen[0].scores["modularity"]) == (0, 0)
    assert seen[0].scores["activity"] > 1
    assert np.isfinite([list(one.scores.values()) for one in seen]).all()


def test_only_the_chosen_statistics_are_watched():
    _, seen = watch(snapshots(1, 5, volume=0.7), method=Calibrated(statistics=("mixing", "sizes")))
    assert list(seen[0].scores) == ["mixing", "sizes"]
    assert not any(one.alarm for one in seen)


def test_an_odd_baseline_snapshot_does_not_widen_the_limits():
    odd = [*BASELINE[:20], *snapshots(9, 1, volume=3), *BASELINE[21:]]
    assert watch(snapshots(1, 1, volume=1.2), baseline=odd)[1][0].alarm


def test_an_excluded_snapshot_has_no_part():
    later, method = snapshots(1, 1, volume=1.2), Calibrated(exclude=[20])
    both = ([*BASELINE[:20], odd, *BASELINE[21:]] for odd in (BASELINE[20], BASELINE[3]))
    first, second = (watch(later, baseline=one, method=method)[1][0].scores for one in both)
    assert first["mixing"] == second["mixing"]
    assert first["activity"] == second["activity"] > 1


def test_an_attribute_far_from_zero_keeps_its_differences():
    def far(graphs):
        return [
            make_graph(g.senders, g.receivers, 1.7e9 + g.nodes.astype(float), g.edges)
            for g in graphs
        ]

    later = snapshots(1, 1, shift=1)
    found, expected = (watch(of(later), baseline=of(BASELINE))[1][0].scores for of in (far, list))
    assert found == pytest.approx(expected, abs=0.02)


def test_without_attributes_and_with_nodes_that_come_and_go():
    plain = {"attributes": False, "present": 0.7}
    quiet = snapshots(1, 8, **plain)
    detector, seen = watch(
        quiet, snapshots(2, 2, pair=12, **plain), baseline=snapshots(0, 30, **plain)
    )
    assert nmi(seen[0].communities, LABELS[quiet[0].nodes // 7]) > 0.9
    assert [found.snapshot for found in detector.changes] == [38]
    # A stranger is placed by its neighbours.
    stranger = quiet[0]._replace(nodes=np.array([*quiet[0].nodes[:-1], 10**9]))
    assert detector.update(stranger).communities[-1] == 3


def test_when_no_id_lasts_each_snapshot_is_partitioned_by_itself():
    fresh = {"attributes": False, "ids": 10_000}
    later = snapshots(40, 5, **fresh), snapshots(50, 2, pair=12, **fresh)
    detector, seen = watch(*later, baseline=snapshots(0, 20, **fresh))
    assert nmi(seen[0].communities, LABELS) > 0.9
    assert [found.snapshot for found in detector.changes] == [25]


def test_the_unit_of_weights_and_attributes_does_not_matter():
    def rescaled(graphs):
        return [
            graph._replace(edges=graph.edges / 1000, nodes=1e4 * graph.nodes + 1e5)
            for graph in graphs
        ]

    later = snapshots(1, 4, pair=2)
    scores = [
        [list(one.scores.values()) for one in watch(convert(later), baseline=convert(BASELINE))[1]]
        for convert in (list, rescaled)
    ]
    np.testing.assert_allclose(*scores, atol=0.02)


def test_identical_baseline_snapshots_alarm_only_on_a_difference():
    _, seen = watch(BASELINE[:1] * 3, snapshots(1, 1, pair=4), baseline=BASELINE[:1] * 30)
    assert [one.alarm for one in seen] == [False, False, False, True]


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        ([], "give at least 6"),
        ([*BASELINE[:9], make_graph([0], [1])], "has 0 attributes"),
        ([make_graph([], [])] * 10, "no edges to learn from"),
    ],
)
def test_a_bad_baseline_is_refused(baseline, message):
    with pytest.raises(InputError, match=message):
        Detector(baseline)


@pytest.mark.slow
def test_one_lasting_step_is_nearly_always_one_change():
    """Activity rises by 2.5 deviations, so single snapshots often look ordinary."""
    fitted, rng = Detector(BASELINE, Calibrated(statistics="activity")), np.random.default_rng(0)
    volume = 1 + 2.5 / BASELINE[0].edges.sum() ** 0.5
    pool, counts = snapshots(1, 300, volume=volume), []
    for _ in range(20):
        detector = copy.deepcopy(fitted)
        for time in rng.permutation(len(pool))[:60]:
            detector.update(pool[time])
        counts.append(sum(one.movements[0].direction == "up" for one in detector.changes))
    assert min(counts) == 1
    assert counts.count(1) >= 18


def test_a_new_change_does_not_wait_for_a_fading_one():
    """The first change is so small that its end takes many snapshots to prove."""
    small, quiet = snapshots(1, 25, volume=1.04), snapshots(2, 4)
    fading, _ = watch(small, quiet, method=FROZEN)
    assert [found.ended for found in fading.changes] == [None]
    first, second = watch(small, quiet, snapshots(3, 1, shift=3), method=FROZEN)[0].changes
    assert 52 <= first.ended <= 57
    assert (second.snapshot, second.movements[0].statistic) == (59, "attributes")


def test_ranking_finds_steps_and_spikes_of_every_kind():
    swapped = np.random.default_rng(0).permutation(LABELS)
    parts = [
        snapshots(0, 10),
        snapshots(1, 1, volume=1.5),
        snapshots(2, 9),
        snapshots(3, 10, shift=4),
        snapshots(4, 10, shift=4, labels=swapped),
    ]
    ranking = rank_changes(graph for part in parts for graph in part)
    assert set(ranking.order[:3]) == {10, 20, 30}
    assert ranking.reasons[30] == "membership"


def test_ranking_takes_what_a_monitor_takes_under_any_precision():
    graphs = snapshots(0, 8, attributes=False) + snapshots(1, 4, attributes=False, pair=9)
    ends = [(graph.nodes[graph.senders], graph.nodes[graph.receivers]) for graph in graphs]
    frames = [
        pd.DataFrame({"source": u, "target": v, "weight": g.edges})
        for (u, v), g in zip(ends, graphs, strict=True)
    ]
    with jax.enable_x64():
        ranking = rank_changes(frames)
    assert ranking.order[0] == rank_changes(graphs).order[0] == 8


def test_a_network_that_falls_silent_does_not_become_a_baseline():
    detector, seen = watch([make_graph([], [], BASELINE[0].nodes)] * 32, relearn=True)
    assert [(found.snapshot, found.ended, found.relearnt) for found in detector.changes] == [
        (30, None, None)
    ]
    assert seen[-1].alarm


def test_a_network_of_six_people():
    rng, ends = np.random.default_rng(0), ([0, 1, 2, 3, 4, 5, 2], [1, 2, 0, 4, 5, 3, 3])
    graphs = [
        make_graph(*ends, weights=rng.poisson([30] * 6 + [bridge])) for bridge in [2] * 22 + [90]
    ]
    _, seen = watch(graphs[20:], baseline=graphs[:20])
    assert [one.alarm for one in seen] == [False, False, True]
    assert nmi(seen[0].communities, np.repeat([0, 1], 3)) == pytest.approx(1)


def test_a_fall_in_modularity_names_the_community_that_loosened():
    def loosened(graph):
        inside = (LABELS[graph.senders] == 1) & (LABELS[graph.receivers] == 1)
        return graph._replace(edges=np.where(inside, graph.edges / 4, graph.edges))

    detector, _ = watch(map(loosened, snapshots(1, 3)))
    (moved,) = (m for m in detector.changes[0].movements if m.statistic == "modularity")
    assert (moved.direction, moved.communities) == ("down", (1,))
    assert str(moved).startswith("modularity, most in community 1, went down by")


@pytest.mark.parametrize(("nodes", "expected"), [(15_999, (None, 0.1)), (16_000, (0.05, 0.1))])
def test_a_large_graph_trains_one_candidate_and_keeps_what_was_given(nodes, expected):
    present = np.arange(1 << 14) < np.array([[10], [nodes]])
    trainer = with_candidates(Calibrated(dropout=0.1), is_large(present))
    assert (trainer.learning_rate, trainer.dropout) == expected
