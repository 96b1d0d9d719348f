"""How users' files are read, in a module light enough for `--help`.

A table is a file, or a pandas or Polars frame. The docstrings are the titles in `--help`.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from jaxdmon.support.checks import flag, one_of
from jaxdmon.support.settings import option

DATE_ORDERS = ("dmy", "mdy", "ymd")
Column = str | int | None


@dataclass(frozen=True)
class EventOptions:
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
        "NAME", "or a folder", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    )


@dataclass(frozen=True)
class GraphOptions(AttributeOptions, EventOptions):
    """one graph"""

    nodes: Any = option("FILE", "all nodes, with those that have no edge")
