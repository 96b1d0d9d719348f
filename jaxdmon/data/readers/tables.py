"""Opening files or a data frame as one table. No row is lost without a word."""

import gzip
import lzma
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
from duckdb import DuckDBPyConnection as Database

from jaxdmon.data.options import FileOptions
from jaxdmon.data.readers.cells import plain_name
from jaxdmon.data.readers.graph_files import declared_format, read_graph_file
from jaxdmon.data.readers.parts import MOST_BYTES, Part, is_path, parts_of, unpacked
from jaxdmon.data.readers.table import MOST_ROWS, Table, as_view
from jaxdmon.data.readers.text import Reading, from_text, literal_path
from jaxdmon.data.readers.values import text_sql
from jaxdmon.support.checks import InputError, require
from jaxdmon.support.wording import counted, listing

_DAMAGED = EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile
_UNREAD = {
    b"PK\3\4": "an archive or a workbook in a pipe or an archive: give it as a file of its own",
    b"\xd0\xcf\x11\xe0": "an old or a locked workbook: save it as .xlsx without a password",
    b"ARROW1": "an Arrow file: save it as Parquet",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard: unpack it",
    **dict.fromkeys((b"\x80\4", b"\x80\5"), "a pickle, which could run code: save it as CSV"),
    b"\x93NUMPY": "a NumPy array: save a graph with scipy.sparse.save_npz, or as a table",
}


def _from_polars(column: Any) -> pd.Series:
    """Polars' own conversion needs PyArrow. Whole numbers with gaps must not become floats."""
    if column.dtype.is_integer() and column.null_count():
        return pd.Series(column.to_list(), dtype="Int64")
    values = pd.Series(column.to_list() if column.dtype.is_nested() else column.to_numpy())
    return values.dt.tz_localize("UTC") if getattr(column.dtype, "time_zone", None) else values


def _from_frame(database: Database, frame: Any, kind: str = "a data frame") -> Table:
    if isinstance(frame, pd.DataFrame):
        frame = frame.reset_index() if any(frame.index.names) else frame
    else:
        require(hasattr(frame, "get_columns"), "give a file, or a pandas or Polars DataFrame")
        frame = pd.DataFrame({column.name: _from_polars(column) for column in frame.get_columns()})
    names = [name if isinstance(name, str) else "" for name in frame.columns]
    require(names, "it has no columns")
    database.register("frame", frame.set_axis([f"c{at}" for at in range(len(names))], axis=1))
    as_view(database, "frame")
    return Table(database, names, kind, any(names))


def _from_parquet(reading: Reading, stream: Any, path: Path | None) -> Table:
    if path is None:
        with (path := reading.copy).open("wb") as target:
            while target.write(stream.read(1 << 22)):
                require(target.tell() <= MOST_BYTES, "it unpacks to over 8 GB")
    source = f"read_parquet({literal_path(path)}, hive_partitioning = false)"
    table = Table(reading.database, as_view(reading.database, source), "Parquet")
    is_small = table.value("select count(*) from rows") <= MOST_ROWS
    require(is_small, f"it has over {MOST_ROWS:,} rows: give it in parts")
    return table


def _from_part(reading: Reading, part: Part) -> Table:
    if part.is_sheet:
        reading = reading._replace(options=replace(reading.options, encoding=None))
    with unpacked(part) as (stream, path):
        start = stream.peek(4096)
        if start.startswith(b"PAR1"):
            return _from_parquet(reading, stream, path)
        if (name := declared_format(start)) and (path or not start.startswith(b"PK")):
            graph = read_graph_file(name, stream, reading.options.codec)
            rows = graph.edges if reading.role == "events" else graph.nodes
            table = _from_frame(reading.database, rows, name)
            return replace(table, nodes=graph.nodes, two_mode=graph.two_mode or None)
        for mark, what in _UNREAD.items():
            require(not start.startswith(mark), f"it is {what}")
        table = from_text(reading, stream, path)
        return replace(table, kind="a sheet") if part.is_sheet else table


@contextmanager
def _naming(name: str, reading: Reading, hint: str = "") -> Iterator[None]:
    """Whatever goes wrong with a file becomes one line that starts with its name."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except (InputError, duckdb.Error, UnicodeError, NotImplementedError, *_DAMAGED) as error:
        reason = f"{error} ".splitlines()[0].strip().replace(f' in file "{reading.copy}"', "")
        if isinstance(error, UnicodeError) or "nvalid unicode" in str(error):
            cure = "give --encoding, such as cp1252, utf-16 or gb18030"
            reason = f"it is not {reading.options.encoding or 'UTF-8'} text: {cure}"
        elif isinstance(error, _DAMAGED):
            reason = "its compression is damaged or cut short: export it again"
        reason = re.sub(r"^[\w ]+ Error: ", "", reason) + hint
        raise InputError(reason if reason.startswith(name) else f"{name}: {reason}") from None


def _joined(reading: Reading, parts: Sequence[Part]) -> Table:
    """The columns of each file may stand in another order."""
    database, joined = reading.database, None
    suffixes = {Path(part.name).suffix for part in parts}
    for part in parts:
        hint = f". To leave it out, name the others, as in {Path(part.name).parent}/*.csv"
        with _naming(part.name, reading, hint * (len(suffixes) > 1 and not part.is_sheet)):
            table = _from_part(reading, part)
            require(table.nodes is None, f"it is {table.kind}: give it alone")
            names = [plain_name(name) for name in table.names]
            joined = joined or replace(table, notes=[], skipped=dict.fromkeys(table.skipped, 0))
            wanted = [plain_name(name) for name in joined.names]
            if sorted(names) != sorted(wanted):
                own, other = (listing(map(t.title, range(len(t.names)))) for t in (table, joined))
                raise InputError(
                    f"its columns are {own}, and those of {parts[0].name} are {other}: "
                    f"name only files of one table, such as {parts[0].name}"
                )
            order = range(len(names)) if names == wanted else map(names.index, wanted)
            cells = ", ".join(f"{text_sql(table, own)} as c{at}" for at, own in enumerate(order))
            into = "insert into joined" if joined.parts else "create table joined as"
            count = database.execute(f"{into} select {cells}, aside from rows").fetchall()[0][0]
            table.check_rejects()
            joined.parts[part.name] = count
            require(sum(joined.parts.values()) <= MOST_ROWS, f"there are over {MOST_ROWS:,} rows")
            joined.notes += [f"{note} in {part.name}" for note in table.notes]
            joined.skipped = {kind: n + table.skipped[kind] for kind, n in joined.skipped.items()}
    assert joined
    database.execute("create or replace view rows as from joined")
    if len(joined.notes) > 3:
        joined.notes[2:] = [
            f"skipped lines above the table in {len(joined.notes) - 2:,} more files"
        ]
    return replace(joined, kind=f"{counted(len(parts), 'file')}, {joined.kind}")


@contextmanager
def _nameless(folder: Path) -> Iterator[Path]:
    """A file that not even a kill leaves behind, where the system has such."""
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Path(f"/dev/fd/{file.fileno()}") if sys.platform == "linux" else folder / "copy"


@contextmanager
def open_table(
    source: Any, role: str, known: Collection[str], options: FileOptions | None = None
) -> Iterator[Table]:
    """Any error raised meanwhile names the source. `known` names help to find a header."""
    name = f"the {role}"
    if is_path(source):
        name = listing(source, 3) if isinstance(source, list | tuple) else str(source)
    with tempfile.TemporaryDirectory(prefix="jaxdmon-") as folder, _nameless(Path(folder)) as copy:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "enable_external_file_cache": False,  # the private copy holds one file after another
            "temp_directory": folder,
        }
        with closing(duckdb.connect(config=settings)) as database:
            database.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
            reading = Reading(database, role, {*known}, options or FileOptions(), copy)
            with _naming(name, reading):
                if is_path(source):
                    with parts_of(source) as parts:
                        table = (
                            _joined(reading, parts) if parts[1:] else _from_part(reading, parts[0])
                        )
                else:
                    table = _from_frame(database, source)
                yield replace(table, name=name, options=reading.options)
