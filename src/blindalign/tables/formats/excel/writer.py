"""Writes a workbook of one sheet as a stream.

XlsxWriter and openpyxl are not used: they hold the sheet in memory (XlsxWriter took 330 bytes a cell), or else keep
its cells in a named temporary file, which a killed run leaves behind.

Text is stored as text, so none becomes a formula. So is any value that a spreadsheet's numbers would change.
"""

import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from blindalign.errors import InputError
from blindalign.storage import OutputFile
from blindalign.tables.formats.spelling import UNSPELLABLE, flattened
from blindalign.tables.limits import WORKBOOK_BYTES
from blindalign.tables.rows.frames import or_refuse
from blindalign.tables.writers import Writer

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_576, 16_384, 32_767
_CURE = "Write .csv or .parquet instead."
_CELLS_AT_ONCE = 100_000
#: Stands for the XML of a cell that no workbook can hold.
_TOO_LONG = "too long"
_DAY_MS = 86_400_000
#: Spreadsheets count days from the first, and are wrong before the second.
_EPOCH, _EARLIEST, _LATEST = datetime(1899, 12, 30), datetime(1900, 3, 1), datetime(9999, 12, 31, 23, 59, 59)
#: Styles 1 to 4.
_STYLES = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss", pl.Duration: "[h]:mm:ss"}
_ESCAPES = {
    **{chr(code): f"_x{code:04X}_" for code in (*range(9), *range(11, 32), 0xFFFE, 0xFFFF)},
    **{"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"},
}
#: Text that a reader would take for an escape, also where the underscore that ends it is that of a real one.
_LIKE_AN_ESCAPE = "x[0-9A-Fa-f]{4}[_\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'


class WorkbookWriter(Writer):
    def check_size(self, rows: int, columns: int) -> None:
        if rows >= MOST_ROWS:
            raise InputError(f"A workbook holds {MOST_ROWS - 1:,} rows under its header, not {rows:,}.", _CURE)
        if columns > MOST_COLUMNS:
            raise InputError(f"A workbook holds {MOST_COLUMNS:,} columns, not {columns:,}.", _CURE)

    def assemble(self, file: OutputFile, columns: Sequence[str], parts: Iterator[pl.DataFrame]) -> None:
        header = pl.DataFrame({str(index): [name] for index, name in enumerate(columns)})
        starts = pl.Series([f'<c r="{_letters(index)}' for index in range(len(columns))])
        stream: Any = file
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, text in _fixed_parts().items():
                with archive.open(name, "w") as part:
                    part.write((_DECLARATION + text).encode())
            with archive.open("xl/worksheets/sheet1.xml", "w") as sheet:
                sheet.write(f"{_DECLARATION}<worksheet {_MAIN}><sheetData>".encode())
                rows = size = 0
                step = _CELLS_AT_ONCE // len(columns)
                for frame in chain([header], (part for whole in parts for part in whole.iter_slices(step))):
                    xml = or_refuse(partial(_rows, frame, starts, rows + 1), *UNSPELLABLE)
                    rows, size = rows + len(frame), size + len(xml)
                    if size > WORKBOOK_BYTES:
                        raise InputError("The result is too large for a workbook.", _CURE)
                    sheet.write(xml)
                sheet.write(b"</sheetData></worksheet>")


def _rows(frame: pl.DataFrame, starts: pl.Series, first: int) -> bytes:
    """The XML of rows from number `first` on. Columns of one type are spelled together, however many there are."""
    by_type: dict[pl.DataType, list[int]] = {}
    for index, dtype in enumerate(frame.dtypes):
        by_type.setdefault(dtype, []).append(index)
    count, columns = len(frame), frame.get_columns()
    cells = pl.concat(
        [_cells(pl.concat([columns[i] for i in group], rechunk=True).alias("v")) for group in by_type.values()]
    )
    row, column = np.divmod(np.arange(count * frame.width), frame.width)
    cells = cells.gather(np.argsort(np.concatenate(list(by_type.values())))[column] * count + row)
    if (too_long := cells == _TOO_LONG).any():
        raise InputError(
            f"Row {first + row[too_long.arg_true()[0]]} of the result has a cell of more than {MOST_CHARACTERS:,} "
            "characters, which a workbook cannot hold.",
            _CURE,
        )
    numbers = pl.int_range(first, first + count, eager=True).cast(pl.String)
    whole = (starts.gather(column) + numbers.gather(row) + cells).fill_null("")
    lines = '<row r="' + numbers + '">' + whole.reshape((count, frame.width)).arr.join("") + "</row>"
    xml: bytes = lines.str.join().cast(pl.Binary).item()
    return xml


def _cells(column: pl.Series) -> pl.Series:
    """Each cell's XML from the end of its place on."""
    if column.dtype == pl.Boolean:
        return '" t="b"><v>' + column.cast(pl.Int8).cast(pl.String) + "</v></c>"
    if (numbers := _numbers(column)) is None:
        return _texts(column)
    style = [None, *_STYLES].index(column.dtype.base_type()) if column.dtype.is_temporal() else 0
    cells = (f'" s="{style}"><v>' if style else '"><v>') + numbers.cast(pl.String) + "</v></c>"
    return cells if cells.null_count() == column.null_count() else cells.fill_null(_texts(column))


def _numbers(column: pl.Series) -> pl.Series | None:
    """A column as a spreadsheet's numbers, with null where one would lose something."""
    dtype = column.dtype
    if dtype.is_float():
        return column.set(~column.is_finite(), None)
    if dtype.is_numeric():
        text = column.cast(pl.String)
        return text.set(text.str.count_matches(r"\d") > 15, None)
    if not dtype.is_temporal() or getattr(dtype, "time_zone", None):
        return None
    if dtype in (pl.Time, pl.Duration):
        span = column.cast(pl.Duration("ns")) if dtype == pl.Time else column
        rounded = span.cast(pl.Duration("ms"))
        fits = (rounded.cast(span.dtype) == span) & (span.to_physical() >= 0)
    else:
        moments = column.cast(pl.Datetime("ms"))
        rounded, fits = moments - _EPOCH, (moments.cast(dtype) == column) & moments.is_between(_EARLIEST, _LATEST)
    return (rounded.to_physical() / _DAY_MS).set(~fits, None)


def _texts(column: pl.Series) -> pl.Series:
    text = flattened(column).cast(pl.String)
    escaped = text
    if len(places := text.str.contains(f"_{_LIKE_AN_ESCAPE}").arg_true()):
        # Polars cannot look ahead, and such texts are rare.
        guarded = [re.sub(f"_(?={_LIKE_AN_ESCAPE})", "_x005F_", cell) for cell in text.gather(places)]
        escaped = text.clone().scatter(places, guarded)
    escaped = escaped.str.replace_many(list(_ESCAPES), list(_ESCAPES.values()))
    cells = '" t="inlineStr"><is><t xml:space="preserve">' + escaped + "</t></is></c>"
    if not (text.str.len_bytes() > MOST_CHARACTERS).any():
        return cells
    too_long = text.str.len_chars() + text.str.count_matches("[\U00010000-\U0010ffff]") > MOST_CHARACTERS
    return cells.set(too_long.fill_null(False), _TOO_LONG)


def _letters(index: int) -> str:
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def _fixed_parts() -> dict[str, str]:
    def links(**targets: str) -> str:
        items = (f'<Relationship Id="{kind}" Type="{_LINKS}/{kind}" Target="{to}"/>' for kind, to in targets.items())
        return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{"".join(items)}</Relationships>'

    formats = dict(enumerate(_STYLES.values(), 164))
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Default Extension="xml" ContentType="application/xml"/>'
        f'<Override PartName="/xl/workbook.xml" ContentType="{_TYPE}.sheet.main+xml"/>'
        f'<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{_TYPE}.worksheet+xml"/>'
        f'<Override PartName="/xl/styles.xml" ContentType="{_TYPE}.styles+xml"/></Types>',
        "_rels/.rels": links(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": links(worksheet="worksheets/sheet1.xml", styles="styles.xml"),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_LINKS}">'
        '<sheets><sheet name="Sheet1" sheetId="1" r:id="worksheet"/></sheets></workbook>',
        "xl/styles.xml": f'<styleSheet {_MAIN}><numFmts count="{len(formats)}">'
        + "".join(f'<numFmt numFmtId="{number}" formatCode="{code}"/>' for number, code in formats.items())
        + '</numFmts><fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts><fills count="2">'
        '<fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>'
        '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
        '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
        f'<cellXfs count="{len(formats) + 1}">'
        + "".join(
            f'<xf numFmtId="{number}" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>'
            for number in (0, *formats)
        )
        + '</cellXfs><cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>',
    }
