"""On the made-up firm, whose sales and support teams mix from week 26."""

import csv
import json
import shutil
import zipfile
from html.parser import HTMLParser
from pathlib import Path

import filelock
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

import jaxdmon
from jaxdmon import InputError, Monitor, monitor
from jaxdmon.data import embeddings
from jaxdmon.data.example import CHANGE, example
from jaxdmon.data.words import words_in
from jaxdmon.detection.calibrated.roles import suited_roles
from jaxdmon.detection.method import Baseline

DATA = example()
EVENTS, ATTRIBUTES, POSTS = DATA["events"], DATA["attributes"], DATA["posts"]
WEEKLY = {"every": "1w", "baseline": 20}
QUICK = WEEKLY | {"method": "blocks"}  # where the method does not matter: it compiles sooner
RESULTS = ("chart.csv", "changes.json", "communities.csv")


def at(week):
    return pd.Timestamp("2024-01-01") + pd.Timedelta(weeks=week)


def weeks(table, first, stop):
    return table[(table.time >= at(first)) & (table.time < at(stop))]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def whole():
    return monitor(EVENTS, **WEEKLY)


def test_the_change_is_found_and_described(whole):
    assert whole.chart.snapshot[whole.chart.alarm == 1].tolist() == [26, 27, 28]
    (change,) = whole.facts
    assert (change["snapshot"], change["began"], change["ended"]) == (CHANGE, CHANGE, None)
    assert "began to mix" in change["summary"][0]
    # 15% of messages go to any of four teams, and then 30% of two teams' go to each other.
    between = change["between_communities"]
    assert between["before"] == pytest.approx(0.1125, abs=0.01)
    assert between["after"] == pytest.approx(0.1125 + 0.15 * (1 - 0.1125), abs=0.02)
    assert all(one["node"].startswith(("sales", "support")) for one in change["nodes"])


def test_the_chart_agrees_with_networkx(whole):
    graph = nx.MultiGraph(list(weeks(EVENTS, 28, 29)[["source", "target"]].itertuples(index=False)))
    members = whole.communities[whole.communities.snapshot == 28]
    groups = [set(group.node) for _, group in members.groupby("community")]
    row = whole.chart.iloc[28]
    assert (row.nodes, row.edges, row.weight) == (len(graph), nx.Graph(graph).size(), graph.size())
    assert row.modularity == pytest.approx(nx.community.modularity(graph, groups), abs=1e-5)
    assert row.start == "2024-07-15"


@pytest.mark.parametrize("method", ["calibrated", "paper"])
def test_overlapping_exports_give_the_result_of_one_run(tmp_path, text_model, method):
    timed = pd.concat([ATTRIBUTES.assign(time=at(week)) for week in (0, 23)])

    def call(first, stop, out, **settings):
        events, posts, attributes = (weeks(table, first, stop) for table in (EVENTS, POSTS, timed))
        return monitor(events, posts=posts, attributes=attributes, out=tmp_path / out, **settings)

    first = WEEKLY | {"method": method, "set": {"method.learning_rate": 0.05}}
    once, calls = call(0, 32, "once", **first), [call(0, 20, "parts", **first)]
    calls += [call(*span, "parts") for span in [(18, 24.3), (24.3, 26.65), (26, 29), (0, 32)]]
    for name in RESULTS:
        assert (tmp_path / "once" / name).read_text() == (tmp_path / "parts" / name).read_text()
    assert calls[1].chart.phase.iloc[-1] == "open"
    assert [alarm for one in calls for alarm in one.new_alarms] == once.new_alarms
    assert once.facts[-1]["words"][0]["word"] == "recall"
    assert len(text_model.seen) == len(set(text_model.seen))


@pytest.mark.parametrize(("week", "until"), [(15, 22), (23, 32)])
def test_a_skipped_export_is_filled_in(tmp_path, whole, week, until):
    first = monitor(
        weeks(EVENTS, 0, until).drop(weeks(EVENTS, week, week + 1).index), out=tmp_path, **WEEKLY
    )
    second = monitor(
        pd.concat([weeks(EVENTS, week, week + 1), weeks(EVENTS, until, 32)]), out=tmp_path
    )
    assert first.chart.edges[week] == 0
    pd.testing.assert_frame_equal(second.chart, whole.chart)
    assert [*first.new_changes, *second.new_changes].count(CHANGE) == 1


def test_rows_that_are_too_late_are_reported_once_and_change_nothing(tmp_path):
    first = monitor(EVENTS.drop(weeks(EVENTS, 22, 23).index[:3]), out=tmp_path, **WEEKLY)
    second, third = (monitor(EVENTS, out=tmp_path) for _ in range(2))
    assert any("3 late events came for snapshot 22" in note for note in second.notes)
    assert not any("came for" in note for note in third.notes)
    assert third.chart.equals(first.chart)


def test_a_change_in_the_place_of_a_gap_is_new(tmp_path):
    calls = [monitor(weeks(EVENTS, 0, 26), until=at(27), out=tmp_path, **WEEKLY)]
    calls += [monitor(EVENTS, out=tmp_path) for _ in range(2)]
    assert [CHANGE in one.new_changes for one in calls] == [True, True, False]


def test_an_event_dated_a_year_ahead_is_refused_with_its_row(tmp_path):
    monitor(weeks(EVENTS, 0, 22), out=tmp_path, **WEEKLY)
    before, export = contents(tmp_path), weeks(EVENTS, 22, 23).reset_index(drop=True)
    export.loc[6, "time"] += pd.Timedelta(days=365)
    with pytest.raises(InputError, match=r"1 event, as at 2025-06-03 .* in data row 7, lies far"):
        monitor(export, out=tmp_path)
    assert contents(tmp_path) == before


def test_a_change_stays_new_until_it_is_told(tmp_path):
    def full(outcome):
        raise OSError("no space")

    with pytest.raises(OSError, match="no space"):
        monitor(EVENTS, out=tmp_path, tell=full, **WEEKLY)
    assert [monitor(EVENTS, out=tmp_path).new_changes for _ in range(2)] == [[CHANGE], []]


def test_the_state_is_private_and_keeps_no_attribute_that_is_not_used(tmp_path):
    table = ATTRIBUTES.assign(time=at(0), phone="secret " + ATTRIBUTES.node)
    for stop in (22, 32):
        outcome = monitor(weeks(EVENTS, 0, stop), attributes=table, out=tmp_path, **QUICK)
        assert "Attribute 'phone' is not used" in outcome.notes[-1]
        assert b"secret" not in (tmp_path / "state/monitor.zip").read_bytes()
    assert (tmp_path / "state/monitor.zip").stat().st_mode & 0o077 == 0


def test_an_export_that_lost_an_attribute_is_refused(tmp_path):
    timed = ATTRIBUTES.assign(time=at(0))
    monitor(weeks(EVENTS, 0, 22), attributes=timed, out=tmp_path, **QUICK)
    with pytest.raises(InputError, match="differ from earlier ones in columns 'years'"):
        monitor(EVENTS, attributes=timed.drop(columns="years").assign(time=at(23)), out=tmp_path)


def test_later_calls_inherit_the_names_of_columns(tmp_path):
    events = EVENTS.rename(columns={"source": "who"}).assign(size=3)
    monitor(weeks(events, 0, 22), source="who", weight="size", out=tmp_path, **WEEKLY)
    outcome = monitor(weeks(events, 22, 23), out=tmp_path)
    assert outcome.chart.weight[22] == 3 * len(weeks(events, 22, 23))


def test_windows_that_are_covered_in_part_do_not_count():
    outcome = monitor(weeks(EVENTS, 0.5, 24.2), **WEEKLY)
    phases = ["partial", *["baseline"] * 19, *["monitoring"] * 4, "open"]
    assert outcome.chart.phase.tolist() == phases
    assert not outcome.chart.alarm.any()


def test_until_shows_that_a_network_fell_silent():
    outcome = monitor(weeks(EVENTS, 0, 22), until=at(24), **WEEKLY)
    assert outcome.chart.edges.tolist()[-2:] == [0, 0]
    assert outcome.new_alarms == [22, 23]
    assert "fell silent" in outcome.facts[0]["summary"][0]


@pytest.mark.slow
def test_a_weekly_cycle_is_no_change_and_a_missing_day_is_one():
    events = weeks(EVENTS, 0, 12)
    outcome = monitor(events[events.time.dt.day_of_year != 80], every="1d", baseline=42)
    assert outcome.chart.cycle.iloc[-1] == 7
    (change,) = outcome.facts
    assert (change["start"], change["ended"]) == ("2024-03-20", 80)
    assert change["weight"] == {"before": pytest.approx(180, rel=0.1), "after": 0}


def test_the_unit_of_weights_does_not_matter(whole):
    for unit in (4.0**-30, 4.0**25):
        scaled = monitor(EVENTS.assign(weight=unit), **WEEKLY)
        assert scaled.chart.mixing_score.tolist() == whole.chart.mixing_score.tolist()


@pytest.mark.slow
def test_attributes_of_no_use_do_not_hide_the_communities(whole):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=list("xyz"))
    outcome = monitor(EVENTS, attributes=noise.assign(node=ATTRIBUTES.node), **WEEKLY)
    assert np.allclose(outcome.chart.modularity, whole.chart.modularity, atol=0.01)


def test_a_shift_in_an_attribute_is_named():
    rng = np.random.default_rng(0)
    table = pd.concat([ATTRIBUTES[["node"]].assign(time=at(week)) for week in range(25)])
    table["mood"], table["other"] = rng.normal(size=(2, len(table)))
    table["mood"] += 5 + (table.time >= at(23))
    (change,) = monitor(weeks(EVENTS, 0, 25), attributes=table, **WEEKLY).facts
    assert change["snapshot"] == 23
    assert change["attributes"][0]["attribute"] == "mood"
    assert change["attributes"][0]["after"] == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize(("events", "training"), [(5000, 4), (400, 8), (10, 12)])
def test_a_sparse_network_trains_on_more_of_its_baseline(events, training):
    baseline = Baseline(None, range(24), tuple(range(24)), 1000)
    ids = np.tile(np.arange(1000), (24, 1))
    outline = ids, ids >= 0, np.full(24, events), np.zeros((24, 0, 3))
    assert suited_roles(baseline, 1, None, outline).training == tuple(range(training))


def test_every_kind_of_graph_gives_the_same_chart(whole, tmp_path):
    number = {node: place for place, node in enumerate(ATTRIBUTES.node)}
    frames = [weeks(EVENTS, week, week + 1)[["source", "target"]] for week in range(28)]
    frames = [frame.map(number.get) for frame in frames]

    def multigraph(frame):
        return nx.from_pandas_edgelist(frame, create_using=nx.MultiGraph)

    for convert in (
        lambda frame: pl.DataFrame(frame.to_dict("list")),
        multigraph,
        lambda frame: nx.to_scipy_sparse_array(multigraph(frame), range(120)),
        lambda frame: jaxdmon.make_graph(frame.source, frame.target),
    ):
        Monitor(map(convert, frames[:20]), undirected=True).save(tmp_path / "saved")
        watcher = Monitor.load(tmp_path / "saved")
        assert [watcher.update(convert(one)).alarm for one in frames[20:]] == [0] * 6 + [1] * 2
        assert np.allclose(watcher.chart.modularity, whole.chart.modularity[:28], atol=1e-5)
    assert watcher.changes.snapshot.tolist() == [CHANGE]
    assert len(watcher.figure().axes) == 9


CONSTANT = pd.DataFrame({"time": np.repeat(range(30), 2), "source": ["a", "b"] * 30, "target": "c"})


@pytest.mark.parametrize(
    ("events", "options", "cause"),
    [
        (EVENTS, {"baseline": 3}, "too short: give at least 6"),
        (EVENTS, {"baseline": 40}, "32 complete snapshots .* too few"),
        (EVENTS, {"every": "1s"}, "snapshots, and the limit is 100,000"),
        (EVENTS, {"every": 7}, "--every needs a unit"),
        (EVENTS, {"timezone": "Mars"}, "--timezone"),
        (EVENTS, {"since": "01/02/2024"}, "--since must be a time such as"),
        (EVENTS, {"since": "2030-01-01"}, "no events in that time"),
        (EVENTS, {"method": "paper"}, "needs attributes or posts"),
        (EVENTS, {"exclude": [20]}, "--exclude"),
        (EVENTS, {"attributes": ATTRIBUTES.assign(node=range(120))}, "spell ids alike"),
        (pd.concat([EVENTS, EVENTS[:1].assign(time=at(4000))]), {}, "far from the rest"),
        (CONSTANT, {"every": 1}, "constant"),
    ],
)
def test_bad_input_makes_no_folder(tmp_path, events, options, cause):
    with pytest.raises(InputError, match=cause):
        monitor(events, out=tmp_path / "out", **WEEKLY | options)
    assert not list(tmp_path.iterdir())


def test_a_folder_is_left_as_it_was(tmp_path):
    monitor(weeks(EVENTS, 0, 22), out=tmp_path, **WEEKLY)
    before = contents(tmp_path)
    for options, cause in [
        ({"every": "1d"}, r"another --every \(1w\)"),
        ({"false_alarm": 0.01}, "another --false-alarm"),
        ({"attributes": ATTRIBUTES}, "learnt without --attributes"),
        ({"weight": "source"}, "a weight is a number"),
        ({"weight": "size"}, "earlier events had no weights"),
    ]:
        with pytest.raises(InputError, match=cause):
            monitor(EVENTS.assign(sender=EVENTS.source, size=2), out=tmp_path, **options)
    with (
        filelock.FileLock(tmp_path / "state/.lock"),
        pytest.raises(InputError, match="another run"),
    ):
        monitor(EVENTS, out=tmp_path)
    assert contents(tmp_path) == before
    (tmp_path / "state/monitor.zip").write_bytes(before[tmp_path / "state/monitor.zip"][:-999])
    with pytest.raises(InputError, match="damaged"):
        monitor(EVENTS, out=tmp_path)
    shutil.rmtree(tmp_path / "state")
    with pytest.raises(InputError, match=r"already has chart\.csv"):
        monitor(EVENTS, out=tmp_path, **WEEKLY)


@pytest.mark.parametrize("writes", range(6))
def test_a_call_that_dies_while_writing_loses_no_alarm(tmp_path, monkeypatch, whole, writes):
    if writes in (1, 3):
        monitor(weeks(EVENTS, 0, 22), out=tmp_path, **WEEKLY)
    allowed, replace = iter(range(writes)), Path.replace

    def dying(path, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        monitor(EVENTS, out=tmp_path, **WEEKLY)
    assert monitor(EVENTS, out=tmp_path, **WEEKLY).new_changes == whole.new_changes


def test_a_state_builds_only_its_own_classes(tmp_path):
    import msgpack

    for version, cause in (
        (1, "not a saved monitor"),
        (2, "not a saved monitor"),
        (3, "newer jaxdmon"),
    ):
        with zipfile.ZipFile(tmp_path / "saved", "w") as archive:
            archive.writestr("header.json", json.dumps({"format": version}))
            archive.writestr("state.msgpack", msgpack.packb({"monitor": {"@": "Popen"}}))
        with pytest.raises(InputError, match=cause):
            Monitor.load(tmp_path / "saved")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_markup_and_formulas_stay_text(tmp_path, text_model):
    mark = '=HYPERLINK("x")<script>{{ 7 * 7 }}</script>'
    monitor(
        EVENTS.assign(source=mark + EVENTS.source, target=mark + EVENTS.target),
        posts=POSTS.assign(node=mark + POSTS.node, text=POSTS.text + " <iframe src=//x>"),
        attributes=pd.DataFrame({"node": mark + ATTRIBUTES.node, "<u>": "<s>" + ATTRIBUTES.team}),
        out=tmp_path / "out",
        **QUICK,
    )
    page = Page((tmp_path / "out/report.html").read_text("utf-8"))
    assert not page.tags & {"script", "iframe", "u", "s", "link"}
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert all(
        text in page.text for text in (mark, "<iframe src=//x>", "The <u> groups", "<s>sales")
    )
    with (tmp_path / "out/communities.csv").open() as file:
        assert {row["node"] for row in csv.DictReader(file)} == set("'" + mark + ATTRIBUTES.node)


def test_words_of_any_script():
    assert words_in("#COVID-19 is here, 2020: https://t.co/x") == {"covid-19", "is", "here"}
    assert words_in("कोरोना 新冠病毒") == {"कोरोना", "新冠", "冠病", "病毒"}


@pytest.mark.slow
def test_a_sentence_model_loads_from_a_folder(tmp_path):
    transformers = pytest.importorskip("transformers")
    library = pytest.importorskip("sentence_transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "blue"]
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    transformers.set_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=7, **sizes)).save_pretrained(tmp_path)
    transformers.BertTokenizer({word: at for at, word in enumerate(words)}).save_pretrained(
        tmp_path
    )
    texts = ["red blue", "blue", "red blue"]
    expected = library.SentenceTransformer(str(tmp_path)).encode(texts, normalize_embeddings=True)
    assert np.allclose(embeddings.embed(texts, str(tmp_path)), expected, atol=0.02)
    name = embeddings.pinned(str(tmp_path))
    (tmp_path / "config.json").write_text("{}")
    embeddings._load.cache_clear()
    with pytest.raises(InputError, match="has changed"):
        embeddings.embed(["red"], name)


@pytest.mark.wheel
def test_the_command_tells_the_answer_and_a_new_alarm(command, tmp_path):
    line = command("example", "--out", "demo").stdout.splitlines()[-1].split()[1:]
    first = command(*line, "--exit-on-alarm", check=False)
    assert first.returncode == 3
    assert "first seen at 2024-07-01" in first.stdout
    assert "Read 28,815 events" in first.stderr
    assert json.loads((tmp_path / "demo/results/changes.json").read_text())[0]["snapshot"] == 26
    assert command(*line, "--exit-on-alarm").returncode == 0
    refused = command(*line[:-1], "other", "--period", "0", check=False)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "--period must be" in refused.stderr


def test_a_folder_keeps_the_revision_of_its_text_model(tmp_path, text_model, monkeypatch):
    asked = []
    monkeypatch.setattr(embeddings, "_load", lambda name: asked.append(name) or text_model)
    events = pd.DataFrame({"time": np.arange(60) // 4, "source": ["a", "b"] * 30, "target": "c"})
    posts = events.rename(columns={"source": "node"}).assign(text=events.time.astype(str))
    for until in (12, 15):
        options = {"every": 1, "baseline": 8, "until": until, "method": "lad"}
        jaxdmon.monitor(events, posts=posts, out=tmp_path / "out", **options)
        text_model.revision = "b" * 40
    assert {name.partition("@")[2] for name in asked} == {"a" * 40}


@pytest.mark.parametrize(
    "texts", [("product recall today", "the recall", "lunch"), ("产品召回了", "召回产品", "吃午饭")]
)
def test_word_vectors_need_no_model_and_are_alike_for_like_posts(texts):
    first, like, other, empty = embeddings.embed([*texts, "?!"], "words").astype(float)
    assert first @ first == pytest.approx(1, abs=2e-3)
    assert first @ like > 0.4 > 0.1 > abs(first @ other)
    assert not empty.any()
    assert (embeddings.embed(texts[1:2], "words")[0] == like).all()
