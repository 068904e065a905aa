"""Delimited text as a Source. One reader finds where a large file's rows end, and tasks do the parsing."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from blindalign.options import ReadOptions
from blindalign.storage import InputFile
from blindalign.tables.formats.csv.blocks import parse, row_blocks
from blindalign.tables.formats.csv.closing import without_closing_lines
from blindalign.tables.formats.csv.dialects import Dialect
from blindalign.tables.formats.csv.layout import Layout, find_layout
from blindalign.tables.formats.csv.quoting import OpenedFile, backslash_dialect, check_for_doubt
from blindalign.tables.formats.fetching import is_distant
from blindalign.tables.formats.text import SizedPiece, batched
from blindalign.tables.headers import check_same_columns, is_among, partition_names
from blindalign.tables.rows.lines import TextRows
from blindalign.tables.rows.numbering import Origin, RowError
from blindalign.tables.rows.shared import PerColumn
from blindalign.tables.source import Piece, Source, labels
from blindalign.tables.streams import TextFile

#: How many times its size a compressed file is taken to hold, when small files are shared out.
_PACKING = 4


class TextSource(Source):
    def __init__(self, files: Sequence[InputFile], read: ReadOptions, wanted: Sequence[str]) -> None:
        in_header = [name for name in wanted if not is_among(name, partition_names(files))]
        if read.quoting == "backslash":
            dialect = backslash_dialect(files, lambda file, dialect: find_layout(file, read, in_header, dialect))
        else:
            dialect = Dialect(read.quoting or "csv")
        layout = find_layout(files[0], read, in_header, dialect)
        added = partition_names(files, layout.columns)
        super().__init__([*layout.columns, *added], files)
        run = secrets.token_hex(8)
        self.table = TextTable(read, in_header, layout, str(files[0]), PerColumn(self.names), added, run)

    def pieces(self, block_bytes: int, remote: bool = False) -> Iterator[Piece]:
        files = zip(self.files, labels(self.files), strict=True)
        pieces = (piece for file, label in files for piece in self.table.pieces(file, label, block_bytes, remote))
        return batched(pieces, block_bytes, is_distant(self.files))


@dataclass(frozen=True, repr=False)
class TextTable:
    """What is needed to read any of a table's files, here or on another machine."""

    read: ReadOptions
    wanted: Sequence[str]
    #: The first file's layout and name.
    layout: Layout
    first: str
    names: Sequence[str]
    #: The last columns, which the names of folders give.
    partitions: Sequence[str]
    #: Differs each time that a table is opened.
    run: str

    def pieces(self, file: InputFile, label: str | None, block_bytes: int, remote: bool) -> Iterator[SizedPiece]:
        """A file's pieces. With `remote` they only name ranges of it, unless it is large and must be unpacked."""
        text = TextFile(file, self.read.encoding)
        if text.plain and file.size <= block_bytes // 4:
            yield _WholeFile(self, file, Origin(label, 0), file.size)
        elif remote and file.size <= block_bytes * (2 if text.plain else 1):
            yield _WholeFile(self, file, Origin(label, 0), file.size * (1 if text.plain else _PACKING))
        else:
            layout = self.layout_of(file)
            origin, start = Origin(label, layout.rows_above), text.first_byte + layout.bytes_above
            for body in row_blocks(text, layout, block_bytes):
                held = None if remote and text.plain else body
                yield _Block(self, file, layout, origin, start, len(body), held)
                origin, start = Origin(label), start + len(body)

    def needs_a_pass(self, file: InputFile, block_bytes: int) -> bool:
        """Whether its remote pieces are ranges, which are found by reading it all."""
        return file.size > 2 * block_bytes and TextFile(file, self.read.encoding).plain

    def layout_of(self, file: InputFile) -> Layout:
        if str(file) == self.first:
            return self.layout
        layout = find_layout(file, self.read, self.wanted, self.layout.dialect)
        check_same_columns(layout.columns, self.layout.columns, file, self.first)
        return layout

    def rows(self, body: bytes | memoryview, file: InputFile, layout: Layout, origin: Origin) -> TextRows:
        """Parse whole rows of one of the files."""
        rows = parse(body, layout, self.names, origin)
        if self.read.quoting is None:
            check_for_doubt(body, rows, OpenedFile(file, layout, (self.run, str(file))))
        if self.partitions:
            span = rows.span
            rows = rows.with_ending(b"".join(b"," + _cell(file.partitions[name]) for name in self.partitions) + b"\n")
            rows.span = span
        return rows


@dataclass(frozen=True, repr=False)
class _Block:
    """Whole rows of a file: a range of it, whose text is held unless the task is to read it."""

    table: TextTable
    file: InputFile
    layout: Layout
    origin: Origin
    start: int
    nbytes: int
    text: memoryview | None

    def load(self) -> TextRows:
        body = self.file.read(self.start, self.nbytes) if self.text is None else self.text
        return self.table.rows(body, self.file, self.layout, self.origin)

    def __reduce__(self) -> tuple[object, ...]:
        text = None if self.text is None else bytes(self.text)
        return _Block, (self.table, self.file, self.layout, self.origin, self.start, self.nbytes, text)


@dataclass(frozen=True, repr=False)
class _WholeFile:
    """A small file, which the task reads."""

    table: TextTable
    file: InputFile
    origin: Origin
    nbytes: int

    def load(self) -> TextRows:
        text = b"".join(TextFile(self.file, self.table.read.encoding).chunks(1 << 22))
        usual = self.table.layout
        # Finding a header takes longer than reading a small file, and parts nearly always begin alike.
        alike = usual.above.endswith(b"\n") or (not usual.above and usual.width > 1)
        if alike and text.startswith(usual.above):
            with suppress(RowError):
                return self._rows(text, usual)
        return self._rows(text, self.table.layout_of(self.file))

    def _rows(self, text: bytes, layout: Layout) -> TextRows:
        body = without_closing_lines(text[layout.bytes_above :], layout.width)
        return self.table.rows(body, self.file, layout, replace(self.origin, above=layout.rows_above))


def _cell(value: str | None) -> bytes:
    if value is None:
        return b""
    plain = value and not any(mark in value for mark in ',"\r\n')
    return (value if plain else '"' + value.replace('"', '""') + '"').encode()
