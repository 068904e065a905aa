"""Opens whatever a user gives as a table: a file, folder, pattern, pipe, database URL or Python object."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from blindalign.errors import InputError, spell
from blindalign.options import ReadOptions
from blindalign.storage import InputFile, Location, archives, find_file
from blindalign.storage.access import has_folder
from blindalign.storage.listing import DELTA_LOG, list_files, refuse_inside_logged_table
from blindalign.storage.location import is_database_url, is_pattern
from blindalign.storage.spooling import SpooledFile, read_pipe
from blindalign.tables.formats import SIGNATURE_BYTES, Format, by_name, identify
from blindalign.tables.source import Source

_PICK = "Pick the table's files with a pattern, such as 'data/*.parquet', or move the others away."


def open_source(
    table: Any, read: ReadOptions | None = None, wanted: Sequence[str] = (), temp_dir: Path | None = None
) -> Source:
    """The table, which must have the `wanted` columns. A pipe is read to its end now, if large into `temp_dir`."""
    source = table if isinstance(table, Source) else _open(table, read or ReadOptions(), wanted, temp_dir)
    source.wanted, source.temp_dir = wanted, temp_dir
    for name in wanted:
        source.find(name)
    return source


def _open(table: Any, read: ReadOptions, wanted: Sequence[str], temp_dir: Path | None) -> Source:
    # Each reader is imported only when needed, since most bring Polars or Numba with them.
    if not isinstance(table, str | os.PathLike):
        from blindalign.tables.objects import ObjectSource

        return ObjectSource(table, wanted)
    name = str(table) if isinstance(table, Location) and table.bucket else os.fsdecode(table)
    if is_database_url(name):
        from blindalign.tables.databases.opening import open_database

        return open_database(name, read.query, wanted)
    if read.query is not None:
        cure = "Give one such as sqlite:///data.db, postgresql://... or mysql://..."
        raise InputError(f"{spell('query')} needs a database URL as the table.", cure)
    location = Location.of(name)
    if file := read_pipe(name, temp_dir) or find_file(location):
        return _open_file(file, read, wanted, temp_dir)
    if has_folder(location / DELTA_LOG):
        from blindalign.tables.databases.delta import DeltaSource

        return DeltaSource(location)
    files = _files(location)
    source = _read_as(_common_format(location, files, read), files, read, wanted)
    source.name, source.is_folder = str(location), True
    return source


def _open_file(file: InputFile, read: ReadOptions, wanted: Sequence[str], temp_dir: Path | None) -> Source:
    format, packed = _format_of(file, read)
    if format.name == "parquet" and file.shared:
        refuse_inside_logged_table(file.location.parent)
    # Only text can be read from start to end while it is unpacked.
    if packed and not format.text:
        file = SpooledFile(file.location, archives.unpacked(file, 1 << 20), temp_dir, archive=file)
    source = _read_as(format, [file], read, wanted)
    source.name = str(file)
    return source


def _read_as(format: Format, files: list[InputFile], read: ReadOptions, wanted: Sequence[str]) -> Source:
    if read.sheet is not None and format.name != "excel":
        raise InputError(f"{spell('sheet')} is for workbooks, and {files[0]} is not one.", "Leave it out.")
    return format.open(files, read, wanted)


def _files(location: Location) -> list[InputFile]:
    if not has_folder(location) and not is_pattern(location.key):
        if not location.bucket and os.path.exists(location):
            raise InputError(f"{location} is a device or a socket.", "Save the table as a file, and give that.")
        raise InputError(f"The file {location} does not exist.", "Check the path.")
    if not (files := list_files(location)):
        raise InputError("The table's folder or pattern has no files, or only empty ones.", "Check the path.")
    return files


def _common_format(location: Location, files: list[InputFile], read: ReadOptions) -> Format:
    """Looks into one file for each ending. The reader refuses any other that proves to be different."""
    examples = {Path(_plain_name(file.name)).suffix.lower(): file for file in reversed(files)}
    formats: dict[str | None, tuple[Format, InputFile]] = {}
    for ending, file in sorted(examples.items()):
        format, packed = _format_of(file, read)
        if packed and not format.text:
            raise InputError(f"{file} is {format.title} in an archive, which a folder may not hold.", "Unpack it.")
        # A backup or an unfinished copy has the table's header. Without a header, even a note could pass for rows.
        if len(examples) > 1 and format.text and not by_name(f"x{ending}") and (ending or read.no_header):
            raise InputError(f"{file} is not named like the other files, so it may be no part of the table.", _PICK)
        formats.setdefault(format.reader, (format, file))
    (format, file), *others = formats.values()
    if others:
        raise InputError(
            f"{location} has files of several formats, such as {file.label} and {others[0][1].label}.", _PICK
        )
    return format


def _format_of(file: InputFile, read: ReadOptions) -> tuple[Format, bool]:
    """The format of what the file holds, and whether that is packed in an archive."""
    if not file.size:
        raise InputError(f"{file} is empty.", "Give a table with a header row.")
    inner = archives.unpacked_name(file)
    start = archives.unpacked_start(file, SIGNATURE_BYTES) if inner else file.start
    if start.startswith(b"SQLite format 3\0"):
        cure = f"Give sqlite:///{file} as the table, with a SELECT statement as {spell('query')}."
        raise InputError(f"{file} is a database.", cure)
    name = _plain_name(inner or file.name)
    # A pipe has no name that could tell JSON Lines from CSV.
    nameless_json = not by_name(name) and not read.no_header and re.match(rb'(\xef\xbb\xbf)?\{ *"', start)
    format = identify("table.jsonl" if nameless_json else name, start)
    format.require_reader(file)
    if format.text:
        archives.refuse_unsupported(file)
    return format, bool(inner)


def _plain_name(name: str) -> str:
    """Without what compression and rotation add: q3.csv for q3.csv.1.gz."""
    return re.sub(r"\.[\d-]+$", "", archives.without_compression(name))
