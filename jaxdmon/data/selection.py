"""One graph to study: a list of edges, a time range of events, or a graph from Python."""

import os
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse, load_npz

from jaxdmon.data.features import Features
from jaxdmon.data.lengths import is_plain
from jaxdmon.data.named import NamedGraph, as_network, by_node, from_events, is_table
from jaxdmon.data.options import GraphOptions
from jaxdmon.data.readers.attributes import read_attributes
from jaxdmon.data.readers.records import of_kind, read_events, read_nodes
from jaxdmon.data.readers.times import Clock
from jaxdmon.data.windows import Windows
from jaxdmon.support.checks import InputError, require
from jaxdmon.support.settings import given
from jaxdmon.support.wording import counted, quoted


class Selection(NamedTuple):
    network: NamedGraph
    notes: list[str]
    matrix: np.ndarray | csr_array | None = None  # of attributes, where they came as one

    def features(self) -> np.ndarray | csr_array | None:
        if self.matrix is not None or self.network.attributes is None:
            return self.matrix
        features = Features.of([self.network])
        return features.matrix(self.network) if features.width else None


def _in_range(rows: pd.DataFrame, since: float, until: float) -> pd.DataFrame:
    return rows[(rows.time >= since) & (rows.time < until)]


def _load_matrix(path: Path) -> Any:
    try:
        if path.suffix.lower() == ".npy":
            return np.load(path, allow_pickle=False)
        return csr_array(load_npz(path))
    except (FileNotFoundError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is no NumPy array or SciPy sparse matrix: {error}") from None


def _with_matrix(selection: Selection, matrix: Any, is_ordered: bool) -> Selection:
    matrix = csr_array(matrix) if issparse(matrix) else np.asarray(matrix)
    is_numeric = matrix.ndim == 2 and matrix.dtype.kind in "biuf"
    require(is_numeric, "attributes must be a matrix of numbers")
    if issparse(matrix):
        try:
            matrix.check_format()
        except ValueError as error:
            raise InputError(f"the matrix of attributes is damaged: {error}") from None
    values = matrix.data if issparse(matrix) else matrix
    require(np.isfinite(values).all(), "attributes must be finite")
    network, rows = selection.network, matrix.shape[0]
    if not is_ordered:
        network = network.with_nodes(pd.Index(np.arange(rows)).astype(str))
    lack = f"but none for node {quoted(network.ids[-1])}: list the rows' nodes in --nodes"
    lack = f"and the graph has {counted(len(network.ids), 'node')}" if is_ordered else lack
    require(len(network.ids) == rows, f"the attributes have {counted(rows, 'row')}, {lack}")
    return Selection(network, selection.notes, matrix)


def _with_table(
    selection: Selection, chosen: GraphOptions, clock: Clock, span: tuple[float, float], kind: str
) -> Selection:
    columns = chosen.attribute_columns or {}
    records = read_attributes(chosen.attributes, columns, clock, chosen.categories, chosen)
    records = of_kind(records, kind)
    rows, network = records.rows, selection.network
    if "time" in rows:  # the rows in the range, or else a node's last one before it
        rows = _in_range(rows, -np.inf, span[1]).sort_values("time", kind="stable")
        rows = rows[(rows.time >= span[0]) | ~rows.node.duplicated(keep="last")]
    table = by_node(rows)
    lacking = network.ids.difference(table.index)
    require(len(lacking) < len(network.ids), "no node has attributes: spell ids alike in both")
    if np.isinf(span).all():  # a time range has only the nodes that were active in it
        network = network.with_nodes(network.ids.append(table.index.difference(network.ids)))
    notes = [f"The attributes lack {counted(len(lacking), 'node')}."] * bool(len(lacking))
    network = network._replace(attributes=table.reindex(network.ids))
    return Selection(network, selection.notes + records.notes + notes)


def read_selection(graph: Any, **options: Any) -> Selection:
    chosen = GraphOptions(**given(GraphOptions, options))
    limits = {"--since": chosen.since, "--until": chosen.until}
    bounds = {option: value for option, value in limits.items() if value is not None}
    are_plain = bounds and all(map(is_plain, bounds.values()))
    windows = Windows("1" if are_plain else "1d", chosen.timezone)
    moments = {option: windows.moment(option, value) for option, value in bounds.items()}
    span = moments.get("--since", -np.inf), moments.get("--until", np.inf)
    clock = Clock(windows.dated, windows.timezone, chosen.date_order)
    if is_table(graph):
        timed = clock if bounds else None
        events = read_events(graph, chosen.event_columns, timed, chosen.two_mode, options=chosen)
        rows, notes, kind = events.rows, events.notes, events.second_kind
        if bounds:
            count, rows = len(rows), _in_range(rows, *span)
            notes.append(f"Left out {counted(count - len(rows), 'event')} outside that time.")
            require(len(rows), f"there are no edges in that time. {events.origin}")
        network = from_events(rows).with_nodes(None if bounds else events.nodes)
    else:
        require(not bounds, "a time range needs a table of events")
        require(not chosen.two_mode, "two kinds of node need a table of edges")
        network, notes, kind = as_network(graph), [], ""
    is_ordered = not is_table(graph) or (events.nodes is not None and not bounds)
    require(len(network.weights), "there are no edges")
    if chosen.nodes is not None:
        records = of_kind(read_nodes(chosen.nodes, network.ids, chosen), kind)
        network = network.with_nodes(pd.Index(records.rows.node.astype(str)))
        notes += records.notes
    selection = Selection(network.binary() if chosen.binary else network, notes)
    attributes = chosen.attributes
    is_file = isinstance(attributes, str | os.PathLike)
    if is_file and Path(attributes).suffix.lower() in (".npy", ".npz"):
        attributes = _load_matrix(Path(attributes).expanduser())
    if attributes is None:
        return selection
    if is_table(attributes):
        return _with_table(selection, chosen, clock, span, kind)
    return _with_matrix(selection, attributes, is_ordered or chosen.nodes is not None)
