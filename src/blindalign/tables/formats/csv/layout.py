"""Finds a delimited file's separator and header, from its first rows."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from blindalign.errors import InputError
from blindalign.options import ReadOptions
from blindalign.tables import headers
from blindalign.tables.formats import format_of
from blindalign.tables.limits import HEAD_BYTES, HEAD_ROWS, check_columns
from blindalign.tables.streams import TextFile, valid_prefix

SEPARATORS = ",;\t|"
_SPELLED = {"\\t": "\t", "tab": "\t", "comma": ",", "semicolon": ";", "bar": "|", "pipe": "|", "space": " "}
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_EXCEL_HINT = re.compile(rb'"?sep=([^\r\n"])"?[,;\t|]*(?:\r\n?|\n)', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    separator: str
    columns: list[str]
    #: Empty cells that end every row but the header.
    spare: int
    #: What comes before the first data row.
    rows_above: int
    bytes_above: int


class _Reading:
    """The first rows, as one separator splits them."""

    def __init__(self, head: bytes, start: int, separator: str) -> None:
        self.separator = separator
        self.grid: list[list[str]] = []
        self.ends: list[int] = []
        end = start

        def decoded(line: re.Match[bytes]) -> str:
            nonlocal end
            end = line.end()
            return line[0].decode(errors="replace")

        # As in `1, "Lee, Bo"`. Otherwise names keep their spaces.
        padded = separator != " " and f'{separator} "'.encode() in head
        rows = csv.reader(map(decoded, _LINE.finditer(head, start)), delimiter=separator, skipinitialspace=padded)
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


def find_layout(file: TextFile, read: ReadOptions, wanted: Sequence[str]) -> Layout:
    head = file.head()
    hint = _EXCEL_HINT.match(head)
    start = hint.end() if hint else 0
    stated = read.separator or (hint[1].decode("latin-1") if hint else None)
    readings = [_Reading(head, start, separator) for separator in (_checked(stated) if stated else SEPARATORS)]
    _check_is_text(file, head, readings)
    readings = [reading for reading in readings if reading.widths]
    if read.no_header:
        tabbed = [reading for reading in readings if reading.separator == "\t" and format_of(file.path)[0] == "tsv"]
        reading = _most_regular(tabbed or readings, strict=True)
        check_columns(reading.widths[0])
        return Layout(reading.separator, headers.numbered(reading.widths[0]), 0, 0, start)
    if wanted:
        found = [(reading, row) for reading in readings for row in headers.rows_naming(reading.grid, wanted)]
        if not found:
            reading = _most_regular(readings)
            _check_bytes(file, head, reading, len(reading.grid) - 1)
            raise headers.no_header_found(reading.grid, wanted, str(file.path))
        reading, header = max(found, key=lambda pair: pair[0].merit(pair[1]))
        # `--key a,b` names the whole header line of a file with the columns a and b.
        if len(reading.grid[header]) == 1 and (split := _most_regular(readings)).regularity() == 1:
            raise headers.no_header_found(split.grid, wanted, str(file.path))
    else:
        reading = _most_regular(readings)
        header = headers.likely_header(reading.grid)
    _check_bytes(file, head, reading, header)
    columns, body = reading.grid[header], reading.body(header)
    if any("\n" in name or "\r" in name for name in columns) and reading.ends[header] == len(head):
        raise InputError(f"Row {header + 1} of {file.path} opens a quote that is never closed. Close or remove it.")
    # Some programs end every data row with a separator, or only the header.
    spare = int(len(body) > 1 and all(len(row) == len(columns) + 1 and not row[-1] for row in body))
    if body and not columns[-1] and all(len(row) == len(columns) - 1 for row in body):
        columns = columns[:-1]
    return Layout(reading.separator, columns, spare, header + 1, reading.ends[header])


def _checked(separator: str) -> str:
    separator = _SPELLED.get(separator.lower(), separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError("--separator must be one ASCII character other than a quote, such as ';', or the word tab.")
    return separator


def _check_is_text(file: TextFile, head: bytes, readings: list[_Reading]) -> None:
    if b"\0" in head[:256].partition(b"\n")[0]:
        raise InputError(
            f"{file.path} is not text in a known format, or is UTF-16 without a byte-order mark.\n"
            "Save it as CSV, or add --encoding utf-16-le."
        )
    if any(reading.widths for reading in readings):
        return
    if len(head) < HEAD_BYTES and not head.strip(b" \t\r\n,;|"):
        raise InputError(f"{file.path} is empty. Give a table with a header row.")
    raise InputError(
        f"{file.path} has no header within the limit: the first {HEAD_ROWS} rows and {HEAD_BYTES >> 20} MiB, in cells "
        f"of at most {csv.field_size_limit():,} characters. Look for a quote that is never closed."
    )


def _check_bytes(file: TextFile, head: bytes, reading: _Reading, last: int) -> None:
    valid = valid_prefix(head[: reading.ends[last]])
    if valid < reading.ends[last]:
        raise InputError(f"Row {sum(end <= valid for end in reading.ends) + 1} of {file.path} {file.bad_bytes}")


def _most_regular(readings: list[_Reading], strict: bool = False) -> _Reading:
    best, *others = sorted(readings, key=_Reading.regularity, reverse=True)
    if strict and others and others[0].regularity() == best.regularity() > 0:
        raise InputError(
            f"Both {best.separator!r} and {others[0].separator!r} could separate the columns. Choose with --separator."
        )
    return best
