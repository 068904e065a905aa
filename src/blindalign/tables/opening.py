"""Opens any table as a Source, by what its name and its first bytes say."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from blindalign.errors import InputError
from blindalign.options import ReadOptions
from blindalign.tables.formats import format_of
from blindalign.tables.source import Source, reading

_DATABASE_URL = re.compile(r"[a-zA-Z][\w+.:-]+://")
_SIGNATURES = {b"PAR1\x15": "parquet", b"ARROW1\0": "ipc", b"\xff\xff\xff\xff": "ipc", b"PK\3\4": "excel"}
_SIGNATURES[b"\xd0\xcf\x11\xe0"] = "old workbook"


def open_source(table: Any, read: ReadOptions | None = None, wanted: Sequence[str] = ()) -> Source:
    """`table` is a path, folder, glob, database URL or Python object. It must have the `wanted` columns."""
    source = _open(table, read or ReadOptions(), wanted)
    for name in wanted:
        source.find(name)
    return source


def _open(table: Any, read: ReadOptions, wanted: Sequence[str]) -> Source:
    # Each reader is imported only when needed, since most bring Polars or Numba with them.
    if not isinstance(table, str | os.PathLike):
        from blindalign.tables.objects import ObjectSource

        return ObjectSource(table, wanted)
    name = os.fspath(table)
    if _DATABASE_URL.match(name):
        from blindalign.tables.databases import open_database

        return open_database(name, read.query, wanted)
    if read.query is not None:
        raise InputError("--query needs a database URL as the table, such as sqlite:///data.db or postgresql://...")
    paths = _files(name)
    kind = _format_by_content(paths[0])
    if read.sheet is not None and kind != "excel":
        raise InputError(f"--sheet is for workbooks, and {paths[0]} is not one. Leave it out.")
    if kind == "excel":
        from blindalign.tables.formats.excel.reader import WorkbookSource

        return WorkbookSource(paths, read, wanted)
    if kind in ("parquet", "ipc"):
        from blindalign.tables.formats.columnar import ColumnarSource

        return ColumnarSource(paths, kind, Path(name))
    if kind == "jsonl":
        from blindalign.tables.formats.jsonl import JsonSource

        return JsonSource(paths, read, wanted)
    from blindalign.tables.formats.csv.reader import TextSource

    return TextSource(paths, read, wanted)


def _files(name: str) -> list[Path]:
    """The table's files, with part-2 before part-10."""
    path = Path(os.path.expanduser(name))
    with reading(path):
        if path.is_file():
            return [path]
        if path.is_dir():
            found = [file for file in _walk(path) if format_of(file)[0]]
        elif path.exists():
            raise InputError(f"{path} is a pipe or a device. Save the table as a file, and give that.")
        elif glob.escape(name) != name:
            found = [Path(file) for file in glob.glob(str(path), recursive=True) if os.path.isfile(file)]
            found = [file for file in found if format_of(file)[0] or not file.name.startswith("_")]
        else:
            # A mistyped database URL may hold a password.
            shown = "The table" if re.search(r":.*@|password=|pwd=", name, re.IGNORECASE) else f"The file {path}"
            raise InputError(f"{shown} does not exist. Check the path.")
        # Jobs that write in parts leave empty ones.
        found = [file for file in found if file.stat().st_size]
    if not found:
        raise InputError("The table's folder or pattern has no files, or only empty ones. Check the path.")
    if len({format_of(file)[0] for file in found}) > 1:
        raise InputError(f"{path} has files of several formats. Pick one with a pattern, such as 'data/*.parquet'.")
    return sorted(found, key=lambda file: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)), file))


def _walk(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        if not entry.name.startswith((".", "_")):
            yield from _walk(entry) if entry.is_dir() else [entry]


def _format_by_content(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        start = file.read(16)
    if not start:
        raise InputError(f"{path} is empty. Give a table with a header row.")
    if start == b"SQLite format 3\0":
        raise InputError(f"{path} is a database. Give sqlite:///{path} as the table, with --query 'SELECT ...'.")
    kind = next((kind for signature, kind in _SIGNATURES.items() if start.startswith(signature)), format_of(path)[0])
    if kind == "old workbook":
        raise InputError(f"{path} is an old or password-protected workbook. Save it as .xlsx, without a password.")
    return kind or "csv"
