"""Delimited text as a Source. One reader finds where a file's rows end; tasks do the parsing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from blindalign.errors import InputError
from blindalign.kernels.vectors import WIDTH
from blindalign.options import ReadOptions
from blindalign.tables.formats.csv import scanning as kernels
from blindalign.tables.formats.csv.layout import Layout, find_layout
from blindalign.tables.headers import check_same_columns
from blindalign.tables.limits import ROW_BYTES
from blindalign.tables.rows.lines import TextRows
from blindalign.tables.rows.numbering import Origin, RowError, Span
from blindalign.tables.source import Source, labels, reading
from blindalign.tables.streams import TOO_LONG, TextFile, last_line_end, valid_prefix, whole_rows

_QUOTING = 'Put the cell in quotes, and double each quote inside it: "5"" nail".'


class TextSource(Source):
    def __init__(self, paths: Sequence[Path], read: ReadOptions, wanted: Sequence[str], root: object = None) -> None:
        self._read, self._wanted = read, wanted
        self._first = find_layout(TextFile(paths[0], read.encoding), read, wanted)
        super().__init__(self._first.columns, paths)

    def pieces(self, block_bytes: int, remote: bool = False) -> Iterator["TextPiece"]:
        for path, label in zip(self.paths, labels(self.paths), strict=True):
            yield from self.pieces_of(path, label, block_bytes, remote)

    def pieces_of(self, path: Path, label: str | None, block_bytes: int, remote: bool) -> Iterator["TextPiece"]:
        file = TextFile(path, self._read.encoding)
        layout = self._first if path == self.paths[0] else find_layout(file, self._read, self._wanted)
        check_same_columns(layout.columns, self.columns, path, self.paths[0])
        origin = Origin(label, layout.rows_above)
        texts: Iterable[np.ndarray | Extent | Packed] = _blocks(file, layout, block_bytes, remote and file.plain)
        if remote and not file.plain and self.stays_in_place(path, block_bytes):
            texts = [Packed(path.absolute(), self._read.encoding, layout.bytes_above)]
        for text in texts:
            yield TextPiece(text, origin, ord(layout.separator), layout.spare, self.names, file.bad_bytes)
            origin = Origin(label)

    def stays_in_place(self, path: Path, block_bytes: int) -> bool:
        """Whether the file's remote pieces only name it. A large one that must be unpacked has no such ranges."""
        return TextFile(path, self._read.encoding).plain or path.stat().st_size <= block_bytes


@dataclass(frozen=True)
class Packed:
    """A whole file that is compressed, or in another encoding."""

    path: Path
    encoding: str | None
    skip: int

    def read(self) -> bytes:
        return b"".join(TextFile(self.path, self.encoding).chunks(1 << 20, self.skip))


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
    text: np.ndarray | Extent | Packed
    origin: Origin
    separator: int
    spare: int
    names: Sequence[str]
    bad_bytes: str

    def load(self) -> TextRows:
        body = self.text.data if isinstance(self.text, np.ndarray) else self.text.read()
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
    # Only the bytes before it can tell whether a line break lies inside quotes, so one reader passes over them.
    cut = partial(_last_row_end, separator=ord(layout.separator))
    for text in whole_rows(file.chunks(block_bytes, layout.bytes_above), cut):
        yield Extent(file.path.absolute(), start, len(text)) if as_extents else np.frombuffer(text, np.uint8)
        start += len(text)


def _last_row_end(text: bytes, separator: int) -> int:
    end = last_line_end(text)
    return kernels.last_row_end(np.frombuffer(text, np.uint8), end, separator) if b'"' in text else end
