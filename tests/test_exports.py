"""Files as other programs write them: the right network, or a refusal that names the cause."""

import csv
import io
import json
import re
import subprocess
import sys
import zipfile
from collections import Counter

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings, strategies as st

import jaxdmon
from jaxdmon import InputError
from jaxdmon.data.options import FileOptions
from jaxdmon.data.readers.records import read_events, read_nodes, read_posts
from jaxdmon.data.readers.times import Clock
from jaxdmon.data.selection import read_selection

T = [(1, 2), (1, 3), (2, 3), (3, 4), (4, 5), (4, 6), (5, 6)]
NAMED = [tuple(["", "ann", "bob", "cy", "di", "ed", "flo"][end] for end in pair) for pair in T]


def lines(form, pairs=T):
    return "".join(form.format(*pair) + "\n" for pair in pairs)


def network(edges):
    weights = Counter()
    for source, target, *weight in edges:
        weights[frozenset(map(str, (source, target)))] += weight[0] if weight else 1
    return weights


def read(path, **options):
    return network(read_selection(path, **options).network.edges.itertuples(index=False))


TAGS = [("ann", "#a"), ("#a", "#b"), ("#b", "bob"), ("bob", "ann"), ("cy", "ann")]
MAIL = [("a@x.org", "b@x.org"), ("a@x.org", "c@x.org"), ("b@x.org", "a@x.org")]
HEAVY = [(*pair, 2) for pair in T]
READ = {
    "NetworkX": (lines("{} {} {{}}"), T),
    "NetworkX with weights": (lines("{} {} {{'weight': 2}}"), HEAVY),
    "NetworkX with more": (lines("{} {} {{'colour': 'dark red', 'weight': np.int64(2)}}"), HEAVY),
    "Matrix Market": (
        "%%MatrixMarket matrix coordinate real symmetric\n6 6 7\n" + lines("{1} {0} 2"),
        HEAVY,
    ),
    "Pajek without labels": ("*Vertices 6\n*Arcs\n*Edges\n" + lines("{} {}"), T),
    "hashtags": (lines("{} {}", TAGS), TAGS),
    "floats beside a gap": ("source,target\n1,2.0\n2,3.0\n3,1.0\n4,\n", [(1, 2), (2, 3), (3, 1)]),
    "NumPy's floats": (lines("{:.18e} {:.18e}"), T),
    "versions": ("source,target\n1.0,1.1\n1.1,1.10\n", [("1.0", "1.1"), ("1.1", "1.10")]),
    "pandas' header": (pd.DataFrame(T).to_csv(), T),
    "pandas' header over the edge 0,1": (pd.DataFrame([(0, 1), *T]).to_csv(), [(0, 1), *T]),
    "the edge 0,1 first": (lines("{},{}", [(0, 1), (0, 2), *T]), [(0, 1), (0, 2), *T]),
    "Polars' header": ("column_0,column_1\n" + lines("{},{}", NAMED), NAMED),
    "ids like years": (
        "1999,2113,1\n2005,2150,1\n2164,1999,1\n",
        [(1999, 2113), (2005, 2150), (2164, 1999)],
    ),
    "thousands of two kinds": (
        "u;v;w\na;b;1.200,5\nb;c;2.000\n",
        [("a", "b", 1200.5), ("b", "c", 2000)],
    ),
    "any header beside an index": (pd.DataFrame(NAMED, columns=["who", "whom"]).to_csv(), NAMED),
    "JSON after the ends": (lines('{} {} {{"weight": 2}}'), HEAVY),
    "a total of the rows": ("from,to\na,b\nb,c\nTotal,2\n", ["ab", "bc"]),
    "titles with commas": ('user,movie\na,"Paris, Texas"\n', [("a", "movie:Paris, Texas")]),
    "followers": ("follower,followee\n" + lines("{},{}", NAMED), NAMED),
    "any header over numbers": ("who,whom\n" + lines("{},{}"), T),
    "ids like column names": ("u,v\nv,w\nw,u\n", ["uv", "vw", "wu"]),
    "network addresses": ("10.0.0.1 10.0.0.2\n", [("10.0.0.1", "10.0.0.2")]),
    "addresses": ("from,to\na@x.org,b@x.org; c@x.org\nb@x.org,a@x.org\n", MAIL),
    "mail headers": (
        'from\tto\nAnn <a@x.org>\tB <b@x.org>, "Doe, Cy" <c@x.org>\nb@x.org\tRoe, Ann <a@x.org>\n',
        MAIL,
    ),
    "numbers in a cell": ("from,to\n1,105;68\n105,68\n", [(1, 105), (1, 68), (105, 68)]),
    "JSON lists": ('{"from": "a", "to": ["b", "c"]}\n{"from": "b", "to": []}\n', ["ab", "ac"]),
    "Python lists": ("from,to\na,\"['b', 'c']\"\nb,['d']\n", ["ab", "ac", "bd"]),
    "names with commas": (
        "from;to\nDoe, J;Roe, K\nRoe, K;Poe, E\n",
        [("Doe, J", "Roe, K"), ("Roe, K", "Poe, E")],
    ),
    "missing ids": ("from,to\na,b\nNULL,b\na,\\N\n#N/A,a\n", ["ab"]),
    "Namibia": ("from,to\nNA,ZA\n", [("NA", "ZA")]),
    "a firm called Total": ("from,to\nShell,BP\nTotal,BP\n", [("Shell", "BP"), ("Total", "BP")]),
    "users and items": ("user_id,item_id\n0,1\n1,0\n", [(0, "item:1"), (1, "item:0")]),
    "KONECT's two kinds": ("% bip unweighted\n1 1\n2 1\n", [(1, "target:1"), (2, "target:1")]),
    "spaces and decimal commas": (lines("{} {} 0,5"), [(*pair, 0.5) for pair in T]),
}


@pytest.mark.bounds
@pytest.mark.parametrize("name", READ)
def test_what_reads_one_way_is_read(file, name):
    content, edges = READ[name]
    assert read(file(content)) == network(edges)


THOUSANDS = "from;to;weight\na;b;1.200\nb;c;950\nc;a;12.500\n"
SETTLED = {
    "--decimal": (
        THOUSANDS,
        {"decimal": ","},
        [("a", "b", 1200), ("b", "c", 950), ("c", "a", 12500)],
    ),
    "header or data: give --header": (
        "who,whom\n" + lines("{},{}", NAMED),
        {"header": True},
        NAMED,
    ),
    "'0,1' may be a header": (pd.DataFrame(T).to_csv(index=False), {"header": True}, T),
    "--no-header": (lines("{},{}", ["xy", *NAMED]), {"header": False}, ["xy", *NAMED]),
    "--split ';' or --literal-ids": ("from,to\n1,105;68\n", {"split": ";"}, [(1, 105), (1, 68)]),
    "holds several ids": ("from,to\na;b,a\na,b\n", {"literal_ids": True}, [("a;b", "a"), "ab"]),
    "not UTF-8 text: give --encoding": (
        "from,to\né,b\n".encode("cp1252"),
        {"encoding": "cp1252"},
        ["éb"],
    ),
    "or give --encoding": (
        "from\tto\r\na\tb\r\n".encode("utf-16-le"),
        {"encoding": "UTF-16-LE"},
        ["ab"],
    ),
    "may be 'thread' or 'whom'": (
        "sender,whom,thread\n" + lines("{},{},t1", NAMED),
        {"target": "whom"},
        NAMED,
    ),
    "a row number: give --source 1 --target 2 or": (
        pd.DataFrame(T[1:]).to_csv(header=False),
        {"source": 2, "target": 3},
        T[1:],
    ),
    "count its nodes and edges": ("6 7\n" + lines("{} {}"), {"header": True}, T),
    "--split ','": ('from,to\na,"b, c"\n', {"split": ","}, ["ab", "ac"]),
    "a column may name a relation": (lines("e {} {}"), {"source": 2, "target": 3}, T),
    "may name a relation": (lines("{} knows {}", NAMED), {"source": 1, "target": 3}, NAMED),
    "may be the weight": (lines("{} {} 2 7"), {"weight": 3}, HEAVY),
    "column 1 holds times": ("2024-01-01,a\n", {"source": 1}, [("2024-01-01", "a")]),
}


@pytest.mark.parametrize("cause", SETTLED)
def test_what_reads_two_ways_is_refused_until_an_option_settles_it(file, cause):
    content, options, edges = SETTLED[cause]
    with pytest.raises(InputError, match=re.escape(cause)):
        read(file(content))
    assert read(file(content), **options) == network(edges)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"from": {"id": 1}, "to": {"id": 2}}]', "is a record, not an id"),
        ("from,to\n1.23457E+11,5\n", "has lost its last digits"),
        ("1 2\n" + lines("{} {} 3"), r"line 1 \('1 2'\) does not fit"),
        ("source,target\na,b\ntarget,source\nc,d\n", "another header"),
        ("New York Boston {}\n", "two ids without spaces"),
        ("*Vertices 2\n*Edgeslist\n1 2\n", "cannot be read"),
        ("<graphml><graph>", "cannot be read as GraphML"),
        ("%%MatrixMarket matrix coordinate real general\n9 9 99999999999\n", "declares more"),
        (nx.to_pandas_adjacency(nx.Graph(["uv", "vt", "tw"])).to_csv(), "an adjacency matrix"),
        (lines("({}, {})"), "opens brackets"),
        ("1700000000 1700000500\n1700000001 1700000600\n", "seems to hold times"),
        ('{"a": ["b", "c"], "b": ["a", "c"]}', "its JSON is no table"),
        (b"\x80\4\x95", "pickle"),
    ],
)
def test_what_cannot_be_meant_is_refused(file, content, cause):
    with pytest.raises(InputError, match=cause):
        read(file(content))


def test_each_line_that_is_no_edge_is_counted(file):
    told = " ".join(read_selection(file("# top\n1 2\n#3 4\n% so\n2 3\nNULL 3\n")).notes)
    for note in ("Read 2 edges", "1 line above", "2 comment lines", "'NULL'", "1 row without"):
        assert note in told
    told = " ".join(read_selection(file("from,to,count\na,b,1\n" * 2 + "Total,,2\n")).notes)
    assert re.findall(r"skipped ([^.]*)", told) == ["1 repeated header", "1 row of totals"]


def test_a_list_of_nodes_says_whether_its_first_line_is_one(file):
    linked = pd.Index(["Ann Lee", "bob"])
    assert read_nodes(file("node\nAnn Lee\nCy Young\n"), linked).rows.node.tolist()[0] == "Ann Lee"
    with pytest.raises(InputError, match="'employee' may be a header"):
        read_nodes(file("employee\nbob\n"), linked)


def times(source, **clock):
    seconds = read_events(source, {}, Clock(**clock)).rows.time
    return [str(pd.Timestamp(one, unit="s")) for one in seconds]


@pytest.mark.parametrize(
    ("text", "zone", "utc"),
    [
        ("2024-07-12 04:30:00 BST", "Europe/London", "2024-07-12 03:30:00"),
        ("Fri Jul 12 04:30:00 CEST 2024", "Europe/Paris", "2024-07-12 02:30:00"),
        ("2024-07-12 04:30 AM EST", "America/New_York", "2024-07-12 09:30:00"),
        ("2024-07-12 04:30:00 Asia/Tokyo", "Europe/Paris", "2024-07-11 19:30:00"),
        ("2024-07-12 04:30:00 UTC", "Europe/Paris", "2024-07-12 04:30:00"),
        (
            "Fri Jul 12 2024 04:30:00 GMT+0100 (British Summer Time)",
            "Asia/Tokyo",
            "2024-07-12 03:30:00",
        ),
        ("Fri Jul 12 04:30:00 +0000 2024", "Asia/Tokyo", "2024-07-12 04:30:00"),
        ("20240712T043000Z", "Asia/Tokyo", "2024-07-12 04:30:00"),
        ("2024-07-12", "Asia/Tokyo", "2024-07-11 15:00:00"),
        ("25-07-2024", "Asia/Tokyo", "2024-07-24 15:00:00"),
        ("2024-10-27 02:30", "Europe/Paris", "2024-10-27 01:30:00"),
        ("45485.1875", "Europe/London", "2024-07-12 03:30:00"),
    ],
)
def test_a_time_is_read_in_its_zone(file, text, zone, utc):
    assert times(file(f"time,from,to\n{text},a,b\n"), timezone=zone) == [utc]


def test_an_abbreviation_that_the_zone_does_not_settle_is_refused(file):
    with pytest.raises(InputError, match="in 'sent', 'BST' is no time zone of UTC"):
        times(file("sent,from,to\n2024-07-12 04:30:00 BST,a,b\n"))


@pytest.mark.bounds
def test_times_and_windows_share_one_zone_database(file):
    days = pd.date_range("2026-10-01 00:30", "2027-04-01 00:30")
    path = file("time,from,to\n" + lines("{},a,b", zip(days)))
    options = {"every": "1d", "timezone": "America/Vancouver", "until": "2027-04-02"}
    snapshots = jaxdmon.read_snapshots(path, **options)
    assert [(one.start, *one.weights) for one in snapshots] == [(f"{d:%Y-%m-%d}", 1) for d in days]


def test_years_are_the_time_and_are_years(file):
    path = file("2006,ann,bob,6\n2007,bob,cy,7\n2008,ann,cy,9\n")
    snapshots = jaxdmon.read_snapshots(path, every="1y", until=2009)
    assert [(one.start[:4], *one.weights) for one in snapshots] == [
        ("2006", 6),
        ("2007", 7),
        ("2008", 9),
    ]
    with pytest.raises(InputError, match="give --time 1 or --time 4"):
        times(file("1,ann,bob,6\n2,bob,cy,7\n"))


@pytest.mark.parametrize(
    "options", [{"every": "1s"}, {"every": "1y", "baseline": 20}, {"every": "1d", "since": 2030}]
)
def test_a_refusal_about_windows_names_the_column(file, options):
    with pytest.raises(InputError, match=r"The times are from 'sent' of .*csv, read as dates"):
        jaxdmon.monitor(file("sent,from,to\n2020-01-01,a,b\n2024-01-01,a,b\n"), **options)


@pytest.mark.bounds
def test_files_folders_globs_archives_and_sheets_are_one_table(file, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    first = file("from,to\n" + lines("{},{}", T[:3]), "parts/a.csv")
    second = file("Part two\nTo;From\r\n" + lines("{1};{0}", T[3:]), "parts/b.csv")
    file(b"\0", "parts/.DS_Store")
    with zipfile.ZipFile(tmp_path / "parts.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in folder.iterdir():
            archive.write(path, f"parts/{path.name}")
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        for name, rows in {"A": T[:3], "B": T[3:]}.items():
            pd.DataFrame(rows, columns=["from", "to"]).to_excel(writer, sheet_name=name)
    for source in ([first, second, first], folder, folder / "*.csv", archive.filename, book):
        assert read(source) == network(T)
    assert read(book / "B") == read(tmp_path / "parts.zip/b.csv") == network(T[3:])
    file("from,to\n1,2\n3,4,5\n6,7\n", "parts/c.csv")
    with pytest.raises(InputError, match=r"parts/c.csv: line 3 "):
        read(folder)
    file("node,age\n1,2\n", "parts/c.csv")
    with pytest.raises(InputError, match=r"c.csv: its columns are 'node' and 'age', and those of"):
        read(folder)


def test_exports_that_overlap_count_once_and_parts_of_one_do_not(file):
    rows = [(day // 2, *T[day // 2 % 7]) for day in range(40)]  # each event twice

    def count(*parts):
        files = [
            file("t,u,v\n" + lines("{},{},{}", of), f"{at}.csv") for at, of in enumerate(parts)
        ]
        return len(read_events(files, {}, Clock(dated=False)).rows)

    assert count(rows[:25], rows[10:]) == count(rows[:21], rows[21:]) == count(rows, rows) == 40


def test_a_sheet_keeps_its_dates(tmp_path):
    table = {"time": pd.to_datetime(["2024-01-02 10:00", "2024-01-03 00:00"]), "u": 1, "v": [2, 3]}
    pd.DataFrame(table).to_excel(tmp_path / "book.xlsx", startrow=2, startcol=1, index=False)
    assert times(tmp_path / "book.xlsx") == ["2024-01-02 10:00:00", "2024-01-03 00:00:00"]


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_archives_and_workbooks_past_the_limits_are_refused_under_a_cap_on_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "wide.xlsx")
    for name, member in {"large.zip": "edges.csv", "large.xlsx": "xl/workbook.xml"}.items():
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr(member, "a,b")
            archive.infolist()[0].file_size = 9 << 30 if name == "large.zip" else 1 << 30
    program = (
        "import resource, sys, jaxdmon; resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2)\n"
        "for file in sys.argv[1:]:\n try: jaxdmon.inspect_file(file)\n"
        " except ValueError as e: print(e)"
    )
    line = [sys.executable, "-c", program, "wide.xlsx", "large.zip", "large.xlsx"]
    told = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True).stdout
    assert re.findall(r"over ([\d,]+ \w+)", told) == ["20,000,000 cells", "8 GB", "512 MB"]


def by_csv(frame, path, header, **options):
    with path.open("w", newline="") as target:
        csv.writer(target, **options).writerows(
            [frame.columns] * header + [*frame.itertuples(False)]
        )


def as_graph(frame):
    return nx.from_pandas_edgelist(frame, edge_attr=True if "weight" in frame else None)


def as_polars(frame):
    return pl.DataFrame(frame.to_dict("list"))


def as_matrix(frame, symmetric):
    weights = frame.get("weight", np.ones(len(frame)))
    half = scipy.sparse.coo_array((weights, (frame.source, frame.target)), shape=(40, 40))
    return half + half.T if symmetric else half


def saved(save, path, *arguments, **options):
    save(stream := io.BytesIO(), *arguments, **options)
    path.write_bytes(stream.getvalue())


FORMATS = ["edgelist", "weighted_edgelist", "graphml", "gexf", "gml", "pajek", "multiline_adjlist"]
BY_DEFAULT = {
    "pandas": lambda frame, path: frame.to_csv(path),
    "pandas JSON": lambda frame, path: frame.to_json(path),
    "pandas Excel": lambda frame, path: saved(frame.to_excel, path, engine="openpyxl"),
    "pandas unnamed": lambda frame, path: pd.DataFrame([*frame.itertuples(False, None)]).to_csv(
        path
    ),
    "csv": lambda frame, path: by_csv(frame, path, True),
    **{
        f"Polars {name}": lambda frame, path, name=name: getattr(as_polars(frame), name)(path)
        for name in ("write_csv", "write_json", "write_ndjson", "write_parquet")
    },
    **{
        name: lambda frame, path, name=name: getattr(nx, f"write_{name}")(as_graph(frame), path)
        for name in FORMATS
    },
}
USUAL = {
    **{
        str(options): lambda frame, path, options=options: frame.to_csv(path, **options)
        for options in (
            {"index": False, "sep": "\t"},
            {"index": False, "header": False},
            {"header": False},
            {"sep": ";", "decimal": ","},
            {"sep": " ", "index": False, "quoting": csv.QUOTE_NONNUMERIC},
            {"index": False, "compression": "zip", "float_format": "%.3f"},
            {"encoding": "utf-16"},
        )
    },
    **{
        orient: lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
        for orient in ("records", "split", "index", "values", "table")
    },
    "csv bare": lambda frame, path: by_csv(frame, path, False, quoting=csv.QUOTE_ALL),
    "to_string": lambda frame, path: frame.to_string(path),
    "commas and data": lambda frame, path: nx.write_edgelist(as_graph(frame), path, delimiter=","),
    "node-link": lambda frame, path: path.write_text(
        json.dumps(nx.node_link_data(as_graph(frame)))
    ),
    "adjacency": lambda frame, path: nx.to_pandas_adjacency(as_graph(frame)).to_csv(path),
}


@st.composite
def frames(draw, spellings=("{}", "n{}", "{}@x.org")):
    rng, spelling = (
        np.random.default_rng(draw(st.integers(0, 999))),
        draw(st.sampled_from(spellings)),
    )
    graph = nx.gnm_random_graph(draw(st.integers(7, 40)), draw(st.integers(8, 60)), seed=rng)
    frame = nx.to_pandas_edgelist(graph)
    frame = frame if spelling == "{}" else frame.map(spelling.format)
    if scale := draw(st.sampled_from([0, 1, 0.125])):
        frame["weight"] = rng.integers(1, 30, len(frame)) * scale
    return frame


@settings(max_examples=2)
@given(frames())
def test_a_library_writes_a_file_that_gives_its_network_or_a_refusal(tmp_path_factory, frame):
    path = tmp_path_factory.mktemp("written") / "network"
    for name, write in (BY_DEFAULT | USUAL).items():
        write(frame, path)
        try:
            assert read(path) == network(frame.itertuples(index=False)), name
        except InputError:
            assert name in USUAL


@settings(max_examples=5)
@given(frames(["{}"]), st.booleans())
def test_scipy_writes_a_file_that_gives_its_network(tmp_path_factory, frame, symmetric):
    path = tmp_path_factory.mktemp("written") / "network"
    saved(scipy.sparse.save_npz, path, as_matrix(frame, symmetric))
    assert read(path) == network(frame.itertuples(index=False))
    saved(scipy.io.mmwrite, path, as_matrix(frame, symmetric))
    from_one = frame.assign(source=frame.source + 1, target=frame.target + 1)
    assert read(path) == network(from_one.itertuples(index=False))


@pytest.mark.bounds
def test_communities_go_from_graphml_to_graphml(main, tmp_path):
    graph = nx.Graph(NAMED)
    graph.add_node("<lone & co>", team="x")
    nx.write_graphml(graph, tmp_path / "in.graphml")
    assert main("communities", "in.graphml", "--out", "out", "--graphml") == 0
    written = nx.read_graphml(tmp_path / "out/communities.graphml")
    assert network(written.edges(data="weight")) == network(NAMED)
    assert [home for _, home in written.nodes(data="community")] == [0, 0, 0, 1, 1, 1, 2]
    assert main("communities", "in.graphml", "--out", "out") == 0
    own = tmp_path / "out/communities.graphml"
    assert not own.exists()
    own.write_text("saved from Gephi")
    assert main("communities", "in.graphml", "--out", "out") == 0
    assert main("communities", "in.graphml", "--out", "out", "--graphml") == 2
    assert own.read_text() == "saved from Gephi"


def test_inspect_shows_the_reading_and_fitting_windows(main, file, capsys):
    hours = pd.date_range("2024-01-01", periods=24 * 60, freq="h")
    file("sent;from;to\n" + lines("{};{};{}", ((at, *T[at.hour % 7]) for at in hours)))
    assert main("inspect", "events [1].csv") == 0
    told = capsys.readouterr().out
    assert "| 2024-01-01 01:00:00 | 1    | 3  |" in told
    for fact in ("time from 'sent'", "6 nodes, 7 linked pairs", "to 2024-02-29 23:00:00"):
        assert fact in told
    assert "--every 6h gives 240 snapshots, typically of 6 events" in told
    assert main("inspect", file("when,who,whom\n1,2,3\n")) == 2
    assert "| when | who | whom |" in capsys.readouterr().out
    assert "Numbers: 'age'" in jaxdmon.inspect_file(file("id,age\na,1\n"))


def test_an_unknown_encoding_is_refused():
    with pytest.raises(InputError, match="--encoding must be"):
        FileOptions(encoding="rot13")


@pytest.mark.parametrize(
    "content",
    [
        "node,\nAnn Lee,\nBo,\n",
        "node;\nAnn Lee;\nBo;\n",
        "node\t\nAnn Lee\t\nBo\t\n",
        "node,\nAnn Lee,x\nBo,y\n",
        "```csv\nnode\nAnn Lee\nBo\n```\n",
        "Node id\nAnn Lee\nBo\n",
    ],
)
def test_a_list_of_nodes_holds_only_their_ids(file, content):
    assert read_nodes(file(content)).rows.node.tolist() == ["Ann Lee", "Bo"]


@pytest.mark.parametrize("title", ["", 'The "whole" export\n'])
def test_a_pasted_table_loses_its_fence(file, title):
    rows = "".join(f"{at},a{at % 7},b{at % 5}\n" for at in range(9000))
    pasted = file(f"{title}```csv\ntime,source,target\n{rows}```\n")
    assert len(read_events(pasted, {}, Clock()).rows) == 9000


@pytest.mark.parametrize("fence", ["", "```\n"])
def test_a_post_keeps_its_own_fence(file, fence):
    posts = file(f'{fence}time,node,text\n1,a,"see\n```\ncode\n```"\n2,b,yes\n{fence}')
    assert read_posts(posts, {}, Clock()).rows.text.tolist() == ["see\n```\ncode\n```", "yes"]
