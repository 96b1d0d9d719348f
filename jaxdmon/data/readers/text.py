"""Text with separators, NetworkX's edge lists and JSON as tables."""

import glob
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection as Database

from jaxdmon.data.options import FileOptions
from jaxdmon.data.readers.layout import (
    COMMENT,
    SEPARATORS,
    WORD,
    Layout,
    as_one_column,
    find_layout,
)
from jaxdmon.data.readers.parts import MOST_BYTES
from jaxdmon.data.readers.table import MOST_COLUMNS, MOST_ROWS, Table, as_view, literal
from jaxdmon.support.checks import InputError, require
from jaxdmon.support.wording import counted

HEAD_CHARACTERS, LONGEST_LINE, LONGEST_OBJECT = 1 << 16, 2_000_000, 1 << 28
_PLAIN = "auto_detect = false, header = false, new_line = '\\n', hive_partitioning = false"
_PLAIN += ", compression = 'none'"
_WITH_DATA = re.compile(r"[^{]*[^{]([ \t,;|])\{(['\"].*)?\}\s*")
_TOO_LARGE = "it holds over 8 GB: use Parquet"


class Reading(NamedTuple):
    """What every file of one table is read with."""

    database: Database
    role: str
    known: Collection[str]  # plain names that mark a header
    options: FileOptions
    copy: Path  # a private file, for what DuckDB cannot read where it lies


def literal_path(path: Path) -> str:
    return literal(glob.escape(str(path.absolute())))


def _has_plain_lines(path: Path) -> bool:
    require(path.stat().st_size <= MOST_BYTES, _TOO_LARGE)
    with path.open("rb") as file:
        return not any(b"\r" in part for part in iter(lambda: file.read(1 << 20), b""))


def _copied(parts: Iterable[str], copy: Path) -> str:
    """DuckDB's strict parser takes one kind of line end, and its lenient one loses rows."""
    with copy.open("w", encoding="utf-8", newline="\n") as target:
        lines = 0
        for part in parts:
            target.write(part)
            lines += part.count("\n")
            require(target.tell() <= MOST_BYTES, _TOO_LARGE)
            require(lines <= MOST_ROWS, f"it has over {MOST_ROWS:,} lines: give it in parts")
    return literal_path(copy)


def _lines(file: str, skip: int = 0) -> str:
    one = "quote = '', delim = chr(1), columns = {l: 'varchar'}"
    return f"read_csv({file}, {_PLAIN}, skip = {skip}, {one})"


def _fitting(source: str, fits: str, what: str, cells: Sequence[str]) -> str:
    """From lines `l` with their `words`. Of a comment, only a mark in the first cell is left."""
    misfit = f"error('the line ''' || l[:60] || ''' does not have {what}: mend it')"
    others = "when l is null or trim(l) = '' then null "
    others += f"when regexp_full_match(l, '{COMMENT}.*') then '# '"
    first = f"case when fits then {cells[0]} {others} else {misfit} end"
    rest = "".join(f", if(fits, {cell}, null)" for cell in cells[1:])
    return f"(select {first}{rest} from (select *, {fits} as fits from {source}))"


def _spaced(lines: str, width: int, has_tags: bool) -> str:
    plain = "list_filter(string_split(replace(l, chr(9), ' '), ' '), lambda word: word != '')"
    bare = """if(word like '"%"', replace(word[2:-2], '""', '"'), word)"""
    with_quotes = f"list_transform(regexp_extract_all(l, '{WORD}'), lambda word: {bare})"
    # Beside hashtags as targets, `#a` is an id. Elsewhere it is a line that was commented out.
    is_comment = (
        "words[1][1] in ('#', '%')" + " and not regexp_full_match(words[1], '#[^#].*')" * has_tags
    )
    return _fitting(
        f"""(select l, if(contains(l, '"'), {with_quotes}, {plain}) as words from {lines})""",
        f"len(words) = {width} and not ({is_comment})",
        counted(width, "column"),
        [f"words[{at + 1}]" for at in range(width)],
    )


def _aside(layout: Layout, has_comments: bool) -> str:
    """Rules such as `|---|---|` count as comments. A spreadsheet's byte order mark may repeat."""
    comment = "c0 < '&' and regexp_full_match(c0, '[#%]+(\\s.*)?')" if has_comments else "false"
    if layout.separator == "|" and layout.width > 1:
        cells = ", ".join(f"c{at}" for at in range(min(layout.width, 4)))
        comment += f" or c1 like '%--%' and regexp_full_match(concat({cells}), '[-:+\\s]+')"
    names = [] if "".join(layout.header or ()).isdigit() else (layout.header or [])[:3]
    named = [(f"coalesce(c{at}, '')", literal(name)) for at, name in enumerate(names)]
    same = (f"contains({cell}, {of}) and trim({cell}, ' \ufeff') = {of}" for cell, of in named)
    return f"case when {comment} then 1 when {' and '.join(same) or 'false'} then 2 else 0 end"


def _from_separated(
    reading: Reading, lines: list[str], rest: Iterator[str], path: Path | None
) -> Table:
    is_edges = reading.role == "events"
    cure = "give --header or --no-header" if is_edges else "put a header with usual names on top"
    layout = (reading.role == "nodes" and as_one_column(lines, reading.known)) or find_layout(
        lines, reading.known, reading.options.header if is_edges else None, cure
    )
    separator, width, header, skip, above = layout
    require(width <= MOST_COLUMNS, f"it has more than {MOST_COLUMNS:,} columns")
    if path and skip <= 1 and '"' not in lines[0] and _has_plain_lines(path):
        file = literal_path(path)
    else:
        file, skip = _copied(chain(lines[skip:], rest), reading.copy), 0
    if separator == " ":
        bare = [line for line in lines if not re.match(COMMENT, line)]
        has_tags = not bare or any(re.search(r"\s#[^#\s]", line) for line in bare)
        source = _spaced(_lines(file, skip), width, has_tags)
    else:
        columns = ", ".join(f"c{at}: 'varchar'" for at in range(width))
        source = (
            f"""read_csv({file}, {_PLAIN}, skip = {skip}, quote = '"', escape = '"', """
            f"store_rejects = true, columns = {{{columns}}}, delim = {literal(separator)})"
        )
    is_literal = reading.role == "posts" or reading.options.literal_ids
    as_view(reading.database, source, _aside(layout, separator == " " or not is_literal))
    table = Table(reading.database, header or [""] * width, f"separated by {SEPARATORS[separator]}")
    table.has_header, table.first_line = header is not None, layout.first_line - skip
    table.notes += [f"skipped {counted(above, 'line')} above the table"] * bool(above)
    if konect := re.match(r"% *(sym|asym|bip) ", lines[0]):
        table.konect, table.two_mode = True, konect[1] == "bip" or None
    return table


def _from_networkx(database: Database, file: str, separator: str) -> Table:
    """Lines such as `1 2 {'weight': 2}`. Each key is a column."""
    before, after = """[{ ][''"]""", """[''"]: """
    found = f"unnest(regexp_extract_all(l, '{before}(\\w+){after}', 1)) as key from {_lines(file)}"
    keys = [row[0] for row in database.sql(f"select distinct {found} order by key").fetchall()]
    require(len(keys) <= 100, "its edges have over 100 attributes")
    value = after + r"""(?:[\w.]+\()?(?:[''"]([^''"]*)[''"]|([^,})]*))"""
    matches = (f"regexp_extract(l, '{before}{key}{value}', ['text', 'other'])" for key in keys)
    cells = [
        f"coalesce(nullif({match}.text || {match}.other, ''), {default}::varchar)"
        for match, default in zip(
            matches, ("1" if key == "weight" else "null" for key in keys), strict=True
        )
    ]
    ends = (
        f"string_split(trim(regexp_extract(l, '^(.*?).\\{{.*\\}}\\s*$', 1)), {literal(separator)})"
    )
    source = _fitting(
        f"(select l, {ends} as words from {_lines(file)})",
        "len(words) = 2 and not l like '# %'",
        "two ids without spaces before its braces",
        ["words[1]", "words[2]", *cells],
    )
    as_view(database, source, "c0 is not distinct from '# '")
    return Table(database, ["source", "target", *keys], "an edge list of NetworkX")


def _records(content: Any) -> Iterable[dict[str, Any]]:
    """Of one JSON object, as pandas, NetworkX and web services write a table."""
    if isinstance(content.get("columns"), list) and "data" in content:
        return (
            dict(zip(map(str, content["columns"]), row, strict=True)) for row in content["data"]
        )
    values = list(content.values())
    tables = {name: one for name, one in content.items() if isinstance(one, list) and one}
    tables = {name: one for name, one in tables.items() if isinstance(one[0], dict)}
    if len(tables) > 1:
        tables = {name: tables[name] for name in ("edges", "links") if name in tables}
    if len(tables) == 1:
        return next(iter(tables.values()))
    if all(isinstance(one, dict) for one in values):
        if all(name.isdigit() for name in content) and not all(map(str.isdigit, values[0])):
            return values
        return ({name: one.get(row) for name, one in content.items()} for row in values[0])
    if all(isinstance(one, list) for one in values):
        if len(content.keys() & {*map(str, chain(*values))}) > len(content) / 2:
            raise TypeError  # each node's neighbours
        return (dict(zip(content, row, strict=True)) for row in zip(*values, strict=True))
    return [content]


def _from_json(reading: Reading, lines: list[str], rest: Iterator[str]) -> Table:
    bare = [line for line in lines if not re.match(r"#|//", line)]
    start, parts = "".join(bare).lstrip(), chain(bare, rest)
    if start[0] == "{" and not re.match(r"\{.*\}\s*\n\s*\{", start):
        whole = io.StringIO()
        for part in parts:
            whole.write(part)
            require(whole.tell() <= LONGEST_OBJECT, "it is a JSON object of over 256 MB: use lines")
        try:
            parts = chain(
                [f"{json.dumps(row)}\n" for row in _records(json.loads(whole.getvalue()))]
            )
        except json.JSONDecodeError:  # perhaps several objects; if not, DuckDB says why
            parts = chain([whole.getvalue()])
        except (ValueError, TypeError, RecursionError):
            raise InputError("its JSON is no table: give a list of objects, one a row") from None
    source = f"read_json({_copied(parts, reading.copy)}, hive_partitioning = false"
    keys = reading.database.sql(
        f"from {source}, sample_size = -1, maximum_depth = 1, records = true)"
    )
    columns = ", ".join(f"{literal(key)}: 'varchar'" for key in keys.columns)
    names = as_view(reading.database, f"{source}, columns = {{{columns}}})")
    table = Table(reading.database, names, "JSON")
    table.skipped[1] = len(lines) - len(bare)
    return table


def _unfenced(lines: Iterable[str]) -> Iterator[str]:
    """Without Markdown's fence around a pasted table. One within quotes belongs to a post."""
    quotes = 0
    for line in lines:
        yield "\n" if quotes % 2 == 0 and line.lstrip().startswith("```") else line
        quotes += line.count('"')


def from_text(reading: Reading, stream: Any, path: Path | None) -> Table:
    """`path` is where the stream's bytes lie, if anywhere."""
    text = io.TextIOWrapper(stream, reading.options.codec)
    lines: list[str] = []
    size = 0
    rest: Iterator[str] = iter(lambda: text.read(1 << 22), "")
    while size < (HEAD_CHARACTERS if len(lines) > 100 else LONGEST_LINE) and (
        line := text.readline(LONGEST_LINE)
    ):
        lines.append(line)
        size += len(line)
    if [*_unfenced(lines)] != lines:
        rest = _unfenced(chain(lines, iter(lambda: text.readline(LONGEST_LINE), "")))
        lines, path = [*islice(rest, len(lines))], None
    require("".join(lines).strip(), "it is empty")
    if "\0" in "".join(lines):
        raise InputError("it holds NUL bytes: delete them, or give --encoding, such as utf-16")
    bare = [line for line in lines if line.strip() and not re.match(r"[#%]|//", line)]
    start = "".join(bare[:3]).lstrip()
    if re.match(r'(\[\s*)?\{\s*"', start):
        return _from_json(reading, lines, rest)
    require(not re.match(r"\[\s*\[", start), "its JSON has no names: give objects, one a row")
    require(
        not re.match(r"(?i)<(\?xml|!doctype|html|table)", start), "it is XML or HTML, not a table"
    )
    require(max(map(len, lines)) < LONGEST_LINE, "a line holds over 2 MB")
    if bare and (data := _WITH_DATA.fullmatch(bare[0])):
        return _from_networkx(reading.database, _copied(chain(lines, rest), reading.copy), data[1])
    return _from_separated(reading, lines, rest, path if text.encoding == "utf-8-sig" else None)
