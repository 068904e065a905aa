"""Cuts a delimited file into blocks of whole rows, and checks and parses one block.

Polars does not read these files, because it takes in silence what must be refused or numbered: it pads a short row,
overlooks extra cells unless every column is selected, and finds no rows where lines end in CR. It also refuses a quote
within a bare cell, and its errors quote cells but name no row.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from blindalign.errors import spell
from blindalign.kernels.vectors import WIDTH
from blindalign.tables.formats.csv import scanning
from blindalign.tables.formats.csv.closing import without_closing_lines
from blindalign.tables.formats.csv.dialects import Dialect, requoted
from blindalign.tables.formats.csv.layout import Layout
from blindalign.tables.formats.text import TOO_LONG, bad_bytes, without_ending
from blindalign.tables.limits import ROW_BYTES
from blindalign.tables.rows.lines import TextRows
from blindalign.tables.rows.numbering import Origin, RowError, Span
from blindalign.tables.streams import TextFile, last_line_end, valid_prefix, whole_rows


def row_blocks(file: TextFile, layout: Layout, block_bytes: int) -> Iterator[memoryview]:
    """The text of the file's data rows, in at least one block."""
    trim = partial(without_closing_lines, width=layout.width)
    chunks = without_ending(file.chunks(block_bytes, layout.bytes_above), block_bytes, trim)
    # Only the bytes before it can tell whether a line break lies inside a cell, so one reader passes over them.
    return whole_rows(chunks, partial(_last_row_end, layout=layout))


def parse(body: bytes | memoryview, layout: Layout, names: Sequence[str], origin: Origin) -> TextRows:
    """Whole rows as canonical lines, or a RowError for the first that is wrong."""
    if layout.dialect is not Dialect.CSV:
        body = requoted(body, layout.dialect, layout.separator, layout.width).text.data
    size = len(body)
    text = b"".join([body, b"\n" * (WIDTH + 1)])
    # Room for the worst case. Pages that are never touched cost nothing.
    lines = np.empty(3 * size + 2 + WIDTH, np.uint8)
    offsets, blanks = np.empty(size // max(layout.width, 2) + 2, np.int64), np.empty(size + 1, np.int32)
    # A spreadsheet saves unused rows as separators alone, but a database's row of nulls is a row.
    shape = ord(layout.separator), layout.width, layout.spare, layout.dialect.has_backslashes
    source = np.frombuffer(text, np.uint8)
    fault, count, skipped, cells = scanning.canonical_lines(
        source, size, valid_prefix(text), *shape, lines, offsets, blanks
    )
    if fault:
        raise RowError(origin, count + skipped, *_problem(fault, cells, text, layout))
    lines.resize(offsets[count] + WIDTH, refcheck=False)
    rows = TextRows(lines, offsets[: count + 1].copy(), names)
    rows.span = Span(origin, count, blanks[:skipped].copy())
    return rows


def _problem(fault: int, cells: int, text: bytes, layout: Layout) -> tuple[str, str]:
    if fault == scanning.BAD_BYTES:
        return bad_bytes(layout.encoding)
    other_quoting = (
        f"If the file escapes with backslashes, as Spark and databases do, give {spell('quoting', 'backslash')}. "
        f"If it quotes nothing, give {spell('quoting', 'none')}."
        if layout.dialect is Dialect.CSV
        else f"Check that {spell('quoting')} says how the file was written."
    )
    if fault == scanning.TOO_LONG or (fault == scanning.OPEN_QUOTE and len(text) > ROW_BYTES):
        return TOO_LONG[0], f"{TOO_LONG[1]} {other_quoting}"
    if fault == scanning.RAGGED:
        cure = "Mend that row: a cell that holds the separator needs quotes. "
        cure += f"If the separator is wrong, give {spell('separator')}."
        doubtful = layout.dialect is not Dialect.CSV or b"\\" in text or b'"' in text
        problem = f"has {cells} cell(s), but the table has {layout.width} column(s)."
        return problem, f"{cure} {other_quoting}" if doubtful else cure
    cure = f'Put the cell in quotes, and double each quote inside it: "5"" nail". {other_quoting}'
    if fault == scanning.OPEN_QUOTE:
        return "opens a quote that is never closed.", cure
    return "has a broken quote: text follows the quote that closes a cell.", cure


def _last_row_end(text: bytes, layout: Layout) -> int:
    end, dialect = last_line_end(text), layout.dialect
    quotes = dialect.has_quotes and b'"' in text
    if dialect is Dialect.CSV and quotes:
        return scanning.last_row_end(np.frombuffer(text, np.uint8), end, ord(layout.separator))
    if dialect.has_backslashes and (quotes or b"\\" in text):
        return requoted(memoryview(text)[:end], dialect, layout.separator, layout.width).whole
    return end
