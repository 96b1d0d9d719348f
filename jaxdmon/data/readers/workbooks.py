"""The sheets of an Excel workbook as CSV text, so that they are read like any other table."""

import csv
import io
import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from jaxdmon.support.checks import InputError, require

MOST_BYTES, MOST_CELLS = 1 << 29, 20_000_000
_PLACE = re.compile(rb"""\sr=["']([A-Za-z]+)(\d+)""")


def _cells_spanned(archive: zipfile.ZipFile, name: str) -> int:
    """The library holds a sheet's whole rectangle, and one stray cell can make that gigabytes."""
    rows, columns, tail = 0, {b"A"}, b""
    with archive.open(name) as sheet:
        while chunk := sheet.read(1 << 22):
            letters, numbers = [*zip(*_PLACE.findall(tail + chunk), strict=True)] or ((), ())
            rows, tail = max([rows, *map(int, {*numbers})]), chunk[-30:]
            columns.update(letters)
    last = max(columns, key=lambda one: (len(one), one)).upper()[:4]
    return rows * sum((letter - 64) * 26**at for at, letter in enumerate(last[::-1]))


def _as_text(book: Any, name: str) -> io.BufferedReader:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        [int(cell) if type(cell) is float and cell.is_integer() else cell for cell in row]
        for row in book.get_sheet_by_name(name).iter_rows()
    )
    return io.BufferedReader(io.BytesIO(text.getvalue().encode()))  # type: ignore[type-var]


def sheets(archive: zipfile.ZipFile, path: Path) -> dict[str, Callable[[], Any]]:
    """Those with anything in them."""
    from python_calamine import CalamineError, CalamineWorkbook

    size = sum(one.file_size for one in archive.infolist())
    require(size <= MOST_BYTES, "the workbook unpacks to over 512 MB: save it as CSV")
    for name in (name for name in archive.namelist() if name.endswith(".xml")):
        cure = "delete stray cells, or save it as CSV"
        is_small = _cells_spanned(archive, name) <= MOST_CELLS
        require(is_small, f"a sheet spans over {MOST_CELLS:,} cells: {cure}")
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        filled = [name for name in names if len(names) == 1 or book.get_sheet_by_name(name).height]
    except CalamineError as error:
        raise InputError(f"the workbook is damaged: {error}") from None
    return {name: partial(_as_text, book, name) for name in filled}
