"""A folder of tables and pictures, which a later run of the same command may replace."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from jaxdmon.support.checks import InputError, require
from jaxdmon.support.files import replacing, write_figure, write_json
from jaxdmon.support.folders import Folder
from jaxdmon.support.spreadsheets import write_table
from jaxdmon.support.wording import quoted

MARK = {"made_by": "jaxdmon"}
_NOT_IN_XML = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def results_folder(path: str | Path, summary: str, *outputs: str) -> Folder:
    return Folder(Path(path).expanduser(), summary, outputs, (*MARK,))


def _write_graph(path: Path, graph: Any) -> None:
    import networkx

    with replacing(path) as unfinished:
        networkx.write_graphml_xml(graph, unfinished)


def write_results(
    path: str | Path, summary: str, facts: dict, tables: dict, figures: dict, graphs: Any = None
) -> None:
    """What is None is removed. The summary says whether the other files are complete."""
    folder, graphs = results_folder(path, summary, *tables, *figures), graphs or {}
    # A user may have saved a graph of that name here from Gephi.
    earlier = json.loads((folder.path / summary).read_bytes()) if folder.is_ours else {}
    ours, wanted = earlier.get("graphs", []), [name for name in graphs if graphs[name] is not None]
    for name in wanted:
        is_free = name in ours or not (folder.path / name).exists()
        require(is_free, f"{folder.path} already has {name} from elsewhere: choose another folder")
        for node in filter(_NOT_IN_XML.search, graphs[name]):
            raise InputError(f"GraphML cannot hold the control character in {quoted(node)}")
    begun = MARK | {"complete": False, "graphs": sorted({*ours, *wanted})}
    with folder.claimed(partial(write_json, content=begun)):
        write_json(folder.path / summary, begun)
        for write, files in (
            (write_table, tables),
            (write_figure, figures),
            (_write_graph, graphs),
        ):
            for name, content in files.items():
                if content is not None:
                    write(folder.path / name, content)
                elif name not in graphs or name in ours:
                    (folder.path / name).unlink(missing_ok=True)
        done = MARK | {"complete": True} | ({"graphs": wanted} if wanted else {})
        write_json(folder.path / summary, done | facts)
