"""What users name as one table, taken apart: files, folders, globs, archives and their members."""

import bz2
import glob
import gzip
import lzma
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jaxdmon.data.readers import workbooks
from jaxdmon.support.checks import require
from jaxdmon.support.wording import listing, quoted

MOST_BYTES, MOST_PARTS = 1 << 33, 10_000
_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
_COMPRESSED |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}


class Part(NamedTuple):
    name: str
    opened: Callable[[], Any]  # a stream of bytes
    path: Path | None = None  # where it lies as a file of its own
    is_sheet: bool = False  # so that it is in UTF-8, with decimal points


def is_path(source: Any) -> bool:
    """One, or a list of them."""
    each = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(one, str | os.PathLike) for one in each)


def _is_hidden(name: Path) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in name.parts)


def _files(name: str | os.PathLike) -> list[tuple[Path, str]]:
    """Each with the member or sheet that is meant, as in `export.zip/edges.csv`."""
    path = Path(name).expanduser()
    if path.is_dir():
        inside = (one for one in path.rglob("*") if not _is_hidden(one.relative_to(path)))
        files = sorted(one for one in inside if one.is_file() and one.stat().st_size)
        require(files, "the folder has no files")
        return [(one, "") for one in files]
    if path.exists():
        return [(path, "")]
    for outer in (one for one in path.parents if one.is_file()):
        return [(outer, path.relative_to(outer).as_posix())]
    matches = sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207, as it may be absolute
    require(matches, f"there is no file {name}")
    return [file for match in matches for file in _files(match)]


def _is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"PK\3\4", b"PK\5\6")


def _inside(archive: zipfile.ZipFile, path: Path, wanted: str) -> list[Part]:
    members = [one for one in archive.infolist() if one.file_size]
    require(sum(one.file_size for one in members) <= MOST_BYTES, "it unpacks to over 8 GB")
    require(not any(one.flag_bits & 1 for one in members), "it has a password: unpack it")
    names = archive.namelist()
    if "format.npy" in names:  # a SciPy matrix
        return [Part(str(path), partial(path.open, "rb"), path)]
    is_book = "xl/workbook.xml" in names
    is_other = {"mimetype", "[Content_Types].xml"} & {*names}
    require(is_book or not is_other, "it is a document of another kind: save it as .xlsx or CSV")
    opened: dict[str, Callable[[], Any]] = {
        one.filename: partial(archive.open, one)
        for one in sorted(members, key=lambda one: one.filename)
        if not _is_hidden(Path(one.filename))
    }
    opened = workbooks.sheets(archive, path) if is_book else opened
    chosen = [name for name in opened if not wanted or Path(name).match(wanted) or name == wanted]
    has = f"no {quoted(wanted)}, only {listing(map(quoted, opened))}" if opened else "nothing in it"
    require(chosen, f"it has {has}")
    return [Part(f"{path}/{name}", opened[name], None, is_book) for name in chosen]


@contextmanager
def parts_of(source: Any) -> Iterator[Sequence[Part]]:
    names = source if isinstance(source, list | tuple) else [source]
    files = {(path.resolve(), inner): path for name in names for path, inner in _files(name)}
    with ExitStack() as held:
        parts: list[Part] = []
        for (_, inner), path in files.items():
            is_archive = path.is_file() and _is_archive(path)
            require(is_archive or not inner, f"{path} is no archive or workbook")
            if is_archive:
                parts += _inside(held.enter_context(zipfile.ZipFile(path)), path, inner)
            else:
                own = path if path.is_file() else None
                parts.append(Part(str(path), partial(path.open, "rb"), own))
            require(len(parts) <= MOST_PARTS, f"it has over {MOST_PARTS:,} files: join some")
        yield parts


@contextmanager
def unpacked(part: Part) -> Iterator[tuple[Any, Path | None]]:
    """Its bytes, and the file in which they lie as they are."""
    with part.opened() as stream:
        mark = stream.peek(8)
        opener = next((one for start, one in _COMPRESSED.items() if mark.startswith(start)), None)
        yield (opener(stream), None) if opener else (stream, part.path)
