"""How users' files are read, in a module light enough for `--help`.

A table is a file, a list of files, or a data frame. The docstrings are the titles in `--help`.
"""

import codecs
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from jaxdmon.support.checks import expect, flag, one_of, require
from jaxdmon.support.settings import option

DATE_ORDERS = ("dmy", "mdy", "ymd")
CONTENTS = ("events", "attributes", "posts")
Column = str | int | None


@dataclass(frozen=True)
class FileOptions:
    """files (several, a folder or a glob are one table; BOOK.xlsx/SHEET is one sheet)"""

    encoding: str | None = option("NAME", "of text that is not UTF-8, such as cp1252 or utf-16")
    decimal: str | None = option("MARK", ". or , for numbers that read two ways, as 1.200")
    header: bool | None = option("", "whether the edges' first row names columns", negatable=True)
    split: str | None = option("MARK", "between the several targets of a cell, if it is unclear")
    literal_ids: bool | None = option("", "take NULL, 2.0, a;b and Ann <a@x.org> as they are")

    def __post_init__(self) -> None:
        for name in ("header", "literal_ids"):
            if (value := getattr(self, name)) is not None:
                flag(f"--{name.replace('_', '-')}", value)
        expect(self.decimal in (None, ".", ","), "--decimal", ". or ,", self.decimal)
        is_mark = self.split is None or (isinstance(self.split, str) and len(self.split) == 1)
        expect(is_mark, "--split", "one character", self.split)
        require(not (self.split and self.literal_ids), "give --split or --literal-ids, not both")
        try:
            "a".encode(self.codec)
        except (LookupError, TypeError, ValueError):
            expect(False, "--encoding", "a name such as cp1252 or utf-16", self.encoding)

    @property
    def codec(self) -> str:
        name = codecs.lookup(self.encoding or "utf-8").name
        return "utf-8-sig" if name == "utf-8" else name


@dataclass(frozen=True)
class EventOptions(FileOptions):
    """reading events (a COLUMN is a name, or a number from 1)"""

    time: Column = option("COLUMN", "the time, if its name is not a usual one")
    source: Column = option("COLUMN", "likewise")
    target: Column = option("COLUMN", "likewise")
    weight: Column = option("COLUMN", "the weight; `none` counts each row once")
    binary: bool = option("", "give each linked pair the weight 1", False)
    two_mode: bool | None = option(
        "", "targets are another kind of node; assumed from names such as `item`", negatable=True
    )
    since: Any = option("TIME", "where the data begins, such as 2024-01-01")
    until: Any = option("TIME", "the data is complete up to this moment, and ends before it")
    timezone: str = option("NAME", "of the windows, and of times that name none", "UTC")
    date_order: str | None = option(DATE_ORDERS, "for dates that read two ways, as 01/02/2024")

    def __post_init__(self) -> None:
        super().__post_init__()
        flag("--binary", self.binary)
        if self.two_mode is not None:
            flag("--two-mode", self.two_mode)
        if self.date_order is not None:
            one_of("--date-order", self.date_order, DATE_ORDERS)

    @property
    def event_columns(self) -> dict[str, Column]:
        return {role: getattr(self, role) for role in ("time", "source", "target", "weight")}


@dataclass(frozen=True)
class AttributeOptions:
    """attributes"""

    attributes: Any = option("FILE", "a table of numbers and categories by `node`")
    attribute_columns: Mapping[str, Column] | None = option("ROLE=COLUMN,...", "its node and time")
    categories: Collection[str] = option("NAME,...", "columns whose numbers are labels", ())


@dataclass(frozen=True)
class PostOptions:
    """posts"""

    posts: Any = option("FILE", "a table of `time`, `node` and `text`")
    post_columns: Mapping[str, Column] | None = option("ROLE=COLUMN,...", "for unusual names")
    text_model: str = option(
        "NAME",
        "or a folder, or `words`, which needs no download",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    )


@dataclass(frozen=True)
class GraphOptions(AttributeOptions, EventOptions):
    """one graph"""

    nodes: Any = option("FILE", "all nodes, with those that have no edge")


@dataclass(frozen=True)
class InspectOptions(EventOptions):
    """other tables than edges"""

    content: str | None = option(CONTENTS, "what the file holds, if its names do not tell")
    attribute_columns: Mapping[str, Column] | None = option("ROLE=COLUMN,...", "its node and time")
    post_columns: Mapping[str, Column] | None = option("ROLE=COLUMN,...", "for unusual names")
    categories: Collection[str] = option("NAME,...", "columns whose numbers are labels", ())

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.content is not None:
            one_of("--content", self.content, CONTENTS)
