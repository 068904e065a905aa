"""Excel workbooks as a Source. A sheet is read whole, and each cell keeps its own type until its column is known."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from blindalign.errors import InputError, spell
from blindalign.options import ReadOptions
from blindalign.storage import InputFile
from blindalign.tables import headers
from blindalign.tables.formats.excel.archive import check_unpacked_size, sheet_parts, survey_sheet, with_texts
from blindalign.tables.limits import HEAD_ROWS, extra, require_memory
from blindalign.tables.rows.frames import FrameRows, LoadedPiece, blocks_of, side_by_side
from blindalign.tables.rows.numbering import Origin, Span
from blindalign.tables.rows.values import Kinds, as_text, typed_series
from blindalign.tables.source import Source, labels

#: A spreadsheet keeps 15 digits of a number.
_EXACT_BELOW = 1e15
_DAMAGED = (
    zipfile.BadZipFile,
    zlib.error,
    ElementTree.ParseError,
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    ValueError,
)


@dataclass(repr=False)
class _Sheet:
    name: str
    label: str
    #: Every row from the first, with "" for an empty cell, and the first of them as text.
    rows: list[list[Any]]
    head: list[list[str]]
    uncalculated: str | None
    held_bytes: int


@dataclass(repr=False)
class _Body:
    """A sheet's table, without its blank rows."""

    header: list[str]
    columns: list[list[Any]]
    #: Each row's index in the sheet.
    places: np.ndarray


class _SheetRows(FrameRows):
    def as_written(self) -> pl.DataFrame:
        """A sheet has one type of number, and shows 3 beside 0.5 without a point."""
        columns = (it.cast(pl.String).str.strip_suffix(".0") if it.dtype == pl.Float64 else it for it in self.frame())
        return side_by_side(columns)


class WorkbookSource(Source):
    def __init__(self, files: Sequence[InputFile], read: ReadOptions, wanted: Sequence[str]) -> None:
        in_header = [name for name in wanted if not headers.is_among(name, headers.partition_names(files))]
        bodies, held = [], 0
        for file in files:
            sheet = _chosen_sheet(file, read, in_header, held)
            bodies.append(_body(sheet, read, in_header))
            held += sheet.held_bytes
            del sheet
        for file, body in zip(files, bodies, strict=True):
            headers.check_same_columns(body.header, bodies[0].header, file, files[0])
        added = headers.partition_names(files, bodies[0].header)
        for file, body in zip(files, bodies, strict=True):
            body.columns += [[file.partitions[name]] * len(body.places) for name in added]
        super().__init__([*bodies[0].header, *added], files)
        self.held_bytes = held
        keys = set(map(self.find, wanted))
        self._places = [body.places for body in bodies]
        self._frame = side_by_side(
            [
                _typed([cell for body in bodies for cell in body.columns[index]], index in keys).alias(name)
                for index, name in enumerate(self.names)
            ]
        )

    def pieces(self, block_bytes: int, remote: bool = False) -> Iterator[LoadedPiece]:
        first = 0
        for label, places in zip(labels(self.files), self._places, strict=True):
            for block in blocks_of(self._frame.slice(first, len(places)), block_bytes):
                some, places = places[: len(block)], places[len(block) :]
                rows = _SheetRows(block)
                blanks = np.repeat(np.arange(1, len(some)), np.diff(some) - 1)
                rows.span = Span(Origin(label, int(some[0]) if len(some) else 0), len(some), blanks)
                first += len(block)
                yield LoadedPiece(rows)


def _chosen_sheet(file: InputFile, read: ReadOptions, wanted: Sequence[str], held: int) -> _Sheet:
    """The sheet that was named, or else the only visible one that could be meant. Other files hold `held` bytes."""
    names = () if read.no_header else wanted
    candidates: list[_Sheet] = []
    failure = None
    for sheet in _filled_sheets(file, read, held):
        if not names or headers.rows_naming(sheet.head, names):
            candidates.append(sheet)
        elif not failure or len(sheet.rows) > failure[0]:
            failure = len(sheet.rows), headers.no_header_found(sheet.head, names, sheet.label)
        if len(candidates) > 1:
            first, second = (candidate.name for candidate in candidates)
            raise InputError(
                f"In {file}, both {first!r} and {second!r} could be the table.", f"Say which with {spell('sheet')}."
            )
    if not candidates:
        cure = f"Give a table with a header row, or name another sheet with {spell('sheet')}."
        raise failure[1] if failure else InputError(f"{file} is empty in its first {HEAD_ROWS} rows.", cure)
    if cell := candidates[0].uncalculated:
        raise InputError(
            f"{candidates[0].label} has formulas that were never calculated, first in {cell}.",
            "Open the workbook in a spreadsheet program, have it recalculate all cells, and save it again.",
        )
    return candidates[0]


def _filled_sheets(file: InputFile, read: ReadOptions, held: int) -> Iterator[_Sheet]:
    calamine = extra("python_calamine", "excel")

    def require(more: int) -> None:
        require_memory(held + file.size + more, read.memory, str(file), "save the sheet as CSV")

    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            check_unpacked_size(file, archive)
            parts = sheet_parts(archive)
            visible = [name for name in parts if parts[name][1]]
            for name in visible if read.sheet is None else [_named(file, list(parts), read.sheet)]:
                label, member = f"Sheet {name!r} of {file}", parts[name][0]
                survey = survey_sheet(archive, member, label, require)
                with with_texts(archive, member) if survey.needs_texts else io.BytesIO(file.read()) as copy:
                    book = calamine.CalamineWorkbook.from_filelike(copy)
                rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                book.close()
                head = [list(map(as_text, row)) for row in rows[:HEAD_ROWS]]
                if not all(map(headers.is_blank, head)):
                    yield _Sheet(name, label, rows, head, survey.uncalculated, survey.held_bytes)
                    held += survey.held_bytes
        return
    except (*_DAMAGED, calamine.CalamineError):
        # The library's message may quote a cell, so it is not even kept as the context.
        pass
    raise InputError(f"{file} is truncated, damaged or not an .xlsx workbook.", "Unpack it, or save it again as .xlsx.")


def _named(file: InputFile, names: list[str], stated: str) -> str:
    """A sheet by its name, whatever the letter case, or by its number from 1."""
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    known = by_number | {headers.fold(name): name for name in names} | {name: name for name in names}
    if name := known.get(stated) or known.get(headers.fold(stated)):
        return name
    raise InputError(
        f"{file} has no sheet {stated!r}.", f"Give {spell('sheet')} one of: {', '.join(map(repr, names))}."
    )


def _body(sheet: _Sheet, read: ReadOptions, wanted: Sequence[str]) -> _Body:
    top = -1
    if not read.no_header:
        # A title may hold the key's name too, but it fills fewer cells than the header.
        found = headers.rows_naming(sheet.head, wanted) if wanted else [headers.likely_header(sheet.head)]
        widest = max(sum(map(bool, sheet.head[row])) for row in found)
        top = next(row for row in found if 2 * sum(map(bool, sheet.head[row])) > widest)
    empty_row = [""] * len(sheet.rows[0])
    rows = sheet.rows[top + 1 :]
    filled = list(map(empty_row.__ne__, rows))
    columns = list(map(list, zip(*compress(rows, filled), strict=True))) or [[] for _ in empty_row]
    places = np.flatnonzero(filled) + top + 1
    if read.no_header:
        return _Body(headers.numbered(len(columns)), columns, places)
    used = [bool(name) or cells.count("") < len(cells) for name, cells in zip(sheet.head[top], columns, strict=True)]
    return _Body(list(compress(sheet.head[top], used)), list(compress(columns, used)), places)


def _typed(cells: list[Any], is_key: bool) -> pl.Series:
    if "" in cells:
        cells = [None if cell == "" else cell for cell in cells]
    series = typed_series("", cells, Kinds().observe(cells).dtype)
    # A workbook has no type for integers.
    if series.dtype == pl.Float64 and ((series.abs() < _EXACT_BELOW) & (series == series.floor())).all():
        return series.cast(pl.Int64)
    return _as_shown(cells) if is_key and float in set(map(type, cells)) else series


def _as_shown(keys: list[Any]) -> pl.Series:
    """Keys as a spreadsheet spells them: 250 beside 250.1, and an exponent if it has dropped digits."""
    long = {key for key in keys if type(key) is float and abs(key) >= _EXACT_BELOW}
    # Other programs write a 16th digit, which is exact as far as floats go.
    if all(float(f"{key:.14E}") == key for key in long) or max(map(abs, long)) >= 2**53:
        keys = [f"{key:.14E}" if key in long else key for key in keys]
    return typed_series("", keys, None)
