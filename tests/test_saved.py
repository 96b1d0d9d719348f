"""Saved monitors: their schema, users' states in them, and those of format 1."""

import json
import re
import shutil
import zipfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import msgpack
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.sparse import csr_array

import jaxdmon
from jaxdmon import InputError, Monitor, Paper, monitor
from jaxdmon.monitoring.saved import format1
from jaxdmon.monitoring.saved.plain import decoded, to_plain, typed
from tests import own
from tests.test_monitor import ATTRIBUTES, EVENTS, POSTS, RESULTS, WEEKLY, weeks

FORMAT_1 = Path(__file__).with_name("monitor_format_1")


def series(fresh):
    """Heavy weights and a cycle of 2. Activity is higher from snapshot 18 to 21."""
    rng, graphs = np.random.default_rng(0), []
    for time in range(30):
        senders = rng.integers(
            40, size=rng.poisson((300 + 100 * (time % 2)) * (1 + (18 <= time < 22)))
        )
        ends = np.array([senders, senders // 20 * 20 + rng.integers(23, size=len(senders))]) % 40
        rows = pd.DataFrame(dict(zip(("source", "target"), ends + fresh * 40 * time, strict=True)))
        table = pd.DataFrame({"node": range(40), "age": rng.normal(size=40)})
        graphs.append(jaxdmon.as_network(rows.assign(weight=1000), None if fresh else table))
    return graphs


@pytest.mark.core
@pytest.mark.parametrize("name", ["weights", "fresh_ids"])
def test_a_monitor_of_format_1_keeps_its_rows_and_goes_on(name, tmp_path):
    """Each was saved after 20 snapshots, and its CSV file is what 0.2.0 made of all 30."""
    watcher = Monitor.load(FORMAT_1 / f"{name}.zip")
    assert watcher.changes.snapshot.tolist() == [18]
    for graph in series(name == "fresh_ids")[20:]:
        watcher.save(tmp_path / "saved")
        (watcher := Monitor.load(tmp_path / "saved")).update(graph)
    expected = pd.read_csv(FORMAT_1 / f"{name}.csv")
    found = watcher.chart[expected.columns]
    pd.testing.assert_frame_equal(found[:20], expected[:20], atol=0.01)
    same = [name for name in expected if not name.endswith(("_score", "alarm"))]
    pd.testing.assert_frame_equal(found[same], expected[same], atol=0.01)
    assert found.snapshot[found.alarm > 0].tolist() == [18, 19, 20, 21]
    assert watcher.changes.ended.tolist() == [22]


@pytest.mark.parametrize(("method", "seen"), [("calibrated", 9), ("paper", 11)])
def test_a_folder_of_format_1_goes_on(tmp_path, text_model, method, seen):
    """Each holds weeks 17 to 27.3 of the example, the first 8 as its baseline."""
    (tmp_path / "state").mkdir()
    shutil.copy(FORMAT_1 / f"{method}.zip", tmp_path / "state/monitor.zip")
    for stop, settings in ((30, {"every": "1w", "method": method}), (32, {})):
        events, posts = (weeks(table, 25, stop) for table in (EVENTS, POSTS))
        outcome = monitor(events, posts=posts, out=tmp_path, **settings)
    assert outcome.chart.weight.tolist() == [len(weeks(EVENTS, at, at + 1)) for at in range(17, 32)]
    assert (outcome.facts[0]["snapshot"], outcome.facts[0]["words"][0]["word"]) == (seen, "recall")
    assert not any("late" in note for note in outcome.notes)
    if method == "calibrated":
        assert outcome.facts[0]["normal_from"] == seen + 2
        assert outcome.chart.alarm.iloc[-1] == 0
        assert outcome.chart.local_limit.notna().tolist() == [False] * 10 + [True] * 5


def test_the_file_has_the_documented_keys_and_no_class_name(tmp_path, text_model):
    def keys(value, path):
        users = {*path[-1:]} & {
            "method",
            "nodes",
            "row",
            "words",
            "categories",
            "reading",
            "recent",
            "phases",
        }
        if isinstance(value, list):
            yield from (key for item in value for key in keys(item, path))
        elif isinstance(value, dict) and "@" in value:
            assert value["@"].islower()
            yield value["@"]
        elif isinstance(value, dict) and not users:
            yield from (key for name in value for key in (name, *keys(value[name], [*path, name])))

    manual, found = (Path(__file__).parents[1] / "docs/saved.md").read_text("utf-8"), set()
    for method in ("calibrated", "paper", "scpd", "blocks"):
        tables = {"posts": POSTS, "attributes": ATTRIBUTES.assign(time=EVENTS.time[0])}
        # With this rate, the programs are those of another test.
        shared = (
            {"set": {"method.learning_rate": 0.05}} if method in ("calibrated", "paper") else {}
        )
        monitor(EVENTS, **tables, **WEEKLY, **shared, method=method, out=tmp_path / method)
        with zipfile.ZipFile(tmp_path / method / "state/monitor.zip") as archive:
            assert json.loads(archive.read("header.json"))["format"] == 2
            found |= {
                *keys(msgpack.unpackb(archive.read("state.msgpack"), strict_map_key=False), [])
            }
    assert len(found) > 100
    assert found <= {*re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", manual)))}


@pytest.mark.parametrize(
    ("keys", "summary"),
    [
        ({"method": "hubs"}, "Hubs went over its limit."),
        ({"method": "volume"}, "Volume went over its limit."),
        ({"method": "linked", "set": {"chart": "rises"}}, "Linked went up by"),
        ({"method": "lad", "set": {"chart.alpha": 0.5}}, "from the baseline went up by"),
        ({"method": "blocks"}, "Activity rose"),
        pytest.param({"statistics": "busiest"}, "Busiest went up by", marks=pytest.mark.slow),
        ({"method": "paper", "set": {"encoder": "Sage", "method.learning_rate": 0.05}}, "mix"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_any_method_is_saved_and_resumed(tmp_path, keys, summary):
    flood = weeks(EVENTS, 24, 32)[::2].assign(source="design-00")
    events, inputs = pd.concat([EVENTS, flood]), {"plugins": own.__file__}
    inputs["attributes"] = ATTRIBUTES.drop(columns="years")
    once = monitor(events, out=tmp_path / "once", **inputs, **keys, **WEEKLY)
    monitor(weeks(events, 0, 25.5), out=tmp_path / "parts", **inputs, **keys, **WEEKLY)
    monitor(events, out=tmp_path / "parts", **inputs, **keys)
    for name in RESULTS:
        assert (tmp_path / "once" / name).read_text() == (tmp_path / "parts" / name).read_text()
    change = next(one for one in once.facts if one["ended"] is None)
    assert change["snapshot"] in (24, 25)
    assert summary in " ".join(change["summary"])


def test_ones_own_code_must_be_given_again_and_is_never_in_the_file(tmp_path):
    monitor(weeks(EVENTS, 0, 22), out=tmp_path, method=own.Hubs(4), **WEEKLY)
    with pytest.raises(InputError, match="code of your own: give the file"):
        monitor(EVENTS, out=tmp_path)
    with pytest.raises(InputError, match=r"another method\.width \(4\)"):
        monitor(EVENTS, out=tmp_path, method=own.Hubs(5))
    assert len(monitor(EVENTS, out=tmp_path, method=own.Hubs(4)).chart) == 32
    assert Monitor.load(tmp_path / "state/monitor.zip", own.Hubs).method == own.Hubs(4)
    assert "has changed" in monitor(EVENTS, out=tmp_path, plugins=own.__file__).notes[-1]


def test_a_subclass_does_not_come_back_as_its_parent(tmp_path):
    class Mine(Paper):
        name = "paper"

        def measure(self, parameters, graph):
            return graph.degree.max()

    Monitor(series(False)[:8], Mine(epochs=0)).save(tmp_path / "saved")
    with pytest.raises(InputError, match="code of your own"):
        Monitor.load(tmp_path / "saved")


def again(value, kind=object):
    packed = msgpack.packb(to_plain(value, kind))
    return typed(msgpack.unpackb(packed, object_hook=decoded, strict_map_key=False), kind)


NAMES = st.sampled_from(["@", "items", "array", 3]) | st.tuples(st.integers(0, 9), st.text())
LEAVES = (
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False) | NAMES
)


@given(
    st.recursive(
        LEAVES | st.sets(NAMES),
        lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(NAMES, inner),
    )
)
def test_plain_data_comes_back_as_it_was(value):
    assert again(value) == value


@dataclass
class Typed:
    runs: list[own.Running]


def test_arrays_and_records_come_back_and_other_objects_are_refused():
    torch = pytest.importorskip("torch")
    state = {"weights": torch.nn.Linear(3, 2).state_dict(), "pairs": csr_array(np.eye(2))}
    state |= {"run": own.Running(np.float32(2), np.arange(3))}
    back = again(state)
    assert torch.equal(back["weights"]["bias"], state["weights"]["bias"])
    assert (back["pairs"] != state["pairs"]).nnz == 0
    assert back["run"].key.dtype == np.float32
    back["run"].total[0] = 5
    assert type(again(Typed([own.Running(1, 2)]), Typed).runs[0]) is own.Running
    for other in (Typed([]), torch.nn.Linear(1, 1), len, Counter()):
        with pytest.raises(InputError, match="cannot be saved"):
            again({"model": other})


def test_nodes_of_format_1_keep_their_names():
    def reading(*ids):
        return format1._as_written(pd.DataFrame({"source": pd.Categorical(ids)}))

    assert reading("1.0", "2.0") == reading("Ann <a@x.org>") == {"literal_ids": True}
    assert reading("1", "ann", "NULL") == {}
