import csv
import gzip
import io
import json
import lzma
import re
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st

from jaxdmon import InputError
from jaxdmon.data.options import FileOptions
from jaxdmon.data.readers.attributes import read_attributes
from jaxdmon.data.readers.records import read_events, read_posts
from jaxdmon.data.readers.tables import open_table
from jaxdmon.data.readers.times import Clock

pytestmark = pytest.mark.bounds
CLEAN = """time,source,target,weight
2024-01-02 10:00:00,ann,bob,1.5
2024-01-15 11:30:00,bob,José,2
2024-02-23 09:00:00,007,ann,1200
"""
ROWS = [
    [1704189600, "ann", "bob", 1.5],
    [1705318200, "bob", "José", 2],
    [1708678800, "007", "ann", 1200],
]
DATED, PLAIN = Clock(), Clock(dated=False)


def events(table, clock=DATED, options=None, **chosen):
    rows = read_events(table, chosen, clock, options=options).rows
    return rows[["time", "source", "target", "weight"][clock is None :]].to_numpy().tolist()


def redated(form):
    return re.sub(r"2024\S+ [\d:]+", lambda time: f'"{pd.Timestamp(time[0]):{form}}"', CLEAN)


MESSY = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "byte order mark": "\ufeff" + CLEAN,
    "title": "Messages,,,\nExported,2024-03-01,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n2024-01-15", "\n\n  \n,,,\n2024-01-15") + ",,,\n",
    "comments": "# made up\n" + CLEAN + "# the end\n",
    "other names": CLEAN.replace("time,source,target,weight", "Sent At,FROM,Recipient_ID,Count"),
    "no header": CLEAN.partition("\n")[2],
    "date beside time": CLEAN.replace("time,", "date,time,").replace(" ", ","),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "a total": CLEAN + "Total,,,1203.5\n",
    "a short total": CLEAN + "Total:,1203.5\n",
    "two exports joined": CLEAN.replace("\n2024-02", "\n\ufefftime,source,target,weight\n2024-02"),
    "spaces and quoted dates": redated("%Y-%m-%d %H:%M").replace(",", " "),
    "spaces and bare dates": CLEAN.partition("\n")[2].replace(",", " "),
    "thousands beside a decimal point": CLEAN.replace("1200", '"1,200"'),
    "Markdown": re.sub(
        "(?m)^(.+)$", r"| \1 |", CLEAN.replace("t\n", "t\n---,---,---,--:\n").replace(",", " | ")
    ),
    "xz": lzma.compress(CLEAN.encode()),
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON Lines": "\n".join(map(json.dumps, csv.DictReader(io.StringIO(CLEAN)))),
    **{
        form: redated(form)
        for form in (
            *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%d %b %Y %H:%M"),
            *("%B %d, %Y %I:%M:%S %p", "%a %b %d %H:%M:%S +0000 %Y", "%Y%m%d%H%M%S"),
            *("%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%dT%H:%M:%S.000Z", "%Y-%m-%d %H:%M:%S +0000"),
            *("%a, %d %b %Y %H:%M:%S +0000 (UTC)", "%m/%d/%y %H:%M"),
        )
    },
}


@pytest.mark.parametrize("name", MESSY)
def test_a_messy_file_reads_as_the_clean_one(file, name):
    assert events(file(MESSY[name])) == ROWS


def test_parquet_and_frames_read_as_the_file(file, tmp_path):
    frame = pd.read_csv(file(CLEAN), parse_dates=["time"], dtype={"source": str})
    duckdb.from_df(frame).write_parquet(str(tmp_path / "events.parquet"))
    polars = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
    zoned = polars.with_columns(pl.col("time").dt.replace_time_zone("UTC"))
    for source in (tmp_path / "events.parquet", frame, frame.set_index("time"), polars):
        assert events(source) == ROWS
    assert events(zoned, Clock(timezone="Asia/Tokyo")) == ROWS


def test_whole_ids_stay_whole_beside_a_gap():
    frame = pd.DataFrame({"time": [1, 2], "source": [1, 2], "target": [2, None]})
    assert events(frame, PLAIN) == [[1, "1", "2", 1]]


@pytest.mark.parametrize(
    "content",
    [
        "# SNAP\n1 2 1082040961\n2  3\t1082040999\n",
        "% sym positive\n% 2 3 3\n1 2 1 1082040961\n2 3 1 1082040999\n",
        "1082040961 1 2 1A 1B\r\n1082040999 2 3 1B 1B\r\n",
        ",u,i,ts,label,idx\n0,1,2,1082040961000.0,0.0,1\n1,2,3,1082040999000.0,0.0,2\n",
    ],
)
def test_published_layouts(file, content):
    assert events(file(content)) == [[1082040961, "1", "2", 1], [1082040999, "2", "3", 1]]


@pytest.mark.parametrize("order", [[0, 1, 2], [1, 2, 0]])
def test_small_times_are_told_from_ids_without_a_header(file, order):
    rng = np.random.default_rng(0)
    rows = np.column_stack([np.arange(300) // 30, *rng.integers(50, size=(2, 300))])
    read = events(file("\n".join(" ".join(map(str, row[order])) for row in rows)), PLAIN)
    assert np.array(read, float)[:, :3].tolist() == rows.tolist()


def test_options_name_the_columns(file):
    path = file(CLEAN.replace("time,source,target,weight", "when,a,b,n"))
    assert events(path, time="When", source="a", target=3, weight="n") == ROWS
    assert [row[3] for row in events(file(CLEAN), weight="none")] == [1, 1, 1]


def test_local_times_follow_the_zone_and_offsets_do_not(file):
    path = file("time,source,target\n2024-07-01 02:00,a,b\n2024-07-01T05:00:00+05:00,a,b\n")
    assert [row[0] for row in events(path, Clock(timezone="Europe/Paris"))] == [1719792000] * 2


def test_dates_that_read_two_ways_take_an_order(file):
    path = file("time,source,target\n01/02/2024,a,b\n")
    with pytest.raises(InputError, match="'01/02/2024' read two ways: give --date-order dmy or"):
        events(path)
    assert events(path, Clock(date_order="dmy"))[0][0] == 1706745600
    assert events(path, Clock(usual_order="mdy"))[0][0] == 1704153600


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("target", "whom"), "no target column .* 'whom' .* --target"),
        (CLEAN.replace("1.5", "-1"), "row 1, 'weight' is '-1'"),
        (CLEAN.replace("1.5", ""), "row 1, 'weight' is empty"),
        (CLEAN.replace("1200", '"1,200"').replace("1.5", "1"), "'1,200': it reads two ways"),
        (CLEAN.replace("01-15", "13-45"), "row 2, 'time' is '2024-13-45"),
        (CLEAN.replace(",2\n", ",2,9\n"), "line 3 .* does not fit"),
        (CLEAN.replace("bob,J", '"bob,J'), "line 3 .* does not fit"),
        ("1 2 1082040961\n" * 3 + "1 2\n", "'1 2' does not have 3 columns"),
        ('{"time": 1, "source": 1, "target": 2}\n{"time": 2, "sou', "Malformed JSON"),
        (CLEAN.encode("latin-1"), "not UTF-8"),
        pytest.param(
            (CLEAN + 9000 * CLEAN[26:]).encode() + b"1,\xe9,b,1",
            "not UTF-8 text: give --encoding",
            id="late",
        ),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (b"PK\3\4...", "damaged"),
        ("", "empty"),
    ],
)
def test_bad_files_get_one_line_with_the_cause(file, content, cause):
    with pytest.raises(InputError, match=rf"events \[1\].csv: .*{cause}") as error:
        events(file(content))
    assert "\n" not in str(error.value)


def test_no_row_is_dropped_in_silence(file):
    read = read_events(file("Title\n" + CLEAN + "2024-03-01,ann,,1\n,,,\n# end\n"), {}, DATED)
    told = " ".join(read.notes)
    assert len(read.rows) == 3
    for note in ("1 line above", "1 row without a target", "1 empty row", "1 comment line"):
        assert note in told


def test_a_column_name_is_never_a_query(file):
    name = "x\"'); drop table kept; --"
    path = file(json.dumps({"node": "a", name: 1}) + "\n" + json.dumps({"node": "b", name: 2}))
    assert read_attributes(path, {}, None).rows[f":{name}"].tolist() == [1, 2]


ids = st.text("ab01é ,;\"'#%=<\t\n", min_size=1, max_size=5).filter(
    lambda text: text == text.strip()
)


@given(
    st.lists(st.tuples(st.integers(0, 99), ids, ids, st.integers(0, 9)), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.permutations(range(4)),
)
def test_whatever_a_csv_writer_writes_reads_back(tmp_path_factory, rows, separator, order):
    path = tmp_path_factory.mktemp("csv") / "events.csv"
    with path.open("w", newline="", encoding="utf-8") as target:
        table = [("time", "source", "target", "weight"), *rows]
        csv.writer(target, delimiter=separator).writerows([r[at] for at in order] for r in table)
    assert events(path, PLAIN, FileOptions(literal_ids=True)) == list(map(list, rows))


def test_attributes_are_numbers_or_categories(file):
    path = file("Staff,,,\nID,team,age,floor\nann,sales,31,1\nbob,,n/a,2\nbob,,n/a,2\n")
    rows = read_attributes(path, {}, DATED, ["floor"]).rows.astype(object).fillna("-")
    assert rows.to_numpy().tolist() == [["ann", "sales", 31, "1"], ["bob", "-", "-", "2"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("node,age\na,1\nb,2\nc,old\n", "row 3, 'age' is 'old'.* --categories"),
        ("node,pay\na,$10\nb,$20\n", "row 1, 'pay' is '\\$10'"),
        ("node,age\na,1\na,2\n", "node 'a' has rows that differ"),
    ],
)
def test_bad_attributes_name_the_cause(file, content, cause):
    with pytest.raises(InputError, match=cause):
        read_attributes(file(content), {}, DATED)


def test_posts_keep_their_lines_and_marks(file):
    path = file('created_at,author,full_text\n2024-01-02,ann,"#one, ""two""\n# three"\n')
    assert read_posts(path, {}, DATED).rows.text.tolist() == ['#one, "two"\n# three']


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no file without a name")
def test_the_copy_of_a_compressed_file_has_no_name_to_outlast_a_kill(tmp_path, monkeypatch):
    (tmp_path / "edges.gz").write_bytes(gzip.compress(b"source,target\na,b\n"))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    with open_table(tmp_path / "edges.gz", "events", ["source", "target"]) as table:
        assert table.value("select count(*) from rows") == 1
        assert not [path for path in scratch.rglob("*") if path.is_file()]


def test_a_name_that_is_a_number_comes_before_that_position(file):
    path = file(CLEAN.replace("weight", "2"))
    assert events(path, weight="2") == ROWS


def test_a_dash_is_an_id_unless_its_whole_row_is_a_rule(file):
    path = file("time|source|target\n---|---|---\n1|--|bob\n2|bob|ann\n")
    assert events(path, PLAIN) == [[1, "--", "bob", 1], [2, "bob", "ann", 1]]


@pytest.mark.parametrize("minus", "-\u2212")
def test_either_minus_is_part_of_a_number_in_a_file_without_a_header(file, minus):
    def written(text):
        return file(text.replace("-", minus))

    rows = read_attributes(written("ann,-1.5,-2\nbob,2.5,3\ncy,-3,4\n"), {}, None).rows
    assert rows.to_numpy().tolist() == [["ann", -1.5, -2], ["bob", 2.5, 3], ["cy", -3, 4]]
    edges = events(written("ann,bob,1e-3\nbob,cy,2e-3\nann,cy,1\n"), None)
    assert [weight for *_, weight in edges] == [0.001, 0.002, 1]
    for weight in ("-1", "-1.5"):
        with pytest.raises(InputError, match=r"data row 1, .* a weight is a number from 0"):
            events(written(f"ann bob {weight}\nbob cy -2\nann cy 1\n"), None)


def test_negative_attributes_are_read_or_refused(file):
    def read(*cells):
        rows = "".join(f"n{at};{cell}\n" for at, cell in enumerate(cells))
        return read_attributes(file(f"node;score\n{rows}"), {}, None).rows[":score"].tolist()

    assert read("\u22121,5", "\u22122,25", "3") == [-1.5, -2.25, 3]
    for usual, last in (("3", "1.5"), ("0.25", "1.5"), ("0,25", "1,5"), ("1e3", "1.5")):
        assert read(*[usual] * 3000, f"\u2212{last}")[-1] == -1.5
    assert read("\u22121700000001", "\u22121700000002") == [-1700000001, -1700000002]
    with pytest.raises(InputError, match="reads two ways"):
        read("950", "\u22121.200")
    assert read("(1)", "(2)", "(2)") == ["(1)", "(2)", "(2)"]
    for cells in (("(1.5)", "(2.25)", "3"), ("1.5-", "2.25-", "3"), ("$\u22121", "$\u22122", "3")):
        with pytest.raises(InputError, match=r"data row 1, 'score' is .* give --categories"):
            read(*cells)
