"""Delimited text as a Source. The driver only finds where rows end; tasks do the parsing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from blindalign.errors import InputError
from blindalign.options import ReadOptions
from blindalign.tables import text_kernels as kernels
from blindalign.tables.headers import fold
from blindalign.tables.limits import ROW_BYTES
from blindalign.tables.lines import TextRows
from blindalign.tables.numbering import Origin, RowError, Span
from blindalign.tables.source import Source, labels, reading
from blindalign.tables.streams import TOO_LONG, TextFile, last_line_end, valid_prefix, whole_rows
from blindalign.tables.text_layout import Layout, find_layout
from blindalign.tables.vectors import WIDTH

_QUOTING = 'Put the cell in quotes, and double each quote inside it: "5"" nail".'


class TextSource(Source):
    def __init__(self, paths: Sequence[Path], read: ReadOptions, wanted: Sequence[str]) -> None:
        self._read, self._wanted = read, wanted
        self._first = find_layout(TextFile(paths[0], read.encoding), read, wanted)
        super().__init__(self._first.columns, paths)

    def pieces(self, block_bytes: int, remote: bool = False) -> Iterator["TextPiece"]:
        for index, (path, label) in enumerate(zip(self.paths, labels(self.paths), strict=True)):
            file = TextFile(path, self._read.encoding)
            layout = find_layout(file, self._read, self._wanted) if index else self._first
            if list(map(fold, layout.columns)) != list(map(fold, self.columns)):
                raise InputError(
                    f"{path} and {self.paths[0]} differ in their columns. Give every file the same header."
                )
            origin = Origin(label, layout.rows_above)
            for text in _blocks(file, layout, block_bytes, remote and file.plain):
                yield TextPiece(text, origin, ord(layout.separator), layout.spare, self.names, file.bad_bytes)
                origin = Origin(label)


@dataclass(frozen=True)
class Extent:
    path: Path
    start: int
    size: int

    def read(self) -> bytes:
        with reading(self.path), self.path.open("rb") as file:
            file.seek(self.start)
            text = file.read(self.size)
        if len(text) != self.size:
            raise InputError(f"{self.path} changed while it was read, or differs between nodes. Run again.")
        return text


@dataclass(frozen=True, repr=False)
class TextPiece:
    text: np.ndarray | Extent
    origin: Origin
    separator: int
    spare: int
    names: Sequence[str]
    bad_bytes: str

    def load(self) -> TextRows:
        body = self.text.read() if isinstance(self.text, Extent) else self.text.data
        size, width = len(body), len(self.names)
        text = b"".join([body, b"\n" * (WIDTH + 1)])
        # Room for the worst case. Pages that are never touched cost nothing.
        lines = np.empty(3 * size + 2 + WIDTH, np.uint8)
        offsets, blanks = np.empty(size // max(width, 2) + 2, np.int64), np.empty(size + 1, np.int32)
        source = np.frombuffer(text, np.uint8)
        fault, count, skipped, cells = kernels.canonical_lines(
            source, size, valid_prefix(text), self.separator, width, self.spare, lines, offsets, blanks
        )
        if fault:
            raise RowError(self.origin, count + skipped, self._problem(fault, cells, size))
        lines.resize(offsets[count] + WIDTH, refcheck=False)
        rows = TextRows(lines, offsets[: count + 1].copy(), self.names)
        rows.span = Span(self.origin, count, blanks[:skipped].copy())
        return rows

    def _problem(self, fault: int, cells: int, size: int) -> str:
        return {
            kernels.RAGGED: f"has {cells} cell(s), but the table has {len(self.names)} column(s).\n"
            "Mend that row: a cell that holds the separator needs quotes. If the separator is wrong, give --separator.",
            kernels.OPEN_QUOTE: TOO_LONG if size > ROW_BYTES else f"opens a quote that is never closed.\n{_QUOTING}",
            kernels.TEXT_AFTER_QUOTE: f"has a broken quote: text follows the quote that closes a cell.\n{_QUOTING}",
            kernels.TOO_LONG: TOO_LONG,
            kernels.BAD_BYTES: self.bad_bytes,
        }[fault]


def _blocks(file: TextFile, layout: Layout, block_bytes: int, as_extents: bool) -> Iterator[np.ndarray | Extent]:
    start = file.first_byte + layout.bytes_above
    if as_extents and (size := file.path.stat().st_size - start) <= 2 * block_bytes:
        yield Extent(file.path.absolute(), start, size)
        return
    # Only the bytes before it can tell whether a line break lies inside quotes, so the driver passes over them.
    cut = partial(_last_row_end, separator=ord(layout.separator))
    for text in whole_rows(file.chunks(block_bytes, layout.bytes_above), cut):
        yield Extent(file.path.absolute(), start, len(text)) if as_extents else np.frombuffer(text, np.uint8)
        start += len(text)


def _last_row_end(text: bytes, separator: int) -> int:
    end = last_line_end(text)
    return kernels.last_row_end(np.frombuffer(text, np.uint8), end, separator) if b'"' in text else end
