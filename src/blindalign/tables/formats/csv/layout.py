"""Finds a delimited file's separator and header, from its first rows."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from blindalign.errors import InputError, spell
from blindalign.options import ReadOptions
from blindalign.storage import InputFile
from blindalign.tables import headers
from blindalign.tables.formats import by_name
from blindalign.tables.formats.csv.closing import without_closing_lines
from blindalign.tables.formats.csv.dialects import Dialect, requoted
from blindalign.tables.formats.text import bad_bytes
from blindalign.tables.limits import HEAD_BYTES, HEAD_ROWS, check_columns
from blindalign.tables.rows.shared import PerColumn
from blindalign.tables.streams import TextFile, valid_prefix

SEPARATORS = ",;\t|"
#: Hive's Ctrl-A and ASCII's unit separator. A file that holds one throughout is separated by it.
_CONTROLS = "\x01\x1f"
_SPELLED = {"\\t": "\t", "tab": "\t", "comma": ",", "semicolon": ";", "bar": "|", "pipe": "|", "space": " "}
_SPELLED |= dict.fromkeys(("^a", "ctrl-a", "ctrl+a", "soh"), "\x01")
_BY_CODE = re.compile(r"\\(?:([0-7]{1,3})|(?:x|u00)([0-9a-f]{2}))")
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_DRAWN_RULE = re.compile(r"\+?-+(?:\+-+)+\+?")
_EXCEL_HINT = re.compile(rb'"?sep=([^\r\n"])"?[,;\t|]*(?:\r\n?|\n)', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """How one file is written, and where its data rows begin."""

    encoding: str | None
    dialect: Dialect
    separator: str
    columns: Sequence[str]
    #: Empty cells that end every row but the header.
    spare: int
    #: What comes before the first data row.
    rows_above: int
    above: bytes
    #: Whether names stand in quotes, which settles that quotes enclose cells.
    quoted_header: bool = False

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def bytes_above(self) -> int:
        return len(self.above)


class _Reading:
    """The first rows, as one separator splits them."""

    def __init__(self, head: bytes, start: int, separator: str, dialect: Dialect) -> None:
        self.separator = separator
        self.grid: list[list[str]] = []
        self.ends: list[int] = []
        end = start

        def decoded(line: re.Match[bytes]) -> str:
            nonlocal end
            end = line.end()
            return line[0].decode(errors="replace")

        # As in `1, "Lee, Bo"`. Otherwise names keep their spaces.
        padded = dialect is Dialect.CSV and separator != " " and f'{separator} "'.encode() in head
        rows = csv.reader(
            map(decoded, _LINE.finditer(head, start)),
            delimiter=separator,
            skipinitialspace=padded,
            quoting=csv.QUOTE_MINIMAL if dialect.has_quotes else csv.QUOTE_NONE,
            escapechar="\\" if dialect.has_backslashes and separator != "\\" else None,
        )
        # A huge cell ends the sample, and so does a row that the head holds only in part.
        with suppress(csv.Error):
            for row in islice(rows, HEAD_ROWS):
                if end < HEAD_BYTES:
                    self.grid.append(row)
                    self.ends.append(end)
        self.widths = [len(row) for row in self.grid if not headers.is_blank(row)]

    def regularity(self) -> float:
        """The share of rows that have the usual width, if that is more than one cell."""
        width, rows = Counter(reversed(self.widths)).most_common(1)[0]
        return rows / len(self.widths) if width > 1 else 0

    def body(self, header: int) -> list[list[str]]:
        return [row for row in self.grid[header + 1 :] if not headers.is_blank(row)]

    def merit(self, header: int) -> tuple[bool, bool, bool, int]:
        """A title may hold the key's name too, but it is one cell, or not as wide as the rows below."""
        row, body = self.grid[header], self.body(header)
        fits = not body or len(row) == Counter(map(len, body)).most_common(1)[0][0]
        return len(row) > 1, fits, sum(map(bool, row)) > 1, -header


def find_layout(file: InputFile, read: ReadOptions, wanted: Sequence[str], dialect: Dialect) -> Layout:
    """The header is the row that holds the `wanted` names, under whichever separator gives such a row."""
    head = TextFile(file, read.encoding).head()
    if len(head) < HEAD_BYTES:
        head = without_closing_lines(head, 1) or head
    hint = _EXCEL_HINT.match(head)
    start = hint.end() if hint else 0
    stated = read.separator or (hint[1].decode("latin-1") if hint else None)
    usual = [mark for mark in _CONTROLS if mark.encode() in head] + list(SEPARATORS)
    readings = [_Reading(head, start, separator, dialect) for separator in (_checked(stated) if stated else usual)]
    _check_is_text(file, head, readings)
    readings = [reading for reading in readings if reading.widths]
    if read.no_header:
        reading = _most_regular(_likeliest(file, readings), strict=True)
        check_columns(reading.widths[0])
        columns = headers.numbered(reading.widths[0])
        return Layout(read.encoding, dialect, reading.separator, PerColumn(columns), 0, 0, head[:start])
    reading, header = _header(file, head, readings, wanted, read.encoding)
    _check_bytes(file, head, reading, header, read.encoding)
    columns, body = reading.grid[header], reading.body(header)
    if any("\n" in name or "\r" in name for name in columns) and reading.ends[header] == len(head):
        cure = f"Close or remove it. If the file quotes nothing, give {spell('quoting', 'none')}."
        raise InputError(f"Row {header + 1} of {file} opens a quote that is never closed.", cure)
    line = head[reading.ends[header - 1] if header else start : reading.ends[header]]
    if dialect.has_backslashes and b"\\" in line:
        plain = requoted(line, dialect, reading.separator, 0).text.tobytes()
        columns = _Reading(plain, 0, reading.separator, Dialect.CSV).grid[0]
    if len(columns) > 1 and body and len(body[0]) == 1 and _DRAWN_RULE.fullmatch(body[0][0]):
        cure = "Export it again: with psql's CSV format, mysql's batch mode, or a query given to blindalign."
        raise InputError(f"{file} is a table drawn for the screen, whose cells are padded and may be wrapped.", cure)
    last = header + _is_underline(columns, reading.grid[header + 1 : header + 2])
    # Some programs end every data row with a separator, or only the header.
    spare = int(len(body) > 1 and all(len(row) == len(columns) + 1 and not row[-1] for row in body))
    if body and not columns[-1] and all(len(row) == len(columns) - 1 for row in body):
        columns = columns[:-1]
    above, quoted = head[: reading.ends[last]], line.count(b'"') > sum(name.count('"') for name in columns)
    return Layout(read.encoding, dialect, reading.separator, PerColumn(columns), spare, last + 1, above, quoted)


def _header(
    file: InputFile, head: bytes, readings: list[_Reading], wanted: Sequence[str], encoding: str | None
) -> tuple[_Reading, int]:
    if not wanted:
        reading = _most_regular(readings)
        return reading, headers.likely_header(reading.grid)
    found = [(reading, row) for reading in readings for row in headers.rows_naming(reading.grid, wanted)]
    if not found:
        reading = _most_regular(readings)
        _check_bytes(file, head, reading, len(reading.grid) - 1, encoding)
        raise headers.no_header_found(reading.grid, wanted, str(file))
    reading, header = max(found, key=lambda pair: pair[0].merit(pair[1]))
    # The key `a,b` names the whole header line of a file with the columns a and b.
    if len(reading.grid[header]) == 1 and (split := _most_regular(readings)).regularity() == 1:
        raise headers.no_header_found(split.grid, wanted, str(file))
    return reading, header


def _likeliest(file: InputFile, readings: list[_Reading]) -> list[_Reading]:
    """Without a header to go by: the reading that a control character or the file's name speaks for, or else all."""
    format = by_name(file.name)
    controls = [reading for reading in readings if reading.separator in _CONTROLS and reading.regularity() > 0.5]
    tabbed = [reading for reading in readings if reading.separator == "\t" and format and format.name == "tsv"]
    return controls or tabbed or readings


def _is_underline(columns: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the next row only underlines each name with dashes, as sqlcmd and SQL*Plus do."""
    if not below or len(below[0]) != len(columns) or max(map(len, below[0])) < 2:
        return False
    return all(
        set(cell) == {"-"} and len(cell) >= len(name.strip()) for name, cell in zip(columns, below[0], strict=True)
    )


def _checked(separator: str) -> str:
    separator = _SPELLED.get(separator.lower(), separator)
    if code := _BY_CODE.fullmatch(separator.lower()):
        separator = chr(int(code[1], 8) if code[1] else int(code[2], 16))
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(
            f"{spell('separator')} must be one ASCII character other than a quote.",
            "Give one such as ';', a code such as '\\001', or the word tab.",
        )
    return separator


def _check_is_text(file: InputFile, head: bytes, readings: list[_Reading]) -> None:
    if b"\0" in head[:256].partition(b"\n")[0]:
        raise InputError(
            f"{file} is not in a supported format, or is UTF-16 without a byte-order mark.",
            f"Save it as CSV, or add {spell('encoding', 'utf-16-le')}.",
        )
    if any(reading.widths for reading in readings):
        return
    if len(head) < HEAD_BYTES and not head.strip(b" \t\r\n,;|"):
        raise InputError(f"{file} is empty.", "Give a table with a header row.")
    raise InputError(
        f"{file} has no header within the limit: the first {HEAD_ROWS} rows and {HEAD_BYTES >> 20} MiB, in cells "
        f"of at most {csv.field_size_limit():,} characters.",
        "Look for a quote that is never closed.",
    )


def _check_bytes(file: InputFile, head: bytes, reading: _Reading, last: int, encoding: str | None) -> None:
    valid = valid_prefix(head[: reading.ends[last]])
    if valid < reading.ends[last]:
        problem, cure = bad_bytes(encoding)
        raise InputError(f"Row {sum(end <= valid for end in reading.ends) + 1} of {file} {problem}", cure)


def _most_regular(readings: list[_Reading], strict: bool = False) -> _Reading:
    best, *others = sorted(readings, key=_Reading.regularity, reverse=True)
    if strict and others and others[0].regularity() == best.regularity() > 0:
        raise InputError(
            f"Both {best.separator!r} and {others[0].separator!r} could separate the columns.",
            f"Choose with {spell('separator')}.",
        )
    return best
