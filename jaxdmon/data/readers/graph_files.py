"""Files in the formats of graphs, through NetworkX and SciPy, as tables of edges and of nodes."""

import io
import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxdmon.support.checks import InputError, require
from jaxdmon.support.matrices import listed_edges

MOST_BYTES, MOST_NODES = 1 << 29, 20_000_000
_DECLARED = {
    "Matrix Market": rb"%%?MatrixMarket",
    "GraphML": rb"<.*<graphml\b|<graphml\b",
    "GEXF": rb"<.*<gexf\b|<gexf\b",
    "Pajek": rb"(%[^\n]*\n\s*)*\*(vertices|network)\b",
    "GML": rb"((#|creator\b|version\b)[^\n]*\n\s*)*graph\s*\[",
    "an adjacency list": rb"#[^\n]*\n# GMT ",  # as NetworkX begins one
    "a SciPy matrix": rb"PK\x03\x04",
}


class GraphFile(NamedTuple):
    edges: pd.DataFrame  # `source`, `target`, and whatever else the edges have
    nodes: pd.DataFrame  # `node`, and its attributes
    two_mode: bool = False


def declared_format(start: bytes) -> str | None:
    start = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    return next((name for name, of in _DECLARED.items() if re.match(of, start, re.I | re.S)), None)


def _from_matrix(matrix: Any, first: int) -> GraphFile:
    require(max(matrix.shape) <= MOST_NODES, f"it has over {MOST_NODES:,} nodes")
    require(matrix.dtype.kind != "c", "its weights are complex numbers")
    entries, _ = listed_edges(matrix)
    ends = {"source": entries.row + first, "target": entries.col + first}
    nodes = pd.DataFrame({"node": np.arange(matrix.shape[0]) + first})
    two_mode = matrix.shape[0] != matrix.shape[1]
    return GraphFile(pd.DataFrame(ends | {"weight": entries.data}), nodes, two_mode)


def _matrix_market(content: bytes) -> GraphFile:
    from scipy.io import mminfo, mmread

    content = b"%%" + content.lstrip(b"%")
    require(mminfo(io.BytesIO(content))[2] <= len(content), "it declares more entries than it has")
    return _from_matrix(mmread(io.BytesIO(content)), 1)


def _scipy_matrix(content: bytes) -> GraphFile:
    from scipy.sparse import load_npz

    matrix = load_npz(io.BytesIO(content))
    getattr(matrix, "check_format", bool)()  # a bad index would be followed blindly
    return _from_matrix(matrix, 0)


def _pajek(networkx: Any, text: str) -> Any:
    """NetworkX needs a line for each vertex, and misreads what it does not know."""
    lines = [line.strip() for line in text.splitlines() if line.strip() and line[0] != "%"]
    marks = [at for at, line in enumerate(lines) if re.match(r"\*(?!network)", line, re.I)]
    count, end = int(lines[marks[0]].split()[1]), [*marks, len(lines)][1]
    require(count <= MOST_NODES // 10, f"it has over {MOST_NODES // 10:,} nodes")
    given = {line.split()[0]: line for line in lines[marks[0] + 1 : end] if len(line.split()) > 1}
    vertices = [given.get(str(at), f"{at} {at}") for at in range(1, count + 1)]
    kinds = {lines[at].split()[0].lower() for at in marks[1:]}
    for kind in kinds - {"*edges", "*arcs"}:
        raise InputError(f"its section {kind} cannot be read: save it with *Edges or *Arcs")
    links = [line for line in lines[end:] if line[0] != "*"]
    require(all(len(line.split()) > 1 for line in links), "a line of its edges has one end")
    graph = networkx.parse_pajek([f"*vertices {count}", *vertices, "*edges", *links])
    require(len(graph) == count, "two of its vertices have one label, or an edge ends at no vertex")
    return graph


def _by_networkx(name: str, content: bytes, encoding: str) -> Any:
    import networkx

    if name in ("GraphML", "GEXF"):
        reader = networkx.read_graphml if name == "GraphML" else networkx.read_gexf
        return reader(io.BytesIO(content))
    text = content.decode(encoding)
    if name == "Pajek":
        return _pajek(networkx, text)
    if name == "GML":  # published files often repeat an edge without declaring that they may
        text = (
            text
            if "multigraph" in text
            else re.sub(r"graph\s*\[", r"\g<0> multigraph 1", text, count=1)
        )
        graph = networkx.parse_gml(text, label=None)
        labels = {
            node: str(label) for node, label in graph.nodes(data="label") if label is not None
        }
        return networkx.relabel_nodes(
            graph, labels if len({*labels.values()}) == len(graph) else {}
        )
    lines = [line for line in text.splitlines()[3:] if line.strip()]
    is_long = text.rstrip().endswith("}") or "}\n" in text
    parse = networkx.parse_multiline_adjlist if is_long else networkx.parse_adjlist
    return parse(iter(lines), comments="\0", create_using=networkx.MultiGraph)


def _from_graph(graph: Any) -> GraphFile:
    def simple(data: dict[str, Any], defaults: str) -> dict[str, Any]:
        items = (graph.graph.get(defaults) or {}) | data
        taken = ("id", "source", "target", "node")
        return {
            k: v for k, v in items.items() if isinstance(v, str | int | float) and k not in taken
        }

    edges = pd.DataFrame(
        {"source": str(u), "target": str(v)} | simple(data, "edge_default")
        for u, v, data in graph.edges(data=True)
    )
    require(len(edges), "it has no edges")
    nodes = [{"node": str(u)} | simple(data, "node_default") for u, data in graph.nodes(data=True)]
    return GraphFile(edges.fillna({"weight": 1}), pd.DataFrame(nodes))


def read_graph_file(name: str, stream: Any, encoding: str) -> GraphFile:
    content = stream.read(MOST_BYTES + 1).removeprefix(b"\xef\xbb\xbf").lstrip()
    require(len(content) <= MOST_BYTES, "it holds over 512 MB: give its edges as a table")
    try:
        with warnings.catch_warnings(action="ignore"):
            if reader := {"Matrix Market": _matrix_market, "a SciPy matrix": _scipy_matrix}.get(
                name
            ):
                return reader(content)
            return _from_graph(_by_networkx(name, content, encoding))
    except (InputError, UnicodeDecodeError, MemoryError):
        raise
    except Exception as error:  # each parser has errors of its own, and lets others through
        raise InputError(f"it cannot be read as {name}: {error}") from None
